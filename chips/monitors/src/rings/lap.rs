//! A TX tail that catches up with the head, which a monitor cannot read.
//!
//! The slot at the tail must be one that the chip has finished. A descriptor with RS shows that by
//! DD, unless the driver has cleared it since. So the rule holds only for a driver that has been
//! seen to leave DD in place.

use std::collections::VecDeque;

use regs::em::{TxDescriptor, txd};

use crate::Finding;
use crate::frames::Descriptor;
use crate::state::Seen;
use crate::table::Register;

#[derive(Default)]
pub struct Lap {
    /// How many descriptors the chip has been given.
    given: u64,
    /// Those of the last lap that have RS, each with its number.
    reporting: VecDeque<(u64, Descriptor)>,
    leaves_done: bool,
    pub follows_head: bool,
}

impl Lap {
    pub fn add(&mut self, descriptor: &Descriptor) {
        if descriptor.commands(txd::CMD_RS) {
            self.reporting.push_back((self.given, *descriptor));
        }
        self.given += 1;
    }

    pub fn check(&mut self, seen: &mut Seen<'_>, register: Register, tail: u32, slots: u32) {
        let Some(at_tail) = self.given.checked_sub(slots.into()) else {
            return;
        };
        while (self.reporting.front()).is_some_and(|(number, _)| *number < at_tail) {
            self.reporting.pop_front();
        }
        let now = |index: usize| {
            let (_, given) = self.reporting.get(index)?;
            let words: TxDescriptor = zerocopy::transmute!(seen.host.descriptor(given.at)?);
            Some((given, words))
        };
        let is_pending = |index| now(index).is_some_and(|(given, words)| given.words == words);
        let Some((oldest, words)) = now(0) else {
            return;
        };
        if words.upper & txd::STAT_DD != 0 {
            self.leaves_done = true;
        } else if self.leaves_done
            && !self.follows_head
            && is_pending(0)
            // By now the driver may have filled the oldest slot anew, with the same words.
            && is_pending(self.reporting.len() / 2)
        {
            let message = format!(
                "{register} is set to {tail}, a whole lap after a descriptor that the chip has not \
                 finished: slot {} has RS and no DD. The tail reaches or passes the head",
                oldest.slot
            );
            let finding = Finding::error("ring/tail-passes-head", register.row.name, message);
            seen.report(finding.at("written here", seen.host.site()));
        }
    }
}
