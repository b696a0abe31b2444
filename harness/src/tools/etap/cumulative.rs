//! `etap show`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use control::etap::{Snapshot, Times};
use serde::Serialize;
use serde_json::json;

use super::{View, sites, table, time};
use crate::error::Result;
use crate::live::Client;
use crate::report::text;

#[derive(Serialize)]
struct Row<'a> {
    lock: &'a str,
    subsystem: &'a str,
    site: Option<&'a str>,
    /// `hold` or `wait`.
    kind: &'static str,
    #[serde(flatten)]
    figures: Figures,
}

/// Times are in nanoseconds.
#[derive(Debug, PartialEq, Eq, Serialize)]
struct Figures {
    count: u64,
    total: u64,
    mean: u64,
    /// The standard deviation of the population.
    deviation: u64,
    min: u64,
    max: u64,
    histogram: Vec<u64>,
}

impl Figures {
    /// Adds up parts, of which there is at least one and none is empty.
    fn of(parts: &[&Times]) -> Self {
        let (mut sum, rest) = (parts[0].clone(), &parts[1..]);
        for part in rest {
            sum.total = sum.total.saturating_add(part.total);
            sum.squares = sum.squares.saturating_add(part.squares);
            (sum.min, sum.max) = (sum.min.min(part.min), sum.max.max(part.max));
            let buckets = sum.histogram.iter_mut().zip(&part.histogram);
            buckets.for_each(|(sum, part)| *sum += part);
        }
        let count: u64 = sum.histogram.iter().sum();
        // In whole numbers, so that equal times deviate by exactly nothing.
        let spread = sum
            .squares
            .saturating_sub(u128::from(sum.total).pow(2) / u128::from(count));
        Self {
            count,
            total: sum.total,
            mean: sum.total / count,
            deviation: (spread / u128::from(count)).isqrt() as u64,
            min: sum.min,
            max: sum.max,
            histogram: sum.histogram,
        }
    }
}

pub fn show(client: &mut Client, snapshot: &Snapshot, view: &View, by_lock: bool) -> Result<()> {
    let wanted = view.filter(snapshot)?;
    let entries = snapshot.entries.iter().filter(|entry| wanted(entry.event));
    let sites = sites(client, entries.clone().map(|entry| &entry.site))?;
    // Many chains of calls lead to one line.
    let mut groups = BTreeMap::<_, Vec<&Times>>::new();
    for entry in entries {
        let site = sites[&entry.site].as_deref().filter(|_| !by_lock);
        for (kind, times) in [("hold", &entry.hold), ("wait", &entry.wait)] {
            if times.histogram.iter().any(|&count| count != 0) {
                groups
                    .entry((entry.event, site, kind))
                    .or_default()
                    .push(times);
            }
        }
    }
    let mut rows = Vec::from_iter(groups.iter().map(|(&(event, site, kind), parts)| Row {
        lock: &snapshot.events[event].name,
        subsystem: &snapshot.events[event].subsystem,
        site,
        kind,
        figures: Figures::of(parts),
    }));
    rows.sort_by_key(|row| Reverse(row.figures.total));

    let info = snapshot.info;
    if view.json {
        let all = json!({"interval_width": info.interval_width, "dropped": info.times_dropped, "rows": rows});
        text::print(&text::json(&format!("{all}\n")));
        return Ok(());
    }
    let histogram = format!("histogram, by {}", time(info.interval_width));
    let head = [
        "lock",
        "kind",
        "count",
        "total",
        "mean",
        "deviation",
        "min",
        "max",
        &histogram,
        "site",
    ];
    let cells = rows.iter().map(|row| {
        let figures = &row.figures;
        [
            row.lock.into(),
            row.kind.into(),
            figures.count.to_string(),
            time(figures.total),
            time(figures.mean),
            time(figures.deviation),
            time(figures.min),
            time(figures.max),
            Vec::from_iter(figures.histogram.iter().map(u64::to_string)).join(" "),
            row.site.unwrap_or("-").into(),
        ]
    });
    text::print(&table(head, cells));
    if rows.is_empty() {
        text::print_aside("note: nothing was measured; `etap info` shows what is enabled\n");
    }
    if info.times_dropped + info.events_refused != 0 {
        text::print_aside("note: not everything found room; `etap info` has the counts\n");
    }
    Ok(())
}

#[test]
fn the_figures_of_several_call_chains_add_up() {
    let part = |times: &[u64], histogram: [u64; 2]| Times {
        total: times.iter().sum(),
        squares: times.iter().map(|&time| u128::from(time * time)).sum(),
        min: times[0],
        max: times[times.len() - 1],
        histogram: histogram.into(),
    };
    let parts = [&part(&[4, 4, 5, 9], [2, 2]), &part(&[2, 4, 5, 7], [2, 2])];
    let expected = Figures {
        count: 8,
        total: 40,
        mean: 5,
        deviation: 2,
        min: 2,
        max: 9,
        histogram: vec![4, 4],
    };
    assert_eq!(Figures::of(&parts), expected);
}
