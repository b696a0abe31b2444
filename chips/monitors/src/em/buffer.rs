//! The packet buffer: its split, and the water marks within the receiver's share.
//!
//! From `e1000_reset` and `e1000e_reset` in Linux, and `em_set_pba` and `em_hardware_init` in DPDK.

use regs::em::*;

use super::LONGEST_STANDARD;
use crate::required::BAD_VALUE;
use crate::shadow::Event;
use crate::state::Seen;
use crate::{Finding, Severity};

const KIB: u32 = 1024;

/// The last that is known of `PBA`, which is written before a reset and survives it.
#[derive(Clone, Copy)]
pub struct Split {
    access: Event,
    total: u32,
}

impl Split {
    pub fn new(access: Event, is_82574: bool) -> Self {
        let total = if is_82574 { 40 * KIB } else { 64 * KIB };
        Self { access, total }
    }

    fn rx_bytes(self) -> u32 {
        (self.access.value & pba::RXA_MASK) * KIB
    }

    pub fn has(self, value: u32) -> bool {
        (self.access.value ^ value) & pba::RXA_MASK == 0
    }

    /// `len` is that of a frame on the wire.
    #[inline]
    pub fn check_frame(&self, seen: &mut Seen<'_>, len: u32) {
        let tx_bytes = self.total.saturating_sub(self.rx_bytes());
        if len > tx_bytes {
            let message = format!(
                "PBA gives the receiver {} KiB of the packet buffer's {}, so a frame of {len} bytes \
                 does not fit the transmitter's share",
                self.rx_bytes() / KIB,
                self.total / KIB
            );
            let finding = Finding::error(BAD_VALUE, "PBA", message);
            seen.report(finding.at("written here", self.access.site));
        }
    }
}

pub fn audit(seen: &mut Seen<'_>, split: Option<Split>) {
    let shadow = seen.shadow();
    let (low, high) = (shadow.value(FCRTL), shadow.value(FCRTH) & fcrth::RTH);
    if high != 0 && low & fcrtl::XONE != 0 && low & fcrtl::RTL > high {
        let problem = "XON would be sent at a higher fill than XOFF";
        seen.bad_value(Severity::Error, &[FCRTL, FCRTH], problem);
    }
    if let Some(bytes) = split.map(Split::rx_bytes)
        && high != 0
        && high + LONGEST_STANDARD > bytes
    {
        let problem = format!(
            "PBA gives the receiver {} KiB, which can overflow before XOFF is sent",
            bytes / KIB
        );
        // FreeBSD's `em_reset` leaves room for a frame of its MTU, which may be small, in whole KiB.
        let severity = match high + KIB > bytes {
            true => Severity::Error,
            false => Severity::Warning,
        };
        seen.bad_value(severity, &[FCRTH], &problem);
    }
}
