//! Each MTU passes its longest frames, and a longer one does no harm.

use control::Bytes;
use control::port::{Capabilities, Method, PortRequest};

use super::load::Load;
use super::{
    ETHERNET_HEADER, FCS, VLAN_TAG, expect_refusal, frames_of, largest_mtu, longest,
    mount_smallest, whole,
};
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME, Route};
use crate::scenarios::Trial;
use crate::scenarios::trial::skip;

const SMALLEST_MTU: u32 = 68;
const STANDARD_MTU: u32 = 1500;

/// Beyond what any chip takes.
const HUGE: usize = 20_000;

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_smallest(trial)?;
    // A tag is to stay in its frame.
    trial.configure(|settings| {
        settings.capabilities -= Capabilities::VLAN_STRIP | Capabilities::VLAN_INSERT
    })?;
    trial.up()?;

    // The last MTU whose frames fit one buffer with tag and FCS, and the first whose plain ones do not.
    let buffer = trial.interface().rx_buffer_size;
    let fits = buffer - (ETHERNET_HEADER + VLAN_TAG + FCS) as u32;
    let spills = buffer - ETHERNET_HEADER as u32 + 1;
    let mut mtus = vec![STANDARD_MTU, STANDARD_MTU + 1, fits, fits + 1, spills, 9000];
    mtus.retain(|&mtu| mtu < trial.interface().max_mtu);
    // Down again at the end, where a driver must take back what it allowed.
    mtus.extend([trial.interface().max_mtu, SMALLEST_MTU]);
    for mtu in mtus {
        let mut is_set = false;
        trial.case(&format!("MTU {mtu}"), |trial| {
            if mtu > largest_mtu(trial) {
                return skip("the peer cannot carry such frames");
            }
            trial.configure(|settings| settings.mtu = mtu)?;
            is_set = true;
            longest_frames(trial)
        })?;
        if is_set {
            trial.case(&format!("beyond MTU {mtu}"), oversize_frames)?;
        }
    }
    trial.case("changes under load", changes_under_load)
}

/// The two longest plain frames, and the longest with a tag.
fn at_the_limit(trial: &mut Trial<'_, '_>, route: Route) -> Vec<Bytes> {
    let longest = longest(trial);
    let mut frames = frames_of(trial, route, [longest - 1, longest, longest]);
    frames[2].splice(12..12, [0x81, 0x00, 0x00, 0x05]);
    frames
}

fn longest_frames(trial: &mut Trial<'_, '_>) -> Step<()> {
    let too_long = frames_of(trial, trial.outbound(), [longest(trial) + VLAN_TAG + 1]);
    expect_refusal(
        trial,
        "a frame beyond the MTU",
        PortRequest::Transmit(0, whole(&too_long)),
    )?;
    let frames = at_the_limit(trial, trial.outbound());
    trial.pass_out(0, &whole(&frames))?;
    let frames = at_the_limit(trial, trial.inbound());
    trial.pass_in(&frames).map(drop)
}

/// Chips set their limit coarsely, so such a frame may be passed up. But then it must be whole.
pub fn oversize_frames(trial: &mut Trial<'_, '_>) -> Step<()> {
    let (longest, buffer) = (longest(trial), trial.interface().rx_buffer_size as usize);
    let (first, most) = (longest + VLAN_TAG + 1, trial.wire().max_frame - VLAN_TAG);
    trial.need_peer_to("send longer frames", |peer| {
        peer.is_independent && first <= most
    })?;
    let next_buffer = first.next_multiple_of(buffer);
    for len in [first, next_buffer + MIN_FRAME, HUGE] {
        let frame = trial.raw(trial.inbound(), len.min(most));
        trial.deliver(vec![frame.clone()])?;
        let packets = trial.received_by_now()?;
        let wrong = packets
            .iter()
            .enumerate()
            .find(|(index, packet)| *index > 0 || packet.bytes != frame);
        if let Some((_, packet)) = wrong {
            let message = format!(
                "a frame of {} bytes must be dropped or passed up whole, but {} passes up {} bytes of it as a frame",
                frame.len(),
                trial.interface().name,
                packet.bytes.len()
            );
            return trial.fail_on(
                &packet.bytes,
                "traffic/oversize",
                Method::RX_RECEIVE,
                message,
            );
        }
    }
    trial.pass_both_ways(2)
}

fn changes_under_load(trial: &mut Trial<'_, '_>) -> Step<()> {
    let largest = largest_mtu(trial);
    trial.configure(|settings| settings.mtu = STANDARD_MTU)?;
    let load = Load::of(
        trial,
        &[MIN_FRAME, largest as usize + ETHERNET_HEADER, MAX_FRAME],
    )?;
    load.start(trial)?;
    for mtu in [largest, STANDARD_MTU, largest] {
        trial.configure_without_waiting(|settings| settings.mtu = mtu)?;
        load.watch(trial)?;
    }
    load.stop(trial)?;
    trial.pass_both_ways(4)
}
