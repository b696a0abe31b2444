//! The link to a partner that follows it to any speed that both have, and at 1G negotiates.
//!
//! From `ixgbe_reset_pipeline_82599`, `ixgbe_setup_mac_link_multispeed_fiber` and
//! `ixgbe_fc_autoneg_fiber` in Linux and DPDK.

use conditions::{Media, PauseOffer, SfpBoard};
use regs::ixgbe::*;

use super::agenda::{self, Task};
use super::{I82599, Module};
use crate::registers::flag;
use crate::{Bus, Nanos};

/// The far end, which outlasts a loss of power.
#[derive(Clone, Copy, Debug)]
pub struct Partner {
    pub cable: bool,
    pub media: Media,
    pub offer: PauseOffer,
    /// How often it has lost the link.
    pub losses: u32,
}

impl Default for Partner {
    fn default() -> Self {
        Self {
            cable: true,
            media: Media::all(),
            offer: PauseOffer {
                pause: true,
                asymmetric: true,
            },
            losses: 0,
        }
    }
}

#[derive(Debug)]
pub struct Link {
    pub partner: Partner,
    /// The chip's offer and the partner's, while a negotiation holds.
    pub offers: Option<[PauseOffer; 2]>,
    /// Whether the partner is reachable.
    pub trained: bool,
    /// What LINKS shows, which software can force.
    pub up: bool,
    /// The mode at the last restart. Writing AUTOC alone does not change it.
    mode: u32,
    negotiating_from: Option<Nanos>,
}

impl Link {
    pub fn new(partner: Partner) -> Self {
        Self {
            partner,
            offers: None,
            trained: false,
            up: false,
            mode: autoc::LMS_10G_SERIAL,
            negotiating_from: None,
        }
    }

    pub fn is_gigabit(&self) -> bool {
        matches!(self.mode, autoc::LMS_1G_AN | autoc::LMS_1G_LINK_NO_AN)
    }
}

impl I82599 {
    pub(super) fn read_link(&self, now: Nanos, offset: u32) -> u32 {
        const AN_STATE_RUNNING: u32 = anlp1::AN_STATE_MASK & 0x1_0000;
        let negotiating = self.link.negotiating_from.is_some_and(|from| now >= from);
        let speed = if self.link.is_gigabit() {
            links::SPEED_1G
        } else {
            links::SPEED_10G
        };
        match offset {
            ESDP if self.cage.module != Module::Empty => self.regs[ESDP] | esdp::SDP2,
            // The speed shows even without a link.
            LINKS if self.link.up => speed | links::UP,
            LINKS => speed,
            PCS1GLSTA if self.link.offers.is_some() => pcs1glsta::AN_COMPLETE,
            PCS1GANLP => self.link.offers.map_or(0, |[_, heard]| {
                pcs1gana::FULL_DUPLEX
                    | flag(heard.pause, pcs1gana::SYM_PAUSE)
                    | flag(heard.asymmetric, pcs1gana::ASM_PAUSE)
            }),
            ANLP1 if negotiating => AN_STATE_RUNNING,
            TFCS if now < self.pause.obeying_until => tfcs::TXOFF,
            _ => self.regs[offset],
        }
    }

    pub(super) fn write_link(&mut self, bus: &mut dyn Bus, offset: u32, value: u32) {
        if offset == AUTOC && value & autoc::AN_RESTART != 0 {
            self.restart_link(bus);
        } else {
            self.update_link(bus);
        }
    }

    pub(super) fn restart_link(&mut self, bus: &mut dyn Bus) {
        self.link.mode = self.regs[AUTOC] & autoc::LMS_MASK;
        self.link.negotiating_from = Some(bus.now() + self.rng.u64(agenda::NEGOTIATION_START));
        self.lose_partner();
        self.update_link(bus);
    }

    /// Follows a change in anything that the link depends on.
    pub(super) fn update_link(&mut self, bus: &mut dyn Bus) {
        if !self.can_train() {
            self.lose_partner();
        } else if !self.link.trained {
            let delay = if self.link.is_gigabit() {
                agenda::LINK_UP_1G
            } else {
                agenda::LINK_UP
            };
            self.defer(bus.now(), Task::LinkUp, delay);
        }
        let hears_neighbour =
            self.board.kind == SfpBoard::Crosstalk && self.cage.module == Module::Empty;
        let up = self.link.trained || hears_neighbour || self.regs.any(AUTOC, autoc::FLU);
        if up != self.link.up {
            self.link.up = up;
            if !up {
                self.regs.count(MLFC);
            }
            self.raise_other(bus, eicr::LSC);
            self.resume_transmit(bus.now());
        }
    }

    pub(super) fn finish_training(&mut self, bus: &mut dyn Bus) {
        let own = PauseOffer {
            pause: self.regs.any(PCS1GANA, pcs1gana::SYM_PAUSE),
            asymmetric: self.regs.any(PCS1GANA, pcs1gana::ASM_PAUSE),
        };
        let negotiates = self.link.mode == autoc::LMS_1G_AN;
        self.link.offers = negotiates.then_some([own, self.link.partner.offer]);
        self.link.trained = true;
        self.update_link(bus);
    }

    /// Light that arrives raises pin 1, on which Linux and FreeBSD search for its speed.
    pub(super) fn move_cable(&mut self, bus: &mut dyn Bus, plugged: bool) {
        let was_plugged = std::mem::replace(&mut self.link.partner.cable, plugged);
        if plugged && !was_plugged && self.cage.module != Module::Empty {
            self.raise_pin(bus, gpie::SDP1_GPIEN, eicr::GPI_SDP1);
        }
        self.update_link(bus);
    }

    pub(super) fn raise_pin(&mut self, bus: &mut dyn Bus, enable: u32, cause: u32) {
        if self.regs.any(GPIE, enable) {
            self.raise_other(bus, cause);
        }
    }

    pub(super) fn lose_partner(&mut self) {
        self.link.partner.losses += u32::from(self.link.trained);
        (self.link.trained, self.link.offers) = (false, None);
        self.agenda.cancel(Task::LinkUp);
    }

    pub(super) fn can_train(&self) -> bool {
        let slow_rate = self.regs[ESDP] & (esdp::SDP5 | esdp::SDP5_DIR) == esdp::SDP5_DIR;
        let gigabit = self.link.is_gigabit();
        let wired_to_cage = if gigabit {
            !self.regs.any(AUTOC, autoc::PMA_PMD_1G_MASK)
        } else {
            self.link.mode == autoc::LMS_10G_SERIAL
                && self.regs[AUTOC2] & autoc2::PMA_PMD_10G_SERIAL_MASK == autoc2::SFI_10G
        };
        let medium = if gigabit {
            Media::G1_FULL
        } else {
            Media::G10_FULL
        };
        let rates = self.cage.module.media();
        // It has no transmitter to disable, and FreeBSD's ixgbe leaves the pin set for it.
        let is_passive = self.cage.module == conditions::Module::PassiveCable;
        // Only a module with two rates heeds the pin.
        let rate_selected = rates == medium || slow_rate == gigabit;
        self.link.partner.cable
            && (rates & self.link.partner.media).contains(medium)
            && rate_selected
            && (is_passive || !self.regs.any(ESDP, esdp::SDP3))
            && wired_to_cage
            && !self.regs.any(AUTOC2, autoc2::LINK_DISABLE_MASK)
    }
}
