use std::collections::BTreeSet;
use std::ptr::NonNull;

use kern::pages::SLAB_SIZE;
use kern::zone::{self, Zone};
use kern::{Origin, census, malloc, violation};

use crate::reported;

static ZONE: Zone = Zone::new("test", 2048);

#[test]
fn items_are_distinct_aligned_and_counted_across_slabs() {
    let count = 2 * SLAB_SIZE / 2048 + 1;
    let (items, line) = (
        BTreeSet::from_iter((0..count).map(|_| ZONE.allocate().unwrap())),
        line!(),
    );
    assert_eq!(items.len(), count);
    assert!(items.iter().all(|item| item.addr().get() % 2048 == 0));
    assert_eq!(zone::usage()["test"].bytes, count as u64 * 2048);
    let [held] = &census::held_since(0)[..] else {
        panic!("not one site")
    };
    assert_eq!(held.count, count as u64);
    assert!(
        matches!(&held.origin, Origin::Line { file, line: at } if file == file!() && at.abs_diff(line) <= 1)
    );
    assert_eq!(malloc::walk(), []);

    // SAFETY: they are not used again.
    items
        .into_iter()
        .for_each(|item| unsafe { ZONE.free(item) });
    assert_eq!(
        (ZONE.usage().count, malloc::walk(), reported()),
        (0, vec![], vec![])
    );
}

#[test]
fn invalid_frees_are_reported_and_change_nothing() {
    static OTHER: Zone = Zone::new("other", 2048);
    let [live, freed, foreign] = [&ZONE, &ZONE, &OTHER].map(|zone| zone.allocate().unwrap());
    // SAFETY: only the first call frees anything, and nothing is read or written.
    unsafe {
        ZONE.free(freed);
        for wrong in [
            freed,
            freed.add(2048),
            live.add(8),
            foreign,
            NonNull::dangling(),
        ] {
            ZONE.free(wrong);
        }
    }
    let [invalid, wrong] = ["memory/invalid-free", "memory/wrong-type"];
    assert_eq!(reported(), [invalid, invalid, invalid, wrong, invalid]);
    assert_eq!([ZONE.usage().count, OTHER.usage().count], [1, 1]);
}

#[test]
fn a_second_free_cites_the_first_and_the_allocation() {
    let (item, line) = (ZONE.allocate().unwrap(), line!());
    // SAFETY: nothing is read or written.
    unsafe { ZONE.free(item) };
    // SAFETY: as above.
    unsafe { ZONE.free(item) };
    let [found] = violation::take().try_into().unwrap();
    let lines = found.places.iter().map(|(label, origin)| match origin {
        Origin::Line { line: at, .. } => (*label, at - line),
        Origin::Calls(_) => panic!("no image is known"),
    });
    assert_eq!(
        Vec::from_iter(lines),
        [
            ("first freed here", 2),
            ("freed again here", 4),
            ("allocated here", 0)
        ]
    );
}

#[cfg(feature = "diag")]
#[rstest::rstest]
fn a_write_after_free_hits_no_new_owner_and_is_found_once(#[values(false, true)] walks: bool) {
    let item = ZONE.allocate().unwrap();
    // SAFETY: a zone's memory stays mapped, and has no other user yet.
    unsafe {
        ZONE.free(item);
        item.add(2047).write(0);
    }
    let mut found = if walks { malloc::walk() } else { Vec::new() };
    let others = std::iter::repeat_with(|| ZONE.allocate().unwrap()).take_while(|&it| it != item);
    // SAFETY: they are not used.
    assert_eq!(others.map(|other| unsafe { ZONE.free(other) }).count(), 64);
    found.extend(violation::take());
    let [found] = found.try_into().unwrap();
    assert_eq!(
        found.message,
        "byte 2047 of an item of zone test was written after it was freed"
    );
    assert_eq!(found.places.len(), 2);
}
