//! All that reads frames: LRO, the stack's own offloads, and the harness's judges.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::channel;

use net::lro::Lro;
use net::offload::{self, Wishes};
use net::{Checksums, Ifnet, Mbuf, TxWork, software};
use serde::{Deserialize, Serialize};

use crate::frames::Frame;
use crate::input::{encode, steps};

#[derive(Serialize, Deserialize)]
enum Step {
    /// So many frames in a row of their flow, in buffers of a size, with the chip's verdicts.
    Receive(Frame, u8, u16, Checksums),
    Flush,
    /// In buffers of a size, with an MSS.
    Send(Frame, u16, Option<u16>),
    /// As what came in place of another frame.
    Judge(Frame),
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |is_ipv6| {
        let frame = |len| Frame::tcp(is_ipv6, len);
        encode(&[
            Step::Receive(frame(101), 3, 2048, Checksums::empty()),
            Step::Flush,
            Step::Receive(frame(700), 2, 99, Checksums::IP_GOOD | Checksums::L4_GOOD),
            Step::Send(frame(3000), 2048, Some(1000)),
            Step::Judge(frame(100)),
        ])
    };
    vec![seed(false), seed(true)]
}

/// Returns whether anything was merged.
pub fn run(input: &[u8]) -> bool {
    let (up, above) = channel();
    let pass_up = Arc::new(move |packet| up.send(packet).expect("someone listens"));
    let ifnet = Ifnet::new("fuzz0".into(), pass_up).expect("there is memory");
    let mut lro = Lro::new(ifnet, 4).expect("there is memory");
    let (mut waiting, mut sequences) = (Waiting::default(), BTreeMap::<_, u32>::new());
    let mut has_merged = false;
    for step in steps(input).chain([Step::Flush]) {
        match step {
            Step::Receive(frame, times, buffer, verdicts) => {
                let sequence = sequences.entry((frame.is_ipv6, frame.port)).or_default();
                for _ in 0..=times % 8 {
                    let bytes = frame.bytes(sequence.wrapping_sub(5000));
                    *sequence += frame.payload_len();
                    if let Some(mut packet) = in_buffers(&bytes, buffer) {
                        packet.header_mut().checksums = verdicts;
                        software::judge_sum(&packet, buffer);
                        waiting
                            .0
                            .entry(flow_of(&bytes))
                            .or_default()
                            .push_back(bytes);
                        lro.receive(packet);
                    }
                }
            }
            Step::Flush => lro.flush(),
            Step::Send(frame, buffer, mss) => _ = send(&frame.bytes(0), buffer, mss),
            Step::Judge(frame) => harness::fuzz::judge_frame(&frame.bytes(0)),
        }
        for packet in above.try_iter() {
            has_merged |= packet.header().merged_segments > 1;
            waiting.account_for(&packet);
        }
    }
    assert!(
        waiting.0.values().all(VecDeque::is_empty),
        "LRO lost a frame"
    );
    assert_eq!(kern::violation::take(), []);
    has_merged
}

fn in_buffers(bytes: &[u8], size: u16) -> Option<Mbuf> {
    Mbuf::from_fragments(bytes, usize::from(size).max(bytes.len() / 16)).ok()
}

/// A packet that was prepared can be cut and summed, and keeps its data.
fn send(bytes: &[u8], buffer: u16, mss: Option<u16>) -> Option<()> {
    let mut packet = in_buffers(bytes, buffer)?;
    let wishes = Wishes {
        checksums: true,
        mss,
        vlan: None,
    };
    offload::prepare(&mut packet, wishes).ok()?;
    let request = packet.header().offload;
    let data = |packet: &Mbuf| packet.to_vec().split_off(request.headers_len());
    let whole = data(&packet);
    let mut parts = match request.work.contains(TxWork::SEGMENT) {
        true => software::segment(&packet).expect("it was prepared"),
        false => vec![packet],
    };
    for part in &mut parts {
        software::fill_checksums(part, TxWork::all());
    }
    assert!(parts.iter().map(data).collect::<Vec<_>>().concat() == whole);
    Some(())
}

/// The frames that LRO was given and has not passed up, by flow.
#[derive(Default)]
struct Waiting(BTreeMap<Option<Vec<u8>>, VecDeque<Vec<u8>>>);

impl Waiting {
    /// A packet is the next frame of its flow, or has the data of the next few.
    fn account_for(&mut self, packet: &Mbuf) {
        let bytes = packet.to_vec();
        let flow = self.0.entry(flow_of(&bytes)).or_default();
        match usize::from(packet.header().merged_segments) {
            0 | 1 => assert!(
                flow.pop_front() == Some(bytes),
                "LRO changed or moved a frame"
            ),
            count => {
                let data = Vec::from_iter(flow.drain(..count).map(|it| tcp_data(&it).to_vec()));
                assert!(data.concat() == tcp_data(&bytes), "LRO changed the data");
            }
        }
    }
}

/// Where a TCP header would start and its packet end, and the addresses.
fn locate(frame: &[u8]) -> Option<(usize, usize, &[u8])> {
    let word = |at| usize::from(u16::from_be_bytes([frame[at], frame[at + 1]]));
    match frame.get(12..54)? {
        [0x08, 0x00, first, ..] if frame[23] == 6 => Some((
            14 + 4 * usize::from(first & 15),
            14 + word(16),
            &frame[26..34],
        )),
        [0x86, 0xdd, ..] if frame[20] == 6 => Some((54, 54 + word(18), &frame[22..54])),
        _ => None,
    }
}

fn flow_of(frame: &[u8]) -> Option<Vec<u8>> {
    let (tcp, _, addresses) = locate(frame)?;
    Some([addresses, frame.get(tcp..tcp + 4)?].concat())
}

fn tcp_data(frame: &[u8]) -> &[u8] {
    let (tcp, end, _) = locate(frame).expect("only TCP is merged");
    &frame[tcp + 4 * usize::from(frame[tcp + 12] >> 4)..end]
}
