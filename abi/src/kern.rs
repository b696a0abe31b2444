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

/// A task or callout that is a record in a module's own memory, and is known by its address.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Work {
    /// Its function, and the record's address.
    pub callback: Callback,
    /// What findings call it.
    pub name: Str,
}

/// What a queue's thread runs.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueKind(pub u32);

impl QueueKind {
    /// Tasks, which may sleep.
    pub const TASKS: Self = Self(0);
    /// Tasks that must not sleep.
    pub const SOFT_INTERRUPTS: Self = Self(1);
    /// Callouts, which must not sleep.
    pub const CALLOUTS: Self = Self(2);
}

/// What a [`Work`] was doing.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkState {
    /// It was set to run.
    pub is_waiting: bool,
    /// A run had begun.
    pub is_running: bool,
}

/// A sysctl whose value a module's code keeps. The calls may sleep.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Handler {
    /// Gives the value.
    pub read: unsafe extern "C" fn(argument: Handle, value: *mut i64) -> Errno,
    /// Takes a new one, unless it is read-only.
    pub write: Option<unsafe extern "C" fn(argument: Handle, value: i64) -> Errno>,
    /// The argument of both.
    pub argument: Handle,
    /// Whether the module applies the tunable of this name for itself.
    pub is_tunable: bool,
}

/// Where the shadow of address 0 lies. Each of its bytes tells how many of 8 may be used, if not all.
pub const SHADOW_OFFSET: usize = 0x7fff_8000;

/// The severity of a log line, as in syslog.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(pub u32);

impl Level {
    /// An operation failed.
    pub const ERROR: Self = Self(3);
    /// Something is amiss, and work goes on.
    pub const WARNING: Self = Self(4);
    /// From code that does not tell its errors from its news. The last such line explains a failure.
    pub const NOTICE: Self = Self(5);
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
    /// Stops the stack with a message and the position of the statement that failed. Line 0 is the caller's.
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

    /// Has this thread ignore all fail points, or heed them. Returns whether it ignored them before.
    pub fail_spare: extern "C" fn(is_spared: bool) -> bool,
    /// Makes a finding here. `check` is as in `lock/assertion`.
    pub report: unsafe extern "C" fn(check: Str, message: Str),
    /// The same, and stops the stack. With the check `bench/lab`, the module is not to blame.
    pub stop: unsafe extern "C" fn(check: Str, message: Str) -> !,

    /// The malloc type of a name, which lasts for ever.
    pub malloc_type: unsafe extern "C" fn(name: Str) -> Handle,
    /// The size of the live block that starts at an address, or else 0.
    pub malloc_size: extern "C" fn(memory: *const u8) -> usize,
    /// In diag, maps the shadow of all memory at [`SHADOW_OFFSET`], and keeps it true of the stack's blocks.
    pub shadow_start: extern "C" fn(),
    /// Stops the stack for a use of a byte that the shadow forbids.
    pub shadow_fault: extern "C" fn(address: usize, is_write: bool) -> !,

    /// A number for this thread, which is not 0 and which no other live thread has.
    pub thread_id: extern "C" fn() -> usize,
    /// In diag, stops the stack if this thread must not sleep. `deed` is as in "calls malloc".
    pub assert_may_sleep: unsafe extern "C" fn(deed: Str),
    /// Takes a lock if it is free.
    pub lock_try: unsafe extern "C" fn(lock: Handle) -> bool,
    /// Whether this thread holds a lock.
    pub lock_is_held: unsafe extern "C" fn(lock: Handle) -> bool,
    /// Releases a lock, which may be null, and sleeps until a `wake` or for a time, unless that is 0.
    /// Returns whether it was woken. The lock is not taken again.
    pub sleep_on: unsafe extern "C" fn(channel: usize, lock: Handle, time: u64) -> bool,
    /// Wakes the thread that has slept longest on a channel, or all of them.
    pub wake: extern "C" fn(channel: usize, all: bool),
    /// Has a variable follow the uptime in milliseconds, or stop doing so.
    pub ticks_follow: unsafe extern "C" fn(ticks: *mut i32, follows: bool),

    /// Starts a thread for [`Work`]. Returns null when that fails.
    pub queue_create: unsafe extern "C" fn(name: Str, kind: QueueKind) -> Handle,
    /// Has a queue begin no more runs, or go on.
    pub queue_block: unsafe extern "C" fn(queue: Handle, is_blocked: bool),
    /// Waits for the work that is running or due. With `until_idle`, also for what that sets off.
    pub queue_drain: unsafe extern "C" fn(queue: Handle, until_idle: bool),
    /// Waits for a run in progress, and ends the thread. Work that still waits is a leak.
    pub queue_destroy: unsafe extern "C" fn(queue: Handle),
    /// Has work run after a time. An earlier setting stands, unless this `replaces` it.
    pub work_schedule:
        unsafe extern "C" fn(queue: Handle, work: Work, after: u64, replaces: bool) -> WorkState,
    /// Looks at the work at an address, and perhaps keeps it from running.
    pub work_state:
        unsafe extern "C" fn(queue: Handle, address: Handle, cancels: bool) -> WorkState,
    /// Waits until work is neither waiting nor running, and meanwhile perhaps keeps cancelling it.
    pub work_drain: unsafe extern "C" fn(queue: Handle, work: Work, cancels: bool),

    /// Publishes a number that a handler keeps, until `sysctl_destroy`.
    pub sysctl_handle:
        unsafe extern "C" fn(name: Str, handler: Handler, sysctl: *mut Handle) -> Errno,
}
