//! Failed calls that are handled badly, or well.
//!
//! A comment `// failure: NAME` marks the line that a finding cites.

use alloc::boxed::Box;
use core::hint::black_box;
use core::mem::forget;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use kpi::Bar;
use kpi::fail::FailPoint;
use kpi::iflib::Settings;
use kpi::memory::try_box;
use regs::em::{RCTL, rctl};

use crate::driver::RxDescriptors;
use crate::{Twist, Twists};

pub const ALL: Twists = &[
    ("failure-ignored", &Starts::Deaf),
    ("failure-leaks", &Starts::Leaking),
    ("failure-panics", &Starts::Panicking),
    ("failure-sticks", &Starts::NeverAgain),
    ("failure-worked-around", &Starts::Anyway),
    ("dry-ring-sticks", &StaysDry),
];

static IS_STUCK: AtomicBool = AtomicBool::new(false);

/// How a start goes on after one of its calls has failed.
#[derive(PartialEq)]
enum Starts {
    Deaf,
    Leaking,
    Panicking,
    NeverAgain,
    Anyway,
}

impl Twist for Starts {
    fn fails_init(&self, _: &Settings) -> bool {
        match self {
            Self::Leaking => {
                // failure: leaked
                let first = black_box(Box::new([0_u8; 48]));
                // failure: second
                black_box(try_box(2_u16))
                    .map_err(|_| forget(first))
                    .is_err()
            }
            // failure: unwrapped
            Self::Panicking => *black_box(try_box(false)).expect("there is always memory"),
            Self::NeverAgain => {
                IS_STUCK.fetch_or(black_box(try_box(3_u32)).is_err(), Relaxed);
                IS_STUCK.load(Relaxed)
            }
            Self::Anyway => {
                if let Ok(point) = FailPoint::new("twisted_cache") {
                    kpi::info!("twisted: {:?}, then {:?}", point.check(), point.value());
                }
                false
            }
            Self::Deaf => false,
        }
    }

    fn after_init(&self, registers: &Bar, _: &Settings) {
        // failure: ignored
        if *self == Self::Deaf && black_box(try_box(4_u64)).is_err() {
            registers.write(RCTL, registers.read(RCTL) & !rctl::EN);
        }
    }
}

/// Never looks at its ring again, once that has run out of buffers.
struct StaysDry;

impl Twist for StaysDry {
    fn posted(&self, _: &RxDescriptors, _: usize, posted: &mut usize) {
        if IS_STUCK.fetch_or(*posted == 1, Relaxed) {
            *posted = 0;
        }
    }
}
