//! What must come before what, and what must be waited for.
//!
//! From `ixgbe_reset_hw_82599`, `ixgbe_enable_rx_dma_82599` and the set-up of queues in Linux and
//! DPDK, and from the datasheet as TinyNF's `device.h` quotes it.

use std::collections::BTreeMap;
use std::time::Duration;

use regs::ixgbe::*;

use super::{RDT, RXDCTL, TXDCTL, queue};
use crate::Direction;
use crate::rings::Rings;
use crate::state::{Seen, Write};
use crate::table::{Part, Register, Role};
use crate::wait::{Need, Wait};

const MASTER_DISABLE: Need = Need {
    since: "CTRL.GIO_DIS was set",
    remedy: "before a reset, wait for STATUS.GIO to clear",
    enough: Duration::from_millis(5),
};
const RELOAD: Need = Need {
    since: "a reset",
    remedy: "wait for EEC.ARD, or for 10 ms",
    enough: Duration::from_millis(5),
};
const SECURITY: Need = Need {
    since: "SECRXCTRL.RX_DIS was set",
    remedy: "wait for SECRXSTAT.SECRX_RDY, or a frame that is arriving can hang the receiver",
    enough: Duration::from_millis(2),
};
const RX_QUEUE: Need = Need {
    since: "RXDCTL.ENABLE was set",
    remedy: "wait until it reads back",
    enough: Duration::from_millis(5),
};
const MDIO: Need = Need {
    since: "the MDIO cycle before it began",
    remedy: "wait for MSCA.MDI_COMMAND to clear",
    enough: Duration::from_micros(5),
};

#[derive(Default)]
pub struct Waits {
    master_disable: Wait,
    reload: Wait,
    security: Wait,
    mdio: Wait,
    rx_queues: BTreeMap<usize, Wait>,
}

impl Waits {
    pub fn follow_reset(&mut self, seen: &Seen<'_>, write: &Write) {
        self.reload.begin(seen, write);
    }

    pub fn read(&mut self, register: Register, value: u32) {
        match register.row.first {
            STATUS if value & status::GIO == 0 => self.master_disable.end(),
            EEC if value & eec::ARD != 0 => self.reload.end(),
            SECRXSTAT if value & secrxstat::SECRX_RDY != 0 => self.security.end(),
            MSCA if value & msca::MDI_COMMAND == 0 => self.mdio.end(),
            RXDCTL if value & rxdctl::ENABLE != 0 => drop(self.rx_queues.remove(&register.index)),
            _ => {}
        }
    }

    pub fn check_order(&mut self, seen: &mut Seen<'_>, rings: &Rings, write: &Write) {
        let Register { row, index, .. } = write.register;
        if row.role != Role::Interrupt && row.first != CTRL && self.reload.is_own(seen) {
            self.reload.demand(seen, &RELOAD, write);
        }
        let mut needs = |offset, bit, problem| {
            if !seen.shadow().has(offset, bit) {
                seen.report(seen.out_of_order(write, problem));
            }
        };
        match row.first {
            CTRL if write.has(ctrl::RST_MASK) => self.check_reset(seen, rings, write),
            CTRL if write.sets(ctrl::GIO_DIS) => self.master_disable.begin(seen, write),
            MTQC => needs(
                RTTDCS,
                rttdcs::ARBDIS,
                "while the arbiter runs: set RTTDCS.ARBDIS first",
            ),
            GCR_EXT if write.sets(gcr_ext::BUFFERS_CLEAR) => needs(
                HLREG0,
                hlreg0::LPBK,
                "while HLREG0.LPBK is clear, so what BUFFERS_CLEAR flushes can reach the wire",
            ),
            SECRXCTRL if write.sets(secrxctrl::RX_DIS) => self.security.begin(seen, write),
            RXCTRL if write.sets(rxctrl::RXEN) => {
                let problem = "while SECRXCTRL.RX_DIS is clear, so a frame that is arriving can \
                               hang the receiver";
                needs(SECRXCTRL, secrxctrl::RX_DIS, problem);
                self.security.demand(seen, &SECURITY, write);
            }
            TXDCTL if write.sets(txdctl::ENABLE) => {
                needs(
                    DMATXCTL,
                    dmatxctl::TE,
                    "to enable its queue before DMATXCTL.TE is set",
                );
                check_tail_waited(seen, rings, Direction::Tx, write);
            }
            RXDCTL if write.sets(rxdctl::ENABLE) => {
                check_tail_waited(seen, rings, Direction::Rx, write);
                self.rx_queues.entry(index).or_default().begin(seen, write);
            }
            RDT if write.event.value != write.old => {
                if let Some(mut wait) = self.rx_queues.remove(&index) {
                    wait.demand(seen, &RX_QUEUE, write);
                }
            }
            MSCA => {
                self.mdio.demand(seen, &MDIO, write);
                self.mdio.begin(seen, write);
            }
            _ => {}
        }
    }

    fn check_reset(&mut self, seen: &mut Seen<'_>, rings: &Rings, write: &Write) {
        if !rings.has_run || !seen.state.is_master {
            return;
        }
        if !seen.shadow().has(CTRL, ctrl::GIO_DIS) {
            let problem = "to reset a chip that may be in the middle of DMA, which can hang the \
                           bus: set CTRL.GIO_DIS first";
            seen.report(seen.out_of_order(write, problem));
        }
        if seen.shadow().has(RXCTRL, rxctrl::RXEN) {
            let problem = "to reset a chip that is receiving: clear RXCTRL.RXEN first";
            seen.report(seen.out_of_order(write, problem));
        }
        self.master_disable.demand(seen, &MASTER_DISABLE, write);
    }
}

/// A queue that is only switched on again keeps its descriptors.
fn check_tail_waited(seen: &mut Seen<'_>, rings: &Rings, direction: Direction, write: &Write) {
    let queue = queue(direction, write.register.index);
    if let Some(ring) = rings.get(queue).filter(|ring| !ring.is_used)
        && let Some(&event) = queue
            .tail(seen.shadow())
            .filter(|tail| tail.value != ring.next)
    {
        let register = seen.register(queue.offset(Part::Tail));
        let early = Write {
            register,
            event,
            old: ring.next,
        };
        let problem = format!("before {}.ENABLE is set", write.register);
        let finding = seen.out_of_order(&early, &problem);
        seen.report(finding.at("enabled here", write.event.site));
    }
}
