//! The source around a finding's lines. The report keeps it, so that it outlasts the checkout.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use control::journal::cut;
use serde::{Deserialize, Serialize};

use super::TestResult;

/// The lines on each side of a site.
const CONTEXT: usize = 3;
const MAX_LINE: usize = 240;
const MAX_FILE: u64 = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excerpt {
    pub first_line: usize,
    pub lines: Vec<String>,
    /// The last that begins at or above the site.
    pub function: Option<String>,
}

impl Excerpt {
    fn of(source: &str, line: usize) -> Option<Self> {
        let all = Vec::from_iter(source.trim_start_matches('\u{feff}').lines());
        let so_far = all.get(..line).filter(|lines| !lines.is_empty())?;
        let first = line.saturating_sub(CONTEXT + 1);
        let shown = all[first..all.len().min(line + CONTEXT)].iter();
        let tidy = |line: &&str| cut(line.trim_end(), MAX_LINE).replace('\t', "    ");
        Some(Self {
            first_line: first + 1,
            lines: shown.map(tidy).collect(),
            function: so_far.iter().rev().find_map(|line| function_begun(line)),
        })
    }

    /// The text of a line, by its number in the file.
    pub fn line(&self, number: usize) -> Option<&String> {
        self.lines.get(number.checked_sub(self.first_line)?)
    }
}

fn function_begun(line: &str) -> Option<String> {
    let mut words = line.split("//").next()?.split_whitespace();
    words.find(|word| *word == "fn")?;
    let mut parts = words.next()?.split(['(', '<']);
    parts.next().map(String::from)
}

/// A site's file and line.
pub fn split_site(site: &str) -> Option<(&str, usize)> {
    let (file, line) = site.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

/// By site, for each place of a result whose file `read` can give.
pub fn gather(
    result: &TestResult,
    read: impl Fn(&str) -> Option<String>,
) -> BTreeMap<String, Excerpt> {
    let allowed = result.allowed.iter().map(|it| &it.finding);
    let findings = result
        .findings
        .iter()
        .chain(&result.warnings)
        .chain(allowed);
    let excerpt = |site: &String| {
        let (file, line) = split_site(site)?;
        Some((site.clone(), Excerpt::of(&read(file)?, line)?))
    };
    let places = findings.flat_map(|finding| &finding.places);
    places.filter_map(|place| excerpt(&place.site)).collect()
}

/// A source file, unless it is newer than what was built from it: its lines may have moved.
pub fn read_source(path: &Path, built: Option<SystemTime>) -> Option<String> {
    let file = fs::metadata(path).ok()?;
    let is_newer = built.is_some_and(|built| file.modified().is_ok_and(|saved| saved > built));
    if !file.is_file() || file.len() > MAX_FILE || is_newer {
        return None;
    }
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_has_its_function_and_stays_within_the_file() {
        let source =
            "\u{feff}pub fn attach<T>(a: fn(u8)) {\r\n\t// as fn init does\r\n\tleak();\r\n}\r\n";
        let excerpt = Excerpt::of(source, 3).unwrap();
        assert_eq!(excerpt.function.as_deref(), Some("attach"));
        assert_eq!(excerpt.line(3).unwrap(), "    leak();");
        assert_eq!((excerpt.first_line, excerpt.lines.len()), (1, 4));
        assert!(Excerpt::of(source, 0).is_none() && Excerpt::of(source, 5).is_none());
    }
}
