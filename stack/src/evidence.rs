//! The kernel's records in the form that the harness reads.

use std::{fs, io};

use control::census::{Census, Holding, MallocStatistics, MemoryStatistics, Usage, ZoneStatistics};
use control::evidence::{Blame, Origin, Violation};
use control::journal::cut;
use kern::{Backtrace, census, malloc, violation, zone};

/// Keeps a fatal violation within its slot of the journal.
const MAX_TEXT: usize = 600;

pub fn calls(trace: &Backtrace) -> Origin {
    Origin::Calls(trace.frames().into())
}

fn origin(origin: kern::Origin) -> Origin {
    match origin {
        kern::Origin::Calls(trace) => calls(&trace),
        kern::Origin::Line { file, line } => Origin::Line {
            file: cut(&file, MAX_TEXT).into(),
            line,
        },
    }
}

pub fn violation(seen: kern::Violation) -> Violation {
    Violation {
        blame: match seen.check {
            violation::LAB_FAULT => Blame::Bench,
            violation::USAGE => Blame::User,
            _ => Blame::Driver,
        },
        check: seen.check.into(),
        message: cut(&seen.message, MAX_TEXT).into(),
        notes: Vec::from_iter(seen.notes.iter().map(|note| cut(note, MAX_TEXT).into())),
        is_warning: seen.is_warning,
        places: seen
            .places
            .into_iter()
            .map(|(label, place)| (label.into(), origin(place)))
            .collect(),
    }
}

pub fn census() -> io::Result<Census> {
    let usage = |(name, usage): (&str, census::Usage)| {
        (
            name.to_owned(),
            Usage {
                count: usage.count.cast_signed(),
                bytes: usage.bytes.cast_signed(),
            },
        )
    };
    let counts = census::counts()
        .into_iter()
        .map(|(kind, count)| (kind.name().to_owned(), count.cast_signed()));
    let fds = fs::read_dir("/proc/self/fd")?.count() as i64;
    Ok(Census {
        serial: census::next_serial(),
        interleaving: kern::thread::interleaving(),
        memory: malloc::usage()
            .into_iter()
            .chain(zone::usage())
            .map(usage)
            .collect(),
        resources: counts.chain([("fd".to_owned(), fds)]).collect(),
    })
}

pub fn holdings(since: u64) -> Vec<Holding> {
    let describe = |held: census::Holding| Holding {
        kind: held.kind.name().into(),
        name: held.name,
        count: held.count,
        bytes: held.bytes,
        origin: origin(held.origin),
        armed: held.armed.as_ref().map(calls),
        holder: held.holder.map(origin),
    };
    census::held_since(since)
        .into_iter()
        .map(describe)
        .collect()
}

pub fn memory() -> MemoryStatistics {
    let malloc_type = |(name, kind): (&str, malloc::Statistics)| {
        let statistics = MallocStatistics {
            in_use: kind.usage.count,
            bytes: kind.bucket_bytes,
            high_bytes: kind.high_bytes,
            requests: kind.usage.requests,
            sizes: kind.bucket_sizes(),
            unloaded: kind.unloaded,
        };
        (name.to_owned(), statistics)
    };
    let zone = |(name, zone): (&str, zone::Statistics)| {
        let statistics = ZoneStatistics {
            size: zone.item_size as u64,
            used: zone.usage.count,
            free: zone.free as u64,
            requests: zone.usage.requests,
            failures: zone.failures,
        };
        (name.to_owned(), statistics)
    };
    MemoryStatistics {
        types: malloc::statistics().into_iter().map(malloc_type).collect(),
        zones: zone::statistics().into_iter().map(zone).collect(),
    }
}
