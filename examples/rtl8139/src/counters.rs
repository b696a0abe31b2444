//! The chip's counters, which it copies to memory on request. A reset may or may not clear them, so
//! the totals are the sums of their gains.

use core::time::Duration;

use kpi::dma::{OwnedRing, Tag};
use kpi::net::{CounterSet, Statistics};
use kpi::{Bar, Result, error, time};

use crate::regs::{self, COPY_COUNTERS, COUNTERS};

/// It counts neither bytes nor sizes, and does not tell errors apart.
pub const COUNTED: CounterSet = (CounterSet::TX_FRAMES.union(CounterSet::RX_FRAMES))
    .union(CounterSet::RX_BROADCAST.union(CounterSet::RX_MULTICAST))
    .union(CounterSet::MISSED);

type Block = [u32; 16];

// The words with each counter's low bits, which are enough for a gain.
const SENT: usize = 0;
const RECEIVED: usize = 2;
/// It has 16 bits.
const MISSED: usize = 7;
const BROADCASTS: usize = 12;
const MULTICASTS: usize = 14;

pub struct Counters {
    bar: Bar,
    block: OwnedRing<Block>,
    /// The last copy, while the chip is running.
    last: Option<Block>,
    totals: Statistics,
}

impl Counters {
    pub fn new(bar: &Bar, tag: &Tag) -> Result<Self> {
        Ok(Self {
            bar: bar.clone(),
            block: tag.alloc_ring(1)?,
            last: None,
            totals: Statistics::default(),
        })
    }

    /// The chip must be a bus master, and in C+ mode.
    pub fn start(&mut self) -> Result<()> {
        self.last = Some(self.copy()?);
        Ok(())
    }

    /// Takes in the last counts, before the chip is reset.
    pub fn stop(&mut self) {
        self.read();
        self.last = None;
    }

    pub fn read(&mut self) -> Statistics {
        if let Some(last) = self.last
            && !regs::is_gone(&self.bar)
            && let Ok(now) = self.copy()
        {
            let gain = |word: usize| u64::from(now[word].wrapping_sub(last[word]));
            self.totals.tx.frames += gain(SENT);
            self.totals.rx.frames += gain(RECEIVED);
            self.totals.rx.broadcast += gain(BROADCASTS);
            self.totals.rx.multicast += gain(MULTICASTS);
            self.totals.missed += gain(MISSED) & 0xffff;
            self.last = Some(now);
        }
        self.totals
    }

    fn copy(&self) -> Result<Block> {
        let address = self.block.bus_address() as u32;
        self.bar.write(COUNTERS + 4, 0);
        self.bar.write(COUNTERS, address | COPY_COUNTERS);
        let is_over = || (self.bar.read(COUNTERS) & COPY_COUNTERS == 0).then_some(());
        time::poll(
            Duration::from_millis(10),
            Duration::from_micros(10),
            is_over,
        )
        .ok_or_else(|| error!(ETIMEDOUT, "the chip does not copy its counters"))?;
        self.block.read_barrier();
        Ok(self.block.read(0))
    }
}
