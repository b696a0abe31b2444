//! The walk over a transmit queue.

use abi::iflib::Method;
use busdma::Segment;
use kern::Violation;
use kern::check::{Checkpoint, Moment, Switch};

use super::TxQueue;
use crate::advance;
use crate::descriptors::{self, Descriptors, Gap, Posted};
use crate::driver::Driver;

impl TxQueue {
    /// Follows a call into the driver.
    #[inline]
    pub(super) fn check(&mut self, driver: &Driver, moment: Moment, method: Method) {
        driver.check(moment, Some(method), |point| self.walk(driver, point));
    }

    pub(crate) fn walk(&mut self, driver: &Driver, point: &Checkpoint) {
        point.run(Switch::Rings, || {
            if self.corrupt {
                return None;
            }
            let found = self
                .audit()
                .or_else(|| self.find_corrupt_descriptor(driver));
            self.corrupt = found.is_some();
            found
        });
    }

    /// Notes which of a batch's addresses the driver has put where, while the chip cannot yet have
    /// touched them.
    #[inline]
    pub(super) fn note_addresses(&mut self, segments: &[Segment]) {
        if !Switch::Rings.is_due(Moment::Control) {
            self.noted = 0;
            return;
        }
        let ring = Descriptors::new(&self.ring, self.descriptor_size);
        // Drivers write segments in order, so the search goes on from the last one found.
        let mut rest = segments;
        for age in self.in_flight - self.unflushed..self.in_flight {
            let slot = advance(self.consumer, age, self.slots());
            let held = |&Segment { address, .. }| ring.holds(Posted { slot, address });
            let found = rest.iter().position(held);
            self.addresses[slot] = found.map(|at| rest[at].address);
            rest = &rest[found.map_or(0, |at| at + 1)..];
        }
        self.noted = self.in_flight.min(self.noted + self.unflushed);
    }

    /// Checks every record against the counts.
    fn audit(&self) -> Option<Violation> {
        let record = |age| &self.records[advance(self.oldest, age, self.slots())];
        let is_wrong = |&age: &usize| {
            let (record, in_use) = (record(age), age < self.frames);
            let is_lent = record.map.is_loaded() || self.direct.is_some() && in_use;
            record.frame.is_some() != in_use || is_lent != in_use
        };
        let problem = if let Some(age) = (0..self.slots()).find(is_wrong) {
            format!("record {age} disagrees with {} queued", self.frames)
        } else {
            let used: usize = (0..self.frames).map(|age| record(age).descriptors).sum();
            let counted = self.in_flight + self.credits;
            (used != counted).then(|| format!("frames fill {used} slots, not {counted}"))?
        };
        Some(descriptors::bad_records(&self.name(), &problem))
    }

    fn find_corrupt_descriptor(&mut self, driver: &Driver) -> Option<Violation> {
        let first = self.find_gap()?;
        // Some chips write back only the descriptors that ask for it, which leaves gaps. But the
        // driver then reports those done.
        descriptors::settle();
        while self.reclaim(driver) > 0 {}
        let gap = self.find_gap().filter(|gap| gap.lacking == first.lacking)?;
        Some(Descriptors::new(&self.ring, self.descriptor_size).explain(&self.name(), &gap))
    }

    fn find_gap(&self) -> Option<Gap> {
        let ages = self.in_flight.saturating_sub(self.noted)..self.in_flight;
        Descriptors::new(&self.ring, self.descriptor_size).find_gap(ages.rev().filter_map(|age| {
            let slot = advance(self.consumer, age, self.slots());
            self.addresses[slot].map(|address| Posted { slot, address })
        }))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::TxQueue;
    use crate::descriptors::tests::with_parts;

    #[rstest]
    #[case(|it: &mut TxQueue| it.frames += 1, "record 0 disagrees with 1 queued")]
    #[case(|it: &mut TxQueue| it.credits += 1, "frames fill 0 slots, not 1")]
    fn a_wrong_count_is_found(#[case] spoil: fn(&mut TxQueue), #[case] expected: &str) {
        let shape = crate::tx::Shape {
            slots: 8,
            ..Default::default()
        };
        let mut queue = with_parts(|ifnet, ring, tag| TxQueue::new(0, ifnet, ring, tag, shape));
        assert_eq!(queue.audit(), None);
        spoil(&mut queue);
        assert!(queue.audit().unwrap().message.ends_with(expected));
    }
}
