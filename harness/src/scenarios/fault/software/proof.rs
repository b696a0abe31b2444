//! Whether an interface works after a failure, and what it means if it does not.

use control::Bytes;
use control::evidence::Violation;
use control::fault::Aimed;
use control::port::Method;

use crate::bench::{Halt, Step};
use crate::frames::datagram::{Datagram, Ip, UDP};
use crate::scenarios::Trial;

/// The families of checks which say only that an interface does not work.
const SYMPTOMS: [&str; 3] = ["driver/", "link/", "traffic/"];

/// The checks that stand for an error which was returned.
const REFUSALS: [&str; 5] = [
    "driver/attach-failed",
    "driver/init-failed",
    "driver/suspend-failed",
    "driver/resume-failed",
    "traffic/send-failed",
];

/// The flows for each queue that make it all but certain to get one.
const FLOWS: usize = 6;

pub fn is_refusal(outcome: &Step<()>) -> bool {
    matches!(outcome, Err(Halt::Broke(it)) if REFUSALS.contains(&&it.check[..]))
}

/// Frames pass both ways on each queue.
pub fn works(trial: &mut Trial) -> Step<()> {
    pass(trial, 1, FLOWS)
}

/// They do so for more than a lap of each ring, which shows a slot that was left empty.
pub fn works_for_a_lap(trial: &mut Trial) -> Step<()> {
    let (tx, rx) = (trial.interface().tx, trial.interface().rx);
    pass(trial, tx.slots as usize, 2 * rx.slots as usize)
}

fn pass(trial: &mut Trial, frames: usize, flows: usize) -> Step<()> {
    trial.settle()?;
    trial.pass_both_ways(frames)?;
    let (route, queues) = (trial.inbound(), trial.interface().queues as usize);
    let flow = |_| Datagram::new(route, Ip::V4, UDP, 18, &mut trial.random).frame();
    let flows = Vec::from_iter((0..flows * queues).map(flow));
    trial.pass_in(&flows).map(drop)
}

/// Makes a symptom the evidence of another check. Any other halt names a cause, and stays.
pub fn recast(halt: Halt, check: &str, context: &str) -> Halt {
    match halt {
        Halt::Broke(seen) if SYMPTOMS.iter().any(|it| seen.check.starts_with(it)) => {
            Halt::Broke(Violation {
                check: check.into(),
                message: format!("{context}: {}", seen.message),
                ..seen
            })
        }
        other => other,
    }
}

/// The same, for an operation that claimed success.
pub fn unreported(halt: Halt, aimed: &Aimed) -> Halt {
    const CHECK: &str = "fault/unreported";
    let Some(call) = &aimed.failed else {
        return halt;
    };
    let context = format!(
        "a failed {} call is neither reported nor worked around",
        call.point
    );
    let mut halt = recast(halt, CHECK, &context);
    if let Halt::Broke(violation) = &mut halt
        && violation.check == CHECK
    {
        let mut places = vec![("this call was made to fail".into(), call.origin())];
        // The error of a driver's call is the driver's to pass on. That of the framework's own was
        // lost on the way to where the framework went on.
        if let Some(went_on) = aimed.went_on.clone() {
            let place = ("the operation went on here".into(), went_on);
            places.insert(call.origin().involves_module().into(), place);
        }
        // Where both are the framework's, the driver's methods only show the symptom.
        if places.iter().all(|(_, origin)| !origin.involves_module()) && places.len() > 1 {
            violation.places.clear();
        }
        violation.places.splice(..0, places);
    }
    halt
}

/// Frames of which any may be lost. The others come out whole, once and in order.
pub struct Survivors {
    method: Method,
    frames: Vec<Bytes>,
    /// Indexes, rising.
    arrived: Vec<usize>,
}

impl Survivors {
    /// `method` is the one that moves them.
    pub fn new(method: Method) -> Self {
        Self {
            method,
            frames: Vec::new(),
            arrived: Vec::new(),
        }
    }

    pub fn expect(&mut self, frames: &[Bytes]) {
        self.frames.extend_from_slice(frames);
    }

    pub fn lost(&self) -> u64 {
        (self.frames.len() - self.arrived.len()) as u64
    }

    pub fn arrive(&mut self, trial: &mut Trial, frame: &[u8]) -> Step<()> {
        let last = self.arrived.last().copied();
        let (check, what) = match self.frames.iter().position(|it| **it == frame) {
            Some(index) if Some(index) > last => {
                self.arrived.push(index);
                return Ok(());
            }
            Some(index) if self.arrived.contains(&index) => {
                ("traffic/duplicate", format!("frame {} twice", index + 1))
            }
            Some(index) => ("traffic/reordered", format!("frame {} late", index + 1)),
            None => {
                let what = format!("{} bytes that are none of the frames", frame.len());
                ("traffic/corrupt", what)
            }
        };
        let verb = match self.method {
            Method::TX_ENCAP => "sends",
            _ => "passes up",
        };
        let message = format!("{} {verb} {what}", trial.interface().name);
        trial.fail_on(frame, check, self.method, message)
    }
}
