//! `cycles`: mount, link, traffic and unmount, again and again, in eight ways.

use std::time::Duration;

use control::census::Census;
use control::port::{Interface, PortRequest, RingShape};
use control::stack::Request;

use super::exchange::Exchange;
use super::tuning::{Interrupts, Tuning, fewest_rx_slots};
use super::{Session, lock_times};
use crate::bench::{Halt, Step};
use crate::checks::{leaks, memory};
use crate::error::Result;
use crate::report::SkippedCase;
use crate::report::series::bytes_of;

/// Why the last cycles were skipped.
pub const CUT_SHORT: &str = "not run, because --duration was up or the run was interrupted";

/// Frames each way in a cycle. Small rings get enough for two laps, up to the limit.
const FRAMES: usize = 128;
const MAX_FRAMES: usize = 1024;

/// Larger rings and more queues than these show nothing new, and take long.
const MAX_SLOTS: u32 = 4096;
const MAX_QUEUES: u32 = 8;

const FLOOD_GAP: Duration = Duration::from_micros(100);
const FLOOD_PAUSE: Duration = Duration::from_micros(500);

/// How long a flood runs before the unmount, and how long a chip is watched after it.
const WATCH: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Plain,
    Idle,
    NeverUp,
    UnmountUnderTraffic,
    SmallRings,
    LargeRings,
    DownAndUpOnMsi,
    OddRingsOnIntx,
}

const KINDS: [Kind; 8] = [
    Kind::Plain,
    Kind::Idle,
    Kind::NeverUp,
    Kind::UnmountUnderTraffic,
    Kind::SmallRings,
    Kind::LargeRings,
    Kind::DownAndUpOnMsi,
    Kind::OddRingsOnIntx,
];

impl Kind {
    fn tuning(self, limits: &Interface, random: &mut fastrand::Rng) -> Tuning {
        let mut slots = |ring: RingShape| match self {
            Self::SmallRings => Some(ring.min_slots),
            Self::LargeRings => Some(ring.at_most(MAX_SLOTS)),
            Self::OddRingsOnIntx => Some(ring.at_most(ring.min_slots + random.u32(..512))),
            _ => None,
        };
        let queues = match self {
            Self::SmallRings => Some(limits.max_queues.min(MAX_QUEUES)),
            Self::LargeRings => Some(1),
            _ => None,
        };
        let interrupts = match self {
            Self::DownAndUpOnMsi => Interrupts::Msi,
            Self::OddRingsOnIntx => Interrupts::Intx,
            _ => Interrupts::Msix,
        };
        Tuning {
            tx_slots: slots(limits.tx),
            rx_slots: slots(limits.rx).map(|slots| slots.max(fewest_rx_slots(limits.rx))),
            queues,
            interrupts,
        }
    }
}

struct Cycles<'s, 'a> {
    session: &'s mut Session<'a>,
    /// What the first mount showed of the driver's limits.
    limits: Option<Interface>,
    /// More cycles would show nothing new, or would be misled by frames that have gone astray.
    cannot_go_on: bool,
}

pub fn run(session: &mut Session<'_>) -> Result<()> {
    let total = session.options.cycles;
    // Whether a finding is new shows only at the end.
    let fail_fast = session.options.fail_fast && session.options.baseline.is_none();
    let mut cycles = Cycles {
        session,
        limits: None,
        cannot_go_on: false,
    };
    let mut needs_stack = true;
    for number in 1..=total {
        cycles.session.cycle = Some(number);
        cycles.session.measured.cycles = number;
        (cycles.session.progress)(number);
        let outcome = if needs_stack {
            cycles.session.start_stack()
        } else {
            Ok(())
        };
        let seen = cycles.session.findings.seen();
        match outcome.and_then(|()| cycles.cycle(number)) {
            Ok(()) => cycles.session.record_violations()?,
            Err(halt) => {
                // The same end a second time will be the end of every cycle.
                cycles.cannot_go_on |= !cycles.session.record_halt(halt)?;
            }
        }
        // After any finding the next cycle gets a fresh stack and a reset device, so that it is
        // judged on its own.
        needs_stack = cycles.session.findings.seen() > seen;
        let has_failed = !cycles.session.findings.list.is_empty();
        if needs_stack && (fail_fast && has_failed || cycles.cannot_go_on) {
            cycles.session.ended_early |= cycles.cannot_go_on || number < total;
            break;
        }
        if number < total && (cycles.session.must_stop)() {
            cycles.session.measured.skipped_cases.push(SkippedCase {
                case: format!("those after {number}"),
                reason: CUT_SHORT.into(),
            });
            break;
        }
    }
    Ok(())
}

impl Cycles<'_, '_> {
    fn cycle(&mut self, number: u32) -> Step<()> {
        let kind = KINDS[(number as usize - 1) % KINDS.len()];
        tracing::debug!(number, ?kind, "cycle");
        let mut random =
            fastrand::Rng::with_seed(self.session.options.seed.rotate_left(32) ^ u64::from(number));
        if let Some(limits) = &self.limits {
            self.session.tune(kind.tuning(limits, &mut random))?;
        }

        // One cycle of each kind shows every lock, and later ones need not pay for it.
        let is_timed = self.session.bench.control.is_diag() && number as usize <= KINDS.len();
        if is_timed {
            lock_times::start(self.session)?;
        }
        let before = self.session.bench.control.census()?;
        let interface = match self.mount() {
            Ok(interface) => interface,
            Err(halt) => {
                // A mount that fails must leave nothing behind either.
                self.note_trouble(Err(halt))?;
                let after = self.session.bench.control.census()?;
                return self.session.check_leaks(&before, &after);
            }
        };
        let mut exchange = Exchange::new(&interface);
        let worked = self.work(kind, &interface, &before, &mut exchange, &mut random);
        exchange.tally(self.session);
        self.note_trouble(worked)?;

        self.session.doing = "the unmount";
        self.session.bench.control.tell(Request::Unmount)?;
        let after = self.session.bench.control.census()?;
        let memory = self.session.measured.memory.in_cycle(number);
        memory.unmounted = bytes_of(&leaks::memory_change(&before, &after));
        if is_timed {
            lock_times::stop(self.session)?;
        }
        let watched = self.watch_stopped_chip(&mut exchange);
        self.note_trouble(watched)?;
        self.session.bench.collect_dma_faults()?;

        let total = self.session.options.cycles;
        if number == total
            || number.is_multiple_of((total / 10).max(1).next_multiple_of(KINDS.len() as u32))
        {
            self.session
                .log_footprint(&format!("after cycle {number}"))?;
        }
        self.session.check_leaks(&before, &after)
    }

    fn mount(&mut self) -> Step<Interface> {
        let interface = self.session.mount()?.remove(0);
        if interface.owns_rings && self.limits.is_none() {
            self.session.measured.skipped_cases.push(SkippedCase {
                case: "ring memory".into(),
                reason: "the driver owns its rings, so their memory cannot be predicted".into(),
            });
        }
        self.limits.get_or_insert_with(|| interface.clone());
        Ok(interface)
    }

    /// A broken rule does not spare the driver the rest of the cycle's checks.
    fn note_trouble(&mut self, step: Step<()>) -> Step<()> {
        let Err(Halt::Broke(violation)) = step else {
            return step;
        };
        self.cannot_go_on = true;
        // A DMA fault is a likely cause, and causes come first.
        self.session.bench.collect_dma_faults()?;
        self.session.bench.control.violations.push(violation);
        Ok(())
    }

    fn work(
        &mut self,
        kind: Kind,
        interface: &Interface,
        before: &Census,
        exchange: &mut Exchange<'_>,
        random: &mut fastrand::Rng,
    ) -> Step<()> {
        let up = kind != Kind::NeverUp;
        if up {
            self.bring_up(interface)?;
        }
        let two_laps = 2 * interface.tx.slots.max(interface.rx.slots) as usize + 1;
        match kind {
            Kind::Idle | Kind::NeverUp => {}
            Kind::SmallRings => {
                let frames = two_laps * interface.queues as usize;
                exchange.run(self.session, frames.clamp(FRAMES, MAX_FRAMES), random)?;
            }
            Kind::DownAndUpOnMsi => {
                exchange.run(self.session, FRAMES / 2, random)?;
                self.session.set_up(interface.port, false)?;
                memory::check(&mut self.session.bench.control, before, interface, false)?;
                self.bring_up(interface)?;
                exchange.run(self.session, FRAMES / 2, random)?;
            }
            _ => exchange.run(self.session, FRAMES, random)?,
        }

        self.session.doing = "the memory check";
        let bench = &mut self.session.bench;
        let mounted = memory::check(&mut bench.control, before, interface, up)?;
        let measured = &mut self.session.measured;
        measured.memory.in_cycle(measured.cycles).mounted = bytes_of(&mounted);
        if measured.memory.mounted.is_empty() {
            measured.memory.mounted = mounted;
        }
        if kind == Kind::UnmountUnderTraffic {
            self.session.doing = "a flood";
            bench.flood(
                interface.port,
                exchange.background.inbound.clone(),
                FLOOD_GAP,
            )?;
            let flood = PortRequest::Flood(exchange.background.outbound.clone(), FLOOD_PAUSE);
            bench.control.tell(flood.on(interface.port))?;
            bench
                .control
                .tell(Request::Sleep(WATCH + FLOOD_PAUSE.mul_f32(random.f32())))?;
        }
        Ok(())
    }

    fn bring_up(&mut self, interface: &Interface) -> Step<()> {
        self.session.set_up(interface.port, true)?;
        self.session.await_link(interface, true).map(drop)
    }

    /// A chip that was left running shows itself only when a frame arrives.
    fn watch_stopped_chip(&mut self, exchange: &mut Exchange<'_>) -> Step<()> {
        self.session.doing = "the watch after the unmount";
        let bench = &mut self.session.bench;
        bench.deliver(0, exchange.background.inbound.clone())?;
        bench.control.tell(Request::Sleep(WATCH))?;
        bench.flood(0, Vec::new(), FLOOD_GAP)?;
        if self.cannot_go_on {
            Ok(())
        } else {
            exchange.drain(self.session)
        }
    }
}
