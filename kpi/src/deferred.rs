//! Work that runs later, on another thread. Dropping it cancels it and waits for a run in progress.

use core::time::Duration;

use abi::kern::Callback;
use abi::{Handle, Str};

use crate::memory::try_box;
use crate::module::{Object, keep_frame, services};
use crate::time::nanos;
use crate::{Errno, Result};

/// The stack's object, and the closure that it calls.
struct Work {
    object: Object,
    closure: Object,
    drop_closure: unsafe fn(Handle),
    destroy: unsafe extern "C" fn(Handle),
}

impl Work {
    #[inline(always)]
    fn new<F: Fn() + Send + Sync + 'static>(
        name: &str,
        closure: F,
        create: unsafe extern "C" fn(Str, Callback) -> Handle,
        destroy: unsafe extern "C" fn(Handle),
    ) -> Result<Self> {
        unsafe extern "C" fn run<F: Fn()>(closure: Handle) {
            // SAFETY: the box is freed only after the object was destroyed.
            unsafe { (*closure.cast::<F>())() };
            keep_frame(());
        }
        /// # Safety
        /// `closure` is a box of an `F`, which is not running and is not used again.
        unsafe fn drop_closure<F>(closure: Handle) {
            // SAFETY: the caller vouches for it.
            drop(unsafe { Box::from_raw(closure.cast::<F>()) });
        }

        let argument: Handle = Box::into_raw(try_box(closure)?).cast();
        // SAFETY: the name outlives the call, and the closure the object.
        let object = unsafe {
            create(
                Str::text(name),
                Callback {
                    run: run::<F>,
                    argument,
                },
            )
        };
        if object.is_null() {
            // SAFETY: no object refers to the closure.
            unsafe { drop_closure::<F>(argument) };
            return Err(Errno::ENOMEM);
        }
        Ok(Self {
            object: Object(object),
            closure: Object(argument),
            drop_closure: drop_closure::<F>,
            destroy,
        })
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        // SAFETY: this is the last use of both, and `destroy` waits until the closure is idle.
        unsafe {
            (self.destroy)(self.object.0);
            (self.drop_closure)(self.closure.0);
        }
    }
}

/// A closure that runs on request, and may sleep.
///
/// ```no_run
/// # fn example(port: kpi::Port) -> kpi::Result<()> {
/// use core::time::Duration;
/// use kpi::{deferred::Task, time};
///
/// let debounce = Task::new("toy link", move || {
///     time::sleep(Duration::from_millis(5));
///     port.request_link_check();
/// })?;
/// // From any context, even an interrupt filter:
/// debounce.enqueue();
/// // Before the chip is let go, and under no lock that the closure takes:
/// debounce.drain();
/// # Ok(()) }
/// ```
pub struct Task(Work);

impl Task {
    /// Makes a task that is not yet waiting to run.
    #[inline(always)]
    pub fn new(name: &str, closure: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let kern = services().kern;
        Work::new(name, closure, kern.task_create, kern.task_destroy).map(Self)
    }

    /// Has the task run soon, unless it is already waiting to.
    #[inline(always)]
    pub fn enqueue(&self) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.task_enqueue)(self.0.object.0) };
        keep_frame(());
    }

    /// Waits until the task is neither waiting nor running.
    #[inline(always)]
    pub fn drain(&self) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.task_drain)(self.0.object.0) };
        keep_frame(());
    }
}

/// A closure that runs at a set time, and must not sleep.
///
/// ```no_run
/// # fn example(registers: kpi::Bar) -> kpi::Result<()> {
/// use core::time::Duration;
/// use kpi::deferred::Callout;
/// # const HEARTBEAT: u32 = 0x40;
///
/// let heartbeat = Callout::new("toy heartbeat", move || registers.write(HEARTBEAT, 1))?;
/// heartbeat.arm_every(Duration::from_secs(1));
/// // In `stop`:
/// heartbeat.drain();
/// # Ok(()) }
/// ```
pub struct Callout(Work);

impl Callout {
    /// Makes a callout that is not armed.
    #[inline(always)]
    pub fn new(name: &str, closure: impl Fn() + Send + Sync + 'static) -> Result<Self> {
        let kern = services().kern;
        Work::new(name, closure, kern.callout_create, kern.callout_destroy).map(Self)
    }

    /// Has it run once, after a time. This replaces an earlier setting.
    #[inline(always)]
    pub fn arm(&self, after: Duration) {
        self.schedule(nanos(after), 0);
    }

    /// Has it run again and again. This replaces an earlier setting.
    #[inline(always)]
    pub fn arm_every(&self, period: Duration) {
        self.schedule(nanos(period), nanos(period).max(1));
    }

    #[inline(always)]
    fn schedule(&self, after: u64, period: u64) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.callout_arm)(self.0.object.0, after, period) };
        keep_frame(());
    }

    /// Disarms it. A run that has begun goes on.
    pub fn stop(&self) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.callout_stop)(self.0.object.0, false) }
    }

    /// Disarms it, and waits for a run that has begun.
    #[inline(always)]
    pub fn drain(&self) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.callout_stop)(self.0.object.0, true) };
        keep_frame(());
    }
}
