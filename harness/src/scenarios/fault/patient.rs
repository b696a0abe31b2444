//! An interface that is made sick again and again, and brought back in between.

use control::device_fault::{Fault, Offer, Strike, When};
use control::evidence::Violation;
use control::port::Mac;

use super::operations::Operation;
use crate::bench::{Halt, Step};
use crate::scenarios::Trial;
use crate::scenarios::traffic::{limits, smallest};
use crate::scenarios::trial::{Log, skip};
use crate::scenarios::tuning::Tuning;

/// The checks that only say that the driver returned an error.
pub const ERRORS: [&str; 5] = [
    "driver/attach-failed",
    "driver/init-failed",
    "driver/suspend-failed",
    "driver/resume-failed",
    "traffic/send-failed",
];

/// The moments of each operation that the standard build tries. Diag sees more, and tries all.
const STANDARD_TURNS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unmounted,
    Down,
    /// With its link.
    Up,
    /// Up, and the driver knows that the cable is out.
    Unplugged,
}

/// The moments of an operation at which a fault is tried. `--thorough` tries every chance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moments {
    /// Its first chance.
    First,
    /// Each site that no earlier operation had.
    NewSites,
    /// Both.
    FirstAndNewSites,
}

/// An operation in which a fault struck.
pub struct Attempt<'o> {
    pub operation: &'o Operation,
    pub strike: Strike,
    /// The sites that need no try of their own now.
    alike: Vec<u64>,
    /// The driver returned an error.
    pub has_failed: bool,
}

pub struct Patient {
    pub offer: Offer,
    pub tuning: Tuning,
    /// What a mount on the healthy device gave.
    pub mac: Mac,

    pub stage: Stage,
    pub log: Log,
}

/// Runs a step in which the driver may return an error, and gives that as a violation.
pub fn tolerate<T>(outcome: Step<T>) -> Step<Option<Violation>> {
    match outcome {
        Ok(_) => Ok(None),
        Err(Halt::Broke(error)) if ERRORS.contains(&&error.check[..]) => Ok(Some(error)),
        Err(halt) => Err(halt),
    }
}

/// Records what was reported, while the last fault is still the one that explains it. Returns
/// whether there is a finding, at which the caller stops.
pub fn has_findings(trial: &mut Trial<'_, '_>) -> Step<bool> {
    trial.session.record_violations()?;
    let has_any = !trial.session.findings.list.is_empty();
    trial.session.ended_early |= has_any;
    Ok(has_any)
}

impl Patient {
    pub fn new(trial: &mut Trial<'_, '_>) -> Step<Self> {
        let offer = trial.prepare_faults()?;
        let limits = limits(trial)?;

        trial.unmount()?;
        Ok(Self {
            offer,
            tuning: smallest(&limits),
            mac: limits.mac,
            stage: Stage::Unmounted,
            log: Log::default(),
        })
    }

    /// The device must be healthy.
    pub fn reach(&mut self, trial: &mut Trial<'_, '_>, goal: Stage) -> Step<()> {
        while self.stage != goal {
            self.stage = match (self.stage, goal) {
                (Stage::Unplugged, _) => {
                    trial.plug(true)?;
                    trial.await_link(true)?;
                    Stage::Up
                }
                (_, Stage::Unmounted) => trial.unmount().map(|()| goal)?,
                (Stage::Unmounted, _) => trial.mount(self.tuning).map(|()| Stage::Down)?,
                (Stage::Down, _) => {
                    trial.set_up(true)?;
                    trial.await_link(true)?;
                    Stage::Up
                }
                (Stage::Up, Stage::Down) => trial.set_up(false).map(|()| goal)?,
                (Stage::Up, _) => {
                    trial.plug(false)?;
                    trial.await_link(false)?;
                    goal
                }
            };
        }
        Ok(())
    }

    /// Brings the interface up if it is not, and sees frames pass.
    pub fn prove(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        self.reach(trial, Stage::Up)?;
        trial.settle()?;
        trial.pass_both_ways(1)
    }

    /// Unmounts from any state, and leaves the cable in and the device healthy.
    pub fn discharge(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        trial.unmount()?;
        self.stage = Stage::Unmounted;
        trial.heal()?;
        trial.plug_back()
    }

    /// Runs an operation with a fault armed. If that does not strike, the operation must succeed,
    /// and this gives the number of chances.
    pub fn attempt<'o>(
        &mut self,
        trial: &mut Trial<'_, '_>,
        operation: &'o Operation,
        fault: Fault,
        when: When,
    ) -> Step<Result<Attempt<'o>, u64>> {
        self.reach(trial, operation.from)?;
        trial.inject(fault, when)?;
        let acted = match (operation.act)(self, trial) {
            Err(Halt::Skip(reason)) => return trial.disarm().and(skip(reason)),
            acted => tolerate(acted)?,
        };
        let outcome = trial.disarm()?;
        match &acted {
            None => self.stage = operation.to,
            Some(_) if operation.from == Stage::Unmounted => trial.check_failed_mount()?,
            Some(_) => {}
        }
        match (outcome.strike, acted) {
            (None, Some(error)) => Err(Halt::Broke(error)),
            (None, None) => Ok(Err(outcome.chances)),
            (Some(strike), error) => Ok(Ok(Attempt {
                operation,
                strike,
                alike: outcome.alike,
                has_failed: error.is_some(),
            })),
        }
    }

    /// Lets a fault strike at one moment after another of each operation. `judge` follows each
    /// strike, and must leave the device healthy and [`Patient::stage`] true.
    pub fn sweep(
        &mut self,
        trial: &mut Trial<'_, '_>,
        (fault, moments): (Fault, Moments),
        operations: &[Operation],
        judge: impl Fn(&mut Self, &mut Trial<'_, '_>, &Attempt<'_>) -> Step<()>,
    ) -> Step<()> {
        let (is_free, is_thorough) = (
            trial.wire().is_in_virtual_time,
            trial.session.options.thorough,
        );
        if !is_free && !is_thorough {
            return self.sample(trial, fault, operations, judge);
        }
        let turns = match is_thorough || trial.session.bench.control.is_diag() {
            true => u64::MAX,
            false => STANDARD_TURNS,
        };
        let (mut tried, mut strikes) = (Vec::new(), 0);
        operations.iter().try_for_each(|operation| {
            trial.case(operation.name, |trial| {
                for turn in 0..turns {
                    let when = match (moments, turn) {
                        _ if has_findings(trial)? => break,
                        _ if is_free && is_thorough => When::Chance(turn),
                        (Moments::First | Moments::FirstAndNewSites, 0) => When::Chance(0),
                        (Moments::First, _) => break,
                        _ => When::NewSite(tried.clone()),
                    };
                    let Ok(attempt) = self.attempt(trial, operation, fault, when)? else {
                        break;
                    };
                    tried.push(attempt.strike.site);
                    tried.extend(&attempt.alike);
                    strikes += 1;
                    judge(self, trial, &attempt)?;
                }
                Ok(())
            })
        })?;
        trial.session.log += &format!("{strikes} times: {fault}\n");
        Ok(())
    }

    /// On a real clock each recovery takes seconds, so the seed picks one moment.
    fn sample(
        &mut self,
        trial: &mut Trial<'_, '_>,
        fault: Fault,
        operations: &[Operation],
        judge: impl Fn(&mut Self, &mut Trial<'_, '_>, &Attempt<'_>) -> Step<()>,
    ) -> Step<()> {
        trial.case("every site", |_| {
            skip("on a real clock, that needs --thorough")
        })?;
        let (first, mut has_struck) = (trial.random.usize(..operations.len()), false);
        for operation in operations[first..].iter().chain(&operations[..first]) {
            if has_struck || has_findings(trial)? {
                break;
            }
            trial.case(operation.name, |trial| {
                let mut chance = trial.random.u64(..256);
                loop {
                    match self.attempt(trial, operation, fault, When::Chance(chance))? {
                        Ok(attempt) => {
                            has_struck = true;
                            return judge(self, trial, &attempt);
                        }
                        Err(0) => return Ok(()),
                        Err(chances) => chance = trial.random.u64(..chances.min(chance).max(1)),
                    }
                }
            })?;
        }
        Ok(())
    }
}
