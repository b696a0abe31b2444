//! The offload work that a driver leaves to the stack.

use etherparse::IpNumber;
use etherparse::checksum::Sum16BitWords;
use kern::Errno;

use crate::offload::{
    self, IPV4_CHECKSUM, IPV4_LENGTH, IPV6_HEADER, IPV6_LENGTH, Network, TCP_CHECKSUM,
    UDP_CHECKSUM, Wishes,
};
use crate::{Checksums, Mbuf, TxOffload, TxWork};

const IPV4_ID: usize = 4;
const TCP_SEQUENCE: usize = 4;
const TCP_FLAGS: usize = 13;
const FIN_AND_PUSH: u8 = 0x09;
const CWR: u8 = 0x80;

/// Fills in some of the checksums that a prepared packet asks for.
pub fn fill_checksums(packet: &mut Mbuf, which: TxWork) {
    let offload = packet.header().offload;
    let which = which & offload.work;
    let ip = usize::from(offload.l2_len);
    let transport = ip + usize::from(offload.l3_len);
    let sum = |bytes: &[u8]| Sum16BitWords::new().add_slice(bytes);
    let mut fields = Vec::new();
    if which.contains(TxWork::IP_CHECKSUM) {
        let header = sum(&packet.first()[ip..transport]);
        fields.push((ip + IPV4_CHECKSUM, header.ones_complement()));
    }
    let segment = || sum(&packet.to_vec()[transport..]);
    if which.contains(TxWork::TCP_CHECKSUM) {
        fields.push((transport + TCP_CHECKSUM, segment().ones_complement()));
    } else if which.contains(TxWork::UDP_CHECKSUM) {
        fields.push((
            transport + UDP_CHECKSUM,
            segment().to_ones_complement_with_no_zero(),
        ));
    }
    for (at, value) in fields {
        packet.first_mut()[at..at + 2].copy_from_slice(&value.to_ne_bytes());
    }
    packet.header_mut().offload.work -= which;
}

/// Cuts a packet that was prepared for segmentation. Each part is prepared for its checksums.
pub fn segment(packet: &Mbuf) -> Result<Vec<Mbuf>, Errno> {
    let (offload, bytes) = (packet.header().offload, packet.to_vec());
    let (headers, payload) = bytes.split_at(offload.headers_len());
    let (ip, mss) = (usize::from(offload.l2_len), usize::from(offload.mss));
    let tcp = ip + usize::from(offload.l3_len);
    let wishes = Wishes {
        checksums: true,
        mss: None,
        vlan: offload
            .work
            .contains(TxWork::INSERT_VLAN)
            .then_some(offload.vlan),
    };
    let cut = |(index, data): (usize, &[u8])| {
        let mut frame = [headers, data].concat();
        let len = frame.len() - ip;
        let mut add = |at: usize, width: usize, more: usize| {
            let field = &mut frame[at..at + width];
            let before = field
                .iter()
                .fold(0, |all, &byte| all << 8 | u64::from(byte));
            field.copy_from_slice(&(before + more as u64).to_be_bytes()[8 - width..]);
        };
        if offload.work.contains(TxWork::IP_CHECKSUM) {
            add(ip + IPV4_LENGTH, 2, len);
            add(ip + IPV4_ID, 2, index);
        } else {
            add(ip + IPV6_LENGTH, 2, len - IPV6_HEADER);
        }
        add(tcp + TCP_SEQUENCE, 4, index * mss);
        if index > 0 {
            frame[tcp + TCP_FLAGS] &= !CWR;
        }
        if (index + 1) * mss < payload.len() {
            frame[tcp + TCP_FLAGS] &= !FIN_AND_PUSH;
        }
        let mut part = Mbuf::from_bytes(&frame)?;
        offload::prepare(&mut part, wishes).map(|()| part)
    };
    payload.chunks(mss).enumerate().map(cut).collect()
}

/// The verdict on a frame whose TCP or UDP header and data have this sum.
pub fn judge_sum(frame: &Mbuf, sum: u16) -> Checksums {
    let mut copy = [0; TxOffload::MAX_HEADERS];
    let headers = frame.copy_start(&mut copy);
    let Some(ip) = Network::parse(headers) else {
        return Checksums::empty();
    };
    let transport = ip.start + ip.len;
    let protocol = match ip.protocol {
        Some(IpNumber::TCP) => IpNumber::TCP,
        // Zero means that the sender made no checksum.
        Some(IpNumber::UDP)
            if headers
                .get(transport + UDP_CHECKSUM..)
                .is_some_and(|it| !it.starts_with(&[0, 0])) =>
        {
            IpNumber::UDP
        }
        _ => return Checksums::empty(),
    };
    let len = ip.end.saturating_sub(transport) as u16;
    let pseudo_header = ip
        .addresses
        .add_2bytes([0, protocol.0])
        .add_2bytes(len.to_be_bytes());
    match pseudo_header
        .add_2bytes(sum.to_ne_bytes())
        .ones_complement()
    {
        0 => Checksums::L4_GOOD,
        _ => Checksums::L4_BAD,
    }
}
