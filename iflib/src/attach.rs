//! Attach and detach. Each step's result undoes itself when dropped, so a failure at any step
//! unwinds in the same order as a detach.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::Duration;

use abi::Handle;
use abi::iflib::{Config, Details, Method, Plan, QueueSet};
use busdma::{Domain, Limits, Ring, Tag};
use device::{Device, InterruptKind};
use kern::check::Moment;
use kern::lock::{Class, Mutex};
use kern::malloc::KVec;
use kern::sysctl::Sysctl;
use kern::work::Worker;
use kern::{Errno, Violation, log, thread, time};
use net::{Abilities, CLUSTER_SIZE, Ifnet, Methods as _};

use crate::M_IFLIB;
use crate::context::{Context, QueuePair};
use crate::control::Control;
use crate::driver::{Driver, Methods};
use crate::interrupts::{self, Handlers};
use crate::plan::{self, Refusal};
use crate::rings::RingSet;
use crate::rx::RxQueue;
use crate::tx::{self, TxQueue};

/// The virtual time that one access to a ring costs.
const RING_ACCESS: Duration = Duration::from_nanos(10);

/// What a driver is to be attached to.
pub struct Attachment<'a> {
    /// The driver.
    pub methods: Methods,
    /// The driver's handle on the port.
    pub port: Handle,
    /// The PCI function.
    pub device: &'a dyn Device,
    /// Its IOMMU domain.
    pub domain: &'a Arc<Domain>,
    /// The interface to stand behind.
    pub ifnet: &'a Arc<Ifnet>,
    /// The start of the port's sysctl names, as in `dev.em.0`.
    pub sysctl_prefix: &'a str,
    /// Who judges the driver's register accesses, if anyone does.
    pub watcher: Option<Arc<dyn crate::Watcher>>,
}

/// How an interface's queues are set up.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// What the driver allows.
    pub config: Config,
    /// What was chosen.
    pub plan: Plan,
    /// What follows from both.
    pub abilities: Abilities,
    /// The kind of interrupt in the plan.
    pub interrupts: InterruptKind,
    /// The rings of each queue, and how packets are prepared.
    pub details: Details,
    /// Whether the driver has given those itself.
    pub has_own_details: bool,
}

/// An attached port. Dropping it stops and detaches the driver, and frees all that attach took.
pub struct Interface {
    handlers: Option<Handlers>,
    worker: Option<Worker>,
    context: Arc<Context>,
    layout: Layout,
}

impl Interface {
    /// Attaches a driver. The log says why, if that fails. A bad tunable gives EINVAL.
    pub fn attach(to: &Attachment<'_>) -> Result<Self, Errno> {
        let (driver, config) =
            Driver::attach(to.methods, to.port, to.domain.clone(), to.watcher.clone())?;
        // A driver in C chooses its data path in `attach_pre`.
        to.domain.cite(busdma::Methods {
            encap: to.methods.locate(Method::TX_ENCAP),
            refill: to.methods.locate(Method::RX_REFILL),
            completed: to.methods.locate(Method::TX_COMPLETED),
            receive: to.methods.locate(Method::RX_RECEIVE),
            stop: to.methods.locate(Method::STOP),
        });
        let mut layout = lay_out(to, config, driver.details())?;
        let worker = Worker::new(&format!("{} admin", to.ifnet.name()))?;
        let context = make_context(to, driver, &layout, &worker)?;
        let mut interface = Self {
            handlers: None,
            worker: Some(worker),
            context,
            layout,
        };

        let context = &interface.context;
        let (mut tx, mut rx) = (Vec::new(), Vec::new());
        let shared = |set: &RingSet| Vec::from_iter(set.all.iter().map(|it| Self::share(&it.ring)));
        for pair in context.queues.iter() {
            tx.extend(shared(&pair.tx.lock().rings));
            rx.extend(shared(&pair.rx.lock().rings));
        }
        context.driver.queues_alloc(&layout.plan, &tx, &rx)?;
        interface.handlers = Some(Handlers::start(to.device, &layout.plan, context)?);
        context.driver.attach_post()?;
        context.driver.amend(&mut layout.config);
        layout.abilities = plan::abilities(&layout.config, &layout.plan);
        interface.layout = layout;
        context.check(Moment::Control, None);
        kern::fail_point::went_on();
        to.ifnet.attach(
            layout.abilities,
            Arc::downgrade(context) as Weak<dyn net::Methods>,
        );

        let Plan {
            queues,
            tx_slots,
            rx_slots,
            ..
        } = layout.plan;
        let plural = if queues == 1 { "" } else { "s" };
        let (name, interrupts) = (to.ifnet.name(), layout.interrupts);
        log!(
            INFO,
            "{name}: {queues} queue pair{plural} of {tx_slots} TX and {rx_slots} RX descriptors, {interrupts}"
        );
        Ok(interface)
    }

    /// How its queues are set up.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Stops the chip and its interrupts for a loss of power. Until [`Interface::resume`], the
    /// interface answers EBUSY.
    pub fn suspend(&mut self) -> Result<(), Errno> {
        self.context.suspend()?;
        self.handlers = None;
        Ok(())
    }

    /// Makes interrupts wait, as a CPU that is busy elsewhere does, or serves them again.
    pub fn hold_interrupts(&self, held: bool) {
        self.handlers
            .iter()
            .for_each(|handlers| handlers.hold(held));
        // A handler that lost the CPU after passing frames up has yet to refill its ring, and a
        // chip without a FIFO would drop what was meant to fill it.
        if held && !thread::is_seeded() {
            let pairs = self.context.queues.iter();
            pairs.for_each(|pair| drop(pair.rx.lock()));
        }
    }

    /// Whether it waits for [`Interface::resume`].
    pub fn is_suspended(&self) -> bool {
        self.context.is_suspended()
    }

    /// Brings a suspended interface back as it was.
    pub fn resume(&mut self, device: &dyn Device) -> Result<(), Errno> {
        if self.handlers.is_none() {
            self.handlers = Some(Handlers::start(device, &self.layout.plan, &self.context)?);
        }
        let was_up = self.context.resume()?;
        self.context.set_up(was_up)
    }

    /// Describes a ring to a driver. The handle is `Arc::as_ptr` of it.
    pub fn share(ring: &Arc<Ring>) -> abi::dma::Ring {
        extern "C" fn on_access() {
            thread::spend(RING_ACCESS);
        }
        abi::dma::Ring {
            handle: Arc::as_ptr(ring).cast_mut().cast(),
            memory: ring.memory().as_ptr(),
            size: ring.size(),
            on_access: thread::is_preempted().then_some(on_access),
        }
    }
}

impl Drop for Interface {
    fn drop(&mut self) {
        self.context.ifnet.detach();
        if self.is_suspended() {
            // The driver has logged a failure, and is detached either way.
            let _ = self.context.resume();
        }
        self.context.set_up(false).expect("stopping cannot fail");
        self.worker = None;
        self.handlers = None;
        // Calls that entered through the ifnet before it was detached may still hold the context.
        while Arc::strong_count(&self.context) > 1 {
            time::sleep(Duration::from_micros(250));
        }
        self.context.set_up(false).expect("stopping cannot fail");
    }
}

fn lay_out(to: &Attachment<'_>, config: Config, details: Option<Details>) -> Result<Layout, Errno> {
    let prefix = format!("{}.iflib", to.sysctl_prefix);
    let plan = plan::choose(&config, details.as_ref(), &prefix, |kind| {
        to.device.interrupt_vectors(kind)
    })
    .map_err(|refusal| {
        match refusal {
            Refusal::Config(problem) => {
                Violation::new(
                    "driver/bad-config",
                    format!("the driver's Config is refused: {problem}"),
                )
                .at("this method made it", to.methods.locate(Method::ATTACH_PRE))
                .report();
            }
            Refusal::Tunable(problem) => Violation::usage(problem).report(),
        }
        Errno::EINVAL
    })?;
    let (tx_descriptor_size, rx_descriptor_size) = to.methods.descriptor_sizes();
    Ok(Layout {
        config,
        plan,
        abilities: plan::abilities(&config, &plan),
        interrupts: interrupts::kind(&plan),
        details: details.unwrap_or(Details {
            tx: QueueSet::plain(plan.tx_slots, tx_descriptor_size),
            rx: QueueSet::plain(plan.rx_slots, rx_descriptor_size),
            ..Details::default()
        }),
        has_own_details: details.is_some(),
    })
}

fn make_queues(to: &Attachment<'_>, layout: &Layout) -> Result<KVec<QueuePair>, Errno> {
    let Layout {
        config,
        plan,
        details,
        ..
    } = layout;
    let low_address = u64::MAX >> (64 - config.address_bits);
    let parent = Tag::new(
        to.domain,
        Limits {
            low_address,
            ..Limits::NONE
        },
    )?;
    let shape = tx::Shape {
        slots: plan.tx_slots as usize,
        extra_descriptors: config.tx_extra_descriptors as usize,
        segments: plan::segments(config.tx_max_segments, config, plan) as usize,
        tso_segments: plan::segments(config.tso_max_segments, config, plan) as usize,
        tso_size: layout.abilities.tso_max_size as usize,
        tso_keeps_length: config.tso_keeps_length,
        fixes: details.tx_fixes,
        min_frame: (details.tx_min_frame as usize).min(CLUSTER_SIZE),
    };
    let tx_tag = parent.derive(Limits {
        max_segments: shape.segments.max(shape.tso_segments) as u32,
        max_segment_size: config.tx_max_segment_size.into(),
        ..Limits::NONE
    })?;
    let rx_tag = parent.derive(Limits {
        max_size: CLUSTER_SIZE as u64,
        max_segments: 1,
        ..Limits::NONE
    })?;

    let name = to.ifnet.name();
    KVec::from_fn(M_IFLIB, plan.queues as usize, |index| {
        let rings =
            |side, set| RingSet::new(set, &parent, &format!("{name}'s {side} ring {index}"));
        let tx = TxQueue::new(index, to.ifnet, rings("TX", &details.tx)?, &tx_tag, shape)?;
        let mut rx = RxQueue::new(index, to.ifnet, rings("RX", &details.rx)?, &rx_tag)?;
        rx.has_one_checksum_switch = layout.has_own_details;
        Ok(QueuePair {
            tx: Mutex::new(&format!("{name} tx{index}"), Class::Mutex, tx).ranked(4),
            rx: Mutex::new(&format!("{name} rx{index}"), Class::Mutex, rx).ranked(3),
        })
    })
}

fn make_context(
    to: &Attachment<'_>,
    driver: Driver,
    layout: &Layout,
    worker: &Worker,
) -> Result<Arc<Context>, Errno> {
    let name = to.ifnet.name();
    let queues = make_queues(to, layout)?;
    let gate = |vector| Ok(Mutex::new(&format!("{name} irq{vector}"), Class::Mutex, ()).ranked(2));
    let gates = KVec::from_fn(M_IFLIB, interrupts::vectors(&layout.plan) as usize, gate)?;
    let watchdog_resets = Sysctl::new(
        &format!("{}.iflib.watchdog_resets", to.sysctl_prefix),
        0,
        false,
    )?;
    let control = Control::new(layout.abilities.defaults());
    Ok(Arc::new_cyclic(|context: &Weak<Context>| {
        let on_worker = |method: fn(&Context)| {
            let context = context.clone();
            move || context.upgrade().iter().for_each(|context| method(context))
        };
        Context {
            driver,
            queues,
            ifnet: to.ifnet.clone(),
            control: Mutex::new(&format!("{name} control"), Class::Sleepable, control).ranked(1),
            gates,
            running: AtomicBool::new(false),
            missed_work: AtomicBool::new(false),
            is_polled: AtomicBool::new(false),
            link_task: worker.task(&format!("{name} link"), on_worker(Context::check_link)),
            timer: worker.callout(&format!("{name} timer"), on_worker(Context::tick)),
            watchdog_resets,
        }
    }))
}
