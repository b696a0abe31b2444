//! Stops the stack for the agent that traces it, at the place that a debugger is to show.

// The stop is one instruction.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use control::debug::{Cause, TRAP_MARK, Trap, Trapped};
use control::evidence::{Origin, Violation};
use control::framing;
use kern::{Backtrace, thread, violation};

use crate::evidence;

static TRAP: OnceLock<Trap> = OnceLock::new();

/// How often each chain of calls through a module was recorded.
static PASSES: Mutex<BTreeMap<Vec<u64>, u64>> = Mutex::new(BTreeMap::new());

pub fn install(trap: Trap) {
    TRAP.get_or_init(|| trap);
    Backtrace::on_capture(count_pass);
    violation::on_any(|seen| {
        if TRAP.wait().catches(seen.check, &seen.message) {
            let seen = evidence::violation(seen.clone());
            let passes = passes(&seen);
            stop(Cause::Violation(seen, passes));
        }
    });
}

/// For each of a violation's places.
pub fn passes(violation: &Violation) -> Vec<u64> {
    let count = |(_, origin): &(_, Origin)| match origin {
        Origin::Calls(frames) => counts().get(frames).copied().unwrap_or(0),
        Origin::Line { .. } => 0,
    };
    violation.places.iter().map(count).collect()
}

fn counts() -> MutexGuard<'static, BTreeMap<Vec<u64>, u64>> {
    PASSES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn count_pass(trace: &Backtrace) {
    if !trace.involves_module() {
        return;
    }
    let frames = trace.frames();
    let count = *(counts().entry(frames.into()))
        .and_modify(|count| *count += 1)
        .or_insert(1);
    if matches!(&TRAP.wait().pass, Some((aim, number)) if *number == count && aim == frames) {
        stop(Cause::Pass);
    }
}

/// Does nothing unless the stack is traced.
#[inline(never)]
pub fn stop(cause: Cause) {
    if TRAP.get().is_none() {
        return;
    }
    let others = thread::suspended().into_iter();
    let coroutines = others.map(|it| (it.name, it.frame as u64)).collect();
    let mut bytes = Vec::new();
    if framing::send(&mut bytes, &Trapped { cause, coroutines }).is_ok() {
        // SAFETY: the tracer takes the signal, and the stack ends if the tracer does.
        unsafe {
            std::arch::asm!("int3", "nop", in("rax") TRAP_MARK, in("rdi") bytes.as_ptr(), in("rsi") bytes.len());
        }
    }
}
