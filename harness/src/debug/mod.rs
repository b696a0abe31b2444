//! `--debug`: runs a job that has failed again, and stops it under gdb where its finding is best seen.
//!
//! The verdict is the first run's, so nothing that is done in gdb can change it. If the finding shows
//! only after its line has run, as a leak does, the second run counts how often that line ran, and a
//! third stops at the last time.

mod gdb;
mod inferior;
mod stub;

use std::sync::{Arc, Mutex};

use control::Build;
use control::agent::{Order, Report};
use control::debug::{Cause, Probe, Stop, Trap};
use control::evidence::{Origin, Violation};
use control::stack::Request;

pub use self::gdb::{Gdb, Streams};
use self::inferior::Inferior;
use crate::bench::{Control, Halt, Step, ask, out_of_step};
use crate::error::{Error, Result, cannot};
use crate::job::{Job, Place, Surroundings};
use crate::report::{Finding, Output, TestResult, text};
use crate::targets::Target;

/// On a real clock a finding may not come again at once.
const TRIES: usize = 5;

/// Sits between a scenario and its stack.
pub struct Debugger {
    trap: Trap,
    site: Option<String>,
    /// In a third run.
    aim: Option<Aim>,
    session: gdb::Session,
    /// How many stacks were started.
    stacks: usize,
    outcome: Arc<Mutex<Option<Result<Outcome>>>>,
    /// The job has ended, and the bench is needed to tidy up.
    is_aside: bool,
}

/// The last time that a finding's place ran before the finding.
#[derive(Clone)]
struct Aim {
    stack: usize,
    label: String,
    frames: Vec<u64>,
    pass: u64,
}

enum Outcome {
    Shown,
    SeenAfter(Aim),
}

/// Debugs a run's first finding. `results` are in the order of the jobs.
pub fn revisit_first(jobs: &[Job<'_>], results: &[TestResult], around: &Surroundings<'_>) {
    let failed = jobs
        .iter()
        .zip(results)
        .filter(|(_, it)| !it.findings.is_empty());
    // Diag names a cause where standard may show only its symptom.
    if let Some((job, result)) = failed.min_by_key(|(job, _)| job.build == Build::Standard) {
        revisit(job, result, around, Streams::Standard);
    }
}

/// Debugs the first finding of a job's result. Trouble is only printed, since findings outrank it.
pub fn revisit(job: &Job<'_>, result: &TestResult, around: &Surroundings<'_>, streams: Streams) {
    let (Some(gdb), Some(finding)) = (&around.options.debug, result.findings.first()) else {
        return;
    };
    let mut options = around.options.clone();
    options.seed = options.seed.wrapping_add(result.rounds.saturating_sub(1));
    let session = gdb::Session {
        gdb: gdb.clone(),
        streams,
        folder: std::path::absolute(around.output.path("debug")).unwrap_or_default(),
        embedded: around.embedded,
    };
    let around = Surroundings {
        options: &options,
        ..*around
    };
    let (cause, subject) = (text::cause(finding), job.subject());
    text::print_aside(&text::render_evidence(text::Level::Error, finding));
    say(&format!(
        "running {} again with {subject}, to stop at {cause}",
        result.scenario
    ));
    if let Err(error) = pursue(job, finding, &around, &session) {
        text::print_error(&format!("--debug: {error}"));
    }
}

fn say(line: &str) {
    text::print_aside(&format!("debug: {}\n", text::one_line(line)));
}

fn pursue(
    job: &Job<'_>,
    finding: &Finding,
    around: &Surroundings<'_>,
    session: &gdb::Session,
) -> Result<()> {
    let is_exact = matches!(job.target, Target::Model(_));
    // The message of `random` is that of a shrunk sequence.
    let has_same_message = is_exact && !job.scenario.is_random();
    let trap = Trap {
        check: finding.check.clone(),
        message: has_same_message.then(|| finding.message.clone()),
        pass: None,
    };
    // The logs of these runs must not replace those that the report names.
    let scratch = tempfile::tempdir().map_err(cannot("make a temporary folder"))?;
    let output = Output::create(scratch.path())?;
    let (mut aim, mut misses) = (None, 0);
    while misses < if is_exact { 1 } else { TRIES } && !(around.must_stop)() {
        let outcome = Arc::new(Mutex::new(None));
        let again = Surroundings {
            output: &output,
            must_stop: &|| outcome.lock().is_ok_and(|it| it.is_some()) || (around.must_stop)(),
            ..*around
        };
        let place = Place::alone(&job.stem);
        let mut bench = job.open(&again, &place)?;
        bench.control.debugger = Some(Box::new(Debugger {
            trap: trap.clone(),
            site: finding.site.clone(),
            aim: aim.clone(),
            session: session.clone(),
            stacks: 0,
            outcome: outcome.clone(),
            is_aside: false,
        }));
        let result = job.run(&again, &place, &mut Some(bench)).result;
        let outcome = outcome.lock().ok().and_then(|mut it| it.take());
        match (outcome.transpose()?, result.reason) {
            (Some(Outcome::Shown), _) => return Ok(()),
            (Some(Outcome::SeenAfter(found)), _) => aim = Some(found),
            (None, Some(error)) if result.findings.is_empty() => return Err(Error::Lab(error)),
            (None, _) => misses += 1,
        }
    }
    Err(Error::Lab(format!(
        "no stack could be stopped at {} in {}",
        finding.check,
        crate::checks::counted(misses, "more run")
    )))
}

impl Debugger {
    /// Passes an order on. `control` has no debugger meanwhile.
    pub fn relay(&mut self, control: &mut Control, order: Order) -> Step<Report> {
        let is_start = matches!(order, Order::Start { .. });
        for violation in control.violations.clone() {
            self.notice(control, &violation);
        }
        self.is_aside |= is_start && self.is_done();
        if self.is_aside {
            return control.order(order);
        } else if !self.is_done() {
            if is_start {
                self.stacks += 1;
                let aim = self.aim.clone().filter(|aim| aim.stack == self.stacks);
                self.trap.pass = aim.map(|aim| (aim.frames, aim.pass));
                control.order(Order::Trace(self.trap.clone()))?;
            }
            match control.order(order)? {
                Report::Stopped(stop) => {
                    let outcome = self.at_stop(control, stop);
                    self.conclude(outcome);
                }
                report => return Ok(report),
            }
        }
        Err(Error::Lab("the debugger has ended the run".into()).into())
    }

    /// Is told of each violation that the harness has, as early as can be.
    pub fn notice(&mut self, control: &mut Control, violation: &Violation) {
        if !self.is_done() && self.trap.catches(&violation.check, &violation.message) {
            match self.seen_from_outside(control, violation) {
                Err(Halt::Died(_)) => {}
                outcome => self.conclude(outcome),
            }
        }
    }

    fn is_done(&self) -> bool {
        self.outcome.lock().is_ok_and(|it| it.is_some())
    }

    fn conclude(&self, outcome: Step<Outcome>) {
        if let Ok(mut slot) = self.outcome.lock() {
            *slot = Some(outcome.map_err(Halt::into_error));
        }
    }

    fn seen_from_outside(&self, control: &mut Control, violation: &Violation) -> Step<Outcome> {
        let passes = ask!(control, Request::Passes(violation.clone()) => Counts)?;
        if let Some(aim) = self.aim_at(control, violation, &passes) {
            return Ok(Outcome::SeenAfter(aim));
        }
        let Report::Stopped(stop) = control.order(Order::Probe(Probe::Halt))? else {
            return Err(out_of_step("a halt without a stop"));
        };
        let (mut inferior, _) = Inferior::new(control, stop)?;
        inferior.is_idle = true;
        let state = match inferior.has_module() {
            true => "the driver is still mounted, but none of its lines is to blame for certain",
            false => "the driver is unloaded by now",
        };
        let why = format!(
            "stopped just after the bench saw {} from outside the stack; {state}",
            violation.check
        );
        self.show(inferior, &why, self.site.as_deref())
    }

    fn at_stop(&self, control: &mut Control, stop: Stop) -> Step<Outcome> {
        let signal = stop.signal;
        let (mut inferior, cause) = Inferior::new(control, stop)?;
        let (check, mut site) = (&self.trap.check, self.site.clone());
        let why = match (cause, &self.aim) {
            (Some(Cause::Pass), Some(aim)) => {
                let origin = Origin::Calls(aim.frames.clone());
                site = inferior.control.symbols.describe(&origin);
                format!(
                    "{check} shows only later, so this is the last time before it that {} ran (\"{}\")",
                    site.as_deref().unwrap_or("its place"),
                    aim.label
                )
            }
            (Some(Cause::Violation(violation, passes)), _) => {
                let is_live = inferior.is_at(0, site.as_deref())?;
                match self.aim_at(inferior.control, &violation, &passes) {
                    Some(aim) if !is_live => return Ok(Outcome::SeenAfter(aim)),
                    _ if is_live => format!("stopped where the stack saw {check}"),
                    _ => format!(
                        "stopped where the stack saw {check}; the finding's line is not running"
                    ),
                }
            }
            (None, _) if signal != 0 => {
                "stopped at the instruction that raised a fatal signal".into()
            }
            _ => "stopped at the deadline that the stack has missed".to_owned(),
        };
        self.show(inferior, &why, site.as_deref())
    }

    /// The first of a violation's places at which another run can stop.
    fn aim_at(&self, control: &Control, violation: &Violation, passes: &[u64]) -> Option<Aim> {
        let aim = |((label, origin), &pass): (&(String, Origin), &u64)| match origin {
            Origin::Calls(frames)
                if pass > 0 && !control.symbols.driver_sites(frames).is_empty() =>
            {
                Some(Aim {
                    stack: self.stacks,
                    label: label.clone(),
                    frames: frames.clone(),
                    pass,
                })
            }
            _ => None,
        };
        let found = violation.places.iter().zip(passes).find_map(aim);
        // On a real clock an aim may be missed, and then the finding itself must do.
        found.filter(|_| self.aim.is_none())
    }

    fn show(&self, mut inferior: Inferior<'_>, why: &str, site: Option<&str>) -> Step<Outcome> {
        // gdb can follow a thread through the C library, which keeps no frame pointers.
        let site = inferior.lead_with(site)?.or(site.map(String::from));
        say(why);
        self.session.run(inferior, site.as_deref())?;
        Ok(Outcome::Shown)
    }
}
