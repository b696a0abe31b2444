//! The times in which a driver's tasks and callouts must leave a device alone. Only diag checks them.
//!
//! A stopped device is not one of these: its link and its firmware still need care.

use kern::lifetime::Curfew;
use kern::{DIAG, Violation, witness};

#[derive(Default)]
pub struct Absence {
    pub suspended: Curfew,
    pub detached: Curfew,
}

impl Absence {
    /// Judges an access to a register.
    #[inline(always)]
    pub fn check(&self, offset: u32) {
        if DIAG && (self.suspended.is_on() || self.detached.is_on()) {
            self.report(offset);
        }
    }

    #[cold]
    fn report(&self, offset: u32) {
        let Some(job) = witness::running_job() else {
            return;
        };
        let (curfew, check, state) = match self.detached.is_on() {
            true => (&self.detached, "lifetime/after-detach", "detached"),
            false => (&self.suspended, "lifetime/after-suspend", "suspended"),
        };
        curfew.end();
        let message = format!("{job} reaches register {offset:#x} of a device that is {state}");
        Violation::new(check, message).here("here").report();
    }
}
