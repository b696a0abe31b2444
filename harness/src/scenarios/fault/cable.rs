//! A cable that moves while the driver is looking at the link.

use control::device_fault::Fault;

use super::TICK;
use super::operations::{LINK_FOUND, LINK_LOST, TICKS, UP};
use super::patient::{Moments, Patient, Stage};
use crate::bench::Step;
use crate::scenarios::Trial;

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("move the cable within a register access", |peer| {
        peer.is_in_virtual_time
    })?;
    let mut patient = Patient::new(trial)?;
    trial.case("pulled", |trial| {
        let operations = match trial.session.options.thorough {
            true => &[LINK_FOUND, TICKS, UP][..],
            false => &[LINK_FOUND, TICKS],
        };
        let plan = (Fault::Cable(false), Moments::NewSites);
        patient.sweep(trial, plan, operations, |patient, trial, _| {
            trial.plug(false)?;
            // What the driver had read by then may still be on its way up.
            trial.sleep(TICK)?;
            trial.await_link(false)?;
            patient.stage = Stage::Unplugged;
            Ok(())
        })
    })?;
    trial.case("plugged", |trial| {
        let plan = (Fault::Cable(true), Moments::NewSites);
        patient.sweep(trial, plan, &[LINK_LOST], |patient, trial, _| {
            trial.sleep(TICK)?;
            patient.stage = Stage::Up;
            patient.prove(trial)
        })
    })
}
