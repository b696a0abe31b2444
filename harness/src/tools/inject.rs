//! `inject`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use control::{Bytes, port};
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::{Block, PcapNgReader};

use crate::checks::counted;
use crate::error::{Error, Result, Status};
use crate::frames::{self, BROADCAST, MIN_FRAME, PEER, Route};
use crate::live::Client;
use crate::live::protocol::Command;
use crate::report::text;

const HEADER: usize = 14;
const MAX_FRAME: usize = 16_384;
const VLAN_TAG: usize = 4;
const MAX_FRAMES: usize = 1_000_000;
const MAX_CAPTURE: u64 = 256 << 20;

/// As many as any NIC can hold while its driver gets round to them.
const BATCH: usize = 16;

/// As long as copper autonegotiation may take.
const LINK_PATIENCE: Duration = Duration::from_secs(5);

const PCAPNG_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

#[derive(clap::Args)]
pub struct Arguments {
    /// A pcap or pcapng file of Ethernet frames without their FCS
    #[arg(conflicts_with_all = ["hex", "size"])]
    capture: Option<PathBuf>,
    /// One frame, in hexadecimal
    #[arg(long, value_name = "BYTES", conflicts_with = "size", value_parser = parse_hex)]
    hex: Vec<Bytes>,
    /// With neither of those: the size of a made-up frame [default: 60]
    #[arg(short, long, value_name = "BYTES", value_parser = clap::value_parser!(u16).range(MIN_FRAME as i64..=MAX_FRAME as i64))]
    size: Option<u16>,
    /// Have the interface send the frames, instead of receive them
    #[arg(short, long)]
    transmit: bool,
    /// An interface, as in em1, or the number of a port [default: the first interface]
    #[arg(short, long, value_name = "NAME|PORT")]
    interface: Option<String>,
    /// How many times to send it all
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=MAX_FRAMES as i64))]
    count: u32,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let mut frames = arguments
        .capture
        .as_deref()
        .map_or(Ok(arguments.hex.clone()), read_capture)?;
    let total = frames.len().max(1) * arguments.count as usize;
    if total > MAX_FRAMES {
        return Err(Error::Usage(format!(
            "that is {total} frames, and the limit is {MAX_FRAMES}; lower --count"
        )));
    }
    let mut client = Client::connect()?;
    let port = match &arguments.interface {
        Some(name) => name
            .parse()
            .or_else(|_| client.interface(name).map(|status| status.interface.port))?,
        None => client
            .interfaces()?
            .first()
            .map_or(0, |status| status.interface.port),
    };
    let status = wait_for_link(&mut client, port)?;
    let longest = frames
        .iter()
        .map(|frame| frame.len())
        .chain(arguments.size.map(usize::from))
        .max();
    if let Some(problem) = obstacle(status.as_ref(), port, longest.unwrap_or(MIN_FRAME)) {
        if arguments.transmit {
            return Err(Error::Usage(format!("{problem}; see `nicbench ifconfig`")));
        }
        text::print_aside(&format!(
            "note: {problem}, so the NIC may drop what is sent to it\n"
        ));
    }
    if frames.is_empty() {
        let own = status.map_or(BROADCAST, |status| status.settings.mac);
        let route = if arguments.transmit {
            Route {
                from: own,
                to: PEER,
            }
        } else {
            Route {
                from: PEER,
                to: own,
            }
        };
        frames.push(frames::raw(
            route,
            arguments.size.map_or(MIN_FRAME, usize::from),
            &mut fastrand::Rng::with_seed(0),
        ));
    }
    for first in (0..total).step_by(BATCH) {
        let batch =
            (first..total.min(first + BATCH)).map(|index| frames[index % frames.len()].clone());
        client.command(&Command::Inject {
            port,
            frames: batch.collect(),
            transmit: arguments.transmit,
        })?;
    }
    text::print(&format!("{} put on the wire\n", counted(total, "frame")));
    Ok(client.status())
}

/// Why a frame of this length cannot pass through a port's interface.
fn obstacle(status: Option<&port::Status>, port: usize, len: usize) -> Option<String> {
    let Some(port::Status {
        interface,
        settings,
        ..
    }) = status.filter(|status| status.link.is_up())
    else {
        return Some(format!("no interface is up with a link on port {port}"));
    };
    let (name, mtu, most) = (
        &interface.name,
        settings.mtu,
        settings.max_frame_size() as usize + VLAN_TAG,
    );
    (len > most).then(|| {
        format!("with its MTU of {mtu}, {name} takes frames of up to {most} bytes, not {len}")
    })
}

/// A port's interface, once it has a link, is down, or has had its time.
fn wait_for_link(client: &mut Client, port: usize) -> Result<Option<port::Status>> {
    let deadline = Instant::now() + LINK_PATIENCE;
    loop {
        match client
            .interfaces()?
            .into_iter()
            .find(|status| status.interface.port == port)
        {
            Some(status) if status.up && status.link.megabits == 0 && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(20));
            }
            status => return Ok(status),
        }
    }
}

/// Pads a frame, as its sender's NIC would.
fn to_frame(bytes: &[u8]) -> std::result::Result<Bytes, String> {
    if !(HEADER..=MAX_FRAME).contains(&bytes.len()) {
        return Err(format!(
            "a frame has {HEADER} to {MAX_FRAME} bytes, not {}",
            bytes.len()
        ));
    }
    let mut frame = bytes.to_vec();
    frame.resize(bytes.len().max(MIN_FRAME), 0);
    Ok(frame.into())
}

fn parse_hex(text: &str) -> std::result::Result<Bytes, String> {
    let text = text.trim().to_ascii_lowercase().replace("0x", "");
    let digits = text
        .chars()
        .filter(|&c| !c.is_whitespace() && !":-.,".contains(c));
    let digits = digits.map(|c| {
        c.to_digit(16)
            .ok_or(format!("{c:?} is not a hexadecimal digit"))
    });
    let digits = digits.collect::<std::result::Result<Vec<_>, _>>()?;
    let (pairs, []) = digits.as_chunks() else {
        return Err("the number of digits is odd".into());
    };
    to_frame(&Vec::from_iter(
        pairs.iter().map(|[high, low]| (high << 4 | low) as u8),
    ))
}

pub fn read_capture(path: &Path) -> Result<Vec<Bytes>> {
    let mut frames = Vec::new();
    let read = each_packet(path, |link, bytes, original_len| {
        let frame = match link {
            DataLink::ETHERNET if bytes.len() < original_len as usize => {
                Err("it was cut short; capture with -s 0".into())
            }
            DataLink::ETHERNET => to_frame(bytes),
            other => Err(format!("its link type is {other:?}, not Ethernet")),
        };
        frames.push(frame.map_err(|why| format!("packet {}: {why}", frames.len() + 1))?);
        Ok(())
    });
    let read = read.and_then(|()| {
        if frames.is_empty() {
            Err("it holds no packets".into())
        } else {
            Ok(frames)
        }
    });
    read.map_err(|why| Error::Usage(format!("cannot inject {}: {why}", path.display())))
}

type Failure = Box<dyn std::error::Error>;

/// Visits each packet with its link type and its length on the wire.
fn each_packet(
    path: &Path,
    mut visit: impl FnMut(DataLink, &[u8], u32) -> std::result::Result<(), Failure>,
) -> std::result::Result<(), Failure> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_CAPTURE {
        return Err(format!(
            "it is not a regular file of at most {} MiB",
            MAX_CAPTURE >> 20
        )
        .into());
    }
    let damaged =
        |cause: &dyn std::fmt::Display| format!("it is not a whole pcap or pcapng file ({cause})");
    let mut file = BufReader::new(File::open(path)?);
    if !file.fill_buf()?.starts_with(&PCAPNG_MAGIC) {
        let reader = PcapReader::new(file).map_err(|cause| damaged(&cause))?;
        let link = reader.header().datalink;
        return reader.into_iter().try_for_each(|packet| {
            let packet = packet.map_err(|cause| damaged(&cause))?;
            visit(link, packet.data(), packet.orig_len())
        });
    }
    let mut links = Vec::new();
    for block in PcapNgReader::new(file).map_err(|cause| damaged(&cause))? {
        let link = |index: u32| {
            links
                .get(index as usize)
                .copied()
                .ok_or_else(|| damaged(&"a packet has no interface"))
        };
        match block.map_err(|cause| damaged(&cause))? {
            Block::SectionHeader(_) => links.clear(),
            Block::InterfaceDescription(interface) => links.push(interface.linktype),
            Block::EnhancedPacket(packet) => visit(
                link(packet.interface_id)?,
                &packet.data,
                packet.original_len,
            )?,
            Block::Packet(packet) => visit(
                link(packet.interface_id.into())?,
                &packet.data,
                packet.original_len,
            )?,
            Block::SimplePacket(packet) => {
                let unpadded = packet.data.len().min(packet.original_len as usize);
                visit(link(0)?, &packet.data[..unpadded], packet.original_len)?;
            }
            _ => {}
        }
    }
    Ok(())
}
