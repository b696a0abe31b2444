//! `traffic/`: frames at every boundary of the rings.

pub(super) mod fragments;
mod lengths;
pub(super) mod load;
mod memory;
mod modes;
mod mtu;
mod offsets;
mod ports;
pub(super) mod pressure;
mod rings;

use control::Bytes;
use control::port::{Interface, Outgoing, PortRequest};

pub(super) use self::modes::{await_loop, pass_round, receive_longer};
pub(super) use self::mtu::oversize_frames;
use super::trial::skip;
use super::tuning::{Tuning, fewest_rx_slots};
use super::{Scenario, Trial};
use crate::bench::{Halt, Step};
use crate::error::Error;
use crate::frames::{MAX_FRAME, Route};

pub const ALL: &[Scenario] = &[
    Scenario::new(
        "traffic/lengths",
        "each length near a boundary, from each slot of the rings",
        lengths::standard,
    ),
    Scenario::new(
        "traffic/jumbo",
        "frames of several buffers, across the rings' ends in every way",
        lengths::jumbo,
    ),
    Scenario::new(
        "traffic/mtu",
        "the longest frames of each MTU, longer ones, and changes under load",
        mtu::run,
    ),
    Scenario::new(
        "traffic/fragments",
        "packets to send in tiny, empty, odd and too many pieces",
        fragments::run,
    ),
    Scenario::new(
        "traffic/full-rings",
        "bursts that fill and overflow the rings, and the recovery",
        pressure::run,
    ),
    Scenario::new(
        "traffic/floods",
        "floods both ways, with restarts and an unmount in their midst",
        load::run,
    ),
    Scenario::new(
        "traffic/rings",
        "a lap of the smallest, the largest and odd rings, set up under load",
        rings::sizes,
    ),
    Scenario::new(
        "traffic/queues",
        "one, a few and the most queues, set up under load",
        rings::queues,
    ),
    Scenario::new(
        "traffic/high-addresses",
        "rings and buffers at the highest bus addresses",
        rings::high_addresses,
    ),
    Scenario::new(
        "traffic/fcs",
        "the FCS kept and stripped, also where it straddles two buffers",
        modes::fcs,
    ),
    Scenario::new(
        "traffic/loopback",
        "frames come back in loopback, and reach the wire after it",
        modes::loopback,
    ),
    Scenario::new(
        "traffic/two-ports",
        "one port is restarted and detached while the other works",
        ports::run,
    )
    .on_two_ports(),
    Scenario::new(
        "traffic/memory",
        "what is repeated within one mount does not make memory grow",
        memory::run,
    ),
];

const ETHERNET_HEADER: usize = 14;
const VLAN_TAG: usize = 4;
const FCS: usize = 4;

/// What the driver allows. It leaves the driver mounted.
pub(super) fn limits(trial: &mut Trial<'_, '_>) -> Step<Interface> {
    trial.mount(Tuning::default())?;
    Ok(trial.interface().clone())
}

/// One pair of the smallest rings, which have the most ends for the fewest frames.
pub(super) fn smallest(limits: &Interface) -> Tuning {
    Tuning {
        tx_slots: Some(limits.tx.min_slots),
        rx_slots: Some(fewest_rx_slots(limits.rx)),
        queues: Some(1),
        ..Tuning::default()
    }
}

/// Leaves the interface down.
pub(super) fn mount_smallest(trial: &mut Trial<'_, '_>) -> Step<()> {
    let tuning = smallest(&limits(trial)?);
    trial.mount(tuning)
}

/// The largest MTU that both the interface and its peer have.
pub(super) fn largest_mtu(trial: &Trial<'_, '_>) -> u32 {
    let of_peer = trial
        .wire()
        .max_frame
        .saturating_sub(ETHERNET_HEADER + VLAN_TAG);
    trial.interface().max_mtu.min(of_peer as u32)
}

/// The longest frame without a tag at the present MTU.
pub(super) fn longest(trial: &Trial<'_, '_>) -> usize {
    trial.settings().max_frame_size() as usize
}

/// Sets the largest MTU, or skips if that is the standard one.
pub(super) fn allow_jumbo_frames(trial: &mut Trial<'_, '_>) -> Step<()> {
    if trial.interface().max_mtu as usize + ETHERNET_HEADER <= MAX_FRAME {
        return skip("the driver does not declare an MTU above 1500");
    }
    trial.need_peer_to("carry jumbo frames", |peer| {
        peer.max_frame > MAX_FRAME + VLAN_TAG
    })?;
    let mtu = largest_mtu(trial);
    trial.configure(|settings| settings.mtu = mtu)
}

pub(super) fn frames_of(
    trial: &mut Trial<'_, '_>,
    route: Route,
    lengths: impl IntoIterator<Item = usize>,
) -> Vec<Bytes> {
    lengths
        .into_iter()
        .map(|len| trial.raw(route, len))
        .collect()
}

pub(super) fn whole(frames: &[Bytes]) -> Vec<Outgoing> {
    frames.iter().cloned().map(Outgoing::from).collect()
}

/// Passes frames of these lengths out on the first queue.
fn send_lengths(trial: &mut Trial<'_, '_>, lengths: &[usize]) -> Step<()> {
    let frames = frames_of(trial, trial.outbound(), lengths.iter().copied());
    trial.pass_out(0, &whole(&frames))
}

fn receive_lengths(trial: &mut Trial<'_, '_>, lengths: &[usize]) -> Step<()> {
    let frames = frames_of(trial, trial.inbound(), lengths.iter().copied());
    trial.pass_in(&frames).map(drop)
}

/// Asks for something that the framework must refuse before any driver sees it.
pub(super) fn expect_refusal(
    trial: &mut Trial<'_, '_>,
    what: &str,
    request: PortRequest,
) -> Step<()> {
    match trial.session.bench.control.ask(request.on(trial.port)) {
        Err(Halt::Refused(_)) => Ok(()),
        Err(halt) => Err(halt),
        Ok(_) => Err(Error::Lab(format!("the stack took {what}, which it must refuse")).into()),
    }
}
