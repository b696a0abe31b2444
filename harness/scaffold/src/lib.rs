//! A driver for Intel's 82540EM, with one pair of queues and no offloads.
//!
//! The framework owns rings, buffers and locks, and the driver programs the chip. The framework
//! calls `attach`, then `init` and `stop` for each up and down, and at last `detach`.

// Parts of std would keep the module from unloading. `extern crate alloc` gives `Box` and `Vec`.
#![no_std]

mod chip;
mod interrupts;
mod rx;
mod tx;

use kpi::iflib::{Config, Driver, Plan, RingSizes, RxRing, Settings, TxRing};
use kpi::net::{Capabilities, Link};
use kpi::pci::Id;
use kpi::{Bar, Port, Result};
use regs::em::{DEVICE_ID_82540EM, RING_MULTIPLE, VENDOR_ID};

use crate::interrupts::Vector;
use crate::rx::Rx;
use crate::tx::Tx;

kpi::driver!(Nic);

const RING_SIZES: RingSizes = RingSizes {
    min: 64,
    max: 4096,
    default: 256,
    multiple: RING_MULTIPLE as u32,
};

/// One port. A machine may have several, so nothing about a port belongs in a static.
struct Nic {
    port: Port,
    registers: Bar,
}

impl Driver for Nic {
    const NAME: &'static str = "@NAME@";

    /// nicbench runs the driver on each target that has one of these ids.
    const DEVICES: &'static [Id] = &[Id {
        vendor: VENDOR_ID,
        device: DEVICE_ID_82540EM,
    }];

    type Tx = Tx;
    type Rx = Rx;
    type Interrupts = Vector;

    fn attach(port: Port) -> Result<(Self, Config)> {
        // The last owner may have died with its rings running.
        port.set_bus_master(false);
        // Like all that kpi gives out, the mapping ends when it is dropped, so `?` leaks nothing.
        let registers = port.map_bar(0)?;
        chip::reset(&registers)?;
        let config = Config {
            mac: chip::address(&registers)?,
            // Each capability that you add switches on the scenarios that judge it.
            capabilities: Capabilities::empty(),
            max_queues: 1,
            default_queues: 1,
            tx_sizes: RING_SIZES,
            rx_sizes: RING_SIZES,
            address_bits: 64,
            tx_max_segments: 32,
            tx_max_segment_size: 4096,
            ..Config::default()
        };
        Ok((Self { port, registers }, config))
    }

    // Queues and interrupts run at the same time as these methods, so each has its own state.

    fn tx_queue(&mut self, _index: usize, _: &Plan) -> Result<Tx> {
        Ok(Tx::new(self.registers.clone()))
    }

    fn rx_queue(&mut self, _index: usize, _: &Plan) -> Result<Rx> {
        Ok(Rx::new(self.registers.clone()))
    }

    fn interrupts(&mut self, _: &Plan) -> Result<Vector> {
        Ok(Vector::new(self.registers.clone()))
    }

    fn init(
        &mut self,
        settings: &Settings,
        tx: &mut [TxRing<Tx>],
        rx: &mut [RxRing<Rx>],
    ) -> Result<()> {
        chip::reset(&self.registers)?;
        chip::start_link(&self.registers)?;
        self.port.set_bus_master(true);
        tx::start(&mut tx[0]);
        rx::start(&mut rx[0], settings);
        Ok(())
    }

    /// The buffers are freed when this returns, so all DMA must have ended.
    fn stop(&mut self) {
        chip::halt(&self.registers);
        self.port.set_bus_master(false);
    }

    fn link(&mut self) -> Link {
        chip::link(&self.registers)
    }

    /// Twice a second. A card that is pulled out raises no interrupt to tell of it.
    fn tick(&mut self) {
        self.port.request_link_check();
    }

    /// `stop` has left nothing to undo.
    fn detach(&mut self) {}
}
