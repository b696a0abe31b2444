//! The layer above the interface: it keeps what is received, and sends what it is given.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use control::Bytes;
use control::port::{Outgoing, Packet};
use control::stack::Refusal;
use kern::fail_point::spare;
use kern::thread::{self, JoinHandle};
use kern::{Errno, Monitor, time};
use net::offload::{self, Wishes};
use net::{CLUSTER_SIZE, Ifnet, Mbuf};

use crate::holding::Held;
use crate::load::Diversion;
use crate::server::bench;

/// The most items that wait for the harness. Later ones are dropped, as by a full socket.
const MAX_WAITING: usize = 8192;

/// Items on their way to the harness.
pub struct Inbox<T>(Monitor<Vec<T>>);

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self(Monitor::new(Vec::new()))
    }
}

impl<T> Inbox<T> {
    pub fn push(&self, item: T) {
        self.0
            .update(|items| items.extend((items.len() < MAX_WAITING).then_some(item)));
    }

    /// All that waits, as soon as there is anything.
    pub fn take(&self, patience: Duration) -> Vec<T> {
        let all = |items: &mut Vec<T>| (!items.is_empty()).then(|| std::mem::take(items));
        self.0
            .wait_until(Some(time::after(patience)), all)
            .unwrap_or_default()
    }
}

/// An interface's input.
pub struct Above {
    pub inbox: Arc<Inbox<Packet>>,
    pub held: Arc<Held>,
    pub diversion: Arc<Diversion>,
}

impl net::Receiver for Above {
    fn take(&self, packet: Mbuf) {
        self.take_all(&mut vec![packet]);
    }

    fn take_all(&self, packets: &mut Vec<Mbuf>) {
        let meter = self.diversion.lock().clone();
        match (meter, packets.first()) {
            (Some(meter), Some(first)) => meter.take(first.header().queue.into(), packets),
            _ => packets.drain(..).for_each(|packet| self.keep(packet)),
        }
    }
}

impl Above {
    /// It copies the packet, so that the harness holds no mbufs unless it asks to.
    fn keep(&self, packet: Mbuf) {
        let (header, bytes) = (packet.header(), packet.to_vec());
        busdma::check_received(&bytes);
        self.inbox.push(Packet {
            bytes: bytes.into(),
            checksums: header.checksums,
            vlan: header.has_vlan.then_some(header.vlan),
            hash: header.has_hash.then_some(header.hash),
            queue: header.queue,
            merged_segments: header.merged_segments,
        });
        self.held.offer(packet);
    }
}

/// Builds a chain of the shape that is asked for, ready for its offloads.
pub fn to_mbuf(packet: &Outgoing) -> Result<Mbuf, Refusal> {
    let has_sizes = packet.fragments.iter().any(|&size| size > 0);
    let sizes = if has_sizes {
        &packet.fragments[..]
    } else {
        &[u16::MAX]
    };
    let mut rest = &packet.bytes[..];
    let parts = sizes.iter().cycle().map_while(|&size| {
        let len = rest.len().min(CLUSTER_SIZE).min(size.into());
        if rest.is_empty() {
            None
        } else {
            rest.split_off(..len)
        }
    });
    let wishes = Wishes {
        checksums: packet.checksums,
        mss: packet.mss,
        vlan: packet.vlan,
    };
    let prepared = spare(|| {
        Mbuf::from_parts(parts, packet.offset.into())
            .and_then(|mut chain| offload::prepare(&mut chain, wishes).map(|()| chain))
    });
    prepared.map_err(|errno| match errno {
        Errno::EINVAL => {
            Refusal::Invalid("the packet is empty, or does not suit its offloads".into())
        }
        _ => bench(format!("cannot make a packet: {errno}")),
    })
}

/// A thread that sends on each queue in turn, until this is dropped.
pub struct Flood {
    is_over: Arc<AtomicBool>,
    _thread: JoinHandle,
}

impl Flood {
    pub fn start(ifnet: Arc<Ifnet>, frames: Vec<Bytes>, pause: Duration) -> Result<Self, Errno> {
        let is_over = Arc::new(AtomicBool::new(false));
        let told = is_over.clone();
        let flood = move || {
            for queue in (0..).take_while(|_| !told.load(Ordering::Relaxed)) {
                let chains = spare(|| {
                    Vec::from_iter(frames.iter().flat_map(|frame| Mbuf::from_bytes(frame)))
                });
                // A flood goes on through a full queue and a restart.
                let _ = ifnet.transmit(queue, chains);
                time::sleep(pause);
            }
        };
        spare(|| thread::spawn("flood", flood)).map(|_thread| Self { is_over, _thread })
    }
}

impl Drop for Flood {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
