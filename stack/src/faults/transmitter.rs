//! A transmitter that hangs: its doorbells are kept from the device.

use std::collections::BTreeMap;

use guard::Chip;
use regs::{em, ixgbe};

/// The last value of each tail register.
#[derive(Default)]
pub struct Hang(BTreeMap<u32, u32>);

/// Whether an offset is one of the 82599's registers that come one for each queue.
pub fn is_per_queue(register: u32, of_queue: fn(usize) -> u32) -> bool {
    (0..ixgbe::QUEUES).any(|queue| of_queue(queue) == register)
}

pub fn is_reset(chip: Chip, register: u32, value: u32) -> bool {
    match chip {
        Chip::I82540 | Chip::I82574 => register == em::CTRL && value & em::ctrl::RST != 0,
        Chip::I82599 => register == ixgbe::CTRL && value & ixgbe::ctrl::RST_MASK != 0,
    }
}

impl Hang {
    /// Whether a write resets the chip or switches its transmitter off. No source says that the
    /// second is too little.
    pub fn ends(chip: Chip, register: u32, value: u32) -> bool {
        is_reset(chip, register, value)
            || match chip {
                Chip::I82540 | Chip::I82574 => register == em::TCTL && value & em::tctl::EN == 0,
                Chip::I82599 => {
                    value & ixgbe::txdctl::ENABLE == 0 && is_per_queue(register, ixgbe::txdctl)
                }
            }
    }

    pub fn swallows(&mut self, chip: Chip, register: u32, value: u32) -> bool {
        let is_doorbell = match chip {
            Chip::I82540 | Chip::I82574 => [em::tdt(0), em::tdt(1)].contains(&register),
            Chip::I82599 => is_per_queue(register, ixgbe::tdt),
        };
        self.0.extend(is_doorbell.then_some((register, value)));
        is_doorbell
    }

    /// A driver may compare head and tail to tell a hang.
    pub fn tail(&self, register: u32) -> Option<u32> {
        self.0.get(&register).copied()
    }

    /// The writes that let the device catch up.
    pub fn doorbells(self) -> Vec<(u32, u32)> {
        self.0.into_iter().collect()
    }
}
