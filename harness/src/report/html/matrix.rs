//! Each scenario against each driver, build and target.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::word;
use crate::report::diagnostics::Cause;
use crate::report::summary::{Gap, grouped};
use crate::report::text::{cause, subject};
use crate::report::{Outcome, Report, TestResult};

/// The kinds of cell: class, sign and meaning. The sign tells them apart without colour.
const LEGEND: [(&str, &str, &str); 6] = [
    ("pass", "✓", "passed"),
    ("part", "✓", "passed, with cases skipped"),
    (
        "excused",
        "~",
        "passed, with a warning or an excused finding",
    ),
    ("fail", "✕", "failed"),
    ("skip", "–", "skipped"),
    ("error", "!", "could not be judged"),
];

/// Where on the page each result is explained.
type Anchors = BTreeMap<*const TestResult, String>;

pub fn render(report: &Report, causes: &[Cause<'_>], gaps: &[Gap<'_>]) -> Markup {
    let anchors = anchors(causes, gaps);
    let rows = |name: fn(&str) -> &str| {
        let rows = grouped(report.results.iter().map(|it| (name(&it.scenario), it)));
        table(report, &rows, &anchors)
    };
    let is_used = |class: &str| report.results.iter().any(|it| class_of(it) == class);
    html! {
        (rows(|name| name.split('/').next().unwrap_or(name)))
        p .legend {
            @for (class, sign, meaning) in LEGEND.iter().filter(|it| is_used(it.0)) {
                span { span class={ "cell " (class) } { (sign) } " " (meaning) }
            }
        }
        details { summary { "Each scenario by name" } (rows(|name| name)) }
    }
}

fn anchors(causes: &[Cause<'_>], gaps: &[Gap<'_>]) -> Anchors {
    let mut anchors = Anchors::new();
    // The first finding of a result is the last to be put in.
    for (number, gap) in gaps.iter().enumerate() {
        let own = gap.results.iter();
        anchors.extend(own.map(|&it| (it as *const _, format!("#gap-{number}"))));
    }
    for (number, cause) in causes.iter().enumerate().rev() {
        let own = cause.seen.iter().chain(cause.effects.iter().flatten());
        anchors.extend(own.map(|it| (it.result as *const _, format!("#finding-{number}"))));
    }
    anchors
}

fn table(report: &Report, rows: &[(&str, Vec<&TestResult>)], anchors: &Anchors) -> Markup {
    let by_place = report.results.iter();
    let places = grouped(by_place.map(|it| ((&it.driver, &it.target), (it.build, ()))));
    let places = places
        .into_iter()
        .map(|(place, builds)| (place, grouped(builds)));
    let places = Vec::from_iter(places);
    html! {
        div .card .scroll {
            table .matrix {
                thead {
                    tr {
                        td rowspan="2" {}
                        @for ((driver, target), builds) in &places {
                            th colspan=(builds.len()) scope="col" { (driver) " on " (target) }
                        }
                    }
                    tr .quiet {
                        @for (build, _) in places.iter().flat_map(|(_, builds)| builds) {
                            th scope="col" { (build) }
                        }
                    }
                }
                tbody {
                    @for (name, results) in rows {
                        tr {
                            th scope="row" { (name) }
                            @for (place, builds) in &places {
                                @for (build, _) in builds {
                                    @let is_here = |it: &&&TestResult| {
                                        ((&it.driver, &it.target), it.build) == (*place, *build)
                                    };
                                    td { div {
                                        @for it in results.iter().filter(is_here) { (cell(it, anchors)) }
                                    } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn class_of(result: &TestResult) -> &'static str {
    let asides = result.warnings.len() + result.allowed.len() + result.known.len();
    match result.outcome {
        Outcome::Pass if asides > 0 => "excused",
        Outcome::Pass if !result.measured.skipped_cases.is_empty() => "part",
        outcome => word(outcome),
    }
}

fn cell(result: &TestResult, anchors: &Anchors) -> Markup {
    let kind = LEGEND.iter().find(|it| it.0 == class_of(result));
    let (class, sign, meaning) = kind.expect("the legend has each class");
    let mut title = vec![format!("{} {meaning}", result.scenario), subject(result)];
    title.extend(
        result
            .findings
            .iter()
            .map(cause)
            .chain(result.reason.clone()),
    );
    let anchor = anchors.get(&(result as *const _));
    let log = result
        .log
        .as_ref()
        .filter(|it| super::findings::is_a_log(it));
    html! {
        a class={ "cell " (class) } href=[anchor.or(log)] title=(title.join("\n")) { (sign) }
    }
}
