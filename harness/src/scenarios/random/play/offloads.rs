//! The steps that pass IP packets. Each asks only for the offloads that are switched on.

use std::time::Duration;

use control::port::{Capabilities, TxOffload};

use super::frames::{is_open, layout, lengths, ring_holds};
use super::{Reference, is_on};
use crate::bench::Step;
use crate::checks::segments::Order;
use crate::frames::Route;
use crate::frames::datagram::{
    CUSTOMER_TAG, DESTINATION, Datagram, Flaw, Ip, TCP, UDP, timestamps,
};
use crate::scenarios::offload::{MAX_REAL_BURST, cuts, exchange, sums, tso_order};
use crate::scenarios::random::action::Action;
use crate::scenarios::stats::Way;
use crate::scenarios::traffic::longest;
use crate::scenarios::{Trial, lro};

/// With a shorter frame than this, a packet has no room for options.
const ROOMY: usize = 256;

/// More than a byte can count.
const MAX_SEGMENTS: usize = 260;

/// The values of the field `tag` of a step that sends.
const INSERTED: usize = 1;
const IN_FRAME: usize = 2;

fn version(trial: &mut Trial, choice: usize) -> Ip {
    let either = trial.random.usize(..2);
    *Ip::BOTH.get(choice).unwrap_or(&Ip::BOTH[either])
}

/// Now and then, headers get options.
fn add_options(random: &mut fastrand::Rng, packet: &mut Datagram) {
    match (random.u8(..8), packet.ip) {
        (0, Ip::V4) => packet.ip_options = 4 * random.usize(1..=10),
        (0, Ip::V6) => packet.extensions = vec![(DESTINATION, 8 * random.usize(1..=4))],
        (1..3, _) if packet.protocol == TCP => packet.tcp_options = timestamps(random.u32(..), 1),
        _ => {}
    }
}

/// TCP or UDP in a frame of `len` bytes, or of its headers alone.
fn packet(trial: &mut Trial, route: Route, ip: usize, len: usize) -> Datagram {
    let (ip, random) = (version(trial, ip), &mut trial.random);
    let protocol = if random.bool() { TCP } else { UDP };
    let mut packet = Datagram::new(route, ip, protocol, len, random);
    if len >= ROOMY {
        add_options(random, &mut packet);
    }
    packet
        .payload
        .truncate(len.saturating_sub(packet.headers_len()));
    packet
}

fn tag_with(random: &mut fastrand::Rng, id: u16) -> u16 {
    random.u16(..8) << 13 | id
}

/// Gives an order the step's queue, pieces and tag.
fn shape(trial: &mut Trial, mut order: Order, action: &Action) -> Order {
    let [_, _, queue, pieces, _, tag] = action.get();
    let len = order.packet.headers_len() + order.packet.payload.len();
    (order.fragments, order.offset) = layout(&mut trial.random, len, pieces);
    order.queue = queue as u32 % trial.interface().queues;
    if tag == INSERTED && is_on(trial, Capabilities::VLAN_INSERT) {
        let id = trial.random.u16(1..4095);
        order.tag = Some(tag_with(&mut trial.random, id));
    }
    order
}

fn tags_in_frame(trial: &mut Trial, action: &Action) -> Step<Vec<(u16, u16)>> {
    let ([.., tag], id) = (action.get::<6>(), trial.random.u16(1..4095));
    let is_tagged = tag == IN_FRAME && trial.can_judge("work behind a tag")?;
    Ok(Vec::from_iter(is_tagged.then_some((CUSTOMER_TAG, id))))
}

pub fn send(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if !is_open(trial, reference, Way::Out, action.get())? {
        return Ok(());
    }
    let ([count, size, _, _, ip], longest) = (action.get(), longest(trial));
    let mut orders = Vec::new();
    for len in lengths(&mut trial.random, count, size.min(longest)) {
        let mut packet = packet(trial, trial.outbound(), ip, len);
        packet.tags = tags_in_frame(trial, action)?;
        // A plain packet between two others shows a context that is left over.
        let is_summed = orders.is_empty() || trial.random.u8(..5) > 0;
        let order = match is_summed && is_on(trial, sums(packet.ip)) {
            true => Order::summed(packet),
            false => Order::plain(packet),
        };
        orders.push(shape(trial, order, action));
    }
    exchange::send(trial, &orders)
}

pub fn tso(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if !is_open(trial, reference, Way::Out, action.get())? {
        return Ok(());
    }
    let [count, size, _, _, ip, _, mss] = action.get();
    let most_segments = match trial.wire().is_in_virtual_time {
        true => MAX_SEGMENTS,
        false => (MAX_REAL_BURST / count).max(2),
    };
    let mut orders = Vec::new();
    for _ in 0..count {
        let (ip, tags) = (version(trial, ip), tags_in_frame(trial, action)?);
        if !is_on(trial, cuts(ip)) || longest(trial) < ROOMY {
            continue;
        }
        let mut random = trial.random.fork();
        let mut order = tso_order(trial, ip, size, mss, |packet| {
            packet.tags = tags;
            add_options(&mut random, packet);
        });
        let mss = mss.min(longest(trial) - order.packet.headers_len());
        let payload = &mut order.packet.payload;
        payload.truncate(mss * most_segments);
        if payload.len().is_multiple_of(mss) && !trial.can_judge("exact multiples")? {
            payload.pop();
        }
        // What fits one segment reaches the driver as a packet to sum.
        if mss >= TxOffload::MIN_MSS.into() && (payload.len() > mss || is_on(trial, sums(ip))) {
            order.mss = Some(mss as u16);
            orders.push(shape(trial, order, action));
        }
    }
    match orders.is_empty() {
        true => reference.pass_over("TSO is off, or the MTU leaves no room for it"),
        false => exchange::send(trial, &orders),
    }
}

/// A tag that the VLAN filter lets through, if the step wants one and there is one.
fn tags_in(trial: &mut Trial, action: &Action) -> Vec<(u16, u16)> {
    let ([_, _, _, tag], mut random) = (action.get(), trial.random.fork());
    let id = match is_on(trial, Capabilities::VLAN_FILTER) {
        true => random.choice(&trial.filters().vlans).copied(),
        false => Some(random.u16(1..4095)),
    };
    let id = id.filter(|_| tag > 0);
    Vec::from_iter(id.map(|id| (CUSTOMER_TAG, tag_with(&mut random, id))))
}

pub fn receive(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if !is_open(trial, reference, Way::In, action.get())? {
        return Ok(());
    }
    let ([count, size, ip], longest) = (action.get(), longest(trial));
    let mut packets = Vec::new();
    for len in lengths(&mut trial.random, count, size.min(longest)) {
        let mut packet = packet(trial, trial.inbound(), ip, len);
        packet.tags = tags_in(trial, action);
        packet.flaw = match trial.random.u8(..8) {
            0 if packet.ip == Ip::V4 => Some(Flaw::HeaderSum),
            1 if !packet.payload.is_empty() => Some(Flaw::LastByte),
            _ => None,
        };
        packets.push(packet);
    }
    // With LRO on, a verdict may be the stack's own.
    match !is_on(trial, Capabilities::LRO) && trial.can_judge("verdicts")? {
        true => exchange::receive_checked(trial, &packets),
        false => exchange::receive(trial, &packets),
    }
}

/// Segments of one flow that wait in the ring together, for LRO to merge if it is on.
pub fn stream(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    if !is_open(trial, reference, Way::In, action.get())? {
        return Ok(());
    }
    let ([count, size, ip], longest) = (action.get(), longest(trial));
    let (ip, tags) = (version(trial, ip), tags_in(trial, action));
    let mut lengths = lengths(&mut trial.random, count, size.min(longest));
    lengths.truncate(ring_holds(trial, lengths.iter().map(|len| len + 4)));
    let payloads = lengths
        .iter()
        .map(|len| len.saturating_sub(ip.pick(54, 74)).max(1));
    let mut segments = lro::stream(trial, ip, &Vec::from_iter(payloads));
    for segment in &mut segments {
        segment.tags.clone_from(&tags);
    }
    lro::pass(trial, &segments, Duration::from_millis(2)).map(drop)
}
