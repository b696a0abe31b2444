//! The catalogue of checks: each one's rule, its source and the usual fix.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use wildmatch::WildMatch;

const PAGES: &[&str] = &[
    include_str!("board.toml"),
    include_str!("chip.toml"),
    include_str!("classic.toml"),
    include_str!("dma.toml"),
    include_str!("driver.toml"),
    include_str!("fault.toml"),
    include_str!("frames.toml"),
    include_str!("locks.toml"),
    include_str!("memory.toml"),
    include_str!("random.toml"),
    include_str!("regression.toml"),
];

/// A name that is less like any check's than this gets no suggestion.
const LIKENESS: f64 = 0.8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub rule: String,
    pub source: String,
    pub fix: String,
}

pub static CHECKS: LazyLock<BTreeMap<String, Entry>> =
    LazyLock::new(|| toml::from_str(&PAGES.join("\n")).expect("a test reads the catalogue"));

/// Whether a name of the form `family/name` fits a glob, or is of that family.
pub fn matches(pattern: &str, name: &str) -> bool {
    let family = name.split('/').next().unwrap_or_default();
    WildMatch::new_case_insensitive(pattern).matches(name)
        || pattern.trim_end_matches('/').eq_ignore_ascii_case(family)
}

/// The checks that a name, a family or a glob stands for. There is at least one.
pub fn select(pattern: &str) -> Result<Vec<(&'static String, &'static Entry)>, String> {
    let found = Vec::from_iter(CHECKS.iter().filter(|(name, _)| matches(pattern, name)));
    if !found.is_empty() {
        return Ok(found);
    }
    let typed = pattern.to_ascii_lowercase();
    let likeness = |name: &str| {
        let own = name.rsplit('/').next().unwrap_or_default();
        strsim::jaro(&typed, name).max(strsim::jaro(&typed, own))
    };
    let nearest = CHECKS.keys().map(|name| (likeness(name), name));
    let hint = match nearest.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness >= LIKENESS => format!("did you mean {name}? "),
        _ => String::new(),
    };
    Err(format!(
        "there is no check {pattern:?}; {hint}`nicbench explain` lists them"
    ))
}
