//! What the MAC and the PHY need to share a line with their partner.
//!
//! From `e1000_configure_tx`, `e1000_config_collision_dist` and `e1000_copper_link_mgp_setup` in
//! Linux, `eth_em_tx_init` and `e1000_copper_link_setup_m88` in DPDK, and FreeBSD's
//! `em_initialize_transmit_unit`.

use regs::em::phy::{EPSCR, ID2, PSCR, REVISION_MASK, epscr, pscr};
use regs::em::*;

use crate::required::REQUIRED;
use crate::shadow::Event;
use crate::state::{Seen, Write};
use crate::{Finding, Severity};

const GAP: u32 = (1 << tipg::IPGR1_SHIFT) - 1;
/// The first M88E1011 that needs no help with its TX clock.
const MATURE_REVISION: u32 = 4;

/// The fields that must not be 0, and whether only half duplex uses them.
const TIMINGS: [(u32, &str, u32, bool); 5] = [
    (TIPG, "IPGT", GAP, false),
    (TIPG, "IPGR1", GAP << tipg::IPGR1_SHIFT, true),
    (TIPG, "IPGR2", GAP << tipg::IPGR2_SHIFT, true),
    (TCTL, "CT", tctl::CT, true),
    (TCTL, "COLD", tctl::COLD, true),
];

/// What the driver has told the PHY. A reset of the MAC leaves that alone.
#[derive(Clone, Copy, Default)]
pub struct Line {
    revision: Option<u32>,
    control: Option<Event>,
    extended_control: Option<Event>,
    /// The next frame is to be judged.
    is_due: bool,
}

fn phy_register(command: u32) -> u32 {
    (command & mdic::REG_MASK) >> mdic::REG_SHIFT
}

impl Line {
    pub fn write(&mut self, seen: &mut Seen<'_>, write: &Write) {
        let value = write.event.value;
        match write.register.offset {
            CTRL if write.has(ctrl::PHY_RST) => {
                (self.control, self.extended_control) = (None, None)
            }
            MDIC if write.has(mdic::OP_READ) == write.has(mdic::OP_WRITE) => {
                let problem = "an access to the PHY is either a read or a write";
                seen.bad_value(Severity::Error, &[MDIC], problem);
            }
            MDIC if write.has(mdic::OP_WRITE) => match phy_register(value) {
                PSCR => self.control = Some(write.event),
                EPSCR => self.extended_control = Some(write.event),
                _ => {}
            },
            TIPG | TCTL => self.is_due = true,
            _ => {}
        }
    }

    pub fn read(&mut self, offset: u32, value: u32) {
        const OUTCOME: u32 = mdic::READY | mdic::ERROR;
        match offset {
            MDIC if value & OUTCOME == mdic::READY && phy_register(value) == ID2 => {
                self.revision = Some(value & REVISION_MASK);
            }
            STATUS => self.is_due = true,
            _ => {}
        }
    }

    /// Judges what the driver has written, as it hands a frame over. Drivers set some of it only
    /// once they have a link.
    #[inline]
    pub fn check(&mut self, seen: &mut Seen<'_>, is_82574: bool) {
        if std::mem::take(&mut self.is_due) {
            self.judge(seen, is_82574);
        }
    }

    #[cold]
    fn judge(&mut self, seen: &mut Seen<'_>, is_82574: bool) {
        let state = seen.shadow().last_read(STATUS).unwrap_or(0);
        let is_half_duplex = state & (status::LU | status::FD) == status::LU;
        for (offset, field, bits, is_for_half_duplex) in TIMINGS {
            let written = seen.shadow().written(offset);
            if written.is_some_and(|write| write.value & bits == 0)
                && (is_half_duplex || !is_for_half_duplex)
            {
                let problem = match is_for_half_duplex {
                    true => format!("{field} is 0, which a link in half duplex cannot work with"),
                    false => format!("{field} is 0, which leaves too short a gap between frames"),
                };
                seen.bad_value(Severity::Error, &[offset], &problem);
            }
        }
        if is_82574 {
            return;
        }
        if is_half_duplex {
            let need = "ASSERT_CRS_ON_TX must be set for half duplex";
            require(seen, "PSCR", self.control, pscr::ASSERT_CRS_ON_TX, need);
        }
        if self.revision.is_some_and(|it| it < MATURE_REVISION) {
            let need = "TX_CLK must be 25 MHz before revision 4";
            require(seen, "EPSCR", self.extended_control, epscr::TX_CLK_25, need);
        }
    }
}

fn require(seen: &mut Seen<'_>, name: &'static str, write: Option<Event>, bits: u16, need: &str) {
    if let Some(write) = write.filter(|write| write.value as u16 & bits != bits) {
        let value = write.value as u16;
        let message = format!("the PHY's {name} is written as {value:#06x}, but {need}");
        seen.report(Finding::error(REQUIRED, name, message).at("last written here", write.site));
    }
}
