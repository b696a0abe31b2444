use rstest::rstest;

use super::*;

const NONE: Limits = Limits::NONE;

#[rstest]
fn a_ring_starts_zeroed_and_is_reachable_until_it_is_freed(bus: Bus) {
    let mut addresses = std::collections::BTreeSet::new();
    for _ in 0..3 {
        let ring = bus.ring(NONE, 5000).unwrap();
        let address = ring.bus_address();
        assert!(address > u32::MAX.into() && addresses.insert(address));
        assert_eq!(M_TEST.usage().bytes, 8192);
        assert_eq!(bus.device.read(address, 5000), Some(vec![0; 5000]));
        assert!(bus.device.write(address, &[9; 5000]));
        // SAFETY: the ring is alive.
        assert_eq!(unsafe { ring.memory().read() }, 9);
        drop(ring);
        assert!(!bus.device.write(address, &[9]));
    }
    bus.assert_all_returned();
}

#[rstest]
fn rings_obey_their_placement_while_addresses_go_round(
    bus: Bus,
    #[values(1, 16384)] alignment: u64,
) {
    let limits = Limits {
        alignment,
        boundary: 32768,
        low_address: (1 << 20) - 1,
        ..NONE
    };
    let mut live = std::collections::VecDeque::new();
    for pages in (1..=7).cycle().take(200) {
        let ring = bus.ring(limits, pages * 4096).unwrap();
        let (first, last) = (
            ring.bus_address(),
            ring.bus_address() + ring.size() as u64 - 1,
        );
        assert!(first % alignment == 0 && first / 32768 == last / 32768 && last < 1 << 20);
        assert!(!bus.device.write(first - 1, &[1]) && !bus.device.write(last + 1, &[1]));
        live.push_front(ring);
        live.truncate(5);
    }
}

#[rstest]
#[case::empty(NONE, 0, Errno::EINVAL)]
#[case::too_large(Limits { max_size: 100, ..NONE }, 101, Errno::EINVAL)]
#[case::two_segments(Limits { max_segment_size: 100, ..NONE }, 101, Errno::EINVAL)]
#[case::across_a_boundary(Limits { boundary: 64, ..NONE }, 65, Errno::EINVAL)]
#[case::no_addresses(Limits { low_address: 8191, ..NONE }, 4097, Errno::ENOMEM)]
#[case::no_memory(NONE, usize::MAX / 2, Errno::ENOMEM)]
fn an_impossible_ring_is_refused(
    bus: Bus,
    #[case] limits: Limits,
    #[case] size: usize,
    #[case] errno: Errno,
) {
    assert_eq!(bus.ring(limits, size).err(), Some(errno));
    bus.assert_all_returned();
}

#[rstest]
#[case::overrun(false, |ring| ring + 4096, "dma/ring-overrun", "wrote past the end of the ring")]
#[case::freed(true, |ring| ring + 16, "dma/freed-while-owned", "after it was freed")]
#[case::truncated(false, |ring| (ring + 16) & 0xffff_ffff, "dma/truncated-address", "cut to 32 bits")]
#[case::wild(false, |ring| ring + 8192, "dma/iommu-fault", "in no ring")]
fn a_fault_is_explained(
    bus: Bus,
    #[case] freed: bool,
    #[case] aim: fn(u64) -> u64,
    #[case] check: &str,
    #[case] words: &str,
) {
    let ring = bus.ring(NONE, 4096).unwrap();
    let iova = aim(ring.bus_address());
    let _kept = (!freed).then_some(ring);
    assert!(!bus.device.write(iova, &[1]));
    bus.domain.report_fault(iova, Some(true));
    let explained = only_report();
    assert_eq!(explained.check, check);
    assert!(explained.message.contains(words), "{}", explained.message);
    let cites = |label| explained.places.iter().any(|place| place.0 == label);
    assert_eq!(cites("freed here"), freed);
    assert_eq!(
        cites("handed to the device here"),
        check != "dma/iommu-fault"
    );
}

#[rstest]
#[case::all(64, 39)]
#[case::narrow(36, 36)]
#[case::one_region(33, 33)]
#[case::none(32, 31)]
fn high_addresses_use_all_the_bits_that_both_sides_have(
    bus: Bus,
    #[case] declared: u32,
    #[case] used: u32,
) {
    bus.domain.place_high(true);
    let limits = Limits {
        low_address: u64::MAX >> (64 - declared),
        ..NONE
    };
    let rings = [(); 20].map(|()| bus.ring(limits, 4096).unwrap());
    let addresses = rings.each_ref().map(|ring| ring.bus_address());
    for [earlier, later] in addresses.array_windows() {
        assert_eq!(later.ilog2() + 1, used);
        assert_eq!(later >> 31 & 1 == 1, declared > 32);
        assert_eq!(earlier >> 32 != later >> 32, declared > 33);
        assert!((*earlier as u32) < *later as u32);
    }
}

#[rstest]
fn the_walk_finds_a_write_after_a_rings_end_once(bus: Bus, #[values(1024, 4095)] at: u64) {
    let ring = bus.ring(NONE, 1024).unwrap();
    assert!(bus.device.write(ring.bus_address(), &[1; 1024]));
    assert_eq!(bus.domain.walk(), []);
    assert!(bus.device.write(ring.bus_address() + at, &[1]));
    let [found] = &bus.domain.walk()[..] else {
        panic!("not one finding")
    };
    assert_eq!(found.check, "dma/ring-overrun");
    assert!(found.message.starts_with(&format!("byte {at} of the ring")));
    assert_eq!(bus.domain.walk(), []);
}

#[rstest]
#[case::apart(&[(0, 1), (1, 5), (9, 10)], true)]
#[case::overlapping(&[(0, 2), (1, 5)], false)]
#[case::empty(&[(3, 3)], false)]
fn runs_must_be_disjoint(#[case] runs: &[(u32, u32)], #[case] disjoint: bool) {
    assert_eq!(crate::walk::are_disjoint(runs.iter().copied()), disjoint);
}
