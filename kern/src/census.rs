//! An exact count of everything that must be given back, with where each thing was made.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::{Backtrace, Origin, malloc, zone};

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
static RESOURCES: Mutex<BTreeMap<u64, Record>> = Mutex::new(BTreeMap::new());

/// What sort of thing is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Kind {
    Callout,
    Task,
    Thread,
    Lock,
    Sysctl,
    Interrupt,
    Bar,
    Lro,
    Mbuf,
    DmaMap,
    DmaRing,
    DmaTag,
    IommuMapping,
    Malloc,
    Zone,
}

impl Kind {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Callout => "callout",
            Self::Task => "task",
            Self::Thread => "thread",
            Self::Lock => "lock",
            Self::Sysctl => "sysctl",
            Self::Interrupt => "interrupt",
            Self::Bar => "bar",
            Self::Lro => "lro",
            Self::Mbuf => "mbuf",
            Self::DmaMap => "dma-map",
            Self::DmaRing => "dma-ring",
            Self::DmaTag => "dma-tag",
            Self::IommuMapping => "iommu-mapping",
            Self::Malloc => "malloc",
            Self::Zone => "zone",
        }
    }
}

/// Counts one thing for as long as it lives.
#[derive(Debug)]
pub struct Resource(u64);

struct Record {
    kind: Kind,
    name: String,
    origin: Backtrace,
    /// Boxed, because it is rare, and the table moves its records about.
    armed: Option<Box<Backtrace>>,
}

impl Resource {
    /// Counts a thing that is being made here. The name may be empty.
    pub fn new(kind: Kind, name: &str) -> Self {
        let serial = next_serial();
        let record = Record {
            kind,
            name: name.to_owned(),
            origin: Backtrace::capture(),
            armed: None,
        };
        RESOURCES.lock().insert(serial, record);
        Self(serial)
    }

    /// What it was made as.
    pub fn name(&self) -> String {
        RESOURCES.lock()[&self.0].name.clone()
    }

    /// Where it was made.
    pub fn origin(&self) -> Backtrace {
        RESOURCES.lock()[&self.0].origin
    }

    /// A number that nothing else has.
    pub fn serial(&self) -> u64 {
        self.0
    }

    pub(crate) fn set_armed(&self, armed: Option<Backtrace>) {
        RESOURCES
            .lock()
            .entry(self.0)
            .and_modify(|record| record.armed = armed.map(Box::new));
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        RESOURCES.lock().remove(&self.0);
    }
}

/// A number above that of everything made so far, and below that of everything made later.
pub fn next_serial() -> u64 {
    NEXT_SERIAL.fetch_add(1, Ordering::Relaxed)
}

/// How many resources of each kind are held. Memory has [`malloc::usage`] and [`zone::usage`].
pub fn counts() -> BTreeMap<Kind, u64> {
    let mut counts = BTreeMap::new();
    for record in RESOURCES.lock().values() {
        *counts.entry(record.kind).or_default() += 1;
    }
    counts
}

/// The names of the resources of one kind.
pub(crate) fn names(kind: Kind) -> Vec<String> {
    let resources = RESOURCES.lock();
    let of_kind = resources.values().filter(|record| record.kind == kind);
    of_kind.map(|record| record.name.clone()).collect()
}

/// What like things that are still held have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    /// Their sort.
    pub kind: Kind,
    /// Their own name, or that of their malloc type or zone.
    pub name: String,
    /// Where they were made.
    pub origin: Origin,
    /// For a callout that is armed, where that was done.
    pub armed: Option<Backtrace>,
    /// For a zone's item, where it was last taken over.
    pub holder: Option<Origin>,
    /// How many there are.
    pub count: u64,
    /// Their total size, if they are memory.
    pub bytes: u64,
}

/// What was made after `serial` and is still held, oldest first, and then every zone item.
pub fn held_since(serial: u64) -> Vec<Holding> {
    let mut held: Vec<(u64, Holding)> = malloc::held_since(serial);
    held.extend(RESOURCES.lock().range(serial..).map(|(&serial, record)| {
        let (kind, name, origin) = (record.kind, record.name.clone(), record.origin.into());
        (
            serial,
            Holding {
                kind,
                name,
                origin,
                armed: record.armed.as_deref().copied(),
                holder: None,
                count: 1,
                bytes: 0,
            },
        )
    }));
    held.sort_by_key(|(serial, _)| *serial);

    let mut groups: Vec<Holding> = Vec::new();
    let mut index = BTreeMap::new();
    for one in held.into_iter().map(|(_, one)| one).chain(zone::held()) {
        let places = (one.origin.clone(), one.armed, one.holder.clone());
        let key = (one.kind, one.name.clone(), places);
        let at = *index.entry(key).or_insert(groups.len());
        match groups.get_mut(at) {
            Some(group) => {
                group.count += one.count;
                group.bytes += one.bytes;
            }
            None => groups.push(one),
        }
    }
    groups
}

/// How much of a malloc type or zone is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Live allocations.
    pub count: u64,
    /// Their bytes, as requested.
    pub bytes: u64,
    /// Allocations ever made.
    pub requests: u64,
}

impl Usage {
    pub(crate) fn add(&mut self, bytes: usize) {
        self.count += 1;
        self.bytes += bytes as u64;
        self.requests += 1;
    }

    pub(crate) fn remove(&mut self, bytes: usize) {
        self.count -= 1;
        self.bytes -= bytes as u64;
    }
}
