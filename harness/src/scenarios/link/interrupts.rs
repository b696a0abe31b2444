//! Each kind of interrupt, and how often they come.

use std::time::Duration;

use control::port::{Capabilities, MAX_INTERRUPT_GAP, Method, PortRequest};

use super::{replug, scaled, unplug};
use crate::bench::{Step, ask};
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::traffic::{limits, mount_smallest, smallest};
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::{Interrupts, Tuning};

/// How long an idle interface is watched, and how many interrupts each of its queues may have
/// meanwhile: those for the last frames, and those that a driver raises to be sure.
const IDLE: Duration = Duration::from_millis(50);
const IDLE_INTERRUPTS: u64 = 16;

/// What chip and driver may add to the gap before a frame is passed up.
const SLACK: Duration = Duration::from_millis(1);

/// A loss of link that takes longer to be reported was found by a tick.
const POLLED: Duration = Duration::from_millis(100);

/// The stack's time, and the interrupts that have asked for work.
fn reading(trial: &mut Trial<'_, '_>) -> Step<(Duration, u64)> {
    let status = trial.status()?;
    Ok((status.uptime, status.counters.interrupts))
}

fn expect_quiet(trial: &mut Trial<'_, '_>) -> Step<()> {
    let (start, before) = reading(trial)?;
    trial.sleep(IDLE)?;
    let (end, after) = reading(trial)?;
    let (count, time) = (after - before, end - start);
    let allowed = IDLE_INTERRUPTS * u64::from(trial.interface().queues) * (1 + time.as_secs());
    if count > allowed {
        let message = format!(
            "{} has {count} interrupts in {} ms without any traffic",
            trial.interface().name,
            time.as_millis()
        );
        return trial.fail("link/interrupt-storm", Method::INTERRUPT_FILTER, message);
    }
    Ok(())
}

/// The first change may find the vector unmasked only from the start, so there are two.
fn flap(trial: &mut Trial<'_, '_>) -> Step<()> {
    let hears = ask!(trial.session.bench.control, PortRequest::HearsLink.on(trial.port) => Flag)?;
    let before = trial.status()?.counters.link_interrupts;
    let mut quickest = Duration::MAX;
    for _ in 0..2 {
        let (start, _) = reading(trial)?;
        unplug(trial)?;
        quickest = quickest.min(reading(trial)?.0 - start);
        replug(trial)?;
    }
    // A filter may also ask for the look itself, and then only the time tells.
    let is_deaf = trial.status()?.counters.link_interrupts == before && quickest > POLLED;
    if hears && is_deaf && trial.wire().is_in_virtual_time {
        let message = format!(
            "{} has unmasked the link's cause, but no interrupt asks for a look at the link, and a \
             loss is reported only after {} ms",
            trial.interface().name,
            quickest.as_millis()
        );
        return trial.fail("link/deaf", Method::INTERRUPT_FILTER, message);
    }
    Ok(())
}

pub fn modes(trial: &mut Trial<'_, '_>) -> Step<()> {
    let limits = limits(trial)?;
    for (name, interrupts) in [
        ("MSI-X", Interrupts::Msix),
        ("MSI", Interrupts::Msi),
        ("INTx", Interrupts::Intx),
    ] {
        let mut is_running = false;
        trial.case(name, |trial| {
            trial.mount(Tuning {
                interrupts,
                queues: Some(limits.max_queues.min(2)),
                ..smallest(&limits)
            })?;
            if trial.interface().interrupts != name {
                return skip(format!("the driver or the device has no {name}"));
            }
            trial.up()?;
            is_running = true;
            // No later frame comes to the rescue of one whose interrupt is lost.
            (0..4).try_for_each(|_| trial.pass_both_ways(1))?;
            trial.pass_both_ways(16)?;
            expect_quiet(trial)
        })?;
        if is_running {
            trial.case(&format!("flaps with {name}"), flap)?;
        }
    }
    Ok(())
}

/// Under frames that come much faster than the gap, interrupts must keep to it.
pub fn expect_gap_kept(trial: &mut Trial<'_, '_>, check: &str) -> Step<()> {
    trial.need_peer_to("flood on its own", |peer| peer.is_independent)?;
    let gap = Duration::from_micros(trial.settings().interrupt_gap.into());
    let frame = trial.raw(trial.inbound(), MIN_FRAME);
    let (start, before) = reading(trial)?;
    trial.flood_in(vec![frame], gap / 5)?;
    trial.sleep(gap * scaled(trial, 16, 200))?;
    trial.flood_in(Vec::new(), gap)?;
    let (end, after) = reading(trial)?;
    trial.received_by_now()?;

    // Chips round the gap, and one interrupt for each direction may be left from before.
    let (count, time) = (after - before, end - start);
    let allowed = (1.25 * time.div_duration_f64(gap)) as u64 + 4;
    if count > allowed {
        let message = format!(
            "{} has {count} interrupts for one queue in {} µs, though they are to be {} µs apart",
            trial.interface().name,
            time.as_micros(),
            gap.as_micros()
        );
        return trial.fail(check, Method::INIT, message);
    }
    Ok(())
}

/// Each frame follows the interrupt for the one before, so it has the whole gap to wait.
pub fn expect_prompt(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("time a frame", |peer| peer.is_in_virtual_time)?;
    let gap = Duration::from_micros(trial.settings().interrupt_gap.into());
    // One reading of the time may itself have waited, for a tick or a link check that holds the port.
    let mut was_late = false;
    for _ in 0..4 {
        let frame = trial.raw(trial.inbound(), MIN_FRAME);
        let (start, _) = reading(trial)?;
        trial.pass_in(std::slice::from_ref(&frame))?;
        let time = reading(trial)?.0 - start;
        if time > 2 * gap + SLACK && std::mem::replace(&mut was_late, true) {
            let message = format!(
                "{} passes a frame up after {} µs, though its interrupts are to be only {} µs apart",
                trial.interface().name,
                time.as_micros(),
                gap.as_micros()
            );
            return trial.fail_on(&frame, "link/latency", Method::INIT, message);
        }
    }
    Ok(())
}

pub fn moderation(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_smallest(trial)?;
    trial.need(Capabilities::MODERATION)?;
    trial.up()?;
    // None comes last, where a driver must take back the longest.
    for gap in [200, MAX_INTERRUPT_GAP, 0] {
        trial.configure(|settings| settings.interrupt_gap = gap)?;
        trial.pass_both_ways(4)?;
        if gap > 0 {
            trial.case(&format!("rate at {gap} µs"), |trial| {
                expect_gap_kept(trial, "link/moderation")
            })?;
        }
        trial.case(&format!("delay at {gap} µs"), expect_prompt)?;
    }
    Ok(())
}
