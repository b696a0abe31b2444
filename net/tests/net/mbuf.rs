use kern::{Errno, fail_point};
use net::{CLUSTER_SIZE, Mbuf};
use rstest::rstest;

use crate::buffers_in_use;

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

fn lengths(packet: &Mbuf) -> Vec<usize> {
    packet.fragments().map(<[u8]>::len).collect()
}

#[rstest]
#[case::one_cluster(2048, CLUSTER_SIZE, &[2048])]
#[case::one_byte_more(2049, usize::MAX, &[2048, 1])]
#[case::small_fragments(10, 4, &[4, 4, 2])]
#[case::no_fragment_is_empty(2, 0, &[1, 1])]
fn bytes_fill_a_chain(#[case] len: usize, #[case] fragment: usize, #[case] expected: &[usize]) {
    let packet = Mbuf::from_fragments(&counting(len), fragment).unwrap();
    assert_eq!(lengths(&packet), expected);
    assert_eq!((packet.size(), packet.to_vec()), (len, counting(len)));
    assert_eq!(buffers_in_use(), expected.len() as u64);
    drop(packet);
    assert_eq!(buffers_in_use(), 0);
}

#[test]
fn an_empty_packet_is_refused() {
    assert_eq!(Mbuf::from_bytes(&[]).err(), Some(Errno::EINVAL));
}

#[test]
fn defragmenting_keeps_bytes_and_header() {
    let mut packet = Mbuf::from_fragments(&counting(3000), 7).unwrap();
    packet.header_mut().hash = 4711;
    let copy = packet.defragment().unwrap();
    assert_eq!(lengths(&copy), [2048, 952]);
    assert_eq!(
        (copy.to_vec(), copy.header()),
        (counting(3000), packet.header())
    );
}

#[test]
fn a_shortage_halfway_frees_the_chain() {
    for nth in 1..=6 {
        let made = fail_point::fail_nth(nth, || Mbuf::from_fragments(b"abc", 1).err());
        assert_eq!((made, buffers_in_use()), ((Some(Errno::ENOBUFS), true), 0));
    }
}

/// Counting bytes in buffers of these lengths, each as far back in its buffer as it fits.
fn chain(sizes: &[usize]) -> Mbuf {
    let bytes = counting(sizes.iter().sum());
    let mut rest = &bytes[..];
    let parts = sizes.iter().map(|&len| rest.split_off(..len).unwrap());
    let mut packet = Mbuf::from_parts(parts, CLUSTER_SIZE).unwrap();
    packet.header_mut().hash = 4711;
    packet
}

#[rstest]
#[case::all_fit(&[1, 0, 2000, 47], &[2048])]
#[case::one_byte_too_many(&[1, 2000, 48], &[2001, 48])]
#[case::no_pair_fits(&[1025, 1024, 1025], &[1025, 1024, 1025])]
#[case::the_last_pair_fits(&[2048, 5, 5], &[2048, 10])]
fn collapsing_joins_neighbours_in_place(#[case] sizes: &[usize], #[case] expected: &[usize]) {
    let mut packet = chain(sizes);
    let ((), has_allocated) = fail_point::fail_nth(1, || packet.collapse());
    assert!(!has_allocated);
    assert_eq!(lengths(&packet), expected);
    assert_eq!(buffers_in_use(), expected.len() as u64);
    // The chain must still know its end.
    packet.append(Mbuf::from_bytes(b"end").unwrap());
    assert_eq!(
        packet.to_vec(),
        [&counting(sizes.iter().sum())[..], b"end"].concat()
    );
    assert_eq!(packet.header().hash, 4711);
}

#[rstest]
#[case::together_already(&[54, 10], 54)]
#[case::one_byte_short(&[53, 11], 54)]
#[case::through_empty_buffers(&[0, 14, 0, 20, 30], 54)]
#[case::the_whole_packet(&[1, 1, 1], 3)]
fn pulling_up_keeps_bytes_and_header(#[case] sizes: &[usize], #[case] len: usize) {
    let mut packet = chain(sizes);
    packet.pull_up(len).unwrap();
    assert_eq!(packet.first(), counting(len));
    assert_eq!(
        (packet.to_vec(), packet.header().hash),
        (counting(sizes.iter().sum()), 4711)
    );
}

#[rstest]
fn a_tag_goes_back_behind_the_addresses(#[values(&[60][..], &[5, 8, 47])] sizes: &[usize]) {
    let (mut packet, mut bytes) = (chain(sizes), counting(60));
    let untagged = *packet.header();
    (packet.header_mut().vlan, packet.header_mut().has_vlan) = (0xa005, true);
    packet.restore_tag().unwrap();
    bytes.splice(12..12, [0x81, 0x00, 0xa0, 0x05]);
    assert_eq!((packet.to_vec(), *packet.header()), (bytes, untagged));
}

#[rstest]
fn a_shortage_leaves_the_packet_as_it_was(#[values(1, 2)] nth: u64) {
    let mut packet = chain(&[10, 50]);
    assert_eq!(
        fail_point::fail_nth(nth, || packet.pull_up(20)).0,
        Err(Errno::ENOBUFS)
    );
    assert_eq!(
        fail_point::fail_nth(nth, || packet.restore_tag()).0,
        Err(Errno::ENOBUFS)
    );
    assert_eq!((packet.to_vec(), buffers_in_use()), (counting(60), 2));
}

#[rstest]
fn random_edits_match_those_of_a_vector(#[values(1, 2, 3)] seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut packet, mut bytes) = (Mbuf::from_bytes(b"start").unwrap(), b"start".to_vec());
    for _ in 0..300 {
        let count = random.usize(..bytes.len() + 3);
        match random.u8(..6) {
            0 => {
                packet.trim_front(count);
                bytes.drain(..count.min(bytes.len()));
            }
            1 => {
                packet.truncate(count);
                bytes.truncate(count);
            }
            2 => packet.collapse(),
            3 => {
                let len = count.min(bytes.len()).min(CLUSTER_SIZE);
                packet.pull_up(len).unwrap();
                assert!(packet.first().len() >= len);
            }
            _ => {
                let tail = counting(random.usize(1..3000));
                packet.append(Mbuf::from_fragments(&tail, random.usize(200..3000)).unwrap());
                bytes.extend(tail);
            }
        }
        assert_eq!((packet.size(), &packet.to_vec()), (bytes.len(), &bytes));
    }
    drop(packet);
    assert_eq!(buffers_in_use(), 0);
}
