//! IP packets of each kind that RSS treats in its own way, and the oracle for their hashes and queues.

use std::net::IpAddr;

use control::Bytes;
use control::port::{Capabilities, Method, Packet, Symptom};
use etherparse::{
    IpFragOffset, IpHeaders, IpNumber, Ipv4Header, Ipv6Extensions, Ipv6FragmentHeader, Ipv6Header,
    Ipv6RawExtHeader, PacketBuilder, VlanId,
};

use super::toeplitz::Ends;
use crate::bench::Step;
use crate::frames::Route;
use crate::scenarios::Trial;

/// For experiments, by RFC 3692.
const UNKNOWN_PROTOCOL: IpNumber = IpNumber(253);
const VLAN: u16 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tcp,
    /// TCP that fills several receive buffers.
    Jumbo,
    /// TCP in a VLAN.
    Tagged,
    /// TCP behind IPv4 options, or behind IPv6 destination options.
    Options,
    /// A later fragment of TCP, whose first bytes look like ports.
    Fragment,
    Udp,
    /// A protocol without ports.
    Other,
}

impl Kind {
    /// The legal answers to whether the hash covers the ports.
    fn with_ports(self) -> &'static [bool] {
        match self {
            Self::Tcp | Self::Jumbo | Self::Tagged => &[true],
            Self::Options | Self::Udp => &[true, false],
            Self::Fragment | Self::Other => &[false],
        }
    }
}

/// The bytes of payload in a [`Kind::Jumbo`] packet.
pub const JUMBO_PAYLOAD: usize = 2600;

fn ip_headers(kind: Kind, ends: Ends) -> IpHeaders {
    let offset = IpFragOffset::try_new(185).expect("it is in range");
    match (ends.from.ip(), ends.to.ip()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => {
            let mut header = Ipv4Header {
                source: from.octets(),
                destination: to.octets(),
                time_to_live: 64,
                dont_fragment: false,
                ..Ipv4Header::default()
            };
            match kind {
                // Three times "no operation", and the end of the list.
                Kind::Options => header.options = [1, 1, 1, 0].into(),
                Kind::Fragment => header.fragment_offset = offset,
                _ => {}
            }
            IpHeaders::Ipv4(header, Default::default())
        }
        (IpAddr::V6(from), IpAddr::V6(to)) => {
            let header = Ipv6Header {
                source: from.octets(),
                destination: to.octets(),
                hop_limit: 64,
                ..Ipv6Header::default()
            };
            let padding = Ipv6RawExtHeader::new_raw(IpNumber::TCP, &[1, 4, 0, 0, 0, 0]);
            let extensions = Ipv6Extensions {
                destination_options: padding.ok().filter(|_| kind == Kind::Options),
                fragment: (kind == Kind::Fragment)
                    .then(|| Ipv6FragmentHeader::new(IpNumber::TCP, offset, false, 1)),
                ..Ipv6Extensions::default()
            };
            IpHeaders::Ipv6(header, extensions)
        }
        _ => unreachable!("both ends have the same version of IP"),
    }
}

fn frame(route: Route, kind: Kind, ends: Ends, tagged: bool) -> Bytes {
    let link = PacketBuilder::ethernet2(route.from, route.to);
    let ip = match tagged {
        true => link
            .single_vlan(VlanId::try_new(VLAN).expect("it is in range"))
            .ip(ip_headers(kind, ends)),
        false => link.ip(ip_headers(kind, ends)),
    };
    let payload = vec![
        0x5a;
        if kind == Kind::Jumbo {
            JUMBO_PAYLOAD
        } else {
            32
        }
    ];
    let (from, to, mut frame) = (ends.from.port(), ends.to.port(), Vec::new());
    let written = match kind {
        Kind::Udp => ip.udp(from, to).write(&mut frame, &payload),
        Kind::Other => ip.write(&mut frame, UNKNOWN_PROTOCOL, &payload),
        _ => ip.tcp(from, to, 1, 8192).ack(1).write(&mut frame, &payload),
    };
    written.expect("the payload fits a packet");
    frame.into()
}

/// Has one packet of each flow arrive. Gives each frame with what was passed up for it.
pub fn pass(trial: &mut Trial<'_, '_>, kind: Kind, flows: &[Ends]) -> Step<Vec<(Bytes, Packet)>> {
    let strips = (trial.settings().capabilities).contains(Capabilities::VLAN_STRIP);
    let route = trial.inbound();
    let make = |tagged| Vec::from_iter(flows.iter().map(|&ends| frame(route, kind, ends, tagged)));
    let frames = make(kind == Kind::Tagged);
    let expected = match kind == Kind::Tagged && strips {
        true => make(false),
        false => frames.clone(),
    };
    let mut packets = Vec::new();
    for window in trial.windows_in(&frames, |frame| frame.len()) {
        trial.deliver(window.to_vec())?;
        packets.extend(trial.expect_received(&expected[packets.len()..][..window.len()])?);
    }
    Ok(frames.into_iter().zip(packets).collect())
}

/// Each packet must have the hash that the key gives, and be on the queue that the table gives.
pub fn check(trial: &mut Trial<'_, '_>, kind: Kind, flows: &[Ends]) -> Step<()> {
    let (name, settings) = (trial.interface().name.clone(), *trial.settings());
    let entry = |hash: u32| hash as usize % settings.rss_table.len();
    let queue = |hash: u32| u16::from(settings.rss_table[entry(hash)]);
    let hashes = |ends: &Ends| {
        let choices = kind.with_ports().iter();
        Vec::from_iter(choices.map(|&ports| ends.hash(&settings.rss_key, ports)))
    };
    let passed = pass(trial, kind, flows)?;
    // If every packet found its queue, the chip hashes well, and the driver misreads it.
    let is_steered = |(ends, (_, packet)): (&Ends, &(Bytes, Packet))| {
        hashes(ends)
            .into_iter()
            .any(|hash| queue(hash) == packet.queue)
    };
    let suspect = match flows.iter().zip(&passed).all(is_steered) {
        true => Method::RX_RECEIVE,
        false => Method::INIT,
    };

    for (ends, (frame, packet)) in flows.iter().zip(&passed) {
        let right = hashes(ends);
        let (check, complaint) = match packet.hash {
            Some(hash) if right.contains(&hash) && queue(hash) == packet.queue => continue,
            // A chip that cannot skip options may hash nothing.
            None if kind == Kind::Options => continue,
            None => ("filter/rss-hash", "reports no hash".into()),
            Some(hash) if right.contains(&hash) => (
                "filter/rss-queue",
                format!(
                    "uses queue {}, though entry {} of the table names queue {}",
                    packet.queue,
                    entry(hash),
                    queue(hash)
                ),
            ),
            Some(hash) if hash == ends.hash(&settings.rss_key, false) => (
                "filter/rss-hash",
                format!("reports {hash:#010x}, the hash of the addresses alone"),
            ),
            Some(hash) => ("filter/rss-hash", format!("reports {hash:#010x}")),
        };
        let right = Vec::from_iter(right.iter().map(|hash| format!("{hash:#010x}"))).join(" or ");
        let message = format!(
            "a packet from {} to {} hashes to {right}, and {name} {complaint}",
            ends.from, ends.to
        );
        let method = if check == "filter/rss-queue" {
            Method::INIT
        } else {
            suspect
        };
        let symptom = packet
            .hash
            .filter(|_| check == "filter/rss-queue")
            .map(Symptom::WrongQueue);
        let failed = trial.fail_on(frame, check, method, message);
        return failed.map_err(|halt| trial.session.diagnose(trial.port, symptom, halt));
    }
    Ok(())
}

/// With RSS off, all flows must come on one queue.
pub fn expect_unspread(trial: &mut Trial<'_, '_>, flows: &[Ends]) -> Step<()> {
    let passed = pass(trial, Kind::Tcp, flows)?;
    let first = passed[0].1.queue;
    match passed.iter().find(|(_, packet)| packet.queue != first) {
        Some((frame, packet)) => {
            let (name, other) = (&trial.interface().name, packet.queue);
            let message = format!("{name} still spreads flows, over queues {first} and {other}");
            trial.fail_on(frame, "filter/rss-queue", Method::INIT, message)
        }
        None => Ok(()),
    }
}
