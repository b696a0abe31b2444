//! All that a driver uses and nothing provides, gathered from the compiler's and linker's messages.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

use super::kit::{Kit, defines_macro};
use super::manifest::files_in;
use crate::checks::counted;
use crate::report::text;

/// So many of the other errors are shown. Most follow from what is missing.
const OTHERS_SHOWN: usize = 5;

/// The words before and after a quoted name, in gcc's, clang's and the linkers' messages.
const COMPLAINTS: [(&str, &str, &str); 13] = [
    ("function", "implicit declaration of function '", "'"),
    ("function", "call to undeclared function '", "'"),
    ("function", "implicitly declaring library function '", "'"),
    ("name", "error: '", "' undeclared"),
    ("name", "use of undeclared identifier '", "'"),
    ("type", "unknown type name '", "'"),
    ("type", "invalid use of undefined type '", "'"),
    ("type", "incomplete definition of type '", "'"),
    ("type", "incomplete type '", "'"),
    ("field", "no member named '", "'"),
    ("field", "field designator '", "'"),
    ("symbol", "undefined reference to `", "'"),
    ("symbol", "undefined hidden symbol: ", ""),
];

pub struct Missing<'a> {
    kit: &'a Kit,
    /// Each with a line that includes it.
    headers: BTreeMap<String, String>,
    /// Each with its kind, and the first line that uses it.
    names: BTreeMap<String, (&'static str, String)>,
    others: BTreeSet<String>,
}

impl<'a> Missing<'a> {
    pub fn new(kit: &'a Kit, headers: BTreeMap<String, String>) -> Self {
        Self {
            kit,
            headers,
            names: BTreeMap::new(),
            others: BTreeSet::new(),
        }
    }

    pub fn read(&mut self, messages: &str) {
        let is_error =
            |line: &&str| line.contains("error: ") || line.contains("undefined reference");
        // The lines that quote the source are indented.
        let own = messages.lines().filter(|line| !line.starts_with(' '));
        for line in own.filter(is_error) {
            let site = site_of(line);
            let unknown_macro = || Some(("macro", self.unknown_macro(site)?));
            match unknown_macro().or_else(|| complaint(line)) {
                Some((kind, name)) => drop(self.names.entry(name).or_insert((kind, site.into()))),
                None if line.contains("ld returned") || line.contains("linker command") => {}
                None => drop(self.others.insert(line.into())),
            }
        }
    }

    /// An unknown macro outside any function makes errors that do not name it.
    fn unknown_macro(&self, site: &str) -> Option<String> {
        let (file, line) = site.rsplit_once(':')?;
        let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
        let lines = Vec::from_iter(text.lines().take(line.parse().ok()?));
        let is_continued = |line: &&&str| line.starts_with([' ', '\t']);
        let start = lines.iter().rev().find(|line| !is_continued(line))?;
        let (name, _) = start.trim_start_matches("static ").split_once('(')?;
        let is_capital = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        let mut own = files_in(Path::new(file).parent()?, "h")
            .into_iter()
            .chain([file.into()]);
        let is_unknown = !name.is_empty()
            && name.chars().all(is_capital)
            && !own.any(|file| defines_macro(&file, name))
            && !self.kit.has_macro(name);
        is_unknown.then(|| name.into())
    }

    /// The rest of a sentence that starts "cannot build this:", if anything is missing.
    pub fn list(&self) -> Option<String> {
        let counts = [(self.headers.len(), "header"), (self.names.len(), "name")];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let what = Vec::from_iter(counts.map(|(count, noun)| counted(count, noun))).join(" and ");
        let here = format!("{}/", env::current_dir().unwrap_or_default().display());
        let short = |text: &str| text.strip_prefix(&here).unwrap_or(text).to_owned();
        let headers = self
            .headers
            .iter()
            .map(|(name, site)| ("header", name, site));
        let names = self
            .names
            .iter()
            .map(|(name, (kind, site))| (*kind, name, site));
        let row = |(kind, name, site): (&str, &String, &String)| {
            [format!("  {kind}"), name.clone(), short(site)]
        };
        let rows = Vec::from_iter(headers.chain(names).map(row));
        let mut list = format!(
            "it uses {what} that neither it nor nicbench provides:\n{}",
            text::columns(&rows)
        );
        if !self.others.is_empty() {
            let others = counted(self.others.len(), "other error");
            list += &format!("{others} may follow from that, such as:\n");
            let shown = self.others.iter().take(OTHERS_SHOWN);
            list.extend(shown.map(|error| format!("  {}\n", short(error))));
        }
        list += "Add what is the driver's own to `sources`, `include` or `defines` in \
                 nicbench-driver.toml. docs/c-drivers.md lists what nicbench provides";
        (!rows.is_empty()).then_some(list)
    }
}

/// A message's `file:line`, if it has one.
fn site_of(message: &str) -> &str {
    // The linker may put its own name first.
    let message = message
        .rsplit_once("ld: ")
        .map_or(message, |(_, rest)| rest);
    let mut colons = message.match_indices(':').map(|(at, _)| at);
    let (Some(first), Some(second)) = (colons.next(), colons.next()) else {
        return "";
    };
    let has_line = message[first + 1..second].parse::<u32>().is_ok();
    &message[..if has_line { second } else { first }]
}

fn complaint(message: &str) -> Option<(&'static str, String)> {
    COMPLAINTS.iter().find_map(|&(kind, before, after)| {
        let rest = message.split_once(before)?.1;
        let name = match after {
            "" => rest,
            _ => rest.split_once(after)?.0,
        };
        Some((kind, name.into()))
    })
}
