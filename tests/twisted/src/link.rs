//! Twists for the `link/` scenarios. They take the chip for an 82574.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use kpi::iflib::Settings;
use kpi::net::{Filters, FlowControl, Link, Media};
use kpi::{Bar, Result, error};
use regs::em::phy::bmcr;
use regs::em::{CTRL, FCRTH, FCRTL, ICS, IVAR, MDIC, ctrl, icr, mdic};

use crate::traffic::modify;
use crate::{Twist, Twists};

pub const ALL: Twists = &[
    ("link-latched", &LinkLatched),
    ("link-assumed", &LinkAssumed),
    ("gives-up-on-link", &GivesUp),
    ("renegotiates", &Renegotiates),
    (
        "media-ignored",
        &Always(|settings| settings.media = Media::AUTO),
    ),
    ("media-sticks", &MediaSticks),
    ("always-full-duplex", &AlwaysFullDuplex),
    ("shared-vector-stays-masked", &SharedVectorStaysMasked),
    (
        "raises-its-own-interrupt",
        &OnRearm(|registers| registers.write(ICS, icr::RXQ0)),
    ),
    (
        "gap-too-short",
        &Always(|settings| settings.interrupt_gap /= 4),
    ),
    (
        "gap-too-long",
        &Always(|settings| settings.interrupt_gap *= 4),
    ),
    (
        "flow-control-always-on",
        &Always(|settings| settings.flow_control = FlowControl::all()),
    ),
    (
        "never-obeys-pause",
        &OnRearm(|registers| modify(registers, CTRL, ctrl::RFCE, 0)),
    ),
    (
        "always-obeys-pause",
        &OnRearm(|registers| modify(registers, CTRL, 0, ctrl::RFCE)),
    ),
    (
        "no-high-water",
        &OnRearm(|registers| registers.write(FCRTH, 0)),
    ),
    ("always-sends-pause", &OnRearm(send_pauses)),
    ("ignores-the-partner", &IgnoresThePartner),
    ("offers-too-much", &OffersTooMuch),
    (
        "high-water-at-the-brim",
        &OnRearm(|registers| set_marks(registers, (32 << 10) - 8)),
    ),
    (
        "high-water-in-kib",
        &OnRearm(|registers| set_marks(registers, 24)),
    ),
    ("gigabit-means-any", &Always(offer_all_for_gigabit)),
    ("cannot-suspend", &CannotSuspend),
    ("cannot-resume", &CannotResume),
    ("routes-set-once", &RoutesSetOnce),
    ("filters-set-once", &FiltersSetOnce),
    (
        "table-lost-on-restart",
        &AfterStop(|settings| settings.rss_table.fill(0)),
    ),
    (
        "mtu-lost-on-restart",
        &AfterStop(|settings| settings.mtu = 1500),
    ),
    (
        "media-lost-on-resume",
        &AfterResume(|settings| settings.media = Media::AUTO),
    ),
    (
        "pause-lost-on-resume",
        &AfterResume(|settings| settings.flow_control = FlowControl::all()),
    ),
    (
        "gap-lost-on-resume",
        &AfterResume(|settings| settings.interrupt_gap = 50),
    ),
];

/// What the chosen twist remembers.
static FLAG: AtomicBool = AtomicBool::new(false);
static NUMBER: AtomicU32 = AtomicU32::new(0);

const GIGABIT: Link = Link {
    megabits: 1000,
    full_duplex: true,
    ..Link::DOWN
};

struct Always(fn(&mut Settings));

impl Twist for Always {
    fn before_init(&self, settings: &mut Settings) {
        self.0(settings);
    }
}

/// Acts after each interrupt, and so after em has set the MAC up for a link.
struct OnRearm(fn(&Bar));

impl Twist for OnRearm {
    fn before_rearm(&self, registers: &Bar, _: usize) -> bool {
        self.0(registers);
        true
    }
}

fn send_pauses(registers: &Bar) {
    registers.write(FCRTH, 8192);
    modify(registers, CTRL, 0, ctrl::TFCE);
}

fn set_marks(registers: &Bar, high: u32) {
    registers.write(FCRTL, 0);
    registers.write(FCRTH, high);
}

fn offer_all_for_gigabit(settings: &mut Settings) {
    if settings.media == Media::G1_FULL {
        settings.media = Media::AUTO;
    }
}

/// It takes its own wish for the outcome.
struct IgnoresThePartner;

impl Twist for IgnoresThePartner {
    fn before_init(&self, settings: &mut Settings) {
        NUMBER.store(settings.flow_control.bits(), Relaxed);
    }

    fn link(&self, link: &mut Link) {
        if link.is_up() {
            link.flow_control = FlowControl::from_bits_retain(NUMBER.load(Relaxed));
        }
    }
}

/// To send pause frames, it offers to obey them too.
struct OffersTooMuch;

impl Twist for OffersTooMuch {
    fn before_init(&self, settings: &mut Settings) {
        if settings.flow_control == FlowControl::TX {
            settings.flow_control = FlowControl::all();
        }
    }
}

/// Once it has a link it no longer looks.
struct LinkLatched;

impl Twist for LinkLatched {
    fn link(&self, link: &mut Link) {
        if FLAG.fetch_or(link.is_up(), Relaxed) {
            *link = GIGABIT;
        }
    }
}

/// After a start it takes the link for up, until an interrupt says otherwise.
struct LinkAssumed;

impl Twist for LinkAssumed {
    fn after_init(&self, _: &Bar, _: &Settings) {
        FLAG.store(true, Relaxed);
    }

    fn link(&self, link: &mut Link) {
        if FLAG.swap(false, Relaxed) {
            *link = GIGABIT;
        }
    }
}

/// After 30 s without a link it stops looking for one.
struct GivesUp;

impl Twist for GivesUp {
    fn tick(&self, _: &Bar) {
        NUMBER.fetch_add((!FLAG.load(Relaxed)).into(), Relaxed);
    }

    fn link(&self, link: &mut Link) {
        if NUMBER.load(Relaxed) > 60 {
            *link = Link::DOWN;
        }
        FLAG.store(link.is_up(), Relaxed);
    }
}

/// Its cure for a stuck PHY runs every four seconds, stuck or not.
struct Renegotiates;

impl Twist for Renegotiates {
    fn tick(&self, registers: &Bar) {
        if NUMBER.fetch_add(1, Relaxed) % 8 == 6 {
            let restart = u32::from(bmcr::AUTONEG | bmcr::RESTART_AUTONEG);
            registers.write(MDIC, mdic::OP_WRITE | 1 << mdic::PHY_SHIFT | restart);
            kpi::time::delay(core::time::Duration::from_micros(200));
        }
    }
}

/// Choosing no medium leaves the last one.
struct MediaSticks;

impl Twist for MediaSticks {
    fn before_init(&self, settings: &mut Settings) {
        if settings.media == Media::AUTO {
            settings.media = Media::from_bits_retain(NUMBER.load(Relaxed));
        }
        NUMBER.store(settings.media.bits(), Relaxed);
    }
}

struct AlwaysFullDuplex;

impl Twist for AlwaysFullDuplex {
    fn link(&self, link: &mut Link) {
        link.full_duplex = link.is_up();
    }
}

/// It counts on an unmasking that only MSI-X would do for it.
struct SharedVectorStaysMasked;

impl Twist for SharedVectorStaysMasked {
    fn before_rearm(&self, registers: &Bar, _: usize) -> bool {
        registers.read(IVAR) != 0
    }
}

struct CannotSuspend;

impl Twist for CannotSuspend {
    fn before_suspend(&self, _: &Bar) -> Result<()> {
        Err(error!(EBUSY, "the chip does not go idle"))
    }
}

/// It expects a register to have kept its value.
struct CannotResume;

impl Twist for CannotResume {
    fn before_suspend(&self, registers: &Bar) -> Result<()> {
        registers.write(FCRTH, 8);
        Ok(())
    }

    fn before_resume(&self, registers: &Bar) -> Result<()> {
        match registers.read(FCRTH) {
            8 => Ok(()),
            _ => Err(error!(EIO, "this is not the chip that was suspended")),
        }
    }
}

/// The interrupts' routes are taken to outlast a loss of power.
struct RoutesSetOnce;

impl Twist for RoutesSetOnce {
    fn after_resume(&self, _: &Bar) {
        FLAG.store(NUMBER.load(Relaxed) > 0, Relaxed);
    }

    fn after_init(&self, registers: &Bar, _: &Settings) {
        NUMBER.fetch_add(1, Relaxed);
        if FLAG.load(Relaxed) {
            registers.write(IVAR, 0);
        }
    }
}

/// Filters that have not changed are not written again, even after a reset.
struct FiltersSetOnce;

impl Twist for FiltersSetOnce {
    fn before_filters(&self, _: &mut Filters<'_>) -> bool {
        !FLAG.swap(true, Relaxed)
    }
}

struct AfterStop(fn(&mut Settings));

impl Twist for AfterStop {
    fn before_stop(&self, _: &Bar) {
        FLAG.store(true, Relaxed);
    }

    fn before_init(&self, settings: &mut Settings) {
        if FLAG.load(Relaxed) {
            self.0(settings);
        }
    }
}

struct AfterResume(fn(&mut Settings));

impl Twist for AfterResume {
    fn after_resume(&self, _: &Bar) {
        FLAG.store(true, Relaxed);
    }

    fn before_init(&self, settings: &mut Settings) {
        if FLAG.load(Relaxed) {
            self.0(settings);
        }
    }
}
