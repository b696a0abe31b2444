//! Statistics registers. Reading one clears it; a 64-bit pair clears with its high half.
//!
//! Checked against Linux 6.1 (`e1000/e1000_hw.h`, `e1000e/regs.h`) and FreeBSD 14
//! (`e1000_regs.h`).

/// Frames with a bad FCS.
pub const CRCERRS: u32 = 0x4000;
/// Alignment errors.
pub const ALGNERRC: u32 = 0x4004;
/// Symbol errors.
pub const SYMERRS: u32 = 0x4008;
/// Errors that the PHY signalled.
pub const RXERRC: u32 = 0x400C;
/// Frames missed because the RX FIFO was full.
pub const MPC: u32 = 0x4010;
/// Frames sent after one collision.
pub const SCC: u32 = 0x4014;
/// Frames given up after too many collisions.
pub const ECOL: u32 = 0x4018;
/// Frames sent after several collisions.
pub const MCC: u32 = 0x401C;
/// Late collisions.
pub const LATECOL: u32 = 0x4020;
/// Collisions.
pub const COLC: u32 = 0x4028;
/// Deferred transmissions.
pub const DC: u32 = 0x4030;
/// Transmissions without carrier.
pub const TNCRS: u32 = 0x4034;
/// Sequence errors.
pub const SEC: u32 = 0x4038;
/// Carrier extension errors.
pub const CEXTERR: u32 = 0x403C;
/// Frames received too short or too long.
pub const RLEC: u32 = 0x4040;
/// XON frames received.
pub const XONRXC: u32 = 0x4048;
/// XON frames sent.
pub const XONTXC: u32 = 0x404C;
/// XOFF frames received.
pub const XOFFRXC: u32 = 0x4050;
/// XOFF frames sent.
pub const XOFFTXC: u32 = 0x4054;
/// MAC control frames with an unknown opcode.
pub const FCRUC: u32 = 0x4058;
/// Frames of 64 bytes received.
pub const PRC64: u32 = 0x405C;
/// Frames of 65 to 127 bytes received.
pub const PRC127: u32 = 0x4060;
/// Frames of 128 to 255 bytes received.
pub const PRC255: u32 = 0x4064;
/// Frames of 256 to 511 bytes received.
pub const PRC511: u32 = 0x4068;
/// Frames of 512 to 1023 bytes received.
pub const PRC1023: u32 = 0x406C;
/// Longer frames received.
pub const PRC1522: u32 = 0x4070;
/// Good frames received.
pub const GPRC: u32 = 0x4074;
/// Broadcasts received.
pub const BPRC: u32 = 0x4078;
/// Multicasts received.
pub const MPRC: u32 = 0x407C;
/// Good frames sent.
pub const GPTC: u32 = 0x4080;
/// Good bytes received, low half. Read it first.
pub const GORCL: u32 = 0x4088;
/// Good bytes received, high half.
pub const GORCH: u32 = 0x408C;
/// Good bytes sent, low half. Read it first.
pub const GOTCL: u32 = 0x4090;
/// Good bytes sent, high half.
pub const GOTCH: u32 = 0x4094;
/// Frames that arrived while the ring had no buffer.
pub const RNBC: u32 = 0x40A0;
/// Frames received too short.
pub const RUC: u32 = 0x40A4;
/// Frames received too short, with a bad FCS.
pub const RFC: u32 = 0x40A8;
/// Frames received too long.
pub const ROC: u32 = 0x40AC;
/// Frames received too long, with a bad FCS.
pub const RJC: u32 = 0x40B0;
/// Management frames received.
pub const MGTPRC: u32 = 0x40B4;
/// Management frames dropped.
pub const MGTPDC: u32 = 0x40B8;
/// Management frames sent.
pub const MGTPTC: u32 = 0x40BC;
/// All bytes received, low half. Read it first.
pub const TORL: u32 = 0x40C0;
/// All bytes received, high half.
pub const TORH: u32 = 0x40C4;
/// All bytes sent, low half. Read it first.
pub const TOTL: u32 = 0x40C8;
/// All bytes sent, high half.
pub const TOTH: u32 = 0x40CC;
/// All frames received.
pub const TPR: u32 = 0x40D0;
/// All frames sent.
pub const TPT: u32 = 0x40D4;
/// Frames of 64 bytes sent.
pub const PTC64: u32 = 0x40D8;
/// Frames of 65 to 127 bytes sent.
pub const PTC127: u32 = 0x40DC;
/// Frames of 128 to 255 bytes sent.
pub const PTC255: u32 = 0x40E0;
/// Frames of 256 to 511 bytes sent.
pub const PTC511: u32 = 0x40E4;
/// Frames of 512 to 1023 bytes sent.
pub const PTC1023: u32 = 0x40E8;
/// Longer frames sent.
pub const PTC1522: u32 = 0x40EC;
/// Multicasts sent.
pub const MPTC: u32 = 0x40F0;
/// Broadcasts sent.
pub const BPTC: u32 = 0x40F4;
/// Segmentations done.
pub const TSCTC: u32 = 0x40F8;
/// Segmentations failed.
pub const TSCTFC: u32 = 0x40FC;
/// Interrupts asserted (82574).
pub const IAC: u32 = 0x4100;
/// Expiries of the RX packet timer (82574).
pub const ICRXPTC: u32 = 0x4104;
/// Expiries of the RX absolute timer (82574).
pub const ICRXATC: u32 = 0x4108;
/// Expiries of the TX packet timer (82574).
pub const ICTXPTC: u32 = 0x410C;
/// Expiries of the TX absolute timer (82574).
pub const ICTXATC: u32 = 0x4110;
/// Interrupts for an empty TX ring (82574).
pub const ICTXQEC: u32 = 0x4118;
/// Interrupts for a TX ring running low (82574).
pub const ICTXQMTC: u32 = 0x411C;
/// Interrupts for an RX ring running low (82574).
pub const ICRXDMTC: u32 = 0x4120;
/// Interrupts for an RX overrun (82574).
pub const ICRXOC: u32 = 0x4124;

/// The counters of both chips, in an order in which they may be read.
pub const COUNTERS: [u32; 58] = [
    CRCERRS, ALGNERRC, SYMERRS, RXERRC, MPC, SCC, ECOL, MCC, LATECOL, COLC, DC, TNCRS, SEC,
    CEXTERR, RLEC, XONRXC, XONTXC, XOFFRXC, XOFFTXC, FCRUC, PRC64, PRC127, PRC255, PRC511, PRC1023,
    PRC1522, GPRC, BPRC, MPRC, GPTC, GORCL, GORCH, GOTCL, GOTCH, RNBC, RUC, RFC, ROC, RJC, MGTPRC,
    MGTPDC, MGTPTC, TORL, TORH, TOTL, TOTH, TPR, TPT, PTC64, PTC127, PTC255, PTC511, PTC1023,
    PTC1522, MPTC, BPTC, TSCTC, TSCTFC,
];

/// The counters of interrupts, which came with the PCI Express chips.
pub const INTERRUPT_COUNTERS: [u32; 9] = [
    IAC, ICRXPTC, ICRXATC, ICTXPTC, ICTXATC, ICTXQEC, ICTXQMTC, ICRXDMTC, ICRXOC,
];
