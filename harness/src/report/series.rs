//! What `cycles` measures along the way: each cycle's memory, and the times of locks.

use std::collections::BTreeMap;

use control::census::Usage;
use serde::{Deserialize, Serialize};

use super::Memory;

/// A long run keeps so many of its first cycles, and as many of its last.
const CYCLES_KEPT: usize = 16;

/// Bytes by malloc type or zone.
pub type Bytes = BTreeMap<String, i64>;

pub fn bytes_of(memory: &BTreeMap<String, Usage>) -> Bytes {
    let each = memory.iter();
    each.map(|(name, it)| (name.clone(), it.bytes)).collect()
}

/// What one cycle added to the memory from before its mount.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CycleMemory {
    pub cycle: u32,
    pub mounted: Bytes,
    pub unmounted: Bytes,
}

impl Memory {
    /// The record of the present cycle.
    pub fn in_cycle(&mut self, cycle: u32) -> &mut CycleMemory {
        let all = &mut self.by_cycle;
        if all.last().is_none_or(|last| last.cycle != cycle) {
            if all.len() == 2 * CYCLES_KEPT {
                all.remove(CYCLES_KEPT);
            }
            all.push(CycleMemory {
                cycle,
                ..Default::default()
            });
        }
        all.last_mut().expect("it has this cycle")
    }
}

/// The holds of all locks of one name. Times are in nanoseconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LockTimes {
    pub holds: u64,
    pub held: u64,
    pub longest: u64,
    /// The driver's line that began the longest hold, if the driver did.
    pub site: Option<String>,
    /// How often it was not free, and how long that took in all.
    pub waits: u64,
    pub waited: u64,
}

impl LockTimes {
    pub fn add(&mut self, more: Self) {
        if more.longest > self.longest || self.holds == 0 {
            (self.longest, self.site) = (more.longest, more.site);
        }
        self.holds = self.holds.saturating_add(more.holds);
        self.held = self.held.saturating_add(more.held);
        self.waits = self.waits.saturating_add(more.waits);
        self.waited = self.waited.saturating_add(more.waited);
    }
}
