//! Each operation that a user, the link or the clock can repeat within one mount.

use std::time::Duration;

use control::port::{Capabilities, Filters, Settings};

use super::{largest_mtu, mount_smallest};
use crate::bench::Step;
use crate::scenarios::Trial;

/// A real link takes seconds to come back, which many rounds cannot wait for.
fn work_if_quick(trial: &mut Trial<'_, '_>) -> Step<()> {
    if trial.wire().is_in_virtual_time {
        trial.await_link(true)?;
        trial.pass_both_ways(1)?;
    }
    Ok(())
}

/// Changes settings in one round, and back in the next. Memory is counted after even numbers.
fn to_and_fro(
    trial: &mut Trial<'_, '_>,
    operation: &str,
    change: impl FnOnce(&mut Settings),
) -> Step<()> {
    let mut turns = [*trial.settings(); 2];
    change(&mut turns[0]);
    trial.plateau(operation, |trial, round| {
        trial.configure_without_waiting(|settings| *settings = turns[round as usize % 2])
    })
}

/// Other addresses in each round, as a table that only ever adds would not grow with the same.
fn join_and_leave(trial: &mut Trial<'_, '_>, round: u32) -> Step<()> {
    let [_, _, high, low] = round.to_be_bytes();
    let has_vlans = trial.declares(Capabilities::VLAN_FILTER);
    trial.set_filters(|filters| {
        filters.multicast = vec![[0x01, 0x00, 0x5e, 0x01, high, low]];
        filters.unicast = vec![[0x02, 0x00, 0x00, 0x01, high, low]];
        filters.vlans = Vec::from_iter(has_vlans.then_some(round as u16 + 1));
    })?;
    trial.set_filters(|filters| *filters = Filters::default())
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_smallest(trial)?;
    trial.up()?;
    trial.case("traffic", |trial| {
        trial.plateau("a few frames each way", |trial, _| trial.pass_both_ways(4))
    })?;
    trial.case("idle", |trial| {
        trial.need_peer_to("skip time", |peer| peer.is_in_virtual_time)?;
        trial.plateau("a second of rest", |trial, _| {
            trial.sleep(Duration::from_secs(1))
        })
    })?;
    trial.case("flaps", |trial| {
        trial.need_peer_to("skip time", |peer| peer.is_in_virtual_time)?;
        trial.plateau("a loss and return of the link", |trial, _| {
            for is_plugged in [false, true] {
                trial.plug(is_plugged)?;
                trial.await_link(is_plugged)?;
            }
            Ok(())
        })?;
        trial.settle()
    })?;
    trial.case("join and leave", |trial| {
        trial.need(Capabilities::FILTERS)?;
        trial.plateau("a join and a leave", join_and_leave)
    })?;
    trial.case("down and up", |trial| {
        trial.plateau("a down and an up", |trial, _| {
            trial.set_up(false)?;
            trial.set_up(true)?;
            work_if_quick(trial)
        })
    })?;
    trial.case("MTU", |trial| {
        let usual = trial.settings().mtu;
        let other = Some(largest_mtu(trial))
            .filter(|&mtu| mtu != usual)
            .unwrap_or(576);
        to_and_fro(trial, "a change of the MTU", |settings| {
            settings.mtu = other
        })
    })?;
    trial.case("capabilities", |trial| {
        let mut switches = trial.interface().capabilities & Capabilities::SWITCHES;
        switches -= Capabilities::LOOPBACK;
        if !trial.wire().is_independent {
            switches -= Capabilities::OFF_AT_FIRST | Capabilities::LRO;
        }
        to_and_fro(trial, "a toggle of the capabilities", |settings| {
            settings.capabilities.toggle(switches)
        })
    })?;
    trial.case("suspend and resume", |trial| {
        trial.need(Capabilities::SUSPEND)?;
        trial.plateau("a suspend and a resume", |trial, _| {
            trial.suspend()?;
            trial.resume()
        })
    })?;
    trial.settle()?;
    trial.pass_both_ways(2)
}
