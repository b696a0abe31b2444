//! The steps that pass plain frames, of which none may be lost.

use std::time::Duration;

use control::Bytes;
use control::port::{Capabilities, Damage, Method, Outgoing, PortRequest};

use super::loose::{self, TO_ALL};
use super::{Passage, Reference, is_on};
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME};
use crate::scenarios::Trial;
use crate::scenarios::random::action::Action;
use crate::scenarios::stats::{FCS, Way, expect_dropped};
use crate::scenarios::traffic::pressure::arrive_unserved;
use crate::scenarios::traffic::{
    expect_refusal, frames_of, longest, oversize_frames, pass_round, receive_longer, whole,
};

const ETHERNET_HEADER: usize = 14;

/// One step passes no more bytes than this, in no more pieces for each packet.
const MAX_BYTES: usize = 1 << 20;
const MAX_PIECES: usize = 100;

/// A closed interface is watched for this long.
const WATCH: Duration = Duration::from_millis(2);

/// The first is `size`, and no other is longer.
pub fn lengths(random: &mut fastrand::Rng, count: usize, size: usize) -> Vec<usize> {
    let least = if size < MIN_FRAME {
        ETHERNET_HEADER
    } else {
        MIN_FRAME
    };
    let others = std::iter::repeat_with(|| random.usize(least..=size));
    let count = count.min(MAX_BYTES / size).max(1);
    [size].into_iter().chain(others).take(count).collect()
}

/// The sizes of a packet's buffers, of about `pieces` bytes each, and where in its buffer each starts.
pub fn layout(random: &mut fastrand::Rng, len: usize, pieces: usize) -> (Vec<u16>, u16) {
    if pieces == 0 {
        return (Vec::new(), 0);
    }
    let size = pieces.max(len / MAX_PIECES) as u16;
    (vec![size, random.u16(..=size), size], random.u16(..2048))
}

pub fn cut_up(random: &mut fastrand::Rng, frames: &[Bytes], pieces: usize) -> Vec<Outgoing> {
    let packet = |frame: &Bytes| {
        let (fragments, offset) = layout(random, frame.len(), pieces);
        Outgoing {
            fragments,
            offset,
            ..frame.clone().into()
        }
    };
    frames.iter().map(packet).collect()
}

/// Brings the interface to rest, and returns whether frames go this way as usual. If they do not,
/// it tries what must happen to a step's worth of plain ones.
pub fn is_open(
    trial: &mut Trial,
    reference: &mut Reference,
    way: Way,
    shape: [usize; 2],
) -> Step<bool> {
    let passage = reference.rest(trial)?;
    let [count, size] = shape;
    let size = size.clamp(MIN_FRAME, longest(trial));
    let lengths = |trial: &mut Trial| lengths(&mut trial.random, count, size);
    match (passage, way) {
        (Passage::Open, _) | (Passage::WithFcs, Way::Out) => return Ok(true),
        (Passage::WithFcs, Way::In) => {
            let lengths = lengths(trial);
            receive_longer(trial, &lengths)?;
        }
        (Passage::Looped, _) if is_on(trial, Capabilities::KEEP_FCS) => {}
        (Passage::Looped, _) => {
            let lengths = lengths(trial);
            pass_round(trial, &lengths)?;
        }
        (Passage::Closed, Way::Out) => {
            let frame = trial.raw(trial.outbound(), size);
            let request = PortRequest::Transmit(0, whole(&[frame]));
            expect_refusal(trial, "a frame without a link", request)?;
        }
        (Passage::Closed, Way::In) => expect_deaf(trial, reference, size)?,
    }
    Ok(false)
}

fn expect_deaf(trial: &mut Trial, reference: &mut Reference, size: usize) -> Step<()> {
    if reference.is_unplugged || !trial.wire().is_independent {
        return Ok(());
    }
    reference.wire.collect(trial)?;
    let frame = trial.raw(TO_ALL, size);
    loose::deliver(trial, reference, vec![frame.clone()])?;
    if reference.wire.take(trial, Way::In, WATCH)? > 0 {
        let message = format!(
            "{} passes a frame up while it is stopped",
            trial.interface().name
        );
        return trial.fail_on(&frame, "traffic/unexpected", Method::STOP, message);
    }
    Ok(())
}

fn outbound(trial: &mut Trial, action: &Action) -> Step<(Vec<Bytes>, Vec<Outgoing>)> {
    let [count, mut size, _, pieces] = action.get();
    if size < MIN_FRAME && !trial.can_judge("short frames")? {
        size = MIN_FRAME;
    }
    size = size.min(longest(trial));
    let lengths = lengths(&mut trial.random, count, size);
    let frames = frames_of(trial, trial.outbound(), lengths);
    let packets = cut_up(&mut trial.random, &frames, pieces);
    Ok((frames, packets))
}

fn inbound(trial: &mut Trial, action: &Action) -> Vec<Bytes> {
    let ([count, size], longest) = (action.get(), longest(trial));
    let lengths = lengths(&mut trial.random, count, size.min(longest));
    frames_of(trial, trial.inbound(), lengths)
}

pub fn send(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if is_open(trial, reference, Way::Out, action.get())? {
        let (_, packets) = outbound(trial, action)?;
        trial.pass_out(action.values[2], &packets)?;
    }
    Ok(())
}

pub fn receive(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if is_open(trial, reference, Way::In, action.get())? {
        let frames = inbound(trial, action);
        trial.pass_in(&frames)?;
    }
    Ok(())
}

fn need_a_patient_peer(trial: &Trial) -> Step<()> {
    trial.need_peer_to("take frames while the port takes none", |peer| {
        peer.is_independent
    })
}

/// All at once, while no interrupt is served. What does not fit the ring waits.
pub fn burst_out(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    need_a_patient_peer(trial)?;
    if is_open(trial, reference, Way::Out, action.get())? {
        let (frames, packets) = outbound(trial, action)?;
        trial.with_interrupts_held(|trial| trial.transmit(action.values[2], packets))?;
        trial.expect_sent(&frames)?;
    }
    Ok(())
}

/// How many frames of these lengths an RX ring holds.
pub fn ring_holds(trial: &Trial, lengths: impl Iterator<Item = usize>) -> usize {
    let interface = trial.interface();
    let mut slots = 0;
    let fit = lengths.take_while(|len| {
        slots += (len + FCS).div_ceil(interface.rx_buffer_size as usize);
        slots < interface.rx.slots as usize
    });
    fit.count()
}

/// As many as the ring holds, while no interrupt is served.
pub fn burst_in(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    need_a_patient_peer(trial)?;
    if is_open(trial, reference, Way::In, action.get())? {
        let mut frames = inbound(trial, action);
        frames.truncate(ring_holds(trial, frames.iter().map(|frame| frame.len())));
        arrive_unserved(trial, &frames)?;
        trial.expect_received(&frames)?;
    }
    Ok(())
}

pub fn damaged(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if !is_open(trial, reference, Way::In, [1, MIN_FRAME])? {
        return Ok(());
    }
    let (damage, lengths) = match action.get() {
        [0] => {
            trial.need_peer_to("send a wrong FCS", |peer| peer.bad_fcs)?;
            reference
                .counts
                .ledger
                .enter(|totals| totals.crc_errors += 1);
            (Damage::BadFcs, MIN_FRAME..longest(trial).min(MAX_FRAME) + 1)
        }
        [1] => {
            trial.need_peer_to("send runts", |peer| peer.runts)?;
            reference.counts.ledger.enter(|totals| totals.runts += 1);
            (Damage::Runt, 40..MIN_FRAME)
        }
        _ => {
            reference.counts.loosen();
            return oversize_frames(trial);
        }
    };
    let len = trial.random.usize(lengths);
    let frames = frames_of(trial, trial.inbound(), [len]);
    let bench = &mut trial.session.bench;
    bench.deliver_damaged(trial.port, frames.clone(), damage)?;
    let packets = trial.received_by_now()?;
    expect_dropped(trial, &frames, &packets)
}
