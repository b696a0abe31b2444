//! A chip as VFIO presents it: regions, interrupts and a reset, on the wall clock.

use std::time::{Duration, Instant};

use models::{Chip, Kind, Layout, Nanos};
use monitors::Monitor;
use vfio_bindings::bindings::vfio::{VFIO_PCI_CONFIG_REGION_INDEX as CONFIG, VFIO_PCI_NUM_REGIONS};

use crate::connection::Refusal;
use crate::host::{Host, Reports};
use crate::interrupts::{Interrupts, IrqSet};
use crate::memory::Memory;
use crate::msix::Msix;
use crate::watch::Access;
use crate::wire::Wire;

/// The line rate of a chip that is no [`Kind`].
const GIGABIT: u32 = 1000;
/// The most events that one catch-up replays, so that a busy model still lets the client in.
const MAX_REPLAYED: usize = 4096;

pub(crate) struct Device {
    chip: Box<dyn Chip>,
    layout: Layout,
    msix: Option<Msix>,
    monitor: Option<Monitor>,
    started: Instant,
    pub host: Host,
}

impl Device {
    pub fn new(mut chip: Box<dyn Chip>, reports: Reports) -> Self {
        let layout = chip.layout();
        let [vendor, device] = [0, 2].map(|offset| {
            let mut id = [0; 2];
            chip.config_read(offset, &mut id);
            u16::from_le_bytes(id)
        });
        let line_rate = Kind::with_ids(vendor, device).map_or(GIGABIT, Kind::megabits_per_second);
        Self {
            msix: Msix::of(chip.as_mut()),
            monitor: Monitor::new(vendor, device),
            chip,
            layout,
            started: Instant::now(),
            host: Host {
                now: 0,
                memory: Memory::default(),
                interrupts: Interrupts::new(&layout),
                wire: Wire::new(line_rate),
                reports,
            },
        }
    }

    fn wall_clock(&self) -> Nanos {
        self.started.elapsed().as_nanos() as Nanos
    }

    fn next_event(&self) -> Option<Nanos> {
        self.chip
            .next_event()
            .into_iter()
            .chain(self.host.wire.next_arrival())
            .min()
    }

    /// How long the device has nothing to do of its own.
    pub fn idle_time(&self) -> Option<Duration> {
        Some(Duration::from_nanos(
            self.next_event()?.saturating_sub(self.wall_clock()),
        ))
    }

    /// Brings the chip to the present. Each event happens at its own time, so the chip has done
    /// as much after a late wake-up as after a prompt one.
    pub fn catch_up(&mut self) {
        let present = self.wall_clock();
        for _ in 0..MAX_REPLAYED {
            let Some(due) = self.next_event().filter(|&due| due <= present) else {
                break;
            };
            self.advance_to(due);
            if let Some(frame) = self.host.wire.take_arrived(self.host.now) {
                self.chip.receive(&mut self.host, &frame);
            }
        }
        self.advance_to(present);
    }

    fn advance_to(&mut self, time: Nanos) {
        self.host.now = self.host.now.max(time);
        if self
            .chip
            .next_event()
            .is_some_and(|due| due <= self.host.now)
        {
            self.chip.advance(&mut self.host);
        }
    }

    /// In bytes; 0 for a region that the chip lacks.
    pub fn region_size(&self, region: u32) -> Result<u64, Refusal> {
        match region {
            CONFIG => Ok(self.layout.config_size as u64),
            VFIO_PCI_NUM_REGIONS.. => Err(Refusal::invalid(format!("there is no region {region}"))),
            _ => Ok(self
                .layout
                .bars
                .get(region as usize)
                .copied()
                .flatten()
                .map_or(0, |bar| bar.size)),
        }
    }

    fn check_access(&self, region: u32, offset: u64, len: usize) -> Result<(), Refusal> {
        let size = self.region_size(region)?;
        if offset.saturating_add(len as u64) > size {
            return Err(Refusal::invalid(format!(
                "{len} bytes at {offset:#x} lie outside region {region}, which has {size:#x}"
            )));
        }
        if region != CONFIG && !matches!(len, 1 | 2 | 4 | 8) {
            return Err(Refusal::invalid(format!(
                "a BAR takes 1, 2, 4 or 8 bytes at once, not {len}"
            )));
        }
        Ok(())
    }

    fn access<'a>(&self, index: u32, offset: u64, data: &'a [u8]) -> Access<'a> {
        let bar = self.layout.bars.get(index as usize).copied().flatten();
        Access {
            index,
            bar,
            offset,
            data,
        }
    }

    pub fn read(&mut self, region: u32, offset: u64, data: &mut [u8]) -> Result<(), Refusal> {
        self.check_access(region, offset, data.len())?;
        let interrupts = &self.host.interrupts;
        if region == CONFIG {
            for (at, dword) in (offset as usize..).step_by(4).zip(data.chunks_mut(4)) {
                self.chip.config_read(at, dword);
            }
        } else if !self
            .msix
            .as_ref()
            .is_some_and(|msix| msix.read(interrupts, region, offset, data))
        {
            self.chip
                .bar_read(&mut self.host, region as usize, offset, data);
            let access = self.access(region, offset, data);
            if let Some(monitor) = &mut self.monitor {
                access.show_read(monitor, &self.host);
            }
        }
        Ok(())
    }

    pub fn write(&mut self, region: u32, offset: u64, data: &[u8]) -> Result<(), Refusal> {
        self.check_access(region, offset, data.len())?;
        if region == CONFIG {
            self.chip
                .config_write(&mut self.host, offset as usize, data);
            if let Some(monitor) = &mut self.monitor {
                monitor.config(&self.host, offset as usize, data);
            }
        } else if !self
            .msix
            .as_mut()
            .is_some_and(|msix| msix.write(region, offset, data))
        {
            let access = self.access(region, offset, data);
            if let Some(monitor) = &mut self.monitor {
                access.show_write(monitor, &self.host);
            }
            self.chip
                .bar_write(&mut self.host, region as usize, offset, data);
        }
        Ok(())
    }

    pub fn set_irqs(&mut self, request: IrqSet) -> Result<(), Refusal> {
        let before = self.host.interrupts.mode();
        self.host.interrupts.set(request)?;
        if self.host.interrupts.mode() != before {
            self.announce_interrupt_mode();
        }
        Ok(())
    }

    fn announce_interrupt_mode(&mut self) {
        self.advance_to(self.host.now);
        let mode = self.host.interrupts.mode();
        self.chip.set_interrupt_mode(&mut self.host, mode);
    }

    pub fn reset(&mut self) {
        self.chip.reset(&mut self.host);
        if let Some(monitor) = &mut self.monitor {
            monitor.reset(&self.host);
        }
        self.host.interrupts.reset();
        if let Some(msix) = &mut self.msix {
            msix.reset();
        }
        self.announce_interrupt_mode();
    }

    /// Forgets a client that has gone. The chip stops before its memory goes.
    pub fn detach(&mut self) {
        self.host.interrupts = Interrupts::new(&self.layout);
        self.reset();
        self.host.memory.unmap_all();
    }

    pub fn receive_damaged(&mut self, frame: &[u8], damage: models::Damage) {
        self.chip.receive_damaged(&mut self.host, frame, damage);
    }

    pub fn set_cable(&mut self, plugged: bool) {
        self.chip.set_cable(&mut self.host, plugged);
    }
}
