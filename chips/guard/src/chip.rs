//! Where each chip lets software at its NVM and flash.
//!
//! Offsets that `regs` lacks are from Linux 6.1 (`e1000/e1000_hw.h`, `ixgbe/ixgbe_type.h`), FreeBSD
//! (`e1000_regs.h`) and DPDK (`base/ixgbe_type.h`). None of their drivers writes these registers.

use device::Device;
use regs::{em, ixgbe};

use crate::pins::Bus;

/// A family of chips that the guard knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    /// The 82540EM and 82540EP.
    I82540,
    /// The 82574L and 82574LA.
    I82574,
    /// The 82599's physical functions.
    I82599,
}

const IDS_82540: [u16; 5] = [0x100e, 0x1015, 0x1016, 0x1017, 0x101e];
const IDS_82574: [u16; 2] = [0x10d3, 0x10f6];

/// The 82599's `EEC.FLUP`.
const FLUP: u32 = 1 << 23;

pub(crate) struct Layout {
    /// The register with the EEPROM's pins.
    pub control: u32,
    pub bus: Bus,
    /// Its bit that commits the NVM to flash.
    pub commit: u32,
    /// `EERD` and `EEWR`.
    pub read: u32,
    pub write: u32,
    /// Registers that drive the flash, or the firmware's way into the EEPROM.
    pub side_doors: &'static [(u32, &'static str)],
}

const I82540: Layout = Layout {
    control: em::EECD,
    bus: Bus::Microwire,
    commit: 0,
    read: em::EERD,
    write: em::EEWR,
    side_doors: &[(em::FLA, "FLA")],
};

const I82574: Layout = Layout {
    bus: Bus::Spi,
    commit: em::eecd::FLUPD,
    side_doors: &[
        (em::FLA, "FLA"),
        (0x1010, "EEMNGCTL"),
        (0x1030, "FLSWCTL"),
        (0x1034, "FLSWDATA"),
        (0x1038, "FLSWCNT"),
        (0x103c, "FLOP"),
    ],
    ..I82540
};

const I82599: Layout = Layout {
    control: ixgbe::EEC,
    bus: Bus::Spi,
    commit: FLUP,
    read: ixgbe::EERD,
    write: ixgbe::EEWR,
    side_doors: &[
        (ixgbe::FLA, "FLA"),
        (0x1_0110, "EEMNGCTL"),
        (0x1_0114, "EEMNGDATA"),
        (0x1_0118, "FLMNGCTL"),
        (0x1_011c, "FLMNGDATA"),
        (0x1_0120, "FLMNGCNT"),
        (0x1_013c, "FLOP"),
    ],
};

impl Chip {
    /// The family of a vendor and device id. Any other chip is unguarded.
    pub fn with_ids(vendor: u16, device: u16) -> Option<Self> {
        let families = [
            (Self::I82540, &IDS_82540[..]),
            (Self::I82574, &IDS_82574),
            (Self::I82599, &ixgbe::SFP_DEVICE_IDS),
            (Self::I82599, &ixgbe::OTHER_DEVICE_IDS),
        ];
        let (chip, _) = families
            .into_iter()
            .find(|(_, ids)| ids.contains(&device))?;
        (vendor == em::VENDOR_ID).then_some(chip)
    }

    /// The family of a device, by the ids in its configuration space.
    pub fn of(device: &dyn Device) -> device::Result<Option<Self>> {
        let mut ids = [0; 4];
        device.config_read(0, &mut ids)?;
        let ids = u32::from_le_bytes(ids);
        Ok(Self::with_ids(ids as u16, (ids >> 16) as u16))
    }

    pub(crate) fn layout(self) -> &'static Layout {
        match self {
            Self::I82540 => &I82540,
            Self::I82574 => &I82574,
            Self::I82599 => &I82599,
        }
    }
}
