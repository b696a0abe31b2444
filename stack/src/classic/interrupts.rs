//! The interrupts that a driver sets up for itself, with a thread for each.

// Handlers are called through the C ABI.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use abi::classic::{Handler, RUN_HANDLER};
use device::{Device, InterruptKind};
use kern::census::{Kind, Resource};
use kern::thread::{self, JoinHandle};
use kern::{Errno, Monitor, Violation, fail_point, work};
use net::Ifnet;
use parking_lot::Mutex;

/// The most messages that a driver gets.
const MAX_MESSAGES: u32 = 64;

pub struct Interrupts {
    device: Arc<dyn Device>,
    ifnet: Arc<Ifnet>,
    gate: Arc<Monitor<Gate>>,
    /// Never locked while a thread starts or ends, or the device is called.
    state: Mutex<State>,
}

/// What the threads look at after each interrupt.
#[derive(Default)]
struct Gate {
    routines: BTreeMap<u32, Arc<Routine>>,
    /// The vectors whose routines are running.
    inside: BTreeSet<u32>,
    is_held: bool,
    is_closing: bool,
}

#[derive(Default)]
struct State {
    messages: Option<(InterruptKind, u32, Resource)>,
    /// A thread that waits for a vector cannot be called away, so all last as long as any routine.
    threads: BTreeMap<u32, JoinHandle>,
    source: Option<Arc<dyn device::Interrupts>>,
}

struct Routine {
    code: Handler,
    context: work::Handler,
}

// SAFETY: the ABI lets any thread call a handler.
unsafe impl Send for Routine {}
// SAFETY: as above.
unsafe impl Sync for Routine {}

impl Routine {
    fn run(&self) {
        let Handler {
            filter,
            handler,
            argument,
        } = self.code;
        // SAFETY: the caller of `set_up` vouches for both until the teardown, which waits for this.
        self.context.run(|| unsafe {
            if filter.is_none_or(|filter| filter(argument) & RUN_HANDLER != 0)
                && let Some(handler) = handler
            {
                handler(argument);
            }
        });
    }
}

impl Gate {
    /// Gives nothing while a thread must wait, and then its routine if it has one.
    fn enter(&mut self, vector: u32) -> Option<Option<Arc<Routine>>> {
        let routine = self.routines.get(&vector).filter(|_| !self.is_closing);
        if routine.is_some() && self.is_held {
            return None;
        }
        self.inside.extend(routine.map(|_| vector));
        Some(routine.cloned())
    }
}

impl Interrupts {
    pub fn new(device: Arc<dyn Device>, ifnet: Arc<Ifnet>) -> Self {
        Self {
            device,
            ifnet,
            gate: Arc::default(),
            state: Mutex::default(),
        }
    }

    /// The kind in use, and how many vectors it has.
    pub fn plan(&self) -> (InterruptKind, u32) {
        let state = self.state.lock();
        let messages = state.messages.as_ref();
        messages.map_or((InterruptKind::Intx, 1), |&(kind, count, _)| (kind, count))
    }

    /// Reserves up to `wanted` messages, and returns how many.
    pub fn reserve(&self, kind: InterruptKind, wanted: u32) -> Result<u32, Errno> {
        let (tunable, is_msi) = match kind {
            InterruptKind::Msi => ("hw.pci.enable_msi", true),
            _ => ("hw.pci.enable_msix", false),
        };
        if wanted == 0 || is_msi && !wanted.is_power_of_two() {
            return Err(Errno::EINVAL);
        }
        let count = wanted
            .min(self.device.interrupt_vectors(kind))
            .min(MAX_MESSAGES);
        if count == 0 || kern::sysctl::tunable(tunable) == Some(0) {
            return Err(Errno::ENXIO);
        }
        fail_point::INTERRUPTS.check()?;
        let mut state = self.state.lock();
        if state.messages.is_some() || state.source.is_some() {
            return Err(Errno::ENXIO);
        }
        let resource = Resource::new(Kind::Interrupt, &format!("{kind} messages"));
        state.messages = Some((kind, count, resource));
        Ok(count)
    }

    pub fn release(&self) -> Result<(), Errno> {
        let mut state = self.state.lock();
        if state.messages.is_some() && state.source.is_some() {
            return Err(Errno::EBUSY);
        }
        state.messages.take().map(drop).ok_or(Errno::ENXIO)
    }

    /// # Safety
    /// The handler may be called until [`Interrupts::tear_down`] or [`Interrupts::abandon`].
    pub unsafe fn set_up(&self, vector: u32, code: Handler) -> Result<(), Errno> {
        if vector >= self.plan().1 || self.vectors().contains(&vector) {
            return Err(Errno::EINVAL);
        }
        let context = work::Handler::new(&self.name(vector));
        let routine = Arc::new(Routine { code, context });
        self.gate.peek(|gate| gate.routines.insert(vector, routine));
        let served = fail_point::INTERRUPTS.guard(|| self.serve(vector));
        served.or_else(|errno| self.tear_down(vector).and(Err(errno)))
    }

    pub fn tear_down(&self, vector: u32) -> Result<(), Errno> {
        let routine = self.gate.update(|gate| gate.routines.remove(&vector));
        self.gate
            .wait(|gate| (!gate.inside.contains(&vector)).then_some(()));
        if self.vectors().is_empty() {
            self.suspend();
        }
        routine.map(drop).ok_or(Errno::EINVAL)
    }

    fn name(&self, vector: u32) -> String {
        format!("{} irq{vector}", self.ifnet.name())
    }

    /// Those that have a routine.
    fn vectors(&self) -> Vec<u32> {
        self.gate
            .peek(|gate| gate.routines.keys().copied().collect())
    }

    fn source(&self) -> Result<Arc<dyn device::Interrupts>, Errno> {
        if let Some(source) = &self.state.lock().source {
            return Ok(source.clone());
        }
        let (kind, vectors) = self.plan();
        let source = self
            .device
            .enable_interrupts(kind, vectors)
            .map_err(|error| {
                Violation::lab_fault(error).report();
                Errno::ENXIO
            })?;
        Ok(self.state.lock().source.insert(source.into()).clone())
    }

    fn serve(&self, vector: u32) -> Result<(), Errno> {
        if self.state.lock().threads.contains_key(&vector) {
            return Ok(());
        }
        let (source, gate, ifnet) = (self.source()?, self.gate.clone(), self.ifnet.clone());
        let thread = thread::spawn(&self.name(vector), move || {
            while source.wait(vector) {
                if let Some(routine) = gate.wait(|gate| gate.enter(vector)) {
                    fail_point::IFLIB_INTERRUPT.pass();
                    ifnet.counters.interrupts.fetch_add(1, Ordering::Relaxed);
                    routine.run();
                    drop(routine);
                    gate.update(|gate| gate.inside.remove(&vector));
                    source.unmask();
                }
            }
        })?;
        self.state.lock().threads.insert(vector, thread);
        Ok(())
    }

    /// Makes interrupts wait, as a CPU that is busy elsewhere does, or serves them again.
    pub fn hold(&self, held: bool) {
        self.gate.update(|gate| gate.is_held = held);
        // A handler that has passed frames up may have yet to refill its ring.
        if held && !thread::is_seeded() {
            self.gate.wait(|gate| gate.inside.is_empty().then_some(()));
        }
    }

    /// Ends the threads, and disables the interrupts until [`Interrupts::resume`].
    pub fn suspend(&self) {
        let mut state = self.state.lock();
        let (threads, source) = (std::mem::take(&mut state.threads), state.source.take());
        drop(state);
        self.gate.update(|gate| gate.is_closing = true);
        source.iter().for_each(|source| source.close());
        drop(threads);
        self.gate
            .peek(|gate| (gate.is_closing, gate.is_held) = (false, false));
    }

    pub fn resume(&self) -> Result<(), Errno> {
        fail_point::spare(|| self.vectors().into_iter().try_for_each(|it| self.serve(it)))
    }

    /// The driver is gone. What it did not give back never runs again, and stays counted as a leak.
    pub fn abandon(&self) {
        self.suspend();
        let routines = self.gate.peek(|gate| std::mem::take(&mut gate.routines));
        std::mem::forget((routines, self.state.lock().messages.take()));
    }
}
