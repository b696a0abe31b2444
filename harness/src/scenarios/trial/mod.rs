//! The frame around a scenario of a family: one stack, named cases, and the checks that all share.
//!
//! A trial ends at its first finding. After each unmount come the checks for leaks and DMA faults,
//! and the last unmount is the trial's own.

mod conditions;
mod faults;
mod frames;
mod log;
mod plateau;
mod settings;

use std::time::Duration;

use control::census::Census;
use control::evidence::Violation;
use control::port::{Capabilities, Filters, Interface, Method, PortRequest, Settings};
use control::stack::Request;

pub use self::frames::{Tally, windows};
pub use self::log::Log;
use super::Session;
use super::tuning::Tuning;
use crate::bench::{Abilities, Halt, Step, ask};
use crate::error::Result;
use crate::report::SkippedCase;
use crate::report::summary::distinct;

pub struct Trial<'s, 'a> {
    pub session: &'s mut Session<'a>,
    /// Follows from the run's seed and the scenario's name.
    pub random: fastrand::Rng,
    /// The port that the other methods act on.
    pub port: usize,
    /// The frames of all ports, since this was last taken.
    pub tally: Tally,
    /// One for each port, while the driver is mounted.
    mounted: Vec<Mounted>,
    /// From before the mount.
    census: Census,
    /// Some case has run to its end.
    has_judged: bool,
    is_unplugged: bool,
    markers_sent: u64,
}

/// An interface, and what it was last told.
struct Mounted {
    interface: Interface,
    settings: Settings,
    filters: Filters,
    up: bool,
}

/// Ends a case, or outside any case the scenario, as a skip.
pub fn skip<T>(reason: impl Into<String>) -> Step<T> {
    Err(Halt::Skip(reason.into()))
}

pub fn run(
    session: &mut Session<'_>,
    body: impl FnOnce(&mut Trial<'_, '_>) -> Step<()>,
) -> Result<()> {
    let name = crc32fast::hash(session.scenario.as_bytes());
    let mut trial = Trial {
        random: fastrand::Rng::with_seed(session.options.seed.rotate_left(32) ^ u64::from(name)),
        session,
        port: 0,
        tally: Tally::default(),
        mounted: Vec::new(),
        census: Census::default(),
        has_judged: false,
        is_unplugged: false,
        markers_sent: 0,
    };
    let outcome = trial.session.start_stack().and_then(|()| body(&mut trial));
    let outcome = trial.end(outcome);
    let skipped = &mut trial.session.measured.skipped_cases;
    if outcome.is_ok() && !trial.has_judged && !skipped.is_empty() {
        let reasons = distinct(skipped.drain(..).map(|case| case.reason));
        trial.session.skipped = Some(reasons.join("; "));
    }
    match outcome {
        Ok(()) => trial.session.record_violations(),
        Err(halt) => trial.session.record_halt(halt).map(drop),
    }
}

impl Trial<'_, '_> {
    /// Leaves the bench as it was found, unless the stack or the lab has failed.
    fn end(&mut self, outcome: Step<()>) -> Step<()> {
        match outcome {
            Ok(()) => {}
            Err(Halt::Skip(reason)) => self.session.skipped = Some(reason),
            Err(Halt::Broke(violation)) => {
                self.session.ended_early = true;
                // A DMA fault is a likely cause, and causes come first.
                self.session.bench.collect_dma_faults()?;
                self.session.bench.control.violations.push(violation);
            }
            Err(halt) => return Err(halt),
        }
        let bench = &mut self.session.bench;
        for wire in &mut bench.wires {
            wire.flood(&mut bench.control, Vec::new(), Duration::ZERO)?;
            if self.is_unplugged {
                wire.plug(&mut bench.control, true)?;
            }
        }
        self.unmount()
    }

    /// Runs one part under a name, by which it can be skipped alone. A finding in it carries the name.
    pub fn case(&mut self, name: &str, body: impl FnOnce(&mut Self) -> Step<()>) -> Step<()> {
        let excuse = self
            .session
            .emulator_faults
            .excuse(self.session.scenario, Some(name));
        match excuse.map_or_else(|| body(self), skip) {
            Ok(()) => self.has_judged = true,
            Err(Halt::Skip(reason)) => {
                let skipped = SkippedCase {
                    case: name.into(),
                    reason,
                };
                let known = &mut self.session.measured.skipped_cases;
                known.extend((!known.contains(&skipped)).then_some(skipped));
            }
            Err(Halt::Broke(mut violation)) => {
                self.session.measured.ended_in = Some(name.into());
                violation.message = format!("{name}: {}", violation.message);
                return Err(Halt::Broke(violation));
            }
            Err(halt) => return Err(halt),
        }
        Ok(())
    }

    /// Whether the target is known to do a thing right. If not, that shows as a skip.
    pub fn can_judge(&mut self, what: &str) -> Step<bool> {
        let mut can = false;
        self.case(what, |_| {
            can = true;
            Ok(())
        })?;
        Ok(can)
    }

    /// Does something on another port.
    pub fn on<T>(&mut self, port: usize, body: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        let before = std::mem::replace(&mut self.port, port);
        let outcome = body(self);
        self.port = before;
        outcome
    }

    /// Mounts the driver on every port, in place of any earlier mount. The interfaces are down.
    pub fn mount(&mut self, tuning: Tuning) -> Step<()> {
        self.unmount()?;
        self.session.tune(tuning)?;
        self.mount_as_tuned()
    }

    /// Mounts a driver that is not mounted, with the tunables as they are.
    pub fn mount_as_tuned(&mut self) -> Step<()> {
        self.census = self.session.bench.control.census()?;
        self.session.mount()?;
        self.session.measured.cycles += 1;
        let statuses = ask!(self.session.bench.control, Request::Status => Status)?;
        self.mounted
            .extend(statuses.into_iter().map(|status| Mounted {
                interface: status.interface,
                settings: status.settings,
                filters: status.filters,
                up: false,
            }));
        Ok(())
    }

    /// Mounts, skips unless the driver declares all of `needed`, and brings every port up.
    pub fn start(&mut self, tuning: Tuning, needed: Capabilities) -> Step<()> {
        self.mount(tuning)?;
        self.need(needed)?;
        (0..self.mounted.len()).try_for_each(|port| self.on(port, Self::up))
    }

    /// Unmounts the driver if it is mounted, and records what it leaves behind.
    pub fn unmount(&mut self) -> Step<()> {
        if self.mounted.is_empty() {
            return Ok(());
        }
        if self.session.measured.memory.mounted.is_empty() {
            let now = self.session.bench.control.census()?;
            self.session.measured.memory.mounted =
                crate::checks::leaks::memory_change(&self.census, &now);
        }

        self.mounted.clear();
        self.session.doing = "the unmount";
        self.session.bench.control.tell(Request::Unmount)?;
        let after = self.session.bench.control.census()?;
        self.session.bench.collect_dma_faults()?;
        self.session.check_leaks(&self.census, &after)
    }

    /// Detaches the driver from this port alone. The others must stay mounted until the unmount.
    pub fn detach(&mut self) -> Step<()> {
        self.session.doing = "the detach";
        self.session
            .bench
            .control
            .tell(PortRequest::Detach.on(self.port))
    }

    pub fn interface(&self) -> &Interface {
        &self.mounted[self.port].interface
    }

    /// What the far end of the cable can do.
    pub fn wire(&self) -> Abilities {
        let mut can = self.session.bench.wires[self.port].abilities();
        can.unplugs &= !self.session.emulator_faults.keeps_link();
        can
    }

    pub fn declares(&self, capabilities: Capabilities) -> bool {
        self.interface().capabilities.contains(capabilities)
    }

    /// Skips unless the driver declares all of these.
    pub fn need(&self, capabilities: Capabilities) -> Step<()> {
        let lacking = capabilities - self.interface().capabilities;
        let names = Vec::from_iter(lacking.iter_names().map(|(name, _)| name));
        match names.is_empty() {
            true => Ok(()),
            false => skip(format!(
                "the driver does not declare {}",
                names.join(" or ")
            )),
        }
    }

    /// Skips unless the far end can do something, as in "send runts".
    pub fn need_peer_to(&self, action: &str, can: impl FnOnce(Abilities) -> bool) -> Step<()> {
        match can(self.wire()) {
            true => Ok(()),
            false => skip(format!("the peer cannot {action}")),
        }
    }

    /// Plugs or pulls the cable, or skips if that cannot be done. It does not wait for the link.
    pub fn plug(&mut self, plugged: bool) -> Step<()> {
        self.need_peer_to("drop the link", |peer| peer.unplugs)?;
        self.is_unplugged |= !plugged;
        let bench = &mut self.session.bench;
        bench.wires[self.port].plug(&mut bench.control, plugged)
    }

    /// Lets the stack's time pass.
    pub fn sleep(&mut self, time: Duration) -> Step<()> {
        self.session.bench.control.tell(Request::Sleep(time))
    }

    /// A finding that cites one of the driver's methods.
    pub fn fail<T>(&mut self, check: &str, method: Method, message: String) -> Step<T> {
        Err(self
            .session
            .suspect(self.port, method, Violation::new(check, message)))
    }

    /// The same as a warning, after which the trial goes on.
    pub fn warn(&mut self, check: &str, method: Method, message: String) -> Step<()> {
        let warning = Violation::new(check, message).as_warning();
        match self.session.suspect(self.port, method, warning) {
            Halt::Broke(cited) => self.session.bench.control.report(cited),
            halt => return Err(halt),
        }
        Ok(self.session.record_violations()?)
    }

    /// A finding about a frame, which gets a comment in the capture.
    pub fn fail_on<T>(
        &mut self,
        frame: &[u8],
        check: &str,
        method: Method,
        message: String,
    ) -> Step<T> {
        Err(self
            .session
            .blame(self.port, method, frame, Violation::new(check, message)))
    }
}
