//! A module that is attached to the device.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use abi::iflib::Method;
use control::port::{Counters, Filters, Interface, LroShape, Status};
use control::stack::Refusal;
use kern::{Errno, Violation};
use net::{Ifnet, lro};

use crate::absence::Absence;
use crate::framework::{Framework, Methods};
use crate::loader::Module;
use crate::nic::Nic;
use crate::services::{self, Port};
use crate::{evidence, load, traffic};

/// Dropping it detaches: the fields go in the order in which they stand.
pub struct Mount {
    pub load: Option<load::Running>,
    pub interface: Framework,
    pub flood: Option<traffic::Flood>,
    pub up: bool,
    /// The number of its port.
    number: usize,
    binding: Binding,
}

/// How many bindings exist. They share the threads of tasks and callouts.
static BINDINGS: AtomicUsize = AtomicUsize::new(0);

/// What exists from before attach until after detach.
struct Binding {
    port: Arc<Port>,
    sysctl_prefix: String,
    module: Rc<Module>,
    /// Whether attach succeeded, so that the detach is to blame for what is left.
    was_attached: bool,
}

/// Turns an error of the driver's into a refusal.
pub fn failed(errno: Errno) -> Refusal {
    let logged = services::take_logged_error().map(|(text, trace)| (text, evidence::calls(&trace)));
    // A driver that refuses the value of a tunable is right to.
    if let Some((text, _)) = &logged
        && errno == Errno::EINVAL
        && kern::sysctl::names_a_tunable(text)
    {
        Violation::usage(text.clone()).report();
    }
    Refusal::Failed {
        errno: errno.to_string(),
        logged,
    }
}

impl Mount {
    pub fn new(
        module: Rc<Module>,
        nic: &Nic,
        number: usize,
        unit: u32,
        input: net::Input,
    ) -> Result<Self, Refusal> {
        let stem = module.stem_for(&nic.header())?;
        let ifnet = Ifnet::new(format!("{stem}{unit}"), input).map_err(failed)?;
        let port = Arc::new(Port::new(nic.clone(), ifnet, unit));
        let high = kern::sysctl::tunable("hw.busdma.high_addresses");
        nic.domain.place_high(high.is_some_and(|value| value != 0));
        BINDINGS.fetch_add(1, Ordering::Relaxed);
        let mut binding = Binding {
            was_attached: false,
            sysctl_prefix: format!("dev.{stem}.{unit}"),
            port,
            module,
        };
        let interface = Framework::attach(
            binding.module.methods,
            &binding.port,
            &binding.sysctl_prefix,
        );
        binding.was_attached = interface.is_ok();
        Ok(Self {
            load: None,
            interface: interface.map_err(failed)?,
            flood: None,
            up: false,
            number,
            binding,
        })
    }

    pub fn ifnet(&self) -> &Arc<Ifnet> {
        &self.binding.port.ifnet
    }

    /// The device as the driver has it.
    pub fn nic(&self) -> &Nic {
        &self.binding.port.nic
    }

    pub fn absence(&self) -> &Absence {
        &self.binding.port.absence
    }

    pub fn module(&self) -> &Rc<Module> {
        &self.binding.module
    }

    pub fn unit(&self) -> u32 {
        self.binding.port.unit
    }

    pub fn status(&self) -> Status {
        let (ifnet, counters, filters) =
            (self.ifnet(), &self.ifnet().counters, self.ifnet().filters());
        let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        Status {
            interface: self.describe(),
            up: self.up,
            suspended: self.interface.is_suspended(),
            link: ifnet.link(),
            settings: ifnet.settings(),
            filters: Filters {
                promiscuous: filters.promiscuous,
                all_multicast: filters.all_multicast,
                unicast: filters.unicast,
                multicast: filters.multicast,
                vlans: filters.vlans,
            },
            counters: self.interface.count(Counters {
                input_packets: read(&counters.input_packets),
                input_errors: read(&counters.input_errors),
                output_packets: read(&counters.output_packets),
                output_errors: read(&counters.output_errors),
                collapsed: read(&counters.collapsed),
                defragmented: read(&counters.defragmented),
                interrupts: read(&counters.interrupts),
                link_interrupts: read(&counters.link_interrupts),
            }),
            uptime: kern::time::uptime(),
        }
    }

    pub fn describe(&self) -> Interface {
        let abilities = self.ifnet().abilities();
        self.interface.describe(Interface {
            name: self.ifnet().name().into(),
            sysctl_prefix: self.binding.sysctl_prefix.clone(),
            port: self.number,
            mac: abilities.mac,
            capabilities: abilities.capabilities,
            max_mtu: abilities.max_mtu,
            tso_max_size: abilities.tso_max_size,
            media: abilities.media,
            monitor: crate::watch::name(self.nic()),
            rx_buffer_size: net::CLUSTER_SIZE as u32,
            lro: LroShape {
                table_size: (lro::FLOWS * lro::FLOW_SIZE) as u32,
                slot_size: lro::SLOT_SIZE as u32,
                max_slots: lro::MAX_SLOTS as u32,
            },
            ..Interface::default()
        })
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // A detach begins with a resume.
        self.absence().suspended.end();
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        self.port.absence.detached.begin();
        // A task or callout that was left behind must not run once its code is gone.
        if BINDINGS.fetch_sub(1, Ordering::Relaxed) == 1 {
            services::stop_workers();
        }
        if let Some(enabled) = self.port.left_as_bus_master() {
            let message = format!(
                "{} is let go with PCI bus mastering still on",
                self.port.ifnet.name()
            );
            let mut violation =
                Violation::new("dma/bus-master-left-on", message).at("switched on here", enabled);
            if self.was_attached {
                let detach = self.module.methods.locate(Method::DETACH);
                violation
                    .places
                    .insert(0, ("this method should switch it off", detach.into()));
            }
            // Hardly any of FreeBSD's own switch it off.
            violation.is_warning = matches!(self.module.methods, Methods::Classic(_));
            violation.report();
        }
        self.port.nic.report_bus_errors();
        self.port.nic.domain.report_unchecked();
        self.port.nic.domain.trim();
    }
}
