//! A run's findings on a terminal: each cause once, and first, with what follows from it as notes.

use std::fmt::Write;

use control::Build;

use super::summary::{distinct, grouped, list};
use super::text::{Level, cause, evidence, one_line, render_evidence, render_notes, subject};
use super::{Finding, Report, TestResult};
use crate::checks::causes::{explains, roots, spoils_proof};

/// A finding in one result.
#[derive(Clone, Copy)]
pub struct Sighting<'r> {
    pub finding: &'r Finding,
    pub result: &'r TestResult,
    /// The user's, if it is allowed.
    pub reason: Option<&'r String>,
    /// Its result's place in the report.
    rank: usize,
}

impl Sighting<'_> {
    fn is_diag(&self) -> bool {
        self.result.build == Build::Diag
    }
}

/// A finding with each result that has it, and the same for each finding that follows from it.
pub struct Cause<'r> {
    pub level: Level,
    pub seen: Vec<Sighting<'r>>,
    pub effects: Vec<Vec<Sighting<'r>>>,
}

impl Cause<'_> {
    pub fn render(&self) -> String {
        let finding = self.seen[0].finding;
        // What is known must not crowd out what is new.
        if self.level == Level::Known {
            let site = finding.places.get(..1).unwrap_or_default();
            return evidence(self.level, &finding.check, &finding.message, site) + "\n";
        }
        let effects = Vec::from_iter(self.effects.iter().map(|seen| seen[0]));
        render_one(self.level, &self.seen, &effects)
    }
}

pub fn render(report: &Report) -> String {
    causes(&report.results).iter().map(Cause::render).collect()
}

pub fn render_result(result: &TestResult) -> String {
    let causes = causes(std::slice::from_ref(result));
    causes.iter().map(Cause::render).collect()
}

/// Errors come first, then warnings, then what is allowed, and what is known.
pub fn causes(results: &[TestResult]) -> Vec<Cause<'_>> {
    let levels = [Level::Error, Level::Warning, Level::Allowed, Level::Known];
    let mut levels = levels.map(|it| (it, Vec::new()));
    for (rank, result) in results.iter().enumerate() {
        let [(_, errors), (_, warnings), (_, allowed), (_, known)] = &mut levels;
        let seen = |finding, reason| Sighting {
            finding,
            result,
            reason,
            rank,
        };
        errors.extend(result.findings.iter().map(|it| seen(it, None)));
        warnings.extend(result.warnings.iter().map(|it| seen(it, None)));
        known.extend(result.known.iter().map(|it| seen(it, None)));
        let excused = result.allowed.iter();
        allowed.extend(excused.map(|it| seen(&it.finding, Some(&it.reason))));
    }
    let levels = levels.into_iter();
    levels
        .flat_map(|(level, all)| causes_at(level, all))
        .collect()
}

fn causes_at(level: Level, all: Vec<Sighting<'_>>) -> Vec<Cause<'_>> {
    let keyed = all.into_iter().map(|seen| {
        let place = seen.finding.site.as_ref().unwrap_or(&seen.finding.message);
        ((&seen.finding.check, place), seen)
    });
    let mut groups = Vec::from_iter(grouped(keyed).into_iter().map(|(_, seen)| seen));
    // Diag names a cause where standard may show only its symptom.
    groups.sort_by_key(|seen| seen.iter().map(|it| (!it.is_diag(), it.rank)).min());
    let roots = roots(&groups, |cause, effect| leads_to(cause, effect));
    let gather = |cause: usize| {
        let effects = (0..roots.len()).filter(|&it| it != cause && roots[it] == cause);
        Cause {
            level,
            seen: groups[cause].clone(),
            effects: effects.map(|it| groups[it].clone()).collect(),
        }
    };
    let causes = (0..roots.len()).filter(|&it| roots[it] == it);
    causes.map(gather).collect()
}

/// One finding explains another only if it was seen in each scenario that showed the other, or in
/// `cycles` where the other is about recovery.
fn leads_to(cause: &[Sighting<'_>], effect: &[Sighting<'_>]) -> bool {
    let is_beside_each = |scenario: Option<&str>| {
        effect.iter().all(|Sighting { result, .. }| {
            let scenario = scenario.unwrap_or(&result.scenario);
            cause.iter().any(|Sighting { result: it, .. }| {
                (&it.driver, &it.target) == (&result.driver, &result.target)
                    && it.scenario == scenario
            })
        })
    };
    let [first, then] = [cause, effect].map(|seen| &seen[0].finding.check);
    // Diag knows lines where standard knows only methods.
    let is_sharper = first == then
        && cause.iter().all(Sighting::is_diag)
        && !effect.iter().any(Sighting::is_diag);
    (is_sharper || explains(first, then)) && is_beside_each(None)
        || spoils_proof(first, then) && is_beside_each(Some("cycles"))
}

/// One finding, with each result that has it.
fn render_one(level: Level, seen: &[Sighting<'_>], effects: &[Sighting<'_>]) -> String {
    let Sighting {
        finding,
        result,
        reason,
        ..
    } = seen[0];
    let subjects = distinct(seen.iter().map(|it| subject(it.result)));
    let scenarios = distinct(seen.iter().map(|it| it.result.scenario.clone()));
    let mut when = finding
        .cycle
        .map_or(format!("in {}", scenarios[0]), |cycle| {
            format!("first in cycle {cycle}")
        });
    if result.rounds > 1 && matches!(level, Level::Error) {
        let (failed, rounds) = (result.failed_rounds, result.rounds);
        let _ = write!(when, "; {failed} of {rounds} rounds failed");
    }
    let follows = |it: &Sighting<'_>| {
        let (effect, subject) = (cause(it.finding), subject(it.result));
        format!("as a result, with {subject}: {effect}")
    };
    let mut notes = Vec::from_iter(effects.iter().map(follows));
    notes.extend(reason.map(|reason| format!("allowed: {reason}")));
    notes.push(format!("seen with {}, {when}", subjects[0]));
    notes.extend((subjects.len() > 1).then(|| format!("also with {}", list(&subjects[1..]))));
    notes.extend((scenarios.len() > 1).then(|| format!("also in {}", list(&scenarios[1..]))));
    notes.push(format!(
        "rule and usual fix: nicbench explain {}",
        one_line(&finding.check)
    ));
    notes.push(format!("reproduce: {}", finding.reproduce));
    render_evidence(level, finding) + &render_notes(&notes) + "\n"
}
