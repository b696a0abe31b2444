//! The slow side of a port: up and down, settings, suspend, the link and the watchdog.

use std::sync::atomic::Ordering;
use std::time::Duration;

use abi::iflib::{Method, Requests};
use kern::check::Moment;
use kern::{Errno, Violation, log};
use net::{Filters, Link, Mbuf, Settings, Statistics};

use crate::context::Context;
use crate::tx::TxQueue;

const TICK: Duration = Duration::from_millis(500);

/// A TX queue that finishes nothing for this many ticks is hung.
const WATCHDOG_TICKS: u32 = 6;

/// What every start gives the driver again.
pub(crate) struct Control {
    settings: Settings,
    filters: Filters,
    /// While the port is suspended, whether it was up.
    suspended: Option<bool>,
}

impl Control {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            filters: Filters::default(),
            suspended: None,
        }
    }

    fn check_awake(&self) -> Result<(), Errno> {
        self.suspended.map_or(Ok(()), |_| Err(Errno::EBUSY))
    }
}

impl Context {
    fn start(&self, control: &Control) -> Result<(), Errno> {
        self.ifnet.stopped.end();
        self.driver.announce_filters(&control.filters);
        self.driver.interrupts_disable();
        self.missed_work.store(false, Ordering::SeqCst);
        let started = self.driver.init(&control.settings);
        self.check(Moment::Operation, Some(Method::INIT));
        let started = started.and_then(|()| {
            self.driver.set_filters(&control.filters);
            self.queues
                .iter()
                .try_for_each(|pair| pair.rx.lock().start(&self.driver, &control.settings))
        });
        if started.is_err() {
            self.quiesce();
            return started;
        }
        self.queues
            .iter()
            .for_each(|pair| pair.tx.lock().activate(Some(&control.settings)));
        kern::fail_point::went_on();
        self.running.store(true, Ordering::SeqCst);
        // A late interrupt from before a stop can swallow the one for the first frames.
        self.pass_gates();
        if self.missed_work.load(Ordering::SeqCst) {
            for pair in self.queues.iter() {
                pair.rx.lock().service(&self.driver);
            }
        }
        if !self.is_polled() {
            self.driver.interrupts_enable();
        }
        self.ifnet.set_link(self.driver.link());
        self.timer.arm(TICK, Some(TICK));
        self.check(Moment::Control, None);
        Ok(())
    }

    fn stop(&self) {
        self.running.store(false, Ordering::SeqCst);
        self.timer.stop();
        // A handler that still saw `running` may rearm its vector, so it must end before the masking.
        self.pass_gates();
        self.queues
            .iter()
            .for_each(|pair| pair.tx.lock().activate(None));
        if self.is_polled() {
            self.queues.iter().for_each(|pair| drop(pair.rx.lock()));
        }
        self.driver.interrupts_disable();
        // The last look at the rings before they are emptied.
        self.check(Moment::Control, None);
        self.driver.stopped.begin();
        self.quiesce();
        self.ifnet.stopped.begin();
        self.ifnet.set_link(Link::DOWN);
    }

    fn quiesce(&self) {
        self.driver.stop();
        for pair in self.queues.iter() {
            pair.tx.lock().purge();
            pair.rx.lock().purge();
        }
        self.check(Moment::Control, Some(Method::STOP));
    }

    pub(crate) fn suspend(&self) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.check_awake()?;
        let was_up = self.is_running();
        if was_up {
            self.stop();
        }
        let suspended = self.driver.suspend();
        self.check(Moment::Control, Some(Method::SUSPEND));
        match suspended {
            Ok(()) => control.suspended = Some(was_up),
            Err(_) if was_up => self.restart(&control, "a refused suspend"),
            Err(_) => {}
        }
        suspended
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.control.lock().suspended.is_some()
    }

    /// Wakes the driver of a suspended port, and returns whether the interface was up.
    pub(crate) fn resume(&self) -> Result<bool, Errno> {
        let mut control = self.control.lock();
        let was_up = control.suspended.take().ok_or(Errno::EINVAL)?;
        self.driver.resume()?;
        self.check(Moment::Control, Some(Method::RESUME));
        Ok(was_up)
    }

    /// A start that nobody waits for. If it fails, the interface stays down.
    fn restart(&self, control: &Control, after: &str) {
        if let Err(errno) = self.start(control) {
            log!(
                ERROR,
                "{}: cannot restart after {after}: {errno}",
                self.ifnet.name()
            );
        }
    }

    pub(crate) fn check_link(&self) {
        let control = self.control.lock();
        if !self.is_running() {
            return;
        }
        self.ifnet.set_link(self.driver.link());
        let requests = self.driver.take_requests();
        if requests.contains(Requests::RESET) {
            self.stop();
            self.restart(&control, "a reset that the driver asked for");
        } else if requests.contains(Requests::QUEUES) {
            self.serve_all();
        }
    }

    pub(crate) fn tick(&self) {
        let control = self.control.lock();
        if !self.is_running() {
            return;
        }
        self.driver.tick();
        self.check(Moment::Control, Some(Method::TICK));
        let mut hung = false;
        for (index, pair) in self.queues.iter().enumerate() {
            // Tried again at the next tick.
            let _ = pair.rx.lock().refill(&self.driver);
            let mut tx = pair.tx.lock();
            if tx.tick(&self.driver) >= WATCHDOG_TICKS {
                self.report_hang(index, &tx);
                hung = true;
            }
        }
        if hung {
            self.watchdog_resets.add(1);
            self.driver.watchdog();
            self.stop();
            self.restart(&control, "the watchdog");
        }
    }

    fn report_hang(&self, index: usize, tx: &TxQueue) {
        let (name, free, producer) = (self.ifnet.name(), tx.free_slots(), tx.producer());
        log!(
            WARNING,
            "{name}: Watchdog timeout (TX: {index} desc avail: {free} pidx: {producer}) -- resetting"
        );
        // The first of the ticks may have come right after the frame.
        let seconds = (TICK * (WATCHDOG_TICKS - 1)).as_secs_f32();
        let methods = self.driver.methods;
        let violation = Violation::new(
            "ring/tx-watchdog",
            format!(
                "{} finished no descriptor for {seconds} s with the link up",
                tx.name()
            ),
        )
        .at(
            "this method hands descriptors to the chip",
            methods.locate(Method::TX_FLUSH),
        )
        .at(
            "this method reports them done",
            methods.locate(Method::TX_COMPLETED),
        );
        match &self.driver.watcher {
            Some(watcher) => watcher.explain_stall(index, producer, violation).report(),
            None => violation.report(),
        }
    }
}

impl net::Methods for Context {
    fn set_up(&self, up: bool) -> Result<(), Errno> {
        let control = self.control.lock();
        control.check_awake()?;
        match (self.is_running(), up) {
            (false, true) => self.start(&control)?,
            (true, false) => self.stop(),
            _ => {}
        }
        Ok(())
    }

    fn transmit(&self, queue: usize, frames: &mut Vec<Mbuf>) -> Result<(), Errno> {
        self.pair(queue).tx.lock().transmit(&self.driver, frames)
    }

    fn backlog(&self, queue: usize) -> usize {
        self.pair(queue).tx.lock().backlog()
    }

    fn set_polled(&self, is_polled: bool) -> Result<(), Errno> {
        let control = self.control.lock();
        control.check_awake()?;
        if self.is_polled.swap(is_polled, Ordering::SeqCst) == is_polled || !self.is_running() {
            return Ok(());
        }
        // A handler that has not seen the change may yet rearm its vector.
        self.pass_gates();
        if is_polled {
            self.driver.interrupts_disable();
        } else {
            self.driver.interrupts_enable();
            self.serve_all();
        }
        Ok(())
    }

    fn poll(&self, queue: usize, frames: &mut Vec<Mbuf>) {
        let pair = self.pair(queue);
        let mut rx = pair.rx.lock();
        // A stop passes this lock before it goes on.
        if self.is_running() {
            rx.poll(&self.driver, frames);
        }
        drop(rx);
        if frames.is_empty() {
            pair.tx.lock().service(&self.driver);
        }
    }

    fn configure(&self, settings: &Settings) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.check_awake()?;
        let before = std::mem::replace(&mut control.settings, *settings);
        if !self.is_running() || before == *settings {
            return Ok(());
        }
        self.stop();
        self.start(&control).inspect_err(|_| {
            control.settings = before;
            self.restart(&control, "a refused setting");
        })
    }

    fn set_filters(&self, filters: &Filters) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.check_awake()?;
        control.filters.clone_from(filters);
        if self.is_running() {
            self.driver.set_filters(filters);
            self.check(Moment::Control, Some(Method::SET_FILTERS));
        }
        Ok(())
    }

    fn statistics(&self) -> Result<Statistics, Errno> {
        let control = self.control.lock();
        control.check_awake()?;
        Ok(self.driver.statistics())
    }

    fn request_link_check(&self) {
        self.link_task.enqueue();
    }
}
