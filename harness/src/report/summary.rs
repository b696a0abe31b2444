//! The end of a run on a terminal. Hundreds of results are told by cause and by subject.

use std::fmt::Write;
use std::hash::Hash;

use indexmap::IndexMap;

use super::text::{BOLD, YELLOW, columns, inline, one_line, subject, verdict};
use super::{Outcome, Report, TestResult, perf};
use crate::checks::counted;

/// A list names this many, and counts the rest. The report has them all.
const NAMES_SHOWN: usize = 6;

pub(super) const OUTCOMES: [Outcome; 4] =
    [Outcome::Pass, Outcome::Fail, Outcome::Skip, Outcome::Error];

/// Values under their keys, in the order in which the keys first came.
pub(super) fn grouped<K: Eq + Hash, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups = IndexMap::<K, Vec<V>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().collect()
}

pub fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let groups = grouped(names.into_iter().map(|name| (name, ())));
    groups.into_iter().map(|(name, _)| name).collect()
}

pub(super) fn list(names: &[String]) -> String {
    match names.len().saturating_sub(NAMES_SHOWN) {
        0 | 1 => names.join(", "),
        more => format!("{} and {more} more", names[..NAMES_SHOWN].join(", ")),
    }
}

/// The findings, the table, the reasons for what was not judged, and the totals.
pub fn render(report: &Report) -> String {
    let warnings = perf::cautions(report).into_iter().chain(unjudged(report));
    let warnings = warnings.map(|why| format!("{YELLOW}warning{YELLOW:#}: {why}\n"));
    format!(
        "{}{}{}\n{}{}{}{}\n",
        super::diagnostics::render(report),
        perf::render(&perf::tables(report)),
        table(report),
        reasons(report),
        render_notes(report),
        String::from_iter(warnings),
        totals(report)
    )
}

/// A baseline lets a run pass that has judged little. Each output says so where the verdict is.
pub(super) fn unjudged(report: &Report) -> Option<String> {
    let is_cut = |it: &&TestResult| {
        it.findings.iter().all(crate::baseline::is_regression)
            && !it.known.is_empty()
            && it.measured.ended_early
    };
    let cut = report.results.iter().filter(is_cut).count();
    (cut > 0).then(|| {
        format!(
            "a known finding ended {cut} of {} early, so a new fault may hide in the rest of them",
            counted(report.results.len(), "scenario")
        )
    })
}

pub(super) fn render_notes(report: &Report) -> String {
    let line = |note: &String| format!("{YELLOW}note{YELLOW:#}: {}\n", inline(note));
    notes(report).iter().map(line).collect()
}

/// The report's own notes, and what else limits its verdict.
pub(super) fn notes(report: &Report) -> Vec<String> {
    let is_virtual = |result: &&TestResult| result.setup.get("virtual") == Some(&true.into());
    let guests = distinct(
        report
            .results
            .iter()
            .filter(is_virtual)
            .map(|it| it.target.clone()),
    );
    let guests = (!guests.is_empty()).then(|| format!("a virtual machine has {}", list(&guests)));
    let lacks_diag =
        |it: &TestResult| it.build == control::Build::Standard && !it.scenario.starts_with("perf/");
    let standard =
        (!report.results.is_empty() && report.results.iter().all(lacks_diag)).then(|| {
            "only the diag build checks barriers, syncs, overflows, use after free and locks"
                .to_owned()
        });
    let own = report.notes.iter().cloned().chain(report.unchecked());
    own.chain(standard).chain(guests).collect()
}

pub(super) fn totals(report: &Report) -> String {
    let [passed, failed, skipped, errors] = OUTCOMES.map(|it| count(&report.results, it));
    format!(
        "{passed} passed, {failed} failed, {skipped} skipped, {errors} could not be judged ({})",
        circumstances(report)
    )
}

/// As in "seed 1, 20 rounds".
pub(super) fn circumstances(report: &Report) -> String {
    let share = report
        .partition
        .as_ref()
        .map(|it| format!(", partition {}", it.share));
    let rounds = report.results.iter().map(|result| result.rounds).max();
    let rounds = rounds
        .filter(|&most| most > 1)
        .map(|most| format!(", {most} rounds"));
    format!(
        "seed {}{}{}",
        report.seed,
        share.unwrap_or_default(),
        rounds.unwrap_or_default(),
    )
}

pub(super) fn count<'r>(
    results: impl IntoIterator<Item = &'r TestResult>,
    outcome: Outcome,
) -> usize {
    results
        .into_iter()
        .filter(|it| it.outcome == outcome)
        .count()
}

fn table(report: &Report) -> String {
    let head = [
        "driver", "build", "target", "result", "passed", "failed", "skipped", "mounts", "sent",
        "received", "seconds",
    ];
    let mut rows = vec![head.map(|name| format!("{BOLD}{name}{BOLD:#}"))];
    for (_, results) in grouped(report.results.iter().map(|it| (subject(it), it))) {
        let count = |outcome| count(results.iter().copied(), outcome);
        let sum = |of: fn(&TestResult) -> u64| {
            results
                .iter()
                .fold(0, |sum: u64, it| sum.saturating_add(of(it)))
                .to_string()
        };
        let worst = [Outcome::Fail, Outcome::Error, Outcome::Pass]
            .into_iter()
            .find(|&it| count(it) > 0);
        rows.push([
            one_line(&results[0].driver),
            results[0].build.to_string(),
            one_line(&results[0].target),
            verdict(worst.unwrap_or(Outcome::Skip)),
            count(Outcome::Pass).to_string(),
            count(Outcome::Fail).to_string(),
            count(Outcome::Skip).to_string(),
            sum(|it| it.measured.cycles.into()),
            sum(|it| it.measured.frames.sent),
            sum(|it| it.measured.frames.received),
            format!("{:.1}", results.iter().map(|it| it.seconds).sum::<f64>()),
        ]);
    }
    columns(&rows)
}

/// A reason for skips or for errors, with what it applies to.
pub(super) struct Gap<'r> {
    pub outcome: Outcome,
    pub reason: &'r String,
    pub results: Vec<&'r TestResult>,
    /// Scenarios and cases, with the drivers and targets on which just those were hit.
    pub scope: Vec<(Vec<String>, Vec<String>)>,
}

pub(super) fn reasons(report: &Report) -> String {
    let mut text = String::new();
    for gap in gaps(report) {
        let _ = writeln!(text, "{}: {}", verdict(gap.outcome), inline(gap.reason));
        for (names, places) in gap.scope {
            let line = format!("{}: {}", places.join(", "), list(&names));
            let _ = writeln!(text, "      {}", one_line(&line));
        }
    }
    text
}

/// Each reason once.
pub(super) fn gaps(report: &Report) -> Vec<Gap<'_>> {
    let all = report.results.iter().flat_map(|result| {
        let whole = result
            .gap()
            .map(|gap| (gap, (result, result.scenario.clone())));
        let cases = result.measured.skipped_cases.iter().map(move |it| {
            (
                (Outcome::Skip, &it.reason),
                (result, format!("{}:{}", result.scenario, it.case)),
            )
        });
        whole.into_iter().chain(cases)
    });
    let mut groups = grouped(all);
    // Errors come last, where the eye lands.
    groups.sort_by_key(|((outcome, _), _)| *outcome == Outcome::Error);
    let mut gaps = Vec::new();
    for ((outcome, reason), hits) in groups {
        let results = hits.iter().map(|(result, _)| *result).collect();
        let by_place = grouped(
            hits.into_iter()
                .map(|(result, name)| ((&result.driver, &result.target), (result, name))),
        );
        let lines = by_place.into_iter().map(|((driver, target), hits)| {
            let is_one_build = hits
                .iter()
                .all(|(result, _)| result.build == hits[0].0.build);
            let place = if is_one_build {
                subject(hits[0].0)
            } else {
                format!("{driver} on {target}")
            };
            (distinct(hits.into_iter().map(|(_, name)| name)), place)
        });
        gaps.push(Gap {
            outcome,
            reason,
            results,
            scope: grouped(lines),
        });
    }
    gaps
}
