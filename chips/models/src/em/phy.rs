//! The PHY, and the partner at the far end of its cable.

use conditions::{Media, PauseOffer, PhyHealth};
use regs::em::phy::*;

use super::timers::{Timer, Timers};
use super::{Variant, lacks};
use crate::Bus;
use crate::registers::flag;

const ALL_10_100: u16 = anar::HALF_10 | anar::FULL_10 | anar::HALF_100 | anar::FULL_100;
/// Each medium with its register and bit in an advertisement, the best first.
const MEDIA: [(Media, u32, u16, Speed, bool); 5] = [
    (Media::G1_FULL, GBCR, gbcr::FULL_1000, Speed::Thousand, true),
    (Media::M100_FULL, ANAR, anar::FULL_100, Speed::Hundred, true),
    (
        Media::M100_HALF,
        ANAR,
        anar::HALF_100,
        Speed::Hundred,
        false,
    ),
    (Media::M10_FULL, ANAR, anar::FULL_10, Speed::Ten, true),
    (Media::M10_HALF, ANAR, anar::HALF_10, Speed::Ten, false),
];
/// `BMSR` without a link: all four 10/100 modes, negotiation and the extended registers.
const CAPABILITIES: u16 = 0x7949;
/// The BM PHY's power settings. QEMU calls them its OEM bits.
const OEM_BITS: u32 = 25;

/// A register that holds what is written: its page, its number and its reset value.
type Stored = (u16, u32, u16);

const COMMON: [Stored; 6] = [
    (
        0,
        BMCR,
        bmcr::AUTONEG | bmcr::FULL_DUPLEX | bmcr::SPEED_1000,
    ),
    (
        0,
        ANAR,
        anar::SELECTOR_802_3 | ALL_10_100 | anar::PAUSE | anar::ASM_DIR,
    ),
    (0, GBCR, gbcr::FULL_1000),
    (0, NEXT_PAGE, 0x2001),
    (0, PAGE_SELECT, 0),
    (0, GEN_CONTROL, 0),
];
const M88: [Stored; 2] = [(0, PSCR, 0x0360), (0, EPSCR, 0x0d60)];
/// The last four are what `e1000_integrated_phy_loopback` of Linux's e1000e touches.
const BM: [Stored; 8] = [
    (0, PSCR, 0x3360),
    (0, EPSCR, 0),
    (0, BM_PAGE_SELECT, 0),
    (0, OEM_BITS, 0),
    (2, 21, 0x1046),
    (769, 16, 0),
    (769, 20, 0),
    (776, 16, 0),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speed {
    Ten,
    Hundred,
    Thousand,
}

impl Speed {
    /// Chooses among values for 10, 100 and 1000 Mb/s.
    pub fn pick<T: Copy>(self, values: [T; 3]) -> T {
        values[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub speed: Speed,
    pub full_duplex: bool,
}

/// What the far end offers.
#[derive(Clone, Copy)]
pub struct Partner {
    pub media: Media,
    pub offer: PauseOffer,
}

impl Partner {
    const GENEROUS: Self = Self {
        media: Media::all(),
        offer: PauseOffer {
            pause: true,
            asymmetric: true,
        },
    };

    /// As `ANLPAR` shows it.
    fn base_page(self) -> u16 {
        let speeds = MEDIA
            .into_iter()
            .fold(0, |bits, (medium, register, bit, ..)| {
                bits | flag(register == ANAR && self.media.contains(medium), bit)
            });
        speeds
            | anar::SELECTOR_802_3
            | anar::ACKNOWLEDGE
            | flag(self.offer.pause, anar::PAUSE)
            | flag(self.offer.asymmetric, anar::ASM_DIR)
    }
}

pub struct Phy {
    pub partner: Partner,
    pub health: PhyHealth,
    /// The partner and `ANAR`, as they were when the last negotiation began.
    exchanged: (Partner, u16),
    variant: Variant,
    /// `BMCR` comes first.
    stored: Vec<Stored>,
    plugged: bool,
    in_reset: bool,
    /// What the negotiation under way will find.
    outcome: Option<Mode>,
    link: Option<Mode>,
    /// The link was lost since `BMSR` was last read.
    lost: bool,
}

impl Phy {
    /// A PHY that has had power for long enough to find its link.
    pub fn new(variant: Variant) -> Self {
        let mut phy = Self {
            partner: Partner::GENEROUS,
            health: PhyHealth::Sound,
            exchanged: (Partner::GENEROUS, anar::PAUSE | anar::ASM_DIR),
            variant,
            stored: Self::defaults(variant),
            plugged: true,
            in_reset: false,
            outcome: None,
            link: None,
            lost: true,
        };
        phy.link = phy.best_mode();
        phy
    }

    fn defaults(variant: Variant) -> Vec<Stored> {
        match variant {
            Variant::I82540 => [&COMMON[..], &M88].concat(),
            Variant::I82574 => [&COMMON[..], &BM].concat(),
        }
    }

    /// The link to the partner.
    pub fn link(&self) -> Option<Mode> {
        self.link
    }

    pub fn loops_back(&self) -> bool {
        self.control() & (bmcr::LOOPBACK | bmcr::POWER_DOWN | bmcr::ISOLATE) == bmcr::LOOPBACK
    }

    /// What the partner has heard, if it has.
    pub fn offered(&self) -> Option<PauseOffer> {
        self.has_negotiated().then_some(PauseOffer {
            pause: self.exchanged.1 & anar::PAUSE != 0,
            asymmetric: self.exchanged.1 & anar::ASM_DIR != 0,
        })
    }

    fn has_negotiated(&self) -> bool {
        self.link.is_some() && self.control() & bmcr::AUTONEG != 0
    }

    /// How it talks to the MAC.
    pub fn mode(&self) -> Mode {
        self.link.unwrap_or_else(|| self.forced_mode())
    }

    fn forced_mode(&self) -> Mode {
        let speed = match self.control() & (bmcr::SPEED_1000 | bmcr::SPEED_100) {
            0 => Speed::Ten,
            bmcr::SPEED_100 => Speed::Hundred,
            _ => Speed::Thousand,
        };
        Mode {
            speed,
            full_duplex: self.control() & bmcr::FULL_DUPLEX != 0,
        }
    }

    pub fn set_cable(&mut self, timers: &mut Timers, plugged: bool) {
        if std::mem::replace(&mut self.plugged, plugged) != plugged {
            self.restart(timers);
        }
    }

    /// Drives the reset pin. Either edge leaves the registers at their defaults.
    pub fn set_reset(&mut self, timers: &mut Timers, asserted: bool) {
        self.in_reset = asserted;
        self.stored = Self::defaults(self.variant);
        self.end_hang();
        self.restart(timers);
    }

    /// A soft reset will do, since that is all that Linux's e1000e gives a hung PHY.
    fn end_hang(&mut self) {
        if self.health == PhyHealth::Hung {
            self.health = PhyHealth::Sound;
        }
    }

    pub fn finish_negotiation(&mut self) {
        self.link = self.outcome;
    }

    /// Drops the link and seeks a new one. Later changes to the advertisement go unheard.
    fn restart(&mut self, timers: &mut Timers) {
        let silent = self.control() & (bmcr::POWER_DOWN | bmcr::LOOPBACK | bmcr::ISOLATE) != 0;
        self.link = None;
        self.lost = true;
        self.exchanged = (self.partner, self.value(0, ANAR).unwrap_or(0));
        self.outcome = self
            .best_mode()
            .filter(|_| self.plugged && !self.in_reset && !silent);
        match self.outcome {
            Some(_) => timers.start(Timer::Negotiation),
            None => timers.stop(Timer::Negotiation),
        }
    }

    fn best_mode(&self) -> Option<Mode> {
        if self.control() & bmcr::AUTONEG == 0 {
            return Some(self.forced_mode());
        }
        MEDIA
            .into_iter()
            .filter(|(medium, ..)| self.partner.media.contains(*medium))
            .find_map(|(_, register, bit, speed, full_duplex)| {
                (self.value(0, register)? & bit != 0).then_some(Mode { speed, full_duplex })
            })
    }

    fn control(&self) -> u16 {
        self.stored[0].2
    }

    fn slot(&self, page: u16, register: u32) -> Option<usize> {
        self.stored
            .iter()
            .position(|stored| (stored.0, stored.1) == (page, register))
    }

    fn value(&self, page: u16, register: u32) -> Option<u16> {
        Some(self.stored[self.slot(page, register)?].2)
    }

    fn page_of(&self, register: u32) -> u16 {
        let paged = register >= PSCR && register != BM_PAGE_SELECT;
        flag(paged, self.value(0, BM_PAGE_SELECT).unwrap_or(0))
    }

    /// The read-only registers of page 0.
    fn report(&self, register: u32) -> Option<u16> {
        let id = match self.variant {
            Variant::I82540 => ID_M88E1011,
            Variant::I82574 => ID_BM | 1,
        };
        let (negotiated, partner) = (self.has_negotiated(), self.exchanged.0);
        let counts = |errors| self.health == errors || self.health == PhyHealth::Hung;
        let gigabit = self.link.is_some_and(|mode| mode.speed == Speed::Thousand);
        Some(match register {
            BMSR => {
                CAPABILITIES
                    | flag(self.link.is_some() && !self.lost, bmsr::LINK)
                    | flag(negotiated, bmsr::AUTONEG_COMPLETE)
            }
            ID1 => (id >> 16) as u16,
            ID2 => id as u16,
            ANLPAR => flag(negotiated, partner.base_page()),
            ANER => flag(negotiated, aner::PARTNER_AUTONEG),
            GBSR => {
                flag(
                    negotiated && partner.media.contains(Media::G1_FULL),
                    gbsr::PARTNER_FULL_1000,
                ) | flag(counts(PhyHealth::IdleErrors), gbsr::IDLE_ERRORS)
                    | flag(gigabit, gbsr::LOCAL_RX_OK | gbsr::REMOTE_RX_OK)
            }
            EXT_STATUS => 0x3000,
            PSSR => self.link.map_or(0, |mode| {
                pssr::LINK
                    | pssr::RESOLVED
                    | flag(mode.full_duplex, pssr::FULL_DUPLEX)
                    | mode.speed.pick([0, pssr::SPEED_100, pssr::SPEED_1000])
            }),
            RX_ERRORS => flag(counts(PhyHealth::ReceiveErrors), u16::MAX),
            PARTNER_NEXT_PAGE => 0,
            _ => return None,
        })
    }

    pub fn read(&mut self, bus: &mut dyn Bus, register: u32) -> u16 {
        let page = self.page_of(register);
        let value = self
            .report(register)
            .filter(|_| page == 0)
            .or(self.value(page, register));
        self.lost &= register != BMSR;
        value.unwrap_or_else(|| {
            lacks(
                bus,
                &format!("PHY register {register} of page {page} (read)"),
            );
            0
        })
    }

    pub fn write(&mut self, bus: &mut dyn Bus, timers: &mut Timers, register: u32, value: u16) {
        let page = self.page_of(register);
        match self.slot(page, register) {
            Some(slot) if register == BMCR => {
                let restart = bmcr::RESET | flag(value & bmcr::AUTONEG != 0, bmcr::RESTART_AUTONEG);
                let kept = value & !(bmcr::RESET | bmcr::RESTART_AUTONEG);
                let old = std::mem::replace(&mut self.stored[slot].2, kept);
                if value & bmcr::RESET != 0 {
                    self.end_hang();
                }
                if value & restart != 0 || old != kept {
                    self.restart(timers);
                }
            }
            Some(_) if register == OEM_BITS && value != 0 => lacks(bus, "the PHY's power settings"),
            Some(slot) => self.stored[slot].2 = value,
            None if page == 0 && self.report(register).is_some() => {}
            None => lacks(
                bus,
                &format!("PHY register {register} of page {page} (written)"),
            ),
        }
    }
}
