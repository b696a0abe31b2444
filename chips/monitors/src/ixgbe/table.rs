//! The registers of the 82599.
//!
//! A bit is reserved if Barrelfish's `e10k.dev` lays the register out without it, and neither
//! Linux nor DPDK sets it on this chip. TinyNF and ixy.rs show the same for EIMC and DTXMXSZRQ.

use std::sync::LazyLock;

use regs::ixgbe::*;

use crate::Direction;
use crate::table::{Role, Table, many, one, ring_rows};

/// Where Snabb and Barrelfish reach these.
const MRQC_ALIAS: u32 = 0xec80;
const RETA_ALIAS: u32 = 0xeb00;
/// The registers that the 82598 had elsewhere.
const ALIASED: usize = 16;

#[rustfmt::skip]
const COUNTERS: [u32; 20] = [
    CRCERRS, ILLERRC, ERRBC, GPRC, BPRC, MPRC, GPTC, BPTC, MPTC, GORCL, GORCH, GOTCL, GOTCH,
    RUC, RFC, ROC, RJC, TXDGPC, FCOERPDC, MNGPDC,
];

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut rows = vec![
        one("CTRL", CTRL).bits(ctrl::GIO_DIS | ctrl::RST_MASK),
        one("STATUS", STATUS).role(Role::ReadOnly),
        one("CTRL_EXT", CTRL_EXT).bits(0x1403_4000),
        one("GCR_EXT", GCR_EXT),
        one("ESDP", ESDP),
        one("I2CCTL", I2CCTL).bits(0xf),
        one("SWSM", SWSM),
        one("GSSR", GSSR),
        one("EEC", EEC),
        one("EERD", EERD),
        one("CORECTL", CORECTL),
        one("MSCA", MSCA),
        one("AUTOC", AUTOC),
        one("AUTOC2", AUTOC2),
        one("LINKS", LINKS).role(Role::ReadOnly),
        one("LINKS2", LINKS2).role(Role::ReadOnly),
        one("ANLP1", ANLP1).role(Role::ReadOnly),
        one("HLREG0", HLREG0),
        one("MAXFRS", MAXFRS).bits(maxfrs::MFS_MASK),
        one("MFLCN", MFLCN).bits(0xfff),
        one("FCCFG", FCCFG).bits(0x18),
        one("FCRTV", FCRTV).bits(0xffff),
        many("FCRTL", fcrtl, TRAFFIC_CLASSES).bits(0x8007_ffff),
        // For a class without a buffer, Linux and DPDK write a negative mark.
        one("FCRTH[0]", fcrth(0)).bits(0x8007_ffff),
        one("EICR", EICR).role(Role::Interrupt),
        one("EICS", EICS).role(Role::Interrupt),
        one("EIMS", EIMS).role(Role::Interrupt),
        // Linux and DPDK set it.
        one("EIMC", EIMC).role(Role::Interrupt).doubts(eicr::OTHER),
        one("EIAM", EIAM).role(Role::Interrupt),
        one("EIAC", EIAC).doubts(!(eicr::RTX_QUEUE | eicr::TCP_TIMER)),
        many("EICS_EX", eics_ex, 2).role(Role::Interrupt),
        many("EIMS_EX", eims_ex, 2).role(Role::Interrupt),
        many("EIMC_EX", eimc_ex, 2).role(Role::Interrupt),
        many("EIAM_EX", eiam_ex, 2).role(Role::Interrupt),
        // Linux sets the three lowest bits for the link's vector.
        many("EITR", eitr, VECTORS).bits(0x8fff_8fff),
        many("IVAR", ivar, QUEUES / 2).bits(0xbfbf_bfbf),
        one("IVAR_MISC", IVAR_MISC).bits(0xffff),
        one("GPIE", GPIE).bits(0xc000_ffff),
        one("FCTRL", FCTRL).bits(0x702 | fctrl::PMCF | fctrl::DPF),
        one("VLNCTRL", VLNCTRL).bits(0xf000_ffff),
        one("MCSTCTRL", MCSTCTRL).bits(0x7),
        many("PSRTYPE", psrtype, 64).bits(0xe000_1332),
        one("RXCSUM", RXCSUM).bits(0x3000),
        one("RFCTL", RFCTL),
        one("MRQC", MRQC).bits(0x01ff_000f),
        many("RETA", reta, RETA_WORDS).doubts(0xf0f0_f0f0),
        many("RAL", ral, RAR_ENTRIES),
        many("RAH", rah, RAR_ENTRIES).bits(0x8000_ffff),
        many("MTA", mta, TABLE_WORDS),
        many("VFTA", vfta, TABLE_WORDS),
        one("RXCTRL", RXCTRL).bits(rxctrl::RXEN | rxctrl::DMBYPS),
        one("RDRXCTL", RDRXCTL).bits(0x06be_000a),
        many("RXPBSIZE", rxpbsize, TRAFFIC_CLASSES).bits(0xf_fc00),
        many("RXDCTL", rxdctl, QUEUES).bits(rxdctl::ENABLE | rxdctl::SWFLSH | rxdctl::VME),
        many("SRRCTL", srrctl, QUEUES).bits(0x1fc0_3f7f),
        many("RSCCTL", rscctl, QUEUES).bits(0xd),
        many("DCA_RXCTRL", dca_rxctrl, QUEUES),
        one("SECRXCTRL", SECRXCTRL).bits(0x3),
        one("SECRXSTAT", SECRXSTAT).role(Role::ReadOnly),
        one("DMATXCTL", DMATXCTL).bits(0xffff_006b),
        one("DTXMXSZRQ", DTXMXSZRQ).bits(0xfff),
        one("MTQC", MTQC).bits(0xf),
        one("RTTDCS", RTTDCS).bits(0x80ce_0053),
        one("RTTDQSEL", RTTDQSEL).bits(0x7f),
        one("RTTBCNRC", RTTBCNRC).bits(0x80ff_ffff),
        many("TXPBSIZE", txpbsize, TRAFFIC_CLASSES).bits(0xf_fc00),
        many("TXPBTHRESH", txpbthresh, TRAFFIC_CLASSES).bits(0x3ff),
        many("TXDCTL", txdctl, QUEUES).bits(0x067f_7f7f),
        many("DCA_TXCTRL", dca_txctrl, QUEUES),
        many("RQSMR", rqsmr, QUEUES / 4).doubts(0xf0f0_f0f0),
        many("TQSM", tqsm, QUEUES / 4).doubts(0xf0f0_f0f0),
    ];
    rows.extend(COUNTERS.map(|offset| one("a statistics counter", offset).role(Role::ReadOnly)));
    let (rx, tx) = (Direction::Rx, Direction::Tx);
    rows.extend(ring_rows(rx, [rdbal, rdbah, rdlen, rdh, rdt], QUEUES));
    rows.extend(ring_rows(tx, [tdbal, tdbah, tdlen, tdh, tdt], QUEUES));
    Table::new(rows)
        .alias(srrctl_alias, srrctl, ALIASED)
        .alias(dca_rxctrl_alias, dca_rxctrl, ALIASED)
        .alias(psrtype_alias, psrtype, ALIASED)
        .alias(ral_alias, ral, ALIASED)
        .alias(rah_alias, rah, ALIASED)
        .alias(|word| RETA_ALIAS + 4 * word as u32, reta, RETA_WORDS)
        .alias(|_| MRQC_ALIAS, |_| MRQC, 1)
});
