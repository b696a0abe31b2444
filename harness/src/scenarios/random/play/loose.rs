//! The steps that put frames on their way, and leave them there.

use std::time::Duration;

use control::Bytes;

use super::frames::{cut_up, lengths};
use super::{Passage, Reference};
use crate::bench::{Halt, Step};
use crate::frames::datagram::{Datagram, Ip, TCP, UDP};
use crate::frames::{BROADCAST, MAX_FRAME, MIN_FRAME, PEER, Route, pause};
use crate::scenarios::Trial;
use crate::scenarios::random::action::Action;
use crate::scenarios::stats::Way;
use crate::scenarios::traffic::pressure::MAX_BURST;
use crate::scenarios::traffic::{frames_of, longest};

/// No address, filter or remount keeps these out.
pub const TO_ALL: Route = Route {
    from: PEER,
    to: BROADCAST,
};

/// Chips drop what is longer, or take it whole. Neither needs a frame beyond this.
const LONGEST_IN: usize = 16_000;

const FLOOD_FRAMES: usize = 6;

/// An emulated machine keeps up with this.
const SHORTEST_REAL_GAP: Duration = Duration::from_micros(400);

fn begin(trial: &mut Trial, reference: &mut Reference) -> Step<()> {
    trial.need_peer_to("pass frames on its own", |peer| peer.is_independent)?;
    reference.counts.pause();
    Ok(())
}

/// They may be too long for the MTU. Every second one is of a flow of its own, for RSS to spread,
/// where a marker on one queue shows that the others are empty too.
fn inbound(trial: &mut Trial, count: usize, size: usize) -> Vec<Bytes> {
    let peer = trial.wire();
    let size = size.min(LONGEST_IN).min(peer.max_frame - 4);
    let lengths = lengths(&mut trial.random, count, size);
    let frame = |(index, len): (usize, usize)| match index % 4 {
        1 | 3 if peer.is_in_virtual_time => {
            let (protocol, len) = (if index % 4 == 1 { TCP } else { UDP }, len.min(MAX_FRAME));
            let mut packet = Datagram::new(TO_ALL, Ip::V4, protocol, len, &mut trial.random);
            packet.payload.truncate(len - packet.headers_len());
            packet.frame()
        }
        _ => trial.raw(TO_ALL, len),
    };
    lengths.into_iter().enumerate().map(frame).collect()
}

fn flood(trial: &mut Trial, reference: &mut Reference, way: Way, action: &Action) -> Step<()> {
    begin(trial, reference)?;
    let [size] = action.get();
    let (mut frames, route) = match way {
        Way::In => (inbound(trial, FLOOD_FRAMES - 1, size), TO_ALL),
        Way::Out => {
            let size = size.min(longest(trial));
            let lengths = lengths(&mut trial.random, FLOOD_FRAMES - 1, size);
            (
                frames_of(trial, trial.outbound(), lengths),
                trial.outbound(),
            )
        }
    };
    // This one fits any MTU.
    frames.push(trial.raw(route, MIN_FRAME));
    let gap = match trial.wire().is_in_virtual_time {
        true => action.time(1),
        false => action.time(1).max(SHORTEST_REAL_GAP),
    };
    reference.upset();
    reference.wire.flood(trial, way, frames, gap)
}

pub fn flood_in(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    flood(trial, reference, Way::In, action)
}

pub fn flood_out(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    flood(trial, reference, Way::Out, action)
}

pub fn end_floods(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    reference.wire.end_floods(trial)
}

/// Frames that meet no link try little, so a post waits for one, unless that would end a hold.
pub fn begin_post(trial: &mut Trial, reference: &mut Reference) -> Step<()> {
    begin(trial, reference)?;
    match reference.held_since {
        None => reference.await_link(trial),
        Some(_) => Ok(()),
    }
}

pub fn deliver(trial: &mut Trial, reference: &mut Reference, frames: Vec<Bytes>) -> Step<()> {
    if reference.is_unplugged {
        return reference.pass_over("the cable is out");
    }
    reference.counts.pause();
    reference.wire.expect(Way::In, &frames);
    trial.deliver(frames)
}

pub fn post_in(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    begin_post(trial, reference)?;
    let [count, size] = action.get();
    let frames = inbound(trial, count, size);
    deliver(trial, reference, frames)
}

pub fn post_out(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    begin_post(trial, reference)?;
    let [count, size, queue, pieces] = action.get();
    let size = size.min(longest(trial));
    let lengths = lengths(&mut trial.random, count, size);
    let frames = frames_of(trial, trial.outbound(), lengths);
    let packets = cut_up(&mut trial.random, &frames, pieces);
    reference.wire.expect(Way::Out, &frames);

    let has_room = reference.wire.owed() + frames.len() <= MAX_BURST;
    if reference.is_steady && has_room && reference.passage(trial) != Passage::Looped {
        reference.wire.owe(frames.len());
        return trial.transmit(queue as u32, packets);
    }
    reference.upset();
    match trial
        .session
        .bench
        .transmit(trial.port, queue as u32, packets)
    {
        // It may have no link yet, or no room.
        Err(Halt::Refused(_)) => Ok(()),
        taken => taken,
    }
}

/// The peer asks for a pause, which is far too short for the watchdog. A chip may pass that frame up.
pub fn xoff(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    trial.need_peer_to("send pause frames", |peer| peer.pause_frames)?;
    begin_post(trial, reference)?;
    let frame = pause::frame(PEER, action.values[0] as u16);
    deliver(trial, reference, vec![frame.into()])
}
