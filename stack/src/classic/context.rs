//! What stands behind the interface of a driver that owns its rings.

use std::sync::Arc;
use std::time::Duration;

use abi::classic::Counters;
use kern::lock::Mutex;
use kern::work::{Callout, Task};
use kern::{Errno, log, time};
use net::{Filters, Ifnet, Link, Mbuf, Settings, Statistics};

use super::driver::Driver;
use super::sender::Sender;

/// How soon a driver that had no room is offered a packet again.
const RETRY: Duration = Duration::from_micros(200);

/// How often a driver that does not tell of its link is asked.
const LINK_POLL: Duration = Duration::from_millis(250);

const SETTLE: Duration = Duration::from_millis(5);

pub struct Context {
    pub driver: Driver,
    pub ifnet: Arc<Ifnet>,
    /// Keeps control methods apart.
    pub control: Mutex<Control>,
    pub sender: Mutex<Sender>,
    pub link_task: Task,
    pub link_timer: Callout,
    pub retry_timer: Callout,
}

pub struct Control {
    pub settings: Settings,
    pub is_up: bool,
    pub is_suspended: bool,
}

impl Control {
    fn check_awake(&self) -> Result<(), Errno> {
        if self.is_suspended {
            Err(Errno::EBUSY)
        } else {
            Ok(())
        }
    }

    fn is_running(&self) -> bool {
        self.is_up && !self.is_suspended
    }
}

impl Context {
    /// Brings the sender and the link into line with a change.
    fn follow(&self, control: &Control) {
        if control.is_running() {
            let tso_size = self.ifnet.abilities().tso_max_size;
            self.sender.lock().open(&control.settings, tso_size);
        }
        self.read_link(control);
    }

    fn read_link(&self, control: &Control) {
        let (link, will_tell) = match control.is_running() {
            true => self.driver.link(),
            false => (Link::DOWN, true),
        };
        self.ifnet.set_link(link);
        if !will_tell {
            self.link_timer.arm(LINK_POLL, None);
        }
    }

    pub fn check_link(&self) {
        self.read_link(&self.control.lock());
    }

    pub fn feed(&self) {
        if self.sender.lock().feed(&self.driver) {
            self.retry_timer.arm(RETRY, None);
        }
    }

    pub fn counters(&self) -> Counters {
        let _control = self.control.lock();
        let mut counters = self.driver.counters();
        counters.output_errors += self.sender.lock().dropped;
        counters
    }

    pub fn suspend(&self) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.check_awake()?;
        self.sender.lock().close();
        let suspended = self.driver.suspend();
        control.is_suspended = suspended.is_ok();
        self.follow(&control);
        suspended
    }

    pub fn resume(&self) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.is_suspended = false;
        let resumed = self.driver.resume();
        control.is_up &= resumed.is_ok();
        self.follow(&control);
        resumed
    }
}

impl net::Methods for Context {
    fn set_up(&self, up: bool) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.check_awake()?;
        if control.is_up == up {
            return Ok(());
        }
        self.sender.lock().close();
        self.driver.set_up(up)?;
        kern::fail_point::went_on();
        control.is_up = up;
        self.follow(&control);
        Ok(())
    }

    fn transmit(&self, queue: usize, frames: &mut Vec<Mbuf>) -> Result<(), Errno> {
        let (assist, has_link) = (self.driver.assist(), self.ifnet.link().is_up());
        let mut result = Ok(());
        let mut sender = self.sender.lock();
        for frame in frames.drain(..) {
            result = result.and(sender.accept(frame, queue as u32, assist, has_link));
        }
        drop(sender);
        self.feed();
        result
    }

    fn backlog(&self, _: usize) -> usize {
        self.sender.lock().backlog()
    }

    fn configure(&self, settings: &Settings) -> Result<(), Errno> {
        let mut control = self.control.lock();
        control.check_awake()?;
        if control.settings == *settings {
            return Ok(());
        }
        self.sender.lock().close();
        let changed = self.driver.configure(settings);
        if changed.is_ok() {
            kern::fail_point::went_on();
            control.settings = *settings;
        } else {
            // The driver may have stopped half way.
            let restored = (self.driver.set_up(false))
                .and_then(|()| self.driver.configure(&control.settings))
                .and_then(|()| self.driver.set_up(control.is_up));
            if let Err(errno) = restored {
                let name = self.ifnet.name();
                log!(
                    ERROR,
                    "{name}: cannot restart after a refused setting: {errno}"
                );
                control.is_up = false;
            }
        }
        // A driver may hear by an interrupt that the change has dropped its link.
        time::sleep(SETTLE);
        self.follow(&control);
        changed
    }

    fn set_filters(&self, filters: &Filters) -> Result<(), Errno> {
        let control = self.control.lock();
        control.check_awake()?;
        let changed = self.driver.set_filters(filters);
        self.read_link(&control);
        changed
    }

    fn statistics(&self) -> Result<Statistics, Errno> {
        Err(Errno::EOPNOTSUPP)
    }

    fn request_link_check(&self) {
        self.link_task.enqueue();
    }
}
