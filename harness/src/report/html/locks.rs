//! How long each lock was held, the longest first.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::scaled;
use crate::report::text::subject;
use crate::report::{LockTimes, Report, TestResult};

/// The bars' scale is logarithmic, and ends at one second.
const DECADES: f64 = 9.0;

fn time(nanos: u64) -> String {
    scaled(nanos as f64, 1000.0, ["ns", "µs", "ms", "s"])
}

fn position(nanos: u64) -> String {
    let share = (nanos.max(1) as f64).log10() / DECADES;
    format!("{:.1}%", 100.0 * share.min(1.0))
}

pub fn render(report: &Report) -> Markup {
    let results = report.results.iter();
    let results = Vec::from_iter(results.filter(|it| !it.measured.locks.is_empty()));
    html! {
        @if results.is_empty() {
            p .quiet { "Only " code { "cycles" } " in the diag build times locks, and it finished no cycle." }
        } @else {
            p .legend {
                span { span .swatch .held {} " mean hold" }
                span { span .swatch .peak {} " longest hold" }
                span { "On a model the times are virtual: only register accesses, delays and the like count." }
            }
        }
        @for (index, result) in results.iter().enumerate() { (card(result, index == 0)) }
    }
}

fn card(result: &TestResult, is_open: bool) -> Markup {
    let mut locks = Vec::from_iter(&result.measured.locks);
    locks.sort_by_key(|(_, times)| Reverse(times.longest));
    let (name, LockTimes { longest, .. }) = locks[0];
    html! {
        details .card open[is_open] {
            summary {
                b { (subject(result)) } " "
                span .quiet { code { (name) } " is held longest, for " (time(*longest)) }
            }
            div .scroll { table .figures {
                thead { tr {
                    th { "Lock" }
                    th .plot {
                        svg height="14" aria-hidden="true" {
                            @for (nanos, label) in [(1000, "1 µs"), (1_000_000, "1 ms")] {
                                text x=(position(nanos)) y="11" { (label) }
                            }
                        }
                    }
                    @for title in ["Holds", "Mean", "Longest", "Waits", "Waited"] { th { (title) } }
                } }
                tbody { @for (name, times) in locks { (row(name, times)) } }
            } }
        }
    }
}

fn row(name: &str, times: &LockTimes) -> Markup {
    let mean = times.held / times.holds.max(1);
    html! {
        tr {
            th scope="row" {
                code { (name) }
                @if let Some(site) = &times.site { br; code .quiet { (site) } }
            }
            td .plot {
                svg height="12" aria-hidden="true" {
                    rect .peak width=(position(times.longest)) height="12" {}
                    rect .held width=(position(mean)) height="12" {}
                }
            }
            td { (times.holds) }
            td { (time(mean)) }
            td { (time(times.longest)) }
            td { (times.waits) }
            td { (time(times.waited)) }
        }
    }
}
