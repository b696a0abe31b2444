//! The registers of the 82540EM and 82574L.
//!
//! A bit is reserved if Barrelfish's `e1000.dev` lays the register out without it, and either
//! QEMU's `e1000e_core.c` drops it or Linux's headers and `e1000_reg_test` know nothing of it.

use std::sync::LazyLock;

use regs::em::*;

use crate::Direction;
use crate::table::{Role, Row, Table, many, one, ring_rows};

/// The chips have one more than drivers use.
pub const ADDRESSES: usize = RAR_ENTRIES + 1;
const LOW_HALF: u32 = 0xffff;

pub static I82540: LazyLock<Table> = LazyLock::new(|| {
    let mut rows = shared(1);
    rows.extend([
        one("STATUS", STATUS).role(Role::ReadOnly),
        one("RCTL", RCTL).bits(0x06df_b3fe),
    ]);
    Table::new(rows)
});

pub static I82574: LazyLock<Table> = LazyLock::new(|| {
    let mut rows = shared(2);
    rows.extend([
        // A write clears PHYRA.
        one("STATUS", STATUS),
        one("RCTL", RCTL).bits(0x7edf_bffe),
        one("IAM", IAM).role(Role::Interrupt),
        one("EIAC", EIAC).role(Role::Interrupt),
        one("IVAR", IVAR).bits(0x800f_ffff),
        many("EITR", eitr, MSIX_VECTORS).doubts(!LOW_HALF),
        one("EXTCNF_CTRL", EXTCNF_CTRL),
        one("EEMNGCTL", EEMNGCTL),
        one("RFCTL", RFCTL),
        one("MRQC", MRQC).doubts(!0x01ff_0007),
        many("RETA", reta, RETA_WORDS),
        many("RSSRK", rssrk, RSSRK_WORDS),
        many("TARC", tarc, 2),
        one("GCR", GCR),
        one("GCR2", GCR2),
    ]);
    Table::new(rows)
});

fn shared(queues: usize) -> Vec<Row> {
    let mut rows = vec![
        one("CTRL", CTRL),
        one("CTRL_EXT", CTRL_EXT),
        one("EECD", EECD),
        one("EERD", EERD),
        one("MDIC", MDIC).bits(0x7fff_ffff),
        one("MANC", MANC),
        one("LEDCTL", LEDCTL),
        one("PBA", PBA),
        one("FCAL", FCAL),
        one("FCAH", FCAH).bits(LOW_HALF),
        one("FCT", FCT).bits(LOW_HALF),
        one("FCTTV", FCTTV).bits(LOW_HALF),
        // The chips ignore the low three bits.
        one("FCRTL", FCRTL).bits(fcrtl::XONE | LOW_HALF),
        one("FCRTH", FCRTH).bits(1 << 31 | LOW_HALF),
        one("VET", VET).bits(LOW_HALF),
        one("ICR", ICR).role(Role::Interrupt),
        one("ICS", ICS).role(Role::Interrupt),
        one("IMS", IMS).role(Role::Interrupt),
        one("IMC", IMC).role(Role::Interrupt),
        one("ITR", ITR).bits(itr::INTERVAL_MASK),
        one("RDTR", RDTR).bits(rdtr::FPD | rdtr::DELAY_MASK),
        one("RADV", RADV).bits(rdtr::DELAY_MASK),
        one("TIDV", TIDV).bits(rdtr::FPD | rdtr::DELAY_MASK),
        one("TADV", TADV).bits(rdtr::DELAY_MASK),
        one("RSRPD", RSRPD).bits(0xfff),
        one("TCTL", TCTL).bits(0x7f7f_fffa),
        one("TIPG", TIPG).bits(0x3fff_ffff),
        one("AIT", AIT).doubts(!LOW_HALF),
        one("RXCSUM", RXCSUM).doubts(!0x3fff),
        many("RXDCTL", rxdctl, queues),
        many("TXDCTL", txdctl, queues),
        many("RAL", ral, ADDRESSES),
        many("RAH", rah, ADDRESSES).doubts(!0x8007_ffff),
        many("MTA", mta, MTA_WORDS),
        many("VFTA", vfta, VFTA_WORDS),
    ];
    rows.extend(COUNTERS.map(|offset| one("a statistics counter", offset).role(Role::ReadOnly)));
    let (rx, tx) = (Direction::Rx, Direction::Tx);
    rows.extend(ring_rows(rx, [rdbal, rdbah, rdlen, rdh, rdt], queues));
    rows.extend(ring_rows(tx, [tdbal, tdbah, tdlen, tdh, tdt], queues));
    rows
}
