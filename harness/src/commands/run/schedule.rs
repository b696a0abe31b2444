//! Spreads one round of jobs over the workers.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use control::Build;

use super::progress::Progress;
use crate::job::{Finished, Job, Place, Surroundings};
use crate::report::Outcome;

/// How often the caller hears that nothing has finished.
const TICK: Duration = Duration::from_millis(250);

/// A job's run in one round.
pub struct Turn<'j> {
    /// The job's, among those of the run.
    pub index: usize,
    pub job: &'j Job<'j>,
    /// The name of this round's files.
    pub stem: String,
}

/// Runs the turns, earlier failures and then the quick ones first, until they are done or the run must stop.
/// `hear` is told of each on this thread, with its index.
pub fn run_all(
    turns: &[Turn<'_>],
    around: &Surroundings<'_>,
    progress: &Progress,
    mut hear: impl FnMut(Option<(usize, Finished)>),
) {
    let mut queue = Vec::from_iter(turns);
    queue.sort_by_cached_key(|&&Turn { job, index, .. }| {
        // Those that can share a bench come together.
        let first = turns.iter().find(|turn| job.can_follow(turn.job));
        let place = first.map_or(index, |first| index.min(first.index));
        let ports = job.scenario.ports;
        (
            !around.options.rerun.has_failed(job),
            job.target.slowness(),
            job.target.lane(),
            job.is_afterthought(),
            // Diag names a cause where standard may show only its symptom.
            job.build == Build::Standard,
            ports,
            place,
        )
    });
    // One worker takes all of a lane, so that no other waits for its turn there.
    let go_together = |Turn { job, .. }: &&Turn<'_>, Turn { job: next, .. }: &&Turn<'_>| {
        let lane = job.target.lane();
        next.can_follow(job) || lane.is_some() && next.target.lane() == lane
    };
    let queue = Vec::from_iter(queue.chunk_by(go_together));
    let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let must_stop =
        || (around.must_stop)() || around.options.fail_fast && failed.load(Ordering::Relaxed);

    let run_series = |series: &[&Turn<'_>], results: &mpsc::Sender<_>| {
        let mut spare = None;
        for (number, turn) in (1..).zip(series) {
            // A bench that was handed on has yet to be inspected, which its last job does.
            if spare.is_none() && must_stop() {
                return;
            }
            let bar = progress.bar(&turn.stem);
            let place = Place {
                stem: &turn.stem,
                is_last: &|| number == series.len() || must_stop(),
                say: &|line| progress.say(line),
                progress: &|cycle| {
                    bar.set_prefix(format!("cycle {cycle} of {}", around.options.cycles))
                },
            };
            let finished = turn.job.run(around, &place, &mut spare);
            failed.fetch_or(finished.result.outcome == Outcome::Fail, Ordering::Relaxed);
            let _ = results.send((turn.index, finished));
        }
    };
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    let workers = around.options.jobs.unwrap_or_else(cores);
    thread::scope(|scope| {
        let (results, inbox) = mpsc::channel();
        for results in vec![results; workers.min(queue.len())] {
            let (queue, next, run_series) = (&queue, &next, &run_series);
            scope.spawn(move || {
                while let Some(lane) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
                    lane.chunk_by(|turn, next| next.job.can_follow(turn.job))
                        .for_each(|series| run_series(series, &results));
                }
            });
        }
        loop {
            match inbox.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => break,
                finished => hear(finished.ok()),
            }
            if (around.must_stop)() {
                progress.say_once("stopping after the scenarios that are running");
            }
        }
    });
}
