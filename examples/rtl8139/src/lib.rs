//! A driver for Realtek's RTL8139C+, in its C+ mode. `nicbench run examples/rtl8139` tests it.
//!
//! The chip has no head and tail registers. Each descriptor has a bit that says who owns it, and
//! the last one has a bit that leads back to the first. `docs/driver-rtl8139.md` has the sources.
//!
//! This file has the life cycle. The chip is a bus master only from `init` to `stop`.

#![no_std]
#![forbid(unsafe_code)]

mod counters;
mod eeprom;
mod filter;
mod interrupts;
mod link;
mod regs;
mod rx;
mod tx;

use core::time::Duration;

use kpi::dma::{Limits, Tag};
use kpi::iflib::{Config, Driver, Plan, RingSizes, RxRing, Settings, TxRing};
use kpi::net::{Capabilities, Filters, Link, Mac, Statistics};
use kpi::pci::Id;
use kpi::{Bar, Port, Result, error, info, time};

use crate::counters::Counters;
use crate::interrupts::Line;
use crate::regs::{command, config_lock, plus_command, tx_config};
use crate::rx::Rx;
use crate::tx::Tx;

/// BAR 1 has the same registers in memory space.
const IO_BAR: u8 = 0;

const PCI_REVISION: u16 = 0x08;
/// Earlier chips have the same id, and no descriptors.
const FIRST_PLUS_REVISION: u8 = 0x20;

/// The chip can drive 64, if it is told that its slot carries them.
const ADDRESS_BITS: u32 = 32;

const RING_SIZES: RingSizes = RingSizes {
    min: 16,
    max: 64,
    default: 64,
    multiple: 1,
};

struct Rtl8139 {
    port: Port,
    bar: Bar,
    /// For memory of the driver's own that the chip is to reach.
    tag: Tag,
    counters: Counters,
    loops_back: bool,
}

/// Ends all DMA, and takes the chip back to the first slot of each ring.
fn reset(bar: &Bar) -> Result<()> {
    bar.write16(regs::INTERRUPT_MASK, 0);
    bar.write8(regs::COMMAND, command::RESET);
    let is_over = || (bar.read8(regs::COMMAND) & command::RESET == 0).then_some(());
    time::poll(
        Duration::from_millis(20),
        Duration::from_micros(10),
        is_over,
    )
    .ok_or_else(|| error!(ETIMEDOUT, "the chip does not finish its reset"))
}

/// What is declared here must work. Scenarios that need anything else are skipped.
fn describe(mac: Mac) -> Config {
    Config {
        mac,
        capabilities: Capabilities::TX_CHECKSUM
            | Capabilities::TSO4
            | Capabilities::VLAN_INSERT
            | Capabilities::KEEP_FCS
            | Capabilities::LOOPBACK
            | Capabilities::FILTERS
            | Capabilities::STATISTICS
            | Capabilities::SUSPEND,
        max_queues: 1,
        default_queues: 1,
        tx_sizes: RING_SIZES,
        rx_sizes: RING_SIZES,
        address_bits: ADDRESS_BITS,
        tx_max_segments: 32,
        tx_max_segment_size: u16::MAX.into(),
        // For the padding.
        tx_extra_descriptors: 1,
        tso_max_size: u16::MAX.into(),
        tso_max_segments: 32,
        tso_keeps_length: true,
        media: link::MEDIA,
        multicast_filters: filter::MOST_GROUPS as u32,
        uncounted: counters::COUNTED.complement(),
        // That leaves INTx, an MTU of 1500, and no unicast address but the interface's own.
        ..Config::default()
    }
}

impl Driver for Rtl8139 {
    const NAME: &'static str = "rtl8139";
    const SHORT_NAME: &'static str = "rtl";
    const DEVICES: &'static [Id] = &[Id {
        vendor: 0x10ec,
        device: 0x8139,
    }];

    type Tx = Tx;
    type Rx = Rx;
    type Interrupts = Line;

    fn attach(port: Port) -> Result<(Self, Config)> {
        // The last owner's rings may still be running.
        port.set_bus_master(false);
        let revision = port.config_read8(PCI_REVISION);
        if revision < FIRST_PLUS_REVISION {
            return Err(error!(ENXIO, "revision {revision:#x} has no C+ mode"));
        }
        let bar = port.map_bar(IO_BAR)?;
        reset(&bar)?;
        let mac = eeprom::factory_address(&bar)?;
        let reach = Limits {
            low_address: (1 << ADDRESS_BITS) - 1,
            ..Limits::NONE
        };
        let tag = Tag::new(&port, reach)?;
        info!("rtl{}: RTL8139C+, revision {revision:#x}", port.unit());
        let driver = Self {
            counters: Counters::new(&bar, &tag)?,
            port,
            bar,
            tag,
            loops_back: false,
        };
        Ok((driver, describe(mac)))
    }

    fn tx_queue(&mut self, _: usize, _: &Plan) -> Result<Tx> {
        Tx::new(&self.bar, &self.tag)
    }

    fn rx_queue(&mut self, _: usize, _: &Plan) -> Result<Rx> {
        Ok(Rx::default())
    }

    fn interrupts(&mut self, _: &Plan) -> Result<Line> {
        Ok(Line(self.bar.clone()))
    }

    /// It starts from a reset and sets everything, so `suspend` and `resume` have nothing to do.
    fn init(
        &mut self,
        settings: &Settings,
        tx: &mut [TxRing<Tx>],
        rx: &mut [RxRing<Rx>],
    ) -> Result<()> {
        let bar = &self.bar;
        reset(bar)?;
        self.loops_back = settings.capabilities.contains(Capabilities::LOOPBACK);
        rx[0].state.configure(settings);

        let [a, b, c, d, e, f] = settings.mac;
        bar.write8(regs::CONFIG_LOCK, config_lock::OPEN);
        bar.write(regs::ADDRESS, u32::from_le_bytes([a, b, c, d]));
        bar.write(regs::ADDRESS + 4, u32::from_le_bytes([e, f, 0, 0]));
        link::offer(bar, settings.media);
        bar.write8(regs::CONFIG_LOCK, config_lock::CLOSED);

        // Entering C+ mode can garble the rings' addresses, so those come after it.
        bar.write16(regs::PLUS_COMMAND, plus_command::RX | plus_command::TX);
        for (register, address) in [
            (regs::TX_RING, tx[0].ring().bus_address()),
            (regs::RX_RING, rx[0].ring().bus_address()),
        ] {
            bar.write(register, address as u32);
            bar.write(register + 4, 0);
        }
        self.port.set_bus_master(true);
        self.counters.start()?;
        bar.write8(regs::COMMAND, command::RX | command::TX);

        // The chip takes this only while its transmitter is on.
        let route = if self.loops_back {
            tx_config::LOOPBACK
        } else {
            0
        };
        bar.write(regs::TX_CONFIG, tx_config::USUAL | route);
        bar.write8(regs::TX_THRESHOLD, regs::USUAL_TX_THRESHOLD);
        Ok(())
    }

    fn stop(&mut self) {
        self.bar.write8(regs::COMMAND, 0);
        self.counters.stop();
        // A failure has been logged, and DMA ends below even so.
        let _ = reset(&self.bar);
        self.port.set_bus_master(false);
    }

    fn link(&mut self) -> Link {
        link::read(&self.bar, self.loops_back)
    }

    fn tick(&mut self) {
        if regs::is_gone(&self.bar) {
            // No interrupt will tell of that.
            self.port.request_link_check();
        } else {
            // Often enough that a 16-bit counter cannot go round unseen.
            self.counters.read();
        }
    }

    fn set_filters(&mut self, filters: &Filters<'_>) {
        filter::set(&self.bar, filters);
    }

    fn statistics(&mut self) -> Statistics {
        self.counters.read()
    }

    fn detach(&mut self) {
        self.port.set_bus_master(false);
    }
}

kpi::driver!(Rtl8139);
