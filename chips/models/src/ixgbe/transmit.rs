//! Transmit queues: fetching descriptors and buffers, and writing completions back.
//!
//! A queue stalls without a link, as `ixgbe_watchdog_flush_tx` in Linux describes. What WTHRESH
//! does to RS is described in `ixgbe_dev_tx_queue_setup` in DPDK.

use std::mem::offset_of;

use regs::ixgbe::*;
use zerocopy::{IntoBytes, transmute};

use super::agenda::{self, Task};
use super::interrupts::Direction;
use super::running::Running;
use super::{I82599, lacks, set_bits};
use crate::ring::Ring;
use crate::{Bus, Nanos};

/// The most that PAYLEN and the header lengths can describe.
const LONGEST_REQUEST: usize = (1 << 18) + 1024;

#[derive(Debug, Default)]
pub struct Transmitter {
    pub running: Running,
    /// Grows to the highest queue that was enabled.
    queues: Vec<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    contexts: [TxContext; 2],
    request: Request,
    /// The addresses of descriptors that await their write-back.
    finished: Vec<u64>,
}

/// What the data descriptors up to an EOP ask for.
#[derive(Debug, Default)]
pub struct Request {
    /// Only the first descriptor's options count.
    pub first: TxData,
    pub descriptors: usize,
    pub data: Vec<u8>,
}

impl Transmitter {
    pub fn reset(&mut self) {
        self.running = Running::default();
        self.queues.clear();
    }
}

impl Request {
    fn gather(&mut self, bus: &mut dyn Bus, descriptor: TxData) {
        if self.descriptors == 0 {
            self.first = descriptor;
        }
        self.descriptors += 1;
        let start = self.data.len();
        let len = (descriptor.cmd_type_len & txd_cmd::DTALEN_MASK) as usize;
        if len != 0 && start <= LONGEST_REQUEST {
            self.data.resize(start + len, 0);
            // The host records a refusal. The frame goes out with zeros in it.
            let _ = bus.dma_read(descriptor.buffer_addr, &mut self.data[start..]);
        }
    }
}

impl I82599 {
    pub(super) fn enabled_tx_queues(&self) -> impl Iterator<Item = usize> + use<> {
        set_bits(self.tx.running.0)
    }

    pub(super) fn switch_tx(&mut self, bus: &mut dyn Bus, queue: usize) {
        if self.tx.queues.len() <= queue {
            self.tx.queues.resize_with(queue + 1, Queue::default);
        }
        self.complete_tx(bus, queue);
        self.tx.running.follow(queue, self.regs[txdctl(queue)]);
        if !self.tx.running.has(queue) {
            self.tx.queues[queue] = Queue::default();
        }
        self.resume_tx_queue(bus.now(), queue);
    }

    pub(super) fn resume_transmit(&mut self, now: Nanos) {
        for queue in self.enabled_tx_queues() {
            self.resume_tx_queue(now, queue);
            if !self.tx.queues[queue].finished.is_empty() {
                self.defer_dma(now, Task::CompleteTx(queue));
            }
        }
    }

    pub(super) fn resume_tx_queue(&mut self, now: Nanos, queue: usize) {
        if self.may_fetch(queue) && Ring(tdbal(queue)).owned(&self.regs) != 0 {
            self.defer_dma(now.max(self.pause.obeying_until), Task::FetchTx(queue));
        }
    }

    fn may_fetch(&self, queue: usize) -> bool {
        self.tx.running.has(queue)
            && self.link.up
            && self.mastering()
            && self.regs.any(DMATXCTL, dmatxctl::TE)
            && !self.regs.any(RTTDCS, rttdcs::ARBDIS)
            && !self.regs.any(SECTXCTRL, sectxctrl::TX_DIS)
    }

    pub(super) fn fetch_tx(&mut self, bus: &mut dyn Bus, queue: usize) {
        let now = bus.now();
        if !self.may_fetch(queue) || now < self.pause.obeying_until {
            return self.resume_tx_queue(now, queue);
        }
        let ring = Ring(tdbal(queue));
        let mut state = std::mem::take(&mut self.tx.queues[queue]);
        let reports_all = self.regs[txdctl(queue)] >> txdctl::WTHRESH_SHIFT & txdctl::THRESH_MASK;
        let mut refused = false;
        for _ in 0..ring.owned(&self.regs).min(self.rng.u32(agenda::BURST)) {
            let address = ring.head_address(&self.regs);
            let mut descriptor = TxData::default();
            refused = bus.dma_read(address, descriptor.as_mut_bytes()).is_err();
            if refused {
                break;
            }
            ring.advance(&mut self.regs, 1);
            self.execute(bus, queue, &mut state, descriptor);
            if reports_all != 0 || descriptor.cmd_type_len & txd_cmd::RS != 0 {
                state.finished.push(address);
            }
        }
        if !state.finished.is_empty() {
            self.defer_dma(now, Task::CompleteTx(queue));
        }
        self.tx.queues[queue] = state;
        // A ring that cannot be read waits for the next doorbell.
        if !refused {
            self.resume_tx_queue(now, queue);
        }
    }

    fn execute(&mut self, bus: &mut dyn Bus, queue: usize, state: &mut Queue, descriptor: TxData) {
        let command = descriptor.cmd_type_len;
        let kind = match command & txd_cmd::DEXT {
            0 => txd_cmd::DTYP_DATA,
            _ => command & txd_cmd::DTYP_MASK,
        };
        match kind {
            txd_cmd::DTYP_CTXT => {
                let context: TxContext = transmute!(descriptor);
                let index = context.mss_l4len_idx >> txd_ctx::IDX_SHIFT & 1;
                state.contexts[index as usize] = context;
            }
            txd_cmd::DTYP_DATA => {
                let request = &mut state.request;
                request.gather(bus, descriptor);
                if command & txd_cmd::EOP != 0 {
                    let index = request.first.olinfo_status >> txd_olinfo::IDX_SHIFT & 1;
                    self.send(bus, queue, request, &state.contexts[index as usize]);
                    request.descriptors = 0;
                    request.data.clear();
                }
            }
            _ => lacks(bus, "reserved transmit descriptor types"),
        }
    }

    pub(super) fn complete_tx(&mut self, bus: &mut dyn Bus, queue: usize) {
        let mastering = self.mastering();
        let Some(Queue { finished, .. }) = self.tx.queues.get_mut(queue) else {
            return;
        };
        let Some(&last) = finished.last().filter(|_| mastering) else {
            return;
        };
        // The host records refusals, and the chip never learns of them.
        if self.regs.any(tdwbal(queue), tdwbal::HEAD_WB_ENABLE) {
            let head = Ring(tdbal(queue)).index_after(&self.regs, last);
            let _ = bus.dma_write(self.regs.pair(tdwbal(queue)) & !3, &head.to_le_bytes());
        } else {
            for address in finished.iter() {
                let status = address + offset_of!(TxData, olinfo_status) as u64;
                let _ = bus.dma_write(status, &txd_olinfo::DD.to_le_bytes());
            }
        }
        finished.clear();
        self.raise_queue(bus, Direction::Tx, queue);
    }
}
