//! Each job's result so far. A soak's rounds are folded into it, so that it stays bounded.

use super::schedule::Turn;
use crate::cli::Run;
use crate::findings::add_or_count;
use crate::job::{Finished, Job};
use crate::report::{Finding, Outcome, TestResult};
use crate::scenarios::CUT_SHORT;

/// A job keeps the findings and files of this many rounds. Later failures are only counted,
/// unless they break another rule.
const MAX_ROUNDS_KEPT: u32 = 8;

pub struct Ledger<'j> {
    entries: Vec<Entry<'j>>,
}

struct Entry<'j> {
    job: &'j Job<'j>,
    so_far: Option<Finished>,
    /// The rounds whose files are evidence.
    rounds_kept: u32,
}

impl<'j> Ledger<'j> {
    pub fn new(jobs: &'j [Job<'j>]) -> Self {
        let entry = |job: &'j Job<'j>| Entry {
            job,
            so_far: job.skip.as_ref().map(|reason| job.skipped(reason)),
            rounds_kept: 0,
        };
        Self {
            entries: jobs.iter().map(entry).collect(),
        }
    }

    /// The next round. What was skipped, or met a fault of the lab's, is not tried again.
    pub fn turns(&self) -> Vec<Turn<'j>> {
        let is_due = |(_, entry): &(usize, &Entry<'j>)| {
            entry.result().is_none_or(|result| result.reason.is_none())
        };
        let turn = |(index, entry): (usize, &Entry<'j>)| Turn {
            index,
            job: entry.job,
            stem: match entry.rounds_kept {
                0 => entry.job.stem.clone(),
                kept => format!("{}.{}", entry.job.stem, kept + 1),
            },
        };
        self.entries
            .iter()
            .enumerate()
            .filter(is_due)
            .map(turn)
            .collect()
    }

    /// Whether a result says something that its job's earlier rounds did not.
    pub fn is_news(&self, index: usize, result: &TestResult) -> bool {
        let entry = &self.entries[index];
        entry.result().is_none_or(|known| {
            let is_new = |finding| !known.findings.iter().any(|old| old.is_same_as(finding));
            let breaks_a_new_rule =
                |finding: &Finding| known.findings.iter().all(|old| old.check != finding.check);
            result.outcome == Outcome::Error
                || result.findings.iter().any(breaks_a_new_rule)
                || entry.rounds_kept < MAX_ROUNDS_KEPT && result.findings.iter().any(is_new)
        })
    }

    pub fn record(&mut self, index: usize, finished: Finished) {
        let is_evidence =
            self.is_news(index, &finished.result) && !finished.result.findings.is_empty();
        let entry = &mut self.entries[index];
        entry.rounds_kept += u32::from(is_evidence);
        match &mut entry.so_far {
            None => entry.so_far = Some(finished),
            Some(total) => {
                total.usage_error |= finished.usage_error;
                fold(&mut total.result, finished.result, is_evidence);
            }
        }
    }

    /// In the order of the jobs. One that has not run is a skip, for this reason.
    pub fn results(&self, reason: &str) -> Vec<TestResult> {
        let result = |entry: &Entry<'_>| {
            entry
                .result()
                .cloned()
                .unwrap_or_else(|| entry.job.skipped(reason).result)
        };
        self.entries.iter().map(result).collect()
    }

    pub fn failures(&self) -> usize {
        self.finished()
            .filter(|it| it.result.outcome == Outcome::Fail)
            .count()
    }

    pub fn had_usage_error(&self) -> bool {
        self.finished().any(|finished| finished.usage_error)
    }

    /// The names from `--set` that nothing read in any job.
    pub fn unread_settings(&self, options: &Run) -> Vec<String> {
        let lists = || self.finished().filter_map(|it| it.unread.as_ref());
        let names = options.settings.iter().map(|(name, _)| name.clone());
        names
            .filter(|name| lists().all(|unread| unread.contains(name)))
            .collect()
    }

    fn finished(&self) -> impl Iterator<Item = &Finished> {
        self.entries.iter().flat_map(|entry| &entry.so_far)
    }
}

impl Entry<'_> {
    fn result(&self) -> Option<&TestResult> {
        self.so_far.as_ref().map(|finished| &finished.result)
    }
}

/// Adds a later round to a result. Its new findings are taken only if its files are kept.
fn fold(total: &mut TestResult, round: TestResult, is_evidence: bool) {
    let (sum, more) = (&mut total.measured, round.measured);
    sum.cycles = sum.cycles.saturating_add(more.cycles);
    sum.frames.sent += more.frames.sent;
    sum.frames.received += more.frames.received;
    sum.frames.merged += more.frames.merged;
    for (name, left) in more.memory.unmounted {
        sum.memory.unmounted.entry(name).or_insert(left);
    }
    for (name, times) in more.locks {
        sum.locks.entry(name).or_default().add(times);
    }
    match (&mut sum.perf, more.perf) {
        (Some(best), Some(round)) => best.absorb(round),
        (best, round) => *best = best.take().or(round),
    }
    sum.ended_early |= more.ended_early;
    for case in more
        .skipped_cases
        .into_iter()
        .filter(|case| case.reason != CUT_SHORT)
    {
        if !sum
            .skipped_cases
            .iter()
            .any(|known| known.case == case.case)
        {
            sum.skipped_cases.push(case);
        }
    }
    total.seconds = ((total.seconds + round.seconds) * 1000.0).round() / 1000.0;
    total.rounds += round.rounds;
    total.failed_rounds += round.failed_rounds;
    if !round.setup.is_empty() {
        total.setup = round.setup;
    }

    for warning in round.warnings {
        add_or_count(&mut total.warnings, warning);
    }
    for allowed in round.allowed {
        add_or_count(&mut total.allowed, allowed);
    }
    for known in round.known {
        add_or_count(&mut total.known, known);
    }
    total.excerpts.extend(round.excerpts);
    let is_first_failure = total.findings.is_empty();
    if is_first_failure && is_evidence {
        total.capture = round.capture;
    }
    for mut finding in round.findings {
        match total
            .findings
            .iter_mut()
            .find(|old| old.is_same_as(&finding))
        {
            Some(known) => known.count += finding.count,
            None if is_evidence => {
                let log = round
                    .log
                    .as_ref()
                    .map(|log| format!(", whose log is {log}"));
                finding.notes.push(format!(
                    "first in round {}{}",
                    total.rounds,
                    log.unwrap_or_default()
                ));
                total.findings.push(finding);
            }
            None => {}
        }
    }
    if round.outcome == Outcome::Error {
        (total.outcome, total.reason) = (Outcome::Error, round.reason);
    }
    if !total.findings.is_empty() {
        total.outcome = Outcome::Fail;
    }
}
