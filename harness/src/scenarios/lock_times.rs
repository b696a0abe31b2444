//! Times a diag stack's locks with ETAP, for the report.

use abi::etap::{Mode, Type};
use control::etap::{Call, Times};
use control::stack::Request;

use super::Session;
use crate::bench::{Step, ask};
use crate::report::LockTimes;

pub fn start(session: &mut Session<'_>) -> Step<()> {
    session.bench.control.tell(Request::Etap(Call::TraceEvent {
        mode: Mode::CUMULATIVE.bits(),
        kind: Type::all().bits(),
        enable: true,
        names: vec!["stack".into(), "driver".into()],
    }))
}

/// Adds the times since the start to the session's.
pub fn stop(session: &mut Session<'_>) -> Step<()> {
    let control = &mut session.bench.control;
    let snapshot = ask!(control, Request::Etap(Call::Cumulative) => Etap)?;
    control.tell(Request::Etap(Call::Reset(0)))?;
    let count = |times: &Times| times.histogram.iter().sum();
    for entry in &snapshot.entries {
        let name = snapshot.events[entry.event].name.clone();
        let total = session.measured.locks.entry(name).or_default();
        // Line tables are slow to read.
        let is_longest = entry.hold.max > total.longest || total.holds == 0;
        let site = is_longest.then(|| session.findings.sites(&entry.site).into_iter().next());
        total.add(LockTimes {
            holds: count(&entry.hold),
            held: entry.hold.total,
            longest: entry.hold.max,
            site: site.flatten().map(|it| control.symbols.show(&it)),
            waits: count(&entry.wait),
            waited: entry.wait.total,
        });
    }
    Ok(())
}
