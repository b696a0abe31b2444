//! Interrupts that are lost, that have no cause, or that hide one.

use std::time::Duration;

use control::device_fault::{Fault, When};
use control::port::{Capabilities, FlowControl, MAX_INTERRUPT_GAP, Method};

use super::operations::{ATTACH, DETACH, DOWN, FILTERS, LINK_FOUND, LINK_LOST, SUSPEND, UP};
use super::patient::{Patient, Stage};
use super::{TICK, expect_among};
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME};
use crate::scenarios::Trial;
use crate::scenarios::exchange::PATIENCE;
use crate::scenarios::traffic::pressure::let_arrive;
use crate::scenarios::traffic::{frames_of, whole};
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::Interrupts;

/// More than the chips that hide causes can buffer.
const OVERRUN_BYTES: usize = 80 << 10;

const FOREIGN_INTERRUPTS: u64 = 16;

/// Runs `body` on a mount with each kind of interrupt.
fn with_each_kind(
    trial: &mut Trial<'_, '_>,
    body: fn(&mut Patient, &mut Trial<'_, '_>) -> Step<()>,
) -> Step<()> {
    let mut patient = Patient::new(trial)?;
    let kinds = [
        ("MSI-X", Interrupts::Msix),
        ("MSI", Interrupts::Msi),
        ("INTx", Interrupts::Intx),
    ];
    kinds.into_iter().try_for_each(|(name, kind)| {
        trial.case(name, |trial| {
            patient.discharge(trial)?;
            patient.tuning.interrupts = kind;
            patient.reach(trial, Stage::Down)?;
            if trial.interface().interrupts != name {
                return skip(format!("the driver or the device has no {name}"));
            }
            body(&mut patient, trial)
        })
    })
}

/// They must change nothing, whatever the driver is doing.
pub fn spurious(trial: &mut Trial<'_, '_>) -> Step<()> {
    with_each_kind(trial, |patient, trial| {
        let operations = [
            ATTACH, UP, FILTERS, LINK_LOST, LINK_FOUND, SUSPEND, DOWN, DETACH,
        ];
        operations.iter().try_for_each(|operation| {
            patient.reach(trial, operation.from)?;
            trial.case(operation.name, |trial| {
                trial.inject(Fault::SpuriousInterrupts, When::EachSite)?;
                (operation.act)(patient, trial)?;
                patient.stage = operation.to;
                // Also with nothing going on, and then among frames.
                trial.inject(Fault::SpuriousInterrupts, When::Now)?;
                trial.sleep(Duration::from_millis(1))?;
                if operation.to == Stage::Up {
                    trial.inject(Fault::SpuriousInterrupts, When::EachSite)?;
                    patient.prove(trial)?;
                }
                Ok(())
            })?;
            trial.disarm().map(drop)
        })?;
        patient.prove(trial)?;
        match &trial.interface().interrupts[..] {
            "INTx" => trial.case("a shared line", expect_no_claims),
            "MSI-X" => trial.case("a frame that waits", expect_cause_kept),
            _ => Ok(()),
        }
    })
}

/// Each interrupt of another device on the line reaches the filter of an idle interface.
fn expect_no_claims(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("stay silent", |peer| peer.is_in_virtual_time)?;
    if trial.interface().owns_rings {
        return skip("the driver's handler does not say what it finds");
    }
    trial.sleep(TICK)?;
    let before = trial.status()?.counters;
    for _ in 0..FOREIGN_INTERRUPTS {
        trial.inject(Fault::SpuriousInterrupts, When::Now)?;
        trial.sleep(Duration::from_millis(2))?;
    }
    let after = trial.status()?.counters;
    for (work, claims) in [
        ("its queues", after.interrupts - before.interrupts),
        ("its link", after.link_interrupts - before.link_interrupts),
    ] {
        // A driver may raise a few causes of its own, to be sure.
        if claims > FOREIGN_INTERRUPTS / 2 {
            let message = format!(
                "{} asks for work on {work} {claims} times in {FOREIGN_INTERRUPTS} interrupts that \
                 are another device's",
                trial.interface().name
            );
            return trial.fail("fault/idle-claim", Method::INTERRUPT_FILTER, message);
        }
    }
    Ok(())
}

/// While a queue's interrupt waits out its gap, the link's vector reads the causes that both share.
fn expect_cause_kept(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("time a frame", |peer| peer.is_in_virtual_time)?;
    trial.need(Capabilities::MODERATION)?;
    trial.configure(|settings| settings.interrupt_gap = MAX_INTERRUPT_GAP)?;
    trial.sleep(TICK)?;
    let frames = frames_of(trial, trial.inbound(), [MIN_FRAME; 2]);
    let (first, waiting) = frames.split_at(1);
    trial.pass_in(first)?;
    trial.deliver(waiting.into())?;
    trial.sleep(Duration::from_micros(MAX_INTERRUPT_GAP.into()) / 4)?;
    trial.inject(Fault::SpuriousLinkInterrupt, When::Now)?;
    if trial.received(PATIENCE)?.is_empty() {
        let message = format!(
            "{} never passes up a frame whose interrupt was still due when the link's vector fired",
            trial.interface().name
        );
        return trial.fail_on(
            &waiting[0],
            "traffic/lost",
            Method::INTERRUPT_FILTER,
            message,
        );
    }
    Ok(())
}

/// Linux's drivers raise an interrupt of their own every two seconds, and FreeBSD's do not. So
/// after a lost message only a restart must bring the interface back.
pub fn lost(trial: &mut Trial<'_, '_>) -> Step<()> {
    with_each_kind(trial, |patient, trial| {
        let is_level = trial.interface().interrupts == "INTx";
        for count in [1, 8] {
            patient.prove(trial)?;
            trial.inject(Fault::LostInterrupts(count), When::Now)?;
            let inbound = frames_of(trial, trial.inbound(), [MIN_FRAME, 300, MAX_FRAME]);
            trial.deliver(inbound.clone())?;
            let outbound = frames_of(trial, trial.outbound(), [MIN_FRAME, 300, MAX_FRAME]);
            trial.pass_out(0, &whole(&outbound))?;
            if is_level {
                trial.expect_received(&inbound)?;
                trial.heal()?;
                continue;
            }
            trial.sleep(2 * TICK)?;
            trial.heal()?;
            patient.reach(trial, Stage::Down)?;
            let packets = trial.received(Duration::ZERO)?.into_iter();
            let frames = packets.map(|packet| packet.bytes).collect();
            expect_among(trial, &inbound, frames, Method::RX_RECEIVE)?;
        }
        patient.prove(trial)
    })
}

/// iPXE tells of an emulated chip that does not show ICR.RXT0 beside ICR.RXO.
pub fn overrun(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("overrun the chip", |peer| {
        peer.is_independent && !peer.keeps_frames
    })?;
    with_each_kind(trial, |patient, trial| {
        trial.inject(Fault::OverrunAlone, When::Now)?;
        trial.configure(|settings| settings.flow_control = FlowControl::empty())?;
        patient.prove(trial)?;
        let slots = trial.interface().rx.slots as usize;
        let mut frames = frames_of(trial, trial.inbound(), vec![MIN_FRAME; slots]);
        let long = trial.raw(trial.inbound(), MAX_FRAME);
        frames.extend(std::iter::repeat_n(long, OVERRUN_BYTES / MAX_FRAME));
        // The last frames sent may yet raise a cause, for which the driver would look at the ring.
        trial.sleep(TICK)?;
        trial.with_interrupts_held(|trial| {
            trial.deliver(frames.clone())?;
            let_arrive(trial, frames.iter().map(|frame| frame.len()).sum())
        })?;
        if trial.received(PATIENCE)?.is_empty() {
            let message = format!(
                "{} passes up nothing from its full ring in {} s, after an interrupt for an overrun",
                trial.interface().name,
                PATIENCE.as_secs()
            );
            return trial.fail("traffic/lost", Method::INTERRUPT_FILTER, message);
        }
        patient.prove(trial)
    })
}
