//! Broken rules, on their way to becoming findings.

use std::sync::OnceLock;

use abi::kern::Level;
use parking_lot::Mutex;

use crate::{Backtrace, Origin, log};

/// More than this many between two calls of [`take`] are only logged.
const MAX_PENDING: usize = 64;

/// The check of a [`Violation::lab_fault`].
pub const LAB_FAULT: &str = "bench/lab";

/// The check of a [`Violation::usage`].
pub const USAGE: &str = "bench/usage";

static PENDING: Mutex<Vec<Violation>> = Mutex::new(Vec::new());
static ON_FATAL: OnceLock<fn(Violation) -> !> = OnceLock::new();
static ON_ANY: OnceLock<fn(&Violation)> = OnceLock::new();

/// In diag, stops the stack unless a condition holds. In standard it is not evaluated.
#[macro_export]
macro_rules! kassert {
    ($condition:expr, $($format:tt)+) => {
        if $crate::DIAG && !$condition {
            $crate::Violation::new("assert/kassert", format!($($format)+))
                .at("asserted here", std::panic::Location::caller())
                .here("called from here")
                .fatal()
        }
    };
}

/// A rule that broke, with the evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Violation {
    /// The rule, as `family/name`.
    pub check: &'static str,
    /// What was seen. It holds no host address, which would differ from run to run.
    pub message: String,
    /// The places involved, the most telling first, each with what happened there.
    pub places: Vec<(&'static str, Origin)>,
    /// More evidence, a sentence each.
    pub notes: Vec<String>,
    /// It is shown, and fails nothing.
    pub is_warning: bool,
}

impl Violation {
    /// A violation with no places yet.
    pub fn new(check: &'static str, message: impl Into<String>) -> Self {
        Self {
            check,
            message: message.into(),
            places: Vec::new(),
            notes: Vec::new(),
            is_warning: false,
        }
    }

    /// A failure of the machine under the stack, which is not the driver's fault.
    pub fn lab_fault(error: impl std::fmt::Display) -> Self {
        Self::new(LAB_FAULT, error.to_string())
    }

    /// A setting of the user's that cannot be obeyed, which is not the driver's fault.
    pub fn usage(problem: String) -> Self {
        Self::new(USAGE, problem)
    }

    /// Adds a place.
    pub fn at(mut self, label: &'static str, origin: impl Into<Origin>) -> Self {
        self.places.push((label, origin.into()));
        self
    }

    /// Adds the present place.
    pub fn here(self, label: &'static str) -> Self {
        self.at(label, Backtrace::capture())
    }

    /// Adds a sentence of evidence.
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Makes it a warning.
    pub fn as_warning(mut self) -> Self {
        self.is_warning = true;
        self
    }

    /// Records it, and lets the stack go on.
    pub fn report(self) {
        ON_ANY.get().inspect(|observer| observer(&self));
        log::write(Level::ERROR, &format!("{}: {}", self.check, self.message));
        let mut pending = PENDING.lock();
        if pending.len() < MAX_PENDING {
            pending.push(self);
        }
    }

    /// Stops the stack. With no handler set, it panics.
    pub fn fatal(self) -> ! {
        ON_ANY.get().inspect(|observer| observer(&self));
        match ON_FATAL.get() {
            Some(handler) => handler(self),
            None => panic!("{}: {}", self.check, self.message),
        }
    }
}

/// Sets what [`Violation::fatal`] does. Only the first call counts.
pub fn on_fatal(handler: fn(Violation) -> !) {
    ON_FATAL.get_or_init(|| handler);
}

/// Has a function see each violation on the thread that finds it. Only the first call counts.
pub fn on_any(observer: fn(&Violation)) {
    ON_ANY.get_or_init(|| observer);
}

/// The violations reported since the last call.
pub fn take() -> Vec<Violation> {
    std::mem::take(&mut PENDING.lock())
}
