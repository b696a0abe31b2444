//! In diag, which DMA handles a module holds, so that a stale or wrong one is a finding and no crash.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};

use abi::Handle;
use kern::{Backtrace, DIAG, Violation};
use parking_lot::Mutex;

/// How many destroyed objects are remembered.
const REMEMBERED: usize = 256;

static HANDLES: Mutex<Handles> = Mutex::new(Handles {
    live: BTreeMap::new(),
    dead: VecDeque::new(),
});

struct Handles {
    live: BTreeMap<usize, (Kind, Backtrace)>,
    /// Newest first.
    dead: VecDeque<Dead>,
}

struct Dead {
    handle: usize,
    kind: Kind,
    made: Backtrace,
    destroyed: Backtrace,
    /// Keeps the address from becoming another object's.
    _memory: Box<dyn Any + Send>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Tag,
    Map,
    Ring,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Tag => "DMA tag",
            Self::Map => "DMA map",
            Self::Ring => "DMA ring",
        }
    }
}

pub(super) fn made(handle: Handle, kind: Kind) {
    if DIAG {
        let record = (kind, Backtrace::capture());
        HANDLES.lock().live.insert(handle.addr(), record);
    }
}

/// `memory` is what the handle points to, with the object gone.
pub(super) fn destroyed(handle: Handle, memory: impl Any + Send) {
    if !DIAG {
        return;
    }
    let mut handles = HANDLES.lock();
    if let Some((kind, made)) = handles.live.remove(&handle.addr()) {
        handles.dead.truncate(REMEMBERED - 1);
        handles.dead.push_front(Dead {
            handle: handle.addr(),
            kind,
            made,
            destroyed: Backtrace::capture(),
            _memory: Box::new(memory),
        });
    }
}

/// Whether the module made this object and has not destroyed it. If not, that is reported.
#[inline]
pub(super) fn is_live(handle: Handle, kind: Kind) -> bool {
    !DIAG || report(judge(handle, kind, false))
}

/// As [`is_live`], but the ring may also be the framework's.
pub(super) fn is_ring(handle: Handle) -> bool {
    !DIAG || report(judge(handle, Kind::Ring, !handle.is_null()))
}

fn report(violation: Option<Violation>) -> bool {
    violation.map(Violation::report).is_none()
}

fn judge(handle: Handle, kind: Kind, may_be_unknown: bool) -> Option<Violation> {
    let (handles, wanted) = (HANDLES.lock(), kind.name());
    let invalid = |message: String| Violation::new("dma/invalid-handle", message).here("used here");
    if let Some(&(found, made)) = handles.live.get(&handle.addr()) {
        let wrong = || invalid(format!("a {} is used as a {wanted}", found.name()));
        return (found != kind).then(|| wrong().at("made here", made));
    }
    if let Some(dead) = handles.dead.iter().find(|it| it.handle == handle.addr()) {
        let message = format!("a {} is used after it was destroyed", dead.kind.name());
        let violation = invalid(message).at("destroyed here", dead.destroyed);
        return Some(violation.at("made here", dead.made));
    }
    let what = if handle.is_null() {
        "a null handle"
    } else {
        "a handle that is not the driver's own"
    };
    (!may_be_unknown).then(|| invalid(format!("{what} is used as a {wanted}")))
}
