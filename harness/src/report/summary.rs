//! The end of a run on a terminal. Hundreds of results are told by cause and by subject.

use std::fmt::Write;

use super::text::{BOLD, YELLOW, columns, inline, one_line, subject, verdict};
use super::{Outcome, Report, TestResult};

/// A list names this many, and counts the rest. The report has them all.
const NAMES_SHOWN: usize = 6;

const OUTCOMES: [Outcome; 4] = [Outcome::Pass, Outcome::Fail, Outcome::Skip, Outcome::Error];

/// Values under their keys, in the order in which the keys first came.
pub(super) fn grouped<K: PartialEq, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().rfind(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

pub(super) fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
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
    let mut text = super::diagnostics::render(report) + &table(report) + "\n" + &reasons(report);
    let is_virtual = |result: &&TestResult| result.setup.get("virtual") == Some(&true.into());
    let guests = distinct(
        report
            .results
            .iter()
            .filter(is_virtual)
            .map(|it| it.target.clone()),
    );
    let guests = (!guests.is_empty()).then(|| format!("a virtual machine has {}", list(&guests)));
    let lacks_diag = |it: &TestResult| it.build == control::Build::Standard;
    let standard =
        (!report.results.is_empty() && report.results.iter().all(lacks_diag)).then(|| {
            "only the diag build checks barriers, syncs, overflows, use after free and locks"
                .to_owned()
        });
    for note in report
        .notes
        .iter()
        .cloned()
        .chain(report.unchecked())
        .chain(standard)
        .chain(guests)
    {
        let _ = writeln!(text, "{YELLOW}note{YELLOW:#}: {}", inline(&note));
    }
    let [passed, failed, skipped, errors] = OUTCOMES.map(|it| count(&report.results, it));
    let share = report
        .partition
        .as_ref()
        .map(|it| format!(", partition {}", it.share));
    let rounds = report.results.iter().map(|result| result.rounds).max();
    let rounds = rounds
        .filter(|&most| most > 1)
        .map(|most| format!(", {most} rounds"));
    text + &format!(
        "{passed} passed, {failed} failed, {skipped} skipped, {errors} could not be judged (seed {}{}{})\n",
        report.seed,
        share.unwrap_or_default(),
        rounds.unwrap_or_default(),
    )
}

fn count<'r>(results: impl IntoIterator<Item = &'r TestResult>, outcome: Outcome) -> usize {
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

/// Each reason for a skip or an error once, with what it applies to.
fn reasons(report: &Report) -> String {
    let all = report.results.iter().flat_map(|result| {
        let outcome = if result.outcome == Outcome::Skip {
            Outcome::Skip
        } else {
            Outcome::Error
        };
        let whole = result
            .reason
            .iter()
            .map(move |why| ((outcome, why), (result, result.scenario.clone())));
        let cases = result.measured.skipped_cases.iter().map(move |it| {
            (
                (Outcome::Skip, &it.reason),
                (result, format!("{}:{}", result.scenario, it.case)),
            )
        });
        whole.chain(cases)
    });
    let mut groups = grouped(all);
    // Errors come last, where the eye lands.
    groups.sort_by_key(|((outcome, _), _)| *outcome == Outcome::Error);
    let mut text = String::new();
    for ((outcome, why), hits) in groups {
        let _ = writeln!(text, "{}: {}", verdict(outcome), inline(why));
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
        for (names, places) in grouped(lines) {
            let _ = writeln!(
                text,
                "      {}",
                one_line(&format!("{}: {}", places.join(", "), list(&names)))
            );
        }
    }
    text
}
