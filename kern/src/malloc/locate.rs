//! What an address is part of, or used to be, for a finding about it.

use std::cmp::Reverse;
use std::ops::Range;

use super::block::{Block, JUNK, Source};
use super::{HEAP, guard};
use crate::{Backtrace, DIAG, Origin, Violation, pages, zone};

/// A block, some pages or a zone's item.
pub struct Found {
    /// As in "a 16-byte block of type em".
    pub what: String,
    /// Its addresses.
    pub memory: Range<usize>,
    /// Where it was allocated.
    pub allocated: Origin,
    /// Where it was freed, if it was.
    pub freed: Option<Origin>,
}

impl Found {
    /// Adds where it was freed and allocated.
    pub fn cite(self, mut violation: Violation) -> Violation {
        if let Some(freed) = self.freed {
            violation = violation.at("freed here", freed);
        }
        violation.at("allocated here", self.allocated)
    }

    /// Says what an access did to a byte that is outside it, or else inside it after its free.
    pub(crate) fn misused(self, address: usize, is_write: bool, access: Backtrace) -> Violation {
        let ((did, label), what) = (words_for(is_write), &self.what);
        let (check, message) = match distance(&self.memory, address) {
            0 => {
                let at = address - self.memory.start;
                (
                    "memory/use-after-free",
                    format!("byte {at} of {what} is {did} after it was freed"),
                )
            }
            away if address < self.memory.start => (
                "memory/overflow",
                format!("byte {away} before the start of {what} is {did}"),
            ),
            away => (
                "memory/overflow",
                format!("byte {away} past the end of {what} is {did}"),
            ),
        };
        self.cite(Violation::new(check, message).at(label, access))
    }
}

fn words_for(is_write: bool) -> (&'static str, &'static str) {
    match is_write {
        true => ("written", "written here"),
        false => ("read", "read here"),
    }
}

/// How far outside some memory a byte is. The first byte on each side is 1 away.
fn distance(memory: &Range<usize>, address: usize) -> usize {
    let before = memory.start.saturating_sub(address);
    before.max((address + 1).saturating_sub(memory.end))
}

/// The live block that is nearest to an address.
pub(crate) fn nearest_live(address: usize) -> Option<Found> {
    let blocks = &HEAP.lock().blocks;
    let below = blocks.range(..=address).next_back();
    let neighbours = below.into_iter().chain(blocks.range(address..).next());
    let (_, nearest) = neighbours.min_by_key(|(_, block)| distance(&block.span(), address))?;
    Some(nearest.found(None))
}

/// The live allocation that holds an address, or else the latest that is remembered to have.
pub fn locate(address: usize) -> Option<Found> {
    zone::locate(address).or_else(|| {
        let heap = HEAP.lock();
        let holds =
            |block: &Block| block.span().start == address || block.span().contains(&address);
        let live = heap.blocks.range(..=address).next_back();
        if let Some((_, block)) = live.filter(|(_, block)| holds(block)) {
            return Some(block.found(None));
        }
        let earlier = heap.graveyard.all().filter(|freed| holds(&freed.block));
        let latest = earlier.max_by_key(|freed| freed.block.serial)?;
        Some(latest.block.found(Some(latest.at)))
    })
}

/// Says why an address cannot be freed `how`, as in "as type em".
#[cold]
pub(crate) fn bad_free(address: usize, how: &str, here: Origin) -> Violation {
    let invalid = |message| Violation::new("memory/invalid-free", message);
    let Some(found) = locate(address) else {
        let message = format!("memory freed {how} is not allocated, or was freed before");
        return invalid(message).at("freed here", here);
    };
    let (what, inside) = (&found.what, address - found.memory.start);
    let violation = match found.freed {
        Some(first) if inside == 0 => {
            let mut violation = invalid(format!("{what} is freed, and was freed before"));
            // The stack frees only as an owner goes away, so there the earlier free is the odd one.
            let is_drivers = matches!(&here, Origin::Calls(calls) if calls.involves_module());
            violation.places = vec![("freed again here", here), ("first freed here", first)];
            if !is_drivers {
                violation.places.reverse();
            }
            return violation.at("allocated here", found.allocated);
        }
        _ if inside == 0 => Violation::new("memory/wrong-type", format!("{what} is freed {how}")),
        _ => invalid(format!(
            "memory freed {how} starts {inside} bytes into {what}"
        )),
    };
    let mut violation = violation.at("freed here", here);
    violation
        .places
        .extend(found.freed.map(|first| ("first freed here", first)));
    violation.at("allocated here", found.allocated)
}

/// Whether a fault at this address is one that diag has arranged. Safe in a signal handler.
pub fn is_guarded(address: usize) -> bool {
    DIAG && (guard::contains(address) || pages::contains(address))
}

/// Whether a word is what diag fills new or freed memory with, give or take a field's offset.
pub fn is_poison(word: u64) -> bool {
    let is_near = |poison: u64| word.abs_diff(poison) < pages::PAGE_SIZE as u64;
    DIAG && (is_near(u64::from_ne_bytes([JUNK; 8])) || is_near(zone::POISON))
}

/// Says what an access did that faulted where [`is_guarded`] holds.
pub fn explain_fault(address: usize, is_write: bool, access: Backtrace) -> Violation {
    let (did, label) = words_for(is_write);
    let heap = HEAP.lock();
    let live = heap.blocks.values().map(|block| (block, None));
    let freed = heap.graveyard.all().map(|it| (&it.block, Some(it.at)));
    let distance = |block: &Block| distance(&block.span(), address);
    // The guard after live pages comes first, since it may once have been part of freed ones.
    let is_guard = |block: &Block| {
        block.source == Source::Pages && address.wrapping_sub(block.span().end) < pages::PAGE_SIZE
    };
    let is_near = |block: &Block, is_freed| match block.source {
        Source::Heap => false,
        _ if is_freed => distance(block) <= 2 * pages::PAGE_SIZE,
        Source::Guarded => (1..=2 * pages::PAGE_SIZE).contains(&distance(block)),
        Source::Pages => is_guard(block),
    };
    let nearest = live
        .chain(freed)
        .filter(|(block, freed)| is_near(block, freed.is_some()))
        .min_by_key(|(block, freed)| {
            (
                freed.is_some() || !is_guard(block),
                distance(block),
                Reverse(block.serial),
            )
        });
    let Some((block, freed)) = nearest else {
        let message =
            format!("memory is {did} that was freed long ago, or lies far outside its block");
        return Violation::new("memory/use-after-free", message).at(label, access);
    };
    block.found(freed).misused(address, is_write, access)
}
