//! The two ways to stand behind an interface: on iflib, or with rings of the driver's own.

use std::sync::Arc;

use abi::iflib::{Method, QueueSet, RingSizes};
use control::port::{Counters, Interface, RingShape, SetShape};
use device::Device;
use iflib::{Attachment, Layout};
use kern::{Backtrace, Errno};

use crate::classic;
use crate::services::Port;

/// A module's method table.
#[derive(Clone, Copy)]
pub enum Methods {
    Iflib(iflib::Methods),
    Classic(classic::Methods),
}

/// An attached driver. Dropping it detaches it.
pub enum Framework {
    Iflib(Box<iflib::Interface>),
    Classic(classic::Interface),
}

/// Does what both kinds do alike.
macro_rules! either {
    ($value:ident, $it:ident => $body:expr) => {
        match $value {
            Self::Iflib($it) => $body,
            Self::Classic($it) => $body,
        }
    };
}

impl Methods {
    /// Where the driver's author wrote a method.
    pub fn locate(self, method: Method) -> Backtrace {
        either!(self, it => it.locate(method))
    }
}

impl Framework {
    pub fn attach(methods: Methods, port: &Arc<Port>, sysctl_prefix: &str) -> Result<Self, Errno> {
        Ok(match methods {
            Methods::Classic(methods) => {
                Self::Classic(classic::Interface::attach(methods, port, sysctl_prefix)?)
            }
            Methods::Iflib(methods) => {
                Self::Iflib(Box::new(iflib::Interface::attach(&Attachment {
                    methods,
                    port: Arc::as_ptr(port).cast_mut().cast(),
                    device: &*port.nic.device,
                    domain: &port.nic.domain,
                    ifnet: &port.ifnet,
                    sysctl_prefix,
                    watcher: port.nic.watch.clone().map(|watch| watch as _),
                })?))
            }
        })
    }

    pub fn suspend(&mut self) -> Result<(), Errno> {
        either!(self, it => it.suspend())
    }

    pub fn is_suspended(&self) -> bool {
        either!(self, it => it.is_suspended())
    }

    pub fn resume(&mut self, device: &dyn Device) -> Result<(), Errno> {
        match self {
            Self::Iflib(it) => it.resume(device),
            Self::Classic(it) => it.resume(),
        }
    }

    pub fn hold_interrupts(&self, held: bool) {
        either!(self, it => it.hold_interrupts(held));
    }

    /// Completes what the interface has counted.
    pub fn count(&self, counters: Counters) -> Counters {
        match self {
            Self::Iflib(_) => counters,
            Self::Classic(it) => it.count(counters),
        }
    }

    /// Puts in what depends on the rings.
    pub fn describe(&self, common: Interface) -> Interface {
        match self {
            Self::Iflib(it) => describe(it.layout(), common),
            Self::Classic(it) => it.describe(common),
        }
    }
}

fn describe(layout: &Layout, common: Interface) -> Interface {
    let shape = |set: &QueueSet, sizes: RingSizes| RingShape {
        slots: set.buffered_rings()[0].slots,
        descriptor_size: set.buffered_rings()[0].descriptor_size,
        min_slots: sizes.min,
        max_slots: sizes.max,
        multiple: sizes.multiple,
        set: layout.has_own_details.then(|| SetShape {
            rings: set.count,
            pages: (set.rings().iter())
                .map(|it| it.bytes.div_ceil(device::PAGE_SIZE as u32))
                .sum(),
            buffers: set.buffered_rings().iter().map(|it| it.slots - 1).sum(),
        }),
    };
    let Layout { config, plan, .. } = layout;
    Interface {
        tx_max_segments: config.tx_max_segments,
        tso_max_segments: config.tso_max_segments,
        address_bits: config.address_bits,
        unicast_filters: config.unicast_filters,
        multicast_filters: config.multicast_filters,
        uncounted: config.uncounted,
        interrupts: layout.interrupts.to_string(),
        queues: plan.queues,
        max_queues: config.max_queues,
        tx: shape(&layout.details.tx, config.tx_sizes),
        rx: shape(&layout.details.rx, config.rx_sizes),
        ..common
    }
}
