//! `nicbench run --watch`.

mod files;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use control::Build;

use self::files::{Snapshot, Watched};
use super::progress::Progress;
use super::stop::Stop;
use crate::cli::Run;
use crate::error::{Error, Result, Status};
use crate::job::Job;
use crate::report::{Outcome, Output, Stored, TestResult, text};
use crate::{Embedded, drivers};

/// Polling also sees saves that reach a container or a network file system from outside.
const POLL_EVERY: Duration = Duration::from_millis(100);

/// A result's driver, build, target and scenario.
type Key = (String, Build, String, String);

/// What a run knows of being one in a series. A single run has the default.
#[derive(Clone, Default)]
pub struct Rerun {
    /// The results that failed when they last ran.
    failed: BTreeSet<Key>,
    /// Set when a file is saved, which makes the rest of the run pointless.
    pub is_outdated: Arc<AtomicBool>,
}

fn key(result: &TestResult) -> Key {
    let (target, scenario) = (result.target.clone(), result.scenario.clone());
    (result.driver.clone(), result.build, target, scenario)
}

impl Rerun {
    pub fn has_failed(&self, job: &Job<'_>) -> bool {
        let (target, scenario) = (job.target.to_string(), job.scenario.name.into());
        let driver = job.driver.info.name.clone();
        self.failed.contains(&(driver, job.build, target, scenario))
    }

    /// A pass on a model gets no line, but the first that was a failure is what the user waits for.
    pub(super) fn tell_if_mended(&self, result: &TestResult, progress: &Progress) {
        let is_silent = result.outcome == Outcome::Pass && result.target.starts_with("model:");
        if is_silent && self.failed.contains(&key(result)) {
            let line = format!("{}, which failed before", text::progress_line(result));
            progress.say_once_about("a mended result", &line);
        }
    }

    /// A failure that did not get its turn stays one.
    fn learn(&mut self, out: &Path) {
        let stored = Stored::read(out).ok();
        for result in stored.iter().flat_map(|stored| &stored.report.results) {
            match result.outcome {
                Outcome::Fail => self.failed.insert(key(result)),
                Outcome::Pass => self.failed.remove(&key(result)),
                Outcome::Skip | Outcome::Error => false,
            };
        }
    }
}

/// Runs after each save until a signal comes, and gives the last run's status.
pub fn watch(options: &Run, embedded: Embedded) -> Result<Status> {
    let watched = drivers::locate(&options.drivers, embedded).and_then(|it| Watched::new(&it));
    let watched = watched.inspect_err(|_| Output::set_report_aside(&options.out))?;
    let stop = Stop::new(None)?;
    let (mut options, mut seen, mut is_first) = (options.clone(), watched.look()?, true);
    loop {
        options.rerun.learn(&options.out);
        let is_pointless = || stop.was_interrupted() || watched.look().is_ok_and(|now| now != seen);
        let status = match run_until(is_pointless, &options, embedded) {
            // No save mends a wrong command line.
            Err(error @ Error::Usage(_)) if is_first => return Err(error),
            Err(error) => {
                text::print_error(&error.to_string());
                error.status()
            }
            Ok(status) => status,
        };
        is_first = false;
        let Some(saved) = wait_for_save(&watched, &seen, &stop)? else {
            return Ok(status);
        };
        let file = text::one_line(&saved.difference(&seen));
        let bold = text::BOLD;
        text::print_aside(&format!("\n{bold}{file} has changed{bold:#}\n"));
        seen = saved;
    }
}

fn run_until(
    is_pointless: impl Fn() -> bool + Send,
    options: &Run,
    embedded: Embedded,
) -> Result<Status> {
    let is_outdated = &options.rerun.is_outdated;
    is_outdated.store(false, Ordering::Relaxed);
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout) {
                is_outdated.fetch_or(is_pointless(), Ordering::Relaxed);
            }
        });
        super::run(options, embedded)
    })
}

/// The files once they have changed and come to rest, or nothing after a signal.
fn wait_for_save(watched: &Watched, seen: &Snapshot, stop: &Stop) -> Result<Option<Snapshot>> {
    let mut before = watched.look()?;
    if before == *seen && !stop.was_interrupted() {
        text::print_aside("watching for a save; Ctrl-C ends\n");
    }
    while !stop.was_interrupted() {
        thread::sleep(POLL_EVERY);
        let now = watched.look()?;
        if now != *seen && now == before {
            return Ok(Some(now));
        }
        before = now;
    }
    Ok(None)
}
