//! `link/`: the cable, the media, the interrupts, and what must outlast a restart.

mod cable;
mod interrupts;
mod lossless;
mod media;
mod offers;
mod pause;
mod settings;
mod suspend;

use std::time::Duration;

use control::conditions::Condition;
use control::port::{Link, Method, PortRequest};

pub(super) use self::cable::NOTICE;
pub(super) use self::interrupts::{expect_gap_kept, expect_prompt};
pub(super) use self::media::expect_medium;
pub(super) use self::pause::{expect_agreement, take_pauses};
use super::{Scenario, Trial};
use crate::bench::{Step, ask};

pub const ALL: &[Scenario] = &[
    Scenario::new(
        "link/flaps",
        "the cable is pulled and put back: slowly, quickly and under load",
        cable::flaps,
    ),
    Scenario::new(
        "link/outage",
        "a long outage with frames in the ring, and no reset by the watchdog",
        cable::outage,
    ),
    Scenario::new(
        "link/no-cable",
        "mount, up, down and unmount without a link",
        cable::absent,
    ),
    Scenario::new(
        "link/media",
        "each medium gives its speed and duplex, and negotiation the best",
        media::run,
    ),
    Scenario::new(
        "link/partners",
        "a partner with one medium: the link has that one, or none if another was chosen",
        media::partners,
    ),
    Scenario::new(
        "link/interrupts",
        "frames, flaps and quiet with MSI-X, MSI and INTx",
        interrupts::modes,
    ),
    Scenario::new(
        "link/moderation",
        "interrupts are no closer, and not much later, than their gap",
        interrupts::moderation,
    ),
    Scenario::new(
        "link/pause",
        "pause frames are obeyed and sent just as flow control is set",
        pause::run,
    ),
    Scenario::new(
        "link/pause-offers",
        "each setting of flow control meets each offer of the partner's",
        offers::run,
    ),
    Scenario::new(
        "link/pause-lossless",
        "a partner that obeys pause frames loses nothing at a full ring",
        lossless::run,
    ),
    Scenario::new(
        "link/suspend",
        "suspend and resume: up, down, under load and without a link",
        suspend::run,
    ),
    Scenario::new(
        "link/settings",
        "settings outlast a restart, a flap, a suspend and a refusal",
        settings::run,
    ),
];

/// A long time where waiting is free, and a short one on a real clock.
fn scaled<T>(trial: &Trial<'_, '_>, in_virtual_time: T, on_a_clock: T) -> T {
    if trial.wire().is_in_virtual_time {
        in_virtual_time
    } else {
        on_a_clock
    }
}

fn need_a_plug(trial: &Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("drop the link", |peer| peer.unplugs)
}

/// As in "100 Mbit/s in half duplex".
fn describe((megabits, full_duplex): (u32, bool)) -> String {
    let duplex = if full_duplex { "full" } else { "half" };
    format!("{megabits} Mbit/s in {duplex} duplex")
}

fn mode(link: Link) -> (u32, bool) {
    (link.megabits, link.full_duplex)
}

/// The link must stay up, or down, for this long.
pub(super) fn expect_steady(trial: &mut Trial<'_, '_>, up: bool, time: Duration) -> Step<()> {
    trial.session.doing = "the watch on the link";
    let request = PortRequest::WaitForLink(!up, time).on(trial.port);
    let link = ask!(trial.session.bench.control, request => Link)?;
    let name = &trial.interface().name;
    let (check, message) = match (up, link.is_up()) {
        (true, false) => (
            "link/unstable",
            format!("{name} loses its link, though nothing touches its cable"),
        ),
        (false, true) => (
            "link/phantom",
            format!(
                "{name} reports a link at {}, though its cable is out",
                describe(mode(link))
            ),
        ),
        _ => return Ok(()),
    };
    trial.fail(check, Method::LINK, message)
}

/// Pulls the cable, and waits until the driver knows.
fn unplug(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.plug(false)?;
    trial.await_link(false).map(drop)
}

/// Changes the partner while the cable is out. It does not wait for the new link.
fn change_partner(trial: &mut Trial<'_, '_>, change: Condition) -> Step<()> {
    trial.arrange(change)?;
    unplug(trial)?;
    trial.plug(true)
}

/// Puts the cable back, and sees frames pass.
fn replug(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.plug(true)?;
    trial.settle()?;
    trial.pass_both_ways(2)
}
