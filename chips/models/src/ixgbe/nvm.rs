//! The EEPROM's image: what Linux and DPDK look for, and nothing else.

use regs::ixgbe::DEVICE_ID_SFP;
use regs::ixgbe::eeprom::*;

/// Erased words follow.
const USED_WORDS: usize = 0x100;
const CORE0: u16 = 0x50;
const SFP_LIST: u16 = 0x60;
/// By port.
const COPPER_SEQUENCES: [u16; 2] = [0x70, 0x78];
const OPTICS_SEQUENCES: [u16; 2] = [0x80, 0x88];
const FIRMWARE: u16 = 0x90;
const FIRMWARE_PATCH: u16 = 0xA0;

#[derive(Debug)]
pub struct Nvm([u16; USED_WORDS]);

impl Nvm {
    pub fn new(rng: &mut fastrand::Rng) -> Self {
        const LOCAL_UNICAST: u16 = 0x0002;
        let mut nvm = Self([END; USED_WORDS]);
        let core = [LOCAL_UNICAST, DEVICE_ID_SFP.swap_bytes(), rng.u16(..)];
        nvm.put(0, &[0x0040, 0, 0]);
        nvm.put(CORE0_PTR, &[CORE0]);
        nvm.put(CORE0, &[core.len() as u16]);
        nvm.put(CORE0 + 1, &core);
        nvm.put(PBANUM0_PTR, &[0x0825, 0x9901]);
        nvm.put(ETRACK_LOW, &[0x0001, 0x8000]);
        nvm.put(DEVICE_CAPS, &[device_caps::FCOE_OFFLOADS]);

        nvm.put(PHY_INIT_OFFSET, &[SFP_LIST]);
        nvm.put(SFP_LIST, &[8]);
        nvm.put(SFP_LIST + 1, &[sfp_type::DA_CU_CORE0, COPPER_SEQUENCES[0]]);
        nvm.put(SFP_LIST + 3, &[sfp_type::DA_CU_CORE1, COPPER_SEQUENCES[1]]);
        nvm.put(SFP_LIST + 5, &[sfp_type::SRLR_CORE0, OPTICS_SEQUENCES[0]]);
        nvm.put(SFP_LIST + 7, &[sfp_type::SRLR_CORE1, OPTICS_SEQUENCES[1]]);
        // The values are made up: drivers copy them to CORECTL without looking.
        nvm.put(COPPER_SEQUENCES[0], &[2, 0x1011, 0x1122]);
        nvm.put(COPPER_SEQUENCES[1], &[2, 0x2011, 0x2122]);
        nvm.put(OPTICS_SEQUENCES[0], &[3, 0x1033, 0x1144, 0x1255]);
        nvm.put(OPTICS_SEQUENCES[1], &[3, 0x2033, 0x2144, 0x2255]);

        nvm.put(FW_PTR, &[FIRMWARE]);
        nvm.put(
            FIRMWARE + FW_PASSTHROUGH_PATCH_CONFIG_PTR,
            &[FIRMWARE_PATCH],
        );
        nvm.put(FIRMWARE_PATCH + FW_PATCH_VERSION_4, &[6]);

        let covered = nvm.0[..CHECKSUM.into()].iter().chain(&core);
        let checksum = covered.fold(SUM, |rest, &word| rest.wrapping_sub(word));
        nvm.put(CHECKSUM, &[checksum]);
        nvm
    }

    /// Gives the board these of [`device_caps`], and keeps the checksum right.
    pub fn set_capabilities(&mut self, more: u16) {
        let new = device_caps::FCOE_OFFLOADS | more;
        let change = new.wrapping_sub(self.word(DEVICE_CAPS.into()));
        self.put(DEVICE_CAPS, &[new]);
        self.put(CHECKSUM, &[self.word(CHECKSUM.into()).wrapping_sub(change)]);
    }

    pub fn word(&self, address: u32) -> u16 {
        *self.0.get(address as usize).unwrap_or(&END)
    }

    /// The port's address, as RAL and RAH hold it.
    pub fn address(&self) -> u64 {
        let words = (1..=3).rev().map(|at| self.word((CORE0 + at).into()));
        words.fold(0, |high, word| high << 16 | u64::from(word))
    }

    fn put(&mut self, at: u16, words: &[u16]) {
        self.0[at.into()..][..words.len()].copy_from_slice(words);
    }
}
