//! Water marks that do what they are for.

use std::time::Duration;

use control::port::{Capabilities, FlowControl, Method};

use super::pause::QUANTUM_BITS;
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME, pause};
use crate::scenarios::Trial;
use crate::scenarios::exchange::PATIENCE;
use crate::scenarios::traffic::pressure::CHIP_BUFFER;
use crate::scenarios::traffic::{allow_jumbo_frames, longest, mount_smallest};
use crate::scenarios::trial::skip;

/// The bytes that arrive between two looks for a pause frame. They take a quarter of the pause that
/// Linux and DPDK ask for.
const STEP_BYTES: usize = 24 << 10;

/// The FCS, the preamble and the gap between frames.
const OVERHEAD: usize = 24;

/// The first pause that the chip has asked for since the last call, in bit times.
fn pause_asked(trial: &mut Trial<'_, '_>) -> Step<Option<u64>> {
    trial.sent(Duration::ZERO)?;
    let pauses = trial.take_pauses();
    let mut quanta = pauses.iter().filter_map(|frame| pause::quanta(frame));
    Ok((quanta.find(|&quanta| quanta > 0)).map(|quanta| u64::from(quanta) * QUANTUM_BITS))
}

/// Fills the ring, and then the chip until it asks for a pause, with a frame of `lead` bytes and
/// then the longest. The driver gets to work before the pause ends. Describes a loss.
fn fill(trial: &mut Trial<'_, '_>, lead: usize) -> Step<Option<String>> {
    let (slots, len) = (trial.interface().rx.slots as usize, longest(trial));
    let megabits = u64::from(trial.await_link(true)?.megabits);
    let mut frames = vec![trial.raw(trial.inbound(), MIN_FRAME); slots];
    frames.push(trial.raw(trial.inbound(), lead));
    let step = vec![trial.raw(trial.inbound(), len); (STEP_BYTES / len).max(1)];
    let (mut given, mut taken) = (0, 0);
    let is_in_time = trial.with_interrupts_held(|trial| {
        for _ in 0..8 * CHIP_BUFFER / STEP_BYTES {
            let bits = frames.iter().map(|it| 8 * (it.len() + OVERHEAD) as u64);
            let bits: u64 = bits.sum();
            given += frames.len();
            trial.deliver(std::mem::replace(&mut frames, step.clone()))?;
            trial.sleep(Duration::from_nanos(1000 * bits / megabits))?;
            if let Some(pause) = pause_asked(trial)? {
                return Ok(pause >= 2 * bits);
            }
        }
        Ok(true)
    })?;
    while taken < given
        && let more @ 1.. = trial.received(PATIENCE)?.len()
    {
        taken += more;
    }
    trial.settle()?;
    if !is_in_time {
        return skip("the pause that the driver asks for may end before its ring is served");
    }
    Ok((taken < given).then(|| {
        format!(
            "{} loses {} of {given} frames of up to {len} bytes at a full ring, though its partner \
             stops as soon as it is told to",
            trial.interface().name,
            given - taken
        )
    }))
}

/// The leads make the last frame below the high mark end at different distances from it.
fn find_loss(trial: &mut Trial<'_, '_>) -> Step<Option<String>> {
    let len = longest(trial);
    let mut losses = (1..=3).map(|thirds| fill(trial, len * thirds / 3));
    losses.find_map(Result::transpose).transpose()
}

fn expect_no_pause(trial: &mut Trial<'_, '_>) -> Step<()> {
    let frame = trial.raw(trial.inbound(), MAX_FRAME);
    trial.pass_in(&[frame])?;
    if pause_asked(trial)?.is_none() {
        return Ok(());
    }
    let name = &trial.interface().name;
    let message = format!("{name} asks for a pause after one frame, though its ring is empty");
    trial.fail("link/pause-unwanted", Method::INIT, message)
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.have_pauses_obeyed()?;
    mount_smallest(trial)?;
    trial.need(Capabilities::FLOW_CONTROL)?;
    let moderates = trial.declares(Capabilities::MODERATION);
    trial.configure(|settings| {
        settings.flow_control = FlowControl::all();
        // A long gap could outlast the pause.
        if moderates {
            settings.interrupt_gap = 0;
        }
    })?;
    trial.up()?;
    trial.case("a lone frame", expect_no_pause)?;
    trial.case("standard frames", |trial| match find_loss(trial)? {
        Some(loss) => trial.fail("link/pause-late", Method::INIT, loss),
        None => Ok(()),
    })?;
    trial.case("jumbo frames", |trial| {
        allow_jumbo_frames(trial)?;
        match find_loss(trial)? {
            // DPDK's `em_hardware_init` leaves room for two standard frames at any MTU.
            Some(loss) => trial.warn("link/pause-late", Method::INIT, loss),
            None => Ok(()),
        }
    })
}
