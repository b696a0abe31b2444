//! Failing each call of an operation in turn, as Driver Verifier's systematic low resources do.
//!
//! Calls are told apart by their callers. Each attempt has a mount of its own, so a leak belongs to
//! the one call that was failed.

use std::fmt::Write;
use std::time::Duration;

use control::fault::{Aim, Aimed, Call};
use control::stack::Request;

use super::proof::{self, is_refusal, recast};
use super::{has_findings, small_tuning};
use crate::bench::{Halt, Step, ask};
use crate::scenarios::Trial;
use crate::scenarios::tuning::Tuning;

/// An aim stays for this long after a success, for the work that was deferred.
const AFTERMATH: Duration = Duration::from_millis(5);

/// The most distinct calls in one scenario.
const MAX_CALLS: usize = 1000;

/// What is swept.
pub trait Operation {
    /// Whether a refusal leaves something of its own for a detach to undo.
    const MAY_BE_ABANDONED: bool = false;

    /// Leads up to it, with no driver mounted.
    fn prepare(&mut self, trial: &mut Trial, tuning: Tuning) -> Step<()> {
        trial.mount(tuning)?;
        trial.up()
    }

    fn perform(&mut self, trial: &mut Trial) -> Step<()>;

    /// Checks what a refusal has left. If failures went on, the way back may have failed too.
    fn check_refusal(&mut self, _: &mut Trial, _is_lasting: bool) -> Step<()> {
        Ok(())
    }

    fn retry(&mut self, trial: &mut Trial) -> Step<()> {
        self.perform(trial)
    }

    /// Checks its own effects after a success, and leaves the interface up.
    fn check_success(&mut self, _: &mut Trial, _: Option<&Call>) -> Step<()> {
        Ok(())
    }
}

/// How an attempt goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    /// One call fails, and after a refusal comes the unmount.
    Abandon,
    /// One call fails, and after a refusal comes a retry.
    Retry,
    /// The same, but until the operation ends, all later calls fail too.
    Lasting,
}

pub struct Sweep {
    tuning: Tuning,
    /// Those that were failed.
    known: Vec<Call>,
}

impl Sweep {
    pub fn new(trial: &mut Trial) -> Step<Self> {
        Ok(Self {
            tuning: small_tuning(trial)?,
            known: Vec::new(),
        })
    }

    /// Fails those of an operation's calls that no earlier one has made.
    pub fn run<O: Operation>(&mut self, trial: &mut Trial, operation: &mut O) -> Step<()> {
        let (thorough, is_virtual) = (
            trial.session.options.thorough,
            trial.wire().is_in_virtual_time,
        );
        let (before, tuning) = (self.known.len(), self.tuning);
        let mut attempt = |trial: &mut Trial, aim, course| match has_findings(trial) {
            true => Ok(None),
            false => attempt(trial, operation, tuning, aim, course).map(Some),
        };
        let counts = loop {
            let first = match O::MAY_BE_ABANDONED {
                true => Course::Abandon,
                false => Course::Retry,
            };
            let aim = Aim::FirstUnlike(self.known.clone());
            let Some(aimed) = attempt(trial, aim, first)? else {
                return Ok(());
            };
            let Some(call) = aimed.failed else {
                break aimed.calls;
            };
            let more = [
                (Course::Retry, O::MAY_BE_ABANDONED),
                (Course::Lasting, thorough),
            ];
            for (course, _) in more.into_iter().filter(|(_, is_wanted)| *is_wanted) {
                attempt(trial, Aim::NthLike(call.clone(), 1), course)?;
            }
            self.known.push(call);
            if self.known.len() == MAX_CALLS {
                let reason = format!("only the first {MAX_CALLS} distinct calls were failed");
                return Err(Halt::Skip(reason));
            }
        };
        // A loop's last turn has the most to undo.
        let is_new = |(call, _): &(Call, u64)| self.known[before..].contains(call);
        for (call, count) in counts.into_iter().filter(is_new) {
            let first = match (thorough, is_virtual) {
                (true, true) => 2,
                (false, false) => break,
                _ => count.max(2),
            };
            for nth in first..=count {
                attempt(trial, Aim::NthLike(call.clone(), nth), Course::Retry)?;
            }
        }
        let points = Vec::from_iter(self.known[before..].iter().map(|call| &call.point[..]));
        let _ = writeln!(trial.session.log, "failed in turn: {}", points.join(" "));
        Ok(())
    }
}

fn attempt<O: Operation>(
    trial: &mut Trial,
    operation: &mut O,
    tuning: Tuning,
    aim: Aim,
    course: Course,
) -> Step<Aimed> {
    trial.unmount()?;
    trial.session.bench.control.injected = None;
    operation.prepare(trial, tuning)?;
    trial.session.bench.control.tell(match course {
        Course::Lasting => Request::AimLasting(aim),
        _ => Request::Aim(aim),
    })?;
    let outcome = match operation.perform(trial) {
        Err(halt @ (Halt::Died(_) | Halt::Lab(_))) => return Err(halt),
        Ok(()) => trial.sleep(AFTERMATH),
        refusal => refusal,
    };
    let aimed = match outcome {
        Err(halt @ Halt::Died(_)) => return Err(halt),
        _ => ask!(trial.session.bench.control, Request::Disarm => Aimed)?,
    };
    match &aimed.failed {
        Some(call) if is_refusal(&outcome) => {
            operation.check_refusal(trial, course == Course::Lasting)?;
            if course != Course::Abandon && !has_findings(trial) {
                let context = format!("a retry after a failed {} call does not work", call.point);
                (operation.retry(trial))
                    .and_then(|()| operation.check_success(trial, None))
                    .and_then(|()| proof::works(trial))
                    .map_err(|halt| recast(halt, "fault/retry", &context))?;
            }
        }
        Some(call) => {
            outcome?;
            (operation.check_success(trial, Some(call)))
                .and_then(|()| proof::works_for_a_lap(trial))
                .map_err(|halt| proof::unreported(halt, &aimed))?;
        }
        None => outcome?,
    }
    trial.unmount()?;
    Ok(aimed)
}
