//! The hands of a scenario.

use std::panic::{Location, resume_unwind};
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::program::{Program, out_of_step};
use crate::protocol::{Call, Event};
use crate::{Fault, Interface, Outgoing, Packet, Refusal, Setting};

/// One port under test: its driver, its device, and the far end of its cable.
///
/// What the driver may refuse returns a [`Refusal`]. A finding ends the test in the call that shows
/// it, and so does a call that makes no sense, such as `up` with no driver mounted.
///
/// A frame is its bytes from the Ethernet header on, without an FCS: 14 to 16,384 of them. One call
/// takes up to 4,096 frames. On a model, time passes only inside these calls.
pub struct Nic {
    pub(crate) program: Program,
    pub(crate) last_call: &'static Location<'static>,
    pub(crate) is_over: bool,
}

/// Mounting and settings.
impl Nic {
    /// Loads the driver and attaches it. The interface is down. A mount that fails is checked for leaks.
    #[track_caller]
    pub fn mount(&mut self) -> Result<(), Refusal> {
        self.attempt(&Call::Mount)
    }

    /// Detaches and unloads the driver, and checks that it has left nothing behind.
    #[track_caller]
    pub fn unmount(&mut self) {
        self.ask(&Call::Unmount)
    }

    /// Brings the interface up, and waits until frames pass. With the cable out, or with a fault or a
    /// fail point set, it does not wait.
    #[track_caller]
    pub fn up(&mut self) -> Result<(), Refusal> {
        self.attempt(&Call::SetUp(true))
    }

    /// Takes the interface down.
    #[track_caller]
    pub fn down(&mut self) -> Result<(), Refusal> {
        self.attempt(&Call::SetUp(false))
    }

    /// Suspends the driver, and resets the chip as a loss of power would.
    #[track_caller]
    pub fn suspend(&mut self) -> Result<(), Refusal> {
        self.attempt(&Call::Suspend)
    }

    /// Resumes the driver. If the interface is up, it waits as [`Nic::up`] does.
    #[track_caller]
    pub fn resume(&mut self) -> Result<(), Refusal> {
        self.attempt(&Call::Resume)
    }

    /// Changes a setting. If that restarts the interface, it waits as [`Nic::up`] does.
    #[track_caller]
    pub fn configure(&mut self, setting: Setting) -> Result<(), Refusal> {
        self.attempt(&Call::Configure(setting))
    }

    /// Sets a sysctl, or a tunable for later mounts. The test fails if nothing ever reads the name.
    #[track_caller]
    pub fn set(&mut self, name: &str, value: i64) {
        self.ask(&Call::Set(name.into(), value))
    }

    /// Reads a sysctl, if there is one of this name.
    #[track_caller]
    #[must_use]
    pub fn sysctl(&mut self, name: &str) -> Option<i64> {
        self.ask(&Call::Sysctl(name.into()))
    }

    /// How the interface is doing.
    #[track_caller]
    #[must_use]
    pub fn interface(&mut self) -> Interface {
        self.ask(&Call::Interface)
    }

    /// The last lines that driver and stack have logged, oldest first.
    #[track_caller]
    #[must_use]
    pub fn log(&mut self) -> Vec<String> {
        self.ask(&Call::Log)
    }

    /// Lets up to 60 s of the stack's time pass. On a model that takes next to none of yours.
    #[track_caller]
    pub fn sleep(&mut self, time: Duration) {
        self.ask(&Call::Sleep(time))
    }
}

/// Frames that the bench judges. Each of these first waits for the link, if that is due.
impl Nic {
    /// Has frames arrive, and demands that they are passed up unchanged. Gives their packets.
    ///
    /// For frames that are to be dropped, merged by LRO or stripped of a tag, use [`Nic::deliver`].
    #[track_caller]
    pub fn pass_in(&mut self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Packet> {
        self.ask(&Call::PassIn(owned(frames)))
    }

    /// Sends frames on a queue, and demands that they reach the wire unchanged and in order.
    #[track_caller]
    pub fn pass_out(&mut self, queue: u32, frames: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.ask(&Call::PassOut(queue, owned(frames)))
    }

    /// Passes `count` frames of random lengths up to the MTU in, and as many out on each queue.
    #[track_caller]
    pub fn pass_traffic(&mut self, count: usize) {
        self.ask(&Call::PassTraffic(count))
    }
}

/// Frames that the test judges.
impl Nic {
    /// Makes a frame of `len` bytes from the peer to the interface, with contents from the seed.
    #[track_caller]
    #[must_use]
    pub fn frame_in(&mut self, len: usize) -> Vec<u8> {
        self.ask(&Call::FrameIn(len))
    }

    /// Makes such a frame from the interface to the peer.
    #[track_caller]
    #[must_use]
    pub fn frame_out(&mut self, len: usize) -> Vec<u8> {
        self.ask(&Call::FrameOut(len))
    }

    /// Has frames arrive at line rate, and does not wait for them.
    #[track_caller]
    pub fn deliver(&mut self, frames: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.ask(&Call::Deliver(owned(frames)))
    }

    /// Takes what the interface has passed up. It waits 1 s for the first, and 0.1 s for each next.
    #[track_caller]
    pub fn received(&mut self) -> Vec<Packet> {
        self.ask(&Call::Received)
    }

    /// Hands the interface a packet to send, and does not wait for it.
    #[track_caller]
    pub fn transmit(&mut self, packet: Outgoing) -> Result<(), Refusal> {
        self.attempt(&Call::Transmit(packet))
    }

    /// Takes the frames that have reached the wire. It waits as [`Nic::received`] does.
    #[track_caller]
    pub fn sent(&mut self) -> Vec<Vec<u8>> {
        self.ask(&Call::Sent)
    }
}

/// Faults.
impl Nic {
    /// Plugs or pulls the cable. If the interface is up, the driver must notice.
    #[track_caller]
    pub fn plug(&mut self, plugged: bool) {
        self.ask(&Call::Plug(plugged))
    }

    /// Makes the device misbehave, until [`Nic::heal`]. A [`Fault::Failing`] is replaced by the next fault.
    #[track_caller]
    pub fn inject(&mut self, fault: Fault) {
        self.ask(&Call::Inject(fault))
    }

    /// Sets a fail point of the stack's or the driver's, in fail(9)'s grammar:
    /// `nic.fail_point("dma_ring", "1*off->return")`.
    #[track_caller]
    pub fn fail_point(&mut self, name: &str, setting: &str) {
        self.ask(&Call::FailPoint(name.into(), setting.into()))
    }

    /// Ends every fault, and switches those fail points off. The driver may still need a down and an up.
    #[track_caller]
    pub fn heal(&mut self) {
        self.ask(&Call::Heal)
    }
}

impl Nic {
    #[track_caller]
    pub(crate) fn new(program: Program) -> Self {
        Self {
            program,
            last_call: Location::caller(),
            is_over: false,
        }
    }

    #[track_caller]
    fn attempt<T: DeserializeOwned>(&mut self, call: &Call) -> Result<T, Refusal> {
        if !self.is_over {
            self.last_call = Location::caller();
            self.program.say(call);
            match self.program.hear() {
                Ok(Event::Answer(answer)) => match serde_json::from_value(answer?) {
                    Ok(value) => return Ok(value),
                    Err(cause) => panic!("{}", out_of_step(cause)),
                },
                Ok(Event::Over) => self.is_over = true,
                Ok(other) => panic!("{}", out_of_step(other)),
                Err(why) => panic!("{why}"),
            }
        }
        // This prints nothing: the verdict follows, and says why.
        resume_unwind(Box::new(()))
    }

    #[track_caller]
    fn ask<T: DeserializeOwned>(&mut self, call: &Call) -> T {
        match self.attempt(call) {
            Ok(value) => value,
            Err(refusal) => panic!("{refusal}"),
        }
    }
}

fn owned(frames: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Vec<u8>> {
    frames.into_iter().map(|it| it.as_ref().into()).collect()
}
