//! The driver's word on the link follows the cable, and frames pass again once that is back.

use std::time::Duration;

use control::port::PortRequest;

use super::{expect_steady, need_a_plug, replug, scaled, unplug};
use crate::bench::{Halt, Step};
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::traffic::load::Load;
use crate::scenarios::traffic::{
    expect_refusal, frames_of, limits, mount_smallest, smallest, whole,
};

/// By then a driver that only polls has seen what happened to the cable.
pub const NOTICE: Duration = Duration::from_millis(2500);

fn start(trial: &mut Trial<'_, '_>) -> Step<()> {
    need_a_plug(trial)?;
    mount_smallest(trial)?;
    trial.up()
}

/// Pulls and plugs without waiting for the driver, from within an interrupt to beyond a negotiation.
fn jiggle(trial: &mut Trial<'_, '_>) -> Step<()> {
    for plugged in [false, true].into_iter().cycle().take(scaled(trial, 16, 6)) {
        trial.plug(plugged)?;
        let longest = 10_u64 << trial.random.u32(..16);
        let pause = Duration::from_micros(trial.random.u64(longest / 2..longest));
        trial.sleep(pause)?;
    }
    Ok(())
}

pub fn flaps(trial: &mut Trial<'_, '_>) -> Step<()> {
    start(trial)?;
    trial.case("left alone", |trial| {
        expect_steady(trial, true, scaled(trial, 4 * NOTICE, NOTICE))
    })?;
    trial.case("slow", |trial| {
        (0..scaled(trial, 3, 2)).try_for_each(|_| {
            unplug(trial)?;
            replug(trial)
        })
    })?;
    trial.case("quick, ending out", |trial| {
        jiggle(trial)?;
        trial.plug(false)?;
        trial.sleep(NOTICE)?;
        trial.await_link(false)?;
        replug(trial)
    })?;
    trial.case("quick, ending in", |trial| {
        jiggle(trial)?;
        trial.sleep(NOTICE)?;
        replug(trial)
    })?;
    trial.case("under load", |trial| {
        let load = Load::new(trial)?;
        load.start(trial)?;
        load.watch(trial)?;
        unplug(trial)?;
        trial.plug(true)?;
        load.watch(trial)?;
        load.stop(trial)?;
        trial.pass_both_ways(2)
    })?;
    // Whatever the driver has put off until later must not outlive it.
    trial.case("just before the unmount", |trial| {
        trial.plug(false)?;
        trial.sleep(Duration::from_millis(5))?;
        trial.unmount()
    })
}

pub fn outage(trial: &mut Trial<'_, '_>) -> Step<()> {
    start(trial)?;
    let count = 2 * trial.interface().tx.slots.min(256) as usize;
    let frames = frames_of(trial, trial.outbound(), vec![MIN_FRAME; count]);
    // The driver has yet to hear of the loss, so these go into its ring, unless it has just polled.
    trial.with_interrupts_held(|trial| {
        trial.plug(false)?;
        match trial.session.bench.transmit(trial.port, 0, whole(&frames)) {
            Err(Halt::Refused(_)) => Ok(()),
            taken => taken,
        }
    })?;
    trial.await_link(false)?;
    expect_refusal(
        trial,
        "a frame without a link",
        PortRequest::Transmit(0, whole(&frames[..1])),
    )?;
    // Either is longer than the watchdog waits.
    expect_steady(trial, false, Duration::from_secs(scaled(trial, 35, 5)))?;
    replug(trial)?;
    trial.pass_both_ways(8)
}

pub fn absent(trial: &mut Trial<'_, '_>) -> Step<()> {
    need_a_plug(trial)?;
    let tuning = smallest(&limits(trial)?);
    trial.up()?;
    let quiet = scaled(trial, NOTICE, NOTICE / 2);
    trial.case("pulled while down", |trial| {
        trial.set_up(false)?;
        trial.plug(false)?;
        trial.sleep(NOTICE)?;
        trial.set_up(true)?;
        expect_steady(trial, false, quiet)
    })?;
    trial.case("mounted without it", |trial| {
        trial.plug(false)?;
        trial.mount(tuning)?;
        trial.set_up(true)?;
        expect_steady(trial, false, quiet)?;
        trial.configure_without_waiting(|settings| settings.mtu -= 100)?;
        expect_steady(trial, false, quiet / 4)?;
        replug(trial)
    })?;
    trial.case("plugged while down", |trial| {
        unplug(trial)?;
        trial.set_up(false)?;
        trial.plug(true)?;
        trial.sleep(quiet)?;
        trial.up()?;
        trial.pass_both_ways(2)
    })?;
    trial.case("plugged while unmounted", |trial| {
        unplug(trial)?;
        trial.unmount()?;
        trial.plug(true)?;
        trial.mount(tuning)?;
        trial.up()?;
        trial.pass_both_ways(2)
    })
}
