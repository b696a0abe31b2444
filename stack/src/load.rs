//! Traffic that the stack makes or takes by itself, with a thread for each queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use control::load::{BURST, Load, MAX_PROBES, Sample, Work};
use control::stack::Refusal;
use kern::thread::{self, JoinHandle};
use kern::{Errno, time};
use net::{ETHER_HEADER_SIZE, Ifnet, Mbuf, Methods};
use parking_lot::Mutex;

use crate::mount::failed;
use crate::server::bench;

/// How long a sender waits for interrupts to make room in its ring.
const NAP: Duration = Duration::from_micros(50);

/// The bytes of a probe's number.
const NUMBER: usize = size_of::<u32>();

/// Where an interface's input looks for a load that wants its packets.
pub type Diversion = Mutex<Option<Arc<Meter>>>;

/// A load, which ends when this is dropped.
pub struct Running {
    meter: Arc<Meter>,
    diversion: Arc<Diversion>,
    threads: Vec<JoinHandle>,
    began: (Instant, Duration),
}

/// What a load's threads and the interface's handlers share.
pub struct Meter {
    load: Load,
    methods: Arc<dyn Methods>,
    /// One for each queue.
    received: Vec<Count>,
    probes: Mutex<Probes>,
    is_over: AtomicBool,
}

/// In a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Count(AtomicU64);

#[derive(Default)]
struct Probes {
    /// How many were sent, and when the last one was.
    sent: u32,
    last: Duration,
    round_trips: Vec<u64>,
}

/// Through libc, since rustix's own search for the vDSO faults under valgrind.
#[allow(unsafe_code)]
fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it writes only the record.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Running {
    pub fn start(load: Load, ifnet: &Ifnet, diversion: &Arc<Diversion>) -> Result<Self, Refusal> {
        if let Work::Ping(frame, count) = &load.work
            && (frame.len() < ETHER_HEADER_SIZE + NUMBER || *count > MAX_PROBES)
        {
            return Err(bench("a probe is too short, or there are too many"));
        }
        let (methods, queues) = (
            ifnet.methods().map_err(failed)?,
            ifnet.abilities().queues as usize,
        );
        let has_threads = load.is_polled || matches!(load.work, Work::Send(_));
        if load.is_polled {
            methods.set_polled(true).map_err(|errno| match errno {
                Errno::EOPNOTSUPP => {
                    Refusal::Invalid("a driver that owns its rings cannot be polled".into())
                }
                _ => failed(errno),
            })?;
        }
        let mut running = Self {
            meter: Arc::new(Meter {
                load,
                methods,
                received: (0..queues).map(|_| Count::default()).collect(),
                probes: Mutex::default(),
                is_over: AtomicBool::new(false),
            }),
            diversion: diversion.clone(),
            threads: Vec::new(),
            began: (Instant::now(), cpu_time()),
        };
        *diversion.lock() = Some(running.meter.clone());
        // The thread that answers the harness wants a processor too.
        let is_crowded = queues >= processors();
        for queue in (0..queues).filter(|_| has_threads) {
            let meter = running.meter.clone();
            let name = format!("{} load{queue}", ifnet.name());
            let thread = thread::spawn(&name, move || meter.serve(queue, is_crowded));
            running.threads.push(thread.map_err(bench)?);
        }
        running.meter.send_probe();
        Ok(running)
    }

    /// Leaves out what the interface counts.
    pub fn sample(&self) -> Sample {
        let received = self.meter.received.iter();
        Sample {
            elapsed: self.began.0.elapsed(),
            cpu: cpu_time() - self.began.1,
            processors: processors() as u32,
            received: received.map(|it| it.0.load(Ordering::Relaxed)).collect(),
            round_trips: std::mem::take(&mut self.meter.probes.lock().round_trips),
            ..Sample::default()
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.meter.is_over.store(true, Ordering::Relaxed);
        self.threads.clear();
        if self.meter.load.is_polled {
            // Only a suspended interface refuses, and a suspend ends the load first.
            let _ = self.meter.methods.set_polled(false);
        }
        *self.diversion.lock() = None;
    }
}

impl Meter {
    fn serve(&self, queue: usize, is_crowded: bool) {
        let (mut frames, period) = (Vec::with_capacity(BURST), self.load.period);
        // In virtual time, a loop that never waits would keep the chip from its turn.
        let is_paced = !period.is_zero() || thread::is_seeded();
        while !self.is_over.load(Ordering::Relaxed) {
            let next_turn = is_paced.then(|| time::after(period));
            let has_worked = match &self.load.work {
                Work::Send(frame) => self.send_burst(queue, frame, &mut frames),
                _ => self.poll(queue, &mut frames),
            };
            if let Some(next_turn) = next_turn {
                time::delay(next_turn.saturating_sub(time::uptime()));
            } else if !has_worked && !self.load.is_polled {
                time::sleep(NAP);
            } else if !has_worked && is_crowded {
                std::thread::yield_now();
            }
        }
    }

    /// Returns whether there was room for one.
    fn send_burst(&self, queue: usize, frame: &[u8], frames: &mut Vec<Mbuf>) -> bool {
        if self.methods.backlog(queue) > 0 {
            if self.load.is_polled {
                self.poll(queue, frames);
            }
            return false;
        }
        let made = Mbuf::repeat(frame, BURST, frames);
        made.and(self.methods.transmit(queue, frames)).is_ok()
    }

    /// Returns whether any frame had arrived. `ci/bench` counts the instructions within it.
    #[inline(never)]
    fn poll(&self, queue: usize, frames: &mut Vec<Mbuf>) -> bool {
        self.methods.poll(queue, frames);
        let has_any = !frames.is_empty();
        if has_any {
            self.take(queue, frames);
        }
        has_any
    }

    /// Takes all out of a list of frames that have arrived on a queue.
    #[inline(always)]
    pub fn take(&self, queue: usize, frames: &mut Vec<Mbuf>) {
        if let Some(Count(received)) = self.received.get(queue) {
            received.fetch_add(frames.len() as u64, Ordering::Relaxed);
        }
        match &self.load.work {
            // The interface counts what it does not send.
            Work::Forward => drop(self.methods.transmit(queue, frames)),
            Work::Ping(probe, _) => frames
                .drain(..)
                .for_each(|frame| self.take_probe(&frame, probe.len())),
            Work::Send(_) | Work::Receive => Mbuf::free_all(frames),
        }
    }

    fn take_probe(&self, frame: &Mbuf, len: usize) {
        let (now, mut probes) = (time::uptime(), self.probes.lock());
        // Before the first is sent, any padded frame would match.
        let is_awaited = probes.sent > 0 && frame.to_vec().ends_with(&probes.sent.to_be_bytes());
        if is_awaited && frame.size() == len {
            let round_trip = (now - probes.last).as_nanos() as u64;
            probes.round_trips.push(round_trip);
            drop(probes);
            self.send_probe();
        }
    }

    fn send_probe(&self) {
        let Work::Ping(frame, count) = &self.load.work else {
            return;
        };
        let mut probes = self.probes.lock();
        probes.sent += 1;
        let number = probes.sent;
        drop(probes);
        let bytes = [&frame[..frame.len() - NUMBER], &number.to_be_bytes()].concat();
        if number <= *count
            && let Ok(probe) = Mbuf::from_bytes(&bytes)
        {
            self.probes.lock().last = time::uptime();
            // The harness notices a probe that does not come.
            let _ = self.methods.transmit(0, &mut vec![probe]);
        }
    }
}
