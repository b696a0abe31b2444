//! The steps that arm a fault. It lasts while other steps are taken, until one of those fails by it,
//! or is to judge frames. Then the fault ends, and the driver gets the cure that it may ask for.

use std::mem::take;
use std::time::Duration;

use control::device_fault::{Fault, HardwareStep, Semaphore, When};
use control::fault::Aim;
use control::stack::{Refusal, Request};

use super::{Reference, changes, loose};
use crate::bench::{Halt, Step};
use crate::scenarios::Trial;
use crate::scenarios::fault::ERRORS;
use crate::scenarios::random::action::Action;

/// In the order of the words of the step `fail-hardware`.
const HARDWARE_STEPS: [HardwareStep; 12] = [
    HardwareStep::PhyError,
    HardwareStep::PhyTimeout,
    HardwareStep::ModuleSilent,
    HardwareStep::NvmTimeout,
    HardwareStep::NvmChecksum,
    HardwareStep::NvmLoad,
    HardwareStep::Reset,
    HardwareStep::MasterDisable,
    HardwareStep::QueueEnable,
    HardwareStep::QueueDisable,
    HardwareStep::LinkRestart,
    HardwareStep::ReceiverDrain,
];

/// A driver must wait out a semaphore that is kept for this long.
const SHORT_HOLD: Duration = Duration::from_millis(5);

/// Enough for one of the framework's ticks, and for its watchdog.
const TICK: Duration = Duration::from_millis(600);
const WATCHDOG: Duration = Duration::from_secs(4);

/// A thread spins for at most this long before a lock, where it may hold another.
const LONGEST_SPIN: Duration = Duration::from_micros(200);

/// What it takes until a driver must work again, once its faults have ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cure {
    Time,
    /// What failed is asked for again.
    Retry,
    Restart,
    Remount,
}

/// The faults that are armed or at work.
#[derive(Default)]
pub struct Trouble {
    cure: Option<Cure>,
    fail_points: Vec<&'static str>,
    is_aiming: bool,
    is_in_the_device: bool,
    may_hang: bool,
}

impl Trouble {
    pub fn is_on(&self) -> bool {
        self.cure.is_some()
    }

    /// Whether a halt is only an error that a fault may have caused.
    pub fn explains(&self, halt: &Halt) -> bool {
        match halt {
            Halt::Broke(error) => {
                self.cure >= Some(Cure::Retry) && ERRORS.contains(&&error.check[..])
            }
            // A device that is gone has no id.
            Halt::Refused(Refusal::NoMatch(_)) => self.cure == Some(Cure::Remount),
            _ => false,
        }
    }

    /// The driver is about to learn its chip anew, and keeps what it learns until it is unmounted.
    pub fn note_probe(&mut self) {
        if self.cure == Some(Cure::Restart) {
            self.demand_remount();
        }
    }

    pub fn demand_remount(&mut self) {
        self.cure = Some(Cure::Remount);
    }
}

impl Reference {
    fn trouble(&mut self, cure: Cure) {
        self.trouble.cure = self.trouble.cure.max(Some(cure));
        self.upset();
        self.counts.pause();
        if cure >= Cure::Restart {
            // It may go on with a chip that it could not stop.
            self.wire.allow_strangers();
        }
    }

    fn inject(&mut self, trial: &mut Trial, fault: Fault, when: When, cure: Cure) -> Step<()> {
        trial.inject(fault, when)?;
        self.trouble.is_in_the_device = true;
        self.trouble(cure);
        self.counts.forget();
        Ok(())
    }

    fn set_fail_point(&mut self, trial: &mut Trial, name: &'static str, setting: &str) -> Step<()> {
        self.trouble.fail_points.push(name);
        trial.fail_point(name, setting)
    }

    /// Ends every fault, and brings the interface back to the state that the steps have asked for.
    pub(super) fn recover(&mut self, trial: &mut Trial) -> Step<()> {
        let trouble = take(&mut self.trouble);
        let Some(cure) = trouble.cure else {
            return Ok(());
        };
        self.hold(trial, false)?;
        self.wire.end_floods(trial)?;
        for name in trouble.fail_points {
            trial.fail_point(name, "off")?;
        }
        if trouble.is_aiming {
            trial.session.bench.control.tell(Request::Disarm)?;
        }
        if trouble.may_hang && self.is_running() {
            trial.sleep(WATCHDOG)?;
        }
        let (was_mounted, was_up, was_suspended) = (self.is_mounted, self.is_up, self.is_suspended);
        let remounts = cure == Cure::Remount || cure == Cure::Restart && was_suspended;
        if remounts {
            changes::take_out(trial, self)?;
        }
        if trouble.is_in_the_device {
            trial.heal()?;
        }
        if remounts && was_mounted {
            changes::put_in(trial, self)?;
            self.is_up = was_up;
        }
        if self.is_running() {
            if cure == Cure::Restart {
                trial.set_up(false)?;
            }
            trial.set_up(true)?;
            // What was held up goes on, and a ring that ran dry is filled.
            trial.sleep(TICK)?;
        }
        if remounts && was_suspended {
            self.is_suspended = true;
            trial.suspend()?;
        }
        Ok(())
    }

    /// A device that is gone must be back for whoever has the bench next.
    pub fn finish(&mut self, trial: &mut Trial) -> Step<()> {
        if self.trouble.is_in_the_device {
            trial.unmount()?;
            trial.heal()?;
        }
        Ok(())
    }
}

fn after(chances: usize) -> When {
    match chances {
        0 => When::Now,
        _ => When::Chance(chances as u64),
    }
}

pub fn heal(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    reference.recover(trial)
}

/// The nth call from now on that can fail does, of any kind and on any thread.
pub fn fail_call(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    reference.trouble.is_aiming = true;
    reference.trouble(Cure::Retry);
    let aim = Aim::Nth(action.values[0].into());
    trial.session.bench.control.tell(Request::Aim(aim))
}

pub fn run_dry(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let setting = match action.get() {
        [0] => "return".into(),
        [left] => format!("{left}*off->return"),
    };
    reference.trouble(Cure::Retry);
    reference.set_fail_point(trial, "mbuf_cluster", &setting)
}

pub fn delay(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let time = action.time(1);
    let (points, setting): (&[_], _) = match action.get() {
        [0] => (&["iflib_interrupt"], format!("delay({})", time.as_micros())),
        [1] => {
            let milliseconds = time.as_millis().max(1);
            (
                &["task_run", "callout_run"],
                format!("sleep({milliseconds})"),
            )
        }
        _ => {
            let spin = time.min(LONGEST_SPIN).as_micros();
            (&["lock_acquire"], format!("10%delay({spin})->yield"))
        }
    };
    reference.trouble(Cure::Time);
    let mut points = points.iter();
    points.try_for_each(|point| reference.set_fail_point(trial, point, &setting))
}

/// They must change nothing.
pub fn spurious(trial: &mut Trial, _: &mut Reference, action: &Action) -> Step<()> {
    let [chances] = action.get();
    trial.inject(Fault::SpuriousInterrupts, after(chances))
}

pub fn lose_interrupts(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let fault = Fault::LostInterrupts(action.values[0]);
    reference.inject(trial, fault, When::Now, Cure::Restart)
}

/// It takes a frame, so that the watchdog has something to wait for.
pub fn hang_transmitter(trial: &mut Trial, reference: &mut Reference, _: &Action) -> Step<()> {
    loose::begin_post(trial, reference)?;
    reference.inject(trial, Fault::HungTransmitter, When::Now, Cure::Time)?;
    reference.trouble.may_hang = true;
    let post = "post-out 1".parse().expect("it is a step");
    loose::post_out(trial, reference, &post)
}

pub fn keep_semaphore(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let ([which, _, chances], time) = (action.get(), action.time(1));
    let which = [Semaphore::Phy, Semaphore::Arbiter, Semaphore::Resources][which];
    let fault = Fault::Semaphore(which, time);
    if !reference.offer.semaphores.contains(&which) {
        reference.pass_over("the chip is not known to have that semaphore")
    } else if time <= SHORT_HOLD {
        trial.inject(fault, after(chances))
    } else {
        reference.inject(trial, fault, after(chances), Cure::Restart)
    }
}

pub fn fail_hardware(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let [step, chances, lasts] = action.get();
    let step = HARDWARE_STEPS[step];
    if !reference.offer.steps.contains(&step) {
        return reference.pass_over("the chip is not known to have that step");
    }
    reference.inject(
        trial,
        Fault::Step(step, lasts == 1),
        after(chances),
        Cure::Restart,
    )
}

pub fn remove_device(trial: &mut Trial, reference: &mut Reference, action: &Action) -> Step<()> {
    let [chances] = action.get();
    reference.inject(trial, Fault::Removal, after(chances), Cure::Remount)
}
