//! From a transmit request to frames on the cable: offloads, padding and counters.
//!
//! From `ixgbe_tso` and `ixgbe_tx_csum` in Linux, `ixgbe_set_xmit_ctx` in DPDK, and
//! `ixgbe_tx_ctx_setup` in FreeBSD.

use regs::ixgbe::*;

use super::transmit::Request;
use super::{I82599, lacks};
use crate::Bus;
use crate::offload::{self, BadOffsets, ChecksumField, FCS_LEN, Segmentation};

/// DPDK's `IXGBE_TX_MAX_SEG`: all of a frame's descriptors must fit on the chip.
const MOST_DESCRIPTORS: usize = 40;
const IPV4_CHECKSUM: usize = 10;
const TCP_CHECKSUM: usize = 16;
const UDP_CHECKSUM: usize = 6;

/// A request's options, read together with its context.
struct Offloads {
    segmentation: Segmentation,
    segments: bool,
    /// PAYLEN, plus the headers where it leaves them out.
    declared_len: usize,
}

impl Offloads {
    /// Fails with the name of what is not modelled.
    fn decode(first: &TxData, context: &TxContext) -> Result<Self, &'static str> {
        let (command, options) = (first.cmd_type_len, first.olinfo_status);
        let segments = command & txd_cmd::TSE != 0;
        let sums_transport = options & txd_olinfo::TXSM != 0;
        let transport = context.type_tucmd_mlhl & txd_ctx::TUCMD_L4T_MASK;
        let udp = transport == txd_ctx::TUCMD_L4T_UDP;
        let tcp = transport == txd_ctx::TUCMD_L4T_TCP;
        let fcoe = context.type_tucmd_mlhl & txd_ctx::TUCMD_FCOE != 0;
        let lacking = [
            (options & txd_olinfo::IPSEC != 0, "IPsec"),
            (command & txd_cmd::MAC_LINKSEC != 0, "MACsec"),
            (fcoe && options & txd_olinfo::CC != 0, "FCoE"),
            (segments && !tcp, "segmentation of other than TCP"),
            (sums_transport && !tcp && !udp, "SCTP checksums"),
        ];
        if let Some((_, feature)) = lacking.iter().find(|(asked, _)| *asked) {
            return Err(feature);
        }

        let lengths = context.vlan_macip_lens;
        let ip_start = usize::from(lengths as u16 >> txd_ctx::MACLEN_SHIFT);
        let tcp_start = ip_start + (lengths & txd_ctx::IPLEN_MASK) as usize;
        let tcp_header = (context.mss_l4len_idx >> txd_ctx::L4LEN_SHIFT) as u8;
        let header_len = tcp_start + usize::from(tcp_header);
        let ipv6 = context.type_tucmd_mlhl & txd_ctx::TUCMD_IPV4 == 0;
        let ip_checksum = ChecksumField {
            start: ip_start,
            offset: ip_start + IPV4_CHECKSUM,
            end: Some(tcp_start),
            udp: false,
        };
        let transport_checksum = ChecksumField {
            start: tcp_start,
            offset: tcp_start + if udp { UDP_CHECKSUM } else { TCP_CHECKSUM },
            end: None,
            udp,
        };
        let paylen = (options >> txd_olinfo::PAYLEN_SHIFT) as usize;
        Ok(Self {
            segmentation: Segmentation {
                ipv6,
                ip_start,
                tcp_start,
                header_len,
                mss: (context.mss_l4len_idx >> txd_ctx::MSS_SHIFT) as usize,
                ip_checksum: (options & txd_olinfo::IXSM != 0 && !ipv6).then_some(ip_checksum),
                tcp_checksum: sums_transport.then_some(transport_checksum),
                flags: Default::default(),
            },
            segments,
            declared_len: paylen + if segments { header_len } else { 0 },
        })
    }

    fn apply(
        &self,
        data: &mut Vec<u8>,
        mut emit: impl FnMut(&mut Vec<u8>),
    ) -> Result<(), BadOffsets> {
        let how = &self.segmentation;
        if self.segments {
            return offload::segment(data, how, emit).map(drop);
        }
        for field in [how.tcp_checksum, how.ip_checksum].into_iter().flatten() {
            offload::insert_checksum(data, field)?;
        }
        emit(data);
        Ok(())
    }
}

impl I82599 {
    /// A request that contradicts itself is completed, and nothing is sent.
    pub(super) fn send(
        &mut self,
        bus: &mut dyn Bus,
        queue: usize,
        request: &mut Request,
        context: &TxContext,
    ) {
        if request.first.cmd_type_len & txd_cmd::DEXT == 0 {
            if request.first.cmd_type_len & (txd_cmd::IC | txd_cmd::VLE) != 0 {
                return lacks(bus, "offloads in legacy transmit descriptors");
            }
            // It is as a data descriptor that asks for nothing.
            request.first.cmd_type_len &= txd_cmd::IFCS;
            request.first.olinfo_status = (request.data.len() as u32) << txd_olinfo::PAYLEN_SHIFT;
        }
        let offloads = match Offloads::decode(&request.first, context) {
            Ok(offloads) => offloads,
            Err(feature) => return lacks(bus, feature),
        };
        let too_scattered = !offloads.segments && request.descriptors > MOST_DESCRIPTORS;
        if too_scattered || request.data.is_empty() || request.data.len() != offloads.declared_len {
            return;
        }
        let command = request.first.cmd_type_len;
        if command & txd_cmd::IFCS == 0 || !self.regs.any(HLREG0, hlreg0::TXCRCEN) {
            // Its last four bytes are its FCS, as with Linux's `no_fcs`. If that is wrong, the partner drops it.
            let fcs = request
                .data
                .split_off(request.data.len().saturating_sub(FCS_LEN));
            if request.data.len() < offload::MIN_FRAME || fcs != offload::fcs(&request.data) {
                return;
            }
        }
        let _ = offloads.apply(&mut request.data, |frame| {
            if command & txd_cmd::VLE != 0 {
                let ether_type = (self.regs[DMATXCTL] >> dmatxctl::VT_SHIFT) as u16;
                let tag = (context.vlan_macip_lens >> txd_ctx::VLAN_SHIFT) as u16;
                offload::insert_vlan(frame, ether_type, tag);
            }
            let set = self.regs.table_byte(tqsm(0), queue).into();
            self.regs.count(TXDGPC);
            self.regs.count(qptc(set));
            self.regs.count_bytes(qbtc_l(set), frame.len());
            if self.regs.any(HLREG0, hlreg0::TXPADEN) {
                offload::pad(frame);
            }
            self.count_sent(frame);
            if self.loops_back() {
                self.accept(bus, frame);
            } else if self.link.trained {
                bus.transmit(frame);
            }
        });
    }

    pub(super) fn loops_back(&self) -> bool {
        self.regs.any(HLREG0, hlreg0::LPBK)
    }

    pub(super) fn count_sent(&mut self, frame: &[u8]) {
        let len = frame.len() + FCS_LEN;
        self.regs.count(TPT);
        self.regs.count(GPTC);
        self.regs.count_bytes(GOTCL, len);
        self.regs.count_size(PTC64, len);
        self.regs.count_cast(MPTC, BPTC, frame);
    }
}
