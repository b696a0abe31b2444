//! What can get worse with no new finding: less is judged, more memory is taken, or it is slower.

use control::evidence::Violation;

use super::file::Record;
use crate::checks::counted;
use crate::report::series::Bytes;
use crate::report::{NOT_RUN, Outcome, TestResult};

pub const SKIP: &str = "regression/skip";
pub const MEMORY: &str = "regression/memory";
pub const SPEED: &str = "regression/speed";

/// `now` is the record of `result`, whose known findings have been set apart.
pub fn between(old: &Record, now: &Record, result: &TestResult) -> Vec<Violation> {
    let is_lab_fault = result.gap().is_some_and(|(kind, _)| kind == Outcome::Error);
    // A new finding fails the result already, and is the likely cause of the rest.
    if is_lab_fault || !result.findings.is_empty() || !old.was_judged() {
        return Vec::new();
    }
    // A first mount that did not get to its count has none.
    let mounted =
        || growth("a mount holds", &old.mounted, &now.mounted).filter(|_| !old.mounted.is_empty());
    let memory = growth("an unmount leaves behind", &old.unmounted, &now.unmounted)
        .filter(|_| !old.unmounted.is_empty())
        .or_else(mounted);
    less_judged(old, now, result)
        .into_iter()
        .chain(memory)
        .chain(slowdown(old, result))
        .collect()
}

fn less_judged(old: &Record, now: &Record, result: &TestResult) -> Option<Violation> {
    let message = if now.outcome == Outcome::Skip {
        // Not if the run was cut short, nor if an allowed finding ends what a known one did.
        let reason = result
            .gap()
            .map(|(_, why)| why)
            .filter(|why| !why.starts_with(NOT_RUN));
        let reason = reason.filter(|_| !(old.ended_early && now.ended_early))?;
        format!("what the baseline judged is now skipped: {reason}")
    } else if old.ended_early || now.scenario == "random" {
        return None;
    } else if now.ended_early {
        let check = &result.known.last()?.check;
        format!("what the baseline judged to its end is now cut short by {check}")
    } else {
        let mut cases = result.measured.skipped_cases.iter();
        let new = cases
            .find(|it| !old.skipped_cases.contains(&it.case) && !it.reason.starts_with(NOT_RUN))?;
        format!("what the baseline judged is now skipped: {}", new.reason)
    };
    Some(Violation::new(SKIP, message))
}

/// Names the case that has lost the most, and notes each that is beyond the tolerance.
fn slowdown(old: &Record, result: &TestResult) -> Option<Violation> {
    let perf = result.measured.perf.as_ref()?;
    let mut slower = Vec::from_iter(perf.figures.iter().filter_map(|now| {
        let before = old.figures.iter().find(|it| it.case == now.case)?.reading;
        let loss = now.reading.loss_against(&before);
        (loss > perf.tolerance.into()).then_some((loss, now, before))
    }));
    slower.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (loss, worst, _) = slower.first()?;
    let message = format!(
        "{} is {loss:.0}% worse than in the baseline at {}, and the tolerance is {}%",
        result.scenario, worst.case, perf.tolerance
    );
    let notes = (slower.iter())
        .map(|(_, now, before)| format!("{}: {}, and it was {before}", now.case, now.reading));
    Some(notes.fold(Violation::new(SPEED, message), Violation::note))
}

/// Memory that only moves from one type to another is no more.
fn growth(what: &str, old: &Bytes, now: &Bytes) -> Option<Violation> {
    let total = |bytes: &Bytes| bytes.values().map(|&it| i128::from(it)).sum::<i128>();
    let more = total(now) - total(old);
    if more <= 0 {
        return None;
    }
    let grown = now.iter().filter_map(|(name, &bytes)| {
        let before = old.get(name).copied().unwrap_or(0);
        (bytes > before).then(|| format!("{name} grew from {before} to {bytes} bytes"))
    });
    let message = format!("{what} {} more than in the baseline", counted(more, "byte"));
    Some(grown.fold(Violation::new(MEMORY, message), Violation::note))
}
