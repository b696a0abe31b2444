//! The negotiation of flow control, as `e1000e_config_fc_after_link_up` and `ixgbe_negotiate_fc` in
//! Linux resolve it.

use control::conditions::{Condition, PauseOffer};
use control::port::{Capabilities, FlowControl, Media, Method};

use super::change_partner;
use super::pause::{SETTINGS, give_pauses_if, name, take_pauses_if};
use crate::bench::Step;
use crate::scenarios::Trial;
use crate::scenarios::traffic::mount_smallest;
use crate::scenarios::trial::skip;

const fn offer(pause: bool, asymmetric: bool) -> PauseOffer {
    PauseOffer { pause, asymmetric }
}

/// The most generous comes first, so that the others must take something back.
const OFFERS: [PauseOffer; 4] = [
    offer(true, true),
    offer(false, false),
    offer(true, false),
    offer(false, true),
];

fn describe(offer: PauseOffer) -> &'static str {
    match (offer.pause, offer.asymmetric) {
        (true, true) => "PAUSE and ASM_DIR",
        (true, false) => "PAUSE alone",
        (false, true) => "ASM_DIR alone",
        (false, false) => "neither PAUSE nor ASM_DIR",
    }
}

/// What the local end may do.
fn resolve(local: PauseOffer, partner: PauseOffer) -> FlowControl {
    match (local.pause, partner.pause) {
        (true, true) => FlowControl::all(),
        _ if !(local.asymmetric && partner.asymmetric) => FlowControl::empty(),
        (true, false) => FlowControl::RX,
        (false, true) => FlowControl::TX,
        (false, false) => FlowControl::empty(),
    }
}

/// An end that obeys pause frames offers `PAUSE`, and may add `ASM_DIR`.
fn expresses(offer: PauseOffer, wanted: FlowControl) -> bool {
    offer.pause == wanted.contains(FlowControl::RX)
        && (offer.pause || offer.asymmetric == wanted.contains(FlowControl::TX))
}

fn meet(trial: &mut Trial<'_, '_>, partner: PauseOffer) -> Step<()> {
    change_partner(trial, Condition::PauseOffer(partner))?;
    let reported = trial.await_link(true)?.flow_control;
    let Some(local) = trial.inspect()?.offer else {
        return skip("the driver does not negotiate flow control");
    };
    let (wanted, interface) = (trial.settings().flow_control, &trial.interface().name);
    let offers = format!("{interface} offers {}", describe(local));
    if !expresses(local, wanted) {
        return trial.fail("link/pause-offer", Method::INIT, offers);
    }
    let agreed = resolve(local, partner) & wanted;
    if reported != agreed {
        let message = format!(
            "{offers}, which comes to \"{}\", but it reports \"{}\"",
            name(agreed),
            name(reported)
        );
        return trial.fail("link/flow-control", Method::LINK, message);
    }
    trial.settle()?;
    take_pauses_if(trial, agreed.contains(FlowControl::RX))?;
    // `link/pause` fills the chip where setting and outcome are the same.
    if wanted.contains(FlowControl::TX) && agreed != wanted {
        give_pauses_if(trial, agreed.contains(FlowControl::TX))?;
        trial.up()?;
    }
    Ok(())
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.arrange(Condition::PauseOffer(OFFERS[0]))?;
    mount_smallest(trial)?;
    trial.need(Capabilities::FLOW_CONTROL)?;
    // Faster media have no negotiation.
    if trial.interface().media.contains(Media::G1_FULL) {
        trial.configure(|settings| settings.media = Media::G1_FULL)?;
    }
    trial.up()?;
    for wanted in SETTINGS {
        trial.configure(|settings| settings.flow_control = wanted)?;
        for partner in OFFERS {
            let case = format!("{}, and a partner with {}", name(wanted), describe(partner));
            trial.case(&case, |trial| meet(trial, partner))?;
        }
    }
    Ok(())
}
