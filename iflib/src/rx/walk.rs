//! The walks over a receive queue.

use abi::iflib::Method;
use kern::Violation;
use kern::check::{Checkpoint, Moment, Switch};

use super::RxQueue;
use crate::advance;
use crate::descriptors::{self, Descriptors, Posted};
use crate::driver::Driver;

impl RxQueue {
    /// Follows a call into the driver.
    #[inline]
    pub(super) fn check(&mut self, driver: &Driver, moment: Moment, method: Method) {
        driver.check(moment, Some(method), |point| self.walk(point));
    }

    pub(crate) fn walk(&mut self, point: &Checkpoint) {
        point.run(Switch::Rings, || {
            if self.corrupt {
                return None;
            }
            let found = self.audit().or_else(|| self.find_corrupt_descriptor());
            self.corrupt = found.is_some();
            found
        });
        point.run(Switch::Lro, || self.lro.walk());
    }

    /// Checks every slot against the counts.
    fn audit(&self) -> Option<Violation> {
        let problem = self.lists.iter().find_map(|list| {
            let (posted, mut ages) = (list.posted, 0..list.slots.len());
            if !self.is_ordered {
                let held = ages.filter(|&id| list.holds(id)).count();
                return (held != posted)
                    .then(|| format!("{held} buffers disagree with {posted} posted"));
            }
            let age = ages.find(|&age| {
                let slot = &list.slots[advance(list.consumer, age, list.slots.len())];
                let is_lent = slot.map.is_loaded() || list.direct.is_some() && age < posted;
                slot.buffer.is_some() != (age < posted) || is_lent != (age < posted)
            })?;
            Some(format!(
                "the slot {age} after the consumer disagrees with {posted} posted"
            ))
        })?;
        Some(descriptors::bad_records(&self.name(), &problem))
    }

    fn find_corrupt_descriptor(&self) -> Option<Violation> {
        let list = self.lists.first().filter(|_| self.is_ordered)?;
        let ring = Descriptors::new(&list.ring, list.descriptor_size);
        // The driver may do as it likes with the descriptors of frames that it has reported.
        let reported = self.packets[..self.reported].iter();
        let spent = reported.map(|it| usize::from(it.fragment_count)).sum();
        let look = || {
            ring.find_gap((spent..list.posted).rev().map(|age| {
                let slot = advance(list.consumer, age, list.slots.len());
                let address = list.address(slot);
                Posted { slot, address }
            }))
        };
        let first = look()?;
        descriptors::settle();
        let gap = look().filter(|gap| gap.lacking == first.lacking)?;
        Some(ring.explain(&self.name(), &gap))
    }
}

#[cfg(test)]
mod tests {
    use super::RxQueue;
    use crate::descriptors::tests::with_parts;

    #[test]
    fn a_wrong_count_is_found() {
        let mut queue = with_parts(|ifnet, ring, tag| RxQueue::new(0, ifnet, ring, tag));
        let cluster = net::Cluster::new().unwrap();
        queue.lists[0].post(cluster, &mut Vec::new()).unwrap();
        assert_eq!(queue.audit(), None);
        queue.lists[0].posted += 1;
        let expected = "test0 RX queue 0: the slot 1 after the consumer disagrees with 2 posted";
        assert_eq!(queue.audit().unwrap().message, expected);
    }
}
