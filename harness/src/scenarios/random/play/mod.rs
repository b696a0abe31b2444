//! The reference model of an interface, and what each step does and expects.
//!
//! Every step has a meaning in every state, so any part of a sequence is a sequence too. The trial
//! keeps the settings and the filters, and the families' oracles judge the frames.

pub mod changes;
pub mod checks;

mod counts;
pub mod faults;
pub mod frames;
pub mod loose;
pub mod offloads;
mod wire;

use std::fmt::Write;
use std::mem::take;
use std::time::Duration;

use control::device_fault::Offer;
use control::evidence::Violation;
use control::port::{Capabilities, Interface, Mac, Method, PortRequest};

use self::counts::Counts;
use self::faults::Trouble;
use self::wire::Wire;
use super::action::{Action, Role, Sequence};
use crate::bench::{Halt, Step};
use crate::scenarios::Trial;
use crate::scenarios::link::NOTICE;
use crate::scenarios::traffic::await_loop;
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::Tuning;

/// Interrupts are held for about this long at most. A driver that does not hear of a lost link for
/// longer is not to blame for its watchdog.
const LONGEST_HOLD: Duration = Duration::from_millis(500);

/// While a fault is at work, a link is waited for this long, and need not come.
const LINK_HOPE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Reference {
    /// What the driver declares, from the first mount.
    pub limits: Interface,
    /// A person may have written the steps, and must hear of one that does nothing.
    is_replay: bool,
    is_mounted: bool,
    /// That of the last mount.
    tuning: Tuning,
    is_up: bool,
    is_suspended: bool,
    pub is_unplugged: bool,
    /// The driver may have yet to notice what was done to the cable.
    cable_was_touched: bool,
    /// Frames have passed since the last thing that may lose them.
    is_steady: bool,
    /// The stack's time after the last step, and when the interrupts were held.
    now: Duration,
    held_since: Option<Duration>,
    wire: Wire,
    counts: Counts,
    former: Former,
    offer: Offer,
    trouble: Trouble,
}

/// What the filters once let through, newest last.
#[derive(Default)]
struct Former {
    unicast: Vec<Mac>,
    multicast: Vec<Mac>,
    vlans: Vec<u16>,
}

/// What becomes of frames.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passage {
    /// The interface is down, suspended or without a cable.
    Closed,
    /// What is sent comes back.
    Looped,
    /// What is received keeps its FCS.
    WithFcs,
    Open,
}

/// Whether a mount has sizes that must be fitted to the driver.
pub fn needs_limits(sequence: &Sequence) -> bool {
    let is_sized = |it: &Action| it.verb.name == "mount" && it.get() != [0; 3];
    sequence.actions.iter().any(is_sized)
}

fn is_on(trial: &Trial, switch: Capabilities) -> bool {
    trial.settings().capabilities.contains(switch)
}

impl Reference {
    pub fn new(limits: Interface, is_replay: bool) -> Self {
        Self {
            limits,
            is_replay,
            ..Self::default()
        }
    }

    /// Comes before the first step.
    pub fn begin(&mut self, trial: &mut Trial) -> Step<()> {
        self.offer = trial.prepare_faults()?;
        Ok(())
    }

    /// Takes one step, and judges the state that it leads to.
    pub fn play(&mut self, trial: &mut Trial, action: &Action) -> Step<()> {
        let _ = writeln!(trial.session.log, "{action}");
        trial.random = action.random();
        let verb = action.verb;
        trial.case(verb.name, |trial| {
            if verb.role != Role::World && !self.is_mounted {
                return self.pass_over("no driver is mounted");
            } else if !verb.needs.is_empty() {
                trial.need(verb.needs)?;
            }
            match (verb.act)(trial, self, action) {
                Err(error) if self.trouble.explains(&error) => self.retry(trial, action)?,
                acted => acted?,
            }
            if self.is_mounted {
                self.wire.collect(trial)?;
                self.read_back(trial)?;
            }
            Ok(())
        })?;
        self.counts.enter(take(&mut trial.tally));
        match self.held_since {
            Some(since) if self.now >= since + LONGEST_HOLD => self.hold(trial, false),
            _ => Ok(()),
        }
    }

    /// A fault has made a step fail. Once that is over, the step must work.
    fn retry(&mut self, trial: &mut Trial, action: &Action) -> Step<()> {
        match action.verb.name {
            "mount" => trial.check_failed_mount()?,
            "suspend" | "resume" => self.trouble.demand_remount(),
            _ => {}
        }
        self.recover(trial)?;
        trial.random = action.random();
        (action.verb.act)(trial, self, action)
    }

    /// Ends a step that has nothing to do in this state.
    fn pass_over(&self, reason: &str) -> Step<()> {
        match self.is_replay {
            true => skip(format!("the step does nothing, because {reason}")),
            false => Ok(()),
        }
    }

    fn read_back(&mut self, trial: &mut Trial) -> Step<()> {
        let status = trial.status()?;
        self.now = status.uptime;
        let name = &status.interface.name;
        let parts = [
            ("whether it is up", status.up == self.is_up),
            (
                "whether it is suspended",
                status.suspended == self.is_suspended,
            ),
            ("its settings", status.settings == *trial.settings()),
            ("its filters", status.filters == *trial.filters()),
        ];
        if let Some((what, _)) = parts.into_iter().find(|(_, agrees)| !agrees) {
            let message = format!("what {name} says of {what} is not what it was last told");
            return Err(Halt::Broke(Violation::new("state/read-back", message)));
        }
        if status.link.is_up() && !self.is_running() {
            let message = format!("{name} reports a link, though it is stopped");
            return trial.fail("link/phantom", Method::LINK, message);
        }
        Ok(())
    }

    fn is_running(&self) -> bool {
        self.is_mounted && self.is_up && !self.is_suspended
    }

    fn passage(&self, trial: &Trial) -> Passage {
        match self.is_running() {
            true if is_on(trial, Capabilities::LOOPBACK) => Passage::Looped,
            true if self.is_unplugged => Passage::Closed,
            true if is_on(trial, Capabilities::KEEP_FCS) => Passage::WithFcs,
            true => Passage::Open,
            false => Passage::Closed,
        }
    }

    /// Something has happened that may lose frames, or the link.
    fn upset(&mut self) {
        self.is_steady = false;
        self.wire.forgive_losses();
    }

    fn hold(&mut self, trial: &mut Trial, held: bool) -> Step<()> {
        if held == self.held_since.is_some() {
            return Ok(());
        }
        self.held_since = held.then_some(self.now);
        let request = PortRequest::HoldInterrupts(held).on(trial.port);
        trial.session.bench.control.tell(request)
    }

    /// Waits for the link if there is to be one. The floods must then be seen to move.
    fn await_link(&mut self, trial: &mut Trial) -> Step<()> {
        self.hold(trial, false)?;
        if self.is_steady || matches!(self.passage(trial), Passage::Closed | Passage::Looped) {
            return Ok(());
        } else if self.trouble.is_on() {
            let request = PortRequest::WaitForLink(true, LINK_HOPE).on(trial.port);
            return trial.session.bench.control.tell(request);
        }
        trial.await_link(true)?;
        self.wire.watch_floods(trial)
    }

    /// Ends the faults, the floods and the hold, and judges what is still on its way. Then no frame may be lost.
    fn rest(&mut self, trial: &mut Trial) -> Step<Passage> {
        self.recover(trial)?;
        self.hold(trial, false)?;
        if self.wire.is_flooding() {
            self.await_link(trial)?;
            self.wire.end_floods(trial)?;
        }
        if self.is_running() && take(&mut self.cable_was_touched) {
            trial.sleep(NOTICE)?;
        }
        let passage = self.passage(trial);
        match passage {
            Passage::Closed if self.is_running() => drop(trial.await_link(false)?),
            Passage::Closed => {}
            _ if self.is_steady && self.wire.is_empty() => {}
            Passage::Looped => {
                self.wire.drain(trial)?;
                await_loop(trial)?;
                self.is_steady = true;
            }
            Passage::Open | Passage::WithFcs => {
                trial.await_link(true)?;
                self.wire.clear(trial)?;
                self.counts.enter(take(&mut trial.tally));
                self.counts.resume();
                self.is_steady = true;
            }
        }
        Ok(passage)
    }
}
