//! The seeded scheduler: coroutines on one system thread, in virtual time.
//!
//! Which thread runs next, and when one is preempted, depend only on the seed. Time passes when a
//! thread spends it, and jumps ahead when all threads wait.

// The scheduler and each coroutine's yielder are reached through raw pointers.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::{Backing, CURRENT, STACK_SIZE, Suspended, Thread, note_frame};
use crate::{Backtrace, Errno, ticks};

/// A seed picks one of these as the mean number of chances between two preemptions. Short slices
/// find narrow races, and long ones let a thread get far ahead.
const SLICES: [u32; 3] = [3, 12, 100];

/// A thread that waits no longer than this is taken to be polling.
const POLLING: Duration = Duration::from_millis(100);

thread_local! {
    /// Null, or the scheduler of the `run_seeded` in progress on this system thread.
    static SCHEDULER: Cell<*const Scheduler> = const { Cell::new(std::ptr::null()) };
}

pub(crate) struct Scheduler {
    now: Cell<Duration>,
    /// The running coroutine's.
    yielder: Cell<*const Yielder<(), ()>>,
    /// Whether a thread that spends time may lose the CPU.
    pub(super) preempts: Cell<bool>,
    state: RefCell<State>,
}

struct State {
    random: fastrand::Rng,
    slice: u32,
    next_id: u64,
    running: u64,
    /// A hash of who was run when.
    fingerprint: u64,
    threads: BTreeMap<u64, Slot>,
    ready: Vec<u64>,
    timers: BTreeSet<(Duration, u64)>,
    /// Kept, so that a mount does not pay for fresh pages.
    spare_stacks: Vec<DefaultStack>,
}

struct Slot {
    thread: Arc<Thread>,
    /// Absent while it runs. Never dropped half-run: its destructors might block.
    coroutine: Option<ManuallyDrop<Coroutine<(), (), ()>>>,
    waiting: Waiting,
}

#[derive(Clone, Copy)]
enum Waiting {
    No { woken_early: bool },
    Until(Option<Duration>),
}

#[inline]
pub(crate) fn with<R>(act: impl FnOnce(&Scheduler) -> R) -> Option<R> {
    // SAFETY: `run_seeded` clears the pointer before its scheduler goes.
    unsafe { SCHEDULER.get().as_ref() }.map(act)
}

/// Runs `main` and every thread that it spawns under a seeded scheduler, until `main` returns.
///
/// # Panics
/// If every thread waits with no deadline.
pub fn run_seeded<R: 'static>(seed: u64, main: impl FnOnce() -> R + 'static) -> R {
    struct Restore(*const Scheduler, *const Thread);
    impl Drop for Restore {
        fn drop(&mut self) {
            SCHEDULER.set(self.0);
            CURRENT.set(self.1);
        }
    }

    let mut random = fastrand::Rng::with_seed(seed);
    let scheduler = Scheduler {
        now: Cell::default(),
        yielder: Cell::new(std::ptr::null()),
        preempts: Cell::new(true),
        state: RefCell::new(State {
            slice: SLICES[random.usize(..SLICES.len())],
            random,
            next_id: 0,
            running: 0,
            fingerprint: 0,
            threads: BTreeMap::new(),
            ready: Vec::new(),
            timers: BTreeSet::new(),
            spare_stacks: Vec::new(),
        }),
    };
    let _restore = Restore(SCHEDULER.replace(&scheduler), CURRENT.get());
    let result = Rc::new(Cell::new(None));
    let slot = result.clone();
    scheduler
        .spawn("main", move || slot.set(Some(main())))
        .expect("memory for a stack");
    loop {
        scheduler.run_one();
        if let Some(result) = result.take() {
            return result;
        }
    }
}

impl Scheduler {
    pub(crate) fn now(&self) -> Duration {
        self.now.get()
    }

    fn advance(&self, now: Duration) {
        self.now.set(now);
        ticks::advance(now);
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.state.borrow().fingerprint
    }

    pub(super) fn spawn(&self, name: &str, body: impl FnOnce() + 'static) -> Result<(), Errno> {
        let state = &mut *self.state.borrow_mut();
        let stack = match state.spare_stacks.pop() {
            Some(stack) => stack,
            None => DefaultStack::new(STACK_SIZE).map_err(|_| Errno::ENOMEM)?,
        };
        let id = state.next_id;
        state.next_id += 1;
        let top = stack.base().get();
        let thread = Thread::new(name, top - STACK_SIZE..top, Backing::Coroutine(id));
        let coroutine = Coroutine::with_stack(stack, |yielder, ()| {
            with(|scheduler| scheduler.yielder.set(yielder));
            body();
        });
        let coroutine = Some(ManuallyDrop::new(coroutine));
        let waiting = Waiting::No { woken_early: false };
        state.threads.insert(
            id,
            Slot {
                thread,
                coroutine,
                waiting,
            },
        );
        state.ready.push(id);
        Ok(())
    }

    fn run_one(&self) {
        let (id, mut coroutine) = {
            let state = &mut *self.state.borrow_mut();
            if state.ready.is_empty() {
                let (deadline, _) = state.timers.first().expect("every thread waits for ever");
                self.advance(self.now().max(*deadline));
            }
            state.expire_timers(self.now());
            let id = state
                .ready
                .swap_remove(state.random.usize(..state.ready.len()));
            state.running = id;
            let step = id.rotate_left(48) ^ self.now().as_nanos() as u64;
            state.fingerprint = fastrand::Rng::with_seed(state.fingerprint ^ step).u64(..);
            let slot = state.slot(id);
            CURRENT.set(Arc::as_ptr(&slot.thread));
            (
                id,
                slot.coroutine
                    .take()
                    .expect("a ready thread is not running"),
            )
        };
        let outcome = coroutine.resume(());
        CURRENT.set(std::ptr::null());
        let state = &mut *self.state.borrow_mut();
        match outcome {
            CoroutineResult::Yield(()) => state.slot(id).coroutine = Some(coroutine),
            CoroutineResult::Return(()) => {
                state.threads.remove(&id);
                state
                    .spare_stacks
                    .push(ManuallyDrop::into_inner(coroutine).into_stack());
            }
        }
    }

    #[inline(never)]
    fn switch(&self) {
        note_frame();
        let yielder = self.yielder.get();
        // SAFETY: it is the running coroutine's yielder, which lives as long as that does.
        unsafe { &*yielder }.suspend(());
        self.yielder.set(yielder);
    }

    #[inline(never)]
    pub(super) fn spend(&self, time: Duration) {
        self.advance(self.now() + time);
        {
            let state = &mut *self.state.borrow_mut();
            state.expire_timers(self.now());
            if state.ready.is_empty()
                || !self.preempts.get()
                || state.random.u32(..state.slice) != 0
            {
                return;
            }
            state.ready.push(state.running);
        }
        self.switch();
    }

    pub(super) fn park(&self, deadline: Option<Duration>) {
        {
            let state = &mut *self.state.borrow_mut();
            let id = state.running;
            let waiting = &mut state.slot(id).waiting;
            if let Waiting::No {
                woken_early: early @ true,
            } = waiting
            {
                *early = false;
                return;
            }
            *waiting = Waiting::Until(deadline);
            state.timers.extend(deadline.map(|deadline| (deadline, id)));
        }
        self.switch();
    }

    pub(super) fn wake(&self, id: u64) {
        self.state.borrow_mut().wake(id);
    }

    pub(super) fn suspended(&self) -> Vec<Suspended> {
        let state = self.state.borrow();
        let describe = |slot: &Slot| {
            let frame = slot.thread.parked_frame.load(Ordering::Relaxed);
            Suspended {
                name: slot.thread.name.clone(),
                frame,
                // SAFETY: the slot owns the coroutine, and so its stack.
                trace: unsafe { Backtrace::walk(&[], frame, slot.thread.stack()) },
                busy: match slot.waiting {
                    Waiting::No { .. } => true,
                    Waiting::Until(time) => time.is_some_and(|time| time <= self.now() + POLLING),
                },
            }
        };
        state
            .threads
            .values()
            .filter(|slot| slot.coroutine.is_some())
            .map(describe)
            .collect()
    }
}

impl State {
    fn slot(&mut self, id: u64) -> &mut Slot {
        self.threads.get_mut(&id).expect("the thread has not ended")
    }

    fn wake(&mut self, id: u64) {
        let Some(slot) = self.threads.get_mut(&id) else {
            return;
        };
        let woken_early = matches!(slot.waiting, Waiting::No { .. });
        if let Waiting::Until(deadline) = slot.waiting {
            self.ready.push(id);
            if let Some(deadline) = deadline {
                self.timers.remove(&(deadline, id));
            }
        }
        slot.waiting = Waiting::No { woken_early };
    }

    fn expire_timers(&mut self, now: Duration) {
        while let Some(&(deadline, id)) = self.timers.first()
            && deadline <= now
        {
            self.wake(id);
        }
    }
}
