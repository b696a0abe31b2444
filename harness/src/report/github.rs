//! On GitHub Actions: annotations at the lines of findings, and the step's summary.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use control::journal::cut;

use super::diagnostics::{Cause, causes};
use super::excerpt::split_site;
use super::perf;
use super::summary::{self, OUTCOMES, count, grouped};
use super::text::{self, Level, one_line, plain, subject, unstyled};
use super::verdict::Verdict;
use super::{Outcome, Report};

/// GitHub shows so many errors of a step, and as many warnings.
const MAX_ANNOTATIONS: usize = 10;
const MAX_ANNOTATION: usize = 4000;

/// GitHub drops a step's summary whole past 1 MiB, and a step may hold several runs.
const MAX_BLOCK: usize = 48 << 10;
const MAX_ROWS: usize = 100;

/// Does nothing anywhere else.
pub fn publish(report: &Report, verdict: &Verdict) {
    if env::var_os("GITHUB_ACTIONS").is_none_or(|it| it != "true") {
        return;
    }
    text::print(&annotations(report, verdict));
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from) else {
        return;
    };
    let file = fs::File::options().create(true).append(true).open(&path);
    let summary = step_summary(report, verdict);
    if let Err(cause) = file.and_then(|mut file| file.write_all(summary.as_bytes())) {
        let path = path.display();
        text::print_error(&format!("cannot add the summary to {path}: {cause}"));
    }
}

struct Annotation {
    title: String,
    message: String,
    /// From the top of the repository, with the line.
    file: Option<(String, usize)>,
}

impl Annotation {
    fn new(title: &str, message: &str) -> Self {
        Self {
            title: format!("nicbench: {title}"),
            message: message.into(),
            file: None,
        }
    }

    fn of(cause: &Cause<'_>) -> Self {
        let finding = cause.seen[0].finding;
        let mut places = finding.places.iter();
        Self {
            file: places.find_map(|place| in_repository(&place.site)),
            ..Self::new(&finding.check, unstyled(&cause.render()).trim_end())
        }
    }

    fn command(&self, level: &str) -> String {
        let data = |text: &str| plain(text).replace('%', "%25").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let place = self.file.as_ref();
        let place = place.map(|(file, line)| format!("file={},line={line},", property(file)));
        format!(
            "::{level} {}title={}::{}\n",
            place.unwrap_or_default(),
            property(&self.title),
            data(&cut(&self.message, MAX_ANNOTATION))
        )
    }
}

/// A site is relative to the working folder, which may lie deeper in the repository.
fn in_repository(site: &str) -> Option<(String, usize)> {
    let (file, line) = split_site(site)?;
    let top = env::var_os("GITHUB_WORKSPACE").unwrap_or(".".into());
    let (top, file) = (fs::canonicalize(top).ok()?, Path::new(file).canonicalize());
    let file = file.ok()?.strip_prefix(top).ok()?.display().to_string();
    Some((file, line))
}

fn annotations(report: &Report, verdict: &Verdict) -> String {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    warnings.extend(summary::unjudged(report).map(|it| Annotation::new("not all was judged", &it)));
    for cause in causes(&report.results) {
        match cause.level {
            Level::Error => errors.push(Annotation::of(&cause)),
            Level::Warning => warnings.push(Annotation::of(&cause)),
            Level::Allowed | Level::Known => {}
        }
    }
    let faults = summary::gaps(report);
    let faults = faults.iter().filter(|gap| gap.outcome == Outcome::Error);
    let reasons = faults.map(|gap| gap.reason).chain(&verdict.shortfalls);
    errors.extend(reasons.map(|why| Annotation::new("could not judge", why)));

    let mut text = String::new();
    for (level, mut all) in [("error", errors), ("warning", warnings)] {
        if all.len() > MAX_ANNOTATIONS {
            let more = all.split_off(MAX_ANNOTATIONS - 1).len();
            let message = "GitHub shows no more. The summary and report.html have them";
            all.push(Annotation::new(&format!("{more} more {level}s"), message));
        }
        text.extend(all.iter().map(|it| it.command(level)));
    }
    text
}

pub fn step_summary(report: &Report, verdict: &Verdict) -> String {
    let mut text = format!(
        "## nicbench: {}\n\n{}\n\n",
        verdict.headline(report),
        summary::totals(report)
    );
    for warning in summary::unjudged(report).iter().chain(&verdict.shortfalls) {
        let _ = writeln!(text, "> **{}**\n", escape(warning));
    }
    text += "| | Passed | Failed | Skipped | Could not be judged |\n|---|--:|--:|--:|--:|\n";
    let subjects = grouped(report.results.iter().map(|it| (subject(it), it)));
    for (name, results) in subjects.iter().take(MAX_ROWS) {
        let counts = OUTCOMES.map(|it| count(results.iter().copied(), it).to_string());
        let _ = writeln!(text, "| {} | {} |", escape(name), counts.join(" | "));
    }
    text += &block(&super::diagnostics::render(report));
    text += &block(&(perf::render(&perf::tables(report)) + &perf::cautions(report).join("\n")));
    let gaps = block(&(summary::reasons(report) + &summary::render_notes(report)));
    if !gaps.is_empty() {
        let _ = write!(
            text,
            "\n<details><summary>Skips and notes</summary>\n{gaps}\n</details>\n"
        );
    }
    text + "\n"
}

/// Text in which Markdown finds no markup.
fn escape(text: &str) -> String {
    let spell = |c: char| match c.is_ascii_punctuation() {
        true => format!("&#{};", u32::from(c)),
        false => c.into(),
    };
    one_line(text).chars().map(spell).collect()
}

/// A terminal's text, in a fence that nothing in it can close.
fn block(styled: &str) -> String {
    let whole = unstyled(styled);
    if whole.is_empty() {
        return whole;
    }
    let text = cut(whole.trim_end(), MAX_BLOCK);
    let longest = text.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
    let rest = match whole.len() > MAX_BLOCK {
        true => "\nThis is cut short. report.html has the rest.\n",
        false => "",
    };
    format!("\n{fence}text\n{text}\n{fence}\n{rest}")
}
