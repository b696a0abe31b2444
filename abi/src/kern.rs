//! Memory, time, locks and deferred work. Times are in nanoseconds.

use crate::etap::{Info, KernReturn, Mark, Mode, Type};
use crate::{Errno, Handle, Slice, Str};

/// A function that a task or callout runs, and its argument. It may run on any thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Callback {
    /// The function.
    pub run: unsafe extern "C" fn(argument: Handle),
    /// Its argument.
    pub argument: Handle,
}

/// The severity of a log line, as in syslog.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(pub u32);

impl Level {
    /// An operation failed.
    pub const ERROR: Self = Self(3);
    /// Something is amiss, and work goes on.
    pub const WARNING: Self = Self(4);
    /// Worth knowing.
    pub const INFO: Self = Self(6);
}

/// Why a module stops the stack.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fatal(pub u32);

impl Fatal {
    /// It panicked.
    pub const PANIC: Self = Self(0);
    /// A KASSERT failed.
    pub const ASSERTION: Self = Self(1);
}

bitflags::bitflags! {
    /// The classes of KTR events, with FreeBSD's values.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct TraceClass: u32 {
        /// Anything else.
        const GEN = 1;
        /// The network layer.
        const NET = 1 << 1;
        /// Drivers.
        const DEV = 1 << 2;
        /// Locks.
        const LOCK = 1 << 3;
        /// Allocations.
        const MALLOC = 1 << 7;
        /// Interrupts.
        const INTR = 1 << 9;
        /// Callouts.
        const CALLOUT = 1 << 25;
        /// DMA.
        const BUSDMA = 1 << 27;
    }
}

/// The most parameters that a KTR event has.
pub const TRACE_PARAMETERS: usize = 4;

/// The kernel's calls.
#[repr(C)]
pub struct Services {
    /// The size of this table.
    pub size: usize,

    /// Allocates memory, charged to a malloc type. Returns null when there is none.
    pub malloc: unsafe extern "C" fn(kind: Handle, size: usize, align: usize) -> *mut u8,
    /// Frees what `malloc` returned for the same type.
    pub free: unsafe extern "C" fn(kind: Handle, memory: *mut u8),

    /// Adds a line to the log.
    pub log: unsafe extern "C" fn(level: Level, line: Str),
    /// Stops the stack with a message and the position of the statement that failed.
    pub fatal: unsafe extern "C" fn(why: Fatal, message: Str, file: Str, line: u32) -> !,
    /// Records a KTR event. `%d` and `%x` in the text stand for the parameters.
    pub trace: unsafe extern "C" fn(
        class: TraceClass,
        text: Str,
        parameters: *const [u64; TRACE_PARAMETERS],
    ),

    /// The time since the stack started.
    pub uptime: extern "C" fn() -> u64,
    /// Waits without sleeping.
    pub delay: extern "C" fn(time: u64),
    /// Sleeps.
    pub sleep: extern "C" fn(time: u64),

    /// Makes a lock. Only a sleepable one may be held while sleeping.
    pub lock_create: unsafe extern "C" fn(name: Str, sleepable: bool) -> Handle,
    /// Takes a lock.
    pub lock_acquire: unsafe extern "C" fn(lock: Handle),
    /// Releases a lock.
    pub lock_release: unsafe extern "C" fn(lock: Handle),
    /// In diag, stops the stack unless this thread's holding the lock equals `held`.
    pub lock_assert: unsafe extern "C" fn(lock: Handle, held: bool),
    /// Destroys a lock that is not held.
    pub lock_destroy: unsafe extern "C" fn(lock: Handle),

    /// Makes a task.
    pub task_create: unsafe extern "C" fn(name: Str, callback: Callback) -> Handle,
    /// Has a task run soon, unless it is already waiting to.
    pub task_enqueue: unsafe extern "C" fn(task: Handle),
    /// Waits until a task is neither waiting nor running.
    pub task_drain: unsafe extern "C" fn(task: Handle),
    /// Cancels a task, waits for a run in progress and destroys it.
    pub task_destroy: unsafe extern "C" fn(task: Handle),

    /// Makes a callout.
    pub callout_create: unsafe extern "C" fn(name: Str, callback: Callback) -> Handle,
    /// Has a callout run after a time, then every `period` unless that is 0.
    pub callout_arm: unsafe extern "C" fn(callout: Handle, after: u64, period: u64),
    /// Disarms a callout. With `drain`, also waits for a run in progress.
    pub callout_stop: unsafe extern "C" fn(callout: Handle, drain: bool),
    /// Drains and destroys a callout.
    pub callout_destroy: unsafe extern "C" fn(callout: Handle),

    /// Reads a tunable. Returns false if it is not set.
    pub tunable: unsafe extern "C" fn(name: Str, value: *mut i64) -> bool,
    /// Publishes a number. A writable one starts from the tunable of its name, if that is set.
    pub sysctl_create:
        unsafe extern "C" fn(name: Str, value: i64, writable: bool, sysctl: *mut Handle) -> Errno,
    /// Reads a published number.
    pub sysctl_get: unsafe extern "C" fn(sysctl: Handle) -> i64,
    /// Changes a published number.
    pub sysctl_set: unsafe extern "C" fn(sysctl: Handle, value: i64),
    /// Withdraws a published number.
    pub sysctl_destroy: unsafe extern "C" fn(sysctl: Handle),

    /// Ranks a lock, before any other use of it. A module's ranked locks are taken in rising order.
    pub lock_rank: unsafe extern "C" fn(lock: Handle, rank: u16),
    /// In diag, stops the stack if this thread holds any lock but this one, which may be null.
    pub lock_assert_no_other: unsafe extern "C" fn(lock: Handle),

    /// Switches the `nargs` named subsystems and events, or all if that is 0. With [`Mode::RESET`],
    /// `nargs` is instead the new interval width, or 0 to keep it.
    pub etap_trace_event: unsafe extern "C" fn(
        mode: Mode,
        kind: Type,
        enable: bool,
        nargs: usize,
        args: *const Str,
    ) -> KernReturn,
    /// Adds a record to the monitored buffer.
    pub etap_probe: unsafe extern "C" fn(name: Str, mark: Mark, data: Slice<u8>) -> KernReturn,
    /// Has the threads of a name traced or not. The empty name is the caller's.
    pub etap_trace_thread: unsafe extern "C" fn(name: Str, enable: bool) -> KernReturn,
    /// Reads the sizes of the tables and buffers.
    pub etap_get_info: unsafe extern "C" fn(info: *mut Info) -> KernReturn,
    /// Empties and resizes the monitored buffer.
    pub etap_mon_reconfig: extern "C" fn(records: usize) -> KernReturn,

    /// Says whether an allocation whose failure the caller handles may go ahead. `malloc` itself
    /// is never failed on purpose.
    pub malloc_permit: extern "C" fn() -> Errno,
    /// Declares `debug.fail_point.NAME`.
    pub fail_point_create: unsafe extern "C" fn(name: Str, point: *mut Handle) -> Errno,
    /// Passes a fail point as a step that can fail.
    pub fail_point_check: unsafe extern "C" fn(point: Handle) -> Errno,
    /// Passes a fail point. Returns true, and gives the argument, if a `return` fires.
    pub fail_point_value: unsafe extern "C" fn(point: Handle, value: *mut i32) -> bool,
    /// Withdraws a fail point.
    pub fail_point_destroy: unsafe extern "C" fn(point: Handle),
}
