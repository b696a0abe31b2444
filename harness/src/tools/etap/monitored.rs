//! `etap monitor`.

use std::time::Duration;

use abi::etap::Mark;
use control::etap::{Detail, Snapshot};
use serde::Serialize;
use serde_json::json;

use super::{View, sites, table, time};
use crate::error::Result;
use crate::live::Client;
use crate::report::text;

/// Times are in nanoseconds.
#[derive(Serialize)]
struct Row<'a> {
    time: u64,
    thread: &'a str,
    event: &'a str,
    /// `hold`, `wait`, or for a probe `begin`, `end` or `probe`.
    kind: &'static str,
    duration: Option<u64>,
    /// In hex.
    data: Option<String>,
    site: Option<&'a str>,
    released: Option<&'a str>,
}

pub fn show(
    client: &mut Client,
    snapshot: &Snapshot,
    view: &View,
    last: Option<usize>,
) -> Result<()> {
    let wanted = view.filter(snapshot)?;
    let mut samples = Vec::from_iter(&snapshot.samples);
    samples.retain(|sample| wanted(sample.event));
    samples.drain(..samples.len().saturating_sub(last.unwrap_or(usize::MAX)));
    let ends = samples.iter().filter_map(|sample| match &sample.detail {
        Detail::Hold(_, end) => Some(end),
        _ => None,
    });
    let sites = sites(
        client,
        samples.iter().map(|sample| &sample.site).chain(ends),
    )?;

    let nanos = |time: &Duration| time.as_nanos() as u64;
    let rows = samples.iter().map(|sample| {
        let (kind, duration, data, end) = match &sample.detail {
            Detail::Hold(length, end) => ("hold", Some(length), None, Some(end)),
            Detail::Wait(length) => ("wait", Some(length), None, None),
            Detail::Probe(mark, data) => {
                let kind = match Mark::from_bits_truncate(*mark) {
                    Mark::BEGIN => "begin",
                    Mark::END => "end",
                    _ => "probe",
                };
                (kind, None, Some(data), None)
            }
        };
        Row {
            time: nanos(&sample.time),
            thread: &sample.thread,
            event: &snapshot.events[sample.event].name,
            kind,
            duration: duration.map(nanos),
            data: data.map(|data| data.iter().map(|byte| format!("{byte:02x}")).collect()),
            site: sites[&sample.site].as_deref(),
            released: end.and_then(|end| sites[end].as_deref()),
        }
    });

    let overwritten = snapshot.info.samples_overwritten;
    if view.json {
        let all = json!({"overwritten": overwritten, "rows": Vec::from_iter(rows)});
        text::print(&text::json(&format!("{all}\n")));
        return Ok(());
    }
    let head = [
        "time",
        "thread",
        "event",
        "kind",
        "duration or data",
        "site",
        "released",
    ];
    let cells = rows.map(|row| {
        [
            format!("{:.9}", Duration::from_nanos(row.time).as_secs_f64()),
            row.thread.into(),
            row.event.into(),
            row.kind.into(),
            row.duration.map(time).or(row.data).unwrap_or_default(),
            row.site.unwrap_or("-").into(),
            row.released.unwrap_or_default().into(),
        ]
    });
    text::print(&table(head, cells));
    if overwritten != 0 {
        text::print_aside(&format!(
            "note: earlier records were overwritten ({overwritten}); `etap reconfig` makes room for more\n"
        ));
    }
    Ok(())
}
