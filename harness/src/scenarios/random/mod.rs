//! `random`: seeded sequences of steps, judged against a reference model of the interface.
//!
//! A sequence that fails is shrunk, and saved as a file that `nicbench replay` plays again.

mod action;
mod draw;
mod file;
mod play;
mod shrink;
mod stage;
#[cfg(test)]
mod tests;
mod verbs;

use std::time::{Duration, Instant};

use control::stack::Request;

pub use self::action::Sequence;
use self::draw::Dealer;
pub use self::file::{EXTENSION, Replay};
use self::shrink::Verdict;
use self::stage::{Failure, Stage};
use super::{Body, CUT_SHORT, Scenario, Session};
use crate::bench::ask;
use crate::checks::counted;
use crate::error::Result;
use crate::report::SkippedCase;

const NAME: &str = "random";

pub const ALL: &[Scenario] = &[Scenario {
    name: NAME,
    summary: "seeded sequences of operations, traffic, faults and schedules; a failure is shrunk",
    ports: 1,
    body: Body::Random,
}];

/// How much is tried.
struct Effort {
    sequences: usize,
    steps: usize,
    /// The most sequences that are played to shrink one.
    attempts: usize,
}

/// What a sequence that hangs costs, in attempts on a model.
const HANG: usize = 20;

/// Shrinking ends after this long even so. On a model that takes a driver that is very slow to fail.
const SHRINK_TIME: Duration = Duration::from_secs(120);

impl Effort {
    fn new(is_virtual: bool, thorough: bool) -> Self {
        let (sequences, steps, attempts) = match (is_virtual, thorough) {
            (true, false) => (4, 45, 300),
            (true, true) => (100, 100, 1500),
            (false, false) => (1, 16, 12),
            (false, true) => (4, 40, 60),
        };
        Self {
            sequences,
            steps,
            attempts,
        }
    }
}

pub fn run(session: &mut Session<'_>) -> Result<()> {
    let is_virtual = session.bench.wires[0].abilities().is_in_virtual_time;
    let effort = Effort::new(is_virtual, session.options.thorough);
    let seed = session.options.seed;
    let mut stage = Stage::new(session, false);
    let mut failure = stage.survey()?;
    let mut dealer = Dealer::new(seed, stage.limits.clone(), is_virtual);
    for number in 0..effort.sequences {
        if failure.is_some() || stage.is_over() {
            break;
        } else if number > 0 && (stage.session.must_stop)() {
            stage.session.measured.skipped_cases.push(SkippedCase {
                case: format!("the sequences after {number}"),
                reason: CUT_SHORT.into(),
            });
            break;
        }
        failure = stage.play(&dealer.sequence(effort.steps))?;
    }
    if let Some(failure) = failure {
        let sequence = shrink_and_report(&mut stage, failure, &effort, is_virtual);
        stage.session.shrunk = Some(sequence);
    }
    Ok(())
}

fn shrink_and_report(
    stage: &mut Stage<'_, '_>,
    mut failure: Failure,
    effort: &Effort,
    is_virtual: bool,
) -> Sequence {
    let (first, check) = (failure.sequence.clone(), failure.check().to_owned());
    let (length, start) = (first.actions.len(), Instant::now());
    let (mut spent, mut is_cut_short) = (0, false);
    // What is tried on the way is no part of the result.
    let session = &mut *stage.session;
    let kept = (session.measured.clone(), session.findings.warnings.clone());
    let allowed = session.findings.allowed.clone();

    let shrunk = shrink::shrink(first, is_virtual, |sequence| {
        is_cut_short = spent >= effort.attempts
            || start.elapsed() > SHRINK_TIME
            || (stage.session.must_stop)();
        if is_cut_short {
            return Verdict::Enough;
        }
        let played = stage.play(sequence);
        let hung = matches!(&played, Ok(Some(it)) if it.check().starts_with("hang/"));
        spent += if hung && is_virtual { HANG } else { 1 };
        match played {
            Ok(Some(again)) if again.check() == check => {
                failure = again;
                Verdict::Fails(failure.sequence.actions.len())
            }
            // A fault of the bench's must not cost the finding that there is.
            _ => Verdict::Differs,
        }
    });

    let session = &mut *stage.session;
    (session.measured, session.findings.warnings) = kept;
    (session.findings.allowed, session.skipped) = (allowed, None);
    let how = match is_cut_short {
        true => "shrunk, as far as there was time,",
        false => "shrunk",
    };
    let heading = format!("{how} from {} to these", counted(length, "step"));
    stage.report(failure, &heading);
    shrunk
}

/// Plays a file. Seed 1 has the file's own schedule, and each later seed the next one.
pub fn replay(session: &mut Session<'_>, replay: &Replay) -> Result<()> {
    // Its markers, and what an emulator spoils, are those of the scenario that made it.
    session.scenario = NAME;
    let later = session.options.seed.wrapping_sub(1);
    let sequence = Sequence {
        schedule: replay.sequence.schedule.wrapping_add(later),
        actions: replay.sequence.actions.clone(),
    };
    let mut stage = Stage::new(session, true);
    let mut failure = match play::needs_limits(&sequence) {
        true => stage.survey()?,
        false => None,
    };
    if failure.is_none() && !stage.is_over() {
        failure = stage.play(&sequence)?;
    }
    if let Some(failure) = failure {
        stage.report(failure, "the steps that led there");
        return Ok(());
    }
    // Another driver than the file's need not know its tunables, but a misspelt one must show.
    let unread = ask!(session.bench.control, Request::UnreadTunables => Names).unwrap_or_default();
    for (name, _) in replay
        .settings
        .iter()
        .filter(|(name, _)| unread.contains(name))
    {
        session.measured.skipped_cases.push(SkippedCase {
            case: format!("set {name}"),
            reason: "no driver or stack read a tunable that the file sets".into(),
        });
    }
    Ok(())
}
