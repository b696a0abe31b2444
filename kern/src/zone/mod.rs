//! Zones: fast allocators of items of one size, in the page arena.

// This is an allocator.
#![allow(unsafe_code)]

mod batch;
mod misuse;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::panic::Location;
use std::ptr::NonNull;

pub(crate) use misuse::{find_writes, locate};
use parking_lot::Mutex;

use crate::census::{Holding, Kind, Usage};
use crate::fail_point::{self, Point};
use crate::pages::{self, SLAB_SIZE};
use crate::shadow::{self, Mark};
use crate::{Backtrace, DIAG, Errno, malloc};

/// In diag, what a free item is filled with.
pub(crate) const POISON: u64 = 0xdead_c0de_dead_c0de;

/// In diag, a freed item waits behind this many others, so that a late use hits no new owner.
const QUARANTINE: usize = if DIAG { 64 } else { 0 };

static ZONES: Mutex<Vec<&'static Zone>> = Mutex::new(Vec::new());

type Site = &'static Location<'static>;

/// Items of one size, each aligned to that size or to a page.
pub struct Zone {
    name: &'static str,
    item_size: usize,
    point: Point,
    state: Mutex<State>,
}

struct State {
    usage: Usage,
    failures: u64,
    /// Invariant: it has room for every item of the zone.
    free: Vec<Spare>,
    /// Arena offsets, oldest first.
    quarantine: VecDeque<usize>,
    /// How many slabs the zone has.
    slabs: usize,
    /// One for each item's worth of the arena, up to the end of the zone's last slab.
    items: Vec<Item>,
    /// By slab number: the calls that last allocated and freed each item. Standard keeps them only
    /// for modules. While a module has an item, the second is of who took it over last.
    calls: Vec<Box<[[Backtrace; 2]]>>,
}

/// A free item.
struct Spare(NonNull<u8>);

// SAFETY: a free item belongs to no thread.
unsafe impl Send for Spare {}

/// What is known of an item. Unless it is live, only the sites are set.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Item {
    /// None, if it was never used or is not the zone's.
    allocated: Option<Site>,
    freed: Option<Site>,
    /// In diag, who took it over last.
    holder: Option<Site>,
    /// A module has it, so its calls say more than a line of the stack.
    is_lent: bool,
}

impl Item {
    fn is_live(&self) -> bool {
        self.allocated.is_some() && self.freed.is_none()
    }
}

impl Zone {
    /// A zone with no items yet. The size is a power of two, from 8 to a slab.
    pub const fn new(name: &'static str, item_size: usize) -> Self {
        assert!(item_size.is_power_of_two() && 8 <= item_size && item_size <= SLAB_SIZE);
        let usage = Usage {
            count: 0,
            bytes: 0,
            requests: 0,
        };
        let state = Mutex::new(State {
            usage,
            failures: 0,
            free: Vec::new(),
            quarantine: VecDeque::new(),
            slabs: 0,
            items: Vec::new(),
            calls: Vec::new(),
        });
        Self {
            name,
            item_size,
            point: fail_point::MALLOC,
            state,
        }
    }

    /// Gives it a fail point other than that of all allocations.
    #[must_use]
    pub const fn failing_at(mut self, point: Point) -> Self {
        self.point = point;
        self
    }

    /// How much of it is in use.
    pub fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    /// Allocates an item. Its contents are whatever was there before.
    #[track_caller]
    pub fn allocate(&'static self) -> Result<NonNull<u8>, Errno> {
        let permitted = self.point.check();
        let mut state = self.state.lock();
        let stocked = match permitted {
            Ok(()) if state.free.is_empty() => self.grow(&mut state),
            other => other,
        };
        stocked.inspect_err(|_| state.failures += 1)?;
        let Spare(item) = state.free.pop().expect("the zone has grown");
        let offset = pages::offset_of(item).expect("zones are in the arena");
        state.usage.add(self.item_size);
        shadow::allow(self.span(offset));
        if DIAG && let Some(written) = self.find_write(&state, offset) {
            written.report();
        }
        state.items[self.number(offset)] = Item {
            allocated: Some(Location::caller()),
            ..Item::default()
        };
        if DIAG {
            state.calls[offset / SLAB_SIZE][self.index(offset)][0] = Backtrace::capture();
        }
        Ok(item)
    }

    /// Allocates an item for a module's code, whose calls a leak then cites.
    #[track_caller]
    pub fn lend(&'static self) -> Result<NonNull<u8>, Errno> {
        let item = self.allocate()?;
        let offset = pages::offset_of(item).expect("zones are in the arena");
        let (state, slab, index) = (
            &mut *self.state.lock(),
            offset / SLAB_SIZE,
            self.index(offset),
        );
        self.keep_calls(state, slab);
        state.items[self.number(offset)].is_lent = true;
        state.calls[slab][index] = [Backtrace::capture(), Backtrace::default()];
        Ok(item)
    }

    /// Notes that the running code of a module answers for the leak of an item that was lent.
    pub fn lend_on(&self, item: NonNull<u8>) {
        let mut state = self.state.lock();
        if let Some(offset) = pages::offset_of(item)
            && self.live(&mut state, offset).is_some_and(|it| it.is_lent)
        {
            state.calls[offset / SLAB_SIZE][self.index(offset)][1] = Backtrace::capture();
        }
    }

    fn keep_calls(&self, state: &mut State, slab: usize) {
        let slabs = state.calls.len().max(slab + 1);
        state.calls.resize_with(slabs, Box::default);
        if state.calls[slab].is_empty() {
            state.calls[slab] = vec![Default::default(); SLAB_SIZE / self.item_size].into();
        }
    }

    /// In diag, notes that the caller has taken an item over, and so answers for its leak.
    #[track_caller]
    #[inline]
    pub fn take_over(&self, item: NonNull<u8>) {
        if DIAG
            && let Some(offset) = pages::offset_of(item)
            && let Some(record) = self.live(&mut self.state.lock(), offset)
        {
            record.holder = Some(Location::caller());
        }
    }

    /// Frees an item. Anything but a live item of this zone is reported and left alone.
    ///
    /// # Safety
    /// The item is not used again.
    #[track_caller]
    pub unsafe fn free(&self, item: NonNull<u8>) {
        let mut state = self.state.lock();
        let offset = pages::offset_of(item).unwrap_or(usize::MAX);
        let Some(record) = self.live(&mut state, offset) else {
            drop(state);
            let here = misuse::origin(Location::caller(), DIAG.then(Backtrace::capture));
            let how = format!("to zone {}", self.name);
            return malloc::bad_free(item.addr().get(), &how, here).report();
        };
        *record = Item {
            allocated: record.allocated,
            freed: Some(Location::caller()),
            ..Item::default()
        };
        state.usage.remove(self.item_size);
        if !DIAG {
            return state.free.push(Spare(item));
        }
        malloc::announce_free(self.span(offset));
        state.calls[offset / SLAB_SIZE][self.index(offset)][1] = Backtrace::capture();
        // SAFETY: the item was live, and the caller has given it up.
        unsafe { self.words(offset).as_mut() }.fill(POISON);
        shadow::forbid(self.span(offset), Mark::Freed);
        state.quarantine.push_back(offset);
        if state.quarantine.len() > QUARANTINE {
            let oldest = state.quarantine.pop_front();
            state.free.extend(oldest.map(pages::address).map(Spare));
        }
    }

    fn span(&self, offset: usize) -> Range<usize> {
        let start = pages::address(offset).addr().get();
        start..start + self.item_size
    }

    fn words(&self, offset: usize) -> NonNull<[u64]> {
        NonNull::slice_from_raw_parts(pages::address(offset).cast(), self.item_size / 8)
    }

    /// An item's place in the arena.
    fn number(&self, offset: usize) -> usize {
        offset >> self.item_size.trailing_zeros()
    }

    /// Its place in its slab.
    fn index(&self, offset: usize) -> usize {
        self.number(offset % SLAB_SIZE)
    }

    /// The record of the live item that starts at an offset.
    fn live<'a>(&self, state: &'a mut State, offset: usize) -> Option<&'a mut Item> {
        let record = state.items.get_mut(self.number(offset));
        record.filter(|it| it.is_live() && offset & (self.item_size - 1) == 0)
    }

    #[cold]
    fn grow(&'static self, state: &mut State) -> Result<(), Errno> {
        let start = pages::take(SLAB_SIZE)?;
        if state.slabs == 0 {
            ZONES.lock().push(self);
        }
        state.slabs += 1;
        let records = state.items.len().max(self.number(start + SLAB_SIZE));
        state.items.resize(records, Item::default());
        if DIAG {
            self.keep_calls(state, start / SLAB_SIZE);
        }
        let all = self.number(state.slabs * SLAB_SIZE);
        state.free.reserve(all - state.free.len());
        let offsets = (start..start + SLAB_SIZE).step_by(self.item_size).rev();
        state.free.extend(offsets.map(pages::address).map(Spare));
        Ok(())
    }
}

/// A copy, because a growing zone takes the list's lock under its own.
fn zones() -> Vec<&'static Zone> {
    ZONES.lock().clone()
}

/// Every zone that was ever used.
pub fn usage() -> BTreeMap<&'static str, Usage> {
    zones()
        .into_iter()
        .map(|zone| (zone.name, zone.usage()))
        .collect()
}

/// What vmstat shows of a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// The bytes in an item.
    pub item_size: usize,
    /// The exact counts.
    pub usage: Usage,
    /// Items that are ready for use.
    pub free: usize,
    /// Requests that could not be met.
    pub failures: u64,
}

/// Every zone that was ever used, in the detail that vmstat shows.
pub fn statistics() -> BTreeMap<&'static str, Statistics> {
    let describe = |zone: &Zone| {
        let State {
            usage,
            failures,
            ref free,
            ref quarantine,
            ..
        } = *zone.state.lock();
        (
            zone.name,
            Statistics {
                item_size: zone.item_size,
                usage,
                free: free.len() + quarantine.len(),
                failures,
            },
        )
    };
    zones().into_iter().map(describe).collect()
}

/// The zones whose counts disagree with their items.
pub(crate) fn miscounted() -> impl Iterator<Item = &'static str> {
    let disagrees = |zone: &&Zone| {
        let state = zone.state.lock();
        let live = state.items.iter().filter(|item| item.is_live()).count();
        let all = zone.number(state.slabs * SLAB_SIZE);
        live as u64 != state.usage.count || live + state.free.len() + state.quarantine.len() != all
    };
    zones().into_iter().filter(disagrees).map(|zone| zone.name)
}

pub(crate) fn held() -> Vec<Holding> {
    let mut held = Vec::new();
    for zone in zones() {
        let state = zone.state.lock();
        for (offset, item) in (0..).step_by(zone.item_size).zip(&state.items) {
            let Some(site) = item.allocated.filter(|_| item.is_live()) else {
                continue;
            };
            let (origin, holder) = if item.is_lent {
                let [allocated, taken] = state.calls[offset / SLAB_SIZE][zone.index(offset)];
                let taken = taken.involves_module().then(|| taken.into());
                (allocated.into(), taken)
            } else {
                (site.into(), item.holder.map(Into::into))
            };
            held.push(Holding {
                kind: Kind::Zone,
                name: zone.name.to_owned(),
                origin,
                armed: None,
                holder,
                count: 1,
                bytes: zone.item_size as u64,
            });
        }
    }
    held
}
