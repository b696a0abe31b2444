// Two tests overwrite a buffer that LRO holds, as a driver with a stale pointer would.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use etherparse::{IpHeaders, TcpOptionElement};
use kern::{Errno, fail_point, sysctl, violation};
use net::lro::{FLOWS, Lro, MAX_SLOTS};
use net::{CLUSTER_SIZE, Checksums, Ifnet, Mbuf};
use rstest::{fixture, rstest};

use crate::buffers_in_use;
use crate::segments::Segment;

struct Rig {
    lro: Lro,
    above: Receiver<Mbuf>,
}

#[fixture]
fn rig() -> Rig {
    sysctl::set("debug.check.lro", Some(3)).unwrap();
    let (input, above) = channel();
    let ifnet = Ifnet::new("test0".into(), Arc::new(move |it| input.send(it).unwrap()));
    let lro = Lro::new(ifnet.unwrap(), 4).unwrap();
    Rig { lro, above }
}

impl Rig {
    fn offer(&mut self, frame: &[u8], fragment: usize) {
        self.lro
            .receive(Mbuf::from_fragments(frame, fragment).unwrap());
    }

    fn flush(&mut self) -> Vec<Mbuf> {
        self.lro.flush();
        assert_eq!(violation::take(), []);
        self.above.try_iter().collect()
    }

    fn pass(&mut self, frames: &[Vec<u8>]) -> Vec<Vec<u8>> {
        frames
            .iter()
            .for_each(|frame| self.offer(frame, CLUSTER_SIZE));
        self.flush().iter().map(Mbuf::to_vec).collect()
    }
}

fn data(ipv6: bool, sequence: u32, len: usize) -> Vec<u8> {
    Segment::data(ipv6, 1, sequence, len).frame()
}

#[rstest]
fn a_run_becomes_the_segment_that_a_sender_would_have_built(
    mut rig: Rig,
    #[values(false, true)] ipv6: bool,
    #[values(CLUSTER_SIZE, 75, 101)] fragment: usize,
) {
    let start = u32::MAX - 1000;
    for (offset, len) in [(0, 701), (701, 1), (702, 1400)] {
        rig.offer(&data(ipv6, start.wrapping_add(offset), len), fragment);
    }
    let [packet] = &rig.flush()[..] else {
        panic!("not one packet")
    };
    assert_eq!(packet.to_vec(), data(ipv6, start, 2102));
    assert_eq!(packet.header().merged_segments, 3);
    assert!(packet.header().checksums.contains(Checksums::L4_GOOD));
}

#[rstest]
fn padding_is_not_data(mut rig: Rig) {
    let padded = |sequence| [data(false, sequence, 2), vec![0xee; 4]].concat();
    assert_eq!(rig.pass(&[0, 2, 4].map(padded)), [data(false, 0, 6)]);
    assert_eq!(rig.pass(&[padded(6)]), [padded(6)]);
}

#[rstest]
fn a_push_joins_a_run_and_ends_it(mut rig: Rig) {
    let pushed = |sequence, len| {
        let mut segment = Segment::data(false, 1, sequence, len);
        segment.tcp.psh = true;
        segment.frame()
    };
    let frames = [
        data(false, 0, 10),
        pushed(10, 10),
        pushed(20, 10),
        data(false, 30, 10),
    ];
    assert_eq!(
        rig.pass(&frames),
        [pushed(0, 20), pushed(20, 10), data(false, 30, 10)]
    );
}

#[rstest]
#[case::gap(|it: &mut Segment| it.tcp.sequence_number += 1)]
#[case::overlap(|it: &mut Segment| it.tcp.sequence_number -= 1)]
#[case::bare_ack(|it: &mut Segment| it.payload.clear())]
#[case::new_ack(|it: &mut Segment| it.tcp.acknowledgment_number += 1)]
#[case::new_window(|it: &mut Segment| it.tcp.window_size += 1)]
#[case::fin(|it: &mut Segment| it.tcp.fin = true)]
#[case::reset(|it: &mut Segment| it.tcp.rst = true)]
#[case::urgent(|it: &mut Segment| it.tcp.urg = true)]
#[case::congestion_echo(|it: &mut Segment| it.tcp.ece = true)]
#[case::option(|it: &mut Segment| it.tcp.set_options(&[TcpOptionElement::Timestamp(1, 2)]).unwrap())]
#[case::hop_limit(|it: &mut Segment| match &mut it.ip {
    IpHeaders::Ipv4(ip, _) => ip.time_to_live -= 1,
    IpHeaders::Ipv6(ip, _) => ip.hop_limit -= 1,
})]
#[case::congestion_mark(|it: &mut Segment| match &mut it.ip {
    IpHeaders::Ipv4(ip, _) => ip.ecn = 3.try_into().unwrap(),
    IpHeaders::Ipv6(ip, _) => ip.traffic_class = 3,
})]
fn news_in_a_header_is_not_merged_away(mut rig: Rig, #[case] change: fn(&mut Segment)) {
    for ipv6 in [false, true] {
        let mut second = Segment::data(ipv6, 1, 100, 100);
        change(&mut second);
        let frames = [data(ipv6, 0, 100), second.frame()];
        assert_eq!(rig.pass(&frames), frames);
    }
}

#[rstest]
fn fragments_and_ip_options_pass_in_order(mut rig: Rig, #[values(false, true)] fragment: bool) {
    let mut odd = Segment::data(false, 1, 100, 104);
    match &mut odd.ip {
        IpHeaders::Ipv4(ip, _) if fragment => ip.more_fragments = true,
        IpHeaders::Ipv4(ip, _) => ip.options = [1; 4].into(),
        IpHeaders::Ipv6(..) => unreachable!(),
    }
    let frames = [data(false, 0, 100), odd.frame(), data(false, 204, 100)];
    assert_eq!(rig.pass(&frames), frames);
}

#[rstest]
#[case::payload(99, Checksums::empty(), Checksums::L4_BAD)]
#[case::ip_id(18, Checksums::empty(), Checksums::IP_BAD)]
#[case::only_the_chip_objects(0, Checksums::L4_BAD, Checksums::L4_BAD)]
fn a_corrupt_segment_goes_up_alone_and_marked(
    mut rig: Rig,
    #[case] at: usize,
    #[case] chip: Checksums,
    #[case] mark: Checksums,
) {
    let mut frames = [0, 100, 200].map(|sequence| data(false, sequence, 100));
    frames[1][at] ^= u8::from(chip.is_empty());
    for (frame, verdict) in frames
        .iter()
        .zip([Checksums::empty(), chip, Checksums::empty()])
    {
        let mut packet = Mbuf::from_bytes(frame).unwrap();
        packet.header_mut().checksums = verdict;
        rig.lro.receive(packet);
    }
    let packets = rig.flush();
    assert_eq!(Vec::from_iter(packets.iter().map(Mbuf::to_vec)), frames);
    let marked = packets
        .iter()
        .map(|it| it.header().checksums.contains(mark));
    assert_eq!(Vec::from_iter(marked), [false, true, false]);
}

#[rstest]
fn a_full_table_passes_further_flows_through(mut rig: Rig) {
    let frame = |port, sequence, len| Segment::data(false, port, sequence, len).frame();
    let last = FLOWS as u16;
    let round = |sequence| (0..=last).map(move |port| frame(port, sequence, 10));
    let mut expected = vec![frame(last, 0, 10), frame(last, 10, 10)];
    expected.extend((0..last).map(|port| frame(port, 0, 20)));
    assert_eq!(
        rig.pass(&Vec::from_iter(round(0).chain(round(10)))),
        expected
    );
}

#[rstest]
#[case::ipv4(false, 65535 - 40)]
#[case::ipv6(true, 65535 - 60)]
fn a_run_stops_at_the_longest_ip_packet(mut rig: Rig, #[case] ipv6: bool, #[case] most: usize) {
    let mut frames = Vec::from_iter(
        (0..most)
            .step_by(1400)
            .map(|at| data(ipv6, at as u32, 1400.min(most - at))),
    );
    frames.push(data(ipv6, most as u32, 1));
    assert_eq!(
        rig.pass(&frames),
        [data(ipv6, 0, most), data(ipv6, most as u32, 1)]
    );
}

/// A sequence number, its byte if it has one, and the PSH and FIN flags.
type Event = (u32, Option<u8>, [bool; 2]);

/// What a receiver learns from each flow: every byte and bare segment, in order, with its flags.
fn meaning(frames: &[Vec<u8>]) -> BTreeMap<u16, Vec<Event>> {
    let mut flows = BTreeMap::<_, Vec<_>>::new();
    for Segment { tcp, payload, .. } in frames.iter().map(|frame| Segment::parse(frame)) {
        let len = payload.len().max(1);
        flows
            .entry(tcp.source_port)
            .or_default()
            .extend((0..len).map(|at| {
                let flags = [tcp.psh && at == len - 1, tcp.fin];
                (
                    tcp.sequence_number + at as u32,
                    payload.get(at).copied(),
                    flags,
                )
            }));
    }
    flows
}

#[rstest]
fn random_flows_keep_their_meaning(mut rig: Rig, #[values(1, 2, 3)] seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut next, mut sent, mut received) = ([0; FLOWS + 3], Vec::new(), Vec::new());
    for _ in 0..600 {
        let flow = random.usize(..next.len());
        let len = random.usize(..300).saturating_sub(20);
        let mut segment = Segment::data(flow.is_multiple_of(2), flow as u16, next[flow], len);
        (segment.tcp.psh, segment.tcp.fin) = (random.u8(..10) == 0, random.u8(..30) == 0);
        next[flow] += len as u32 + u32::from(random.u8(..20) == 0);
        let mut frame = segment.frame();
        frame.resize(frame.len() + random.usize(..4), 0xee);
        rig.offer(&frame, random.usize(40..400));
        sent.push(frame);
        if random.u8(..100) == 0 {
            received.extend(rig.pass(&[]));
        }
    }
    received.extend(rig.pass(&[]));
    assert!(received.len() < sent.len() * 3 / 4, "little was merged");
    assert!(meaning(&received) == meaning(&sent));
    assert_eq!(buffers_in_use(), 0);
}

#[rstest]
fn mangled_frames_go_up_untouched(mut rig: Rig, #[values(1, 2, 3)] seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..1000 {
        let ipv6 = random.bool();
        let mut frame = data(ipv6, 40, 40);
        // Each change of one byte from the TCP ports on, and each cut, spoils the segment.
        let tcp = frame.len() - 60;
        let at = random.usize(tcp..frame.len());
        frame[at] ^= random.u8(1..);
        (0..random.usize(..3)).for_each(|_| frame[random.usize(12..tcp.min(26))] = random.u8(..));
        frame.truncate(random.usize(1..2 * frame.len()));
        let mut frames = [data(ipv6, 0, 40), frame];
        let mut passed = rig.pass(&frames);
        frames.sort();
        passed.sort();
        assert_eq!(passed, frames);
    }
}

#[rstest]
fn dropping_a_block_frees_what_it_holds(mut rig: Rig) {
    rig.offer(b"no segment", 3);
    rig.offer(&data(false, 0, 10), CLUSTER_SIZE);
    drop(rig.lro);
    assert_eq!((rig.above.try_iter().count(), buffers_in_use()), (0, 0));
    assert_eq!(kern::malloc::usage()["LRO"].count, 0);
}

#[rstest]
#[case::no_slots(0, 0, Errno::EINVAL)]
#[case::too_many_slots(MAX_SLOTS + 1, 0, Errno::EINVAL)]
#[case::no_table(1, 1, Errno::ENOMEM)]
#[case::no_room_for_slots(1, 2, Errno::ENOMEM)]
fn a_refused_block_leaves_nothing(
    #[case] slots: usize,
    #[case] failing: u64,
    #[case] errno: Errno,
) {
    let ifnet = Ifnet::new("test0".into(), Arc::new(drop)).unwrap();
    let before = kern::census::next_serial();
    assert_eq!(
        fail_point::fail_nth(failing, || Lro::new(ifnet.clone(), slots).err()).0,
        Some(errno)
    );
    assert_eq!(kern::census::held_since(before), []);
}

/// `found` counts the reports after the next segment, and after the flush.
#[rstest]
#[case::off(0, [0, 0])]
#[case::each_batch(2, [0, 1])]
#[case::each_operation(3, [1, 0])]
fn the_walk_finds_a_held_packet_that_was_overwritten(
    mut rig: Rig,
    #[case] level: i64,
    #[case] found: [usize; 2],
    #[values(17, 30, 41, 47)] at: usize,
) {
    sysctl::set("debug.check.lro", Some(level)).unwrap();
    let packet = Mbuf::from_bytes(&data(false, 0, 100)).unwrap();
    let stale = packet.buffers().next().unwrap().cast::<u8>();
    rig.lro.receive(packet);
    // SAFETY: the block holds the buffer, and no reference to it.
    unsafe { *stale.add(at).as_mut() ^= 1 };

    let reports = || {
        violation::take()
            .iter()
            .filter(|it| it.check == "lro/corrupt")
            .count()
    };
    rig.offer(&Segment::data(false, 2, 0, 100).frame(), CLUSTER_SIZE);
    let after_segment = reports();
    rig.lro.flush();
    assert_eq!([after_segment, reports()], found);
    assert_eq!(rig.above.try_iter().count(), if level == 0 { 2 } else { 1 });
}

#[rstest]
fn diag_finds_a_merge_with_other_data_than_came_in(mut rig: Rig) {
    let packet = Mbuf::from_bytes(&data(false, 0, 100)).unwrap();
    let stale = packet.buffers().next().unwrap().cast::<u8>();
    rig.lro.receive(packet);
    rig.offer(&data(false, 100, 100), CLUSTER_SIZE);
    // SAFETY: the block holds the buffer, and no reference to it.
    unsafe { *stale.add(120).as_mut() ^= 1 };
    rig.lro.flush();
    let found = Vec::from_iter(violation::take().iter().map(|it| it.check));
    assert_eq!(found, Vec::from_iter(kern::DIAG.then_some("lro/changed")));
}
