//! Stopping a stack for a debugger, and working on it there.

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::evidence::Violation;

/// In `rax` when a stack stops itself. `rdi` and `rsi` then give the bytes of a framed [`Trapped`].
pub const TRAP_MARK: u64 = u64::from_le_bytes(*b"nicbench");

/// So much of a message tells it from others.
const TELLING: usize = 200;

/// Where a traced stack is to stop itself. It also does so at a deadline that it misses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trap {
    /// At a violation of this check.
    pub check: String,
    /// If given, only at one whose message is part of this.
    pub message: Option<String>,
    /// And when it records these frames for the so-manieth time, counted from 1.
    pub pass: Option<(Vec<u64>, u64)>,
}

impl Trap {
    /// Whether it is set for a violation.
    pub fn catches(&self, check: &str, message: &str) -> bool {
        let start = &message[..message.floor_char_boundary(TELLING)];
        let has_message = |whole: &String| whole.contains(start);
        self.check == check && self.message.as_ref().is_none_or(has_message)
    }
}

/// What a stack tells when it stops itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trapped {
    /// Why it did.
    pub cause: Cause,
    /// The name and the frame pointer of each other thread of the seeded scheduler.
    pub coroutines: Vec<(String, u64)>,
}

/// Why a stack has stopped itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cause {
    /// For a violation. The numbers say how often it has recorded each of its places.
    Violation(Violation, Vec<u64>),
    /// For [`Trap::pass`].
    Pass,
    /// A request has taken too much virtual time.
    Deadline,
}

/// An operation on a traced stack. None has a deadline. The replies are [`Report`](crate::agent::Report)s.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Probe {
    /// Stops every thread: `Stopped`.
    Halt,
    /// `Bytes` of its `/proc/PID/maps`.
    Maps,
    /// `Bytes` of its memory: as many as can be read of so many at an address.
    Read(u64, u32),
    /// Writes its memory, even where that is code.
    Write(u64, Bytes),
    /// Sets a thread's [`Thread::general`].
    SetRegisters(i32, Box<[u64; 27]>),
    /// Lets it go on.
    Resume(Resume),
    /// Waits a moment for `Stopped`, `Died` or the `Answer` that is due. `Done`, if it is still running.
    Wait,
}

/// How a stack is to go on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Resume {
    /// The thread that the rest is about.
    pub thread: Option<i32>,
    /// The signal that it gets, or 0.
    pub signal: i32,
    /// It stops again after one instruction.
    pub step: bool,
    /// The other threads stay where they are.
    pub alone: bool,
}

/// A stack whose threads have all stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    /// The signal that stopped the first thread, or 0 after a halt or a missed deadline.
    pub signal: i32,
    /// The one with the signal comes first.
    pub threads: Vec<Thread>,
}

/// A thread that has stopped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Thread {
    /// The kernel's number for it.
    pub id: i32,
    /// The kernel's name for it.
    pub name: String,
    /// As in Linux's `user_regs_struct`, whose indexes libc has.
    pub general: [u64; 27],
    /// The SSE registers.
    pub xmm: [u128; 16],
}
