//! Whether a module drives a device.

// A probe is the module's code.
#![allow(unsafe_code)]

use abi::{Slice, Str};
use control::stack::{ModuleInfo, Refusal};

use crate::loader::Module;
use crate::services;

/// The start of configuration space.
pub type Header = [u8; 64];

pub type Probe = unsafe extern "C" fn(header: Slice<u8>) -> Str;

const REVISION: usize = 0x08;
const CLASS: usize = 0x0b;
const NETWORK: u8 = 2;

impl Module {
    /// The stem of the interface's name, if the module drives such a function.
    pub fn stem_for(&self, header: &Header) -> Result<String, Refusal> {
        let [vendor, device] = [0, 2].map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
        let stem = match self.probe {
            // SAFETY: the module is loaded, the header outlives the call, and the text is constant.
            Some(probe) => unsafe { services::text(probe(Slice::new(header))) }.into(),
            None if self.info.devices.contains(&(vendor, device)) => self.info.short_name.clone(),
            None => String::new(),
        };
        if stem.is_empty() {
            let name = &self.info.name;
            return Err(Refusal::NoMatch(format!(
                "{name} does not drive the device {vendor:04x}:{device:04x}"
            )));
        }
        Ok(stem)
    }

    /// Its description, with those of `ids` as its devices that it takes in some revision.
    pub fn info_with(&self, ids: &[(u16, u16)]) -> ModuleInfo {
        let takes = |&(vendor, device): &(u16, u16)| {
            let mut header: Header = [0; _];
            header[..4].copy_from_slice(&[vendor.to_le_bytes(), device.to_le_bytes()].concat());
            header[CLASS] = NETWORK;
            (0..=u8::MAX).any(|revision| {
                header[REVISION] = revision;
                self.stem_for(&header).is_ok()
            })
        };
        let mut info = self.info.clone();
        for id in ids.iter().copied().filter(takes) {
            info.devices
                .extend((!info.devices.contains(&id)).then_some(id));
        }
        info
    }
}
