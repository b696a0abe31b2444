//! Threads that wait for each other, found as soon as the last of them has begun to.

// A waiter lends its question to the other threads for as long as it waits.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::order::titled;
use super::{Identity, label};
use crate::census::{Kind, Resource};
use crate::thread::{self, Thread};
use crate::{Backtrace, Monitor, Violation, time};

/// Shorter waits, which are nearly all, cost nothing here.
const GRACE: Duration = Duration::from_millis(10);

/// With more, the violation might not fit the journal.
const MAX_PLACES: usize = 6;

/// By [`thread::id`]. A thread in here lets go of nothing until it has left.
static WAITERS: Mutex<BTreeMap<usize, Waiter>> = Mutex::new(BTreeMap::new());

/// Gives the [`thread::id`] of the thread that must go on for a wait to end.
type Blocker<'a> = &'a (dyn Fn() -> Option<usize> + Sync);

struct Waiter {
    thread: Arc<Thread>,
    awaited: Identity,
    title: String,
    place: Backtrace,
    /// Invariant: it lives as long as this record.
    blocker: Blocker<'static>,
}

struct Leave;

impl Drop for Leave {
    fn drop(&mut self) {
        WAITERS.lock().remove(&thread::id());
    }
}

/// As [`Monitor::wait`], for a lock or for work. Stops the stack if the wait can never end.
#[inline(always)]
pub(crate) fn wait<T>(
    (awaited, resource): (Identity, &Resource),
    monitor: &Monitor<T>,
    mut is_over: impl FnMut(&mut T) -> bool,
    blocker: Blocker<'_>,
) {
    let mut ready = |value: &mut T| is_over(value).then_some(());
    if (monitor.wait_until(Some(time::after(GRACE)), &mut ready)).is_some() {
        return;
    }
    let waiter = Waiter {
        thread: thread::current(),
        awaited,
        title: titled(awaited.kind, &resource.name()),
        place: Backtrace::capture(),
        // SAFETY: `_leave` removes the record before this call ends.
        blocker: unsafe { std::mem::transmute::<Blocker<'_>, Blocker<'static>>(blocker) },
    };
    let _leave = Leave;
    match enter(waiter) {
        Some(deadlock) => deadlock.fatal(),
        None => monitor.wait(ready),
    }
}

fn enter(waiter: Waiter) -> Option<Violation> {
    let (mut waiters, me) = (WAITERS.lock(), thread::id());
    waiters.insert(me, waiter);
    let mut cycle = vec![&waiters[&me]];
    while let next = (cycle.last()?.blocker)()?
        && next != me
    {
        // A waiter that has just got its lock seems to wait for itself.
        cycle.push(waiters.get(&next).filter(|_| cycle.len() < waiters.len())?);
    }
    Some(describe(&cycle))
}

fn describe(cycle: &[&Waiter]) -> Violation {
    let name = |waiter: &Waiter| titled(Kind::Thread, waiter.thread.name());
    let holders = cycle.iter().cycle().skip(1);
    let (mut steps, mut waits, mut holds) = (Vec::new(), Vec::new(), Vec::new());
    for (waiter, holder) in cycle.iter().zip(holders) {
        let (title, holders_name) = (&waiter.title, name(holder));
        steps.push(match waiter.awaited.kind {
            Kind::Lock => format!("waits for {title}, held by {holders_name}"),
            Kind::Thread => format!("waits for the end of {title}"),
            _ => format!("waits for {title}, run by {holders_name}"),
        });
        let text = format!("{} waits here for {title}", name(waiter));
        waits.push((text, waiter.place));
        let is_awaited = |it: &super::Hold| it.is_lock() && it.what.serial == waiter.awaited.serial;
        let hold = holder.thread.locks.find(is_awaited);
        holds.extend(hold.map(|it| (format!("{holders_name} took {title} here"), it.taken)));
    }
    let check = match cycle {
        [only] if only.awaited.kind == Kind::Lock => "lock/recursion",
        _ => "lock/deadlock",
    };
    let message = format!("{} {}", name(cycle[0]), steps.join(", which "));
    let places = waits.into_iter().chain(holds).take(MAX_PLACES);
    places.fold(Violation::new(check, message), |it, (text, place)| {
        it.at(label(text), place)
    })
}
