//! The MAC, the link and flow control.
//!
//! Checked against `ixgbe_type.h` of Linux 6.1 and `base/ixgbe_type.h` of DPDK.

use super::element;

/// 1G link control.
pub const PCS1GLCTL: u32 = 0x4208;
/// Bits of [`PCS1GLCTL`].
pub mod pcs1glctl {
    /// Links even if negotiation times out.
    pub const AN_1G_TIMEOUT_EN: u32 = 0x0004_0000;
}

/// 1G link status.
pub const PCS1GLSTA: u32 = 0x420C;
/// Bits of [`PCS1GLSTA`].
pub mod pcs1glsta {
    /// Negotiation is complete.
    pub const AN_COMPLETE: u32 = 0x0001_0000;
    /// Negotiation timed out.
    pub const AN_TIMED_OUT: u32 = 0x0004_0000;
}

/// What 1G negotiation advertises.
pub const PCS1GANA: u32 = 0x4218;
/// Bits of [`PCS1GANA`].
pub mod pcs1gana {
    /// Full duplex, as `ADVERTISE_1000XFULL` of Linux's `mii.h`.
    pub const FULL_DUPLEX: u32 = 0x0000_0020;
    /// Symmetric pause.
    pub const SYM_PAUSE: u32 = 0x0000_0080;
    /// Asymmetric pause.
    pub const ASM_PAUSE: u32 = 0x0000_0100;
}

/// What the 1G partner advertises; laid out as [`PCS1GANA`].
pub const PCS1GANLP: u32 = 0x421C;
/// MAC control.
pub const HLREG0: u32 = 0x4240;
/// Bits of [`HLREG0`].
pub mod hlreg0 {
    /// Appends the FCS.
    pub const TXCRCEN: u32 = 0x0000_0001;
    /// Strips the FCS. Must equal [`rdrxctl::CRCSTRIP`](crate::ixgbe::rdrxctl::CRCSTRIP).
    pub const RXCRCSTRP: u32 = 0x0000_0002;
    /// Accepts frames up to [`MAXFRS`](super::MAXFRS).
    pub const JUMBOEN: u32 = 0x0000_0004;
    /// Pads short frames to 64 bytes.
    pub const TXPADEN: u32 = 0x0000_0400;
    /// MAC loopback.
    pub const LPBK: u32 = 0x0000_8000;
    /// The faster MDIO clock.
    pub const MDCSPD: u32 = 0x0001_0000;
    /// Reports length errors.
    pub const RXLNGTHERREN: u32 = 0x0800_0000;
}

/// MAC status.
pub const HLREG1: u32 = 0x4244;
/// Pause and pace.
pub const PAP: u32 = 0x4248;
/// MDIO command and address.
pub const MSCA: u32 = 0x425C;
/// Bits of [`MSCA`].
pub mod msca {
    /// Starts a cycle, and clears when it is over.
    pub const MDI_COMMAND: u32 = 0x4000_0000;
}

/// MDIO data.
pub const MSRWD: u32 = 0x4260;
/// Bits of [`MSRWD`].
pub mod msrwd {
    /// The data that was read.
    pub const READ_DATA_MASK: u32 = 0xFFFF_0000;
}

/// The largest frame, with its FCS (also called MHADD).
pub const MAXFRS: u32 = 0x4268;
/// Bits of [`MAXFRS`].
pub mod maxfrs {
    /// The size in bytes.
    pub const MFS_MASK: u32 = 0xFFFF_0000;
    /// Where that field starts.
    pub const MFS_SHIFT: u32 = 16;
}

/// What the MAC does with pause frames that it receives.
pub const MFLCN: u32 = 0x4294;
/// Bits of [`MFLCN`].
pub mod mflcn {
    /// Passes other MAC control frames to the host.
    pub const PMCF: u32 = 0x0000_0001;
    /// Discards pause frames.
    pub const DPF: u32 = 0x0000_0002;
    /// Obeys priority pause frames.
    pub const RPFCE: u32 = 0x0000_0004;
    /// Obeys link pause frames.
    pub const RFCE: u32 = 0x0000_0008;
    /// All priority flow control bits.
    pub const RPFCE_MASK: u32 = 0x0000_0FF4;
}

/// Link mode and negotiation.
pub const AUTOC: u32 = 0x42A0;
/// Bits of [`AUTOC`].
pub mod autoc {
    /// Forces the link up.
    pub const FLU: u32 = 0x0000_0001;
    /// The parallel 10G interface.
    pub const PMA_PMD_10G_MASK: u32 = 0x0000_0180;
    /// The 1G interface: clear for SFI.
    pub const PMA_PMD_1G_MASK: u32 = 0x0000_0200;
    /// Applies the link mode and restarts the link. Clears itself.
    pub const AN_RESTART: u32 = 0x0000_1000;
    /// Where the link mode starts.
    pub const LMS_SHIFT: u32 = 13;
    /// The link mode.
    pub const LMS_MASK: u32 = 0x0000_E000;
    /// Mode: 1G without negotiation.
    pub const LMS_1G_LINK_NO_AN: u32 = 0x0000_0000;
    /// Mode: parallel 10G without negotiation.
    pub const LMS_10G_LINK_NO_AN: u32 = 0x0000_2000;
    /// Mode: 1G with negotiation.
    pub const LMS_1G_AN: u32 = 0x0000_4000;
    /// Mode: serial 10G, as SFP+ needs.
    pub const LMS_10G_SERIAL: u32 = 0x0000_6000;
    /// Mode: backplane negotiation. A pipeline reset toggles this bit.
    pub const LMS_KX4_KX_KR: u32 = 0x0000_8000;
    /// Mode: SGMII.
    pub const LMS_SGMII_1G_100M: u32 = 0x0000_A000;
    /// Mode: backplane or 1G negotiation.
    pub const LMS_KX4_KX_KR_1G_AN: u32 = 0x0000_C000;
    /// Mode: backplane negotiation or SGMII.
    pub const LMS_KX4_KX_KR_SGMII: u32 = 0x0000_E000;
    /// Advertises KR.
    pub const KR_SUPP: u32 = 0x0001_0000;
    /// Advertises symmetric pause.
    pub const SYM_PAUSE: u32 = 0x1000_0000;
    /// Advertises asymmetric pause.
    pub const ASM_PAUSE: u32 = 0x2000_0000;
    /// Advertises KX.
    pub const KX_SUPP: u32 = 0x4000_0000;
    /// Advertises KX4.
    pub const KX4_SUPP: u32 = 0x8000_0000;
}

/// Link status.
pub const LINKS: u32 = 0x42A4;
/// Bits of [`LINKS`].
pub mod links {
    /// The speed.
    pub const SPEED_MASK: u32 = 0x3000_0000;
    /// Speed: 100 Mb/s.
    pub const SPEED_100: u32 = 0x1000_0000;
    /// Speed: 1 Gb/s.
    pub const SPEED_1G: u32 = 0x2000_0000;
    /// Speed: 10 Gb/s.
    pub const SPEED_10G: u32 = 0x3000_0000;
    /// The link is up.
    pub const UP: u32 = 0x4000_0000;
    /// Backplane negotiation is complete.
    pub const KX_AN_COMP: u32 = 0x8000_0000;
}

/// More link settings.
pub const AUTOC2: u32 = 0x42A8;
/// Bits of [`AUTOC2`].
pub mod autoc2 {
    /// The serial 10G interface.
    pub const PMA_PMD_10G_SERIAL_MASK: u32 = 0x0003_0000;
    /// Interface: SFI.
    pub const SFI_10G: u32 = 0x0002_0000;
    /// Any of these keeps the link down.
    pub const LINK_DISABLE_MASK: u32 = 0x7000_0000;
    /// The half that drivers restore after a reset.
    pub const UPPER_MASK: u32 = 0xFFFF_0000;
}

/// Negotiation state.
pub const ANLP1: u32 = 0x42B0;
/// Bits of [`ANLP1`].
pub mod anlp1 {
    /// Not zero once a restart has left the idle state.
    pub const AN_STATE_MASK: u32 = 0x000F_0000;
}

/// Management's claim on the link.
pub const MMNGC: u32 = 0x42D0;
/// Bits of [`MMNGC`].
pub mod mmngc {
    /// The driver must not reset the link or touch the laser.
    pub const MNG_VETO: u32 = 0x0000_0001;
}

/// More link status.
pub const LINKS2: u32 = 0x4324;
/// Reaches the analog core; takes the words of an SFP init sequence.
pub const CORECTL: u32 = 0x1_4F00;
/// Bits of [`CORECTL`].
pub mod corectl {
    /// Set by drivers to read an analog register, despite its name.
    pub const WRITE_CMD: u32 = 0x0001_0000;
}

/// The pause time that is sent, for two traffic classes. There are 4.
pub const fn fcttv(pair: usize) -> u32 {
    element(0x3200, 4, pair)
}
/// The RX buffer's low watermark in bytes. There are 8.
pub const fn fcrtl(class: usize) -> u32 {
    element(0x3220, 4, class)
}
/// Bits of [`fcrtl()`].
pub mod fcrtl {
    /// Sends XON below it.
    pub const XONE: u32 = 0x8000_0000;
}

/// The RX buffer's high watermark in bytes. There are 8.
pub const fn fcrth(class: usize) -> u32 {
    element(0x3260, 4, class)
}
/// Bits of [`fcrth()`].
pub mod fcrth {
    /// Sends XOFF above it.
    pub const FCEN: u32 = 0x8000_0000;
}

/// The EtherType and opcode of priority pause frames.
pub const PFCTOP: u32 = 0x3008;
/// When to send XOFF again.
pub const FCRTV: u32 = 0x32A0;
/// Which pause frames are sent.
pub const FCCFG: u32 = 0x3D00;
/// Bits of [`FCCFG`].
pub mod fccfg {
    /// Link pause frames.
    pub const TFCE_802_3X: u32 = 0x0000_0008;
    /// Priority pause frames.
    pub const TFCE_PRIORITY: u32 = 0x0000_0010;
}

/// Transmit flow control status.
pub const TFCS: u32 = 0xCE00;
/// Bits of [`TFCS`].
pub mod tfcs {
    /// The transmitter is paused.
    pub const TXOFF: u32 = 0x0000_0001;
}
