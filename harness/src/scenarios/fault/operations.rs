//! What a driver is doing when its device misbehaves. None of these judges anything.

use std::time::Duration;

use control::port::{Capabilities, Filters, PortRequest};

use super::patient::{Patient, Stage};
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME};
use crate::scenarios::Trial;
use crate::scenarios::traffic::{frames_of, whole};

/// Drivers do their rarest chores every two seconds.
const CHORES: Duration = Duration::from_millis(2100);

/// How long a link is waited for that a fault may keep from coming.
const LINK_WAIT: Duration = Duration::from_secs(5);

pub struct Operation {
    pub name: &'static str,
    pub from: Stage,
    /// Where it leads if it succeeds.
    pub to: Stage,
    /// No caller waits for it, so none can be told of a failure and try again.
    pub is_unattended: bool,
    pub act: Act,
}

type Act = fn(&Patient, &mut Trial<'_, '_>) -> Step<()>;

const fn asked(name: &'static str, from: Stage, to: Stage, act: Act) -> Operation {
    Operation {
        name,
        from,
        to,
        is_unattended: false,
        act,
    }
}

const fn unattended(name: &'static str, from: Stage, to: Stage, act: Act) -> Operation {
    Operation {
        is_unattended: true,
        ..asked(name, from, to, act)
    }
}

fn wait_for_link(trial: &mut Trial<'_, '_>, up: bool) -> Step<()> {
    trial.session.doing = "the wait for link";
    let request = PortRequest::WaitForLink(up, LINK_WAIT).on(trial.port);
    trial.session.bench.control.tell(request)?;
    // The check that reported it may not be over.
    trial.sleep(Duration::from_millis(10))
}

pub const ATTACH: Operation = asked("attach", Stage::Unmounted, Stage::Down, |patient, trial| {
    trial.mount(patient.tuning)
});

pub const UP: Operation = asked("up", Stage::Down, Stage::Up, |_, trial| {
    trial.set_up(true)?;
    wait_for_link(trial, true)
});

pub const TRAFFIC: Operation = asked("traffic", Stage::Up, Stage::Up, |_, trial| {
    let lengths = [MIN_FRAME, MAX_FRAME];
    let frames = frames_of(trial, trial.inbound(), lengths);
    trial.deliver(frames)?;
    let frames = frames_of(trial, trial.outbound(), lengths);
    trial.transmit(0, whole(&frames))?;
    trial.sleep(Duration::from_millis(10))
});

pub const LINK_LOST: Operation =
    unattended("a lost link", Stage::Up, Stage::Unplugged, |_, trial| {
        trial.plug(false)?;
        wait_for_link(trial, false)
    });

pub const LINK_FOUND: Operation =
    unattended("a new link", Stage::Unplugged, Stage::Up, |_, trial| {
        trial.plug(true)?;
        wait_for_link(trial, true)
    });

pub const TICKS: Operation = unattended("ticks", Stage::Up, Stage::Up, |_, trial| {
    trial.session.doing = "the ticks";
    trial.sleep(CHORES)
});

pub const DARK_TICKS: Operation = unattended(
    "ticks without a link",
    Stage::Unplugged,
    Stage::Unplugged,
    TICKS.act,
);

pub const FILTERS: Operation = asked("filters", Stage::Up, Stage::Up, |_, trial| {
    trial.need(Capabilities::FILTERS)?;
    let has_vlans = trial.declares(Capabilities::VLAN_FILTER);
    trial.set_filters(|filters| {
        filters.unicast = vec![[2, 0, 0, 0, 0, 1], [2, 0, 0, 0, 0, 2]];
        filters.multicast = vec![[1, 0, 0x5e, 0, 0, 1]];
        filters.vlans.extend(has_vlans.then_some(5));
    })?;
    trial.set_filters(|filters| filters.promiscuous = true)?;
    trial.set_filters(|filters| *filters = Filters::default())
});

pub const STATISTICS: Operation = asked("statistics", Stage::Up, Stage::Up, |_, trial| {
    trial.need(Capabilities::STATISTICS)?;
    trial.statistics().map(drop)
});

pub const LOOPBACK: Operation = asked("loopback", Stage::Up, Stage::Up, |_, trial| {
    trial.need(Capabilities::LOOPBACK)?;
    trial.need_peer_to("do without the loopback", |peer| peer.is_independent)?;
    [true, false].into_iter().try_for_each(|on| {
        trial.configure_without_waiting(|to| to.capabilities.set(Capabilities::LOOPBACK, on))
    })?;
    wait_for_link(trial, true)
});

pub const SUSPEND: Operation = asked("suspend and resume", Stage::Up, Stage::Up, |_, trial| {
    trial.need(Capabilities::SUSPEND)?;
    trial.suspend()?;
    trial.resume()?;
    wait_for_link(trial, true)
});

pub const DOWN: Operation = asked("down", Stage::Up, Stage::Down, |_, trial| {
    trial.set_up(false)
});

pub const DETACH: Operation = asked("detach", Stage::Up, Stage::Unmounted, |_, trial| {
    trial.unmount()
});

/// Each starts where the one before ends, but for the last.
pub const ALL: &[Operation] = &[
    ATTACH, UP, TRAFFIC, FILTERS, STATISTICS, TICKS, LINK_LOST, DARK_TICKS, LINK_FOUND, DOWN,
    LOOPBACK, SUSPEND, DETACH,
];

/// Those in which a driver waits for its chip.
pub const SLOW: &[Operation] = &[
    ATTACH, UP, TICKS, DARK_TICKS, LINK_FOUND, LOOPBACK, SUSPEND, DOWN,
];
