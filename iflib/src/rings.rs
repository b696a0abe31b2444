//! The rings of one TX or RX queue. Most chips have one.

use std::ops::Range;
use std::sync::Arc;

use abi::iflib::QueueSet;
use busdma::{Ring, Tag};
use kern::Errno;

use crate::M_RING;

pub(crate) struct SetRing {
    pub(crate) ring: Arc<Ring>,
    pub(crate) slots: usize,
    /// 0 if it is not known.
    pub(crate) descriptor_size: usize,
}

pub(crate) struct RingSet {
    pub(crate) all: Vec<SetRing>,
    buffered: Range<usize>,
}

impl RingSet {
    /// `name` is that of the first ring with buffers.
    pub(crate) fn new(set: &QueueSet, tag: &Tag, name: &str) -> Result<Self, Errno> {
        let first = set.first_buffered as usize;
        let mut all = Vec::new();
        for (index, spec) in set.rings().iter().enumerate() {
            let name = match index == first {
                true => name.to_owned(),
                false => format!("{name}.{index}"),
            };
            let ring = Ring::new(tag, M_RING, &name, spec.bytes as usize)?;
            let places = spec.bytes.checked_div(spec.descriptor_size);
            ring.divide(places.unwrap_or(spec.slots) as usize);
            all.push(SetRing {
                ring: Arc::new(ring),
                slots: spec.slots as usize,
                descriptor_size: spec.descriptor_size as usize,
            });
        }
        Ok(Self {
            all,
            buffered: first..first + set.buffered as usize,
        })
    }

    /// Those whose descriptors point to buffers.
    pub(crate) fn buffered(&self) -> &[SetRing] {
        &self.all[self.buffered.clone()]
    }

    pub(crate) fn zero(&self) {
        self.all.iter().for_each(|it| it.ring.zero());
    }
}
