use rstest::rstest;

use super::*;
use crate::SyncOp;

const PREREAD: SyncOp = SyncOp::PREREAD;
const POSTREAD: SyncOp = SyncOp::POSTREAD;
const PREWRITE: SyncOp = SyncOp::PREWRITE;
const POSTWRITE: SyncOp = SyncOp::POSTWRITE;

fn loaded(bus: &Bus, buffer: Buffer, access: Access) -> (Map, u64) {
    let mut map = bus.map(Limits::NONE);
    let address = load(&mut map, &[buffer], access).unwrap()[0].address;
    (map, address)
}

fn buffer() -> Buffer {
    Buffer::new(Source::Zone, &[0; 64])
}

#[rstest]
#[case::sending(Access::Read, &[PREWRITE, PREWRITE, POSTWRITE], &[])]
#[case::receiving_twice(Access::ReadWrite, &[PREREAD, POSTREAD, PREREAD, PREREAD, POSTREAD], &[])]
#[case::both_posts(Access::ReadWrite, &[PREREAD, POSTREAD | POSTWRITE], &[])]
#[case::unknown_bit(Access::Read, &[SyncOp::from_bits_retain(20)], &["dma/bad-sync"])]
#[case::pre_and_post(Access::ReadWrite, &[PREREAD | POSTREAD], &["dma/bad-sync"])]
#[case::neither(Access::ReadWrite, &[SyncOp::empty()], &["dma/bad-sync"])]
#[case::wrong_direction(Access::Read, &[PREREAD], &["dma/bad-sync"])]
#[case::no_preread(Access::ReadWrite, &[PREWRITE, POSTREAD], &["dma/missing-sync"])]
#[case::no_prewrite(Access::Read, &[POSTWRITE], &["dma/missing-sync"])]
fn syncs_are_judged(
    bus: Bus,
    #[case] access: Access,
    #[case] syncs: &[SyncOp],
    #[case] expected: &[&str],
) {
    let (mut map, _) = loaded(&bus, buffer(), access);
    syncs.iter().for_each(|&op| map.sync(op));
    assert_eq!(reported(), expected);
}

#[rstest]
fn a_map_is_synced_only_while_loaded_and_destroyed_only_while_not(bus: Bus) {
    bus.map(Limits::NONE).sync(PREREAD);
    drop(loaded(&bus, buffer(), Access::Read));
    assert_eq!(
        reported(),
        ["dma/sync-unloaded", "dma/destroyed-while-loaded"]
    );
    bus.assert_all_returned();
}

#[rstest]
#[case::still_owned(PREREAD, |_: &mut Map| (), &["dma/overlap"])]
#[case::taken_back(PREREAD, |map: &mut Map| map.sync(POSTREAD), &[])]
#[case::unloaded(PREREAD, Map::unload, &[])]
#[case::only_read(PREWRITE, |_: &mut Map| (), &[])]
fn memory_that_the_device_may_write_has_one_map(
    bus: Bus,
    #[case] first_sync: SyncOp,
    #[case] then: fn(&mut Map),
    #[case] expected: &[&str],
    #[values(0, 63)] skip: usize,
) {
    let buffer = buffer();
    let (mut first, _) = loaded(&bus, buffer, Access::ReadWrite);
    let (mut second, _) = loaded(&bus, buffer.skip(skip), Access::Read);
    first.sync(first_sync);
    then(&mut first);
    second.sync(PREWRITE);
    assert_eq!(reported(), expected);
}

#[rstest]
fn a_late_write_hits_no_new_owner_and_the_walk_finds_it_once(bus: Bus) {
    let (mut map, address) = loaded(&bus, buffer(), Access::ReadWrite);
    assert!(bus.device.write(address, b"in time"));
    map.unload();
    assert_eq!(bus.domain.walk(), []);
    let later = Vec::from_iter((0..128).map(|_| loaded(&bus, buffer(), Access::ReadWrite)));
    assert!(later[..32].iter().all(|(_, other)| *other != address));

    let (mut map, address) = later.into_iter().next().unwrap();
    map.unload();
    assert!(bus.device.write(address, b"too late"));
    let [found] = &bus.domain.walk()[..] else {
        panic!("not one finding")
    };
    assert_eq!(found.check, "dma/late-write");
    assert!(found.message.contains(&format!("{address:#x}")));
    assert_eq!(bus.domain.walk(), []);
}

#[rstest]
fn the_walk_finds_a_bounce_buffer_that_was_given_back_twice(bus: Bus) {
    let mut pools = bus.domain.bounce.lock();
    let [lent, _still_lent] =
        [(); 2].map(|()| pools.take(&bus.domain.iommu, 64, &Limits::NONE).unwrap());
    pools.give_back_twice(lent);
    drop(pools);
    let found = bus.domain.walk();
    assert!(
        found.iter().any(|found| found.check == "dma/bookkeeping"),
        "{found:?}"
    );
}

/// What the CPU does between two syncs.
type Use = fn(&Map, Buffer);
const WRITES: Use = |_, buffer| buffer.spoil(63);
const LOOKS: Use = |map, _| map.touch();

#[rstest]
#[case::write_while_receiving(PREREAD, WRITES, &[POSTREAD], &["dma/cpu-access"])]
#[case::look_while_receiving(PREREAD, LOOKS, &[POSTREAD], &["dma/cpu-access"])]
#[case::look_instead_of_sync(PREREAD, LOOKS, &[], &["dma/missing-sync"])]
#[case::write_while_sending(PREWRITE, WRITES, &[POSTWRITE], &["dma/cpu-access"])]
#[case::look_while_sending(PREWRITE, LOOKS, &[POSTWRITE], &[])]
#[case::synced_again(PREWRITE, WRITES, &[PREWRITE, POSTWRITE], &[])]
#[case::command_and_answer(PREREAD, WRITES, &[PREWRITE, POSTREAD], &[])]
#[case::cleared_after_a_stop(PREREAD, WRITES, &[], &[])]
fn the_cpu_leaves_alone_what_the_device_owns(
    bus: Bus,
    #[case] first: SyncOp,
    #[case] uses: Use,
    #[case] later: &[SyncOp],
    #[case] expected: &[&str],
) {
    let buffer = buffer();
    let (mut map, _) = loaded(&bus, buffer, Access::ReadWrite);
    map.sync(first);
    uses(&map, buffer);
    later.iter().for_each(|&op| map.sync(op));
    map.unload();
    assert_eq!(reported(), expected);
}

#[rstest]
fn a_frame_that_had_no_postread_is_found_only_if_it_is_passed_up(
    bus: Bus,
    #[values(false, true)] is_synced: bool,
) {
    let buffer = buffer();
    let (mut map, address) = loaded(&bus, buffer, Access::ReadWrite);
    map.sync(PREREAD);
    assert!(bus.device.write(address, b"a frame"));
    if is_synced {
        map.sync(POSTREAD);
    }
    map.unload();
    assert!(reported().is_empty());
    crate::check_received(&buffer.bytes());
    assert_eq!(
        reported(),
        Vec::from_iter((!is_synced).then_some("dma/missing-sync"))
    );
}

#[rstest]
fn a_write_past_a_buffers_end_is_found_at_the_unload(bus: Bus, #[values(64, 65)] len: usize) {
    let (mut map, address) = loaded(&bus, buffer(), Access::ReadWrite);
    assert!(bus.device.write(address, &vec![1; len]));
    map.unload();
    assert_eq!(
        reported(),
        Vec::from_iter((len > 64).then_some("dma/buffer-overrun"))
    );
}

#[rstest]
#[case::after_its_post(&[PREREAD, POSTREAD], &[], &[])]
#[case::before_its_post(&[PREWRITE], &[POSTWRITE], &["dma/freed-while-loaded"])]
#[case::then_copied(&[PREREAD], &[POSTREAD], &["dma/freed-while-loaded", "memory/use-after-free"])]
fn a_loaded_buffer_is_freed(
    bus: Bus,
    #[values(Source::Zone, Source::Heap)] source: Source,
    #[case] before: &[SyncOp],
    #[case] after: &[SyncOp],
    #[case] expected: &[&str],
) {
    let start = allocate(source);
    let buffer = Buffer(NonNull::slice_from_raw_parts(start, 64)).skip(2);
    let (mut map, _) = loaded(&bus, buffer, Access::ReadWrite);
    before.iter().for_each(|&op| map.sync(op));
    free(source, start);
    after.iter().for_each(|&op| map.sync(op));
    map.unload();
    assert_eq!((reported(), malloc::walk()), (expected.to_vec(), vec![]));
}

static SMALL: Zone = Zone::new("small", 64);

fn allocate(source: Source) -> NonNull<u8> {
    match source {
        Source::Zone => SMALL.allocate().unwrap(),
        Source::Heap => M_TEST
            .allocate(std::alloc::Layout::new::<[u8; 64]>())
            .unwrap(),
    }
}

fn free(source: Source, memory: NonNull<u8>) {
    // SAFETY: only the checks under test come near it again.
    unsafe {
        match source {
            Source::Zone => SMALL.free(memory),
            Source::Heap => M_TEST.free(memory),
        }
    }
}

#[rstest]
fn a_driver_loads_only_live_memory(bus: Bus, #[values(Source::Zone, Source::Heap)] source: Source) {
    let map = bus.map(Limits::NONE);
    let judge = |start: *const u8, len| (map.check_load(start, len).is_ok(), reported());
    let (live, freed, on_stack) = (allocate(source).as_ptr(), allocate(source), [0; 8]);
    free(source, freed);
    assert_eq!(judge(live.wrapping_add(4), 60), (true, vec![]));
    assert_eq!(
        judge(live.wrapping_add(4), 61),
        (false, vec!["dma/bad-load"])
    );
    assert_eq!(
        judge(freed.as_ptr(), 1),
        (false, vec!["memory/use-after-free"])
    );
    assert_eq!(judge(std::ptr::null(), 1), (false, vec!["dma/bad-load"]));
    assert_eq!(judge(live, 0), (true, vec!["dma/unfit-memory"]));
    assert_eq!(
        judge(on_stack.as_ptr(), 8),
        (true, vec!["dma/unfit-memory"])
    );
    assert_eq!(
        judge(b"constant".as_ptr(), 8),
        (true, vec!["dma/unfit-memory"])
    );

    let (map, _) = loaded(&bus, buffer(), Access::Read);
    assert_eq!(
        (map.check_load(live, 1), reported()),
        (Err(Errno::EBUSY), vec!["dma/bad-load"])
    );
}

#[rstest]
fn a_map_goes_with_its_own_tag(bus: Bus) {
    let [own, twin] = [(); 2].map(|()| bus.tag(Limits::NONE));
    let map = Map::new(&own).unwrap();
    map.check_tag(&own);
    assert!(reported().is_empty());
    map.check_tag(&twin);
    assert_eq!(reported(), ["dma/wrong-tag"]);
}
