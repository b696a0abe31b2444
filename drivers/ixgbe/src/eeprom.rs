//! The board's EEPROM.
//!
//! After `ixgbe_read_eerd_generic`, `ixgbe_calc_eeprom_checksum_generic`,
//! `ixgbe_verify_fw_version_82599` and `ixgbe_get_sfp_init_sequence_offsets`.

use core::time::Duration;

use kpi::time::poll;
use kpi::{Result, error, warn};
use regs::ixgbe::eeprom::{self, device_caps};
use regs::ixgbe::{EEC, EERD, eec, eerd};

use crate::chip::{ALL_ONES, Chip, wait};

const READ_LIMIT: Duration = Duration::from_millis(500);
const READ_INTERVAL: Duration = Duration::from_micros(5);
/// A read ends within microseconds. One that does not should leave the CPU alone.
const SPIN_LIMIT: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_millis(1);
const FIRST_PRODUCTION_FIRMWARE: u16 = 6;

/// What the EEPROM says about the board.
#[derive(Clone, Copy)]
pub struct Board {
    pub version: u32,
    pub allows_any_module: bool,
    /// An empty cage can pick up its neighbour's signal and show a link.
    pub has_crosstalk: bool,
}

impl Board {
    /// Checks the EEPROM, and reads it.
    pub fn read(chip: &Chip) -> Result<Self> {
        if !chip.has(EEC, eec::PRES) {
            return Err(error!(EIO, "the EEPROM is missing or blank"));
        }
        let sum = chip.sum()?;
        if sum != eeprom::SUM {
            return Err(error!(
                EIO,
                "the EEPROM is corrupt: it adds up to {sum:#06x}, not {:#06x}",
                eeprom::SUM
            ));
        }
        if chip.firmware_version()? < Some(FIRST_PRODUCTION_FIRMWARE) {
            warn!("the EEPROM holds pre-production firmware, with which SFP+ links may fail");
        }
        let word = |address: u16| chip.word(address.into());
        let capabilities = word(eeprom::DEVICE_CAPS)?;
        Ok(Self {
            version: u32::from(word(eeprom::ETRACK_HIGH)?) << 16
                | u32::from(word(eeprom::ETRACK_LOW)?),
            allows_any_module: capabilities & device_caps::ALLOW_ANY_SFP != 0,
            has_crosstalk: capabilities & device_caps::NO_CROSSTALK_WR == 0,
        })
    }
}

/// An EEPROM image. Addresses are wider than pointers, so that no sum of them wraps.
pub trait Image {
    /// Fails beyond the image's end, which bounds every walk over it.
    fn word(&self, address: u32) -> Result<u16>;

    /// Reads a pointer or a length, either of which may be unset.
    fn optional(&self, address: u32) -> Result<Option<u32>> {
        let word = self.word(address)?;
        Ok((word != 0 && word != eeprom::END).then_some(word.into()))
    }

    /// Adds up all that the checksum covers, itself included.
    fn sum(&self) -> Result<u16> {
        let add = |sum: u16, address| self.word(address).map(|word| sum.wrapping_add(word));
        let mut sum = (0..=eeprom::CHECKSUM.into()).try_fold(0, add)?;
        for pointer in eeprom::PCIE_ANALOG_PTR..eeprom::FW_PTR {
            if let Some(section) = self.optional(pointer.into())?
                && let Some(length) = self.optional(section)?
            {
                sum = (section + 1..=section + length).try_fold(sum, add)?;
            }
        }
        Ok(sum)
    }

    fn firmware_version(&self) -> Result<Option<u16>> {
        let mut address = u32::from(eeprom::FW_PTR);
        for offset in [
            eeprom::FW_PASSTHROUGH_PATCH_CONFIG_PTR,
            eeprom::FW_PATCH_VERSION_4,
        ] {
            match self.optional(address)?.map(|at| at + u32::from(offset)) {
                Some(next) if next <= eerd::MAX_ADDR => address = next,
                _ => return Ok(None),
            }
        }
        self.word(address).map(Some)
    }

    /// The address of the first word to load for an [`eeprom::sfp_type`].
    fn init_sequence(&self, sfp_type: u16) -> Result<Option<u32>> {
        let Some(list) = self.optional(eeprom::PHY_INIT_OFFSET.into())? else {
            return Ok(None);
        };
        let mut entry = list + 1;
        loop {
            match self.word(entry)? {
                eeprom::END => return Ok(None),
                key if key == sfp_type => {
                    return Ok(self.optional(entry + 1)?.map(|header| header + 1));
                }
                _ => entry += 2,
            }
        }
    }
}

impl Image for Chip {
    fn word(&self, address: u32) -> Result<u16> {
        if address > eerd::MAX_ADDR {
            return Err(error!(
                EIO,
                "the EEPROM points to word {address:#x}, and EERD reaches only {:#x}",
                eerd::MAX_ADDR
            ));
        }
        self.write(EERD, address << eerd::ADDR_SHIFT | eerd::START);
        let done = || Some(self.read(EERD)).filter(|value| value & eerd::DONE != 0);
        let mut value = poll(SPIN_LIMIT, READ_INTERVAL, done);
        if value.is_none() {
            wait(READ_LIMIT, NAP, || {
                value = done();
                value.is_some()
            });
        }
        let value =
            value.ok_or_else(|| error!(ETIMEDOUT, "reading EEPROM word {address:#x} timed out"))?;
        if value == ALL_ONES {
            self.check_present()?;
        }
        Ok((value >> eerd::DATA_SHIFT) as u16)
    }
}

#[cfg(test)]
mod tests {
    use kpi::Errno;
    use rstest::rstest;

    use super::*;

    /// Runs of words, in an image that is otherwise zero.
    struct Sparse<'a>(&'a [(u32, &'a [u16])]);

    impl Image for Sparse<'_> {
        fn word(&self, address: u32) -> Result<u16> {
            if address > eerd::MAX_ADDR {
                return Err(Errno::EIO);
            }
            let mut runs = self.0.iter();
            let found = runs.find_map(|(at, run)| run.get(address.checked_sub(*at)? as usize));
            Ok(found.copied().unwrap_or(0))
        }
    }

    #[rstest]
    #[case::header_wraps(&[(0, &[0xFFFF, 3][..]), (0x3F, &[5, 100])], Ok(7))]
    #[case::section(&[(3, &[0x100][..]), (0x100, &[2, 1, 2, 100])], Ok(0x103))]
    #[case::last_section(&[(0xE, &[0x100][..]), (0x100, &[1, 9])], Ok(0x109))]
    #[case::not_the_firmware(&[(0xF, &[0x100][..]), (0x100, &[1, 9])], Ok(0x100))]
    #[case::unset_pointer(&[(3, &[0xFFFF][..])], Ok(0xFFFF))]
    #[case::unset_length(&[(3, &[0x100][..]), (0x100, &[0xFFFF, 9])], Ok(0x100))]
    #[case::overlong_section(&[(3, &[0x100][..]), (0x100, &[0xFFFE])], Err(Errno::EIO))]
    fn the_sum_covers_the_header_and_its_sections(
        #[case] runs: &[(u32, &[u16])],
        #[case] sum: Result<u16>,
    ) {
        assert_eq!(Sparse(runs).sum(), sum);
    }

    #[rstest]
    #[case::first(3, Some(0x201))]
    #[case::later(6, Some(0x301))]
    #[case::unset(5, None)]
    #[case::unlisted(4, None)]
    fn an_init_sequence_is_found_by_type(#[case] sfp_type: u16, #[case] start: Option<u32>) {
        let list = [4, 3, 0x200, 5, 0xFFFF, 6, 0x300, 0xFFFF, 4, 0x400];
        let runs = [(0x2B, &[0x100][..]), (0x100, &list)];
        assert_eq!(Sparse(&runs).init_sequence(sfp_type), Ok(start));
    }

    #[test]
    fn a_list_without_an_end_is_an_error() {
        let image = Sparse(&[(0x2B, &[0x100])]);
        assert_eq!(image.init_sequence(3), Err(Errno::EIO));
    }

    #[rstest]
    #[case::present(0x200, Some(9))]
    #[case::unset(0xFFFF, None)]
    #[case::out_of_reach(0x4000, None)]
    fn the_firmware_version_is_two_pointers_away(#[case] patch: u16, #[case] found: Option<u16>) {
        let runs = [(0xF, &[0x100][..]), (0x104, &[patch]), (0x207, &[9])];
        assert_eq!(Sparse(&runs).firmware_version(), Ok(found));
    }
}
