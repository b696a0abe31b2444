//! A host for tests of a model.

use std::ops::Range;

use crate::{Bus, Chip, DmaFault, DmaRefused, Gap, Nanos};

/// A [`Bus`] that records what a chip does. Tests read, clear and set its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestBus {
    /// The present.
    pub now: Nanos,
    /// Host memory, from IOVA 0. DMA beyond it is refused.
    pub memory: Vec<u8>,
    /// The level of INTx.
    pub intx: bool,
    /// How often INTx rose.
    pub intx_edges: usize,
    /// The vector of each message.
    pub messages: Vec<u32>,
    /// What went on the cable.
    pub frames: Vec<Vec<u8>>,
    /// What the model lacked.
    pub gaps: Vec<Gap>,

    /// The DMA that was refused.
    pub refused: Vec<DmaFault>,
}

impl TestBus {
    /// A bus at time 0 with `memory` zeroed bytes.
    pub fn new(memory: usize) -> Self {
        Self {
            memory: vec![0; memory],
            ..Self::default()
        }
    }

    /// Lets `duration` pass, and has the chip do each piece of work when it is due.
    pub fn run(&mut self, chip: &mut dyn Chip, duration: Nanos) {
        let end = self.now + duration;
        while let Some(due) = chip.next_event().filter(|&due| due <= end) {
            self.now = self.now.max(due);
            chip.advance(self);
            assert!(
                chip.next_event().is_none_or(|next| next > self.now),
                "advance left work due at {} ns",
                self.now
            );
        }
        self.now = end;
    }

    /// Reads a register of BAR 0, after any work that is due.
    pub fn read32(&mut self, chip: &mut dyn Chip, offset: u64) -> u32 {
        let mut data = [0; 4];
        self.run(chip, 0);
        chip.bar_read(self, 0, offset, &mut data);
        u32::from_le_bytes(data)
    }

    /// Writes a register of BAR 0, after any work that is due.
    pub fn write32(&mut self, chip: &mut dyn Chip, offset: u64, value: u32) {
        self.run(chip, 0);
        chip.bar_write(self, 0, offset, &value.to_le_bytes());
    }

    /// Switches on I/O, memory and bus mastering in the PCI command register.
    pub fn enable(&mut self, chip: &mut dyn Chip) {
        self.run(chip, 0);
        chip.config_write(self, 0x04, &[0x07, 0x00]);
    }

    fn translate(
        &mut self,
        iova: u64,
        len: usize,
        write: bool,
    ) -> Result<Range<usize>, DmaRefused> {
        match iova.checked_add(len as u64) {
            Some(end) if end <= self.memory.len() as u64 => Ok(iova as usize..end as usize),
            _ => {
                self.refused.push(DmaFault { iova, len, write });
                Err(DmaRefused)
            }
        }
    }
}

impl Bus for TestBus {
    fn now(&self) -> Nanos {
        self.now
    }

    fn dma_read(&mut self, iova: u64, data: &mut [u8]) -> Result<(), DmaRefused> {
        let range = self.translate(iova, data.len(), false)?;
        data.copy_from_slice(&self.memory[range]);
        Ok(())
    }

    fn dma_write(&mut self, iova: u64, data: &[u8]) -> Result<(), DmaRefused> {
        let range = self.translate(iova, data.len(), true)?;
        self.memory[range].copy_from_slice(data);
        Ok(())
    }

    fn set_intx(&mut self, asserted: bool) {
        self.intx_edges += usize::from(asserted && !self.intx);
        self.intx = asserted;
    }

    fn send_message(&mut self, vector: u32) {
        self.messages.push(vector);
    }

    fn transmit(&mut self, frame: &[u8]) {
        self.frames.push(frame.to_vec());
    }

    fn gap(&mut self, gap: Gap) {
        self.gaps.push(gap);
    }
}

/// A chip on its [`TestBus`], as a driver sees it.
#[cfg(test)]
pub(crate) trait Wired {
    fn parts(&mut self) -> (&mut dyn Chip, &mut TestBus);

    fn read(&mut self, offset: u32) -> u32 {
        let (chip, bus) = self.parts();
        bus.read32(chip, offset.into())
    }

    fn write(&mut self, offset: u32, value: u32) {
        let (chip, bus) = self.parts();
        bus.write32(chip, offset.into(), value);
    }

    fn set(&mut self, offset: u32, bits: u32) {
        let value = self.read(offset);
        self.write(offset, value | bits);
    }

    fn clear(&mut self, offset: u32, bits: u32) {
        let value = self.read(offset);
        self.write(offset, value & !bits);
    }

    fn run(&mut self, duration: Nanos) {
        let (chip, bus) = self.parts();
        bus.run(chip, duration);
    }

    fn select(&mut self, mode: crate::InterruptMode) {
        let (chip, bus) = self.parts();
        chip.set_interrupt_mode(bus, mode);
    }

    /// Brings a frame from the cable, after any work that is due.
    fn receive(&mut self, frame: &[u8]) {
        self.run(0);
        let (chip, bus) = self.parts();
        chip.receive(bus, frame);
    }
}
