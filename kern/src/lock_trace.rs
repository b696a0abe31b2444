//! Tells a [`Sink`] of every step that a thread takes with a lock. Only diag does.

use std::sync::OnceLock;

use crate::lock::Lock;
use crate::{Backtrace, DIAG};

static SINK: OnceLock<&'static dyn Sink> = OnceLock::new();

/// What a thread does with a lock. A step that breaks a rule is traced before the stack stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It finds the lock taken.
    Waits,
    /// It has got the lock.
    Takes,
    /// It is about to let go.
    Releases,
    /// It destroys the lock.
    Destroys,
    /// It asserts that it holds the lock.
    MustHold,
    /// It asserts that it does not.
    MustNotHold,
    /// It asserts that it holds no lock but this one, or none at all if the step has no lock.
    MustHoldNoOther,
    /// It has finished a request, a method, a task, a callout or its life, and still holds a lock.
    Rests,
}

/// Where the steps go.
pub trait Sink: Sync {
    /// Records a step of the running thread. It must not switch threads or take a [`Lock`].
    fn step(&self, action: Action, lock: Option<&Lock>, calls: &Backtrace);
}

/// Starts the tracing. Only the first call counts.
pub fn set_sink(sink: &'static dyn Sink) {
    SINK.get_or_init(|| sink);
}

#[inline(always)]
pub(crate) fn trace(action: Action, lock: Option<&Lock>) {
    if DIAG && let Some(sink) = SINK.get() {
        sink.step(action, lock, &Backtrace::capture());
    }
}
