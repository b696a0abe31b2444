//! A transmitter that hangs until it is reset.

use std::time::Duration;

use control::Bytes;
use control::device_fault::{Fault, When};
use control::port::{Capabilities, Method};

use super::expect_among;
use super::patient::{Patient, Stage, tolerate};
use crate::bench::Step;
use crate::frames::{MIN_FRAME, Route};
use crate::scenarios::Trial;
use crate::scenarios::traffic::{frames_of, limits, whole};

/// The watchdogs of Linux and FreeBSD wait for 5 s at the most, and then the link must come back.
const RECOVERY_SECONDS: u32 = 30;

const GROUP: [u8; 6] = [1, 0, 0x5e, 0, 0, 7];

/// Hangs the transmitter with `count` frames given to the last queue.
fn hang(patient: &mut Patient, trial: &mut Trial<'_, '_>, count: usize) -> Step<Vec<Bytes>> {
    patient.prove(trial)?;
    trial.inject(Fault::HungTransmitter, When::Now)?;
    let frames = frames_of(trial, trial.outbound(), vec![MIN_FRAME; count]);
    trial.transmit(trial.interface().queues - 1, whole(&frames))?;
    Ok(frames)
}

/// Offers a frame each second, until one is sent.
fn await_recovery(trial: &mut Trial<'_, '_>, mut given: Vec<Bytes>) -> Step<()> {
    for _ in 0..RECOVERY_SECONDS {
        let sent = trial.sent(Duration::from_secs(1))?;
        if !sent.is_empty() {
            return expect_among(trial, &given, sent, Method::TX_ENCAP);
        }
        let frame = frames_of(trial, trial.outbound(), [MIN_FRAME]);
        tolerate(trial.transmit(trial.interface().queues - 1, whole(&frame)))?;
        given.extend(frame);
    }
    let message = format!(
        "{} sends nothing for {RECOVERY_SECONDS} s after its transmitter hung",
        trial.interface().name
    );
    trial.fail("fault/no-recovery", Method::STOP, message)
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut patient = Patient::new(trial)?;
    patient.tuning.queues = Some(limits(trial)?.max_queues.min(2));
    patient.reach(trial, Stage::Down)?;
    let slots = trial.interface().tx.slots as usize;
    let has_filters = trial.declares(Capabilities::FILTERS);
    if has_filters {
        trial.set_filters(|filters| filters.multicast = vec![GROUP])?;
    }
    for (name, count) in [
        ("with one frame", 1),
        ("with a backlog", 2 * slots.min(256)),
    ] {
        trial.case(name, |trial| {
            let given = hang(&mut patient, trial, count)?;
            await_recovery(trial, given)?;
            patient.prove(trial)?;
            // The reset has emptied the chip's tables.
            let to = if has_filters { GROUP } else { [0xff; 6] };
            let frames = frames_of(
                trial,
                Route {
                    to,
                    ..trial.inbound()
                },
                [MIN_FRAME],
            );
            trial.pass_in(&frames).map(drop)
        })?;
    }
    for (name, stage) in [("a down", Stage::Down), ("an unmount", Stage::Unmounted)] {
        trial.case(name, |trial| {
            hang(&mut patient, trial, slots.min(256))?;
            patient.reach(trial, stage)?;
            patient.prove(trial)
        })?;
    }
    Ok(())
}
