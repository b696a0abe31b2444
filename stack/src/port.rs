//! One device, the driver that is attached to it, and the requests that concern them.

use std::rc::Rc;
use std::sync::{Arc, Weak};

use control::load::{LoadRequest, Sample};
use control::port::{Interface, Packet, PortRequest};
use control::stack::{Device, Refusal, Reply};
use kern::time;
use net::Capabilities;

use crate::evidence;
use crate::holding::Held;
use crate::load::{Diversion, Running};
use crate::loader::Module;
use crate::model::Model;
use crate::mount::{Mount, failed};
use crate::nic::Nic;
use crate::server::bench;
use crate::traffic::{self, Flood, Inbox};

pub struct Port {
    pub mount: Option<Mount>,
    pub model: Option<Model>,
    nic: Nic,
    number: usize,
    received: Arc<Inbox<Packet>>,
    /// The interface's input owns it, so the packets go with a detach.
    held: Weak<Held>,
    diversion: Arc<Diversion>,
}

impl Port {
    pub fn open(number: usize, device: Device) -> Result<Self, Box<dyn std::error::Error>> {
        let (nic, model) = Nic::open(device)?;
        Ok(Self {
            mount: None,
            model,
            nic,
            number,
            received: Arc::default(),
            held: Weak::new(),
            diversion: Arc::default(),
        })
    }

    pub fn attach(&mut self, module: Rc<Module>, unit: u32) -> Result<Interface, Refusal> {
        if let Some(mount) = &self.mount {
            return Err(Refusal::NoMatch(format!(
                "the device is taken by {}",
                mount.ifnet().name()
            )));
        }
        self.nic.faults.begin_mount();
        let held = Arc::default();
        self.held = Arc::downgrade(&held);
        let input = Arc::new(traffic::Above {
            inbox: self.received.clone(),
            held,
            diversion: self.diversion.clone(),
        });
        let mount = Mount::new(module, &self.nic.for_a_driver()?, self.number, unit, input)?;
        Ok(self.mount.insert(mount).describe())
    }

    /// Whether a fault that was injected explains why a check failed.
    pub fn excuses(&self, check: &str) -> bool {
        self.nic.faults.excuses(check)
    }

    fn mounted(&mut self) -> Result<&mut Mount, Refusal> {
        self.mount
            .as_mut()
            .ok_or_else(|| bench("no driver is mounted"))
    }

    pub fn handle(&mut self, request: PortRequest) -> Result<Reply, Refusal> {
        match request {
            PortRequest::Detach => {
                self.mounted()?;
                self.mount = None;
            }
            PortRequest::SetUp(up) => {
                let mount = self.mounted()?;
                mount.ifnet().set_up(up).map_err(failed)?;
                mount.up = up;
            }
            PortRequest::Configure(settings) => {
                let ifnet = self.mounted()?.ifnet();
                ifnet
                    .abilities()
                    .check_settings(&settings)
                    .map_err(Refusal::Invalid)?;
                ifnet.configure(&settings).map_err(failed)?;
            }
            PortRequest::SetFilters(wanted) => {
                let filters = net::Filters {
                    promiscuous: wanted.promiscuous,
                    all_multicast: wanted.all_multicast,
                    unicast: wanted.unicast,
                    multicast: wanted.multicast,
                    vlans: wanted.vlans,
                };
                let ifnet = self.mounted()?.ifnet();
                ifnet
                    .abilities()
                    .check_filters(&filters)
                    .map_err(Refusal::Invalid)?;
                ifnet.set_filters(filters).map_err(failed)?;
            }
            PortRequest::Statistics => {
                let totals = self.mounted()?.ifnet().statistics().map_err(failed)?;
                return Ok(Reply::Statistics(totals.into()));
            }
            PortRequest::Suspend => return self.suspend().map(Reply::Flag),
            PortRequest::Resume => {
                let device = self.nic.device.clone();
                self.mounted()?.absence().suspended.end();
                let interface = &mut self.mounted()?.interface;
                if !interface.is_suspended() {
                    return Err(Refusal::Invalid("it is not suspended".into()));
                }
                interface.resume(&*device).map_err(failed)?;
            }
            PortRequest::HoldInterrupts(held) => self.mounted()?.interface.hold_interrupts(held),
            PortRequest::HoldPackets(is_holding) => {
                self.mounted()?;
                self.held
                    .upgrade()
                    .inspect(|held| held.set_holding(is_holding));
            }
            PortRequest::WaitForLink(up, patience) => {
                let ifnet = self.mounted()?.ifnet();
                return Ok(Reply::Link(ifnet.wait_for_link(up, time::after(patience))));
            }
            PortRequest::Transmit(queue, packets) => {
                let ifnet = self.mounted()?.ifnet();
                let chains: Result<Vec<_>, _> = packets.iter().map(traffic::to_mbuf).collect();
                ifnet.transmit(queue as usize, chains?).map_err(failed)?;
            }
            PortRequest::Flood(frames, pause) => {
                let mount = self.mounted()?;
                mount.flood = None;
                if !frames.is_empty() {
                    mount.flood =
                        Some(Flood::start(mount.ifnet().clone(), frames, pause).map_err(bench)?);
                }
            }
            PortRequest::Receive(patience) => {
                return Ok(Reply::Packets(self.received.take(patience)));
            }
            PortRequest::Locate(method) => {
                let code = self.mounted()?.module().methods.locate(method);
                return Ok(Reply::Origin(evidence::calls(&code)));
            }
            PortRequest::Diagnose(symptom) => {
                let watch = self.mounted()?.nic().watch.iter();
                return Ok(Reply::Explanations(
                    watch.flat_map(|it| it.explain(&symptom)).collect(),
                ));
            }
            PortRequest::HearsLink => {
                let mut watch = self.mounted()?.nic().watch.iter();
                return Ok(Reply::Flag(watch.any(|it| it.hears_link())));
            }
            PortRequest::ReadNvm if self.mount.is_some() => {
                return Err(bench("a driver has the device"));
            }
            PortRequest::ReadNvm => return self.nic.read_nvm().map(Reply::Words),
            // QEMU goes on with DMA that was under way at the removal, and logs it as refused.
            PortRequest::Explain(_) if self.nic.faults.is_gone() => {}
            PortRequest::Explain(faults) => {
                for fault in faults {
                    self.nic.domain.report_fault(fault.iova, fault.write);
                }
            }
            PortRequest::Fault(request) => {
                return self.nic.faults.handle(request, self.mount.is_some());
            }
            PortRequest::Load(request) => return self.load(request),
            PortRequest::Wire(request) => {
                let model = self
                    .model
                    .as_ref()
                    .ok_or_else(|| bench("only a model's wire is in the stack"))?;
                return Ok(model.wire(request));
            }
        }
        Ok(Reply::Done)
    }

    fn load(&mut self, request: LoadRequest) -> Result<Reply, Refusal> {
        let diversion = self.diversion.clone();
        let mount = self.mounted()?;
        match request {
            LoadRequest::Stop => mount.load = None,
            LoadRequest::Start(load) => {
                mount.load = None;
                mount.load = Some(Running::start(load, mount.ifnet(), &diversion)?);
            }
            LoadRequest::Sample => {
                let load = mount.load.as_ref();
                let sample = load.ok_or_else(|| bench("no load is running"))?.sample();
                let counters = mount.status().counters;
                return Ok(Reply::Sample(Sample {
                    sent: counters.output_packets,
                    unsent: counters.output_errors,
                    interrupts: counters.interrupts,
                    ..sample
                }));
            }
        }
        Ok(Reply::Done)
    }

    /// Returns whether the device lost its state. Linux cannot reset some functions alone.
    fn suspend(&mut self) -> Result<bool, Refusal> {
        let mount = self.mounted()?;
        mount.load = None;
        if !mount
            .ifnet()
            .abilities()
            .capabilities
            .contains(Capabilities::SUSPEND)
        {
            return Err(Refusal::Invalid(
                "the driver does not declare SUSPEND".into(),
            ));
        }
        if mount.interface.is_suspended() {
            return Err(Refusal::Invalid("it is suspended already".into()));
        }
        mount.interface.suspend().map_err(failed)?;
        mount.absence().suspended.begin();
        match mount.nic().cycle_power() {
            Ok(()) => Ok(true),
            Err(error) if error.cause.kind() == std::io::ErrorKind::Unsupported => Ok(false),
            Err(error) => Err(bench(error)),
        }
    }
}
