//! The host of a driver that owns its rings. It stands where iflib stands for the others.
//!
//! Locks nest in this order: control, sender, then the driver's own.

mod context;
mod driver;
mod interrupts;
mod sender;
mod shape;

use std::sync::{Arc, Weak};
use std::time::Duration;

use abi::iflib::Method;
use control::port::{self, Counters, RingShape};
use kern::lock::{Class, Mutex};
use kern::work::Worker;
use kern::{Errno, fail_point, log, time};
use net::Abilities;

use self::context::{Context, Control};
use self::driver::Driver;
pub use self::driver::Methods;
pub use self::interrupts::Interrupts;
use self::sender::Sender;
use self::shape::Shape;
use crate::services::Port;

/// How many groups a driver is expected to tell from others. The smallest hash tables have 64 bits.
const MULTICAST_FILTERS: u32 = 8;

/// An attached port. Dropping it detaches the driver, whether it is up or not.
pub struct Interface {
    worker: Option<Worker>,
    context: Arc<Context>,
    port: Arc<Port>,
    shape: Shape,
}

impl Interface {
    pub fn attach(methods: Methods, port: &Arc<Port>, sysctl_prefix: &str) -> Result<Self, Errno> {
        let (ifnet, domain) = (&port.ifnet, &port.nic.domain);
        let name = ifnet.name();
        let worker = fail_point::spare(|| Worker::new(&format!("{name} admin")))?;
        let (driver, description) = Driver::attach(methods, port)?;
        domain.cite(busdma::Methods {
            encap: methods.locate(Method::TX_ENCAP),
            refill: methods.locate(Method::RX_REFILL),
            completed: methods.locate(Method::TX_COMPLETED),
            receive: methods.locate(Method::RX_RECEIVE),
            stop: methods.locate(Method::STOP),
        });
        let abilities = Abilities {
            mac: description.mac,
            capabilities: description.capabilities,
            max_mtu: description.max_mtu,
            tso_max_size: description.tso_max_size,
            media: description.media,
            queues: 1,
            interrupt_gap: 0,
        };
        let control = Control {
            settings: abilities.defaults(),
            is_up: false,
            is_suspended: false,
        };
        driver.configure(&control.settings)?;
        fail_point::went_on();

        let shape = Shape::from_tags(&domain.survey()).corrected(sysctl_prefix)?;
        let Shape {
            tx_slots, rx_slots, ..
        } = shape;
        let kind = port.interrupts.plan().0;
        log!(
            INFO,
            "{name}: rings of its own, taken to hold {tx_slots} TX and {rx_slots} RX frames, {kind}"
        );

        let context = Arc::new_cyclic(|context: &Weak<Context>| {
            let on_worker = |method: fn(&Context)| {
                let context = context.clone();
                move || context.upgrade().iter().for_each(|context| method(context))
            };
            Context {
                driver,
                ifnet: ifnet.clone(),
                control: Mutex::new(&format!("{name} control"), Class::Sleepable, control),
                sender: Mutex::new(&format!("{name} sender"), Class::Mutex, Sender::default()),
                link_task: worker.task(&format!("{name} link"), on_worker(Context::check_link)),
                link_timer: worker.callout(&format!("{name} poll"), on_worker(Context::check_link)),
                retry_timer: worker.callout(&format!("{name} retry"), on_worker(Context::feed)),
            }
        });
        ifnet.attach(
            abilities,
            Arc::downgrade(&context) as Weak<dyn net::Methods>,
        );
        Ok(Self {
            worker: Some(worker),
            context,
            port: port.clone(),
            shape,
        })
    }

    pub fn suspend(&mut self) -> Result<(), Errno> {
        self.port.interrupts.hold(false);
        self.context.suspend()?;
        self.port.interrupts.suspend();
        Ok(())
    }

    pub fn is_suspended(&self) -> bool {
        self.context.control.lock().is_suspended
    }

    pub fn resume(&mut self) -> Result<(), Errno> {
        self.port.interrupts.resume()?;
        self.context.resume()
    }

    pub fn hold_interrupts(&self, held: bool) {
        self.port.interrupts.hold(held);
    }

    /// Puts in what the driver counts for itself.
    pub fn count(&self, stacks: Counters) -> Counters {
        let own = self.context.counters();
        Counters {
            input_errors: own.input_errors,
            output_packets: own.output_packets,
            output_errors: own.output_errors,
            collapsed: own.collapsed,
            defragmented: own.defragmented,
            ..stacks
        }
    }

    /// Puts in what depends on the rings.
    pub fn describe(&self, common: port::Interface) -> port::Interface {
        let fixed = |slots| RingShape {
            slots,
            descriptor_size: 0,
            min_slots: slots,
            max_slots: slots,
            multiple: 1,
            set: None,
        };
        let (kind, vectors) = self.port.interrupts.plan();
        port::Interface {
            owns_rings: true,
            tx_max_segments: self.shape.tx_segments,
            tso_max_segments: self.shape.tx_segments,
            address_bits: self.shape.address_bits,
            multicast_filters: MULTICAST_FILTERS,
            interrupts: kind.to_string(),
            // One vector is usually the link's.
            queues: (vectors - 1).max(1),
            max_queues: 1,
            tx: fixed(self.shape.tx_slots),
            rx: fixed(self.shape.rx_slots),
            ..common
        }
    }
}

impl Drop for Interface {
    fn drop(&mut self) {
        self.context.ifnet.detach();
        if self.is_suspended() {
            // The driver has logged a failure, and is detached either way.
            let _ = self.resume();
        }
        self.port.interrupts.hold(false);
        self.worker = None;
        // Calls that entered through the ifnet before it was detached may still hold the context.
        while Arc::strong_count(&self.context) > 1 {
            time::sleep(Duration::from_micros(250));
        }
    }
}
