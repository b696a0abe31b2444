//! `fault/`: a device that misbehaves and, in [`software`], calls that fail.

mod cable;
mod descriptors;
mod interrupts;
mod operations;
mod patient;
mod removal;
pub(super) mod software;
mod steps;
mod transmitter;

use std::time::Duration;

use control::Bytes;
use control::port::Method;

pub(super) use self::patient::{ERRORS, tolerate};
use super::{Scenario, Trial};
use crate::bench::Step;

pub const ALL: &[Scenario] = &[
    Scenario::new(
        "fault/removal",
        "the device leaves the bus, at each register access of each operation",
        removal::run,
    ),
    Scenario::new(
        "fault/killed-owner",
        "a mount finds the device as a killed driver left it",
        removal::killed_owner,
    ),
    Scenario::new(
        "fault/steps",
        "each access to PHY, module or NVM, and each reset or queue start, fails",
        steps::run,
    ),
    Scenario::new(
        "fault/semaphore",
        "the firmware keeps a semaphore: briefly, for long and for ever",
        steps::semaphores,
    ),
    Scenario::new(
        "fault/cable",
        "the cable moves at each register access of a link check",
        cable::run,
    ),
    Scenario::new(
        "fault/spurious",
        "interrupts without a cause, from attach to detach",
        interrupts::spurious,
    ),
    Scenario::new(
        "fault/lost-interrupt",
        "interrupts that never arrive",
        interrupts::lost,
    ),
    Scenario::new(
        "fault/overrun",
        "a full ring whose interrupt shows only the overrun",
        interrupts::overrun,
    ),
    Scenario::new(
        "fault/tx-hang",
        "the transmitter hangs, and a reset brings it back",
        transmitter::run,
    ),
    Scenario::new(
        "fault/descriptors",
        "write-backs with absurd lengths, no EOP, error bits or a late DD",
        descriptors::run,
    ),
];

/// Enough for one of the framework's ticks.
const TICK: Duration = Duration::from_millis(600);

/// Any of the frames that were given may be lost, but the others come out whole, once and in order.
fn expect_among(
    trial: &mut Trial<'_, '_>,
    given: &[Bytes],
    seen: Vec<Bytes>,
    method: Method,
) -> Step<()> {
    let mut left = given.iter();
    match seen.iter().find(|&frame| !left.any(|ours| ours == frame)) {
        None => Ok(()),
        Some(frame) => {
            let (check, what) = match given.contains(frame) {
                true => ("traffic/duplicate", "comes out again or out of turn"),
                false => ("traffic/corrupt", "is none of those that went in"),
            };
            let name = &trial.interface().name;
            let message = format!("a frame of {} bytes through {name} {what}", frame.len());
            trial.fail_on(frame, check, method, message)
        }
    }
}
