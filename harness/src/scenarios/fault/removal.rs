//! A device that leaves the bus, and one whose owner is killed.

use std::time::Duration;

use control::device_fault::{Fault, When};
use control::evidence::Violation;
use control::port::{Capabilities, Method};

use super::TICK;
use super::operations::{self, ATTACH, DARK_TICKS, DOWN, FILTERS, LINK_FOUND, UP};
use super::patient::{Attempt, Moments, Patient, Stage, has_findings, tolerate};
use crate::bench::{Halt, Step};
use crate::scenarios::Trial;
use crate::scenarios::traffic::load::Load;

/// By then a driver has polled its link. By twice that, the watchdog has tried a restart.
const NOTICE: Duration = Duration::from_millis(2200);

/// No test passes this many frames, and a counter that reads as all ones adds more.
const IMPLAUSIBLE: u64 = 1 << 31;

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut patient = Patient::new(trial)?;
    let plan = (Fault::Removal, Moments::FirstAndNewSites);
    patient.sweep(trial, plan, operations::ALL, |patient, trial, attempt| {
        if !attempt.has_failed && patient.stage != Stage::Unmounted {
            trial.session.doing = "the ticks";
            trial.sleep(TICK)?;
        }
        patient.discharge(trial)
    })?;
    if has_findings(trial)? {
        return Ok(());
    }
    trial.case("under load", |trial| under_load(&mut patient, trial))?;
    trial.case("a later mount", |trial| patient.prove(trial))
}

/// The interface lives on without its device, and is asked for everything once more.
fn under_load(patient: &mut Patient, trial: &mut Trial<'_, '_>) -> Step<()> {
    patient.prove(trial)?;
    let load = Load::new(trial)?;
    load.start(trial)?;
    load.watch(trial)?;
    trial.inject(Fault::Removal, When::Now)?;
    trial.sleep(Duration::from_millis(20))?;
    trial.flood_in(Vec::new(), Duration::ZERO)?;
    trial.flood_out(Vec::new(), Duration::ZERO)?;
    trial.session.doing = "the ticks";
    trial.sleep(NOTICE)?;

    // Linux's ixgbe notices a removal, and its e1000e does not.
    let name = trial.interface().name.clone();
    if trial.status()?.link.is_up() {
        let message = format!("{name} still reports a link {NOTICE:?} after its device has gone");
        trial.warn("fault/removal-unnoticed", Method::LINK, message)?;
    }
    trial.sleep(NOTICE)?;
    if trial.declares(Capabilities::STATISTICS) {
        let totals = trial.statistics()?;
        if totals
            .rx
            .frames
            .max(totals.tx.frames)
            .max(totals.crc_errors)
            >= IMPLAUSIBLE
        {
            let message = format!("{name} adds the ones of a device that has gone to its counts");
            trial.warn("fault/removal-unnoticed", Method::STATISTICS, message)?;
        }
    }
    if trial.declares(Capabilities::FILTERS) {
        tolerate((FILTERS.act)(patient, trial))?;
    }
    for up in [false, true, false, true] {
        tolerate(trial.set_up(up))?;
    }
    patient.discharge(trial)
}

pub fn killed_owner(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut patient = Patient::new(trial)?;
    let judge = |patient: &mut Patient, trial: &mut Trial<'_, '_>, _: &Attempt<'_>| {
        succeed(patient, trial)?;
        patient.prove(trial)
    };
    trial.case("under a semaphore", |trial| {
        let plan = (Fault::OwnerDeath, Moments::NewSites);
        patient.sweep(
            trial,
            plan,
            &[ATTACH, UP, DARK_TICKS, LINK_FOUND, DOWN],
            judge,
        )
    })?;
    if has_findings(trial)? {
        return Ok(());
    }
    trial.case("under load", |trial| {
        patient.prove(trial)?;
        let load = Load::new(trial)?;
        load.start(trial)?;
        load.watch(trial)?;
        trial.inject(Fault::OwnerDeath, When::Now)?;
        // QEMU's e1000 tries to store frames without bus mastering, which would pass for stale DMA.
        if !trial.wire().is_in_virtual_time {
            trial.flood_in(Vec::new(), Duration::ZERO)?;
            trial.sleep(TICK)?;
        }
        succeed(&mut patient, trial)?;
        load.start(trial)?;
        load.watch(trial)?;
        load.stop(trial)?;
        patient.prove(trial)
    })
}

/// Replaces the owner that was killed. Linux's ixgbe fails the access that finds a stale semaphore,
/// and clears it for the next, so each step may take a second try.
fn succeed(patient: &mut Patient, trial: &mut Trial<'_, '_>) -> Step<()> {
    patient.discharge(trial)?;
    trial.session.record_violations()?;
    if tolerate(trial.mount(patient.tuning))?.is_some() {
        trial.check_failed_mount()?;
        trial.mount(patient.tuning).map_err(|halt| match halt {
            Halt::Broke(error) => Halt::Broke(error.note("the mount before this one failed too")),
            halt => halt,
        })?;
    }
    trial.session.bench.collect_dma_faults()?;
    patient.stage = Stage::Down;
    if tolerate(trial.set_up(true))?.is_some() {
        trial.set_up(false)?;
    }
    patient.reach(trial, Stage::Up)?;

    // Linux's drivers switch bus mastering on before their first reset, which wakes old rings.
    trial.session.bench.collect_dma_faults()?;
    let control = &mut trial.session.bench.control;
    let is_stale_dma = |seen: &mut Violation| seen.check.starts_with("dma/");
    for stale in Vec::from_iter(control.violations.extract_if(.., is_stale_dma)) {
        control.report(stale.as_warning());
    }
    Ok(())
}
