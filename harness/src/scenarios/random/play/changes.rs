//! The steps that change an interface. None waits for its effects, so the next may come in their midst.

use std::time::Duration;

use control::port::{Capabilities, Filters, FlowControl, PortRequest, RingShape, Settings};
use control::stack::Request;

use super::{LONGEST_HOLD, Reference};
use crate::bench::Step;
use crate::scenarios::Trial;
use crate::scenarios::filter::{group, station};
use crate::scenarios::random::action::Action;
use crate::scenarios::random::verbs::{MEDIA, SWITCHES};
use crate::scenarios::traffic::{expect_refusal, largest_mtu};
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::{Interrupts, Tuning, fewest_rx_slots};

const HIGH_ADDRESSES: &str = "hw.busdma.high_addresses";

/// Under a flood, a sleep lasts for at most so many of its frames.
const LONGEST_FLOODED_SLEEP: u32 = 200;

/// How many of a list's former entries are kept to be tried.
const REMEMBERED: usize = 24;

/// Sizes are fitted to what the driver allows.
pub fn mount(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let [tx, rx, queues, interrupts, addresses] = action.get();
    let fit = |slots: usize, ring: RingShape| ring.at_most(slots as u32);
    let limits = &reference.limits;
    let tuning = Tuning {
        tx_slots: (tx > 0).then(|| fit(tx, limits.tx)),
        rx_slots: (rx > 0).then(|| fit(rx, limits.rx).max(fewest_rx_slots(limits.rx))),
        queues: (queues > 0).then(|| limits.max_queues.min(queues as u32)),
        interrupts: [Interrupts::Msix, Interrupts::Msi, Interrupts::Intx][interrupts],
    };
    take_out(trial, reference)?;
    reference.tuning = tuning;
    let session = &mut trial.session;
    if session
        .options
        .settings
        .iter()
        .all(|(name, _)| name != HIGH_ADDRESSES)
    {
        let request = Request::Set(HIGH_ADDRESSES.into(), (addresses > 0).then_some(1));
        session.bench.control.tell(request)?;
    }
    put_in(trial, reference)
}

/// Mounts as the last such step did.
pub fn put_in(trial: &mut Trial, reference: &mut Reference) -> Step<()> {
    reference.trouble.note_probe();
    trial.mount(reference.tuning)?;
    reference.is_mounted = true;
    reference.counts.restart(trial);
    if reference.limits.name.is_empty() {
        reference.limits = trial.interface().clone();
    }
    Ok(())
}

pub fn unmount(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    take_out(trial, reference)
}

pub fn take_out(trial: &mut Trial, reference: &mut Reference) -> Step<()> {
    if reference.is_mounted {
        let (mac, filters) = (trial.settings().mac, trial.filters());
        let former = &mut reference.former;
        remember(&mut former.unicast, &filters.unicast);
        remember(&mut former.unicast, &[mac]);
        remember(&mut former.multicast, &filters.multicast);
        remember(&mut former.vlans, &filters.vlans);
    }
    (
        reference.is_mounted,
        reference.is_up,
        reference.is_suspended,
    ) = (false, false, false);
    reference.held_since = None;
    reference.upset();
    reference.wire.note_unmount();
    trial.unmount()
}

pub fn up(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    set_up(trial, reference, true)
}

pub fn down(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    set_up(trial, reference, false)
}

fn refuse_asleep(trial: &mut Trial, request: PortRequest) -> Step<()> {
    expect_refusal(trial, "a change to a suspended interface", request)
}

fn set_up(trial: &mut Trial, reference: &mut Reference, up: bool) -> Step<()> {
    if reference.is_suspended {
        return refuse_asleep(trial, PortRequest::SetUp(up));
    } else if std::mem::replace(&mut reference.is_up, up) != up {
        reference.upset();
    }
    trial.set_up(up)
}

pub fn suspend(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    if reference.is_suspended {
        return refuse_asleep(trial, PortRequest::Suspend);
    }
    (reference.is_suspended, reference.held_since) = (true, None);
    reference.upset();
    trial.suspend().map(drop)
}

pub fn resume(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    match std::mem::take(&mut reference.is_suspended) {
        true => {
            reference.trouble.note_probe();
            trial.resume()
        }
        false => expect_refusal(trial, "a resume without a suspend", PortRequest::Resume),
    }
}

pub fn cable(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let plugged = action.get() == [1];
    if plugged == reference.is_unplugged {
        trial.plug(plugged)?;
        (reference.is_unplugged, reference.cable_was_touched) = (!plugged, true);
        reference.upset();
    }
    Ok(())
}

fn configure(
    trial: &mut Trial,
    reference: &mut Reference,
    change: impl FnOnce(&mut Settings),
) -> Step<()> {
    let mut wanted = *trial.settings();
    change(&mut wanted);
    if reference.is_suspended {
        return refuse_asleep(trial, PortRequest::Configure(wanted.into()));
    } else if wanted != *trial.settings() {
        reference.upset();
    }
    trial.configure_without_waiting(|settings| *settings = wanted)
}

pub fn mtu(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let mtu = action.values[0].min(largest_mtu(trial));
    configure(trial, reference, |settings| settings.mtu = mtu)
}

pub fn enable(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let switch = SWITCHES[action.values[0] as usize];
    trial.need(switch)?;
    if switch == Capabilities::LOOPBACK {
        // Only there is it known what a loop does with a cable, and with the frames on that.
        trial.need_peer_to("be ignored by a loop", |peer| peer.is_in_virtual_time)?;
        reference.counts.pause();
    }
    reference.wire.allow_for(switch);
    configure(trial, reference, |settings| settings.capabilities |= switch)
}

pub fn disable(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let switch = SWITCHES[action.values[0] as usize];
    configure(trial, reference, |settings| settings.capabilities -= switch)
}

pub fn address(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let mac = [trial.interface().mac, station(&mut trial.random)][action.values[0] as usize];
    remember(&mut reference.former.unicast, &[trial.settings().mac]);
    configure(trial, reference, |settings| settings.mac = mac)
}

pub fn rss(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let (queues, mut random) = (trial.interface().queues as u8, trial.random.fork());
    configure(trial, reference, |settings| match action.get() {
        [0] => settings.rss_table.fill_with(|| random.u8(..queues)),
        _ => random.fill(&mut settings.rss_key),
    })
}

pub fn media(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let medium = MEDIA[action.values[0] as usize];
    if !trial.interface().media.contains(medium) {
        return skip("the driver does not declare that medium");
    }
    trial.need_peer_to("be relied on to link so", |peer| {
        peer.media.contains(medium)
    })?;
    configure(trial, reference, |settings| settings.media = medium)
}

pub fn flow_control(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let wanted = FlowControl::from_bits_truncate(action.values[0]);
    configure(trial, reference, |settings| settings.flow_control = wanted)
}

pub fn moderation(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    configure(trial, reference, |settings| {
        settings.interrupt_gap = action.values[0]
    })
}

fn set_filters(
    trial: &mut Trial,
    reference: &mut Reference,
    change: impl FnOnce(&mut Filters),
) -> Step<()> {
    let mut wanted = trial.filters().clone();
    change(&mut wanted);
    if reference.is_suspended {
        return refuse_asleep(trial, PortRequest::SetFilters(wanted));
    }
    trial.set_filters(|filters| *filters = wanted)
}

pub fn promiscuous(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    set_filters(trial, reference, |filters| {
        filters.promiscuous = action.get() == [1]
    })
}

pub fn all_multicast(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    set_filters(trial, reference, |filters| {
        filters.all_multicast = action.get() == [1]
    })
}

fn remember<T: Copy + PartialEq>(former: &mut Vec<T>, gone: &[T]) {
    let gone = &gone[gone.len().saturating_sub(REMEMBERED)..];
    former.retain(|entry| !gone.contains(entry));
    former.extend(gone);
    former.drain(..former.len().saturating_sub(REMEMBERED));
}

/// A list of the step's length, that begins with the last entries of the old one.
fn relist<T: Copy + Ord>(
    old: &[T],
    former: &mut Vec<T>,
    action: &Action,
    mut make: impl FnMut() -> T,
) -> Vec<T> {
    let [length, keep] = action.get();
    let (gone, kept) = old.split_at(old.len() - keep.min(length).min(old.len()));
    remember(former, gone);
    let mut listed = std::collections::BTreeSet::from_iter(kept.iter().copied());
    let new = std::iter::repeat_with(&mut make).filter(|&entry| listed.insert(entry));
    kept.iter().copied().chain(new).take(length).collect()
}

pub fn unicast(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let (former, mut random) = (&mut reference.former.unicast, trial.random.fork());
    let list = relist(&trial.filters().unicast, former, action, || {
        station(&mut random)
    });
    set_filters(trial, reference, |filters| filters.unicast = list)
}

pub fn multicast(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let (former, mut random) = (&mut reference.former.multicast, trial.random.fork());
    let list = relist(&trial.filters().multicast, former, action, || {
        group(&mut random)
    });
    set_filters(trial, reference, |filters| filters.multicast = list)
}

pub fn vlans(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let (former, mut random) = (&mut reference.former.vlans, trial.random.fork());
    let list = relist(&trial.filters().vlans, former, action, || {
        random.u16(..4096)
    });
    set_filters(trial, reference, |filters| filters.vlans = list)
}

pub fn interrupts(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    trial.need_peer_to("take frames while the port takes none", |peer| {
        peer.is_independent
    })?;
    if reference.is_suspended {
        return reference.pass_over("a suspended interface has no interrupts");
    }
    reference.hold(trial, action.get() == [1])
}

pub fn sleep(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let flood = reference.wire.fastest_flood();
    let mut time = action
        .time(0)
        .min(flood.map_or(Duration::MAX, |gap| gap * LONGEST_FLOODED_SLEEP));
    if reference.held_since.is_some() && time > LONGEST_HOLD {
        trial.sleep(LONGEST_HOLD)?;
        reference.hold(trial, false)?;
        time -= LONGEST_HOLD;
    }
    trial.sleep(time)
}

pub fn await_link(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    reference.await_link(trial)
}
