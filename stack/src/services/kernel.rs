//! Memory, time, locks and deferred work for a module.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::time::Duration;

use abi::kern::{Callback, Fatal, Level, Services, TRACE_PARAMETERS, TraceClass};
use abi::{Errno, Handle, Str};
use kern::lock::{Class, Lock};
use kern::malloc::MallocType;
use kern::sysctl::{self, Sysctl};
use kern::work::{Callout, Task, Worker};
use kern::{Backtrace, Origin, Violation, fail_point, thread, time};
use parking_lot::Mutex;

use super::{destroy, etap, fail, hand_out, into_handle, object, object_mut, text};
use super::{handled, queues, threads, verdicts};

/// The virtual time that reading the clock costs, so that a loop which only watches it ends.
const CLOCK_READ: Duration = Duration::from_nanos(50);

/// Started on first use. They are not the framework's, which may wait for a driver that drains.
static TASKS: Mutex<Option<Worker>> = Mutex::new(None);
static CALLOUTS: Mutex<Option<Worker>> = Mutex::new(None);

static LOGGED_ERROR: Mutex<Option<(String, Backtrace)>> = Mutex::new(None);
static LAST_NOTICE: Mutex<Option<(String, Backtrace)>> = Mutex::new(None);

pub(super) static SERVICES: Services = Services {
    size: size_of::<Services>(),
    malloc,
    free,
    log,
    fatal,
    trace,
    uptime,
    delay,
    sleep,
    lock_create,
    lock_acquire,
    lock_release,
    lock_assert,
    lock_destroy: destroy::<Lock>,
    task_create,
    task_enqueue,
    task_drain,
    task_destroy: destroy::<Task>,
    callout_create,
    callout_arm,
    callout_stop,
    callout_destroy: destroy::<Callout>,
    tunable,
    sysctl_create,
    sysctl_get,
    sysctl_set,
    sysctl_destroy: destroy::<Sysctl>,
    lock_rank,
    lock_assert_no_other,
    etap_trace_event: etap::trace_event,
    etap_probe: etap::probe,
    etap_trace_thread: etap::trace_thread,
    etap_get_info: etap::get_info,
    etap_mon_reconfig: etap::mon_reconfig,
    malloc_permit: fail::malloc_permit,
    fail_point_create: fail::create,
    fail_point_check: fail::check,
    fail_point_value: fail::value,
    fail_point_destroy: destroy::<fail_point::Declared>,
    fail_spare: fail::spare,
    report: verdicts::report,
    stop: verdicts::stop,
    malloc_type,
    malloc_size,
    shadow_start: verdicts::shadow_start,
    shadow_fault: verdicts::shadow_fault,
    thread_id: threads::id,
    assert_may_sleep: threads::assert_may_sleep,
    lock_try,
    lock_is_held,
    sleep_on: threads::sleep_on,
    wake: threads::wake,
    ticks_follow: threads::ticks_follow,
    queue_create: queues::create,
    queue_block: queues::block,
    queue_drain: queues::drain,
    queue_destroy: destroy::<kern::work::Queue>,
    work_schedule: queues::schedule,
    work_state: queues::state,
    work_drain: queues::drain_work,
    sysctl_handle: handled::publish,
};

/// Ends the threads that run the module's tasks and callouts.
pub fn stop_workers() {
    for slot in [&TASKS, &CALLOUTS] {
        // Dropping it waits, so the lock must be released first.
        let worker = slot.lock().take();
        drop(worker);
    }
}

/// The first error that the driver logged since the last call, or else its last notice.
pub fn take_logged_error() -> Option<(String, Backtrace)> {
    LOGGED_ERROR.lock().take().or(LAST_NOTICE.lock().take())
}

unsafe extern "C" fn malloc(kind: Handle, size: usize, align: usize) -> *mut u8 {
    // SAFETY: the handle is the module's malloc type.
    let kind = unsafe { object::<MallocType>(kind) };
    let memory = Layout::from_size_align(size, align)
        .ok()
        .and_then(|layout| fail_point::spare(|| kind.allocate(layout)).ok());
    memory.map_or(ptr::null_mut(), NonNull::as_ptr)
}

unsafe extern "C" fn free(kind: Handle, memory: *mut u8) {
    if let Some(memory) = NonNull::new(memory) {
        // SAFETY: the handle is the module's malloc type, and the module gives the memory up.
        unsafe { object::<MallocType>(kind).free(memory) };
    }
}

unsafe extern "C" fn malloc_type(name: Str) -> Handle {
    // SAFETY: the name is lent for the call.
    let kind = MallocType::of_module(&unsafe { text(name) });
    ptr::from_ref(kind).cast_mut().cast()
}

extern "C" fn malloc_size(memory: *const u8) -> usize {
    kern::malloc::size_at(memory.addr()).unwrap_or(0)
}

unsafe extern "C" fn log(level: Level, line: Str) {
    // SAFETY: the text is lent for the call.
    let line = unsafe { text(line) };
    kern::log::write(level, &line);
    if level == Level::ERROR {
        let here = Backtrace::capture();
        LOGGED_ERROR
            .lock()
            .get_or_insert_with(|| (line.into(), here));
    } else if level == Level::NOTICE {
        *LAST_NOTICE.lock() = Some((line.into(), Backtrace::capture()));
    }
}

unsafe extern "C" fn fatal(why: Fatal, message: Str, file: Str, line: u32) -> ! {
    // SAFETY: both texts are lent for the call.
    let (message, file) = unsafe { (text(message), text(file).into()) };
    let (check, what, label) = match why {
        Fatal::ASSERTION => ("assert/kassert", "KASSERT failed", "asserted here"),
        _ => ("crash/panic", "the driver panicked", "panicked here"),
    };
    let violation = Violation::new(check, format!("{what}: {message}"));
    if line == 0 {
        violation.here(label).fatal()
    }
    violation
        .at(label, Origin::Line { file, line })
        .here("called from here")
        .fatal()
}

unsafe extern "C" fn trace(
    class: TraceClass,
    event: Str,
    parameters: *const [u64; TRACE_PARAMETERS],
) {
    if kern::DIAG {
        // SAFETY: both are lent for the call.
        unsafe { kern::log::event(class, &text(event), &*parameters) };
    }
}

extern "C" fn uptime() -> u64 {
    thread::spend(CLOCK_READ);
    time::uptime().as_nanos() as u64
}

extern "C" fn delay(nanos: u64) {
    time::delay(Duration::from_nanos(nanos));
}

extern "C" fn sleep(nanos: u64) {
    time::sleep(Duration::from_nanos(nanos));
}

unsafe extern "C" fn lock_create(name: Str, sleepable: bool) -> Handle {
    if fail_point::LOCK.check().is_err() {
        return ptr::null_mut();
    }
    let class = if sleepable {
        Class::Sleepable
    } else {
        Class::Mutex
    };
    // SAFETY: the name is lent for the call.
    into_handle(Lock::of_driver(&unsafe { text(name) }, class))
}

unsafe extern "C" fn lock_acquire(lock: Handle) {
    // SAFETY: the handle is a live lock.
    unsafe { object::<Lock>(lock) }.acquire();
}

unsafe extern "C" fn lock_try(lock: Handle) -> bool {
    // SAFETY: the handle is a live lock.
    unsafe { object::<Lock>(lock) }.try_acquire()
}

unsafe extern "C" fn lock_is_held(lock: Handle) -> bool {
    // SAFETY: the handle is a live lock.
    unsafe { object::<Lock>(lock) }.is_held()
}

unsafe extern "C" fn lock_release(lock: Handle) {
    // SAFETY: the handle is a live lock.
    unsafe { object::<Lock>(lock) }.release();
}

unsafe extern "C" fn lock_assert(lock: Handle, held: bool) {
    // SAFETY: the handle is a live lock.
    unsafe { object::<Lock>(lock) }.assert_held(held);
}

unsafe extern "C" fn lock_rank(lock: Handle, rank: u16) {
    // SAFETY: the handle is a live lock that is not in use yet.
    unsafe { object_mut::<Lock>(lock) }.set_rank(rank);
}

unsafe extern "C" fn lock_assert_no_other(lock: Handle) {
    // SAFETY: the handle is null or a live lock.
    kern::lock::assert_no_other_held(unsafe { lock.cast::<Lock>().as_ref() });
}

/// A module's callback, which the ABI lets run on any thread.
pub(super) struct Foreign(pub Callback);

// SAFETY: as the type says.
unsafe impl Send for Foreign {}
// SAFETY: as the type says.
unsafe impl Sync for Foreign {}

impl Foreign {
    pub fn address(&self) -> usize {
        self.0.argument.addr()
    }

    pub fn run(&self) {
        // SAFETY: it is valid until its task or callout is destroyed, or the workers are stopped.
        unsafe { (self.0.run)(self.0.argument) }
    }
}

fn on_worker<T>(
    slot: &Mutex<Option<Worker>>,
    name: &str,
    point: fail_point::Point,
    make: impl FnOnce(&Worker) -> T,
) -> Handle {
    if point.check().is_err() {
        return ptr::null_mut();
    }
    let mut slot = slot.lock();
    if slot.is_none() {
        *slot = fail_point::spare(|| Worker::new(name)).ok();
    }
    slot.as_ref()
        .map_or(ptr::null_mut(), |worker| into_handle(make(worker)))
}

unsafe extern "C" fn task_create(name: Str, callback: Callback) -> Handle {
    // SAFETY: the name is lent for the call.
    let (name, callback) = (unsafe { text(name) }, Foreign(callback));
    on_worker(&TASKS, "driver tasks", fail_point::TASK, |worker| {
        worker.task_of_driver(&name, callback.address(), move || callback.run())
    })
}

unsafe extern "C" fn task_enqueue(task: Handle) {
    // SAFETY: the handle is a live task.
    unsafe { object::<Task>(task) }.enqueue();
}

unsafe extern "C" fn task_drain(task: Handle) {
    // SAFETY: the handle is a live task.
    unsafe { object::<Task>(task) }.drain();
}

unsafe extern "C" fn callout_create(name: Str, callback: Callback) -> Handle {
    // SAFETY: the name is lent for the call.
    let (name, callback) = (unsafe { text(name) }, Foreign(callback));
    on_worker(
        &CALLOUTS,
        "driver callouts",
        fail_point::CALLOUT,
        |worker| worker.callout_of_driver(&name, callback.address(), move || callback.run()),
    )
}

unsafe extern "C" fn callout_arm(callout: Handle, after: u64, period: u64) {
    let period = (period != 0).then(|| Duration::from_nanos(period));
    // SAFETY: the handle is a live callout.
    unsafe { object::<Callout>(callout) }.arm(Duration::from_nanos(after), period);
}

unsafe extern "C" fn callout_stop(callout: Handle, drain: bool) {
    // SAFETY: the handle is a live callout.
    let callout = unsafe { object::<Callout>(callout) };
    if drain {
        callout.drain()
    } else {
        callout.stop()
    }
}

unsafe extern "C" fn tunable(name: Str, value: *mut i64) -> bool {
    // SAFETY: both are lent for the call.
    unsafe {
        sysctl::tunable(&text(name))
            .map(|found| value.write(found))
            .is_some()
    }
}

unsafe extern "C" fn sysctl_create(
    name: Str,
    value: i64,
    writable: bool,
    out: *mut Handle,
) -> Errno {
    // SAFETY: both are lent for the call.
    unsafe { hand_out(Sysctl::new(&text(name), value, writable), out) }
}

unsafe extern "C" fn sysctl_get(sysctl: Handle) -> i64 {
    // SAFETY: the handle is a live sysctl.
    unsafe { object::<Sysctl>(sysctl) }.get()
}

unsafe extern "C" fn sysctl_set(sysctl: Handle, value: i64) {
    // SAFETY: the handle is a live sysctl.
    unsafe { object::<Sysctl>(sysctl) }.set(value);
}
