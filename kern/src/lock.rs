//! Locks that know their owner. In diag, [`witness`] judges them, ETAP times them and the lock
//! tracer sees each step.

// A mutex hands out its value on the strength of its lock.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::census::{Kind, Resource};
use crate::etap::{Gauge, Subsystem};
use crate::lock_trace::{Action, trace};
use crate::witness::{self, Identity, deadlock};
use crate::{Backtrace, DIAG, Monitor, Violation, fail_point, thread};

/// The virtual time that taking or releasing a lock costs. It is spent outside the hold.
pub(crate) const COST: Duration = Duration::from_nanos(20);

const FREE: usize = 0;

/// What a thread may do while it holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It must not sleep, as with FreeBSD's `mtx`.
    Mutex,
    /// It may sleep, as with FreeBSD's `sx`.
    Sleepable,
}

/// A lock that guards no value of its own. It is not recursive.
pub struct Lock {
    /// [`FREE`], or the [`thread::id`] of its owner.
    owner: AtomicUsize,
    waiters: AtomicUsize,
    released: Monitor<()>,
    identity: Identity,
    gauge: Option<Box<Gauge>>,
    resource: Resource,
}

/// In diag, stops the stack if this thread holds any lock but `allowed`.
pub fn assert_no_other_held(allowed: Option<&Lock>) {
    trace(Action::MustHoldNoOther, allowed);
    let excused = usize::from(allowed.is_some_and(Lock::is_held));
    if DIAG && witness::locks_held() > excused {
        match allowed {
            Some(lock) => lock.fail("lock/assertion", "must be the only one held here"),
            None => Violation::new("lock/assertion", "no lock may be held here, and one is")
                .here("here")
                .fatal(),
        }
    }
}

impl Lock {
    /// Makes a free lock of the stack's own.
    pub fn new(name: &str, class: Class) -> Self {
        Self::in_subsystem(Subsystem::Stack, name, class)
    }

    /// Makes a free lock for a module.
    pub fn of_driver(name: &str, class: Class) -> Self {
        Self::in_subsystem(Subsystem::Driver, name, class)
    }

    fn in_subsystem(subsystem: Subsystem, name: &str, class: Class) -> Self {
        let resource = Resource::new(Kind::Lock, name);
        let mut identity = Identity::new(Kind::Lock, &resource);
        identity.is_of_driver = subsystem == Subsystem::Driver;
        identity.may_sleep = class == Class::Sleepable;
        Self {
            owner: AtomicUsize::new(FREE),
            waiters: AtomicUsize::new(0),
            released: Monitor::new(()),
            identity,
            gauge: Gauge::new(subsystem, name),
            resource,
        }
    }

    /// Ranks it, before its first use. Diag checks that ranked locks are taken in
    /// rising order, and the stack's before a module's.
    pub fn set_rank(&mut self, rank: u16) {
        self.identity.rank = Some(rank);
    }

    /// As [`Lock::set_rank`] left it.
    pub fn rank(&self) -> Option<u16> {
        self.identity.rank
    }

    /// Whether a module made it.
    pub fn is_of_driver(&self) -> bool {
        self.identity.is_of_driver
    }

    /// Its name, and where it was made.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    /// Waits for the lock.
    pub fn acquire(&self) {
        if DIAG && self.is_held() {
            trace(Action::Waits, Some(self));
            self.fail(
                "lock/recursion",
                "is taken by the thread that already holds it",
            );
        }
        if self.identity.may_sleep {
            witness::assert_may_sleep(|| {
                format!("takes the sleepable lock {:?}", self.resource.name())
            });
        }
        let here = witness::want(self.identity, false);
        fail_point::LOCK_ACQUIRE.pass();
        thread::spend(COST);
        if !self.take() {
            trace(Action::Waits, Some(self));
            let wait = || {
                self.waiters.fetch_add(1, Ordering::SeqCst);
                let owner = || Some(self.owner.load(Ordering::SeqCst));
                deadlock::wait(
                    (self.identity, &self.resource),
                    &self.released,
                    |()| self.take(),
                    &owner,
                );
                self.waiters.fetch_sub(1, Ordering::SeqCst);
            };
            match self.gauge() {
                Some(gauge) => gauge.time_wait(wait),
                None => wait(),
            }
        }
        self.note_hold(here);
    }

    /// Takes the lock if it is free. That cannot deadlock, so any order will do.
    pub fn try_acquire(&self) -> bool {
        thread::spend(COST);
        let is_taken = self.take();
        if is_taken {
            self.note_hold(DIAG.then(Backtrace::capture).unwrap_or_default());
        }
        is_taken
    }

    fn take(&self) -> bool {
        self.owner
            .compare_exchange(FREE, thread::id(), Ordering::SeqCst, Ordering::SeqCst)
            .is_ok()
    }

    #[inline(always)]
    fn note_hold(&self, here: Backtrace) {
        witness::hold(self.identity, here);
        trace(Action::Takes, Some(self));
        if let Some(gauge) = self.gauge() {
            gauge.begin_hold();
        }
    }

    /// Releases the lock, which this thread holds.
    pub fn release(&self) {
        if DIAG && !self.is_held() {
            trace(Action::Releases, Some(self));
            self.fail(
                "lock/bad-release",
                "is released by a thread that does not hold it",
            );
        }
        if let Some(gauge) = self.gauge() {
            gauge.end_hold();
        }
        trace(Action::Releases, Some(self));
        witness::release(self.identity);
        self.owner.store(FREE, Ordering::SeqCst);
        if self.waiters.load(Ordering::SeqCst) != 0 {
            self.released.update(|()| ());
        }
        if !std::thread::panicking() {
            thread::spend(COST);
        }
    }

    /// Whether this thread holds it.
    pub fn is_held(&self) -> bool {
        self.owner.load(Ordering::Relaxed) == thread::id()
    }

    /// In diag, stops the stack unless [`Lock::is_held`] equals `held`.
    pub fn assert_held(&self, held: bool) {
        let (action, what) = if held {
            (Action::MustHold, "must be held here, and is not")
        } else {
            (Action::MustNotHold, "must not be held here")
        };
        trace(action, Some(self));
        if DIAG && self.is_held() != held {
            self.fail("lock/assertion", what);
        }
    }

    fn gauge(&self) -> Option<&Gauge> {
        self.gauge.as_deref().filter(|_| DIAG)
    }

    #[cold]
    fn fail(&self, check: &'static str, what: &str) -> ! {
        Violation::new(check, format!("lock \"{}\" {what}", self.resource.name()))
            .here("here")
            .at("the lock was made here", self.resource.origin())
            .fatal()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        trace(Action::Destroys, Some(self));
        self.identity.retire();
        if DIAG && *self.owner.get_mut() != FREE && !std::thread::panicking() {
            self.fail("lock/destroyed-while-held", "is destroyed while it is held");
        }
    }
}

/// A value behind a [`Lock`].
pub struct Mutex<T> {
    lock: Lock,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, of which the lock allows one.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// Wraps a value.
    pub fn new(name: &str, class: Class, value: T) -> Self {
        Self {
            lock: Lock::new(name, class),
            value: UnsafeCell::new(value),
        }
    }

    /// Gives it a rank: see [`Lock::set_rank`].
    #[must_use]
    pub fn ranked(mut self, rank: u16) -> Self {
        self.lock.set_rank(rank);
        self
    }

    /// Waits for the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.lock.acquire();
        MutexGuard {
            mutex: self,
            on_this_thread: PhantomData,
        }
    }
}

/// Holds a [`Mutex`] until it is dropped.
pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    on_this_thread: PhantomData<*const ()>,
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.mutex.value.get() }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.mutex.lock.release();
    }
}
