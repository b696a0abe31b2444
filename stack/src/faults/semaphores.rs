//! Which hardware semaphores the driver holds, and a firmware that keeps them from it.
//!
//! As Linux and DPDK use them in `e1000_get_hw_semaphore_82573`, `e1000_acquire_eeprom`,
//! `ixgbe_get_eeprom_semaphore` and `ixgbe_acquire_swfw_sync`.

use std::time::Duration;

use control::device_fault::Semaphore;
use guard::Chip;
use kern::{Violation, time};
use regs::em::extcnf_ctrl::MDIO_SW_OWNERSHIP;
use regs::em::{EECD, EXTCNF_CTRL, MDIC, eecd};
use regs::ixgbe::{GSSR, I2CCTL, SWSM, gssr, swsm};

use super::trigger::{Access, Place};

/// Both outside drivers wait for a second before they take a resource from its owner.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

const SOFTWARE_BITS: u32 = (1 << gssr::FW_SHIFT) - 1;
const FIRMWARE_BITS: u32 = SOFTWARE_BITS << gssr::FW_SHIFT;
const FIRMWARE_BUSES: u32 = (gssr::PHY0_SM | gssr::PHY1_SM) << gssr::FW_SHIFT;

/// The register, bit and name of each semaphore that software can hold.
fn latches(chip: Chip) -> &'static [(u32, u32, &'static str)] {
    match chip {
        Chip::I82540 => &[(EECD, eecd::REQ, "EECD.REQ")],
        Chip::I82574 => &[
            (EECD, eecd::REQ, "EECD.REQ"),
            (
                EXTCNF_CTRL,
                MDIO_SW_OWNERSHIP,
                "EXTCNF_CTRL.MDIO_SW_OWNERSHIP",
            ),
        ],
        Chip::I82599 => &[
            (SWSM, swsm::SMBI, "SWSM.SMBI"),
            (SWSM, swsm::SWESMBI, "SWSM.SWESMBI"),
            (GSSR, gssr::EEP_SM, "GSSR.EEP_SM"),
            (GSSR, gssr::PHY0_SM, "GSSR.PHY0_SM"),
            (GSSR, gssr::PHY1_SM, "GSSR.PHY1_SM"),
            (GSSR, gssr::MAC_CSR_SM, "GSSR.MAC_CSR_SM"),
            (GSSR, gssr::FLASH_SM, "GSSR.FLASH_SM"),
        ],
    }
}

/// The bit of [`Semaphores::held`] for the 82599's first, which a read takes.
const HOLDS_SMBI: u32 = 1;

pub fn offered(chip: Chip) -> &'static [Semaphore] {
    match chip {
        Chip::I82540 => &[],
        Chip::I82574 => &[Semaphore::Phy],
        Chip::I82599 => &[Semaphore::Arbiter, Semaphore::Resources],
    }
}

#[derive(Default)]
pub struct Semaphores {
    /// A bit for each of [`latches`].
    held: u32,
    firmware: Option<Hold>,
    /// What the last read of the device's `GSSR` gave.
    true_owners: u32,
}

struct Hold {
    which: Semaphore,
    since: Duration,
    until: Duration,
    /// The firmware's bits of `GSSR` that no driver has cleared.
    resources: u32,
    was_ignored: bool,
}

impl Semaphores {
    pub fn held(&self) -> u32 {
        self.held
    }

    fn each_held(&self, chip: Chip) -> impl Iterator<Item = (u32, u32, &'static str)> {
        let held = self.held;
        let numbered = latches(chip).iter().enumerate();
        numbered.filter_map(move |(index, latch)| (held >> index & 1 != 0).then_some(*latch))
    }

    pub fn names(&self, chip: Chip) -> String {
        Vec::from_iter(self.each_held(chip).map(|(.., name)| name)).join(", ")
    }

    /// The writes that free what the driver holds of the 82599's, which outlast a reset.
    pub fn releases(&mut self, chip: Chip) -> Vec<(u32, u32)> {
        let lasting = self.each_held(chip).filter(|_| chip == Chip::I82599);
        let mut writes = Vec::from_iter(lasting.map(|(register, ..)| match register {
            GSSR => (GSSR, self.true_owners & !SOFTWARE_BITS),
            _ => (register, 0),
        }));
        writes.reverse();
        self.forget_software();
        writes
    }

    pub fn forget_software(&mut self) {
        self.held = 0;
    }

    /// Whether an access begins to take a semaphore that the firmware could still get first.
    pub fn is_attempt(&self, which: Semaphore, access: Access) -> bool {
        match (which, access.place, access.written) {
            (Semaphore::Phy, Place::Register(EXTCNF_CTRL), Some(value)) => {
                self.held == 0 && value & MDIO_SW_OWNERSHIP != 0
            }
            (Semaphore::Arbiter, Place::Register(SWSM), None) => self.held & HOLDS_SMBI == 0,
            (Semaphore::Resources, Place::Register(SWSM), None) => self.held == 0,
            _ => false,
        }
    }

    pub fn keep(&mut self, which: Semaphore, time: Duration) {
        self.firmware = Some(Hold {
            which,
            since: time::uptime(),
            until: time::after(time),
            resources: FIRMWARE_BITS,
            was_ignored: false,
        });
    }

    pub fn is_kept(&mut self) -> bool {
        self.firmware.take_if(|hold| time::uptime() >= hold.until);
        self.firmware.is_some()
    }

    pub fn release_firmware(&mut self) {
        self.firmware = None;
    }

    pub fn read(&mut self, chip: Chip, register: u32, value: u32) -> u32 {
        match (chip, register) {
            (Chip::I82599, SWSM) => self.held |= HOLDS_SMBI,
            (Chip::I82599, GSSR) => {
                self.true_owners = value;
                self.is_kept();
                if let Some(hold) = &self.firmware
                    && hold.which == Semaphore::Resources
                {
                    return value | hold.resources;
                }
            }
            _ => {}
        }
        value
    }

    /// Gives what the device is to get. A request that is not granted never gets there, so it does
    /// not read back.
    pub fn write(&mut self, chip: Chip, register: u32, mut value: u32) -> u32 {
        if self.is_kept()
            && let Some(hold) = &mut self.firmware
        {
            value = hold.write(register, value, self.true_owners);
        }
        for (index, &(own, bit, _)) in latches(chip).iter().enumerate() {
            if own == register {
                self.held = self.held & !(1 << index) | u32::from(value & bit != 0) << index;
            }
        }
        value
    }
}

impl Hold {
    fn write(&mut self, register: u32, value: u32, owners: u32) -> u32 {
        let claimed = value & !owners & SOFTWARE_BITS;
        match (self.which, register) {
            (Semaphore::Phy, EXTCNF_CTRL) => return value & !MDIO_SW_OWNERSHIP,
            (Semaphore::Phy, MDIC) => self.ignored("starts a PHY access in MDIC"),
            (Semaphore::Arbiter, SWSM) => return value & !swsm::SWESMBI,
            // Giving a resource back without it is the lesser evil, and the outside drivers do.
            (Semaphore::Arbiter, GSSR) if claimed != 0 => self.ignored("takes a resource in GSSR"),
            (Semaphore::Resources, GSSR) => {
                let kept = self.resources;
                self.resources &= value;
                if claimed << gssr::FW_SHIFT & self.resources != 0 {
                    self.ignored("sets its own bit in GSSR beside the firmware's");
                } else if kept != self.resources && time::uptime() < self.since + LEAST_PATIENCE {
                    self.ignored("clears the firmware's bit in GSSR without waiting");
                }
                return value & !(kept & !owners);
            }
            (Semaphore::Resources, I2CCTL) if self.resources & FIRMWARE_BUSES == FIRMWARE_BUSES => {
                self.ignored("drives the module's bus in I2CCTL");
            }
            _ => {}
        }
        value
    }

    fn ignored(&mut self, deed: &str) {
        if !std::mem::replace(&mut self.was_ignored, true) {
            let message = format!("while the firmware holds {}, the driver {deed}", self.which);
            Violation::new("fault/semaphore-ignored", message)
                .here("written here")
                .report();
        }
    }
}
