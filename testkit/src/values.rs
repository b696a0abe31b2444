//! The methods of the protocol's public types, for which the program has no use.

use std::fmt;

use crate::{Outgoing, Refusal};

impl Outgoing {
    /// A plain frame for the first queue, from its Ethernet header on and without an FCS.
    pub fn new(frame: impl Into<Vec<u8>>) -> Self {
        Self {
            bytes: frame.into(),
            queue: 0,
            fragments: Vec::new(),
            checksums: false,
            mss: None,
            vlan: None,
        }
    }

    /// Sends it on another queue.
    pub fn queue(self, queue: u32) -> Self {
        Self { queue, ..self }
    }

    /// Cuts it into buffers of these sizes, from 0 to 2048, which repeat as often as needed.
    pub fn fragments(self, sizes: &[u16]) -> Self {
        let fragments = sizes.into();
        Self { fragments, ..self }
    }

    /// Has the chip fill in its IP, TCP or UDP checksums.
    pub fn checksums(self) -> Self {
        let checksums = true;
        Self { checksums, ..self }
    }

    /// Has the chip cut it into TCP segments with at most `mss` bytes of payload.
    pub fn segment(self, mss: u16) -> Self {
        let mss = Some(mss);
        Self { mss, ..self }.checksums()
    }

    /// Has the chip insert this VLAN tag.
    pub fn vlan(self, tag: u16) -> Self {
        let vlan = Some(tag);
        Self { vlan, ..self }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str(&self.message)?;
        self.site
            .iter()
            .try_for_each(|site| write!(to, ", at {site}"))
    }
}

impl std::error::Error for Refusal {}
