//! The size, the number and the place of the rings.

use control::port::{Capabilities, RingShape};
use control::stack::Request;

use super::load::Load;
use super::{frames_of, largest_mtu, limits, smallest, whole};
use crate::bench::Step;
use crate::checks::counted;
use crate::frames::{Flow, MIN_FRAME, Segment};
use crate::scenarios::Trial;
use crate::scenarios::exchange::{WINDOW, room};
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::{Tuning, fewest_rx_slots};

/// A ring takes a quarter of its size at once, and a peer this much.
const MAX_BATCH: usize = 256;

/// With this many flows for each queue, hardly any queue gets none.
const FLOWS_PER_QUEUE: u16 = 8;

/// Mounts anew and comes up in the midst of a flood, if the peer can make one.
fn remount(trial: &mut Trial<'_, '_>, tuning: Tuning) -> Step<()> {
    if !trial.wire().is_independent {
        return trial.start(tuning, Capabilities::empty());
    }
    let load = Load::new(trial)?;
    load.start(trial)?;
    trial.mount(tuning)?;
    trial.set_up(true)?;
    load.start(trial)?;
    load.watch(trial)?;
    load.stop(trial)
}

/// The batches that go once round a ring, and a little further.
fn batches(slots: u32, most: usize) -> impl Iterator<Item = Vec<usize>> {
    let batch = (slots as usize / 4).clamp(WINDOW, MAX_BATCH).min(most);
    std::iter::repeat_n(vec![MIN_FRAME; batch], slots as usize / batch + 1)
}

fn lap(trial: &mut Trial<'_, '_>) -> Step<()> {
    for lengths in batches(trial.interface().tx.slots, MAX_BATCH) {
        let frames = frames_of(trial, trial.outbound(), lengths);
        trial.transmit(0, whole(&frames))?;
        trial.expect_sent(&frames)?;
    }
    for lengths in batches(trial.interface().rx.slots, room(trial.interface())) {
        let frames = frames_of(trial, trial.inbound(), lengths);
        trial.deliver(frames.clone())?;
        trial.expect_received(&frames)?;
    }
    Ok(())
}

/// The first legal size from `slots` on that is not a power of two.
fn odd(ring: RingShape, slots: u32) -> Option<u32> {
    let first = slots.max(ring.min_slots).next_multiple_of(ring.multiple);
    (first..=ring.max_slots)
        .step_by(ring.multiple as usize)
        .find(|size| !size.is_power_of_two() && ring.set.is_none())
}

pub fn sizes(trial: &mut Trial<'_, '_>) -> Step<()> {
    let limits = limits(trial)?;
    trial.up()?;
    let (tx, rx, fewest) = (limits.tx, limits.rx, fewest_rx_slots(limits.rx));
    // Above 256, where an index no longer fits a byte and a ring no longer fits a page.
    let [some_tx, some_rx] =
        [tx, rx].map(|ring| odd(ring, trial.random.u32(257..400)).or(odd(ring, 0)));
    for (name, tx_slots, rx_slots) in [
        ("smallest", Some(tx.min_slots), Some(fewest)),
        ("odd, more to send", some_tx, odd(rx, fewest)),
        ("odd, more to receive", odd(tx, 0), some_rx),
        ("largest", Some(tx.max_slots), Some(rx.max_slots)),
    ] {
        trial.case(name, |trial| {
            if tx_slots.or(rx_slots).is_none() {
                return skip("the driver's rings are all powers of two");
            }
            remount(
                trial,
                Tuning {
                    tx_slots,
                    rx_slots,
                    ..smallest(&limits)
                },
            )?;
            lap(trial)
        })?;
    }
    Ok(())
}

/// One segment of each of many TCP flows, which RSS spreads and LRO cannot merge.
fn spread_in(trial: &mut Trial<'_, '_>) -> Step<()> {
    let (route, first) = (trial.inbound(), trial.random.u16(1024..32_768));
    let segment = Segment {
        sequence: trial.random.u32(..),
        push: true,
        payload: vec![0x5a; 16],
    };
    let ports = first..first + FLOWS_PER_QUEUE * trial.interface().queues as u16;
    let frames = Vec::from_iter(ports.map(|port| Flow { route, port }.frame(&segment)));
    trial.pass_in(&frames).map(drop)
}

pub fn queues(trial: &mut Trial<'_, '_>) -> Step<()> {
    let limits = limits(trial)?;
    if limits.max_queues == 1 {
        return skip("the driver declares only one queue");
    }
    trial.up()?;
    // Down again at the end, where a driver must not go on using the queues that it had.
    let mut counts = vec![2, 3.min(limits.max_queues), limits.max_queues, 1];
    counts.dedup();
    for count in counts {
        trial.case(&counted(count, "queue"), |trial| {
            remount(
                trial,
                Tuning {
                    queues: Some(count),
                    ..smallest(&limits)
                },
            )?;
            trial.pass_both_ways(4)?;
            spread_in(trial)
        })?;
    }
    Ok(())
}

pub fn high_addresses(trial: &mut Trial<'_, '_>) -> Step<()> {
    let limits = limits(trial)?;
    if limits.address_bits <= 32 {
        return skip("the driver declares only 32 address bits");
    }
    let high = Request::Set("hw.busdma.high_addresses".into(), Some(1));
    trial.session.bench.control.tell(high)?;
    // Enough buffers to lie in several regions of 4 GiB.
    let rx_slots = odd(limits.rx, 256);
    trial.mount(Tuning {
        rx_slots,
        queues: Some(limits.max_queues.min(2)),
        ..smallest(&limits)
    })?;
    let mtu = largest_mtu(trial).min(5000);
    trial.configure(|settings| settings.mtu = mtu)?;
    trial.up()?;
    lap(trial)?;
    trial.pass_both_ways(8)?;
    spread_in(trial)
}
