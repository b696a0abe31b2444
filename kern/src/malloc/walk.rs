//! The walk behind `debug.check.heap`.

use super::{HEAP, Heap};
use crate::{DIAG, Violation, zone};

/// Checks the counts of every type and zone and, in diag, the redzones of every block and the poison
/// in what was freed last. Damage is restored, so that it is reported once.
pub fn walk() -> Vec<Violation> {
    let heap = HEAP.lock();
    let mut damaged = Vec::new();
    if DIAG {
        for block in heap.blocks.values() {
            // SAFETY: a block is freed only after its record has left the heap, which is locked.
            if let Some(overflow) = unsafe { block.find_overflow() } {
                damaged.push((block.serial, overflow));
            }
        }
    }
    let mut miscounted = heap.miscounted();
    let mut written = Vec::from_iter(heap.graveyard.find_writes());
    drop(heap);
    written.extend(zone::find_writes());
    miscounted.extend(zone::miscounted());

    // The order of addresses differs from run to run.
    damaged.sort_by_key(|(serial, _)| *serial);
    let overflows = damaged.into_iter().map(|(_, overflow)| overflow);
    let miscounts = miscounted.into_iter().map(|name| {
        let message = format!("the counts of {name} disagree with its live allocations");
        Violation::new("memory/bookkeeping", message)
    });
    overflows.chain(written).chain(miscounts).collect()
}

impl Heap {
    fn miscounted(&self) -> Vec<&'static str> {
        // Each type's counts, less its blocks.
        let counted = self.types.iter();
        let mut rest =
            Vec::from_iter(counted.map(|(&name, it)| (name, it.usage.count, it.usage.bytes)));
        for block in self.blocks.values() {
            // Comparing text would take most of the walk's time.
            let name = block.kind.name;
            let same_address = rest.iter().position(|it| std::ptr::eq(it.0, name));
            let Some(index) = same_address.or_else(|| rest.iter().position(|it| it.0 == name))
            else {
                return vec![name];
            };
            let (known_as, count, bytes) = &mut rest[index];
            *known_as = name;
            *count = count.wrapping_sub(1);
            *bytes = bytes.wrapping_sub(block.layout.size() as u64);
        }
        rest.retain(|&(_, count, bytes)| (count, bytes) != (0, 0));
        rest.into_iter().map(|(name, ..)| name).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{HEAP, walk};
    use crate::malloc::{KBox, MallocType};

    #[test]
    fn a_wrong_count_is_found() {
        let _block = KBox::new(MallocType::new("test"), 0_u64).unwrap();
        assert_eq!(walk(), []);
        HEAP.lock().types.get_mut("test").unwrap().usage.bytes += 1;
        let found = Vec::from_iter(walk().into_iter().map(|it| it.message));
        assert_eq!(
            found,
            ["the counts of test disagree with its live allocations"]
        );
    }
}
