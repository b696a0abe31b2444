//! The built-in PHY. A medium is chosen by offering no other.

use kpi::Bar;
use kpi::net::{Link, Media};

use crate::regs::{self, MEDIA_STATUS, PHY_CONTROL, PHY_OFFER, PHY_PARTNER, media_status};

pub const MEDIA: Media =
    (Media::M100_FULL.union(Media::M100_HALF)).union(Media::M10_FULL.union(Media::M10_HALF));

/// Each medium's bit in an offer, best first.
const OFFERS: [(Media, u16); 4] = [
    (Media::M100_FULL, 1 << 8),
    (Media::M100_HALF, 1 << 7),
    (Media::M10_FULL, 1 << 6),
    (Media::M10_HALF, 1 << 5),
];
const OFFER_IS_ETHERNET: u16 = 1;

const NEGOTIATE: u16 = 1 << 12;
const NEGOTIATE_AGAIN: u16 = 1 << 9;

/// A negotiation takes the link down for seconds, so none is started if nothing changes.
pub fn offer(bar: &Bar, chosen: Media) {
    let wanted = if chosen == Media::AUTO { MEDIA } else { chosen };
    let offered = OFFERS.iter().filter(|(medium, _)| wanted.contains(*medium));
    let offer = offered.fold(OFFER_IS_ETHERNET, |offer, (_, bit)| offer | bit);
    if bar.read16(PHY_OFFER) != offer || bar.read16(PHY_CONTROL) & NEGOTIATE == 0 {
        bar.write16(PHY_OFFER, offer);
        bar.write16(PHY_CONTROL, NEGOTIATE | NEGOTIATE_AGAIN);
    }
}

pub fn read(bar: &Bar, loops_back: bool) -> Link {
    let status = bar.read8(MEDIA_STATUS);
    let medium = if regs::is_gone(bar) {
        return Link::DOWN;
    } else if loops_back {
        Media::M100_FULL
    } else if status & media_status::NO_LINK != 0 {
        return Link::DOWN;
    } else {
        let common = bar.read16(PHY_OFFER) & bar.read16(PHY_PARTNER);
        match OFFERS.iter().find(|(_, bit)| common & bit != 0) {
            Some(&(best, _)) => best,
            // Of a partner that does not negotiate, only the speed can be sensed.
            None if status & media_status::SLOW != 0 => Media::M10_HALF,
            None => Media::M100_HALF,
        }
    };
    let (megabits, full_duplex) = medium.speed().unwrap_or_default();
    Link {
        megabits,
        full_duplex,
        ..Link::DOWN
    }
}
