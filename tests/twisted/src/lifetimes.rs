//! A callout that nothing ever stops, and a start that spins.
//!
//! A comment `// lifetime: NAME` marks the line that a finding cites.

use alloc::boxed::Box;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicUsize};
use core::time::Duration;

use kpi::deferred::Callout;
use kpi::iflib::Settings;
use kpi::lock::Mutex;
use kpi::net::{Checksums, Mbuf};
use kpi::time::poll;
use kpi::{Bar, Port, Result};
use regs::em::STATUS;

use crate::{Twist, Twists};

pub const ALL: Twists = &[
    ("callout-reads-for-ever", &Polls::Register),
    ("callout-receives-for-ever", &Polls::Frames),
    ("spins-under-lock", &Spins),
];

static CALLOUT: AtomicPtr<Callout> = AtomicPtr::new(null_mut());
static ATTACHED: AtomicUsize = AtomicUsize::new(0);

/// What a callout does for the first port, until the last one is detached.
#[derive(Clone, Copy)]
enum Polls {
    Register,
    Frames,
}

impl Twist for Polls {
    fn after_attach(&self, port: &Port, registers: &Bar) -> Result<()> {
        if ATTACHED.fetch_add(1, Relaxed) > 0 {
            return Ok(());
        }
        let (what, port, registers) = (*self, port.clone(), registers.clone());
        let callout = Callout::new("poll", move || match what {
            // lifetime: read
            Self::Register => _ = registers.read(STATUS),
            Self::Frames => {
                if let Ok(frame) = Mbuf::from_bytes(&[0xff; 60], Checksums::empty()) {
                    // lifetime: input
                    port.input(frame);
                }
            }
        })?;
        callout.arm_every(Duration::from_millis(5));
        CALLOUT.store(Box::into_raw(Box::new(callout)), Relaxed);
        Ok(())
    }

    fn after_detach(&self) {
        if ATTACHED.fetch_sub(1, Relaxed) == 1 {
            // SAFETY: the first attach has put a box there, which only this takes.
            drop(unsafe { Box::from_raw(CALLOUT.swap(null_mut(), Relaxed)) });
        }
    }
}

struct Spins;

impl Twist for Spins {
    fn after_init(&self, _: &Bar, _: &Settings) {
        if let Ok(lock) = Mutex::new("core", ()) {
            let _held = lock.lock();
            let [limit, interval] = [300, 2].map(Duration::from_millis);
            // lifetime: spin
            poll(limit, interval, || None::<()>);
        }
    }
}
