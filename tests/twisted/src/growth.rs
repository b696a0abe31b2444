//! Memory that grows within a mount. The detach frees it, so it is no leak.

use alloc::boxed::Box;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use kpi::Bar;
use kpi::iflib::{RxPacket, Settings};
use kpi::net::{Capabilities, Filters, Link};

use crate::driver::RxDescriptors;
use crate::{Twist, Twists};

pub const ALL: Twists = &[
    ("grows-with-frames", &Hoards(When::Frame, usize::MAX)),
    ("grows-with-starts", &Hoards(When::Start, usize::MAX)),
    ("grows-with-mtu", &Hoards(When::Jumbo, usize::MAX)),
    ("grows-with-toggles", &Hoards(When::LroOff, usize::MAX)),
    ("grows-with-joins", &Hoards(When::Join, usize::MAX)),
    ("grows-with-resumes", &Hoards(When::Resume, usize::MAX)),
    ("grows-with-ticks", &Hoards(When::Tick, usize::MAX)),
    ("grows-with-flaps", &Hoards(When::NoLink, usize::MAX)),
    ("bounded-cache", &Hoards(When::Join, 200)),
];

#[derive(PartialEq)]
enum When {
    Frame,
    Start,
    Jumbo,
    LroOff,
    Join,
    Resume,
    Tick,
    NoLink,
}

/// Keeps a record each time, up to a number.
struct Hoards(When, usize);

struct Record {
    next: *mut Record,
}

static NEWEST: AtomicPtr<Record> = AtomicPtr::new(null_mut());
static KEPT: AtomicUsize = AtomicUsize::new(0);

impl Hoards {
    fn on(&self, event: When, has_happened: bool) {
        if has_happened && event == self.0 && KEPT.fetch_add(1, Relaxed) < self.1 {
            // growth: record
            let record = Box::leak(Box::new(Record { next: null_mut() }));
            record.next = NEWEST.swap(record, Relaxed);
        }
    }
}

impl Twist for Hoards {
    fn after_init(&self, _: &Bar, settings: &Settings) {
        self.on(When::Start, true);
        self.on(When::Jumbo, settings.mtu > 1500);
        self.on(
            When::LroOff,
            !settings.capabilities.contains(Capabilities::LRO),
        );
    }

    fn after_filters(&self, _: &Bar, filters: &Filters<'_>) {
        self.on(When::Join, !filters.multicast.is_empty());
    }

    fn tick(&self, _: &Bar) {
        self.on(When::Tick, true);
    }

    fn link(&self, link: &mut Link) {
        self.on(When::NoLink, !link.is_up());
    }

    fn after_resume(&self, _: &Bar) {
        self.on(When::Resume, true);
    }

    fn after_receive(&self, _: &RxDescriptors, _: usize, _: &mut RxPacket) {
        self.on(When::Frame, true);
    }

    fn after_detach(&self) {
        let mut next = NEWEST.swap(null_mut(), Relaxed);
        while !next.is_null() {
            // SAFETY: each record is a leaked box, and the list, which is now ours, has it once.
            next = unsafe { Box::from_raw(next) }.next;
        }
    }
}
