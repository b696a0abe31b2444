//! What the 82574 needs around a reset, and breaches of the chips' rules.

use core::time::Duration;

use kpi::Bar;
use kpi::time::poll;
use regs::em::*;

use crate::{Fault, chosen};

pub fn before_82574_reset(registers: &Bar) {
    registers.write(CTRL, registers.read(CTRL) | ctrl::GIO_MASTER_DISABLE);
    let is_idle = || (registers.read(STATUS) & status::GIO_MASTER_ENABLE == 0).then_some(());
    poll(
        Duration::from_millis(80),
        Duration::from_micros(100),
        is_idle,
    );
    // The reset gives it back.
    registers.write(EXTCNF_CTRL, extcnf_ctrl::MDIO_SW_OWNERSHIP);
}

pub fn after_82574_reset(registers: &Bar) {
    registers.write(EXTCNF_CTRL, 0);
    let completions = match chosen() {
        Fault::RequiredBits => 0,
        _ => gcr2::ERRATUM_SET,
    };
    for (register, bits) in [
        (txdctl(0), txdctl::COUNT_DESC),
        (txdctl(1), txdctl::COUNT_DESC),
        (tarc(0), tarc::ERRATUM_SET),
        (CTRL_EXT, ctrl_ext::ERRATUM_SET),
        (GCR, gcr::ERRATUM_SET),
        (GCR2, completions),
    ] {
        // fault: required-bits
        registers.write(register, registers.read(register) | bits);
    }
}

/// Follows the start of both rings.
pub fn plant_in_init(registers: &Bar) {
    match chosen() {
        // fault: reserved-bits
        Fault::ReservedBits => registers.write(FCTTV, u32::MAX),
        Fault::KeepSemaphore => {
            // fault: keep-semaphore
            registers.write(EECD, registers.read(EECD) | eecd::REQ);
        }
        Fault::FutilePoll => {
            // fault: futile-poll
            let is_reset = || (registers.read(CTRL) & ctrl::RST != 0).then_some(());
            poll(
                Duration::from_millis(20),
                Duration::from_millis(1),
                is_reset,
            );
        }
        _ => {}
    }
}

/// Comes before the rings are programmed.
pub fn plant_before_rings(registers: &Bar) {
    if chosen() == Fault::EarlyReceiver {
        // fault: early-receiver
        registers.write(RCTL, rctl::EN);
    }
}
