//! Packets on their way to a driver. They wait here while it has no room, as they would in a socket.

use std::collections::VecDeque;

use abi::classic::Assist;
use kern::Errno;
use kern::fail_point::spare;
use net::{ETHER_HEADER_SIZE, Mbuf, Settings, TxWork, offload, software};

use super::driver::Driver;

const MAX_BACKLOG: usize = 4096;

const CHECKSUMS: TxWork = TxWork::IP_CHECKSUM
    .union(TxWork::TCP_CHECKSUM)
    .union(TxWork::UDP_CHECKSUM);

struct Waiting {
    packet: Mbuf,
    is_ipv6: bool,
    flow: u32,
}

#[derive(Default)]
pub struct Sender {
    /// Present while the interface is up.
    rules: Option<(offload::Rules, usize)>,
    backlog: VecDeque<Waiting>,
    /// Packets that never got to the driver.
    pub dropped: u64,
}

impl Sender {
    /// Takes packets under these settings and up to this TSO size.
    pub fn open(&mut self, settings: &Settings, tso_size: u32) {
        self.rules = Some((offload::Rules::new(settings), tso_size as usize));
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// Drops what waits, and takes no more.
    pub fn close(&mut self) {
        self.rules = None;
        self.dropped += self.backlog.drain(..).len() as u64;
    }

    /// Takes a packet, and does the work on it that the driver does not take on.
    pub fn accept(
        &mut self,
        packet: Mbuf,
        flow: u32,
        assist: Assist,
        has_link: bool,
    ) -> Result<(), Errno> {
        let admitted = match self.rules {
            _ if self.backlog.len() >= MAX_BACKLOG => Err(Errno::ENOBUFS),
            Some((rules, tso_size)) if has_link => rules.admit(&packet, tso_size),
            _ => Err(Errno::ENETDOWN),
        };
        let added = admitted.and_then(|()| self.add(packet, flow, assist));
        added.inspect_err(|_| self.dropped += 1)
    }

    fn add(&mut self, mut packet: Mbuf, flow: u32, assist: Assist) -> Result<(), Errno> {
        let wanted = packet.header().offload;
        let is_ipv6 = !wanted.work.contains(TxWork::IP_CHECKSUM);
        let mut taken = if is_ipv6 { assist.ipv6 } else { assist.ipv4 };
        if wanted.work.contains(TxWork::INSERT_VLAN) {
            taken &= assist.with_vlan;
        }
        // FreeBSD's VLANs ask for checksums only where the chip also inserts the tag.
        if usize::from(wanted.l2_len) > ETHER_HEADER_SIZE {
            taken = TxWork::empty();
        }
        if !wanted.work.contains(TxWork::SEGMENT) {
            software::fill_checksums(&mut packet, CHECKSUMS - taken);
        } else if taken.contains(TxWork::SEGMENT) {
            offload::restore_length(&mut packet);
            software::fill_checksums(&mut packet, TxWork::IP_CHECKSUM - taken);
        } else {
            let mut parts = spare(|| software::segment(&packet))?.into_iter();
            return parts.try_for_each(|part| self.add(part, flow, assist));
        }
        self.backlog.push_back(Waiting {
            packet,
            is_ipv6,
            flow,
        });
        Ok(())
    }

    /// Gives the driver as much as it takes. Returns whether any is left.
    pub fn feed(&mut self, driver: &Driver) -> bool {
        while let Some(next) = self.backlog.front() {
            match driver.transmit(&next.packet, next.is_ipv6, next.flow) {
                Err(Errno::ENOBUFS) => return true,
                Err(_) => self.dropped += 1,
                Ok(()) => {}
            }
            self.backlog.pop_front();
        }
        false
    }
}
