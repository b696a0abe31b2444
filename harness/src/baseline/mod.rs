//! Baselines: a result fails only on what an earlier run did not have.
//!
//! Judging moves what is known out of a result's findings, and adds each regression as a finding.
//! So every output and the exit status follow, and [`forget`] can undo it.

mod file;
mod identity;
mod regressions;

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use control::evidence::Violation;

pub use self::file::{Baseline, KIND};
use self::file::{Record, key_of};
use self::identity::{Identity, pair_up};
use crate::allow::{self, Allowance};
use crate::checks::counted;
use crate::report::{Allowed, Finding, Outcome, Report, TestResult, text};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// How each note of a comparison begins.
const NOTE: &str = "the baseline ";

/// For `--baseline`. It is read before the output folder, which may hold it, is touched.
pub fn parse(path: &str) -> Result<Arc<Baseline>, String> {
    let read = Baseline::read(Path::new(path)).map(Arc::new);
    read.map_err(|error| text::plain(&error.to_string()))
}

/// What a comparison needs to know of the new run.
pub struct Terms<'a> {
    pub seed: u64,
    pub allowances: &'a [Allowance],
    /// The command that shows a result's regression again.
    pub reproduce: &'a dyn Fn(&TestResult) -> String,
}

impl Baseline {
    /// Judges each result, and notes what else has changed.
    pub fn judge_all(&self, report: &mut Report, terms: &Terms<'_>) {
        forget(report);
        self.add_vanished(report);
        let notes = self.notes(report).into_iter();
        report.notes.extend(notes.map(|it| format!("{NOTE}{it}")));
        for result in &mut report.results {
            self.judge(result, terms);
        }
        report.baseline = Some(self.name.clone());
    }

    pub fn judge(&self, result: &mut TestResult, terms: &Terms<'_>) {
        let (old, now) = (self.record_of(result), Record::of(result));
        let is_known = self.recognise(&now, old, terms.seed);
        let had_findings = !result.findings.is_empty();
        for (finding, is_known) in take(&mut result.findings).into_iter().zip(is_known) {
            match is_known {
                true => result.known.push(finding),
                false => result.findings.push(finding),
            }
        }
        let regressions = old.map(|old| regressions::between(old, &now, result));
        if had_findings && result.findings.is_empty() {
            (result.outcome, result.reason) = excused(result);
            result.failed_rounds = 0;
        }
        for violation in regressions.unwrap_or_default() {
            add(result, violation, terms);
        }
    }

    /// Which of a result's findings are known.
    fn recognise(&self, now: &Record, old: Option<&Record>, seed: u64) -> Vec<bool> {
        if now.findings.is_empty() {
            return Vec::new();
        }
        let mut known = Vec::from_iter(old.iter().flat_map(|old| &old.findings));
        // What was seen elsewhere counts only where the baseline cannot say that it was absent.
        if now.scenario == "random" || !old.is_some_and(Record::ran_to_its_end) {
            let others = self.results.iter().filter(|it| it.driver == now.driver);
            known.extend(others.flat_map(|it| &it.findings));
        }
        let mut seen = BTreeSet::new();
        known.retain(|it| seen.insert((&it.check, &it.site)));
        let mut is_known =
            Vec::from_iter(pair_up(&now.findings, &known).iter().map(Option::is_some));

        // Many faults cite one method. Where runs repeat exactly, another case is another fault.
        let repeats =
            seed == self.seed && now.target.starts_with("model:") && now.scenario != "random";
        let cases = old
            .and_then(|old| old.ended_in.as_ref())
            .zip(now.ended_in.as_ref());
        if let Some(last) = is_known.last_mut() {
            *last &= !(repeats && cases.is_some_and(|(then, now)| then != now));
        }
        is_known
    }

    /// A driver that drops a PCI id, or a machine that loses QEMU, leaves no result at all.
    fn add_vanished(&self, report: &mut Report) {
        let present = BTreeSet::from_iter(report.results.iter().map(key_of));
        let kins = BTreeSet::from_iter(present.iter().map(|(kin, _)| *kin));
        let is_missing = |old: &&Record| {
            old.was_judged()
                && report.targets.contains(&old.target)
                && !present.contains(&old.key())
                && kins.contains(&old.key().0)
        };
        for old in Vec::from_iter(self.results.iter().filter(is_missing)) {
            let Record { driver, target, .. } = old;
            let why = format!(
                "{driver} no longer lists the PCI id of {target}, or that target is not to be had"
            );
            let skip = TestResult::skipped(driver, old.build, target, &old.scenario, &why);
            report.results.push(skip);
            if let Some(partition) = &mut report.partition {
                partition.positions.push(u32::MAX as usize);
            }
        }
    }

    /// What fails nothing, and is worth knowing. Each follows [`NOTE`].
    fn notes(&self, report: &Report) -> Vec<String> {
        let mut notes = self.mended(report);
        let results = report.results.iter();
        let lacking = results.filter(|it| it.rounds > 0 && self.record_of(it).is_none());
        let lacking = lacking.count();
        notes.extend((lacking > 0).then(|| {
            let results = counted(lacking, "result");
            format!("lacks {results} of this run, whose skips and memory were not compared")
        }));
        let unused = self.results.iter();
        let present = BTreeSet::from_iter(report.results.iter().map(key_of));
        let unused = unused.filter(|old| !present.contains(&old.key())).count();
        notes.extend(
            (unused > 0 && report.partition.is_none())
                .then(|| format!("has {} that this run lacks", counted(unused, "result"))),
        );
        notes.extend((self.seed != report.seed).then(|| {
            format!(
                "has the seed {}, so a new finding may be an old fault",
                self.seed
            )
        }));
        let release = self.nicbench.iter().filter(|it| *it != RELEASE);
        notes.extend(
            release.map(|it| format!("is from nicbench {it}, whose checks and memory may differ")),
        );
        notes
    }

    /// Known findings that no result has, though one that had them has now run to its end.
    fn mended(&self, report: &Report) -> Vec<String> {
        let (mut gone, mut lasting) = (BTreeSet::new(), BTreeSet::new());
        for result in &report.results {
            let Some(old) = self.record_of(result) else {
                continue;
            };
            let now = Record::of(result);
            let pairs = pair_up(&now.findings, &Vec::from_iter(&old.findings));
            for (index, Identity { check, site, .. }) in old.findings.iter().enumerate() {
                if pairs.contains(&Some(index)) {
                    lasting.insert((check, site));
                } else if now.ran_to_its_end() {
                    gone.insert((check, site));
                }
            }
        }
        let note = |(check, site): &(&String, &Option<String>)| {
            let site = site.as_ref().map(|it| format!(" at {it}"));
            format!(
                "has {check}{}, which is gone; `nicbench baseline` keeps it from coming back",
                site.unwrap_or_default()
            )
        };
        gone.difference(&lasting).map(note).collect()
    }
}

/// The outcome and reason of a result whose findings are all known.
fn excused(result: &TestResult) -> (Outcome, Option<String>) {
    match (&result.reason, result.known.last()) {
        (Some(fault), _) => (Outcome::Error, Some(fault.clone())),
        (None, Some(last)) if result.measured.ended_early => {
            let cause = text::cause(last);
            let reason = format!("the known {cause} ended it early, and the rest went unjudged");
            (Outcome::Skip, Some(reason))
        }
        _ => match &result.measured.also_skipped {
            Some(why) => (Outcome::Skip, Some(why.clone())),
            None => (Outcome::Pass, None),
        },
    }
}

fn add(result: &mut TestResult, violation: Violation, terms: &Terms<'_>) {
    let reason = allow::find(terms.allowances, &violation).map(|it| it.reason.clone());
    let finding = Finding {
        check: violation.check,
        message: violation.message,
        site: None,
        places: Vec::new(),
        notes: violation.notes,
        cycle: None,
        count: 1,
        reproduce: (terms.reproduce)(result),
        replay: None,
    };
    match reason {
        Some(reason) => result.allowed.push(Allowed { finding, reason }),
        None => {
            result.findings.push(finding);
            (result.outcome, result.failed_rounds) = (Outcome::Fail, result.rounds);
        }
    }
}

/// Makes a report what it would be without a baseline.
fn forget(report: &mut Report) {
    report.baseline = None;
    report.notes.retain(|note| !note.starts_with(NOTE));
    for result in &mut report.results {
        let is_skip = result.gap().is_some_and(|(kind, _)| kind == Outcome::Skip);
        result.findings.retain(|it| !is_regression(it));
        result.allowed.retain(|it| !is_regression(&it.finding));
        if is_skip && !result.known.is_empty() {
            result.reason = None;
        }
        result.findings.splice(..0, take(&mut result.known));
        result.outcome = match result.outcome {
            _ if !result.findings.is_empty() => Outcome::Fail,
            _ if is_skip => Outcome::Skip,
            Outcome::Fail => Outcome::Pass,
            outcome => outcome,
        };
    }
}

pub fn is_regression(finding: &Finding) -> bool {
    [regressions::SKIP, regressions::MEMORY, regressions::SPEED].contains(&&*finding.check)
}
