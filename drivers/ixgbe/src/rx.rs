//! The receiver.
//!
//! After Linux's `ixgbe_configure_rx` and `ixgbe_rx_checksum`, DPDK's `ixgbe_dev_rx_init`, and
//! `ixgbe_enable_rx_dma_82599` in both.

use core::time::Duration;

use kpi::iflib::{PlainFrame, RxPacket, RxQueue, RxRing, Settings};
use kpi::net::{Capabilities, Checksums, FlowControl};
use kpi::{Result, Ring, error, kassert, warn};
use regs::ixgbe::*;

use crate::chip::{Chip, SHORT_NAP, wait};
use crate::{rss, statistics};

/// Linux's limit: frames of 9.5 KiB, with their header and FCS.
pub const MAX_MTU: u32 = 9728 - 18;

const FCS: u32 = 4;
const STANDARD_FRAME: u32 = 1514;
const KIB: u32 = 1 << srrctl::BSIZEPKT_SHIFT;
const MAX_BUFFER: u32 = 16 * KIB;
/// More than the longest frame fills of the smallest buffers, and fewer than any ring holds.
const MAX_FRAGMENTS: usize = 16;
const SECURITY_LIMIT: Duration = Duration::from_millis(40);

pub struct Rx {
    chip: Chip,
    tail: u32,
    /// The packet types whose checksum verdicts are passed on.
    checked_types: u16,
    /// The status bit that means a stripped tag, or 0. The chip also sets it for a tag that stays.
    stripped: u32,
    /// The descriptors up to the next end of a frame belong to one that was too long.
    discarding: bool,
}

/// Starts the receiver on empty rings.
pub fn start(chip: &Chip, settings: &Settings, queues: &mut [RxRing<Rx>]) -> Result<()> {
    let buffer = settings.rx_buffer_size;
    if !(KIB..=MAX_BUFFER).contains(&buffer) {
        return Err(error!(
            EINVAL,
            "RX buffers of {buffer} bytes are outside the chip's {KIB} to {MAX_BUFFER}"
        ));
    }
    configure(chip, settings);
    rss::configure(chip, settings);
    statistics::map_queues(chip);

    let format = srrctl::DESCTYPE_ADV_ONEBUF | (buffer / KIB);
    let strips = settings.capabilities.contains(Capabilities::VLAN_STRIP);
    let strip = if strips { rxdctl::VME } else { 0 };
    for (index, queue) in queues.iter_mut().enumerate() {
        queue.state.checked_types = checked_types(settings.capabilities);
        queue.state.stripped = if strips { rxd_stat::VP } else { 0 };
        queue.state.discarding = false;
        let registers = [rdbal, rdbah, rdlen, rdh, rdt].map(|register| register(index));
        chip.load_ring(queue.ring(), registers);
        chip.write(srrctl_alias(index), format);
        // With relaxed ordering, a done bit could overtake its frame.
        let relaxed = dca_rxctrl::DATA_WRO_EN | dca_rxctrl::HEAD_WRO_EN;
        chip.clear(dca_rxctrl_alias(index), relaxed | DCA_RXCTRL_MUST_CLEAR);
        let control = chip.read(rxdctl(index)) & !(rxdctl::VME | rxdctl::SWFLSH) | strip;
        if !chip.enable_queue(rxdctl(index), control, rxdctl::ENABLE) {
            return Err(error!(ETIMEDOUT, "RX queue {index} does not start"));
        }
    }
    enable(chip);
    Ok(())
}

/// With several queues a full ring drops its own frames, or it would hold up the others. But to
/// send pause frames, the chip has to let its buffer fill. After Linux's `ixgbe_set_rx_drop_en`.
pub fn follow_flow_control(chip: &Chip, queues: usize, mode: FlowControl) {
    let drops = queues > 1 && !mode.contains(FlowControl::TX);
    let drop = if drops { srrctl::DROP_EN } else { 0 };
    for queue in 0..queues {
        chip.modify(srrctl_alias(queue), srrctl::DROP_EN, drop);
    }
}

fn checked_types(capabilities: Capabilities) -> u16 {
    let mut types = 0;
    if capabilities.contains(Capabilities::RX_CHECKSUM) {
        types |= rxd_info::PKTTYPE_IPV4 | rxd_info::PKTTYPE_IPV4_EX;
    }
    if capabilities.contains(Capabilities::RX_CHECKSUM_IPV6) {
        types |= rxd_info::PKTTYPE_IPV6 | rxd_info::PKTTYPE_IPV6_EX;
    }
    types
}

fn configure(chip: &Chip, settings: &Settings) {
    for class in 0..TRAFFIC_CLASSES {
        chip.write(rxpbsize(class), if class == 0 { rxpbsize::MAX } else { 0 });
    }
    let headers = psrtype::L2HDR | psrtype::IPV4HDR | psrtype::IPV6HDR;
    chip.write(
        psrtype_alias(0),
        headers | psrtype::TCPHDR | psrtype::UDPHDR,
    );
    let required = rdrxctl::RSCACKC | rdrxctl::FCOE_WRFIX;
    // The DMA engine and the MAC must agree on stripping the FCS.
    let (dma_strip, mac_strip) = if settings.capabilities.contains(Capabilities::KEEP_FCS) {
        (0, 0)
    } else {
        (rdrxctl::CRCSTRIP, hlreg0::RXCRCSTRP)
    };
    chip.modify(
        RDRXCTL,
        rdrxctl::RSCFRSTSIZE | rdrxctl::CRCSTRIP,
        required | dma_strip,
    );
    chip.modify(HLREG0, hlreg0::RXCRCSTRP, hlreg0::JUMBOEN | mac_strip);
    chip.set(RFCTL, rfctl::RSC_DIS | rfctl::NFSW_DIS | rfctl::NFSR_DIS);
    chip.set(RXCSUM, rxcsum::PCSD);

    // The chip allows four bytes more for a tag.
    let longest = settings.max_frame_size().max(STANDARD_FRAME) + FCS;
    chip.modify(MAXFRS, maxfrs::MFS_MASK, longest << maxfrs::MFS_SHIFT);
}

/// Erratum: a frame that is arriving as the receiver is enabled can hang its DMA, so the security
/// block ahead of it is stopped and drained first.
fn enable(chip: &Chip) {
    chip.set(SECRXCTRL, secrxctrl::RX_DIS);
    let drained = || chip.has(SECRXSTAT, secrxstat::SECRX_RDY);
    if !wait(SECURITY_LIMIT, SHORT_NAP, drained) {
        warn!("the security block does not drain; enabling the receiver all the same");
    }
    chip.set(RXCTRL, rxctrl::RXEN);
    chip.clear(SECRXCTRL, secrxctrl::RX_DIS);
    chip.flush();
}

impl Rx {
    pub fn new(chip: Chip, index: usize) -> Self {
        Self {
            chip,
            tail: rdt(index),
            checked_types: 0,
            stripped: 0,
            discarding: false,
        }
    }

    /// Passes on what a frame's last descriptor says about all of it.
    #[inline]
    fn describe(&self, last: RxWriteback, packet: &mut RxPacket) {
        if last.status_error & rxd_err::FRAME_ERR_MASK != 0 {
            packet.set_damaged();
        }
        if last.pkt_info & self.checked_types != 0 {
            packet.set_checksums(verdicts(last.status_error, last.pkt_info));
        }
        if last.pkt_info & rxd_info::RSSTYPE_MASK != 0 {
            packet.set_hash(last.rss);
        }
        if last.status_error & self.stripped != 0 {
            packet.set_vlan(last.vlan);
        }
    }
}

#[inline]
fn verdicts(status: u32, info: u16) -> Checksums {
    let ip = match (status & rxd_stat::IPCS, status & rxd_err::IPE) {
        (0, _) => Checksums::empty(),
        (_, 0) => Checksums::IP_GOOD,
        _ => return Checksums::IP_BAD,
    };
    if status & rxd_stat::L4CS == 0 || info & rxd_info::PKTTYPE_SCTP != 0 {
        ip
    } else if status & rxd_err::TCPE == 0 {
        ip | Checksums::L4_GOOD
    } else if info & rxd_info::PKTTYPE_UDP != 0 {
        // Erratum: UDP without a checksum can be marked bad, so software has to decide.
        ip
    } else {
        ip | Checksums::L4_BAD
    }
}

impl RxQueue for Rx {
    type Descriptor = RxWriteback;

    #[inline]
    fn refill(&mut self, ring: &Ring<RxWriteback>, slot: usize, bus_address: u64) {
        // The header's address overlays the done bit, and so clears it.
        let empty = RxRead {
            pkt_addr: bus_address,
            hdr_addr: 0,
        };
        ring.write(slot, empty.into());
    }

    #[inline]
    fn flush(&mut self, ring: &Ring<RxWriteback>, slot: usize) {
        kassert!(slot < ring.slots(), "RX tail {slot} is outside the ring");
        ring.write_barrier();
        self.chip.write(self.tail, slot as u32);
    }

    #[inline]
    fn receive(
        &mut self,
        ring: &Ring<RxWriteback>,
        mut slot: usize,
        posted: usize,
        packet: &mut RxPacket,
    ) -> bool {
        for _ in 0..posted {
            if ring.read(slot).status_error & rxd_stat::DD == 0 {
                return false;
            }
            ring.read_barrier();
            let descriptor = ring.read(slot);
            packet.push(slot, descriptor.length.into());
            if descriptor.status_error & rxd_stat::EOP != 0 {
                self.describe(descriptor, packet);
                if core::mem::take(&mut self.discarding) {
                    packet.set_damaged();
                }
                return true;
            }
            if packet.fragments() == MAX_FRAGMENTS {
                packet.set_damaged();
                self.discarding = true;
                return true;
            }
            slot = ring.next(slot);
        }
        false
    }

    /// The usual frame has both of its checksums found good.
    #[inline(always)]
    fn receive_plain(&self, ring: &Ring<RxWriteback>, slot: usize) -> Option<PlainFrame> {
        const STATUS_WORD: usize = core::mem::offset_of!(RxWriteback, status_error) / 4;
        const WANTED: u32 = rxd_stat::DD | rxd_stat::EOP | rxd_stat::IPCS | rxd_stat::L4CS;
        const UNWANTED: u32 = rxd_err::FRAME_ERR_MASK | rxd_err::IPE | rxd_err::TCPE | rxd_stat::VP;
        if ring.read_word(slot, STATUS_WORD) & (WANTED | UNWANTED) != WANTED || self.discarding {
            return None;
        }
        ring.read_barrier();
        let RxWriteback {
            pkt_info,
            rss,
            length,
            ..
        } = ring.read(slot);
        if pkt_info & self.checked_types == 0 || pkt_info & rxd_info::PKTTYPE_SCTP != 0 {
            return None;
        }
        Some(PlainFrame {
            len: length,
            checksums: Checksums::IP_GOOD | Checksums::L4_GOOD,
            hash: rss,
            has_hash: pkt_info & rxd_info::RSSTYPE_MASK != 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use regs::ixgbe::rxd_err::{IPE, TCPE};
    use regs::ixgbe::rxd_info::{PKTTYPE_SCTP, PKTTYPE_TCP, PKTTYPE_UDP};
    use regs::ixgbe::rxd_stat::{IPCS, L4CS};
    use rstest::rstest;

    use super::{Checksums, verdicts};

    #[rstest]
    #[case::unchecked(IPE | TCPE, PKTTYPE_TCP, Checksums::empty())]
    #[case::good(IPCS | L4CS, PKTTYPE_TCP, Checksums::IP_GOOD | Checksums::L4_GOOD)]
    #[case::ipv6(L4CS, PKTTYPE_UDP, Checksums::L4_GOOD)]
    #[case::bad_header(IPCS | IPE | L4CS, PKTTYPE_TCP, Checksums::IP_BAD)]
    #[case::bad_tcp(IPCS | L4CS | TCPE, PKTTYPE_TCP, Checksums::IP_GOOD | Checksums::L4_BAD)]
    #[case::doubtful_udp(IPCS | L4CS | TCPE, PKTTYPE_UDP, Checksums::IP_GOOD)]
    #[case::sctp(IPCS | L4CS, PKTTYPE_SCTP, Checksums::IP_GOOD)]
    fn only_sure_verdicts_count(#[case] status: u32, #[case] info: u16, #[case] sure: Checksums) {
        assert_eq!(verdicts(status, info), sure);
    }
}
