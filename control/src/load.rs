//! Traffic that a stack makes or takes by itself, to be timed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Bytes;

/// How many frames a queue's thread sends at a time.
pub const BURST: usize = 32;

/// The most round trips that a stack keeps.
pub const MAX_PROBES: u32 = 1_000_000;

/// An operation on a port's load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LoadRequest {
    /// Starts one, in place of any other. It takes all that the interface receives.
    Start(Load),
    /// A `Sample` of it.
    Sample,
    /// Ends it, as a detach does.
    Stop,
}

/// What a port is to do, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    /// What to do.
    pub work: Work,
    /// Interrupts are off, and a thread polls each queue.
    pub is_polled: bool,
    /// The least time from one of a thread's turns to the next, or zero for no limit. Work takes
    /// next to no virtual time, so on a model this decides how many frames a turn finds.
    pub period: Duration,
}

/// The kinds of load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// A thread for each queue sends this frame, as fast as the ring takes it.
    Send(Bytes),
    /// Frames are counted and freed.
    Receive,
    /// Frames leave unchanged, on the queue that they came on.
    Forward,
    /// This frame is sent so many times, each as soon as the one before has come back. Its last
    /// four bytes number it.
    Ping(Bytes, u32),
}

/// What has happened since a load began.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// On the system's clock, even on a model.
    pub elapsed: Duration,
    /// What all of the stack's threads have used, a model's included.
    pub cpu: Duration,
    /// How many processors they may use.
    pub processors: u32,
    /// By queue.
    pub received: Vec<u64>,
    /// The frames that the chip has finished, since the attach.
    pub sent: u64,
    /// The frames that were refused or dropped on their way out, likewise.
    pub unsent: u64,
    /// The interrupts that asked for work on a queue, likewise.
    pub interrupts: u64,
    /// In nanoseconds of the stack's time, since the sample before.
    pub round_trips: Vec<u64>,
}
