//! Variables that follow the uptime in milliseconds, as FreeBSD's `ticks` does.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::{thread, time};

/// How often they move on the system's clock, as in a guest with HZ at 100.
const STEP: Duration = Duration::from_millis(10);

static FOLLOWERS: Mutex<Followers> = Mutex::new(Followers {
    variables: Vec::new(),
    has_thread: false,
});
static ANY: AtomicBool = AtomicBool::new(false);

struct Followers {
    variables: Vec<&'static AtomicI32>,
    has_thread: bool,
}

/// Keeps a variable up to date until [`forget`].
pub fn follow(variable: &'static AtomicI32) {
    let mut followers = FOLLOWERS.lock();
    followers.variables.push(variable);
    ANY.store(true, Ordering::Relaxed);
    followers.set(time::uptime());
    if !thread::is_seeded() && !std::mem::replace(&mut followers.has_thread, true) {
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(STEP);
                advance(time::uptime());
            }
        });
    }
}

/// After this, the variable is not touched again.
pub fn forget(variable: &AtomicI32) {
    let variables = &mut FOLLOWERS.lock().variables;
    variables.retain(|it| !std::ptr::eq(*it, variable));
    ANY.store(!variables.is_empty(), Ordering::Relaxed);
}

#[inline]
pub(crate) fn advance(now: Duration) {
    if ANY.load(Ordering::Relaxed) {
        FOLLOWERS.lock().set(now);
    }
}

impl Followers {
    fn set(&self, now: Duration) {
        for variable in &self.variables {
            variable.store(now.as_millis() as i32, Ordering::Relaxed);
        }
    }
}
