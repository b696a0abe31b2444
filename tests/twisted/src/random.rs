//! Twists that need several operations in a row, for `random` to find.

use alloc::boxed::Box;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use kpi::iflib::{Causes, Settings};
use kpi::net::{Capabilities, Filters};
use kpi::{Bar, Result};

use crate::{Twist, Twists};

pub const ALL: Twists = &[
    ("promiscuous-saved-by-suspend", &PromiscuousSaved),
    ("jumbo-lost-with-a-switch", &JumboLost),
    ("leaks-on-a-jumbo-resume", &LeaksOnResume),
    ("filters-race-the-handler", &FiltersRace),
];

/// What the chosen twist remembers.
static FLAG: AtomicBool = AtomicBool::new(false);
static NUMBER: AtomicU32 = AtomicU32::new(0);

/// A suspend saves the mode, and every later change of filters restores it.
struct PromiscuousSaved;

impl Twist for PromiscuousSaved {
    fn before_suspend(&self, _: &Bar) -> Result<()> {
        FLAG.fetch_or(NUMBER.load(Relaxed) == 1, Relaxed);
        Ok(())
    }

    fn before_filters(&self, filters: &mut Filters<'_>) -> bool {
        NUMBER.store(filters.promiscuous.into(), Relaxed);
        filters.promiscuous |= FLAG.load(Relaxed);
        true
    }
}

/// A restart for an offload takes a short cut, which leaves the frame size at its default.
struct JumboLost;

impl Twist for JumboLost {
    fn before_init(&self, settings: &mut Settings) {
        let switches = (settings.capabilities - Capabilities::OFF_AT_FIRST).bits();
        if ![0, switches].contains(&NUMBER.swap(switches, Relaxed)) {
            settings.mtu = settings.mtu.min(1500);
        }
    }
}

/// The way back from a suspend makes a second copy of what jumbo frames need.
struct LeaksOnResume;

impl Twist for LeaksOnResume {
    fn after_init(&self, _: &Bar, settings: &Settings) {
        FLAG.store(settings.mtu > 4000, Relaxed);
    }

    fn after_resume(&self, _: &Bar) {
        if FLAG.load(Relaxed) {
            // leak: jumbo resume
            core::hint::black_box(Box::leak(Box::new([0_u8; 64])));
        }
    }
}

/// The handler and a change of filters share some state, and no lock.
struct FiltersRace;

impl Twist for FiltersRace {
    fn causes(&self, _: &mut Causes) {
        FLAG.store(true, Relaxed);
    }

    fn before_rearm(&self, _: &Bar, _: usize) -> bool {
        FLAG.store(false, Relaxed);
        true
    }

    fn before_stop(&self, _: &Bar) {
        FLAG.store(false, Relaxed);
        NUMBER.store(0, Relaxed);
    }

    fn tick(&self, _: &Bar) {
        NUMBER.store(1, Relaxed);
    }

    fn after_filters(&self, _: &Bar, _: &Filters<'_>) {
        let is_running = NUMBER.load(Relaxed) == 1;
        // race: filters
        assert!(
            !(is_running && FLAG.load(Relaxed)),
            "the handler is at work"
        );
    }
}
