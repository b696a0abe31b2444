//! Each cause once, with its source, its rule and the way to see it again.

use maud::{Markup, html};

use crate::checks::counted;
use crate::explain::CHECKS;
use crate::report::diagnostics::Cause;
use crate::report::excerpt::{Excerpt, split_site};
use crate::report::summary::{distinct, grouped};
use crate::report::text::{self, Level, subject};
use crate::report::{Place, TestResult};

/// The head of the page names this many.
const INDEXED: usize = 5;

/// Only such a name becomes a link, since a merged report may come from anywhere.
pub fn is_a_log(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let file = name.strip_prefix("logs/");
    file.is_some_and(|file| file.bytes().all(is_plain))
}

pub fn index(causes: &[Cause<'_>]) -> Markup {
    let errors = causes.iter().take_while(|it| it.level == Level::Error);
    let more = errors.clone().count().saturating_sub(INDEXED);
    html! {
        @for (number, cause) in errors.take(INDEXED).enumerate() {
            @let finding = cause.seen[0].finding;
            p .index {
                a href={ "#finding-" (number) } { code { (finding.check) } }
                @if let Some(site) = &finding.site { " at " code { (site) } }
            }
        }
        @if more > 0 { p .index { a href={ "#finding-" (INDEXED) } { "and " (more) " more" } } }
        @for (level, numbers) in grouped(causes.iter().map(|it| it.level).zip(0_usize..)) {
            @if level != Level::Error {
                p .index {
                    span .tag .excused { (level.word()) } " "
                    a href={ "#finding-" (numbers[0]) } { (counted(numbers.len(), "finding")) }
                }
            }
        }
    }
}

pub fn render(causes: &[Cause<'_>]) -> Markup {
    html! {
        @if causes.is_empty() { p .quiet { "There are none." } }
        @for (number, cause) in causes.iter().enumerate() { (card(number, cause)) }
    }
}

fn card(number: usize, cause: &Cause<'_>) -> Markup {
    let (finding, result) = (cause.seen[0].finding, cause.seen[0].result);
    let class = match cause.level {
        Level::Error => "fail",
        _ => "excused",
    };
    let files = [
        ("log", result.log.as_ref()),
        ("capture", result.capture.as_ref()),
        ("steps", finding.replay.as_ref().map(|it| &it.file)),
    ];
    let files = files.into_iter().filter_map(|(kind, it)| Some((kind, it?)));
    let files = Vec::from_iter(files.filter(|(_, name)| is_a_log(name)));
    html! {
        article .card id={ "finding-" (number) } {
            h3 { span class={ "tag " (class) } { (cause.level.word()) } " " code { (finding.check) } }
            p .message .text { (finding.message) }
            @for (index, it) in finding.places.iter().enumerate() {
                (place(it, result, index == 0 && cause.level != Level::Known))
            }
            dl {
                @if let Some(reason) = cause.seen[0].reason { dt { "Allowed" } dd .text { (reason) } }
                @if !finding.notes.is_empty() {
                    dt { "Notes" }
                    dd { @for note in &finding.notes { p .text { (note) } } }
                }
                @if !cause.effects.is_empty() {
                    dt { "Led to" }
                    dd { @for it in &cause.effects { p { code { (text::cause(it[0].finding)) } } } }
                }
                @if let Some(entry) = CHECKS.get(&finding.check) {
                    dt { "Rule" } dd { (prose(&entry.rule)) }
                    dt { "Usual fix" } dd { (prose(&entry.fix)) }
                }
                dt { "Seen" } dd { (sightings(cause)) }
                dt { "Reproduce" } dd { code .command { (finding.reproduce) } }
                @if !files.is_empty() {
                    dt { "Files" }
                    dd .files { @for (kind, name) in files { a href=(name) { (kind) } " " } }
                }
            }
        }
    }
}

/// The catalogue has code between backticks.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn sightings(cause: &Cause<'_>) -> Markup {
    let (finding, result) = (cause.seen[0].finding, cause.seen[0].result);
    let all = cause.seen.iter();
    let by_subject = grouped(all.map(|it| (subject(it.result), it.result.scenario.clone())));
    let by_scenarios = by_subject.into_iter().map(|(it, all)| (distinct(all), it));
    html! {
        "with " (subject(result)) ", in " code { (result.scenario) }
        @if let Some(cycle) = finding.cycle { ", first in cycle " (cycle) }
        @if result.rounds > 1 { "; " (result.failed_rounds) " of " (result.rounds) " rounds failed" }
        @if cause.seen.len() > 1 {
            details {
                summary { "In " (cause.seen.len()) " results" }
                @for (scenarios, subjects) in grouped(by_scenarios) {
                    p { (subjects.join(", ")) ": " code .quiet { (scenarios.join(", ")) } }
                }
            }
        }
    }
}

fn place(place: &Place, result: &TestResult, is_open: bool) -> Markup {
    let head = html! { code { (place.site) } " " span .quiet { (place.label) } };
    let source = result
        .excerpts
        .get(&place.site)
        .zip(split_site(&place.site));
    html! {
        @if let Some((excerpt, (_, line))) = source {
            details .place open[is_open] { summary { (head) } (listing(excerpt, line)) }
        } @else {
            p .place .bare { (head) }
        }
    }
}

fn listing(excerpt: &Excerpt, marked: usize) -> Markup {
    let indent = |line: &String| line.bytes().take_while(|&byte| byte == b' ').count();
    let written = excerpt.lines.iter().filter(|line| !line.is_empty());
    let margin = written.map(indent).min().unwrap_or(0);
    html! {
        pre { code {
            @for (index, line) in excerpt.lines.iter().enumerate() {
                @let number = excerpt.first_line.saturating_add(index);
                span .marked[number == marked] data-line=(number) {
                    (line.get(margin..).unwrap_or_default()) "\n"
                }
            }
        } }
    }
}
