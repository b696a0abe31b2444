//! Broken rules that a module's own side has seen.

use std::collections::BTreeSet;

use abi::Str;
use kern::{DIAG, Violation, shadow};
use parking_lot::Mutex;

use super::text;

/// The names of checks, kept once each, since a violation outlives its module.
static CHECKS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());

/// # Safety
/// Both texts are lent for the call.
unsafe fn violation(check: Str, message: Str) -> Violation {
    // SAFETY: the caller vouches for them.
    let (check, message) = unsafe { (text(check), text(message)) };
    let mut checks = CHECKS.lock();
    let known = checks.get(&*check).copied();
    let check = known.unwrap_or_else(|| check.into_owned().leak());
    checks.insert(check);
    Violation::new(check, message).here("here")
}

pub(super) unsafe extern "C" fn report(check: Str, message: Str) {
    // SAFETY: both are lent for the call.
    unsafe { violation(check, message) }.report();
}

pub(super) unsafe extern "C" fn stop(check: Str, message: Str) -> ! {
    // SAFETY: both are lent for the call.
    unsafe { violation(check, message) }.fatal()
}

pub(super) extern "C" fn shadow_start() {
    if DIAG {
        shadow::start();
    }
}

pub(super) extern "C" fn shadow_fault(address: usize, is_write: bool) -> ! {
    shadow::explain(address, is_write).fatal()
}
