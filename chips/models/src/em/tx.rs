//! The transmitter: descriptors in, frames out.

use std::mem::offset_of;

use regs::em::*;
use zerocopy::{IntoBytes, transmute};

use super::dma::fetch;
use super::statistics::SENT;
use super::timers::Timer;
use super::{Em, lacks};
use crate::offload::{
    ChecksumField, FCS_LEN, FlagMasks, Segmentation, fcs, insert_checksum, insert_vlan, pad,
    segment,
};
use crate::ring::Ring;
use crate::{Bus, Nanos};

const LONGEST_FRAME: usize = 16384 - FCS_LEN;
/// The longest IP packet, and room for any header.
const LONGEST_PACKET: usize = (64 << 10) + 256;
const LONGEST_BURST: usize = 16;
/// The FCS, the preamble and the gap.
const WIRE_OVERHEAD: usize = 24;

#[derive(Default)]
pub struct Transmitter {
    /// When the frames sent so far will have left.
    pub wire_free: Nanos,
    /// The 82540 keeps a second context for segmentation. The 82574 has one for both queues, as
    /// FreeBSD's `em_transmit_checksum_setup` warns.
    contexts: [TxContextDescriptor; 2],
    /// For each queue, the packet whose last descriptor is yet to come.
    gathering: [Option<Gathered>; 2],
    /// The queue that is served first.
    turn: usize,
}

struct Gathered {
    first: TxDescriptor,
    context: TxContextDescriptor,
    bytes: Vec<u8>,
    too_long: bool,
}

impl Gathered {
    fn is_extended(&self) -> bool {
        self.first.lower & txd::CMD_DEXT != 0
    }

    fn is_segmented(&self) -> bool {
        self.is_extended() && self.first.lower & txd::CMD_TSE != 0
    }

    /// The transport checksum and the IP checksum, where the first descriptor asks for them.
    fn checksums(&self) -> [Option<ChecksumField>; 2] {
        let field = |option, start: u8, offset: u8, last: u16, udp| {
            (self.is_extended() && self.first.upper & option != 0).then(|| ChecksumField {
                start: start.into(),
                offset: offset.into(),
                end: (last != 0).then(|| usize::from(last) + 1),
                udp,
            })
        };
        let context = &self.context;
        let udp = context.command & txd::CMD_TCP == 0;
        [
            field(
                txd::POPTS_TXSM,
                context.tucss,
                context.tucso,
                context.tucse,
                udp,
            ),
            field(
                txd::POPTS_IXSM,
                context.ipcss,
                context.ipcso,
                context.ipcse,
                false,
            ),
        ]
    }
}

fn legacy_checksum(last: TxDescriptor) -> Option<ChecksumField> {
    (last.lower & (txd::CMD_DEXT | txd::CMD_IC) == txd::CMD_IC).then(|| ChecksumField {
        start: usize::from((last.upper >> txd::CSS_SHIFT) as u8),
        offset: usize::from((last.lower >> txd::CSO_SHIFT) as u8),
        ..ChecksumField::default()
    })
}

impl Em {
    /// Without a link, descriptors stay in their ring.
    pub(super) fn ready_tx_queue(&self) -> Option<usize> {
        if !self.regs.any(TCTL, tctl::EN)
            || !self.may_start_dma()
            || !(self.link_up || self.loops_back())
            || self.timers.is_running(Timer::Pause)
        {
            return None;
        }
        let queues = self.variant.queues();
        (0..queues)
            .map(|step| (self.mac.tx.turn + step) % queues)
            .find(|&queue| {
                let enabled = !self.is_82574() || self.regs.any(tarc(queue), tarc::ENABLE);
                enabled && Ring(tdbal(queue)).owned(&self.regs) > 0
            })
    }

    pub(super) fn transmit_burst(&mut self, bus: &mut dyn Bus) {
        self.mac.tx.wire_free = self.mac.tx.wire_free.max(self.timers.now());
        for _ in 0..self.timers.rng.usize(1..=LONGEST_BURST) {
            let Some(queue) = self.ready_tx_queue() else {
                break;
            };
            // The turn passes only at a packet's end, so a context stays with its packet.
            self.mac.tx.turn = queue;
            self.take_tx_descriptor(bus, queue);
            self.note_tx_level(queue);
        }
    }

    fn note_tx_level(&mut self, queue: usize) {
        let left = Ring(tdbal(queue)).owned(&self.regs);
        let low = self.regs[txdctl(queue)] >> txdctl::LWTHRESH.trailing_zeros();
        let (cause, counter) = match left {
            0 => (icr::TXQE, ICTXQEC),
            _ if left == low * 8 => (icr::TXD_LOW, ICTXQMTC),
            _ => return,
        };
        self.mac.write_backs.at_once |= cause;
        self.regs.count(counter);
    }

    fn take_tx_descriptor(&mut self, bus: &mut dyn Bus, queue: usize) {
        let mut descriptor = TxDescriptor::default();
        let Ok(address) = fetch(
            Ring(tdbal(queue)),
            &mut self.regs,
            bus,
            descriptor.as_mut_bytes(),
        ) else {
            return;
        };
        let command = descriptor.lower;
        match (command & txd::CMD_DEXT != 0, command & txd::DTYP_MASK) {
            (false, _) => self.gather(bus, queue, descriptor, command & txd::LEGACY_LENGTH_MASK),
            (true, txd::DTYP_D) => self.gather(bus, queue, descriptor, command & txd::LENGTH_MASK),
            (true, txd::DTYP_C) => {
                self.mac.tx.contexts[self.context_slot(command)] = transmute!(descriptor)
            }
            (true, _) => lacks(bus, "the reserved kinds of TX descriptor"),
        }
        let reports = if self.is_82574() {
            txd::CMD_RS
        } else {
            txd::CMD_RS | txd::CMD_RPS
        };
        if command & reports == 0 {
            return;
        }
        let causes = icr::TXDW | self.queue_cause(icr::TXQ0, queue);
        let status = address.wrapping_add(offset_of!(TxDescriptor, upper) as u64);
        let write_backs = &mut self.mac.write_backs;
        write_backs.push(status, &[(descriptor.upper | txd::STAT_DD) as u8], 0);
        match command & txd::CMD_IDE {
            0 => write_backs.at_once |= causes,
            _ => write_backs.after_tx_delay |= causes,
        }
    }

    fn context_slot(&self, command: u32) -> usize {
        usize::from(!self.is_82574() && command & txd::CMD_TSE != 0)
    }

    fn gather(&mut self, bus: &mut dyn Bus, queue: usize, descriptor: TxDescriptor, len: u32) {
        let context = self.mac.tx.contexts[self.context_slot(descriptor.lower)];
        let mut packet = self.mac.tx.gathering[queue].take().unwrap_or(Gathered {
            first: descriptor,
            context,
            bytes: Vec::new(),
            too_long: false,
        });
        let start = packet.bytes.len();
        let longest = if packet.is_segmented() {
            LONGEST_PACKET
        } else {
            LONGEST_FRAME
        };
        packet.too_long |= start + len as usize > longest;
        if len != 0 && !packet.too_long {
            packet.bytes.resize(start + len as usize, 0);
            if bus
                .dma_read(descriptor.address, &mut packet.bytes[start..])
                .is_err()
            {
                packet.bytes[start..].fill(0);
            }
        }
        if descriptor.lower & txd::CMD_EOP == 0 {
            // An empty descriptor between packets is padding, and starts none.
            self.mac.tx.gathering[queue] =
                Some(packet).filter(|packet| packet.too_long || !packet.bytes.is_empty());
            return;
        }
        self.mac.tx.turn = queue + 1;
        if packet.too_long {
            lacks(
                bus,
                &format!("sending a packet of more than {longest} bytes"),
            );
        } else if packet.is_segmented() {
            self.send_segments(bus, &packet, descriptor);
        } else if !packet.bytes.is_empty() {
            let [transport, ip] = packet.checksums();
            for field in [transport, ip, legacy_checksum(descriptor)]
                .into_iter()
                .flatten()
            {
                // With offsets outside the frame, it leaves as it is.
                let _ = insert_checksum(&mut packet.bytes, field);
            }
            self.send(bus, &mut packet.bytes, descriptor.lower, descriptor.upper);
        }
    }

    fn send_segments(&mut self, bus: &mut dyn Bus, packet: &Gathered, last: TxDescriptor) {
        let context = &packet.context;
        if context.command & (txd::CMD_TSE | txd::CMD_TCP) == txd::CMD_TSE {
            return lacks(bus, "UDP segmentation");
        }
        let [tcp_checksum, ip_checksum] = packet.checksums();
        let how = Segmentation {
            ipv6: context.command & txd::CMD_IP == 0,
            ip_start: context.ipcss.into(),
            tcp_start: context.tucss.into(),
            header_len: context.header_length.into(),
            mss: context.mss.into(),
            ip_checksum,
            tcp_checksum,
            flags: FlagMasks::default(),
        };
        let announced = how.header_len + (context.command & txd::LENGTH_MASK) as usize;
        let tagged = if packet.first.lower & txd::CMD_VLE != 0 {
            packet.first
        } else {
            last
        };
        let send =
            |frame: &mut Vec<u8>| self.send(bus, frame, tagged.lower | txd::CMD_IFCS, tagged.upper);
        let done = context.command & txd::CMD_TSE != 0
            && announced == packet.bytes.len()
            && segment(&packet.bytes, &how, send).is_ok();
        self.regs.count(if done { TSCTC } else { TSCTFC });
    }

    /// Finishes a frame as the two words of its descriptor say, and sends it.
    fn send(&mut self, bus: &mut dyn Bus, frame: &mut Vec<u8>, lower: u32, upper: u32) {
        let mut intact = true;
        if lower & txd::CMD_VLE != 0 && self.regs.any(CTRL, ctrl::VME) {
            insert_vlan(
                frame,
                self.regs[VET] as u16,
                (upper >> txd::VLAN_SHIFT) as u16,
            );
        } else if lower & txd::CMD_IFCS == 0 {
            // The frame's last bytes serve as its FCS, and whoever receives it checks them. That is
            // Linux's `SOCK_NOFCS`, for which its `e1000_tx_queue` clears this bit.
            let supplied = frame.split_off(frame.len().saturating_sub(FCS_LEN));
            intact = supplied == fcs(frame);
        }
        if self.regs.any(TCTL, tctl::PSP) {
            pad(frame);
        }
        self.count_frame(TPT, TOTL, frame);
        self.count_good(&SENT, frame);
        let duration = self.wire_time(frame.len() + WIRE_OVERHEAD);
        self.mac.tx.wire_free = self.mac.tx.wire_free.saturating_add(duration);

        let loopback = self.regs[RCTL] & rctl::LBM_MASK;
        if loopback > rctl::LBM_MAC {
            lacks(bus, "loopback in a fibre transceiver");
        } else if loopback == rctl::LBM_MAC && !self.is_82574() {
            lacks(bus, "MAC loopback on the 82540");
        } else if self.loops_back() {
            if loopback == rctl::LBM_MAC || self.phy_passes_frames() {
                self.admit(bus, std::mem::take(frame), intact);
            }
        } else if self.is_on_cable() && intact {
            bus.transmit(frame);
        }
    }
}
