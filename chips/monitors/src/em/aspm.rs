//! The 82574's PCIe link must stay out of L0s and L1.
//!
//! From `e1000_82574_info` in Linux and `em_disable_aspm` in FreeBSD. DPDK leaves it to the host.

use crate::required::REQUIRED;
use crate::state::Seen;
use crate::{Finding, Severity, Site};

/// In configuration space.
pub const LINK_CONTROL: usize = 0xf0;
const STATES: u8 = 0x3;
const SUBJECT: &str = "ASPM";
const RULE: &str = "the 82574 can hang or leave the bus in L0s and L1";

/// The low byte of the link control register, as it was last seen.
#[derive(Clone, Copy, Default)]
pub struct Aspm(u8);

impl Aspm {
    pub fn follow(&mut self, seen: &mut Seen<'_>, offset: usize, data: &[u8], is_write: bool) {
        let Some(&control) = LINK_CONTROL.checked_sub(offset).and_then(|at| data.get(at)) else {
            return;
        };
        // To write back the ones of a device that has gone is not to choose them.
        let was_gone = std::mem::replace(&mut self.0, control) == u8::MAX;
        if is_write && !was_gone && control & STATES != 0 {
            let message = format!(
                "the PCIe link control register is written with {control:#04x}, which leaves ASPM \
                 on: {RULE}"
            );
            let finding = Finding::error(REQUIRED, SUBJECT, message);
            seen.report(finding.at("written here", seen.host.site()));
        }
    }

    pub fn audit(self, seen: &mut Seen<'_>, started: Site) {
        if self.0 != u8::MAX && self.0 & STATES != 0 {
            let message = format!("ASPM is on in the PCIe link control register: {RULE}");
            let finding = Finding::error(REQUIRED, SUBJECT, message).rated(Severity::Warning);
            seen.report(finding.at("the chip is started here", started));
        }
    }
}
