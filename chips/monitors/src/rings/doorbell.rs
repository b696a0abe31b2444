//! What a tail hands over.

use regs::em::{TxDescriptor, rxd};

use super::{DESCRIPTOR_SIZE, Queue, Ring, Rings};
use crate::frames::{DESCRIPTOR, Descriptor};
use crate::state::{Rules, Seen};
use crate::table::Part;
use crate::{Buffer, Direction, Finding, RingInUse};

/// The bits of a ring's length: a multiple of 128 bytes, below 1 MiB.
const LENGTH_BITS: u32 = 0x000f_ff80;

/// How many descriptors are copied out of a ring at a time.
const READ_AT_ONCE: usize = 32;

impl Rings {
    /// Gives the chip what lies before the tail, if the queue is enabled.
    pub(super) fn ring_doorbell(
        &mut self,
        seen: &mut Seen<'_>,
        rules: &mut dyn Rules,
        queue: Queue,
    ) {
        let ring = self.rings.entry(queue).or_default();
        let tail = queue.tail(seen.shadow()).map_or(0, |tail| tail.value);
        let slots = queue.slots(seen.shadow());
        // A ring's registers may be written in any order before it is enabled.
        if ring.enabled.is_none() || tail == ring.next || seen.state.is_blind() {
            return;
        }
        if !ring.is_used && !check_geometry(seen, queue, self.alignment) {
            return;
        }
        for (part, index) in [(Part::Tail, tail), (Part::Head, ring.next)] {
            if index >= slots {
                return report_range(seen, queue, part, index);
            }
        }
        ring.is_used = true;
        if seen.state.is_master {
            self.has_run = true;
            take(seen, queue, ring);
        }
        hand_over(seen, rules, queue, ring, tail);
    }
}

fn report_range(seen: &mut Seen<'_>, queue: Queue, part: Part, index: u32) {
    let (register, length) = (
        seen.register(queue.offset(part)),
        queue.offset(Part::Length),
    );
    let message = format!(
        "{register} is set to {index}, but {} gives {queue} only the slots 0 to {}",
        seen.register(length),
        queue.slots(seen.shadow()).saturating_sub(1)
    );
    let finding = Finding::error("ring/tail-range", register.row.name, message)
        .at("written here", seen.shadow().site(register.offset))
        .at("the ring's length is set here", seen.shadow().site(length));
    seen.report(finding);
}

/// Returns whether the ring is one that the chip can use.
fn check_geometry(seen: &mut Seen<'_>, queue: Queue, alignment: u32) -> bool {
    let [base, length] = [Part::BaseLow, Part::Length].map(|part| queue.offset(part));
    let (offset, problem) = match [base, length].map(|offset| seen.shadow().value(offset)) {
        [_, 0] => (length, "gives it no slots".into()),
        [_, len] if len & !LENGTH_BITS != 0 => (length, "is no multiple of 128 below 1 MiB".into()),
        [low, _] if low % alignment != 0 => (base, format!("is no multiple of {alignment}")),
        _ => return true,
    };
    let (register, shadow) = (seen.register(offset), seen.shadow());
    let message = format!(
        "{queue} is given descriptors, but {register} is {:#x}, which {problem}",
        shadow.value(offset)
    );
    let finding = Finding::error("ring/geometry", register.row.name, message)
        .at("written here", shadow.site(offset))
        .at(
            "the tail is moved here",
            shadow.site(queue.offset(Part::Tail)),
        );
    seen.report(finding);
    false
}

fn take(seen: &Seen<'_>, queue: Queue, ring: &mut Ring) {
    if ring.taken.is_some() {
        return;
    }
    let shadow = seen.shadow();
    let [low, high, length] = [Part::BaseLow, Part::BaseHigh, Part::Length].map(|part| {
        let offset = queue.offset(part);
        (seen.register(offset), shadow.value(offset))
    });
    let site = |offset| shadow.site(offset).unwrap_or_else(|| seen.host.site());
    let base = *ring.taken.insert(queue.base(shadow));
    seen.host.ring_taken(&RingInUse {
        base,
        len: length.1.into(),
        programmed: site(low.0.offset),
        programmed_high: site(high.0.offset),
        sized: site(length.0.offset),
        registers: format_args!(
            "{} is {:#x}, {} is {:#x}, and {} is {:#x}",
            high.0, high.1, low.0, low.1, length.0, length.1
        ),
    });
}

/// A driver tells a new frame by DD, by its length, or by the head. Linux's ixgbe clears only the
/// length, and its e1000 only the status.
#[inline]
fn check_blank(
    seen: &mut Seen<'_>,
    is_legacy: bool,
    (queue, slot, at): (Queue, u32, u64),
    words: &TxDescriptor,
) {
    let (status, len) = match is_legacy {
        true => (words.upper, words.lower as u16),
        false => (words.lower, words.upper as u16),
    };
    if status & rxd::STAT_DD != 0 && len != 0 && !seen.state.reads_rx_head {
        let message = format!(
            "the descriptor in slot {slot} of {queue} is handed over with DD set and a length of \
             {len}, so it looks like a frame before the chip has written one"
        );
        let finding = Finding::error(DESCRIPTOR, "DD", message)
            .at("written here", seen.host.writer_of(at))
            .at("handed to the chip here", seen.host.site());
        seen.report(finding);
    }
}

fn hand_over(seen: &mut Seen<'_>, rules: &mut dyn Rules, queue: Queue, ring: &mut Ring, tail: u32) {
    let (base, slots) = (queue.base(seen.shadow()), queue.slots(seen.shadow()));
    let register = seen.register(queue.offset(Part::Tail));
    let (mut slot, mut last) = (std::mem::replace(&mut ring.next, tail), None);
    let rx_len = match queue.direction {
        Direction::Rx => rules.rx_buffer_size(seen.shadow(), queue.index),
        Direction::Tx => None,
    };
    let is_legacy = rx_len.is_some() && rules.has_legacy_rx(seen.shadow(), queue.index);
    let (judges_buffers, mut room) = (seen.host.judges_buffers(), [[0; 16]; READ_AT_ONCE]);
    let address_of = |slot: u32| base.wrapping_add((slot * DESCRIPTOR_SIZE).into());
    while slot != tail {
        let straight = if slot < tail { tail } else { slots } - slot;
        let most = READ_AT_ONCE.min(straight as usize);
        let is_there = |&count: &usize| seen.host.descriptors(address_of(slot), &mut room[..count]);
        // Whoever knows the memory reports a ring that is not there, or not all there.
        let Some(count) = [most, 1].into_iter().find(is_there) else {
            ring.lap = Default::default();
            return;
        };
        for (slot, &bytes) in (slot..).zip(&room[..count]) {
            let (at, words): (_, TxDescriptor) = (address_of(slot), zerocopy::transmute!(bytes));
            let mut len = rx_len;
            if queue.direction == Direction::Tx {
                let descriptor = last.insert(Descriptor {
                    queue: queue.index,
                    slot,
                    at,
                    words,
                });
                ring.lap.add(descriptor);
                len = rules.lint(seen, descriptor);
            } else if rx_len.is_some() {
                check_blank(seen, is_legacy, (queue, slot, at), &words);
            }
            if let Some(len) = len.filter(|_| judges_buffers) {
                seen.host.buffer_posted(&Buffer {
                    descriptor: at,
                    address: words.address,
                    len,
                    direction: queue.direction,
                    handed_by: format_args!(
                        "{register} = {tail} hands over slot {slot} of {queue}, with {len} bytes at {:#x}",
                        words.address
                    ),
                });
            }
        }
        slot = (slot + count as u32) % slots;
    }
    if let Some(last) = last {
        rules.gatherer(queue.index).check_whole(seen, &last);
        ring.lap.check(seen, register, tail, slots);
    }
}
