//! Failing one chosen call, so that a sweep can try each in turn.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::Reason;
use crate::{Backtrace, Errno};

static SHOT: Mutex<Option<Shot>> = Mutex::new(None);
static ON_FAILURE: OnceLock<fn(String, Backtrace)> = OnceLock::new();

/// A call that can fail. Calls are alike if they have the same callers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    /// The name of its point.
    pub point: String,
    /// As [`Backtrace::frames`] gives them.
    pub callers: Vec<u64>,
}

/// Which call is to fail, on any thread. Numbers count from 1.
#[derive(Clone, Debug)]
pub enum Aim {
    /// This one of all.
    Nth(u64),
    /// This one of those that are like a call.
    NthLike(Call, u64),
    /// The first that is like none of these.
    FirstUnlike(Vec<Call>),
}

/// What happened while an aim was taken.
#[derive(Clone, Debug, Default)]
pub struct Aimed {
    /// The call that was hit.
    pub failed: Option<Call>,
    /// The first [`went_on`] after that.
    pub went_on: Option<Backtrace>,
    /// How often each call was made, up to the one that was hit.
    pub calls: BTreeMap<Call, u64>,
}

struct Shot {
    aim: Aim,
    is_lasting: bool,
    passed: u64,
    so_far: Aimed,
}

/// Has one call fail. If `is_lasting`, all that follow it fail too, until [`disarm`].
pub fn aim(aim: Aim, is_lasting: bool) {
    *SHOT.lock() = Some(Shot {
        aim,
        is_lasting,
        passed: 0,
        so_far: Aimed::default(),
    });
    Reason::Aimed.set(true);
}

/// Ends an [`aim`].
pub fn disarm() -> Aimed {
    Reason::Aimed.set(false);
    let shot = SHOT.lock().take();
    shot.map(|shot| shot.so_far).unwrap_or_default()
}

/// Runs `work`, during which the `nth` call that can fail does. Also returns whether it came to that.
pub fn fail_nth<R>(nth: u64, work: impl FnOnce() -> R) -> (R, bool) {
    aim(Aim::Nth(nth), false);
    (work(), disarm().failed.is_some())
}

/// Sets who is told at once of a call that is hit, in case the stack does not survive it.
pub fn on_failure(tell: fn(String, Backtrace)) {
    ON_FAILURE.get_or_init(|| tell);
}

/// Marks the place at which an operation takes itself to have succeeded.
#[inline(always)]
pub fn went_on() {
    if Reason::Aimed.holds()
        && let Some(Shot { so_far, .. }) = &mut *SHOT.lock()
        && so_far.failed.is_some()
    {
        so_far.went_on.get_or_insert(Backtrace::capture());
    }
}

/// Counts a call, and returns whether it is to fail.
pub(super) fn fails(point: &str, errno: Errno) -> bool {
    let Some(shot) = &mut *SHOT.lock() else {
        return false;
    };
    if shot.so_far.failed.is_some() {
        return shot.is_lasting;
    }
    let here = Backtrace::capture();
    let call = Call {
        point: point.into(),
        callers: here.frames().into(),
    };
    let alike = shot.so_far.calls.entry(call.clone()).or_default();
    *alike += 1;
    shot.passed += 1;
    let is_hit = match &shot.aim {
        Aim::Nth(nth) => shot.passed == *nth,
        Aim::NthLike(like, nth) => alike == nth && call == *like,
        Aim::FirstUnlike(known) => *alike == 1 && !known.contains(&call),
    };
    if is_hit {
        let turn = match *alike {
            1 => String::new(),
            nth => format!(", at its turn {nth}"),
        };
        let others = if shot.is_lasting {
            ", and so do all later calls"
        } else {
            ""
        };
        let what = format!("a {point} call fails with {errno}{turn}{others}");
        ON_FAILURE.get().inspect(|tell| tell(what, here));
        shot.so_far.failed = Some(call);
    }
    is_hit
}
