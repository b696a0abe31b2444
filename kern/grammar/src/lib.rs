//! The settings of fail points, as FreeBSD's fail(9) writes them. The harness checks a setting
//! with this, and the stack obeys it.
//!
//! ```text
//! setting = term { "->" term }
//! term    = { NUMBER "%" | INTEGER "*" } action [ "(" INTEGER ")" ] [ "[pid" INTEGER "]" ]
//! ```

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

/// The start of a fail point's sysctl.
pub const PREFIX: &str = "debug.fail_point.";

/// The probability of a term that always fires.
pub const CERTAIN: u32 = 1_000_000;

const PERCENT: u32 = CERTAIN / 100;

/// What a term does when it fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    Off,
    /// The call fails with the argument.
    Return,
    /// Sleeps for so many milliseconds.
    Sleep,
    /// Stops the stack.
    Panic,
    /// Traps to a debugger.
    Break,
    /// Logs a line. Unless the argument is 0, the next term is tried too.
    Print,
    /// Waits until the point is set again.
    Pause,
    /// Lets other threads run.
    Yield,
    /// Spins for so many microseconds.
    Delay,
}

const ACTIONS: [(Action, &str); 9] = [
    (Action::Off, "off"),
    (Action::Return, "return"),
    (Action::Sleep, "sleep"),
    (Action::Panic, "panic"),
    (Action::Break, "break"),
    (Action::Print, "print"),
    (Action::Pause, "pause"),
    (Action::Yield, "yield"),
    (Action::Delay, "delay"),
];

/// An action, and when it is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// In parts of [`CERTAIN`].
    pub probability: u32,
    /// How many more times it may fire, if that is limited.
    pub count: Option<u32>,
    /// What it does.
    pub action: Action,
    /// 0 if none was given.
    pub argument: i32,
    /// The only process in which it fires.
    pub pid: Option<u32>,
}

/// The terms that can fire, in the order in which they are tried. With none, the point is off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting(pub Vec<Term>);

impl Setting {
    /// The terms that fire at one pass through the point, whose counts are spent. `draw` gives a
    /// random number below [`CERTAIN`].
    pub fn fire(&mut self, pid: u32, mut draw: impl FnMut() -> u32) -> Vec<Term> {
        let mut fired = Vec::new();
        for term in &mut self.0 {
            let is_unlucky = term.probability < CERTAIN && draw() >= term.probability;
            if is_unlucky || term.pid.is_some_and(|only| only != pid) {
                continue;
            }
            term.count = term.count.map(|left| left - 1);
            fired.push(*term);
            if term.action != Action::Print || term.argument == 0 {
                break;
            }
        }
        self.0.retain(|term| term.count != Some(0));
        fired
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.probability < CERTAIN {
            write!(f, "{}%", f64::from(self.probability) / f64::from(PERCENT))?;
        }
        if let Some(count) = self.count {
            write!(f, "{count}*")?;
        }
        let named = ACTIONS.iter().find(|(action, _)| *action == self.action);
        f.write_str(named.expect("each action has a name").1)?;
        if self.argument != 0 {
            write!(f, "({})", self.argument)?;
        }
        self.pid.map_or(Ok(()), |pid| write!(f, "[pid {pid}]"))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Vec::from_iter(self.0.iter().map(Term::to_string)) {
            terms if terms.is_empty() => f.write_str("off"),
            terms => f.write_str(&terms.join("->")),
        }
    }
}
