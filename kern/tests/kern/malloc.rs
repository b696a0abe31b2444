use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use kern::census::{self, Usage};
use kern::log::{self, Level, TRACE_PARAMETERS, TraceClass};
use kern::malloc::{self, KBox, KVec, MAX_ALLOCATION, MallocType, ModuleType};
use kern::pages::{ARENA_SIZE, Pages};
use kern::{Errno, fail_point};
use rstest::rstest;

use crate::reported;

const M_TEST: MallocType = MallocType::new("test");

fn bytes(size: usize) -> Layout {
    Layout::from_size_align(size, 1).unwrap()
}

fn usage(count: u64, bytes: u64, requests: u64) -> Usage {
    Usage {
        count,
        bytes,
        requests,
    }
}

#[rstest]
fn blocks_are_aligned_and_counted_to_the_byte(
    #[values(0, 1, 70_001)] size: usize,
    #[values(1, 4096)] align: usize,
) {
    let memory = M_TEST
        .allocate(Layout::from_size_align(size, align).unwrap())
        .unwrap();
    assert_eq!(memory.addr().get() % align, 0);
    assert_eq!(M_TEST.usage(), usage(1, size as u64, 1));
    // SAFETY: the block is this long, and is not used again.
    unsafe {
        memory.write_bytes(0, size);
        M_TEST.free(memory);
    }
    assert_eq!((M_TEST.usage(), reported()), (usage(0, 0, 1), vec![]));
}

#[test]
fn wild_sizes_fail_and_are_not_counted() {
    assert_eq!(
        M_TEST.allocate(bytes(MAX_ALLOCATION + 1)),
        Err(Errno::ENOMEM)
    );
    assert!(KVec::<u64>::with_capacity(M_TEST, usize::MAX).is_err());
    assert!(Pages::new(M_TEST, ARENA_SIZE + 1).is_err());
    assert_eq!(M_TEST.usage(), usage(0, 0, 0));
}

#[test]
fn the_census_groups_what_is_new_and_still_held() {
    let _old = KBox::new(M_TEST, 0_u8).unwrap();
    let since = census::next_serial();
    let mut blocks = Vec::from_iter((0..3).map(|_| KBox::new(M_TEST, 0_u32).unwrap()));
    blocks.pop();
    let [held] = &census::held_since(since)[..] else {
        panic!("not one group")
    };
    assert_eq!((&*held.name, held.count, held.bytes), ("test", 2, 8));
}

#[test]
fn a_vector_that_fails_halfway_drops_its_items() {
    let item = Arc::new(());
    let make = |index| (index < 3).then(|| item.clone()).ok_or(Errno::EIO);
    assert_eq!(KVec::from_fn(M_TEST, 5, make).err(), Some(Errno::EIO));
    assert_eq!((Arc::strong_count(&item), M_TEST.usage().count), (1, 0));
}

#[test]
fn only_the_chosen_allocation_fails() {
    let four = || [(); 4].map(|()| KBox::new(M_TEST, 0).is_ok());
    assert_eq!(
        fail_point::fail_nth(3, four),
        ([true, true, false, true], true)
    );
    assert_eq!(fail_point::fail_nth(5, four), ([true; 4], false));
    assert_eq!(four(), [true; 4]);
}

#[test]
fn pages_are_whole_and_come_back() {
    let pages = Pages::new(M_TEST, 4097).unwrap();
    let start = pages.start();
    assert_eq!((start.addr().get() % 4096, M_TEST.usage().bytes), (0, 8192));
    drop(pages);
    assert_eq!(Pages::new(M_TEST, 8192).unwrap().start(), start);
    assert_eq!(M_TEST.usage(), usage(0, 0, 2));
}

#[test]
fn invalid_frees_are_reported_and_change_nothing() {
    let (block, pages) = (
        M_TEST.allocate(bytes(8)).unwrap(),
        Pages::new(M_TEST, 1).unwrap(),
    );
    // SAFETY: only the third call frees anything, and nothing is read or written.
    unsafe {
        M_TEST.free(block.add(1));
        M_TEST.free(pages.start());
        assert_eq!(reported(), ["memory/invalid-free", "memory/wrong-type"]);
        MallocType::new("other").free(block);
        M_TEST.free(block);
    }
    assert_eq!(reported(), ["memory/wrong-type", "memory/invalid-free"]);
    assert_eq!(
        (M_TEST.usage(), malloc::walk()),
        (usage(1, 4096, 2), vec![])
    );
}

#[cfg(feature = "diag")]
#[rstest]
#[case(10, "overrun: its redzone is damaged up to byte 1 past the end")]
#[case(25, "overrun: its redzone is damaged up to byte 16 past the end")]
#[case(-1, "underrun: its redzone is damaged up to byte 1 before the start")]
#[case(-16, "underrun: its redzone is damaged up to byte 16 before the start")]
fn a_damaged_redzone_is_reported_once(
    #[case] offset: isize,
    #[case] damage: &str,
    #[values(false, true)] walks: bool,
) {
    let block = M_TEST.allocate(bytes(10)).unwrap();
    // SAFETY: the redzones are part of the allocation.
    unsafe { block.offset(offset).write(0) };
    let by_walk = if walks { malloc::walk() } else { Vec::new() };
    // SAFETY: it is not used again.
    unsafe { M_TEST.free(block) };
    let by_free = kern::violation::take();
    assert_eq!(
        (by_walk.len(), by_free.len()),
        (walks.into(), (!walks).into())
    );
    let found = &[by_walk, by_free].concat()[0];
    assert_eq!(found.check, "memory/overflow");
    assert_eq!(
        found.message,
        format!("a 10-byte block of type test was {damage}")
    );
}

#[rstest]
#[case(0, "a 10-byte block of type test is freed, and was freed before", &["first freed here", "freed again here", "allocated here"])]
#[case(3, "memory freed as type test starts 3 bytes into a 10-byte block of type test", &["freed here", "first freed here", "allocated here"])]
fn a_bad_free_tells_the_blocks_story(
    #[case] offset: usize,
    #[case] message: &str,
    #[case] labels: &[&str],
) {
    let block = M_TEST.allocate(bytes(10)).unwrap();
    // SAFETY: nothing is read or written.
    unsafe {
        M_TEST.free(block);
        M_TEST.free(NonNull::new(block.as_ptr().wrapping_add(offset)).unwrap());
    }
    let [found] = kern::violation::take().try_into().unwrap();
    assert_eq!(
        (found.check, &*found.message),
        ("memory/invalid-free", message)
    );
    assert_eq!(Vec::from_iter(found.places.iter().map(|it| it.0)), labels);
}

#[cfg(feature = "diag")]
#[rstest]
#[case::by_a_walk(|| malloc::walk().into_iter().for_each(kern::Violation::report))]
#[case::at_an_unload(|| drop(ModuleType::new("em")))]
#[case::when_its_turn_comes(|| (0..4096).for_each(|_| drop(KBox::new(M_TEST, 0))))]
#[case::when_room_is_short(|| drop(KVec::<u8>::with_capacity(M_TEST, 4 << 20)))]
fn a_write_after_free_is_found_once(#[case] notice: fn()) {
    let block = M_TEST.allocate(bytes(10)).unwrap();
    // SAFETY: the quarantine keeps the memory allocated.
    unsafe {
        M_TEST.free(block);
        block.add(9).write(0);
    }
    notice();
    let [found] = kern::violation::take().try_into().unwrap();
    assert_eq!(
        found.message,
        "byte 9 of a 10-byte block of type test was written after it was freed"
    );
    drop(ModuleType::new("em"));
    assert!(reported().is_empty());
}

/// Whether a byte can be read. The kernel does the reading, so that no signal comes.
#[cfg(feature = "diag")]
fn is_readable(address: usize) -> bool {
    let (_reader, writer) = std::io::pipe().unwrap();
    let fd = std::os::fd::AsRawFd::as_raw_fd(&writer);
    // SAFETY: a bad address is an error.
    unsafe { libc::write(fd, std::ptr::with_exposed_provenance(address), 1) == 1 }
}

#[cfg(feature = "diag")]
#[rstest]
#[case(
    100,
    false,
    100,
    "memory/overflow",
    "byte 1 past the end of a 100-byte block of type em is read"
)]
#[case(4096, false, -2, "memory/overflow", "byte 2 before the start of a 4096-byte block of type em is read")]
#[case(
    5000,
    true,
    7,
    "memory/use-after-free",
    "byte 7 of a 5000-byte block of type em is read after it was freed"
)]
fn a_modules_block_has_guard_pages(
    #[case] size: usize,
    #[case] is_freed: bool,
    #[case] offset: isize,
    #[case] check: &str,
    #[case] message: &str,
) {
    let module = ModuleType::new("em");
    let [_, block, _] = [16, size, 16].map(|size| module.kind().allocate(bytes(size)).unwrap());
    let start = block.expose_provenance().get();
    assert!(is_readable(start) && is_readable(start + size - 1));
    if is_freed {
        // SAFETY: only the kernel tries it again.
        unsafe { module.kind().free(block) };
    }
    let address = start.wrapping_add_signed(offset);
    assert!(!is_readable(address) && malloc::is_guarded(address));
    let found = malloc::explain_fault(address, false, kern::Backtrace::capture());
    assert_eq!((found.check, &*found.message), (check, message));
    assert_eq!(found.places.len(), 2 + usize::from(is_freed));
}

#[cfg(feature = "diag")]
#[test]
fn guarded_pages_fault_past_their_end_and_until_an_unload() {
    let explain = |address| {
        assert!(!is_readable(address) && malloc::is_guarded(address));
        malloc::explain_fault(address, true, kern::Backtrace::capture()).check
    };
    // Its third page will be the guard of the next.
    drop(Pages::guarded(M_TEST, 3 * 4096));
    drop(ModuleType::new("em"));
    let pages = Pages::guarded(M_TEST, 2 * 4096).unwrap();
    let start = pages.start().expose_provenance().get();
    assert!(is_readable(start + 8191));
    assert_eq!(explain(start + 8192), "memory/overflow");
    drop(pages);
    assert_eq!(explain(start), "memory/use-after-free");
    drop(ModuleType::new("em"));
    assert!(is_readable(start) && is_readable(start + 8192));
}

#[cfg(feature = "diag")]
#[test]
fn guard_pages_go_round_past_live_blocks_and_give_way_to_redzones() {
    let mut kept = Vec::new();
    for _ in 0..6 {
        let module = ModuleType::new("em");
        let blocks = Vec::from_iter((0..2049).map(|nth| KBox::new(*module.kind(), nth).unwrap()));
        let is_guarded = |it: &&KBox<i32>| malloc::is_guarded(std::ptr::from_ref(&***it).addr());
        assert_eq!(blocks.iter().filter(is_guarded).count(), 2048);
        kept.extend(blocks.into_iter().nth(7));
    }
    assert!(kept.iter().all(|it| **it == 7) && reported().is_empty());
}

struct Lines(Mutex<Vec<String>>);

impl log::Sink for Lines {
    fn line(&self, _: Level, text: &str) {
        self.0.lock().unwrap().push(text.into());
    }

    fn event(&self, _: TraceClass, _: &str, _: [u64; TRACE_PARAMETERS]) {}
}

#[test]
fn an_unload_warns_of_its_own_leaks_only() {
    static LOG: Lines = Lines(Mutex::new(Vec::new()));
    log::set_sink(&LOG);
    for leaks in [&[100, 28][..], &[], &[7]] {
        let module = ModuleType::new("em");
        drop(KBox::new(*module.kind(), 0).unwrap());
        for &size in leaks {
            module.kind().allocate(bytes(size)).unwrap();
        }
    }
    assert_eq!(
        *LOG.0.lock().unwrap(),
        [
            "Warning: memory type em leaked memory on destroy (2 allocations, 128 bytes leaked).",
            "Warning: memory type em leaked memory on destroy (1 allocations, 7 bytes leaked)."
        ]
    );
}
