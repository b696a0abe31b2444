//! Software large receive offload: merges in-order TCP segments before they go up.
//!
//! Bytes, order within a flow, and flags are preserved. Only segments whose checksums are known to
//! be right are merged; what the chip did not check is checked here.

mod audit;
mod segment;

mod walk;

use std::sync::Arc;

use kern::Errno;
use kern::census::{Kind, Resource};
use kern::check::Moment;
use kern::malloc::{KVec, MallocType};

use self::audit::Audit;
use self::segment::Segment;
use crate::{Ifnet, Mbuf};

const M_LRO: MallocType = MallocType::new("LRO");

/// How many flows a block merges at once.
pub const FLOWS: usize = 8;

/// The most packets that a block holds ready.
pub const MAX_SLOTS: usize = 1024;

/// The bytes that a block spends on each flow.
pub const FLOW_SIZE: usize = size_of::<Option<Run>>();

/// The bytes that a block spends on each slot.
pub const SLOT_SIZE: usize = size_of::<Mbuf>();

/// The LRO state of one queue, in two allocations. Dropping it frees the packets that it holds.
pub struct Lro {
    ifnet: Arc<Ifnet>,
    runs: KVec<Option<Run>>,
    ready: KVec<Mbuf>,
    _resource: Resource,
}

/// Segments of one flow that have been joined.
struct Run {
    packet: Mbuf,
    /// The first segment's headers, grown to describe the whole run.
    joined: Segment,
    segments: u16,
    audit: Audit,
}

impl Lro {
    /// Makes a block that passes packets up from an interface, `slots` at a time.
    pub fn new(ifnet: Arc<Ifnet>, slots: usize) -> Result<Self, Errno> {
        if !(1..=MAX_SLOTS).contains(&slots) {
            return Err(Errno::EINVAL);
        }
        Ok(Self {
            _resource: Resource::new(Kind::Lro, ""),
            ifnet,
            runs: KVec::from_fn(M_LRO, FLOWS, |_| Ok(None))?,
            ready: KVec::with_capacity(M_LRO, slots)?,
        })
    }

    /// Takes a received frame.
    pub fn receive(&mut self, mut frame: Mbuf) {
        self.check(Moment::Operation);
        frame.take_over();
        let Some(segment) = Segment::parse(&frame) else {
            // It may belong to a flow whose ports it hides, as a fragment does.
            (0..FLOWS).for_each(|index| self.end_run(index));
            return self.deliver(frame);
        };
        let mergeable = segment.is_mergeable() && segment.verify(&mut frame);
        let same_flow = |run: &Option<Run>| {
            run.as_ref()
                .is_some_and(|run| run.joined.same_flow(&segment))
        };
        if let Some(index) = self.runs.iter().position(same_flow) {
            let run = self.runs[index].as_mut().expect("it was just found");
            let tag = |packet: &Mbuf| (packet.header().has_vlan, packet.header().vlan);
            if mergeable
                && tag(&run.packet) == tag(&frame)
                && run
                    .joined
                    .is_continued_by(&segment, run.packet.first(), frame.first())
            {
                run.audit.add(&frame, &segment);
                run.extend(frame, &segment);
                if segment.pushes() {
                    self.end_run(index);
                }
                return;
            }
            self.end_run(index);
        }
        match self.runs.iter_mut().find(|run| run.is_none()) {
            Some(free) if mergeable && !segment.pushes() => {
                *free = Some(Run {
                    audit: Audit::of(&frame, &segment),
                    packet: frame,
                    joined: segment,
                    segments: 1,
                });
            }
            _ => self.deliver(frame),
        }
    }

    /// Passes up all that is held.
    pub fn flush(&mut self) {
        self.check(Moment::Batch);
        (0..FLOWS).for_each(|index| self.end_run(index));
        self.pass_up();
    }

    fn end_run(&mut self, index: usize) {
        if let Some(Run {
            mut packet,
            joined,
            segments,
            audit,
        }) = self.runs[index].take()
        {
            if segments > 1 {
                joined.rewrite_headers(&mut packet);
                audit.check(&packet, &joined, segments, self.ifnet.name());
                packet.header_mut().merged_segments = segments;
            }
            self.deliver(packet);
        }
    }

    fn deliver(&mut self, packet: Mbuf) {
        if self.ready.is_full() {
            self.pass_up();
        }
        self.ready.push(packet);
    }

    fn pass_up(&mut self) {
        self.ready
            .drain()
            .for_each(|packet| self.ifnet.input(packet));
    }
}

impl Run {
    fn extend(&mut self, mut frame: Mbuf, segment: &Segment) {
        // Ethernet padding is not data.
        if self.segments == 1 {
            self.packet.truncate(self.joined.payload().end);
        }
        frame.truncate(segment.payload().end);
        frame.trim_front(segment.payload().start);
        self.packet.append(frame);
        self.joined.absorb(segment);
        self.segments += 1;
    }
}
