//! Lock traces, and the captures that `inject` reads.

use std::time::Duration;

use harness::fuzz::lock_trace;
use pcap_file::pcap::{PcapPacket, PcapWriter};

use crate::frames::Frame;
use crate::input::{tagged, with_file};

const FIXTURE: &[u8] = include_bytes!("../../../tests/fixtures/version-1.locks");

pub fn seeds() -> Vec<Vec<u8>> {
    let frame = Frame::tcp(false, 20).bytes(0);
    let packet = PcapPacket::new(Duration::ZERO, frame.len() as u32, &frame[..]);
    let mut pcap = PcapWriter::new(Vec::new()).expect("there is memory");
    (pcap.write_packet(&packet.expect("it is whole"))).expect("there is memory");
    vec![
        tagged(0, FIXTURE),
        tagged(1, harness::fuzz::entries_of(FIXTURE)),
        tagged(2, pcap.into_inner()),
        tagged(2, pcapng(&frame)),
    ]
}

/// A section, an interface and a packet.
fn pcapng(frame: &[u8]) -> Vec<u8> {
    let block = |kind: u32, words: &[u32], data: &[u8]| {
        let mut body = [zerocopy::IntoBytes::as_bytes(words), data].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let size = (body.len() as u32 + 12).to_le_bytes();
        [&kind.to_le_bytes()[..], &size, &body, &size].concat()
    };
    let len = frame.len() as u32;
    [
        block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1, !0, !0], &[]),
        block(1, &[1, 0], &[]),
        block(6, &[0, 0, 0, len, len], frame),
    ]
    .concat()
}

pub fn run(input: &[u8]) -> bool {
    input
        .split_first()
        .is_some_and(|(tag, rest)| match tag % 3 {
            0 => lock_trace(rest),
            // The fuzzer would not get a block's checksum right.
            1 => lock_trace(&harness::fuzz::trace_of(rest)),
            _ => with_file(rest, harness::fuzz::capture),
        })
}
