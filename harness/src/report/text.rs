//! A report for a terminal. Printing never fails: a closed pipe must not cost the verdict.

use std::fmt::Write as _;
use std::io::Write as _;

use anstyle::{AnsiColor, Style};

use super::{Finding, Outcome, Place, TestResult};

pub const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const BLUE: Style = AnsiColor::Blue.on_default().bold();

/// Whether a character acts on a terminal or on the order of text, cannot be seen, or cannot be in XML.
fn is_hidden(c: char) -> bool {
    c != '\n' && c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(
            c,
            '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn spell_hidden(text: &str, spell: fn(char) -> String) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        match is_hidden(c) {
            true => spelt += &spell(c),
            false => spelt.push(c),
        }
    }
    spelt
}

/// Text from a driver or a user, with each control character but the newline spelt out.
pub fn visible(text: &str) -> String {
    spell_hidden(text, |c| c.escape_default().to_string())
}

/// As [`visible`], and with nothing that GitHub's runner obeys: that takes `::` at the start of a
/// line, and `##[` anywhere in one.
pub fn plain(text: &str) -> String {
    let defuse = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen(':', "\\u{3a}", 1),
        false => line.into(),
    };
    let text = visible(text).replace("##[", "##\\u{5b}");
    text.split_inclusive('\n').map(defuse).collect()
}

/// The same JSON, as safe to print as [`plain`] text.
pub fn json(json: &str) -> String {
    spell_hidden(json, |c| format!("\\u{:04x}", u32::from(c))).replace("##[", "##\\u005b")
}

/// What was rendered for a terminal, without its colours.
pub(super) fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// As [`plain`], with the newline spelt out too.
pub fn one_line(text: &str) -> String {
    plain(text).replace('\n', "\\n")
}

/// As [`plain`], with later lines indented so that they cannot pass for the bench's own.
pub(super) fn inline(text: &str) -> String {
    plain(text).replace('\n', "\n     ")
}

/// A word as a shell takes it.
pub fn shell_word(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:=".contains(&byte);
    match word.bytes().all(is_plain) {
        true => word.into(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), Into::into),
    }
}

pub fn shell_words(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
}

/// A path that cannot pass for an option.
pub fn path_word(path: &std::path::Path) -> String {
    let path = path.display().to_string();
    format!("{}{path}", if path.starts_with('-') { "./" } else { "" })
}

pub fn print(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

/// Prints on standard error.
pub fn print_aside(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn print_error(message: &str) {
    let _ = writeln!(anstream::stderr(), "{RED}error{RED:#}: {}", plain(message));
}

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
#[derive(Clone, Copy, PartialEq, Eq)]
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

#[cfg(test)]
mod tests {
    use super::{inline, json, plain};

    #[test]
    fn a_drivers_text_cannot_command_a_ci_runner() {
        assert_eq!(
            plain("a::b\n ::stop-commands::x ##[error]"),
            "a::b\n \\u{3a}:stop-commands::x ##\\u{5b}error]"
        );
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = serde_json::json!(["\\\u{9b}2J\x7f\u{202e} ###[group]"]);
        let safe = json(&value.to_string());
        assert_eq!(plain(&safe), safe);
        assert_eq!(safe.parse::<serde_json::Value>().unwrap(), value);
    }

    #[test]
    fn a_drivers_text_cannot_command_the_terminal_or_forge_a_line() {
        assert_eq!(
            inline("é\x1b[2J\r\nerror\u{202e}"),
            "é\\u{1b}[2J\\r\n     error\\u{202e}"
        );
    }
}
