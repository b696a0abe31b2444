//! What the stack's log complains of.

use control::agent::{Order, Report};
use control::journal::Line;

use super::Trial;
use crate::bench::{Step, out_of_step};
use crate::explain::CHECKS;

/// As in syslog.
const WARNING: u32 = 4;

/// The stack logs each violation, also one that is allowed or only a warning.
fn is_violation(text: &str) -> bool {
    (text.split_once(": ")).is_some_and(|(check, _)| CHECKS.contains_key(check))
}

/// A place in the log: the first line that has not been looked at.
#[derive(Default)]
pub struct Log(u64);

impl Log {
    pub fn from_now(trial: &mut Trial<'_, '_>) -> Step<Self> {
        let mut log = Self::default();
        log.complaints(trial).map(|_| log)
    }

    /// The warnings and errors since the last call.
    pub fn complaints(&mut self, trial: &mut Trial<'_, '_>) -> Step<Vec<Line<'static>>> {
        match trial.session.bench.control.order(Order::LogSince(self.0))? {
            Report::Lines(mut lines, next) => {
                self.0 = next;
                lines.retain(|line| line.level <= WARNING && !is_violation(&line.text));
                Ok(lines)
            }
            other => Err(out_of_step(other)),
        }
    }
}
