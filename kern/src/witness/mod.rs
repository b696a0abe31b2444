//! What each thread holds, and the rules on that, after FreeBSD's WITNESS and Linux's lockdep.
//!
//! A running task, callout or thread counts as holding a lock of its own, which whoever waits for
//! it takes. So one rule on orders covers all waits. Only [`deadlock`] is in both builds.

pub(crate) mod deadlock;
mod order;
mod spin;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(crate) use order::Identity;
use parking_lot::Mutex;
pub(crate) use spin::spin;

use crate::census::Kind;
use crate::lock_trace::{Action, trace};
use crate::{Backtrace, DIAG, Violation, thread};

/// A thread as its locks see it.
pub struct Holder {
    serial: u64,
    /// Outermost first.
    holds: Mutex<Vec<Hold>>,
    /// Whether one of those forbids sleeping.
    is_restless: AtomicBool,
    spin: spin::Spin,
}

#[derive(Clone, Copy)]
struct Hold {
    what: Identity,
    taken: Backtrace,
}

impl Hold {
    fn is_lock(&self) -> bool {
        self.what.kind == Kind::Lock
    }

    /// As in `under lock "x"` or `in callout "x"`.
    fn setting(&self) -> String {
        let preposition = if self.is_lock() { "under" } else { "in" };
        format!("{preposition} {}", self.what.describe())
    }

    /// Adds where it was taken, if it is a lock.
    fn cite(&self, violation: Violation) -> Violation {
        match self.is_lock() {
            true => violation.at("the lock was taken here", self.taken),
            false => violation,
        }
    }
}

impl Holder {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            serial: NEXT.fetch_add(1, Ordering::Relaxed),
            holds: Mutex::default(),
            is_restless: AtomicBool::new(false),
            spin: spin::Spin::default(),
        }
    }

    /// A number that no other thread has had.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The innermost hold of a sort.
    fn find(&self, is_wanted: impl Fn(&Hold) -> bool) -> Option<Hold> {
        self.holds.lock().iter().rfind(|it| is_wanted(it)).copied()
    }
}

fn with_holder<R>(look: impl FnOnce(&Holder) -> R) -> R {
    thread::with_current(|thread| look(&thread.locks))
}

/// A label that is made at run time. Each breach is reported once, so few are ever made.
fn label(text: String) -> &'static str {
    text.leak()
}

/// Checks the order of what this thread is about to take or wait for. Gives the present place.
#[inline(always)]
pub(crate) fn want(what: Identity, is_wait: bool) -> Backtrace {
    if !DIAG {
        return Backtrace::default();
    }
    let taken = Backtrace::capture();
    with_holder(|holder| order::check(&holder.holds.lock(), Hold { what, taken }, is_wait));
    taken
}

/// Notes that this thread has got a lock, or has begun a run.
#[inline(always)]
pub(crate) fn hold(what: Identity, taken: Backtrace) {
    if DIAG {
        with_holder(|holder| {
            holder.holds.lock().push(Hold { what, taken });
            if !what.may_sleep {
                holder.is_restless.store(true, Ordering::Relaxed);
            }
        });
    }
}

/// Ends a [`hold`].
#[inline(always)]
pub(crate) fn release(what: Identity) {
    if DIAG {
        with_holder(|holder| {
            let mut holds = holder.holds.lock();
            holds.retain(|hold| hold.what.serial != what.serial);
            if !what.may_sleep && holds.iter().all(|hold| hold.what.may_sleep) {
                holder.is_restless.store(false, Ordering::Relaxed);
                holder.spin.end();
            }
        });
    }
}

/// Runs a task, a callout or a thread, which must end with no lock held.
#[inline(always)]
pub(crate) fn run(what: Identity, work: impl FnOnce()) {
    hold(what, want(what, false));
    work();
    if DIAG {
        assert_none_left(|_| true, || what.describe());
    }
    release(what);
}

/// In diag, stops the stack if this thread has finished a request with a lock held.
pub fn end_request() {
    if DIAG {
        assert_none_left(|_| true, || "a request".into());
    }
}

/// In diag, stops the stack if a driver's method has returned with one of the driver's locks held.
#[inline(always)]
pub fn end_method(name: &str) {
    if DIAG {
        assert_none_left(|lock| lock.is_of_driver, || format!("the method {name}"));
        // A handler may be served for as long as frames come, so each call has its own allowance.
        with_holder(|holder| holder.spin.end());
    }
}

fn assert_none_left(counts: impl Fn(Identity) -> bool, work: impl FnOnce() -> String) {
    let find = |counted| with_holder(|it| it.find(|it| it.is_lock() && counts(it.what) == counted));
    let Some(left) = find(true) else { return };
    // In a trace, this step blames every lock of its thread.
    if find(false).is_none() {
        trace(Action::Rests, None);
    }
    let message = format!("{} ends with {} held", work(), left.what.describe());
    left.cite(Violation::new("lock/still-held", message))
        .fatal()
}

/// How many locks this thread holds. Only diag counts them.
pub(crate) fn locks_held() -> usize {
    with_holder(|it| it.holds.lock().iter().filter(|it| it.is_lock()).count())
}

/// In diag, the task or callout that this thread runs, as in `task "x"`.
pub fn running_job() -> Option<String> {
    let is_job = |hold: &Hold| matches!(hold.what.kind, Kind::Task | Kind::Callout);
    with_holder(|holder| holder.find(is_job)).map(|hold| hold.what.describe())
}

/// In diag, stops the stack if this thread must not sleep. `deed` is as in "sleeps".
#[inline(always)]
pub fn assert_may_sleep(deed: impl FnOnce() -> String) {
    if DIAG
        && with_holder(|holder| holder.is_restless.load(Ordering::Relaxed))
        && let Some(hold) = with_holder(|holder| holder.find(|hold| !hold.what.may_sleep))
    {
        let message = format!(
            "a thread {} {}, where it must not sleep",
            deed(),
            hold.setting()
        );
        hold.cite(Violation::new("lock/sleep-while-held", message).here("may sleep here"))
            .fatal();
    }
}
