//! SWSM, which guards GSSR, which guards what the port shares.
//!
//! From `ixgbe_get_eeprom_semaphore`, `ixgbe_acquire_swfw_sync`, `ixgbe_setup_sfp_modules_82599`
//! and the I2C and MDIO functions, in Linux and DPDK.

use regs::ixgbe::*;

use crate::Finding;
use crate::state::{Seen, Write};
use crate::table::Register;

const SMBI: &str = "SWSM.SMBI";
const SWESMBI: &str = "SWSM.SWESMBI";
pub const EEPROM_PINS: &str = "EEC.REQ";
/// By their bits in GSSR: those of software, then the firmware's.
const RESOURCES: [&str; 10] = [
    "GSSR.SW_EEP_SM",
    "GSSR.SW_PHY0_SM",
    "GSSR.SW_PHY1_SM",
    "GSSR.SW_MAC_CSR_SM",
    "GSSR.SW_FLASH_SM",
    "GSSR.FW_EEP_SM",
    "GSSR.FW_PHY0_SM",
    "GSSR.FW_PHY1_SM",
    "GSSR.FW_MAC_CSR_SM",
    "GSSR.FW_FLASH_SM",
];
const PHYS: &[&str] = &[RESOURCES[1], RESOURCES[2]];
const MAC: &[&str] = &[RESOURCES[3]];

pub fn read(seen: &mut Seen<'_>, register: Register, value: u32) {
    match register.offset {
        SWSM => {
            match value & swsm::SMBI {
                0 => seen.take(SMBI),
                _ => seen.found_taken(SMBI),
            }
            if value & swsm::SWESMBI == 0 {
                seen.state.semaphores.free(SWESMBI);
            }
        }
        GSSR => {
            for (bit, name) in RESOURCES.into_iter().enumerate() {
                match value >> bit & 1 {
                    0 => seen.state.semaphores.free(name),
                    _ => seen.found_taken(name),
                }
            }
        }
        _ => {}
    }
}

pub fn holds_a_bus(seen: &Seen<'_>) -> bool {
    PHYS.iter().any(|name| seen.state.semaphores.holds(name))
}

/// `lan` is which of the chip's ports this is, if the driver has seen that.
pub fn write(seen: &mut Seen<'_>, write: &Write, lan: Option<usize>) {
    match write.register.offset {
        SWSM => {
            if !write.has(swsm::SMBI) {
                seen.release(SMBI, write);
            }
            match write.has(swsm::SWESMBI) {
                true => seen.take(SWESMBI),
                false => seen.state.semaphores.free(SWESMBI),
            }
        }
        GSSR => change_owners(seen, write),
        EEC if !write.has(eec::REQ) => seen.state.semaphores.free(EEPROM_PINS),
        EEC if write.sets(eec::REQ) => seen.take(EEPROM_PINS),
        I2CCTL => seen.demand_semaphore(lan.map_or(PHYS, |lan| &PHYS[lan..=lan]), write),
        MSCA => seen.demand_semaphore(PHYS, write),
        CORECTL if !write.has(corectl::WRITE_CMD) => seen.demand_semaphore(MAC, write),
        _ => {}
    }
}

fn change_owners(seen: &mut Seen<'_>, write: &Write) {
    let mut takes = false;
    for (bit, name) in RESOURCES.into_iter().enumerate() {
        let semaphores = &seen.state.semaphores;
        let is_new = !semaphores.holds(name) && semaphores.busy_since(name).is_none();
        if !write.has(1 << bit) {
            seen.release(name, write);
        } else if let Some(rival) = RESOURCES
            .get(bit + gssr::FW_SHIFT as usize)
            .filter(|_| is_new)
        {
            if write.has(1 << bit << gssr::FW_SHIFT) {
                let message = format!("{name} is taken while the firmware holds {rival}");
                let finding = Finding::error("chip/semaphore-stolen", name, message);
                seen.report(finding.at("taken here", write.event.site));
            }
            seen.take(name);
            takes = true;
        }
    }
    // Both sources give a resource back even if SWSM is refused.
    if takes || seen.shadow().last_read(SWSM).is_none() {
        seen.demand_semaphore(&[SMBI], write);
        seen.demand_semaphore(&[SWESMBI], write);
    }
}
