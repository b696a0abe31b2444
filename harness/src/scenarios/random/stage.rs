//! Plays one sequence after another on a bench, each in a fresh stack, and keeps their failures apart.

use std::mem::take;
use std::time::Duration;

use control::port::Interface;

use super::action::Sequence;
use super::play::Reference;
use crate::bench::{Capture, Step};
use crate::error::Result;
use crate::report::Finding;
use crate::scenarios::{Session, Trial, trial};

/// A finding shows at most this many of the last steps.
const STEPS_SHOWN: usize = 30;

pub struct Stage<'s, 'a> {
    pub session: &'s mut Session<'a>,
    /// What the driver declares, once it has been surveyed.
    pub limits: Interface,
    is_replay: bool,
    /// The last sequence failed, and may have left the cable out, a flood on, or faults to be read.
    is_untidy: bool,
    was_unplugged: bool,
}

/// A sequence up to the step that failed, and all that it left as evidence.
pub struct Failure {
    pub sequence: Sequence,
    /// No step failed, but the unmount that follows the last one did.
    is_at_the_end: bool,
    findings: Vec<Finding>,
    capture: Capture,
    log: String,
}

impl Failure {
    pub fn check(&self) -> &str {
        &self.findings[0].check
    }
}

impl<'s, 'a> Stage<'s, 'a> {
    pub fn new(session: &'s mut Session<'a>, is_replay: bool) -> Self {
        Self {
            session,
            limits: Interface::default(),
            is_replay,
            is_untidy: false,
            was_unplugged: false,
        }
    }

    /// Whether the driver cannot be tried here, or an allowed finding has stopped a sequence.
    pub fn is_over(&self) -> bool {
        self.session.skipped.is_some() || self.session.ended_early
    }

    /// Learns the driver's limits. That takes a stack of its own, so that no sequence depends on it.
    pub fn survey(&mut self) -> Result<Option<Failure>> {
        let actions = vec!["mount".parse().expect("it is a step")];
        self.play(&Sequence {
            schedule: 1,
            actions,
        })
    }

    pub fn play(&mut self, sequence: &Sequence) -> Result<Option<Failure>> {
        let session = &mut *self.session;
        session.bench.rig.reseed(sequence.schedule);
        (session.bench.capture, session.stacks_started) = (Capture::default(), 0);
        session.bench.control.violations.clear();
        session.log = format!("schedule {}\n", sequence.schedule);
        session.skipped = None;

        let mut reference = Reference::new(self.limits.clone(), self.is_replay);
        let (mut begun, mut is_at_the_end) = (0, false);
        let (is_untidy, was_unplugged) = (self.is_untidy, self.was_unplugged);
        let ran = trial::run(session, |trial| {
            if is_untidy {
                tidy(trial, was_unplugged)?;
            }
            reference.begin(trial)?;
            for action in &sequence.actions {
                begun += 1;
                reference.play(trial, action)?;
                let session = &trial.session;
                if !session.findings.list.is_empty() || !session.bench.control.violations.is_empty()
                {
                    return reference.finish(trial);
                }
            }
            is_at_the_end = true;
            reference.finish(trial)
        });
        (self.limits, self.was_unplugged) = (reference.limits, reference.is_unplugged);
        let findings = take(&mut session.findings.list);
        self.is_untidy = ran.is_err() || !findings.is_empty();
        if findings.is_empty() {
            return ran.map(|()| None);
        }
        session.save_history();
        let mut sequence = sequence.clone();
        sequence.actions.truncate(begun.max(1));
        Ok(Some(Failure {
            sequence,
            is_at_the_end,
            findings,
            capture: take(&mut session.bench.capture),
            log: take(&mut session.log),
        }))
    }

    /// Makes a failure the session's result. Its steps go into the first finding, under a heading.
    pub fn report(&mut self, mut failure: Failure, heading: &str) {
        let actions = &failure.sequence.actions;
        let hidden = actions.len().saturating_sub(STEPS_SHOWN);
        let mut lines = vec![format!("{heading}:")];
        lines.extend((hidden > 0).then(|| format!("  … {hidden} more")));
        lines.extend(actions[hidden..].iter().map(|action| format!("  {action}")));
        lines.extend(
            failure
                .is_at_the_end
                .then(|| "  unmount  # every sequence ends so".into()),
        );
        failure.findings[0].notes.push(lines.join("\n"));

        let session = &mut *self.session;
        session.ended_early = true;
        (session.findings.list, session.bench.capture) = (failure.findings, failure.capture);
        // The stack that ran last may not be the one that failed.
        (session.log, session.stacks_started) = (failure.log, 0);
    }
}

/// A stack that has died cannot leave the bench as it found it.
fn tidy(trial: &mut Trial<'_, '_>, was_unplugged: bool) -> Step<()> {
    // A model's cable is a part of its stack, and any request would change its schedule.
    if trial.wire().is_in_virtual_time {
        return Ok(());
    }
    trial.flood_in(Vec::new(), Duration::ZERO)?;
    if was_unplugged {
        trial.plug(true)?;
    }
    trial.session.bench.collect_dma_faults()?;
    trial.session.bench.control.violations.clear();
    Ok(())
}
