//! Makes a packet ready for a chip that is to checksum, segment or tag it.

use etherparse::checksum::Sum16BitWords;
use etherparse::{
    IpNumber, Ipv4HeaderSlice, Ipv6HeaderSlice, Ipv6RawExtHeaderSlice, TcpHeaderSlice,
};
use kern::Errno;

use crate::{Capabilities, ETHER_HEADER_SIZE, Mbuf, Settings, TxOffload, TxWork, VLAN_TAG_SIZE};

pub(crate) const IPV4_LENGTH: usize = 2;
pub(crate) const IPV4_CHECKSUM: usize = 10;
pub(crate) const IPV6_LENGTH: usize = 4;
pub(crate) const IPV6_HEADER: usize = 40;
pub(crate) const TCP_CHECKSUM: usize = 16;
pub(crate) const UDP_CHECKSUM: usize = 6;
const UDP_HEADER: usize = 8;

/// What a sender leaves to the chip.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wishes {
    /// Every checksum that the packet has. What is in their fields does not matter.
    pub checksums: bool,
    /// Segments with at most this much payload, and their checksums. The IP length does not matter.
    pub mss: Option<u16>,
    /// A tag to insert.
    pub vlan: Option<u16>,
}

/// An IP header, with its options or extension headers.
pub(crate) struct Network {
    ipv6: bool,
    pub(crate) start: usize,
    pub(crate) len: usize,
    /// Where the packet ends, by its own word.
    pub(crate) end: usize,
    /// What follows, unless this is a fragment.
    pub(crate) protocol: Option<IpNumber>,
    pub(crate) addresses: Sum16BitWords,
}

impl Network {
    pub(crate) fn parse(headers: &[u8]) -> Option<Self> {
        let mut start = ETHER_HEADER_SIZE;
        loop {
            match headers.get(start - 2..start)? {
                [0x81, 0x00] | [0x88, 0xa8] => start += VLAN_TAG_SIZE,
                [0x08, 0x00] => return Self::ipv4(&headers[start..], start),
                [0x86, 0xdd] => return Self::ipv6(&headers[start..], start),
                _ => return None,
            }
        }
    }

    fn ipv4(bytes: &[u8], start: usize) -> Option<Self> {
        // A TSO packet may claim no length.
        let ip = Ipv4HeaderSlice::from_slice(bytes).ok()?;
        Some(Self {
            ipv6: false,
            start,
            len: ip.slice().len(),
            end: start + usize::from(ip.total_len()),
            protocol: (!ip.is_fragmenting_payload()).then(|| ip.protocol()),
            addresses: Sum16BitWords::new()
                .add_4bytes(ip.source())
                .add_4bytes(ip.destination()),
        })
    }

    /// A routing header would change the pseudo-header, so it counts as an unknown protocol.
    fn ipv6(bytes: &[u8], start: usize) -> Option<Self> {
        let ip = Ipv6HeaderSlice::from_slice(bytes).ok()?;
        let (mut len, mut next) = (IPV6_HEADER, ip.next_header());
        while matches!(
            next,
            IpNumber::IPV6_HEADER_HOP_BY_HOP | IpNumber::IPV6_DESTINATION_OPTIONS
        ) {
            let extension = Ipv6RawExtHeaderSlice::from_slice(&bytes[len..]).ok()?;
            (len, next) = (len + extension.slice().len(), extension.next_header());
        }
        Some(Self {
            ipv6: true,
            start,
            len,
            end: start + IPV6_HEADER + usize::from(ip.payload_length()),
            protocol: Some(next),
            addresses: Sum16BitWords::new()
                .add_slice(&ip.source())
                .add_slice(&ip.destination()),
        })
    }
}

/// Notes the work in the packet's header, and gives the packet the form that [`TxWork`] describes.
///
/// Fails with EINVAL if the packet is not one that such work can be done on.
pub fn prepare(packet: &mut Mbuf, wishes: Wishes) -> Result<(), Errno> {
    let mut offload = match wishes.checksums || wishes.mss.is_some() {
        true => prepare_checksums(packet, wishes.mss)?,
        false => TxOffload::default(),
    };
    if let Some(tag) = wishes.vlan {
        offload.work |= TxWork::INSERT_VLAN;
        offload.vlan = tag;
    }
    packet.header_mut().offload = offload;
    Ok(())
}

fn prepare_checksums(packet: &mut Mbuf, mss: Option<u16>) -> Result<TxOffload, Errno> {
    let mut copy = [0; TxOffload::MAX_HEADERS];
    let headers = packet.copy_start(&mut copy);
    let ip = Network::parse(headers).ok_or(Errno::EINVAL)?;
    let transport = ip.start + ip.len;
    let (mut work, l4_len, checksum_at) = match ip.protocol {
        Some(IpNumber::TCP) => {
            let tcp =
                TcpHeaderSlice::from_slice(&headers[transport..]).map_err(|_| Errno::EINVAL)?;
            (TxWork::TCP_CHECKSUM, tcp.slice().len(), Some(TCP_CHECKSUM))
        }
        Some(IpNumber::UDP) => (TxWork::UDP_CHECKSUM, UDP_HEADER, Some(UDP_CHECKSUM)),
        _ => (TxWork::empty(), 0, None),
    };
    work.set(TxWork::IP_CHECKSUM, !ip.ipv6);
    let (payload, end) = (transport + l4_len, mss.map_or(ip.end, |_| packet.size()));
    let length = end.saturating_sub(ip.start + if ip.ipv6 { IPV6_HEADER } else { 0 });
    let can_segment = |mss| work.contains(TxWork::TCP_CHECKSUM) && mss >= TxOffload::MIN_MSS;
    if work.is_empty()
        || payload > headers.len()
        || !(payload..=packet.size()).contains(&end)
        || length > u16::MAX.into()
        || !mss.is_none_or(can_segment)
    {
        return Err(Errno::EINVAL);
    }
    let mss = mss.filter(|&mss| end - payload > mss.into());
    work.set(TxWork::SEGMENT, mss.is_some());

    // A chip sums to the end of the frame, so padding must go.
    packet.truncate(end);
    packet.pull_up(payload)?;
    let bytes = packet.first_mut();
    let mut put = |at: usize, value: u16| bytes[at..at + 2].copy_from_slice(&value.to_be_bytes());
    let unless_segmented = |len: usize| if mss.is_some() { 0 } else { len as u16 };
    put(
        ip.start + if ip.ipv6 { IPV6_LENGTH } else { IPV4_LENGTH },
        unless_segmented(length),
    );
    if !ip.ipv6 {
        put(ip.start + IPV4_CHECKSUM, 0);
    }
    if let (Some(at), Some(protocol)) = (checksum_at, ip.protocol) {
        let pseudo_header = ip
            .addresses
            .add_2bytes([0, protocol.0])
            .add_2bytes(unless_segmented(end - transport).to_be_bytes());
        put(transport + at, !pseudo_header.ones_complement().to_be());
    }
    Ok(TxOffload {
        work,
        l2_len: ip.start as u8,
        l3_len: ip.len as u8,
        l4_len: l4_len as u8,
        mss: mss.unwrap_or(0),
        vlan: 0,
    })
}

/// Takes back a received packet's verdicts if the switch for its IP version is among `off`.
pub fn drop_verdicts(packet: &mut Mbuf, off: Capabilities) {
    let switch = match Network::parse(packet.copy_start(&mut [0; TxOffload::MAX_HEADERS])) {
        Some(ip) if ip.ipv6 => Capabilities::RX_CHECKSUM_IPV6,
        Some(_) => Capabilities::RX_CHECKSUM,
        None => off,
    };
    if off.contains(switch) {
        packet.header_mut().checksums = Default::default();
    }
}

/// Fills in the header checksum of an IPv4 packet that was prepared.
pub fn fill_ip_checksum(packet: &mut Mbuf) {
    let offload = packet.header().offload;
    let header = &mut packet.first_mut()[offload.l2_len.into()..][..offload.l3_len.into()];
    let sum = Sum16BitWords::new().add_slice(header).ones_complement();
    header[IPV4_CHECKSUM..][..2].copy_from_slice(&sum.to_ne_bytes());
}

/// Gives a packet that was prepared for segmentation the IP length of a frame of `size` bytes.
pub fn claim_size(packet: &mut Mbuf, size: usize) {
    let offload = packet.header().offload;
    let ip = usize::from(offload.l2_len);
    let (length_at, length) = match offload.work.contains(TxWork::IP_CHECKSUM) {
        true => (ip + IPV4_LENGTH, size - ip),
        false => (ip + IPV6_LENGTH, size - ip - IPV6_HEADER),
    };
    packet.first_mut()[length_at..][..2].copy_from_slice(&(length as u16).to_be_bytes());
}

/// Gives a packet that was prepared for segmentation its length, in its IP header and in the sum
/// of its pseudo-header.
pub fn restore_length(packet: &mut Mbuf) {
    let (offload, size) = (packet.header().offload, packet.size());
    let transport = usize::from(offload.l2_len) + usize::from(offload.l3_len);
    claim_size(packet, size);
    let field = &mut packet.first_mut()[transport + TCP_CHECKSUM..][..2];
    let (sum, carry) =
        u16::from_be_bytes([field[0], field[1]]).overflowing_add((size - transport) as u16);
    field.copy_from_slice(&(sum + u16::from(carry)).to_be_bytes());
}

/// What must be switched on for a chip to be asked for this.
#[inline]
pub fn needs(work: TxWork) -> Capabilities {
    let ipv4 = work.contains(TxWork::IP_CHECKSUM);
    let mut needed = match (work.contains(TxWork::SEGMENT), ipv4) {
        (true, true) => Capabilities::TSO4,
        (true, false) => Capabilities::TSO6,
        (false, true) => Capabilities::TX_CHECKSUM,
        _ if work.intersects(TxWork::TCP_CHECKSUM | TxWork::UDP_CHECKSUM) => {
            Capabilities::TX_CHECKSUM_IPV6
        }
        _ => Capabilities::empty(),
    };
    needed.set(
        Capabilities::VLAN_INSERT,
        work.contains(TxWork::INSERT_VLAN),
    );
    needed
}

/// Which packets an interface sends, as it is set.
#[derive(Clone, Copy)]
pub struct Rules {
    longest: usize,
    switched_on: Capabilities,
}

impl Rules {
    /// Those of these settings.
    pub fn new(settings: &Settings) -> Self {
        Self {
            longest: settings.max_frame_size() as usize + VLAN_TAG_SIZE,
            switched_on: settings.capabilities,
        }
    }

    /// The most bytes in a frame.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// Judges a packet. A TSO packet may have `tso_size` bytes.
    #[inline]
    pub fn admit(&self, packet: &Mbuf, tso_size: usize) -> Result<(), Errno> {
        let (wanted, mut on_wire) = (&packet.header().offload, packet.size());
        if !wanted.work.is_empty() {
            if !self.switched_on.contains(needs(wanted.work)) {
                return Err(Errno::EOPNOTSUPP);
            }
            if wanted.work.contains(TxWork::SEGMENT) {
                if packet.size() > tso_size {
                    return Err(Errno::EINVAL);
                }
                on_wire = wanted.headers_len() + usize::from(wanted.mss);
            }
            if wanted.work.contains(TxWork::INSERT_VLAN) {
                on_wire += VLAN_TAG_SIZE;
            }
        }
        match packet.size() >= ETHER_HEADER_SIZE && on_wire <= self.longest {
            true => Ok(()),
            false => Err(Errno::EINVAL),
        }
    }
}
