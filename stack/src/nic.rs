//! The devices that a stack drives.

use std::error::Error;
use std::sync::Arc;

use busdma::Domain;
use control::stack::{ALLOW_NVM_WRITES, Refusal};
use device::Device;
use device::vfio::VfioDevice;
use guard::{Blocked, Chip, Guarded};
use kern::Violation;

use crate::aer::ErrorLog;
use crate::faults::{Faulty, Injector};
use crate::model::Model;
use crate::server::bench;
use crate::watch::{Watch, Watched};

/// The part of configuration space that every function has.
const CONFIG_SIZE: usize = 256;

/// Writing this register clears it.
const PCI_STATUS: usize = 6;

/// A device and its IOMMU domain.
#[derive(Clone)]
pub struct Nic {
    pub device: Arc<dyn Device>,
    pub domain: Arc<Domain>,
    /// It stands between `device` and the hardware.
    pub faults: Arc<Injector>,
    /// The monitor in front of `device`, once a driver has it.
    pub watch: Option<Arc<Watch>>,
    pub is_model: bool,
    /// Only a function behind VFIO can have one.
    errors: Option<ErrorLog>,
}

impl Nic {
    pub fn new(device: Arc<dyn Device>) -> Self {
        let faults = Injector::new(device);
        let device = Arc::new(Faulty::new(faults.clone()));
        Self {
            domain: Domain::new(device.clone()),
            device,
            faults,
            watch: None,
            is_model: false,
            errors: None,
        }
    }

    /// Opens a device. If it is a model, that comes with it.
    pub fn open(wanted: control::stack::Device) -> Result<(Self, Option<Model>), Box<dyn Error>> {
        Ok(match wanted {
            control::stack::Device::Vfio(address) => {
                let mut nic = Self::new(Arc::new(VfioDevice::open(&address)?));
                nic.errors = ErrorLog::open(&*nic.device);
                (nic, None)
            }
            control::stack::Device::Model {
                chip,
                seed,
                sfp,
                trace,
            } => {
                let model = Model::new(chip.parse()?, seed, sfp.parse()?, trace.as_deref())?;
                (
                    Self {
                        is_model: true,
                        ..model.nic()
                    },
                    Some(model),
                )
            }
        })
    }

    /// The device behind its monitor and the NVM guard, as far as the chip is known and they apply.
    pub fn for_a_driver(&self) -> Result<Self, Refusal> {
        let is_allowed = kern::sysctl::tunable(ALLOW_NVM_WRITES).is_some_and(|value| value != 0);
        let mut nic = self.clone();
        if let Some(chip) = Chip::of(&*self.device)
            .map_err(bench)?
            .filter(|_| !is_allowed)
        {
            nic.device = Arc::new(Guarded::new(nic.device, chip, report_blocked));
        }
        nic.watch = Watch::new(self).map_err(bench)?;
        if let Some(watch) = nic.watch.clone() {
            nic.device = Arc::new(Watched {
                device: nic.device,
                watch,
            });
        }
        Ok(nic)
    }

    /// Reports the PCI Express errors that the device has logged since the last call.
    pub fn report_bus_errors(&self) {
        if let Some(kinds) = self.errors.and_then(|log| log.take(&*self.device)) {
            let message = format!("the device logged an uncorrectable PCI Express error: {kinds}");
            Violation::new("pci/aer", message).report();
        }
    }

    pub fn read_nvm(&self) -> Result<Vec<u16>, Refusal> {
        let chip = Chip::of(&*self.device).map_err(bench)?;
        let chip =
            chip.ok_or_else(|| bench("the device does not answer as a chip that is known"))?;
        chip.read_nvm(&*self.device, &kern::time::delay)
            .map_err(bench)
    }

    /// Takes the chip's state as a loss of power does, and puts back its PCI configuration as a
    /// kernel does afterwards.
    pub fn cycle_power(&self) -> device::Result<()> {
        let [mut before, mut after] = [[0; CONFIG_SIZE]; 2];
        self.read_config(&mut before)?;
        self.device.reset()?;
        self.read_config(&mut after)?;
        // Backwards, so that decoding is switched on last.
        for at in (0..CONFIG_SIZE)
            .step_by(2)
            .rev()
            .filter(|&at| at != PCI_STATUS)
        {
            if before[at..at + 2] != after[at..at + 2] {
                self.device.config_write(at as u16, &before[at..at + 2])?;
            }
        }
        Ok(())
    }

    /// What identifies the function. One that does not answer has all ones.
    pub fn header(&self) -> crate::probe::Header {
        let mut header = [0xff; _];
        if let Err(error) = self.read_config(&mut header) {
            kern::log!(WARNING, "{error}");
        }
        header
    }

    fn read_config(&self, space: &mut [u8]) -> device::Result<()> {
        let mut words = (0..).step_by(4).zip(space.chunks_mut(4));
        words.try_for_each(|(at, word)| self.device.config_read(at, word))
    }
}

fn report_blocked(write: Blocked) {
    let message =
        format!("the driver tried to {write}, which was blocked; --allow-nvm-writes permits it");
    Violation::new("nvm/write-blocked", message)
        .here("written here")
        .report();
}
