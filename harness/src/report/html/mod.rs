//! `report.html`: one page that needs no script and no other file.

mod findings;
mod locks;
mod matrix;
mod memory;
mod perf;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::diagnostics::causes;
use super::summary::{self, Gap, OUTCOMES, count, distinct, list};
use super::text::visible;
use super::verdict::Verdict;
use super::{Outcome, Report};
use crate::error::Status;

/// Whatever a driver's text may hold, the page runs nothing and loads nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn render(report: &Report, verdict: &Verdict) -> String {
    let (causes, gaps) = (causes(&report.results), summary::gaps(report));
    let drivers = list(&distinct(report.results.iter().map(|it| it.driver.clone())));
    let headline = verdict.headline(report);
    let mut sections = vec![
        ("results", "Results", matrix::render(report, &causes, &gaps)),
        ("findings", "Findings", findings::render(&causes)),
        ("gaps", "Not judged", not_judged(report, &gaps)),
        ("memory", "Memory", memory::render(report)),
        ("locks", "Locks", locks::render(report)),
    ];
    if let Some(figures) = perf::render(report) {
        sections.insert(0, ("perf", "Speed", figures));
    }
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (drivers) ": " (headline) " · nicbench" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                nav {
                    b { "nicbench" }
                    @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } }
                }
                main {
                    header class=(class_of(verdict.status)) {
                        h1 { (drivers) ": " span { (headline) } }
                        (facts(report))
                        @for why in summary::unjudged(report).iter().chain(&verdict.shortfalls) {
                            p .caution { (why) }
                        }
                        (findings::index(&causes))
                    }
                    @for (id, title, content) in &sections {
                        section id=(id) { h2 { (title) } (content) }
                    }
                }
            }
        }
    };
    visible(&page.into_string())
}

fn class_of(status: Status) -> &'static str {
    match status {
        Status::Passed => "pass",
        Status::Findings => "fail",
        Status::Usage | Status::CouldNotJudge => "error",
    }
}

/// Also its class in the style sheet.
fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "pass",
        Outcome::Fail => "fail",
        Outcome::Skip => "skip",
        Outcome::Error => "error",
    }
}

fn facts(report: &Report) -> Markup {
    let counts = OUTCOMES.map(|it| count(&report.results, it));
    let names = ["passed", "failed", "skipped", "could not be judged"];
    let written = jiff::Timestamp::now()
        .strftime("%Y-%m-%d %H:%M UTC")
        .to_string();
    html! {
        p .facts {
            @for (count, name) in counts.iter().zip(names).filter(|(count, _)| **count > 0) {
                span { b { (count) } " " (name) } " "
            }
            span { (summary::circumstances(report)) } " "
            @if let Some(file) = &report.baseline { span { "against " (file) } " " }
            span { (written) }
        }
    }
}

fn not_judged(report: &Report, gaps: &[Gap<'_>]) -> Markup {
    let notes = summary::notes(report);
    html! {
        @if gaps.is_empty() && notes.is_empty() {
            p .quiet { "Nothing was skipped, and nothing went unchecked." }
        } @else {
            ul .gaps .card {
                @for (number, gap) in gaps.iter().enumerate() {
                    li id={ "gap-" (number) } {
                        span class={ "tag " (word(gap.outcome)) } { (word(gap.outcome)) }
                        div {
                            p .text { (gap.reason) }
                            @for (names, places) in &gap.scope {
                                p .quiet { (places.join(", ")) ": " code { (names.join(", ")) } }
                            }
                        }
                    }
                }
                @for note in notes { li { span .tag { "note" } p .text { (note) } } }
            }
        }
    }
}

/// A figure of at most three digits with its unit, where each unit is `step` times the one before.
fn scaled(value: f64, step: f64, units: [&str; 4]) -> String {
    let (mut value, mut unit) = (value, 0);
    while value.abs() >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = usize::from(unit > 0 && value.abs() < 100.0);
    format!("{value:.decimals$}\u{a0}{}", units[unit])
}
