//! What a zone knows about an item that is used against the rules.

use std::ptr::NonNull;

use super::{POISON, Site, State, Zone, zones};
use crate::malloc::Found;
use crate::pages::{self, SLAB_SIZE};
use crate::{Backtrace, Origin, Violation};

/// Only diag keeps an item's calls, and they are of use only if their image is known.
pub(super) fn origin(site: Site, calls: Option<Backtrace>) -> Origin {
    let calls = calls.filter(|calls| !calls.frames().is_empty());
    calls.map_or(site.into(), Origin::Calls)
}

impl Zone {
    /// The item around an arena offset, if it is this zone's and was ever used.
    fn found(&self, state: &State, offset: usize) -> Option<Found> {
        let (slab, index) = (offset / SLAB_SIZE, self.index(offset));
        let item = state.items.get(self.number(offset))?;
        let (allocated, freed) = (item.allocated?, item.freed);
        let calls = state
            .calls
            .get(slab)
            .filter(|_| crate::DIAG)
            .map(|calls| calls[index]);
        let start = pages::address(offset & !(self.item_size - 1)).addr().get();
        Some(Found {
            what: format!("an item of zone {}", self.name),
            memory: start..start + self.item_size,
            allocated: origin(allocated, calls.map(|calls| calls[0])),
            freed: freed.map(|freed| origin(freed, calls.map(|calls| calls[1]))),
        })
    }

    /// In diag, says where a free item was written, if it was, and poisons it again.
    pub(super) fn find_write(&self, state: &State, offset: usize) -> Option<Violation> {
        state.items[self.number(offset)].freed?;
        // SAFETY: the item is free, the zone is locked, and the free filled it.
        let words = unsafe { self.words(offset).as_mut() };
        if words
            .iter()
            .fold(0, |changed, word| changed | (word ^ POISON))
            == 0
        {
            return None;
        }
        let word = words.iter().position(|&word| word != POISON)?;
        let at = 8 * word + (words[word] ^ POISON).trailing_zeros() as usize / 8;
        words.fill(POISON);
        let found = self.found(state, offset)?;
        let message = format!("byte {at} of {} was written after it was freed", found.what);
        Some(found.cite(Violation::new("memory/use-after-free", message)))
    }
}

/// The item of any zone that holds an address.
pub(crate) fn locate(address: usize) -> Option<Found> {
    let offset = pages::offset_of(NonNull::new(std::ptr::without_provenance_mut(address))?)?;
    zones()
        .into_iter()
        .find_map(|zone| zone.found(&zone.state.lock(), offset))
}

/// Checks the poison of the items in quarantine.
pub(crate) fn find_writes() -> Vec<Violation> {
    let mut found = Vec::new();
    for zone in zones() {
        let state = zone.state.lock();
        found.extend(
            state
                .quarantine
                .iter()
                .filter_map(|&offset| zone.find_write(&state, offset)),
        );
    }
    found
}
