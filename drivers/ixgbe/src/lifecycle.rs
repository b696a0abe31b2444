//! Attach, init, stop, suspend and detach. Between them the chip rests reset, dark and without DMA.

use alloc::string::String;
use core::fmt::Write;

use kpi::dma::{Limits, OwnedRing, Tag};
use kpi::iflib::{Config, Driver, Plan, RingSizes, RxRing, Settings, TxRing};
use kpi::net::{Capabilities, Filters, FlowControl, Link, Statistics};
use kpi::pci::Id;
use kpi::sysctl::Sysctl;
use kpi::{Errno, Port, Result};
use regs::ixgbe::{
    CTRL_EXT, DESCRIPTOR_SIZE, RING_ALIGN, RSS_QUEUES, SFP_DEVICE_IDS, VENDOR_ID, WUC, WUFC, WUS,
    ctrl_ext,
};

use crate::chip::Chip;
use crate::eeprom::Board;
use crate::filter::{self, Tables};
use crate::interrupts::{self, Vectors};
use crate::link::Uplink;
use crate::reset::reset;
use crate::rx::{self, Rx};
use crate::statistics::{self, Counters};
use crate::tx::{self, Tx};
use crate::{flow_control, semaphore};

const CAPABILITIES: Capabilities = Capabilities::RX_CHECKSUM
    .union(Capabilities::RX_CHECKSUM_IPV6)
    .union(Capabilities::TX_CHECKSUM)
    .union(Capabilities::TX_CHECKSUM_IPV6)
    .union(Capabilities::TSO4)
    .union(Capabilities::TSO6)
    .union(Capabilities::RSS)
    .union(Capabilities::VLAN_STRIP)
    .union(Capabilities::VLAN_INSERT)
    .union(Capabilities::VLAN_FILTER)
    .union(Capabilities::KEEP_FCS)
    .union(Capabilities::LOOPBACK)
    .union(Capabilities::FILTERS)
    .union(Capabilities::FLOW_CONTROL)
    .union(Capabilities::MODERATION)
    .union(Capabilities::STATISTICS)
    .union(Capabilities::SUSPEND);

const RING_SIZES: RingSizes = RingSizes {
    min: 64,
    max: 4096,
    default: 512,
    multiple: (RING_ALIGN / DESCRIPTOR_SIZE) as u32,
};

const DEVICES: [Id; SFP_DEVICE_IDS.len()] = {
    let mut ids = [Id {
        vendor: VENDOR_ID,
        device: 0,
    }; _];
    let mut index = 0;
    while index < ids.len() {
        ids[index].device = SFP_DEVICE_IDS[index];
        index += 1;
    }
    ids
};

pub struct Ixgbe {
    port: Port,
    chip: Chip,
    uplink: Uplink,
    vectors: Option<Vectors>,
    queues: usize,
    tables: Tables,
    counters: Counters,
    /// Zeros for frames that are too short for the chip to pad.
    padding: OwnedRing<u32>,
    /// The last reset failed, so the chip's state is unknown.
    needs_reset: bool,
    reported: Link,
    _sysctls: [Sysctl; 2],
}

fn publish(port: &Port, leaf: &str, value: i64) -> Result<Sysctl> {
    let mut name = String::new();
    name.try_reserve("dev.ix.4294967295.".len() + leaf.len())
        .map_err(|_| Errno::ENOMEM)?;
    write!(name, "dev.ix.{}.{leaf}", port.unit()).map_err(|_| Errno::ENOMEM)?;
    Sysctl::read_only(&name, value)
}

/// Resets a chip that was someone else's, or had no power.
fn take_over(port: &Port, chip: &Chip) -> Result<()> {
    reset(port, chip, || {})?;
    statistics::discard(chip);
    semaphore::clear_stale(chip)
}

impl Ixgbe {
    fn reset(&mut self) -> Result<()> {
        let result = reset(&self.port, &self.chip, || self.counters.gather(&self.chip));
        self.needs_reset = result.is_err();
        result
    }

    fn set_flow_control(&self, mode: FlowControl) {
        flow_control::apply(&self.chip, mode);
        rx::follow_flow_control(&self.chip, self.queues, mode);
    }
}

impl Driver for Ixgbe {
    const NAME: &'static str = "ixgbe";
    const SHORT_NAME: &'static str = "ix";
    const DEVICES: &'static [Id] = &DEVICES;

    type Tx = Tx;
    type Rx = Rx;
    type Interrupts = Vectors;

    fn attach(port: Port) -> Result<(Self, Config)> {
        let registers = port.map_bar(0);
        let chip = Chip(registers.inspect_err(|_| port.set_bus_master(false))?);
        take_over(&port, &chip)?;
        let board = Board::read(&chip)?;
        let mac = filter::factory_address(&chip)?;
        let uplink = Uplink::new(chip.clone(), board)?;
        let config = Config {
            mac,
            capabilities: CAPABILITIES,
            max_queues: RSS_QUEUES as u32,
            default_queues: 4,
            msi: true,
            msix: true,
            tx_sizes: RING_SIZES,
            rx_sizes: RING_SIZES,
            address_bits: 64,
            tx_max_segments: tx::MAX_SEGMENTS as u32,
            tx_max_segment_size: tx::MAX_SEGMENT_SIZE,
            tx_extra_descriptors: tx::EXTRA_DESCRIPTORS as u32,
            max_mtu: rx::MAX_MTU,
            tso_max_size: tx::MAX_TSO_SIZE,
            tso_max_segments: tx::MAX_SEGMENTS as u32,
            media: uplink.media(),
            unicast_filters: filter::UNICAST_FILTERS as u32,
            multicast_filters: filter::MULTICAST_FILTERS as u32,
            interrupt_gap: interrupts::DEFAULT_GAP,
            ..Config::default()
        };
        let driver = Self {
            uplink,
            vectors: None,
            queues: 0,
            tables: Tables::EMPTY,
            counters: Counters::default(),
            padding: Tag::new(&port, Limits::NONE)?.alloc_ring(1)?,
            needs_reset: false,
            reported: Link::DOWN,
            _sysctls: [
                publish(&port, "lan", chip.lan() as i64)?,
                publish(&port, "eeprom_version", board.version.into())?,
            ],
            port,
            chip,
        };
        Ok((driver, config))
    }

    fn tx_queue(&mut self, index: usize, plan: &Plan) -> Result<Tx> {
        let padding = self.padding.bus_address();
        Tx::new(self.chip.clone(), index, plan.tx_slots as usize, padding)
    }

    fn rx_queue(&mut self, index: usize, _plan: &Plan) -> Result<Rx> {
        Ok(Rx::new(self.chip.clone(), index))
    }

    fn interrupts(&mut self, plan: &Plan) -> Result<Vectors> {
        let vectors = Vectors::new(self.chip.clone(), plan);
        Ok(self.vectors.insert(vectors).clone())
    }

    fn init(
        &mut self,
        settings: &Settings,
        tx: &mut [TxRing<Tx>],
        rx: &mut [RxRing<Rx>],
    ) -> Result<()> {
        self.chip.check_present()?;
        if self.needs_reset {
            self.reset()?;
            self.uplink.stop();
        }
        self.queues = rx.len();
        let chip = &self.chip;
        chip.set(CTRL_EXT, ctrl_ext::NS_DIS | ctrl_ext::DRV_LOAD);
        self.vectors
            .as_ref()
            .ok_or(Errno::ENXIO)?
            .route(settings.interrupt_gap);
        self.port.set_bus_master(true);
        tx::start(chip, tx)?;
        self.tables.start(chip, settings);
        rx::start(chip, settings, rx)?;
        self.set_flow_control(FlowControl::empty());
        self.uplink.start(settings)?;
        chip.check_present()
    }

    fn stop(&mut self) {
        // Only a reset drops the descriptors and frames that the chip has already fetched.
        // A failure is in the log, and the next `init` tries again.
        let _ = self.reset();
        self.uplink.stop();
        self.chip.clear(CTRL_EXT, ctrl_ext::DRV_LOAD);
        self.reported = Link::DOWN;
    }

    fn link(&mut self) -> Link {
        let link = self.uplink.confirmed_state();
        if link.flow_control != self.reported.flow_control {
            self.set_flow_control(link.flow_control);
        }
        self.reported = link;
        link
    }

    fn tick(&mut self) {
        self.counters.gather(&self.chip);
        // Pulling a module, or the whole chip, need not raise an interrupt.
        if self.uplink.tick() != self.reported {
            self.port.request_link_check();
        }
    }

    fn set_filters(&mut self, filters: &Filters<'_>) {
        self.tables.update(&self.chip, filters);
    }

    fn statistics(&mut self) -> Statistics {
        self.counters.gather(&self.chip);
        self.counters.totals()
    }

    fn suspend(&mut self) -> Result<()> {
        self.counters.gather(&self.chip);
        // Nothing is to wake the host.
        self.chip.write(WUC, 0);
        self.chip.write(WUFC, 0);
        self.chip.flush();
        Ok(())
    }

    fn resume(&mut self) -> Result<()> {
        let result = take_over(&self.port, &self.chip);
        self.needs_reset = result.is_err();
        self.uplink.stop();
        self.chip.write(WUS, !0);
        result
    }

    fn detach(&mut self) {
        self.port.set_bus_master(false);
    }
}
