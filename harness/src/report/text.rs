//! Results and findings as a terminal shows them.

mod escape;
mod terminal;

use std::fmt::Write as _;

use anstyle::{AnsiColor, Style};

pub use self::escape::*;
pub use self::terminal::{check_printed, print, print_aside, print_error};
use super::{Finding, Outcome, Place, TestResult};

pub const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const BLUE: Style = AnsiColor::Blue.on_default().bold();

/// Rows with their columns lined up.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |cell: &str| unstyled(cell).chars().count();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| width(&row[column]))
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, full)| format!("{cell}{:1$}", "", full + 2 - width(cell)));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn verdict(outcome: Outcome) -> String {
    let (style, word) = match outcome {
        Outcome::Pass => (GREEN, "pass"),
        Outcome::Fail => (RED, "FAIL"),
        Outcome::Skip => (YELLOW, "skip"),
        Outcome::Error => (RED, "ERROR"),
    };
    format!("{style}{word}{style:#}")
}

pub fn subject(result: &TestResult) -> String {
    format!("{} {} on {}", result.driver, result.build, result.target)
}

/// A finding's check and site.
pub fn cause(finding: &Finding) -> String {
    let site = finding.site.as_ref().map(|site| format!(" at {site}"));
    finding.check.clone() + &site.unwrap_or_default()
}

/// One line for a result that has just come in.
pub fn progress_line(result: &TestResult) -> String {
    let causes = result.findings.iter().map(cause);
    let why = Vec::from_iter(causes.chain(result.reason.clone())).join(", ");
    format!(
        "{} {}, {} ({:.1} s){}{}",
        verdict(result.outcome),
        subject(result),
        result.scenario,
        result.seconds,
        if why.is_empty() { "" } else { ": " },
        inline(&why),
    )
}

/// One line for a soak's round.
pub fn round_line(round: u64, seed: u64, failures: usize) -> String {
    format!("round {round} is done (seed {seed}); {failures} failed so far")
}

/// What a finding does to the verdict.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Level {
    Error,
    Warning,
    Allowed,
    /// The baseline has it.
    Known,
}

impl Level {
    pub fn word(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Allowed => "allowed",
            Self::Known => "known",
        }
    }
}

/// A finding's rule, message, places and notes.
pub fn render_evidence(level: Level, finding: &Finding) -> String {
    evidence(level, &finding.check, &finding.message, &finding.places)
        + &render_notes(&finding.notes)
}

/// A broken rule with its places and notes, and an empty line.
pub fn diagnostic(check: &str, message: &str, places: &[Place], notes: &[String]) -> String {
    evidence(Level::Error, check, message, places) + &render_notes(notes) + "\n"
}

pub(super) fn render_notes(notes: &[String]) -> String {
    let line = |note: &String| format!("   {BLUE}={BLUE:#} {}\n", inline(note));
    notes.iter().map(line).collect()
}

pub(super) fn evidence(level: Level, check: &str, message: &str, places: &[Place]) -> String {
    let style = if level == Level::Error { RED } else { YELLOW };
    let word = level.word();
    let mut text = format!(
        "{style}{word}[{}]{style:#}{BOLD}: {}{BOLD:#}\n",
        one_line(check),
        inline(message)
    );
    let width = places
        .iter()
        .map(|place| inline(&place.site).chars().count())
        .max()
        .unwrap_or(0);
    for (index, place) in places.iter().enumerate() {
        let arrow = if index == 0 { "-->" } else { " | " };
        let _ = writeln!(
            text,
            "  {BLUE}{arrow}{BLUE:#} {:width$}   {}",
            inline(&place.site),
            inline(&place.label)
        );
    }
    text
}

/// KTR events, oldest first.
pub fn render_trace(events: &[control::journal::Event<'_>]) -> String {
    let row = |(index, event): (usize, &control::journal::Event<'_>)| {
        let class = abi::kern::TraceClass::from_bits_retain(event.class)
            .iter_names()
            .next()
            .map_or("?", |(name, _)| name);
        format!(
            "{index:>6} {:>16.9} {class:<8} {}\n",
            event.time.as_secs_f64(),
            inline(&event.format())
        )
    };
    format!("{:>6} {:>16} {:<8} trace\n", "index", "timestamp", "class")
        + &events.iter().enumerate().map(row).collect::<String>()
}
