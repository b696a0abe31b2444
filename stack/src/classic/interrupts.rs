//! The interrupts that a driver sets up for itself, with a thread for each.

// Handlers are called through the C ABI.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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

#[derive(Default)]
struct Gate {
    is_held: bool,
    /// How many handlers are running.
    inside: usize,
}

#[derive(Default)]
struct State {
    messages: Option<(InterruptKind, u32, Resource)>,
    routines: BTreeMap<u32, Arc<Routine>>,
    servers: BTreeMap<u32, Server>,
    /// While there is a server.
    source: Option<Arc<dyn device::Interrupts>>,
}

struct Routine {
    code: Handler,
    name: String,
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
        // SAFETY: the caller of `set_up` vouches for both until the teardown, which ends this thread.
        self.context.run(|| unsafe {
            if filter.is_none_or(|filter| filter(argument) & RUN_HANDLER != 0)
                && let Some(handler) = handler
            {
                handler(argument);
            }
        });
    }
}

/// Dropping it ends the thread.
struct Server {
    vector: u32,
    is_over: Arc<AtomicBool>,
    gate: Arc<Monitor<Gate>>,
    source: Arc<dyn device::Interrupts>,
    _thread: JoinHandle,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.gate
            .update(|_| self.is_over.store(true, Ordering::SeqCst));
        self.source.raise(self.vector);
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
        if state.messages.is_some() || !state.routines.is_empty() {
            return Err(Errno::ENXIO);
        }
        let resource = Resource::new(Kind::Interrupt, &format!("{kind} messages"));
        state.messages = Some((kind, count, resource));
        Ok(count)
    }

    pub fn release(&self) -> Result<(), Errno> {
        let mut state = self.state.lock();
        if state.messages.is_some() && !state.routines.is_empty() {
            return Err(Errno::EBUSY);
        }
        state.messages.take().map(drop).ok_or(Errno::ENXIO)
    }

    /// # Safety
    /// The handler may be called until [`Interrupts::tear_down`] or [`Interrupts::abandon`].
    pub unsafe fn set_up(&self, vector: u32, code: Handler) -> Result<(), Errno> {
        if vector >= self.plan().1 || self.state.lock().routines.contains_key(&vector) {
            return Err(Errno::EINVAL);
        }
        let name = format!("{} irq{vector}", self.ifnet.name());
        let context = work::Handler::new(&name);
        let routine = Arc::new(Routine {
            code,
            name,
            context,
        });
        fail_point::INTERRUPTS.guard(|| self.serve(vector, routine.clone()))?;
        self.state.lock().routines.insert(vector, routine);
        Ok(())
    }

    pub fn tear_down(&self, vector: u32) -> Result<(), Errno> {
        self.stop_serving(vector);
        let routine = self.state.lock().routines.remove(&vector);
        routine.map(drop).ok_or(Errno::EINVAL)
    }

    fn serve(&self, vector: u32, routine: Arc<Routine>) -> Result<(), Errno> {
        let enabled = self.state.lock().source.clone();
        let source = match enabled {
            Some(source) => source,
            None => {
                let (kind, vectors) = self.plan();
                let source = self
                    .device
                    .enable_interrupts(kind, vectors)
                    .map_err(|error| {
                        Violation::lab_fault(error).report();
                        Errno::ENXIO
                    });
                source?.into()
            }
        };
        let is_over = Arc::new(AtomicBool::new(false));
        let (line, gate, told) = (source.clone(), self.gate.clone(), is_over.clone());
        let (ifnet, name) = (self.ifnet.clone(), routine.name.clone());
        let enter = move |gate: &mut Gate| {
            let goes_on = !told.load(Ordering::SeqCst);
            let enters = goes_on && !gate.is_held;
            gate.inside += usize::from(enters);
            (enters || !goes_on).then_some(enters)
        };
        let body = move || {
            while line.wait(vector) && gate.wait(&enter) {
                fail_point::IFLIB_INTERRUPT.pass();
                ifnet.counters.interrupts.fetch_add(1, Ordering::Relaxed);
                routine.run();
                gate.update(|gate| gate.inside -= 1);
                line.unmask();
            }
        };
        let server = Server {
            _thread: thread::spawn(&name, body)?,
            vector,
            is_over,
            gate: self.gate.clone(),
            source: source.clone(),
        };
        let mut state = self.state.lock();
        state.source = Some(source);
        state.servers.insert(vector, server);
        Ok(())
    }

    fn stop_serving(&self, vector: u32) {
        let mut state = self.state.lock();
        let server = state.servers.remove(&vector);
        let source = state.servers.is_empty().then(|| state.source.take());
        drop(state);
        drop((server, source));
    }

    /// Makes interrupts wait, as a CPU that is busy elsewhere does, or serves them again.
    pub fn hold(&self, held: bool) {
        self.gate.update(|gate| gate.is_held = held);
        // A handler that has passed frames up may have yet to refill its ring.
        if held && !thread::is_seeded() {
            self.gate.wait(|gate| (gate.inside == 0).then_some(()));
        }
    }

    /// Serves none until [`Interrupts::resume`].
    pub fn suspend(&self) {
        let vectors = Vec::from_iter(self.state.lock().servers.keys().copied());
        vectors
            .into_iter()
            .for_each(|vector| self.stop_serving(vector));
        self.hold(false);
    }

    pub fn resume(&self) -> Result<(), Errno> {
        let routines = self.state.lock().routines.clone();
        let mut routines = routines.into_iter();
        fail_point::spare(|| routines.try_for_each(|(vector, routine)| self.serve(vector, routine)))
    }

    /// The driver is gone. What it did not give back never runs again, and stays counted as a leak.
    pub fn abandon(&self) {
        self.suspend();
        let state = std::mem::take(&mut *self.state.lock());
        std::mem::forget((state.messages, state.routines));
    }
}
