//! The world around a chip model: it keeps the chip in step with virtual time.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use busdma::Domain;
use control::Bytes;
use kern::{Monitor, Violation, time};
use models::{Bus, Chip, DmaRefused, Gap, Kind, Layout, Nanos};
use parking_lot::Mutex;

use super::cable::{Cable, pause_quanta};
use super::interrupts::Lines;
use super::iommu::Iommu;
use crate::traffic::Inbox;

/// A runaway chip faults without end, and the first faults say it all.
const MAX_FAULTS: u32 = 16;

pub struct Host {
    pub kind: Kind,
    pub layout: Layout,
    pub lines: Arc<Lines>,
    /// What the chip has put on the cable.
    pub sent: Inbox<Bytes>,
    state: Mutex<State>,
    /// When the chip's thread will next wake, if ever.
    alarm: Monitor<Option<Nanos>>,
    domain: OnceLock<Weak<Domain>>,
}

struct State {
    chip: Box<dyn Chip>,
    cable: Cable,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    iommu: Iommu,
    faults: u32,
    gaps: std::collections::BTreeSet<Gap>,
    /// The last pause that the chip has asked for, until the cable has been told.
    pause: Option<u16>,
}

/// The chip's view of its host at one instant.
pub struct Instant<'a> {
    host: &'a Host,
    memory: &'a mut Memory,
    now: Nanos,
}

fn now() -> Nanos {
    time::uptime().as_nanos() as Nanos
}

impl Host {
    pub fn new(chip: Box<dyn Chip>, kind: Kind) -> Self {
        Self {
            kind,
            layout: chip.layout(),
            lines: Arc::default(),
            sent: Inbox::default(),
            alarm: Monitor::new(chip.next_event()),
            state: Mutex::new(State {
                chip,
                cable: Cable::new(kind.megabits_per_second()),
                memory: Memory::default(),
            }),
            domain: OnceLock::new(),
        }
    }

    pub fn explain_faults_with(&self, domain: &Arc<Domain>) {
        self.domain.get_or_init(|| Arc::downgrade(domain));
    }

    /// The chip's thread: it lets the chip act when no driver thread is looking at it.
    pub fn run(&self) {
        loop {
            let planned = self.alarm.peek(|alarm| *alarm);
            let moved = self
                .alarm
                .wait_until(planned.map(Duration::from_nanos), |alarm| {
                    (*alarm != planned).then_some(())
                });
            if moved.is_none() {
                self.alarm.peek(|alarm| *alarm = None);
                self.with_state(|_| ());
            }
        }
    }

    pub fn with_chip<R>(&self, act: impl FnOnce(&mut dyn Chip, &mut Instant<'_>) -> R) -> R {
        self.with_state(|State { chip, memory, .. }| {
            act(
                &mut **chip,
                &mut Instant {
                    host: self,
                    memory,
                    now: now(),
                },
            )
        })
    }

    pub fn with_iommu<R>(&self, act: impl FnOnce(&mut Iommu) -> R) -> R {
        self.with_state(|state| act(&mut state.memory.iommu))
    }

    pub fn with_cable(&self, act: impl FnOnce(&mut Cable, Nanos)) {
        self.with_state(|state| act(&mut state.cable, now()));
    }

    /// Acts once all that is due has happened, so that the chip is never later than it chose to be.
    fn with_state<R>(&self, act: impl FnOnce(&mut State) -> R) -> R {
        let (state, now) = (&mut *self.state.lock(), now());
        while state.next_event().is_some_and(|due| due <= now) {
            let bus = &mut Instant {
                host: self,
                memory: &mut state.memory,
                now,
            };
            if state.chip.next_event().is_some_and(|due| due <= now) {
                state.chip.advance(bus);
            } else {
                state.cable.deliver(|frame, damage| match damage {
                    Some(damage) => state.chip.receive_damaged(bus, frame, damage),
                    None => state.chip.receive(bus, frame),
                });
            }
            state.pass_pause_on(now);
        }
        let result = act(state);
        state.pass_pause_on(now);
        if let Some(due) = state.next_event()
            && self
                .alarm
                .peek(|alarm| alarm.is_none_or(|planned| due < planned))
        {
            self.alarm.update(|alarm| *alarm = Some(due));
        }
        result
    }
}

impl State {
    fn pass_pause_on(&mut self, now: Nanos) {
        if let Some(quanta) = self.memory.pause.take() {
            self.cable.pause(quanta, now);
        }
    }

    fn next_event(&self) -> Option<Nanos> {
        self.chip
            .next_event()
            .into_iter()
            .chain(self.cable.next_arrival())
            .min()
    }
}

impl Instant<'_> {
    fn refuse(&mut self, iova: u64, write: bool) -> DmaRefused {
        self.memory.faults += 1;
        if self.memory.faults <= MAX_FAULTS
            && let Some(domain) = self.host.domain.get().and_then(Weak::upgrade)
        {
            domain.report_fault(iova, Some(write));
        }
        DmaRefused
    }
}

impl Bus for Instant<'_> {
    fn now(&self) -> Nanos {
        self.now
    }

    fn dma_read(&mut self, iova: u64, data: &mut [u8]) -> Result<(), DmaRefused> {
        self.memory
            .iommu
            .read(iova, data)
            .map_err(|at| self.refuse(at, false))
    }

    fn dma_write(&mut self, iova: u64, data: &[u8]) -> Result<(), DmaRefused> {
        self.memory
            .iommu
            .write(iova, data)
            .map_err(|at| self.refuse(at, true))
    }

    fn set_intx(&mut self, asserted: bool) {
        self.host.lines.set_intx(asserted);
    }

    fn send_message(&mut self, vector: u32) {
        self.host.lines.send_message(vector);
    }

    fn transmit(&mut self, frame: &[u8]) {
        self.memory.pause = pause_quanta(frame).or(self.memory.pause);
        self.host.sent.push(frame.to_vec().into());
    }

    fn harm(&mut self, check: &'static str, message: &str) {
        Violation::new(check, message).here("written here").report();
    }

    fn gap(&mut self, gap: Gap) {
        if self.memory.gaps.insert(gap.clone()) {
            Violation::lab_fault(format!("the {} model lacks {gap}", self.host.kind))
                .here("used here")
                .report();
        }
    }
}
