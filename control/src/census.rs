//! What a stack holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::evidence::Origin;

/// How much of a malloc type or zone is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Live allocations.
    pub count: i64,
    /// Their bytes, as requested.
    pub bytes: i64,
}

/// Exact counts at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Census {
    /// Names this moment to [`Request::Holdings`](crate::stack::Request::Holdings).
    pub serial: u64,
    /// On a model, a hash of which thread has run when.
    pub interleaving: Option<u64>,
    /// By malloc type or zone.
    pub memory: BTreeMap<String, Usage>,
    /// Locks, tasks, mappings, fds and the like, by kind.
    pub resources: BTreeMap<String, i64>,
}

/// Like things that are still held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    /// `malloc`, `zone`, or a kind in [`Census::resources`].
    pub kind: String,
    /// Their own name, or that of their malloc type or zone. May be empty.
    pub name: String,
    /// How many there are.
    pub count: u64,
    /// Their total size, if they are memory.
    pub bytes: u64,
    /// Where they were made.
    pub origin: Origin,
    /// For a callout that is armed, where that was done.
    pub armed: Option<Origin>,
    /// For a zone's item, where it was last taken over.
    pub holder: Option<Origin>,
}

/// A malloc type as vmstat shows it. Bytes are rounded up to FreeBSD's buckets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MallocStatistics {
    /// Live allocations.
    pub in_use: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The most that `bytes` has been since the stack started.
    pub high_bytes: u64,
    /// Allocations ever made.
    pub requests: u64,
    /// The buckets that were ever used.
    pub sizes: Vec<u64>,
    /// Whether it is the type of a module that has been unloaded.
    pub unloaded: bool,
}

/// A zone as vmstat shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ZoneStatistics {
    /// The bytes in an item.
    pub size: u64,
    /// Live items.
    pub used: u64,
    /// Items that are ready for use.
    pub free: u64,
    /// Allocations ever made.
    pub requests: u64,
    /// Requests that could not be met.
    pub failures: u64,
}

/// Every malloc type and zone that was ever used, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryStatistics {
    /// The malloc types.
    pub types: BTreeMap<String, MallocStatistics>,
    /// The zones.
    pub zones: BTreeMap<String, ZoneStatistics>,
}

/// The stack's process, as the system sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// Resident memory.
    pub rss_kib: u64,
    /// Open files.
    pub fds: u64,
    /// Memory mappings.
    pub mappings: u64,
}
