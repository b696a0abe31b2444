//! Many items under one lock, for the data path of the standard build.

use std::panic::Location;
use std::ptr::NonNull;

use super::{Item, Spare, State, Zone};
use crate::{DIAG, Errno, pages};

/// Finds the records of items of `SIZE` bytes by a shift alone.
#[derive(Clone, Copy)]
struct Records<const SIZE: usize>(*mut Item);

impl<const SIZE: usize> Records<SIZE> {
    #[inline(always)]
    fn of(zone: &Zone, state: &mut State) -> Self {
        // `get` scales an address by this ratio.
        const { assert!(SIZE.is_multiple_of(size_of::<Item>())) };
        assert!(!DIAG && SIZE == zone.item_size);
        let before_the_arena = pages::address(0).addr().get() / SIZE;
        Self(state.items.as_mut_ptr().wrapping_sub(before_the_arena))
    }

    /// # Safety
    /// The item is the zone's, which has been locked and has not grown since [`Records::of`].
    #[inline(always)]
    unsafe fn get<'a>(self, item: NonNull<u8>) -> &'a mut Item {
        let offset = item.addr().get() / const { SIZE / size_of::<Item>() };
        // SAFETY: items are aligned to their size, so that is the offset of this one's record.
        unsafe { &mut *self.0.wrapping_byte_add(offset) }
    }
}

impl Zone {
    /// Allocates an item for each target, or none at all. It passes no fail point, and `give` runs
    /// under the zone's lock.
    ///
    /// # Panics
    /// In diag, or unless the zone's items have `SIZE` bytes.
    #[track_caller]
    #[inline(always)]
    pub fn allocate_each<const SIZE: usize, T>(
        &'static self,
        targets: impl ExactSizeIterator<Item = T>,
        mut give: impl FnMut(T, NonNull<u8>),
    ) -> Result<(), Errno> {
        let (state, count, site) = (&mut *self.state.lock(), targets.len(), Location::caller());
        while state.free.len() < count {
            self.grow(state).inspect_err(|_| state.failures += 1)?;
        }
        let (records, left) = (Records::<SIZE>::of(self, state), state.free.len() - count);
        state.usage.count += count as u64;
        state.usage.bytes += (count * SIZE) as u64;
        state.usage.requests += count as u64;
        // They leave the list first, so that a panic in `give` leaves no item with two owners.
        // SAFETY: the list only shrinks, and its last `count` entries stay where they were.
        let taken = unsafe {
            state.free.set_len(left);
            state.free.spare_capacity_mut()[..count].assume_init_ref()
        };
        for (target, &Spare(item)) in targets.zip(taken) {
            // SAFETY: a free item is the zone's.
            let record = unsafe { records.get(item) };
            (record.allocated, record.freed) = (Some(site), None);
            give(target, item);
        }
        Ok(())
    }

    /// Frees items, which are taken under the zone's lock. A second free is reported as by
    /// [`Zone::free`].
    ///
    /// # Safety
    /// Each item came from this zone, was not lent, and is not used again.
    ///
    /// # Panics
    /// As [`Zone::allocate_each`].
    #[track_caller]
    #[inline(always)]
    pub unsafe fn free_each<const SIZE: usize>(
        &self,
        mut items: impl Iterator<Item = NonNull<u8>>,
    ) {
        // Or its address is worked out again for each item.
        let site = std::hint::black_box(Location::caller());
        let mut state = self.state.lock();
        let (records, before) = (Records::<SIZE>::of(self, &mut state), state.free.len());
        let (room, mut count) = (state.free.spare_capacity_mut().as_mut_ptr(), 0);
        let freed_twice = items.find(|&item| {
            // SAFETY: the caller vouches for the item.
            let record = unsafe { records.get(item) };
            if record.freed.is_some() {
                return true;
            }
            record.freed = Some(site);
            // SAFETY: the item was live, and the list has room for all of the zone's.
            unsafe { (*room.add(count)).write(Spare(item)) };
            count += 1;
            false
        });
        // SAFETY: so many were written.
        unsafe { state.free.set_len(before + count) };
        state.usage.count -= count as u64;
        state.usage.bytes -= (count * SIZE) as u64;
        drop(state);
        if let Some(first) = freed_twice {
            for item in [first].into_iter().chain(items) {
                // SAFETY: the caller has given it up.
                unsafe { self.free(item) };
            }
        }
    }
}
