//! `nicbench explain`.

use crate::error::{Error, Result, Status};
use crate::explain::{self, CHECKS, Entry};
use crate::report::text::{self, BOLD};

const LABEL_WIDTH: usize = 10;
const TEXT_WIDTH: usize = 90;

pub fn explain(pattern: Option<&str>) -> Result<Status> {
    let Some(pattern) = pattern else {
        let row = |(name, entry): (&String, &Entry)| [name.clone(), first_sentence(&entry.rule)];
        text::print(&text::columns(&Vec::from_iter(CHECKS.iter().map(row))));
        return Ok(Status::Passed);
    };
    // A finding's head may be pasted whole.
    let pattern = match pattern.split_once('[') {
        Some((_, rest)) => rest.split(']').next().unwrap_or(rest),
        None => pattern.trim(),
    };
    let describe = |(name, Entry { rule, source, fix }): (&String, &Entry)| {
        let parts = [("Rule", rule), ("Source", source), ("Fix", fix)];
        let parts = parts.map(|(label, text)| paragraph(label, text));
        format!("{BOLD}{name}{BOLD:#}\n{}", parts.concat())
    };
    let found = explain::select(pattern).map_err(Error::Usage)?;
    text::print(&Vec::from_iter(found.into_iter().map(describe)).join("\n"));
    Ok(Status::Passed)
}

fn first_sentence(text: &str) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let sentence = text.split(". ").next().unwrap_or_default();
    sentence.trim_end_matches('.').into()
}

fn paragraph(label: &str, text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < TEXT_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    let (label, indent) = (format!("  {label}"), format!("\n{:LABEL_WIDTH$}", ""));
    format!("{label:LABEL_WIDTH$}{}\n", lines.join(&indent))
}
