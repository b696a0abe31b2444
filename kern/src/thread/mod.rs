//! Threads: the system's, or coroutines inside [`run_seeded`].

// The running thread is found through a raw pointer, which a signal handler can also read.
#![allow(unsafe_code)]

pub(crate) mod scheduler;

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

pub use scheduler::run_seeded;

use crate::census::{Kind, Resource};
use crate::witness::{self, Holder, Identity, deadlock};
use crate::{Backtrace, Errno, Monitor, fail_point, origin, time};

const STACK_SIZE: usize = 512 * 1024;

thread_local! {
    /// Null, or a live `Arc<Thread>`. The scheduler swaps it at each switch, so unlike any other
    /// thread-local it is right for coroutines too.
    static CURRENT: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
    static SYSTEM_THREAD: Adopted = Adopted::new();
}

/// One thread of the stack.
pub struct Thread {
    name: String,
    stack: Range<usize>,
    kind: Backing,
    /// The frame pointer at which it last gave up the CPU.
    parked_frame: AtomicUsize,
    /// What the locks keep for it.
    pub locks: Holder,
    /// Whether it ignores fail points.
    pub(crate) is_spared: AtomicBool,
}

enum Backing {
    System(std::thread::Thread),
    Coroutine(u64),
}

impl Thread {
    fn new(name: &str, stack: Range<usize>, kind: Backing) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            stack,
            kind,
            parked_frame: AtomicUsize::new(0),
            locks: Holder::new(),
            is_spared: AtomicBool::new(false),
        })
    }

    /// What it was spawned as.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The addresses of its stack.
    pub fn stack(&self) -> Range<usize> {
        self.stack.clone()
    }

    /// Ends its present or next [`park`].
    pub(crate) fn unpark(&self) {
        match &self.kind {
            Backing::System(thread) => thread.unpark(),
            Backing::Coroutine(id) => {
                scheduler::with(|scheduler| scheduler.wake(*id))
                    .expect("only its own scheduler wakes a coroutine");
            }
        }
    }
}

/// Owns the record of a system thread.
struct Adopted(Arc<Thread>);

impl Adopted {
    fn new() -> Self {
        let thread = std::thread::current();
        let name = thread.name().unwrap_or("unnamed").to_owned();
        Self(Thread::new(&name, system_stack(), Backing::System(thread)))
    }
}

impl Drop for Adopted {
    fn drop(&mut self) {
        CURRENT.set(std::ptr::null());
    }
}

fn system_stack() -> Range<usize> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after they were initialised.
    unsafe {
        let status = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        assert_eq!(
            status, 0,
            "cannot find this thread's stack; is /proc mounted?"
        );
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    low.addr()..low.addr() + size
}

#[inline]
fn current_pointer() -> *const Thread {
    if CURRENT.get().is_null() {
        CURRENT.set(SYSTEM_THREAD.with(|adopted| Arc::as_ptr(&adopted.0)));
    }
    CURRENT.get()
}

/// Looks at the running thread.
#[inline]
pub fn with_current<R>(look: impl FnOnce(&Thread) -> R) -> R {
    // SAFETY: a thread's record lives as long as it runs.
    look(unsafe { &*current_pointer() })
}

/// Looks at the running thread if it has a record. Safe in a signal handler.
pub fn with_interrupted<R>(look: impl FnOnce(&Thread) -> R) -> Option<R> {
    // SAFETY: a thread's record lives as long as it runs.
    unsafe { CURRENT.get().as_ref() }.map(look)
}

/// A number for the running thread, which is not 0 and which no other live thread has.
#[inline]
pub fn id() -> usize {
    current_pointer().addr()
}

pub(crate) fn current() -> Arc<Thread> {
    let thread = current_pointer();
    // SAFETY: the pointer is that of a live `Arc`, to which this adds an owner.
    unsafe {
        Arc::increment_strong_count(thread);
        Arc::from_raw(thread)
    }
}

/// Whether this thread runs under the seeded scheduler.
#[inline]
pub fn is_seeded() -> bool {
    scheduler::with(|_| ()).is_some()
}

/// Whether the seeded scheduler may switch threads wherever time is spent.
pub fn is_preempted() -> bool {
    scheduler::with(|scheduler| scheduler.preempts.get()).unwrap_or(false)
}

/// Has the seeded scheduler switch only where a thread waits.
pub fn stop_preempting() {
    scheduler::with(|scheduler| scheduler.preempts.set(false));
}

/// Under the seeded scheduler, lets virtual time pass and perhaps another thread run.
#[inline]
pub fn spend(time: Duration) {
    scheduler::with(|scheduler| {
        witness::spin(time);
        scheduler.spend(time);
    });
}

/// Lets any other thread that is ready run first.
pub(crate) fn yield_now() {
    match is_seeded() {
        true => time::wait(Duration::from_micros(1)),
        false => std::thread::yield_now(),
    }
}

/// Blocks until an unpark or the deadline. May return early.
pub(crate) fn park(deadline: Option<Duration>) {
    if scheduler::with(|scheduler| scheduler.park(deadline)).is_none() {
        match deadline {
            Some(deadline) => std::thread::park_timeout(deadline.saturating_sub(time::uptime())),
            None => std::thread::park(),
        }
    }
}

#[inline(always)]
fn note_frame() {
    with_current(|thread| {
        thread
            .parked_frame
            .store(origin::frame_pointer(), Ordering::Relaxed)
    });
}

/// Under the seeded scheduler, a hash of which thread has run when.
pub fn interleaving() -> Option<u64> {
    scheduler::with(scheduler::Scheduler::fingerprint)
}

/// A coroutine that is not running.
pub struct Suspended {
    /// What it was spawned as.
    pub name: String,
    /// Where it stopped.
    pub trace: Backtrace,
    /// Its frame pointer there, or 0 if it has yet to run.
    pub frame: usize,
    /// Whether it waits only for its turn, or for a delay to end.
    pub busy: bool,
}

/// The other threads of the seeded scheduler, oldest first.
pub fn suspended() -> Vec<Suspended> {
    scheduler::with(scheduler::Scheduler::suspended).unwrap_or_default()
}

/// A running thread. Dropping this waits for it to end.
pub struct JoinHandle {
    life: Arc<Monitor<Life>>,
    system: Option<std::thread::JoinHandle<()>>,
    identity: Identity,
    resource: Resource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Unborn,
    /// With its [`id`].
    Running(usize),
    Over,
}

/// Ends a life, even by a panic.
struct Ending(Arc<Monitor<Life>>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.update(|life| *life = Life::Over);
    }
}

/// Starts a thread.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle, Errno> {
    fail_point::THREAD.check()?;
    let resource = Resource::new(Kind::Thread, name);
    let identity = Identity::new(Kind::Thread, &resource);
    let life = Arc::new(Monitor::new(Life::Unborn));
    let own = life.clone();
    let body = move || {
        let ending = Ending(own);
        ending.0.peek(|life| *life = Life::Running(id()));
        witness::run(identity, body);
    };
    let system = if is_seeded() {
        scheduler::with(|scheduler| scheduler.spawn(name, body)).transpose()?;
        None
    } else {
        let builder = std::thread::Builder::new()
            .name(name.to_owned())
            .stack_size(STACK_SIZE);
        Some(builder.spawn(body).map_err(|_| Errno::ENOMEM)?)
    };
    Ok(JoinHandle {
        life,
        system,
        identity,
        resource,
    })
}

impl Drop for JoinHandle {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        witness::want(self.identity, true);
        let runner = || match self.life.peek(|life| *life) {
            Life::Running(id) => Some(id),
            _ => None,
        };
        let is_over = |life: &mut Life| *life == Life::Over;
        deadlock::wait(
            (self.identity, &self.resource),
            &self.life,
            is_over,
            &runner,
        );
        self.identity.retire();
        if let Some(Err(panic)) = self.system.take().map(std::thread::JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
    }
}
