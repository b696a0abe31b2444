//! Frames that are damaged, too long or too many, and pause frames.

use std::time::Duration;

use control::Bytes;
use control::port::{Capabilities, Damage, FlowControl, Method, Packet};

use super::counters::{Way, count};
use super::ledger::{Ledger, need_counters};
use super::traffic::frames;
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME, PEER, pause};
use crate::scenarios::Trial;
use crate::scenarios::filter::mount_with_all_queues;
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::Tuning;

/// Bursts of full frames. The second outgrows a small ring and a buffer of 512 KiB.
const BURSTS: [usize; 3] = [160, 480, 2000];

const GIANT: usize = 2100;

/// A burst takes less than this to arrive, and has been worked off once nothing follows in it.
const QUIET: Duration = Duration::from_millis(100);

pub fn damage(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.mount(Tuning::default())?;
    let ledger = &mut Ledger::open(trial)?;
    trial.case("a wrong FCS", |trial| {
        trial.need_peer_to("send a wrong FCS", |peer| peer.bad_fcs)?;
        let frames =
            [MIN_FRAME, 61, 500, 1000, MAX_FRAME].map(|len| trial.raw(trial.inbound(), len));
        ledger.enter(|totals| totals.crc_errors += frames.len() as u64);
        damaged(trial, ledger, &frames, Damage::BadFcs)
    })?;
    trial.case("runts", |trial| {
        trial.need_peer_to("send runts", |peer| peer.runts)?;
        let frames = [40, 50, MIN_FRAME - 1].map(|len| trial.raw(trial.inbound(), len));
        ledger.enter(|totals| totals.runts += frames.len() as u64);
        damaged(trial, ledger, &frames, Damage::Runt)
    })?;
    trial.case("two flaws at once", |trial| {
        trial.need_peer_to("send a wrong FCS in runts and giants", |peer| {
            peer.bad_fcs && peer.runts && peer.max_frame >= GIANT
        })?;
        let frames = [40, 50, GIANT].map(|len| trial.raw(trial.inbound(), len));
        // Each may be counted for either flaw, or for neither.
        ledger.allow(|totals| {
            totals.crc_errors += 3;
            totals.runts += 2;
            totals.giants += 1;
        });
        damaged(trial, ledger, &frames, Damage::BadFcs)
    })?;
    trial.case("giants", |trial| giants(trial, ledger))?;
    trial.case("sound frames afterwards", |trial| {
        let frames = frames(trial, trial.inbound(), 4);
        ledger.pass_in(trial, &frames)?;
        ledger.check(trial)
    })?;
    // The switch for storing bad frames often lies beside those of this mode.
    trial.case("a wrong FCS in promiscuous mode", |trial| {
        trial.need(Capabilities::FILTERS)?;
        trial.need_peer_to("send a wrong FCS", |peer| peer.bad_fcs)?;
        trial.set_filters(|filters| filters.promiscuous = true)?;
        let frames = frames(trial, trial.inbound(), 2);
        ledger.enter(|totals| totals.crc_errors += frames.len() as u64);
        damaged(trial, ledger, &frames, Damage::BadFcs)
    })
}

fn damaged(
    trial: &mut Trial<'_, '_>,
    ledger: &mut Ledger,
    frames: &[Bytes],
    damage: Damage,
) -> Step<()> {
    let bench = &mut trial.session.bench;
    bench.deliver_damaged(trial.port, frames.into(), damage)?;
    let packets = ledger.received_by_now(trial)?;
    expect_dropped(trial, frames, &packets)?;
    ledger.check(trial)
}

/// None of these damaged frames may be among the packets.
pub fn expect_dropped(trial: &mut Trial<'_, '_>, frames: &[Bytes], packets: &[Packet]) -> Step<()> {
    let was_passed_up =
        |frame: &&Bytes| packets.iter().any(|packet| packet.bytes.starts_with(frame));
    if let Some(frame) = frames.iter().find(was_passed_up) {
        let (name, len) = (&trial.interface().name, frame.len());
        let message = format!("{name} passes up a damaged frame of {len} bytes");
        return trial.fail_on(frame, "stats/damage-passed-up", Method::RX_RECEIVE, message);
    }
    Ok(())
}

/// A chip may take more than its MTU. Each frame that it does not take is a giant.
fn giants(trial: &mut Trial<'_, '_>, ledger: &mut Ledger) -> Step<()> {
    const LENGTHS: [usize; 4] = [MAX_FRAME + 9, 1600, 2100, 9000];
    let longest = trial.wire().max_frame;
    trial.need_peer_to("send jumbo frames", |_| longest >= LENGTHS[0])?;
    for len in LENGTHS.into_iter().filter(|&len| len <= longest) {
        let frame = trial.raw(trial.inbound(), len);
        let dropped = trial.status()?.counters.input_errors;
        if !ledger
            .offer(trial, std::slice::from_ref(&frame))?
            .is_empty()
        {
            ledger.enter_frames(Way::In, [&frame]);
        } else if trial.status()?.counters.input_errors == dropped {
            ledger.enter(|totals| totals.giants += 1);
        } else {
            // The chip stored it and the driver dropped it, so only the chip knows what it was.
            ledger.allow(|totals| totals.giants += 1);
            ledger.allow(|totals| count(&mut totals.rx, &frame));
        }
    }
    ledger.check(trial)
}

pub fn overload(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_with_all_queues(trial, 2)?;
    need_counters(trial)?;
    trial.configure(|settings| settings.flow_control = FlowControl::empty())?;
    let ledger = &mut Ledger::open(trial)?;
    trial.case("a full ring", |trial| {
        overrun(trial, ledger)?;
        ledger.check(trial)
    })?;

    let pause = |trial: &mut Trial<'_, '_>, ledger: &mut Ledger, needed| {
        trial.need(Capabilities::FLOW_CONTROL)?;
        trial.need_peer_to("send and show pause frames", |peer| peer.pause_frames)?;
        ledger.settling(trial, |trial| {
            trial.configure(|settings| settings.flow_control = FlowControl::all())
        })?;
        match trial.status()?.link.flow_control.contains(needed) {
            true => Ok(()),
            false => skip("the link partner has not agreed to pause frames"),
        }
    };
    trial.case("a full ring with pause frames", |trial| {
        pause(trial, ledger, FlowControl::TX)?;
        overrun(trial, ledger)?;
        ledger.enter_sent(trial)?;
        ledger.check(trial)
    })?;
    trial.case("pause frames received", |trial| {
        pause(trial, ledger, FlowControl::RX)?;
        let frames = [1, 2, 0, 100, 0].map(|quanta| Bytes::from(pause::frame(PEER, quanta)));
        ledger.enter_frames(Way::In, &frames);
        ledger.offer(trial, &frames)?;
        ledger.check(trial)
    })
}

/// Sends ever longer bursts, until one is not passed up whole.
fn overrun(trial: &mut Trial<'_, '_>, ledger: &mut Ledger) -> Step<()> {
    let frame = trial.raw(trial.inbound(), MAX_FRAME);
    for burst in BURSTS {
        let dropped = trial.status()?.counters.input_errors;
        trial.with_interrupts_held(|trial| {
            trial.deliver(vec![frame.clone(); burst])?;
            trial.sleep(QUIET)
        })?;
        let mut taken = 0;
        while let more @ 1.. = trial.received(QUIET)?.len() {
            taken += more;
            if taken > burst {
                break;
            }
        }
        taken += ledger.received_by_now(trial)?.len();
        taken += (trial.status()?.counters.input_errors - dropped) as usize;
        let missed = burst.saturating_sub(taken);
        ledger.enter_frames(Way::In, std::iter::repeat_n(&frame, burst - missed));
        ledger.enter(|totals| totals.missed += missed as u64);
        // Only `rx.frames` must leave them out: chips count the rest before they look for room.
        ledger.allow(|totals| {
            (0..missed).for_each(|_| count(&mut totals.rx, &frame));
            totals.rx.frames -= missed as u64;
        });
        if missed > 0 {
            return Ok(());
        }
    }
    ledger.enter_sent(trial)?;
    skip("the chip or the wire held the longest burst, so no frame was missed")
}
