//! The steps that try whether a setting is in force.

use std::mem::take;
use std::time::Duration;

use control::port::{Capabilities, Media};

use super::frames::is_open;
use super::{Passage, Reference, is_on};
use crate::bench::Step;
use crate::frames::MIN_FRAME;
use crate::scenarios::filter::{self, Ends, flows::Kind};
use crate::scenarios::random::action::Action;
use crate::scenarios::stats::Way;
use crate::scenarios::traffic::longest;
use crate::scenarios::{Trial, link};

/// Of a longer list of VLANs, this many are tried.
const VLANS_TRIED: usize = 6;

const FLOWS: usize = 8;

/// No flow's frame is longer.
const LONGEST_OF_A_FLOW: usize = 128;

/// In microseconds. A chip's own delays drown a shorter one.
const SHORTEST_JUDGED_GAP: u32 = 200;

fn receives(trial: &mut Trial, reference: &mut Reference) -> Step<bool> {
    let is_open = is_open(trial, reference, Way::In, [1, MIN_FRAME])?;
    if !is_open {
        reference
            .pass_over("the interface is stopped, without a cable, looped or keeping the FCS")?;
    }
    Ok(is_open)
}

/// What is listed must pass. What never was, and what is no longer, must not.
pub fn filters(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    trial.need_peer_to("try filters through a loopback", |peer| peer.is_independent)?;
    if !receives(trial, reference)? {
        return Ok(());
    }
    filter::check(trial)?;
    filter::offer(trial, reference.former.unicast.clone())?;
    filter::offer(trial, reference.former.multicast.clone())?;
    let mut ids = trial.filters().vlans.clone();
    trial.random.shuffle(&mut ids);
    ids.truncate(VLANS_TRIED);
    ids.extend(reference.former.vlans.iter().rev().take(VLANS_TRIED));
    ids.push(trial.random.u16(1..4095));
    filter::try_ids(trial, ids)
}

/// Each flow has the hash of the key, and the queue of the table.
pub fn flows(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    if !receives(trial, reference)? {
        return Ok(());
    } else if longest(trial) < LONGEST_OF_A_FLOW {
        return reference.pass_over("the MTU is too small");
    }
    let kinds = [Kind::Tcp, Kind::Tcp, Kind::Udp, Kind::Other];
    let (kind, ipv6) = (
        kinds[trial.random.usize(..kinds.len())],
        trial.random.bool(),
    );
    let flows = Vec::from_iter((0..FLOWS).map(|_| Ends::random(ipv6, &mut trial.random)));
    if !trial.declares(Capabilities::RSS) || trial.interface().queues == 1 {
        filter::flows::pass(trial, kind, &flows).map(drop)
    } else if is_on(trial, Capabilities::RSS) {
        filter::flows::check(trial, kind, &flows)
    } else {
        filter::flows::expect_unspread(trial, &flows)
    }
}

/// The link follows the cable, stays as it is, and has the medium and the flow control that were set.
pub fn link(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    let passage = reference.rest(trial)?;
    let watch = Duration::from_millis(if trial.wire().is_in_virtual_time {
        1100
    } else {
        100
    });
    link::expect_steady(trial, passage != Passage::Closed, watch)?;
    if matches!(passage, Passage::Closed | Passage::Looped) {
        return Ok(());
    }
    let is_negotiated = trial.settings().media == Media::AUTO;
    if is_negotiated || trial.can_judge("chosen medium")? {
        link::expect_medium(trial)?;
    }
    if is_negotiated && trial.declares(Capabilities::FLOW_CONTROL) {
        trial.case("flow control", link::expect_agreement)?;
    }
    Ok(())
}

pub fn counters(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    trial.need_peer_to("count frames through a loopback", |peer| {
        peer.is_independent
    })?;
    reference.rest(trial)?;
    if reference.is_suspended {
        return reference.pass_over("the interface is suspended");
    }
    reference.counts.enter(take(&mut trial.tally));
    match trial.can_judge("counts")? {
        true => reference.counts.check(trial),
        false => reference.counts.ledger.read(trial),
    }
}

pub fn moderation(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    if !receives(trial, reference)? {
        return Ok(());
    }
    trial.case("latency", link::expect_prompt)?;
    // The count is of all queues, and a driver may raise an interrupt on each now and then.
    if trial.settings().interrupt_gap >= SHORTEST_JUDGED_GAP && trial.interface().queues <= 2 {
        reference.counts.loosen();
        trial.case("rate", |trial| {
            link::expect_gap_kept(trial, "link/moderation")
        })?;
        // The flood's frames were passed up, and never entered as delivered.
        trial.tally = Default::default();
    }
    Ok(())
}

pub fn pause(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    if !receives(trial, reference)? {
        return Ok(());
    } else if trial.settings().media != Media::AUTO {
        return reference.pass_over("only a negotiated link is sure to agree on pauses");
    }
    reference.counts.loosen();
    link::take_pauses(trial)
}
