//! Maps that are loaded with a ring's memory, as a C driver's are.

use rstest::rstest;

use super::*;

const TWO_PAGES: Limits = Limits {
    max_size: 8192,
    max_segment_size: 4096,
    ..BELOW_4_GIB
};

fn load_part(map: &mut Map, memory: NonNull<u8>, from: usize, len: usize) -> Option<Vec<Segment>> {
    let mut segments = Vec::new();
    let start = memory.map_addr(|start| start.saturating_add(from));
    let loaded = map.load_shared(NonNull::slice_from_raw_parts(start, len), &mut segments)?;
    assert_eq!(loaded, Ok(()));
    Some(segments)
}

#[rstest]
fn any_map_reaches_a_ring_without_a_copy(bus: Bus) {
    let tag = bus.tag(TWO_PAGES);
    let mut own = Map::with_memory(&tag, M_TEST, "the ring").unwrap();
    let (memory, mut other) = (own.memory().unwrap(), Map::new(&tag).unwrap());
    let whole = load_part(&mut own, memory, 0, 8192).unwrap();
    assert_eq!(Vec::from_iter(whole.iter().map(|it| it.len)), [4096; 2]);
    let part = load_part(&mut other, memory, 100, 3).unwrap();
    bus.scatter(&part, b"abc");
    assert_eq!(&bus.gather(&whole)[100..103], b"abc");
    assert_eq!(load_part(&mut other, memory, 8190, 3), None);
    assert_eq!(bus.domain.survey(), [(TWO_PAGES, 1)]);
    drop((own, other, tag));
    assert!(reported().is_empty());
    bus.assert_all_returned();
}

#[cfg(feature = "diag")]
#[rstest]
#[case::synced(crate::SyncOp::PREWRITE, None)]
#[case::wrong_direction(crate::SyncOp::PREREAD, Some("dma/missing-sync"))]
fn a_descriptor_is_synced_before_its_doorbell(
    bus: Bus,
    #[case] op: crate::SyncOp,
    #[case] check: Option<&str>,
) {
    let mut map = Map::with_memory(&bus.tag(TWO_PAGES), M_TEST, "the ring").unwrap();
    let memory = map.memory().unwrap();
    let base = load_part(&mut map, memory, 0, 8192).unwrap()[0].address;
    assert!(bus.device.write(base + 31, &[1]));
    map.sync(op);
    let post = |at| {
        bus.domain
            .check_posted(at..at + 16, Segment::default(), false)
    };
    assert_eq!(post(base), None);
    assert_eq!(post(base + 16).map(|it| it.check), check);
}
