//! An attached port, and the service of its interrupts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use abi::iflib::{Causes, Method};
use kern::check::Moment;
use kern::ktr;
use kern::lock::Mutex;
use kern::malloc::KVec;
use kern::sysctl::Sysctl;
use kern::work::{Callout, Task};
use net::Ifnet;

use crate::control::Control;
use crate::driver::Driver;
use crate::rx::RxQueue;
use crate::tx::TxQueue;

pub(crate) struct QueuePair {
    pub(crate) tx: Mutex<TxQueue>,
    pub(crate) rx: Mutex<RxQueue>,
}

pub(crate) struct Context {
    /// Declared before the queues, so that it lets go of their rings before those are freed.
    pub(crate) driver: Driver,
    pub(crate) queues: KVec<QueuePair>,
    pub(crate) ifnet: Arc<Ifnet>,

    /// Keeps control methods apart.
    pub(crate) control: Mutex<Control>,
    /// One for each vector, held while it is served.
    pub(crate) gates: KVec<Mutex<()>>,
    /// Changed only under `control`.
    pub(crate) running: AtomicBool,
    /// Interrupts are off, and the queues are left to whoever polls them. Changed likewise.
    pub(crate) is_polled: AtomicBool,
    /// A handler acknowledged work for the queues while they were not running.
    pub(crate) missed_work: AtomicBool,
    pub(crate) link_task: Task,
    pub(crate) timer: Callout,
    pub(crate) watchdog_resets: Sysctl,
}

impl Context {
    pub(crate) fn is_running(&self) -> bool {
        self.running.load(Ordering::SeqCst)
    }

    pub(crate) fn is_polled(&self) -> bool {
        self.is_polled.load(Ordering::SeqCst)
    }

    /// Queues are counted modulo their number.
    #[inline]
    pub(crate) fn pair(&self, queue: usize) -> &QueuePair {
        let pair = self.queues.get(queue);
        pair.unwrap_or_else(|| &self.queues[queue % self.queues.len()])
    }

    /// Runs the walks that are due after a control method, or after several.
    pub(crate) fn check(&self, moment: Moment, method: Option<Method>) {
        self.driver.check(moment, method, |point| {
            for pair in self.queues.iter() {
                pair.tx.lock().walk(&self.driver, point);
                pair.rx.lock().walk(point);
            }
        });
    }

    /// Waits for the handlers that are running now.
    pub(crate) fn pass_gates(&self) {
        self.gates.iter().for_each(|gate| drop(gate.lock()));
    }

    pub(crate) fn interrupt(&self, vector: usize) {
        let _gate = self.gates[vector].lock();
        let causes = self.driver.interrupt_filter(vector);
        ktr!(INTR, "vector %d: causes %x", vector, causes.bits());
        if !self.is_running() {
            self.missed_work
                .fetch_or(causes.contains(Causes::QUEUES), Ordering::SeqCst);
            return;
        }
        kern::fail_point::IFLIB_INTERRUPT.pass();
        let counters = &self.ifnet.counters;
        if causes.contains(Causes::LINK) {
            counters.link_interrupts.fetch_add(1, Ordering::Relaxed);
            self.link_task.enqueue();
        }
        if self.is_polled() {
            return;
        }
        if causes.contains(Causes::QUEUES) {
            counters.interrupts.fetch_add(1, Ordering::Relaxed);
            // The link's vector has no pair of its own. A chip may report an overrun there.
            let pair = self.driver.served_queue(vector);
            let pairs = self.queues.get(pair..=pair).unwrap_or(&self.queues);
            for pair in pairs {
                self.drain(pair);
            }
        }
        self.driver.interrupt_rearm(vector);
    }

    /// Does what an interrupt on each vector would. The caller holds `control`.
    pub(crate) fn serve_all(&self) {
        self.queues.iter().for_each(|pair| self.drain(pair));
        for (vector, gate) in self.gates.iter().enumerate().filter(|_| !self.is_polled()) {
            let _gate = gate.lock();
            self.driver.interrupt_rearm(vector);
        }
    }

    fn drain(&self, pair: &QueuePair) {
        loop {
            pair.tx.lock().service(&self.driver);
            if !pair.rx.lock().service(&self.driver) || !self.is_running() || self.is_polled() {
                break;
            }
        }
    }
}
