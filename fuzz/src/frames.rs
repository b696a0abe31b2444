//! Frames that are right until the fuzzer says otherwise. It would not find a checksum by itself.

use etherparse::PacketBuilder;
use serde::{Deserialize, Serialize};

pub const STATION: [u8; 6] = [2, 0, 0, 0, 0, 1];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Frame {
    pub is_ipv6: bool,
    pub is_udp: bool,
    pub port: u8,
    pub payload: u16,
    /// Each flips bits of one byte.
    pub flips: Vec<(u8, u8)>,
    /// Bytes to put in at an offset, as a tag or an option.
    pub insert: Option<(u8, Vec<u8>)>,
    /// What it is cut or padded to.
    pub size: Option<u16>,
}

impl Frame {
    pub fn tcp(is_ipv6: bool, payload: u16) -> Self {
        Self {
            is_ipv6,
            payload,
            ..Self::default()
        }
    }

    pub fn payload_len(&self) -> u32 {
        u32::from(self.payload) % 20_000
    }

    pub fn bytes(&self, sequence: u32) -> Vec<u8> {
        let link = PacketBuilder::ethernet2([2; 6], STATION);
        let ip = match self.is_ipv6 {
            true => link.ipv6([1; 16], [2; 16], 64),
            false => link.ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64),
        };
        let (port, mut frame) = (self.port.into(), Vec::new());
        let pattern = [sequence as u8, 1, 2, 3, 4, 5, 6];
        let mut payload = pattern.repeat(self.payload_len() as usize / pattern.len() + 1);
        payload.truncate(self.payload_len() as usize);
        let written = match self.is_udp {
            true => ip.udp(port, 80).write(&mut frame, &payload),
            false => (ip.tcp(port, 80, sequence, 1000).ack(1)).write(&mut frame, &payload),
        };
        written.expect("the payload fits");
        if let Some((at, bytes)) = &self.insert {
            let at = frame.len().min((*at).into());
            frame.splice(at..at, bytes.iter().copied());
        }
        for &(at, bits) in &self.flips {
            if let Some(byte) = frame.get_mut(usize::from(at)) {
                *byte ^= bits;
            }
        }
        frame.resize(self.size.map_or(frame.len(), usize::from), 0);
        frame
    }
}
