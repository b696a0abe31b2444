//! Speed and duplex.

use std::time::Duration;

use control::conditions::Condition;
use control::port::{Media, Method};

use super::{change_partner, describe, mode};
use crate::bench::Step;
use crate::scenarios::Trial;
use crate::scenarios::traffic::mount_smallest;
use crate::scenarios::trial::skip;

/// Several times what a model takes to negotiate, and a driver to notice.
const SEARCH: Duration = Duration::from_secs(3);

/// The link must have the medium that was chosen or, with none chosen, the best that both ends have.
pub fn expect_medium(trial: &mut Trial<'_, '_>) -> Step<()> {
    let found = mode(trial.await_link(true)?);
    let common = trial.interface().media & trial.wire().media;
    let best = common.iter().filter_map(Media::speed).max();
    let why = match (trial.settings().media.speed(), best) {
        (Some(chosen), _) if found != chosen => "that is not the medium that was chosen".into(),
        (None, Some(best)) if found < best => format!("both ends can do {}", describe(best)),
        _ => return Ok(()),
    };
    let name = &trial.interface().name;
    let message = format!("{name} links at {}, though {why}", describe(found));
    trial.fail("link/media", Method::INIT, message)
}

fn choose(trial: &mut Trial<'_, '_>, medium: Media) -> Step<()> {
    trial.configure(|settings| settings.media = medium)?;
    if (trial.interface().media & trial.wire().media).is_empty() {
        return skip("the peer is not known to have any of the driver's media");
    }
    expect_medium(trial)?;
    trial.pass_both_ways(4)
}

fn negotiate(trial: &mut Trial<'_, '_>) -> Step<()> {
    choose(trial, Media::AUTO)
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_smallest(trial)?;
    let declared = trial.interface().media;
    if declared.is_empty() {
        return skip("the driver declares no media");
    }
    trial.up()?;
    trial.case("negotiated", negotiate)?;
    // The slowest comes last, so that the next negotiation shows whether it is left behind.
    for medium in Vec::from_iter(declared).into_iter().rev() {
        let Some(wanted) = medium.speed() else {
            continue;
        };
        trial.case(&describe(wanted), |trial| {
            trial.need_peer_to("be relied on to link so", |peer| {
                peer.media.contains(medium)
            })?;
            choose(trial, medium)
        })?;
    }
    trial.case("negotiated again", negotiate)
}

pub fn partners(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.arrange(Condition::PartnerMedia(Media::all()))?;
    mount_smallest(trial)?;
    let declared = trial.interface().media;
    let media = Vec::from_iter(declared.iter().filter_map(|it| Some((it, it.speed()?))));
    let Some((&(best, _), slower)) = media.split_last().filter(|(_, rest)| !rest.is_empty()) else {
        return skip("the driver declares fewer than two media");
    };
    trial.up()?;
    for &(medium, only) in slower {
        trial.case(&format!("only {}", describe(only)), |trial| {
            change_partner(trial, Condition::PartnerMedia(medium))?;
            let link = trial.await_link(true)?;
            let name = &trial.interface().name;
            if mode(link) != only {
                let message = format!("{name} reports a link at {}", describe(mode(link)));
                return trial.fail("link/media", Method::LINK, message);
            } else if !link.full_duplex && !link.flow_control.is_empty() {
                let message = format!("{name} reports flow control, which needs full duplex");
                return trial.fail("link/flow-control", Method::LINK, message);
            }
            trial.settle()?;
            trial.pass_both_ways(2)
        })?;
    }
    trial.case("without the chosen medium", |trial| {
        change_partner(trial, Condition::PartnerMedia(declared - best))?;
        trial.configure_without_waiting(|settings| settings.media = best)?;
        trial.sleep(SEARCH)?;
        match trial.status()?.link.is_up() {
            true => expect_medium(trial),
            false => Ok(()),
        }
    })
}
