use etherparse::checksum::Sum16BitWords;
use etherparse::{
    IpHeaders, IpNumber, Ipv6RawExtHeader, NetSlice, PacketBuilder, SlicedPacket, TransportSlice,
};
use kern::Errno;
use net::offload::{Wishes, needs, prepare, restore_length};
use net::{CLUSTER_SIZE, Capabilities, Checksums, Mbuf, TxOffload, TxWork, software};
use rstest::rstest;

use crate::segments::Segment;

const CHECKSUMS: Wishes = Wishes {
    checksums: true,
    mss: None,
    vlan: None,
};
const TCP4: TxWork = TxWork::IP_CHECKSUM.union(TxWork::TCP_CHECKSUM);

fn segments_of(mss: u16) -> Wishes {
    Wishes {
        mss: Some(mss),
        ..Wishes::default()
    }
}

fn tcp(ipv6: bool, len: usize) -> Vec<u8> {
    Segment::data(ipv6, 1, 0, len).frame()
}

fn udp4() -> Vec<u8> {
    let mut frame = Vec::new();
    let ip = PacketBuilder::ethernet2([2; 6], [4; 6]).ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64);
    ip.udp(7, 9).write(&mut frame, b"odd").unwrap();
    frame
}

fn with_byte(mut frame: Vec<u8>, at: usize, byte: u8) -> Vec<u8> {
    frame[at] = byte;
    frame
}

fn with_tags(mut frame: Vec<u8>) -> Vec<u8> {
    frame.splice(12..12, [0x88, 0xa8, 0, 1, 0x81, 0x00, 0, 2]);
    frame
}

/// TCP over IPv6, behind destination options of `len` bytes.
fn with_extension(len: usize) -> Vec<u8> {
    let mut segment = Segment::data(true, 1, 0, 10);
    if let IpHeaders::Ipv6(_, more) = &mut segment.ip {
        more.destination_options = Ipv6RawExtHeader::new_raw(IpNumber::TCP, &vec![0; len - 2]).ok();
    }
    segment.frame()
}

fn prepared(frame: &[u8], fragment: usize, wishes: Wishes) -> Result<Mbuf, Errno> {
    let mut packet = Mbuf::from_fragments(frame, fragment)?;
    prepare(&mut packet, wishes).map(|()| packet)
}

/// What a chip does: sums a range, its checksum field included, and puts the result in the field.
fn complete(bytes: &mut [u8], at: usize) {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0));
    let sum = bytes.chunks(2).map(word).sum::<u32>() % 0xffff;
    bytes[at..at + 2].copy_from_slice(&(!sum as u16).to_be_bytes());
}

#[rstest]
#[case::tcp4(tcp(false, 101), TCP4, [14, 20, 20])]
#[case::tcp6(tcp(true, 0), TxWork::TCP_CHECKSUM, [14, 40, 20])]
#[case::udp4(udp4(), TxWork::IP_CHECKSUM | TxWork::UDP_CHECKSUM, [14, 20, 8])]
#[case::two_tags(with_tags(tcp(false, 10)), TCP4, [22, 20, 20])]
#[case::longest_headers(with_extension(144), TxWork::TCP_CHECKSUM, [14, 184, 20])]
fn a_chip_can_finish_what_was_prepared(
    #[case] frame: Vec<u8>,
    #[case] work: TxWork,
    #[case] lengths: [u8; 3],
    #[values(CLUSTER_SIZE, 7)] fragment: usize,
) {
    let padded = [&frame[..], &[0xee; 5]].concat();
    let packet = prepared(&padded, fragment, CHECKSUMS).unwrap();
    let noted = packet.header().offload;
    assert_eq!(
        (noted.work, [noted.l2_len, noted.l3_len, noted.l4_len]),
        (work, lengths)
    );
    assert!(packet.first().len() >= noted.headers_len());

    let mut bytes = packet.to_vec();
    let (ip, transport) = bytes[lengths[0].into()..].split_at_mut(lengths[1].into());
    if work.contains(TxWork::IP_CHECKSUM) {
        complete(ip, 10);
    }
    complete(
        transport,
        if work.contains(TxWork::TCP_CHECKSUM) {
            16
        } else {
            6
        },
    );
    assert_eq!(bytes, frame);
}

#[rstest]
#[case::fragment(with_byte(udp4(), 20, 0x20))]
#[case::other_protocol(with_byte(udp4(), 23, 1))]
fn of_other_ipv4_packets_only_the_header_is_summed(#[case] frame: Vec<u8>) {
    let packet = prepared(&frame, CLUSTER_SIZE, CHECKSUMS).unwrap();
    assert_eq!(packet.header().offload.work, TxWork::IP_CHECKSUM);
    assert_eq!(packet.to_vec()[26..], frame[26..]);
}

/// The seed is the sum of both addresses and the protocol.
#[rstest]
#[case::ipv4(false, 16, 50, 0x1409)]
#[case::ipv6(true, 18, 70, 0x181e)]
fn a_packet_to_segment_has_no_length(
    #[case] ipv6: bool,
    #[case] length_at: usize,
    #[case] seed_at: usize,
    #[case] seed: u16,
) {
    let packet = prepared(&tcp(ipv6, 1001), CLUSTER_SIZE, segments_of(1000)).unwrap();
    let noted = packet.header().offload;
    assert!(noted.work.contains(TxWork::SEGMENT | TxWork::TCP_CHECKSUM));
    assert_eq!(noted.mss, 1000);
    assert_eq!(packet.first()[length_at..][..2], [0, 0]);
    assert_eq!(packet.first()[seed_at..][..2], seed.to_be_bytes());
}

#[rstest]
fn with_its_length_it_is_as_a_packet_to_sum(
    #[values(false, true)] ipv6: bool,
    #[values(1001, 65_000)] len: usize,
) {
    let [mut cut, summed] = [segments_of(1000), CHECKSUMS]
        .map(|wishes| prepared(&with_tags(tcp(ipv6, len)), CLUSTER_SIZE, wishes).unwrap());
    restore_length(&mut cut);
    assert_eq!(cut.to_vec(), summed.to_vec());
}

#[test]
fn one_segment_needs_only_its_checksums() {
    let [whole, summed] = [segments_of(1000), CHECKSUMS]
        .map(|wishes| prepared(&tcp(false, 1000), CLUSTER_SIZE, wishes).unwrap());
    assert_eq!(
        (whole.to_vec(), whole.header()),
        (summed.to_vec(), summed.header())
    );
}

#[test]
fn a_tag_suits_any_frame() {
    let wishes = Wishes {
        vlan: Some(0),
        ..Wishes::default()
    };
    let packet = prepared(&[7; 20], CLUSTER_SIZE, wishes).unwrap();
    assert_eq!(packet.header().offload.work, TxWork::INSERT_VLAN);
    assert_eq!(packet.to_vec(), [7; 20]);
}

#[rstest]
#[case::not_ip(vec![7; 60], CHECKSUMS)]
#[case::cut_in_a_header(tcp(false, 0)[..50].to_vec(), CHECKSUMS)]
#[case::shorter_than_it_says(tcp(false, 10)[..60].to_vec(), CHECKSUMS)]
#[case::length_within_the_headers(with_byte(tcp(false, 10), 17, 39), CHECKSUMS)]
#[case::nothing_to_sum(with_byte(tcp(true, 10), 20, 58), CHECKSUMS)]
#[case::routing_header(with_byte(with_extension(8), 20, 43), CHECKSUMS)]
#[case::headers_too_long(with_extension(152), CHECKSUMS)]
#[case::udp_segments(udp4(), segments_of(100))]
#[case::tiny_segments(tcp(false, 100), segments_of(TxOffload::MIN_MSS - 1))]
#[case::beyond_an_ip_packet([tcp(false, 65_495), vec![0]].concat(), segments_of(1000))]
fn unsuitable_packets_are_refused(#[case] frame: Vec<u8>, #[case] wishes: Wishes) {
    assert_eq!(
        prepared(&frame, CLUSTER_SIZE, wishes).err(),
        Some(Errno::EINVAL)
    );
}

#[test]
fn mangled_headers_are_refused_or_lie_in_the_first_buffer() {
    let mut random = fastrand::Rng::with_seed(1);
    let frames = [with_tags(tcp(false, 200)), with_extension(16), udp4()];
    let mut taken = 0;
    for _ in 0..3000 {
        let mut frame = random.choice(&frames).unwrap().clone();
        let at = random.usize(12..frame.len().min(90));
        frame[at] = random.u8(..);
        frame.truncate(random.usize(1..3 * frame.len()));
        let wishes = *random.choice(&[CHECKSUMS, segments_of(64)]).unwrap();
        if let Ok(packet) = prepared(&frame, random.usize(20..100), wishes) {
            assert!(packet.header().offload.headers_len() <= packet.first().len());
            taken += 1;
        }
    }
    assert!(taken > 500);
}

#[rstest]
#[case(TxWork::empty(), Capabilities::empty())]
#[case(TxWork::IP_CHECKSUM, Capabilities::TX_CHECKSUM)]
#[case(TxWork::UDP_CHECKSUM, Capabilities::TX_CHECKSUM_IPV6)]
#[case(TCP4 | TxWork::SEGMENT, Capabilities::TSO4)]
#[case(TxWork::TCP_CHECKSUM | TxWork::SEGMENT, Capabilities::TSO6)]
#[case(TCP4 | TxWork::INSERT_VLAN, Capabilities::TX_CHECKSUM | Capabilities::VLAN_INSERT)]
fn each_kind_of_work_has_its_switch(#[case] work: TxWork, #[case] switches: Capabilities) {
    assert_eq!(needs(work), switches);
}

#[rstest]
fn software_finishes_what_was_prepared(
    #[values(tcp(false, 101), tcp(true, 0), udp4(), with_tags(tcp(false, 10)))] frame: Vec<u8>,
) {
    let mut packet = prepared(&frame, 7, CHECKSUMS).unwrap();
    software::fill_checksums(&mut packet, TxWork::all());
    assert_eq!(packet.to_vec(), frame);
    assert_eq!(packet.header().offload.work, TxWork::empty());
}

#[rstest]
fn software_cuts_sound_segments(#[values(false, true)] ipv6: bool) {
    let whole = tcp(ipv6, 250);
    let packet = prepared(&whole, CLUSTER_SIZE, segments_of(100)).unwrap();
    let mut data = Vec::<u8>::new();
    for mut part in software::segment(&packet).unwrap() {
        software::fill_checksums(&mut part, TxWork::all());
        let bytes = part.to_vec();
        let sliced = SlicedPacket::from_ethernet(&bytes).unwrap();
        let Some(TransportSlice::Tcp(tcp)) = sliced.transport else {
            panic!("a part is not TCP");
        };
        let sum = match sliced.net.unwrap() {
            NetSlice::Ipv4(ip) => {
                tcp.calc_checksum_ipv4(ip.header().source(), ip.header().destination())
            }
            NetSlice::Ipv6(ip) => {
                tcp.calc_checksum_ipv6(ip.header().source(), ip.header().destination())
            }
            NetSlice::Arp(_) => panic!("a part is not IP"),
        };
        assert_eq!(sum, Ok(tcp.checksum()));
        assert_eq!(tcp.sequence_number() as usize, data.len());
        assert_eq!(tcp.payload().len(), 100.min(250 - data.len()));
        data.extend(tcp.payload());
    }
    assert_eq!(data, whole[whole.len() - 250..]);
}

#[rstest]
#[case::right(0, Checksums::L4_GOOD)]
#[case::wrong(1, Checksums::L4_BAD)]
fn a_chips_raw_sum_becomes_a_verdict(#[case] error: u16, #[case] verdict: Checksums) {
    let frame = udp4();
    let sum = !Sum16BitWords::new()
        .add_slice(&frame[34..])
        .ones_complement();
    let packet = Mbuf::from_bytes(&frame).unwrap();
    assert_eq!(software::judge_sum(&packet, sum ^ error), verdict);
}
