//! Makes a device misbehave on purpose.
//!
//! The injector wraps the Device seam, so it works on silicon too. Removal and interrupts need
//! no knowledge of the chip. The other faults go by its registers.

mod nonsense;
mod seam;
mod semaphores;
mod steps;
mod transmitter;
mod trigger;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use control::device_fault::{Fault, FaultRequest, Injection, Offer, Strike, When};
use control::evidence::LastWord;
use control::stack::{Refusal, Reply};
use device::{Device, Interrupts, Width};
use guard::Chip;
use kern::{Backtrace, Violation, log, time};
use parking_lot::Mutex;
use regs::em;

use self::nonsense::Rings;
pub use self::seam::Faulty;
use self::semaphores::Semaphores;
use self::steps::Steps;
use self::transmitter::Hang;
use self::trigger::{Access, Trigger};
use crate::server::bench;
use crate::{evidence, last_words};

const COMMAND: u16 = 0x04;
const COMMAND_BUS_MASTER: u8 = 1 << 2;

/// The last fault that was injected, until an answer takes it along.
static NEWS: Mutex<Option<Injection>> = Mutex::new(None);

/// Has the findings that follow tell of a fault, even if the stack dies of it.
pub fn announce(what: String, trace: Backtrace) {
    log!(INFO, "injected: {what}");
    let origin = evidence::calls(&trace);
    let injection = Injection { what, origin };
    last_words::say(&LastWord::Injected(injection.clone()));
    *NEWS.lock() = Some(injection);
}

pub fn take_news() -> Option<Injection> {
    NEWS.lock().take()
}

/// The faults of one device.
pub struct Injector {
    device: Arc<dyn Device>,
    /// Set once drivers are to meet the injector. It holds the chip, if that is a known one.
    prepared: OnceLock<Option<Chip>>,
    plug: OnceLock<Box<dyn Fn(bool) + Send + Sync>>,
    is_gone: AtomicBool,
    is_sick: AtomicBool,
    /// Never held over an access to the device, which may switch threads.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    trigger: Trigger,
    /// The device is to come back without its state.
    lost_power: bool,
    /// The enabled interrupts, and how many vectors they have.
    interrupts: Option<(Weak<dyn Interrupts>, u32)>,
    interrupts_to_lose: u32,
    overrun_is_alone: bool,
    hang: Option<Hang>,
    semaphores: Semaphores,
    steps: Steps,
    rings: Rings,
    /// The checks that assume a healthy device, and so do not hold in this mount.
    excused: Vec<&'static str>,
}

/// The checks that a fault sets off in a correct driver.
fn excuses(fault: Fault) -> &'static [&'static str] {
    match fault {
        Fault::Cable(_) | Fault::OverrunAlone => &[],
        Fault::SpuriousInterrupts | Fault::SpuriousLinkInterrupt => &[],
        Fault::Nonsense(..) => &["ring/rx-receive"],
        _ => &["ring/tx-watchdog"],
    }
}

impl Injector {
    pub fn new(device: Arc<dyn Device>) -> Arc<Self> {
        Arc::new(Self {
            device,
            prepared: OnceLock::new(),
            plug: OnceLock::new(),
            is_gone: AtomicBool::new(false),
            is_sick: AtomicBool::new(false),
            state: Mutex::default(),
        })
    }

    /// Gives it a hand on the cable.
    pub fn plug_with(&self, plug: impl Fn(bool) + Send + Sync + 'static) {
        self.plug.get_or_init(|| Box::new(plug));
    }

    /// Whether reads give all ones and writes are dropped. Bus mastering is off then.
    pub fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::SeqCst)
    }

    /// Whether any fault has struck in this mount, or has lasted into it.
    pub fn is_sick(&self) -> bool {
        self.is_sick.load(Ordering::SeqCst)
    }

    /// Whether a fault explains why a check failed.
    pub fn excuses(&self, check: &str) -> bool {
        self.state.lock().excused.contains(&check)
    }

    /// Judges the next driver as on a healthy device, unless a fault is still at work.
    pub fn begin_mount(&self) {
        let mut state = self.state.lock();
        let lasts = state.steps.is_failing()
            || state.semaphores.is_kept()
            || state.hang.is_some()
            || state.semaphores.held() != 0;
        if !lasts && !self.is_gone() {
            self.is_sick.store(false, Ordering::SeqCst);
            state.excused.clear();
        }
    }

    fn chip(&self) -> Option<Chip> {
        self.prepared.get().copied().flatten()
    }

    pub fn handle(&self, request: FaultRequest, is_mounted: bool) -> Result<Reply, Refusal> {
        match request {
            FaultRequest::Prepare if is_mounted && self.prepared.get().is_none() => {
                return Err(bench("faults must be prepared for before the mount"));
            }
            FaultRequest::Prepare => {
                let found = Chip::of(&*self.device).map_err(bench)?;
                let chip = *self.prepared.get_or_init(|| found);
                return Ok(Reply::Offer(Offer {
                    steps: chip.map(steps::offered).unwrap_or_default(),
                    semaphores: chip.map_or(&[][..], semaphores::offered).into(),
                }));
            }
            FaultRequest::Inject(fault, when) => self.inject(fault, when)?,
            FaultRequest::Disarm => return Ok(Reply::Outcome(self.state.lock().trigger.disarm())),
            FaultRequest::Heal if is_mounted && self.is_gone() => {
                let why = "a device that is gone comes back only after the unmount";
                return Err(Refusal::Invalid(why.into()));
            }
            FaultRequest::Heal => self.heal(is_mounted).map_err(bench)?,
        }
        Ok(Reply::Done)
    }

    /// Why the device cannot have a fault, if so.
    fn obstacle(&self, fault: Fault, when: &When) -> Option<&'static str> {
        match (fault, self.chip()) {
            (Fault::Cable(_), _) if self.plug.get().is_none() => {
                Some("only a model's cable can be moved within an access")
            }
            (Fault::Removal | Fault::Cable(_) | Fault::SpuriousLinkInterrupt, _) => None,
            (Fault::LostInterrupts(_) | Fault::SpuriousInterrupts, _) => None,
            (Fault::OwnerDeath, _) if *when == When::Now => None,
            (_, None) => Some("the injector does not know this chip's registers"),
            (Fault::OverrunAlone, Some(Chip::I82599)) => {
                Some("no source shows this chip hiding a cause behind an overrun")
            }
            (Fault::Step(step, _), Some(chip)) if !steps::offered(chip).contains(&step) => {
                Some("the chip has no such step")
            }
            (Fault::Semaphore(which, _), Some(chip))
                if !semaphores::offered(chip).contains(&which) =>
            {
                Some("the chip has no such semaphore")
            }
            (Fault::Nonsense(..), _) if *when != When::Now => {
                Some("descriptors are spoilt at once, or not at all")
            }
            _ => None,
        }
    }

    fn inject(&self, fault: Fault, when: When) -> Result<(), Refusal> {
        if self.prepared.get().is_none() {
            return Err(bench("faults were not prepared for"));
        }
        if let Some(why) = self.obstacle(fault, &when) {
            return Err(Refusal::Invalid(why.into()));
        }
        if let (Fault::Nonsense(kind, count), Some(chip)) = (fault, self.chip()) {
            let ring = nonsense::find_ring(&*self.device, chip)?;
            self.state.lock().rings.spoil(&ring, kind, count)?;
        }
        let waits = when != When::Now || matches!(fault, Fault::Step(..) | Fault::Semaphore(..));
        self.state.lock().trigger = Trigger::new(waits.then_some((fault, when)));
        if !waits {
            self.strike(fault, None, Backtrace::default());
        }
        Ok(())
    }

    /// Lets the armed fault strike, if this is its moment.
    fn before(&self, access: Access) {
        let mut state = self.state.lock();
        if self.is_gone() {
            return state.trigger.follow(access, self.chip());
        }
        let Some(fault) = state.trigger.fault() else {
            return;
        };
        let is_chance = match (fault, self.chip()) {
            (Fault::Step(step, _), Some(chip)) => state.steps.starts(chip, step, access),
            (Fault::Semaphore(which, _), _) => state.semaphores.is_attempt(which, access),
            (Fault::OwnerDeath, _) => state.semaphores.held() != 0,
            _ => true,
        };
        let held = state.semaphores.held();
        if is_chance && let Some(trace) = state.trigger.offer(access, self.chip(), held) {
            drop(state);
            self.strike(fault, Some(access), trace);
        }
    }

    fn strike(&self, fault: Fault, access: Option<Access>, trace: Backtrace) {
        let mut what = fault.to_string();
        what.extend(access.map(|access| format!(", at {access}")));
        let mut state = self.state.lock();
        state.trigger.outcome.strike.get_or_insert(Strike {
            site: 0,
            time: time::uptime(),
        });
        if !matches!(fault, Fault::Cable(_)) {
            self.is_sick.store(true, Ordering::SeqCst);
        }
        for check in excuses(fault) {
            if !state.excused.contains(check) {
                state.excused.push(check);
            }
        }
        match (fault, self.chip(), access) {
            (Fault::Removal, ..) => state.lost_power = true,
            (Fault::OwnerDeath, Some(chip), _) if state.semaphores.held() != 0 => {
                what += &format!(", while it holds {}", state.semaphores.names(chip));
            }
            (Fault::LostInterrupts(count), ..) => state.interrupts_to_lose = count,
            (Fault::HungTransmitter, ..) => drop(state.hang.get_or_insert_default()),
            (Fault::OverrunAlone, ..) => state.overrun_is_alone = true,
            (Fault::Semaphore(which, time), ..) => state.semaphores.keep(which, time),
            (Fault::Step(step, lasts), Some(chip), Some(access)) => {
                state.steps.fail(chip, step, lasts, access);
            }
            _ => {}
        }
        drop(state);
        announce(what, trace);
        match fault {
            Fault::Removal | Fault::OwnerDeath => {
                self.stop_dma();
                self.is_gone.store(true, Ordering::SeqCst);
                // Another thread may have switched it on meanwhile.
                self.stop_dma();
            }
            Fault::Cable(plugged) => self.plug.get().iter().for_each(|plug| plug(plugged)),
            Fault::SpuriousInterrupts => self.raise_last(u32::MAX),
            Fault::SpuriousLinkInterrupt => self.raise_last(1),
            _ => {}
        }
    }

    /// Fires up to `count` of the highest vectors.
    fn raise_last(&self, count: u32) {
        let enabled = self.state.lock().interrupts.clone();
        if let Some((source, vectors)) = enabled
            && let Some(source) = source.upgrade()
        {
            (vectors.saturating_sub(count)..vectors).for_each(|vector| source.raise(vector));
        }
    }

    fn stop_dma(&self) {
        let mut command = [0; 2];
        let stopped = self
            .device
            .config_read(COMMAND, &mut command)
            .and_then(|()| {
                command[0] &= !COMMAND_BUS_MASTER;
                self.device.config_write(COMMAND, &command)
            });
        if let Err(error) = stopped {
            Violation::lab_fault(error).report();
        }
    }

    /// What the driver is to see of a register.
    fn read(&self, chip: Chip, register: u32, value: u32) -> u32 {
        let mut state = self.state.lock();
        let value = state.semaphores.read(chip, register, value);
        let value = state.steps.read(register, value);
        if state.overrun_is_alone && register == em::ICR && value & em::icr::RXO != 0 {
            return value & !(em::icr::RXT0 | em::icr::RXDMT0);
        }
        let tail = state.hang.as_ref().and_then(|hang| hang.tail(register));
        tail.unwrap_or(value)
    }

    /// What the device is to see of a write, if anything.
    fn write(&self, chip: Chip, register: u32, value: u32) -> Option<u32> {
        let mut state = self.state.lock();
        state.rings.notice(chip, register, value);
        state.hang.take_if(|_| Hang::ends(chip, register, value));
        if (state.hang.as_mut()).is_some_and(|hang| hang.swallows(chip, register, value)) {
            return None;
        }
        let value = state.semaphores.write(chip, register, value);
        state.steps.write(register, value)
    }

    fn heal(&self, is_mounted: bool) -> device::Result<()> {
        let mut state = self.state.lock();
        state.trigger.disarm();
        (state.interrupts_to_lose, state.overrun_is_alone) = (0, false);
        state.steps = Steps::default();
        state.semaphores.release_firmware();
        state.rings.finish_late();
        let lost_power = std::mem::take(&mut state.lost_power);
        let hang = state.hang.take().filter(|_| is_mounted);
        let mut writes = hang.map(Hang::doorbells).unwrap_or_default();
        // A reset of one function need not free what it shares with the others.
        if let Some(chip) = self.chip().filter(|_| lost_power) {
            writes.extend(state.semaphores.releases(chip));
        }
        drop(state);
        if !writes.is_empty() {
            let registers = self.device.map_bar(0)?;
            for (register, value) in writes {
                registers.write(register.into(), Width::Dword, value);
            }
        }
        self.is_gone.store(false, Ordering::SeqCst);
        match lost_power.then(|| self.device.reset()) {
            Some(Err(error)) if error.cause.kind() != std::io::ErrorKind::Unsupported => Err(error),
            _ => Ok(()),
        }
    }
}
