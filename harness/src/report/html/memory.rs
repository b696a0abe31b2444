//! Memory by type across cycles: a small plot for each type, on a scale of its own.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use maud::{Markup, html};

use super::scaled;
use crate::report::series::{Bytes, CycleMemory};
use crate::report::text::subject;
use crate::report::{Report, TestResult};

/// A plot's height, and the least that a bar has, so that one byte shows.
const HEIGHT: f64 = 30.0;
const LEAST: f64 = 2.0;

fn size(bytes: i64) -> String {
    scaled(bytes as f64, 1024.0, ["B", "KiB", "MiB", "GiB"])
}

fn of(bytes: &Bytes, name: &str) -> i64 {
    bytes.get(name).copied().unwrap_or(0)
}

fn leaks(result: &TestResult) -> bool {
    !result.measured.memory.unmounted.is_empty()
}

pub fn render(report: &Report) -> Markup {
    let mut results = Vec::from_iter(&report.results);
    results.retain(|it| !it.measured.memory.by_cycle.is_empty());
    results.sort_by_key(|it| !leaks(it));
    html! {
        @if results.is_empty() {
            p .quiet { "Only " code { "cycles" } " measures this, and it got through no mount." }
        } @else {
            p .legend {
                span { span .swatch .held {} " held while mounted" }
                span { span .swatch .left {} " left behind by the unmount" }
                span { "Each row has its own scale. Cycles differ in their rings and queues." }
            }
        }
        @for (index, result) in results.iter().enumerate() {
            @let mounted = result.measured.memory.mounted.values();
            details .card open[index == 0] {
                summary {
                    b { (subject(result)) } " "
                    span .quiet { (size(mounted.fold(0, |sum, it| it.bytes.saturating_add(sum)))) " for a mount" } " "
                    @if leaks(result) { span .tag .fail { "leaks" } }
                }
                div .scroll { (table(&result.measured.memory.by_cycle)) }
            }
        }
    }
}

fn table(cycles: &[CycleMemory]) -> Markup {
    let all = cycles.iter().flat_map(|it| [&it.mounted, &it.unmounted]);
    let mut names = Vec::from_iter(BTreeSet::from_iter(all.flat_map(Bytes::keys)));
    let most = |name: &str, part: fn(&CycleMemory) -> &Bytes| {
        let each = cycles.iter().map(|it| of(part(it), name));
        each.max_by_key(|bytes| bytes.unsigned_abs()).unwrap_or(0)
    };
    let most = |name: &str| (most(name, |it| &it.unmounted), most(name, |it| &it.mounted));
    names.sort_by_cached_key(|name| Reverse(most(name)));
    let slot = 100.0 / cycles.len() as f64;
    html! {
        table .figures {
            thead { tr {
                th { "Type, by cycle" }
                th .plot {
                    svg height="14" aria-hidden="true" {
                        @for (index, it) in cycles.iter().enumerate().step_by(cycles.len().div_ceil(8)) {
                            text x=(percent((index as f64 + 0.5) * slot)) y="11" { (it.cycle) }
                        }
                    }
                }
                th { "Most held" } th { "Most left" }
            } }
            tbody {
                @for name in names {
                    @let (left, held) = most(name);
                    tr {
                        th scope="row" { code { (name) } }
                        td .plot { (plot(cycles, name, held.max(left))) }
                        td { (size(held)) }
                        td .wrong[left != 0] { (size(left)) }
                    }
                }
            }
        }
    }
}

fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

fn plot(cycles: &[CycleMemory], name: &str, most: i64) -> Markup {
    let slot = 100.0 / cycles.len() as f64;
    let bar = |index: usize, class: &str, bytes: i64| {
        let height = (HEIGHT * bytes as f64 / most.max(1) as f64)
            .clamp(LEAST, HEIGHT)
            .round();
        html! {
            @if bytes != 0 {
                rect class=(class) x=(percent((index as f64 + 0.15) * slot)) width=(percent(0.7 * slot))
                    y=(HEIGHT - height) height=(height) {}
            }
        }
    };
    html! {
        svg height=(HEIGHT) role="img" aria-label={ "The memory of " (name) " in each cycle" } {
            @for (index, it) in cycles.iter().enumerate() {
                @let (held, left) = (of(&it.mounted, name), of(&it.unmounted, name));
                g {
                    title { "Cycle " (it.cycle) ": " (held) " bytes held, " (left) " left behind" }
                    (bar(index, "held", held))
                    (bar(index, "left", left))
                }
            }
        }
    }
}
