//! Locks of a driver's own. The framework's locks already cover the methods of a driver.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use abi::{Handle, Str};

use crate::module::{Object, keep_frame, services};
use crate::{Errno, Result};

/// In diag, stops the stack if this thread holds any lock.
///
/// The framework's count too, so this suits tasks and callouts, and no method of a driver.
///
/// ```no_run
/// # fn example() -> kpi::Result<()> {
/// use kpi::{deferred::Task, lock};
///
/// let task = Task::new("toy reset", || lock::assert_none_held())?;
/// # Ok(()) }
/// ```
#[inline(always)]
pub fn assert_none_held() {
    // SAFETY: the handle may be null.
    unsafe { assert_no_other(core::ptr::null_mut()) }
}

/// # Safety
/// The handle is null or a live lock.
#[inline(always)]
unsafe fn assert_no_other(lock: Handle) {
    if crate::DIAG {
        // SAFETY: the caller vouches for the handle.
        unsafe { (services().kern.lock_assert_no_other)(lock) };
        keep_frame(());
    }
}

/// A value that one thread uses at a time. It is not recursive.
///
/// ```no_run
/// # fn example() -> kpi::Result<()> {
/// use kpi::lock::Mutex;
///
/// let phy = Mutex::sleepable("toy phy", ())?.ranked(1);
/// let counts = Mutex::new("toy counts", 0_u64)?.ranked(2);
///
/// let _bus = phy.lock();
/// *counts.lock() += 1;
/// phy.assert_held();
/// counts.assert_not_held();
/// # Ok(()) }
/// ```
pub struct Mutex<T> {
    lock: Object,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, of which the lock allows one.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// A lock under which a thread must not sleep, like FreeBSD's `mtx`.
    #[inline(always)]
    pub fn new(name: &str, value: T) -> Result<Self> {
        Self::create(name, false, value)
    }

    /// A lock under which a thread may sleep, like FreeBSD's `sx`.
    #[inline(always)]
    pub fn sleepable(name: &str, value: T) -> Result<Self> {
        Self::create(name, true, value)
    }

    #[inline(always)]
    fn create(name: &str, sleepable: bool, value: T) -> Result<Self> {
        // SAFETY: the name outlives the call.
        let lock = unsafe { (services().kern.lock_create)(Str::text(name), sleepable) };
        if lock.is_null() {
            return Err(Errno::ENOMEM);
        }
        Ok(Self {
            lock: Object(lock),
            value: UnsafeCell::new(value),
        })
    }

    /// Ranks a new lock. Diag reports a ranked lock that is taken under one whose rank
    /// is not lower.
    #[must_use]
    pub fn ranked(self, rank: u16) -> Self {
        // SAFETY: the handle is live, and no one else can be using it.
        unsafe { (services().kern.lock_rank)(self.lock.0, rank) };
        self
    }

    /// Waits for the lock.
    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.lock_acquire)(self.lock.0) };
        keep_frame(MutexGuard {
            mutex: self,
            on_this_thread: PhantomData,
        })
    }

    /// In diag, stops the stack unless this thread holds the lock.
    #[inline(always)]
    pub fn assert_held(&self) {
        self.assert(true);
    }

    /// In diag, stops the stack if this thread holds the lock.
    #[inline(always)]
    pub fn assert_not_held(&self) {
        self.assert(false);
    }

    /// As [`assert_none_held`], but this lock may be held.
    #[inline(always)]
    pub fn assert_no_other_held(&self) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { assert_no_other(self.lock.0) }
    }

    #[inline(always)]
    fn assert(&self, held: bool) {
        if crate::DIAG {
            // SAFETY: the handle lives as long as `self`.
            unsafe { (services().kern.lock_assert)(self.lock.0, held) };
            keep_frame(());
        }
    }
}

impl<T> Drop for Mutex<T> {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { (services().kern.lock_destroy)(self.lock.0) };
        keep_frame(());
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
        // SAFETY: the guard shows that this thread holds the lock.
        unsafe { (services().kern.lock_release)(self.mutex.lock.0) };
        keep_frame(());
    }
}
