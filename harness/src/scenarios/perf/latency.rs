//! The time from a frame's hand-over to the driver until the peer's answer is passed up.

use std::time::Duration;

use control::load::Work;
use control::port::Method;

use super::Meter;
use crate::bench::Step;
use crate::report::perf::{Latency, Reading};
use crate::scenarios::exchange::PATIENCE;

/// How often a thread polls a model, which is as exact as its latencies are.
const PERIOD: Duration = Duration::from_nanos(250);

/// Many times the longest gap between interrupts. Polling through more would take minutes.
const ON_A_MODEL: Duration = Duration::from_millis(100);

/// How often the stack is asked for the last round trips.
const LOOK_EVERY: Duration = Duration::from_millis(1);

pub(super) fn measure(meter: &mut Meter<'_, '_, '_>) -> Step<Reading> {
    let (route, probes) = (meter.trial.outbound(), meter.plan.probes);
    let probe = meter.trial.raw(route, meter.case.size as usize);
    meter.start(Work::Ping(probe, probes), PERIOD)?;
    let patience = if meter.is_on_a_model() {
        ON_A_MODEL
    } else {
        PATIENCE
    };
    // A loopback answers by itself.
    let mut to_answer = if meter.trial.wire().is_independent {
        probes as usize
    } else {
        0
    };
    while to_answer > 0 {
        let mut frames = meter.trial.sent(patience)?;
        if frames.is_empty() {
            break;
        }
        to_answer = to_answer.saturating_sub(frames.len());
        for addresses in frames.iter_mut().filter_map(|frame| frame.get_mut(..12)) {
            addresses.rotate_left(6);
        }
        meter.trial.deliver(frames)?;
    }
    let (mut round_trips, mut silence) = (meter.sample()?.round_trips, Duration::ZERO);
    while to_answer == 0 && round_trips.len() < probes as usize && silence < patience {
        meter.trial.sleep(LOOK_EVERY)?;
        let more = meter.sample()?.round_trips;
        silence = if more.is_empty() {
            silence + LOOK_EVERY
        } else {
            Duration::ZERO
        };
        round_trips.extend(more);
    }
    meter.stop()?;
    if round_trips.len() < probes as usize {
        let (name, number) = (&meter.trial.interface().name, round_trips.len() + 1);
        let message = format!("probe {number} of {probes} never came back to {name}");
        return meter
            .trial
            .fail("traffic/lost", Method::RX_RECEIVE, message);
    }
    Ok(Reading::Latency(Latency::of(round_trips)))
}
