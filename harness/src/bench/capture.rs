//! The last frames on both sides of a driver, for the pcapng file of a failure.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use control::Bytes;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;

use crate::error::{Result, cannot};

/// Older frames than fit in these are forgotten.
const MAX_FRAMES: usize = 2048;
const MAX_BYTES: usize = 8 << 20;

/// The directions in a packet block's flags.
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;

/// Where a frame was seen. In and out are from the side of the NIC's machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tap {
    WireIn,
    WireOut,
    /// Passed up by the driver.
    StackIn,
    /// Handed to the driver.
    StackOut,
}

struct Record {
    port: usize,
    tap: Tap,
    /// When the harness saw it.
    time: Duration,
    bytes: Bytes,
    comment: Option<String>,
}

#[derive(Default)]
pub struct Capture {
    records: VecDeque<Record>,
    bytes: usize,
    /// A frame has been blamed, and what follows must not push it out.
    is_frozen: bool,
}

impl Capture {
    pub fn record<'a>(
        &mut self,
        port: usize,
        tap: Tap,
        frames: impl IntoIterator<Item = &'a Bytes>,
    ) {
        if self.is_frozen {
            return;
        }
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        for frame in frames {
            self.bytes += frame.len();
            self.records.push_back(Record {
                port,
                tap,
                time,
                bytes: frame.clone(),
                comment: None,
            });
        }
        while self.records.len() > MAX_FRAMES || self.bytes > MAX_BYTES {
            self.bytes -= self
                .records
                .pop_front()
                .map_or(0, |oldest| oldest.bytes.len());
        }
    }

    /// Puts a comment on the last sighting of a frame or, if it was never seen, on the last frame
    /// that went in. That ends the capture.
    pub fn blame(&mut self, frame: &[u8], comment: &str) {
        if std::mem::replace(&mut self.is_frozen, true) {
            return;
        }
        let last = |wanted: &dyn Fn(&Record) -> bool| self.records.iter().rposition(wanted);
        let index = last(&|record| *record.bytes == *frame)
            .or_else(|| last(&|record| matches!(record.tap, Tap::WireIn | Tap::StackOut)));
        if let Some(index) = index {
            self.records[index].comment = Some(crate::report::text::plain(comment));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The number that Wireshark gives the frame that was blamed, and the comment on it.
    pub fn blamed(&self) -> Option<(usize, &str)> {
        (1..)
            .zip(&self.records)
            .find_map(|(number, record)| Some((number, record.comment.as_deref()?)))
    }

    /// Each port has two interfaces: its wire, and the stack above its driver.
    pub fn to_pcapng(&self) -> Result<Vec<u8>> {
        let write = || {
            let mut file = PcapNgWriter::new(Vec::new())?;
            let last_port = self.records.iter().map(|record| record.port).max();
            for port in 0..=last_port.unwrap_or(0) {
                for side in ["wire", "stack"] {
                    file.write_pcapng_block(InterfaceDescriptionBlock {
                        linktype: DataLink::ETHERNET,
                        snaplen: 0,
                        options: vec![InterfaceDescriptionOption::IfName(
                            format!("{side}{port}").into(),
                        )],
                    })?;
                }
            }
            for record in &self.records {
                file.write_pcapng_block(record.block())?;
            }
            Ok(file.into_inner())
        };
        write().map_err(cannot::<Box<dyn std::error::Error>>("encode the capture"))
    }
}

impl Record {
    fn block(&self) -> EnhancedPacketBlock<'_> {
        let (side, direction) = match self.tap {
            Tap::WireIn => (0, INBOUND),
            Tap::WireOut => (0, OUTBOUND),
            Tap::StackIn => (1, INBOUND),
            Tap::StackOut => (1, OUTBOUND),
        };
        let comment = self
            .comment
            .iter()
            .map(|text| EnhancedPacketOption::Common(CommonOption::Comment(text.into())));
        EnhancedPacketBlock {
            interface_id: 2 * self.port as u32 + side,
            timestamp: self.time,
            original_len: self.bytes.len() as u32,
            data: self.bytes[..].into(),
            options: comment
                .chain([EnhancedPacketOption::Flags(direction)])
                .collect(),
        }
    }
}
