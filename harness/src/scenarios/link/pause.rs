//! IEEE 802.3x flow control.

use std::time::Duration;

use control::Bytes;
use control::port::{Capabilities, FlowControl, Method};

use super::scaled;
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME, PEER, pause};
use crate::scenarios::Trial;

use crate::scenarios::traffic::pressure::{CHIP_BUFFER, let_arrive};
use crate::scenarios::traffic::{mount_smallest, smallest};
use crate::scenarios::tuning::Tuning;

/// A pause is counted in these.
pub const QUANTUM_BITS: u64 = 512;

/// The frames that arrive between two looks for a pause frame.
const BURST: usize = 64;

/// None comes last, where a driver must take back what it switched on.
pub const SETTINGS: [FlowControl; 4] = [
    FlowControl::all(),
    FlowControl::RX,
    FlowControl::TX,
    FlowControl::empty(),
];

pub fn name(flow_control: FlowControl) -> &'static str {
    match (
        flow_control.contains(FlowControl::RX),
        flow_control.contains(FlowControl::TX),
    ) {
        (true, true) => "obey and send",
        (true, false) => "obey only",
        (false, true) => "send only",
        (false, false) => "off",
    }
}

/// The link may have less than was offered only if the partner may have refused it.
pub fn expect_agreement(trial: &mut Trial<'_, '_>) -> Step<()> {
    let (wanted, agreed) = (
        trial.settings().flow_control,
        trial.await_link(true)?.flow_control,
    );
    if agreed == wanted || wanted.contains(agreed) && !trial.wire().pause_frames {
        return Ok(());
    }
    let message = format!(
        "flow control is set to \"{}\", but {} reports \"{}\" for its link",
        name(wanted),
        trial.interface().name,
        name(agreed)
    );
    trial.fail("link/flow-control", Method::LINK, message)
}

/// Asks for a pause, and hands the interface a frame. Gives that, and how long the pause is.
fn send_during_pause(trial: &mut Trial<'_, '_>) -> Step<(Bytes, Duration)> {
    let megabits = trial.await_link(true)?.megabits;
    let pause = Duration::from_micros(u64::from(u16::MAX) * QUANTUM_BITS / u64::from(megabits));
    trial.deliver(vec![pause::frame(PEER, u16::MAX).into()])?;
    trial.sleep(pause / 16)?;
    let frame = trial.raw(trial.outbound(), MIN_FRAME);
    trial.transmit(0, vec![frame.clone().into()])?;
    Ok((frame, pause))
}

pub fn take_pauses(trial: &mut Trial<'_, '_>) -> Step<()> {
    take_pauses_if(
        trial,
        trial.settings().flow_control.contains(FlowControl::RX),
    )
}

pub fn take_pauses_if(trial: &mut Trial<'_, '_>, obeys: bool) -> Step<()> {
    trial.need_peer_to("time a pause", |peer| {
        peer.pause_frames && peer.is_in_virtual_time
    })?;
    let name = trial.interface().name.clone();
    let (frame, pause) = send_during_pause(trial)?;
    let has_waited = trial.sent(pause / 2)?.is_empty();
    if obeys && !has_waited {
        let message = format!(
            "{name} sends a frame within a pause of {} µs that it is to obey",
            pause.as_micros()
        );
        return trial.fail_on(&frame, "link/pause-ignored", Method::INIT, message);
    } else if has_waited && !obeys {
        let message =
            format!("{name} holds a frame back after a pause frame, though it is not to obey any");
        return trial.fail_on(&frame, "link/pause-unwanted", Method::INIT, message);
    } else if obeys {
        // This pause runs out, and the next is ended by the partner.
        trial.expect_sent(&[frame])?;
        let (frame, _) = send_during_pause(trial)?;
        trial.deliver(vec![pause::frame(PEER, 0).into()])?;
        trial.expect_sent(&[frame])?;
    }
    // A chip may pass pause frames up.
    trial.settle()
}

/// Fills ring and chip, and gives the first frame with which the chip asks for a pause.
fn provoke_pause(trial: &mut Trial<'_, '_>, bytes: usize) -> Step<Option<Bytes>> {
    let frame = trial.raw(trial.inbound(), MAX_FRAME);
    let bursts = (trial.interface().rx.slots as usize + bytes / MAX_FRAME).div_ceil(BURST);
    for left in (0..bursts).rev() {
        trial.deliver(vec![frame.clone(); BURST])?;
        let_arrive(trial, BURST * MAX_FRAME)?;
        let patience = if left == 0 { scaled(trial, 0, 1) } else { 0 };
        trial.sent(Duration::from_secs(patience))?;
        let asks = |frame: &Bytes| pause::quanta(frame) != Some(0);
        if let Some(xoff) = trial.take_pauses().into_iter().find(asks) {
            return Ok(Some(xoff));
        }
    }
    Ok(None)
}

/// Leaves the interface down.
pub fn give_pauses_if(trial: &mut Trial<'_, '_>, sends: bool) -> Step<()> {
    trial.need_peer_to("show pause frames", |peer| peer.pause_frames)?;
    let name = trial.interface().name.clone();
    // A chip with a larger buffer must not be blamed for its silence.
    let bytes = if sends { 8 * CHIP_BUFFER } else { CHIP_BUFFER };
    trial.with_interrupts_held(|trial| match provoke_pause(trial, bytes)? {
        None if sends => {
            let message = format!(
                "{name} asks for no pause, though its ring is full and {} KiB more have arrived",
                bytes >> 10
            );
            trial.fail("link/pause-missing", Method::INIT, message)
        }
        Some(xoff) if !sends => {
            let message = format!("{name} sends a pause frame, though it is not to send any");
            trial.fail_on(&xoff, "link/pause-unwanted", Method::INIT, message)
        }
        // What the chip holds is of no interest, and goes with the stop.
        _ => trial.set_up(false),
    })
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_smallest(trial)?;
    trial.need(Capabilities::FLOW_CONTROL)?;
    for wanted in SETTINGS {
        trial.set_up(false)?;
        trial.configure(|settings| settings.flow_control = wanted)?;
        trial.up()?;
        let name = name(wanted);
        trial.case(&format!("{name}, agreed"), expect_agreement)?;
        trial.case(&format!("{name}, told to pause"), take_pauses)?;
        trial.pass_both_ways(2)?;
        trial.case(&format!("{name}, out of room"), |trial| {
            give_pauses_if(trial, wanted.contains(FlowControl::TX))
        })?;
    }
    // A driver may have a full ring drop its frames, so that the others go on. Then nothing backs up.
    trial.case("two queues, out of room", |trial| {
        let limits = trial.interface().clone();
        trial.mount(Tuning {
            queues: Some(limits.max_queues.min(2)),
            ..smallest(&limits)
        })?;
        trial.configure(|settings| settings.flow_control = FlowControl::all())?;
        trial.up()?;
        give_pauses_if(trial, true)
    })
}
