//! Steps of the hardware that fail or never end, and semaphores that the firmware keeps.

use std::time::Duration;

use control::device_fault::{Fault, HardwareStep, Semaphore, When};
use control::evidence::Violation;
use control::port::{Capabilities, Method};

use super::TICK;
use super::operations::{LOOPBACK, SLOW};
use super::patient::{Attempt, Moments, Patient, Stage, has_findings};
use crate::bench::{Halt, Step};
use crate::scenarios::Trial;
use crate::scenarios::trial::skip;

/// Every outside driver waits at least four times as long.
const SHORT_HOLD: Duration = Duration::from_millis(5);
/// Longer than they wait for some semaphores, and shorter than for others.
const LONG_HOLD: Duration = Duration::from_millis(600);

/// The checks by which an interface shows that it does not work.
const SYMPTOMS: [&str; 3] = ["link/never-up", "traffic/lost", "traffic/send-failed"];

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut patient = Patient::new(trial)?;
    if patient.offer.steps.is_empty() {
        return skip("the injector does not know this chip's registers");
    }
    for step in patient.offer.steps.clone() {
        // One failure shows an error that is dropped, and failures without end one that is retried.
        let plans: &[_] = match step {
            HardwareStep::PhyError => &[(false, Moments::NewSites), (true, Moments::First)],
            HardwareStep::PhyTimeout | HardwareStep::NvmChecksum => &[(true, Moments::First)],
            HardwareStep::NvmTimeout => &[(false, Moments::NewSites)],
            _ => &[(true, Moments::NewSites)],
        };
        for &(lasts, moments) in plans {
            let fault = Fault::Step(step, lasts);
            patient.sweep(trial, (fault, moments), SLOW, |patient, trial, attempt| {
                recover(patient, trial, fault, attempt)
            })?;
        }
    }
    Ok(())
}

pub fn semaphores(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut patient = Patient::new(trial)?;
    if patient.offer.semaphores.is_empty() {
        return skip("the chip is not known to share a semaphore with its firmware");
    }
    for which in patient.offer.semaphores.clone() {
        trial.case("a short hold", |trial| {
            for operation in SLOW {
                if has_findings(trial)? {
                    break;
                }
                patient.reach(trial, operation.from)?;
                trial.case(operation.name, |trial| {
                    trial.inject(Fault::Semaphore(which, SHORT_HOLD), When::EachSite)?;
                    let acted = (operation.act)(&patient, trial);
                    if acted.is_ok() {
                        patient.stage = operation.to;
                    }
                    acted
                })?;
                trial.heal()?;
            }
            patient.prove(trial)
        })?;
        for (time, moments) in [
            (LONG_HOLD, Moments::First),
            (Duration::MAX, Moments::NewSites),
        ] {
            let fault = Fault::Semaphore(which, time);
            patient.sweep(trial, (fault, moments), SLOW, |patient, trial, attempt| {
                recover(patient, trial, fault, attempt)
            })?;
        }
    }
    Ok(())
}

/// Whether anything was logged as a warning or an error since a fault struck.
fn has_complained(
    patient: &mut Patient,
    trial: &mut Trial<'_, '_>,
    attempt: &Attempt<'_>,
) -> Step<bool> {
    let lines = patient.log.complaints(trial)?;
    Ok(lines.iter().any(|line| line.time >= attempt.strike.time))
}

/// Whether both Linux's and FreeBSD's drivers either report such a fault or get over it.
fn all_drivers_cope_with(fault: Fault) -> bool {
    matches!(
        fault,
        Fault::Semaphore(Semaphore::Phy, _)
            | Fault::Step(HardwareStep::PhyError | HardwareStep::PhyTimeout, _)
    )
}

/// Once the fault is over, the interface must work: as it is if nobody was told of a failure, and
/// otherwise after a retry.
fn recover(
    patient: &mut Patient,
    trial: &mut Trial<'_, '_>,
    fault: Fault,
    attempt: &Attempt<'_>,
) -> Step<()> {
    trial.heal()?;
    let operation = attempt.operation;
    let was_told = attempt.has_failed || has_complained(patient, trial, attempt)?;
    if operation.from == Stage::Unmounted {
        if was_told {
            patient.discharge(trial)?;
        } else {
            check_silent_mount(patient, trial, fault)?;
        }
        return patient.prove(trial);
    }
    if !was_told || operation.is_unattended {
        trial.sleep(TICK)?;
        let symptom = match patient.prove(trial) {
            Err(Halt::Broke(symptom)) if SYMPTOMS.contains(&&symptom.check[..]) => symptom,
            proved => return proved,
        };
        let silence = match operation.is_unattended {
            true => "the driver does not get over a fault that has passed",
            false => "the driver reports no error and logs none",
        };
        let ignored = Violation::new(
            "fault/error-ignored",
            format!("{silence}: {}", symptom.message),
        );
        // It gets the place where the fault was injected, which is where the error was to be seen.
        if all_drivers_cope_with(fault) {
            return Err(Halt::Broke(ignored));
        }
        trial.session.bench.control.report(ignored.as_warning());
    }
    trial.plug_back()?;
    trial.set_up(false)?;
    patient.stage = Stage::Down;
    if operation.name == LOOPBACK.name {
        trial.switch(Capabilities::LOOPBACK, false)?;
    }
    patient.prove(trial)
}

/// A mount that had nothing to say must not have taken rubbish from the NVM.
fn check_silent_mount(patient: &Patient, trial: &mut Trial<'_, '_>, fault: Fault) -> Step<()> {
    let (name, mac) = (&trial.interface().name, trial.interface().mac);
    let message = if mac != patient.mac {
        format!(
            "{name} is attached without a complaint, with the address {mac:02x?} in place of {:02x?}",
            patient.mac
        )
    } else if matches!(fault, Fault::Step(HardwareStep::NvmChecksum, _)) {
        format!("{name} reads a wrong checksum from the NVM, and is attached without a complaint")
    } else {
        return Ok(());
    };
    trial.fail("fault/error-ignored", Method::ATTACH_PRE, message)
}
