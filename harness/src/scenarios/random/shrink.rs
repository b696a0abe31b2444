//! Makes a failing sequence short and plain, while it still fails.

use super::action::{Action, Kind, Sequence};

/// How many schedules show whether a failure is a race, and how many each change then gets.
const RACE_PROBES: u64 = 3;
const RACE_TRIES: u64 = 6;

/// What became of a sequence that was tried.
pub enum Verdict {
    /// It breaks the same rule, within so many steps.
    Fails(usize),
    /// It passes, or breaks another rule.
    Differs,
    /// No more may be tried.
    Enough,
}

/// Ends the shrinking.
struct Enough;

struct Shrinker<F> {
    /// The last sequence that failed.
    best: Sequence,
    judge: F,
    /// How many other schedules a change is tried with, before it is given up.
    retries: u64,
    last_schedule: u64,
}

/// `judge` plays a sequence. The result is the last one that failed, less the steps that it did not reach.
pub fn shrink(
    failing: Sequence,
    has_schedules: bool,
    judge: impl FnMut(&Sequence) -> Verdict,
) -> Sequence {
    let mut shrinker = Shrinker {
        best: failing,
        judge,
        retries: 0,
        last_schedule: RACE_PROBES,
    };
    let _ = shrinker.run(has_schedules);
    shrinker.best
}

impl<F: FnMut(&Sequence) -> Verdict> Shrinker<F> {
    fn run(&mut self, has_schedules: bool) -> Result<(), Enough> {
        self.remove_steps()?;
        if has_schedules && self.is_a_race()? {
            self.retries = RACE_TRIES;
            self.remove_steps()?;
            self.retries = 1;
        }
        // A plainer value may leave another step without a purpose.
        while self.simplify_steps()? && self.remove_steps()? {}
        Ok(())
    }

    /// Keeps a sequence if it fails.
    fn fails(&mut self, mut sequence: Sequence) -> Result<bool, Enough> {
        match (self.judge)(&sequence) {
            Verdict::Fails(reached) => {
                sequence.actions.truncate(reached);
                self.best = sequence;
                Ok(true)
            }
            Verdict::Differs => Ok(false),
            Verdict::Enough => Err(Enough),
        }
    }

    /// Any change moves every later switch between threads, so a race may need another schedule.
    fn attempt(&mut self, actions: Vec<Action>) -> Result<bool, Enough> {
        let mut schedule = self.best.schedule;
        for _ in 0..=self.retries {
            let actions = actions.clone();
            if self.fails(Sequence { schedule, actions })? {
                return Ok(true);
            }
            self.last_schedule += 1;
            schedule = self.last_schedule;
        }
        Ok(false)
    }

    /// If it is none, it ends with schedule 1.
    fn is_a_race(&mut self) -> Result<bool, Enough> {
        for schedule in (1..=RACE_PROBES).rev() {
            let actions = self.best.actions.clone();
            if !self.fails(Sequence { schedule, actions })? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes out ever shorter runs of steps. Returns whether any went.
    fn remove_steps(&mut self) -> Result<bool, Enough> {
        let before = self.best.actions.len();
        // Most failures need the mount, the up and little more than their last steps.
        let mut run = before.next_power_of_two() / 2;
        while run > 0 {
            let length = self.best.actions.len();
            // The last step is where it failed, so it is tried only alone.
            let mut end = length.saturating_sub(usize::from(run > 1));
            while end > 0 {
                let mut actions = self.best.actions.clone();
                let start = end.saturating_sub(run);
                let taken = Vec::from_iter(actions.drain(start..end));
                let frame = |name| taken.iter().rfind(|it| it.verb.name == name).cloned();
                let frame = ["mount", "up"].into_iter().filter_map(frame);
                actions.splice(start..start, frame.filter(|_| run > 1));
                if !actions.is_empty() && actions.len() < self.best.actions.len() {
                    self.attempt(actions)?;
                }
                end = start.min(self.best.actions.len());
            }
            // One step that goes may free another.
            run = match run {
                1 => usize::from(self.best.actions.len() < length),
                _ => run / 2,
            };
        }
        Ok(self.best.actions.len() < before)
    }

    /// Returns whether any value became plainer.
    fn simplify_steps(&mut self) -> Result<bool, Enough> {
        let before = self.best.actions.clone();
        let mut index = 0;
        while let Some(action) = self.best.actions.get(index).cloned() {
            let fields = Vec::from_iter(Action::fields(action.verb));
            // A word after the verb is a part of what the step is.
            let is_fixed =
                |at: usize| fields[at].name.is_empty() && matches!(fields[at].kind, Kind::Word(_));
            let free = Vec::from_iter((0..fields.len()).filter(|&at| !is_fixed(at)));
            let plainest = Vec::from_iter(free.iter().map(|&at| (at, fields[at].plain)));
            if !self.change(index, &plainest)? {
                for &value in plainest.iter().rev().filter(|_| free.len() > 1) {
                    self.change(index, &[value])?;
                }
                for &at in free.iter().filter(|&&at| at < action.verb.fields.len()) {
                    if !matches!(fields[at].kind, Kind::Word(_)) {
                        self.bisect(index, at, fields[at].plain)?;
                    }
                }
            }
            index += 1;
        }
        Ok(self.best.actions != before)
    }

    /// Tries other values in a step. Returns whether it has them now.
    fn change(&mut self, index: usize, values: &[(usize, u32)]) -> Result<bool, Enough> {
        let mut actions = self.best.actions.clone();
        let Some(action) = actions.get_mut(index) else {
            return Ok(true);
        };
        for &(at, value) in values {
            action.values[at] = value;
        }
        Ok(actions == self.best.actions || self.attempt(actions)?)
    }

    /// Moves a number towards one that passes, as far as two significant digits go.
    fn bisect(&mut self, index: usize, at: usize, mut passing: u32) -> Result<(), Enough> {
        while let Some(action) = self.best.actions.get(index) {
            let failing = action.values[at];
            let (low, high) = (passing.min(failing), passing.max(failing));
            let middle = match high / low.max(1) {
                ..8 => low.midpoint(high),
                _ => (u64::from(low.max(1)) * u64::from(high)).isqrt() as u32,
            };
            let unit = 10_u32.pow(middle.max(10).ilog10() - 1);
            let rounded = [middle / unit * unit, middle.next_multiple_of(unit)];
            let Some(middle) = rounded.into_iter().find(|&it| low < it && it < high) else {
                break;
            };
            if !self.change(index, &[(at, middle)])? {
                passing = middle;
            }
        }
        Ok(())
    }
}
