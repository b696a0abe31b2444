//! A network interface, as the layers above a driver see it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use kern::lifetime::Curfew;
use kern::malloc::{KBox, MallocType};
use kern::{DIAG, Errno, Monitor, Violation, log, witness};

use crate::{Abilities, Filters, Link, Mbuf, Settings, Statistics};

const M_IFNET: MallocType = MallocType::new("ifnet");

/// What stands behind an interface.
pub trait Methods: Send + Sync {
    /// Starts or stops it.
    fn set_up(&self, up: bool) -> Result<(), Errno>;

    /// Takes all frames out of a list, and sends them in order. Those that cannot be sent are freed,
    /// and the first reason returned.
    fn transmit(&self, queue: usize, frames: &mut Vec<Mbuf>) -> Result<(), Errno>;

    /// How many frames wait for room in a queue's ring.
    fn backlog(&self, queue: usize) -> usize;

    /// Switches interrupts off and leaves the queues to [`Methods::poll`], or ends that.
    fn set_polled(&self, _is_polled: bool) -> Result<(), Errno> {
        Err(Errno::EOPNOTSUPP)
    }

    /// Appends a batch of a queue's frames to a list, unmerged. With none, it tends the transmitter.
    fn poll(&self, _queue: usize, _frames: &mut Vec<Mbuf>) {}

    /// Takes settings that have been checked. If it fails, the old ones hold.
    fn configure(&self, settings: &Settings) -> Result<(), Errno>;

    /// Takes filters that have been checked.
    fn set_filters(&self, filters: &Filters) -> Result<(), Errno>;

    /// Reads the chip's counters.
    fn statistics(&self) -> Result<Statistics, Errno>;

    /// Has the link's state read again, soon.
    fn request_link_check(&self);
}

/// Takes the packets that an interface receives. It must not sleep.
pub trait Receiver: Send + Sync {
    /// Takes one.
    fn take(&self, packet: Mbuf);

    /// Takes all out of a list. They are of one queue.
    fn take_all(&self, packets: &mut Vec<Mbuf>) {
        packets.drain(..).for_each(|packet| self.take(packet));
    }
}

impl<F: Fn(Mbuf) + Send + Sync> Receiver for F {
    fn take(&self, packet: Mbuf) {
        self(packet);
    }
}

/// The layer above an interface.
pub type Input = Arc<dyn Receiver>;

/// An interface's statistics.
#[derive(Debug, Default)]
pub struct Counters {
    /// Packets passed up, after merging.
    pub input_packets: AtomicU64,
    /// Damaged frames, and frames dropped for want of memory.
    pub input_errors: AtomicU64,
    /// Frames that the chip has sent.
    pub output_packets: AtomicU64,
    /// Frames dropped on their way out.
    pub output_errors: AtomicU64,
    /// Packets whose buffers were joined in place, because the chip takes fewer.
    pub collapsed: AtomicU64,
    /// Packets that had to be copied for the same reason.
    pub defragmented: AtomicU64,
    /// Interrupts that asked for work on a queue.
    pub interrupts: AtomicU64,
    /// Interrupts that asked for a look at the link.
    pub link_interrupts: AtomicU64,
}

/// One interface. It may outlive what stands behind it, and then fails with ENXIO.
pub struct Ifnet {
    name: String,
    input: Input,
    state: KBox<Monitor<State>>,
    /// As in `state`, for the data path.
    has_link: AtomicBool,
    /// Its statistics.
    pub counters: Counters,
    /// From the end of a stop until the next start.
    pub stopped: Curfew,
}

#[derive(Default)]
struct State {
    methods: Option<Weak<dyn Methods>>,
    abilities: Abilities,
    /// Set by the first change.
    settings: Option<Settings>,
    filters: Filters,
    link: Link,
}

impl Ifnet {
    /// Makes an interface that nothing stands behind yet.
    pub fn new(name: String, input: Input) -> Result<Arc<Self>, Errno> {
        let state = KBox::new(M_IFNET, Monitor::default())?;
        Ok(Arc::new(Self {
            name,
            input,
            state,
            has_link: AtomicBool::new(false),
            counters: Counters::default(),
            stopped: Curfew::default(),
        }))
    }

    /// Puts a driver behind it.
    pub fn attach(&self, abilities: Abilities, methods: Weak<dyn Methods>) {
        self.state.update(|state| {
            self.has_link.store(false, Ordering::Relaxed);
            *state = State {
                methods: Some(methods),
                abilities,
                ..State::default()
            }
        });
    }

    /// Makes every later call fail. Calls in progress go on.
    pub fn detach(&self) {
        self.state.update(|state| state.methods = None);
    }

    /// What stands behind it. A detach waits until the result is dropped.
    pub fn methods(&self) -> Result<Arc<dyn Methods>, Errno> {
        self.state
            .peek(|state| state.methods.as_ref()?.upgrade())
            .ok_or(Errno::ENXIO)
    }

    /// As in "em0".
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it can be set to.
    pub fn abilities(&self) -> Abilities {
        self.state.peek(|state| state.abilities)
    }

    /// How it is set.
    pub fn settings(&self) -> Settings {
        self.state
            .peek(|state| state.settings.unwrap_or_else(|| state.abilities.defaults()))
    }

    /// Changes its settings. Those that [`Abilities::check_settings`] refuses give EINVAL.
    pub fn configure(&self, settings: &Settings) -> Result<(), Errno> {
        self.abilities()
            .check_settings(settings)
            .map_err(|_| Errno::EINVAL)?;
        self.methods()?.configure(settings)?;
        self.state.peek(|state| state.settings = Some(*settings));
        Ok(())
    }

    /// What it receives.
    pub fn filters(&self) -> Filters {
        self.state.peek(|state| state.filters.clone())
    }

    /// Changes its filters. Those that [`Abilities::check_filters`] refuses give EINVAL.
    pub fn set_filters(&self, filters: Filters) -> Result<(), Errno> {
        self.abilities()
            .check_filters(&filters)
            .map_err(|_| Errno::EINVAL)?;
        self.methods()?.set_filters(&filters)?;
        self.state.peek(|state| state.filters = filters);
        Ok(())
    }

    /// What its chip has counted.
    pub fn statistics(&self) -> Result<Statistics, Errno> {
        self.methods()?.statistics()
    }

    /// Starts or stops it.
    pub fn set_up(&self, up: bool) -> Result<(), Errno> {
        self.methods()?.set_up(up)
    }

    /// Sends frames on a queue, counted modulo the number of queues.
    pub fn transmit(
        &self,
        queue: usize,
        frames: impl IntoIterator<Item = Mbuf>,
    ) -> Result<(), Errno> {
        self.methods()?.transmit(queue, &mut Vec::from_iter(frames))
    }

    /// Passes a received packet up.
    pub fn input(&self, packet: Mbuf) {
        self.count_input(1);
        self.input.take(packet);
    }

    /// Passes up all packets of a list.
    pub fn input_all(&self, packets: &mut Vec<Mbuf>) {
        if !packets.is_empty() {
            self.count_input(packets.len());
            self.input.take_all(packets);
        }
    }

    #[inline(always)]
    fn count_input(&self, packets: usize) {
        if DIAG
            && self.stopped.is_on()
            && let Some(job) = witness::running_job()
        {
            let message = format!("{job} passes a frame up after {} was stopped", self.name);
            Violation::new("lifetime/after-stop", message)
                .here("passed up here")
                .at("the stop ended here", self.stopped.broken())
                .report();
        }
        self.counters
            .input_packets
            .fetch_add(packets as u64, Ordering::Relaxed);
    }

    /// Has the link's state read again, soon.
    pub fn request_link_check(&self) {
        if let Ok(methods) = self.methods() {
            methods.request_link_check();
        }
    }

    /// The link's state.
    pub fn link(&self) -> Link {
        self.state.peek(|state| state.link)
    }

    /// Whether the link is up.
    #[inline]
    pub fn has_link(&self) -> bool {
        self.has_link.load(Ordering::Relaxed)
    }

    /// Records the link's state, and logs a change.
    pub fn set_link(&self, link: Link) {
        let before = self.state.update(|state| {
            self.has_link.store(link.is_up(), Ordering::Relaxed);
            std::mem::replace(&mut state.link, link)
        });
        if before.is_up() != link.is_up() {
            log!(
                INFO,
                "{}: link state changed to {}",
                self.name,
                if link.is_up() { "UP" } else { "DOWN" }
            );
        }
    }

    /// Waits until the link is up or down, or the uptime reaches `deadline`.
    pub fn wait_for_link(&self, up: bool, deadline: Duration) -> Link {
        self.state.wait_until(Some(deadline), |state| {
            (state.link.is_up() == up).then_some(())
        });
        self.link()
    }
}
