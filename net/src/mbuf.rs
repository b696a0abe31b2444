//! Packets as chains of buffers.

// Buffers live in a zone, and their nodes in a table, linked by raw pointers.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use kern::Errno;
use kern::fail_point::MBUF;
use kern::pages::ARENA_SIZE;

use crate::{CLUSTER_SIZE, Checksums, Cluster, TxOffload, VLAN_TAG_SIZE};

/// A node for each buffer that the arena could hold, so that a packet is one allocation. Only those
/// that were used cost memory.
static NODES: Nodes = Nodes(UnsafeCell::new(MaybeUninit::uninit()));

const MAX_NODES: usize = ARENA_SIZE / CLUSTER_SIZE;

struct Nodes(UnsafeCell<MaybeUninit<[Node; MAX_NODES]>>);

// SAFETY: a node is touched only by the owner of its buffer.
unsafe impl Sync for Nodes {}

#[inline]
fn node_of(cluster: &Cluster) -> NonNull<Node> {
    let number = cluster.0.addr().get() / CLUSTER_SIZE % MAX_NODES;
    // SAFETY: the number is within the table.
    unsafe { NonNull::from(&NODES.0).cast::<Node>().add(number) }
}

/// What is known about a whole packet.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PacketHeader {
    /// What the chip is to do when it sends the packet.
    pub offload: TxOffload,
    /// How many TCP segments LRO merged into it, or 0.
    pub merged_segments: u16,
    /// The tag that the chip took out, if `has_vlan`.
    pub vlan: u16,
    /// Whether it took one out.
    pub has_vlan: bool,
    /// Whether the chip computed a hash.
    pub has_hash: bool,
    /// The queue that it arrived on.
    pub queue: u16,
    /// The verdicts on its checksums.
    pub checksums: Checksums,
    /// The RSS hash, if `has_hash`.
    pub hash: u32,
}

/// What is zero in a new packet comes first, and is cleared by two stores.
#[repr(C, align(64))]
struct Node {
    next: Option<NonNull<Node>>,
    /// The end of the chain, unless this is. Like `header` and `total`, it counts in the first only.
    last: Option<NonNull<Node>>,
    /// Invariant: `start + len` is within the cluster.
    start: u32,
    header: PacketHeader,
    len: u32,
    total: u32,
    cluster: Cluster,
}

impl Node {
    #[inline]
    fn buffer(&self) -> NonNull<[u8]> {
        // SAFETY: by the invariant on `start`.
        NonNull::slice_from_raw_parts(
            unsafe { self.cluster.0.add(self.start as usize) },
            self.len as usize,
        )
    }
}

/// One packet. It owns every node of its chain.
#[repr(transparent)]
pub struct Mbuf(NonNull<Node>);

// SAFETY: a chain is owned memory.
unsafe impl Send for Mbuf {}

impl Mbuf {
    /// A packet of the first `len` bytes of a cluster.
    pub fn from_cluster(cluster: Cluster, len: usize) -> Result<Self, Errno> {
        MBUF.check().map_err(|_| Errno::ENOBUFS)?;
        Ok(Self::with_header(cluster, len, PacketHeader::default()))
    }

    /// The same, with no fail point.
    #[inline(always)]
    pub fn with_header(cluster: Cluster, len: usize, header: PacketHeader) -> Self {
        assert!(len <= CLUSTER_SIZE);
        let (node, len) = (node_of(&cluster), len as u32);
        // SAFETY: the node goes with the cluster.
        unsafe {
            node.write(Node {
                next: None,
                last: None,
                start: 0,
                header,
                len,
                total: len,
                cluster,
            })
        };
        Self(node)
    }

    /// Appends `count` packets that each hold these bytes.
    #[track_caller]
    pub fn repeat(bytes: &[u8], count: usize, packets: &mut Vec<Self>) -> Result<(), Errno> {
        if kern::DIAG || kern::fail_point::is_active() || !(1..=CLUSTER_SIZE).contains(&bytes.len())
        {
            for _ in 0..count {
                packets.push(Self::from_bytes(bytes)?);
            }
            return Ok(());
        }
        let before = packets.len();
        Cluster::for_each(0..count, |_, cluster| {
            packets.push(Self::with_header(
                cluster,
                bytes.len(),
                PacketHeader::default(),
            ));
        })?;
        // Not under the zone's lock, which other queues want.
        for packet in &mut packets[before..] {
            packet.first_mut().copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Frees all packets of a list.
    pub fn free_all(packets: &mut Vec<Self>) {
        if kern::DIAG || packets.iter().any(|packet| packet.head().next.is_some()) {
            return packets.clear();
        }
        Cluster::free_all(packets.drain(..).map(Self::into_cluster));
    }

    /// Its bytes, if they are all in one buffer.
    #[inline]
    pub fn only_buffer(&self) -> Option<NonNull<[u8]>> {
        self.head().next.is_none().then(|| self.head().buffer())
    }

    /// All of its first buffer, used or not.
    #[inline]
    pub fn whole_first_buffer(&self) -> NonNull<[u8]> {
        self.head().cluster.buffer()
    }

    /// The buffer of a packet that has only one. Any others would leak.
    #[inline]
    pub fn into_cluster(self) -> Cluster {
        debug_assert!(self.head().next.is_none());
        Cluster(ManuallyDrop::new(self).head().cluster.0)
    }

    /// Copies bytes into as few buffers as can hold them.
    #[track_caller]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Errno> {
        Self::from_fragments(bytes, CLUSTER_SIZE)
    }

    /// Copies bytes into buffers of at most `fragment` bytes each.
    #[track_caller]
    pub fn from_fragments(bytes: &[u8], fragment: usize) -> Result<Self, Errno> {
        Self::from_parts(bytes.chunks(fragment.clamp(1, CLUSTER_SIZE)), 0)
    }

    /// Copies each part into a buffer of its own, as near to `offset` in it as it fits.
    ///
    /// # Panics
    /// If a part is longer than a buffer.
    #[track_caller]
    pub fn from_parts<'a>(
        parts: impl Iterator<Item = &'a [u8]>,
        offset: usize,
    ) -> Result<Self, Errno> {
        let mut chain: Option<Self> = None;
        for part in parts {
            let mut one = Self::from_cluster(Cluster::new()?, part.len())?;
            one.head_mut().start = offset.min(CLUSTER_SIZE - part.len()) as u32;
            one.first_mut().copy_from_slice(part);
            match &mut chain {
                Some(chain) => chain.append(one),
                None => chain = Some(one),
            }
        }
        chain.ok_or(Errno::EINVAL)
    }

    #[inline]
    fn head(&self) -> &Node {
        // SAFETY: the chain owns its nodes.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn head_mut(&mut self) -> &mut Node {
        // SAFETY: the chain owns its nodes.
        unsafe { self.0.as_mut() }
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self.head()), |node| {
            // SAFETY: the chain owns its nodes.
            node.next.map(|next| unsafe { next.as_ref() })
        })
    }

    /// Changes the bounds of each node in turn.
    fn reshape(&mut self, mut change: impl FnMut(&mut u32, &mut u32)) {
        let (mut next, mut total) = (Some(self.0), 0);
        while let Some(mut node) = next {
            // SAFETY: the chain owns its nodes, and each is borrowed alone.
            let node = unsafe { node.as_mut() };
            change(&mut node.start, &mut node.len);
            total += node.len;
            next = node.next;
        }
        self.head_mut().total = total;
    }

    /// Has a leak of its buffers cited at the caller.
    #[track_caller]
    #[inline]
    pub fn take_over(&self) {
        // A closure would be the caller.
        for node in self.nodes().take_while(|_| kern::DIAG) {
            node.cluster.take_over();
        }
    }

    /// The packet's length.
    #[inline]
    pub fn size(&self) -> usize {
        self.head().total as usize
    }

    /// What is known about the packet.
    #[inline]
    pub fn header(&self) -> &PacketHeader {
        &self.head().header
    }

    /// What is known about the packet.
    #[inline]
    pub fn header_mut(&mut self) -> &mut PacketHeader {
        &mut self.head_mut().header
    }

    /// The bytes in each buffer, to lend to a device.
    pub fn buffers(&self) -> impl Iterator<Item = NonNull<[u8]>> {
        self.nodes().map(Node::buffer)
    }

    /// The bytes in each buffer.
    pub fn fragments(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: the chain owns its clusters.
        self.buffers().map(|buffer| unsafe { buffer.as_ref() })
    }

    /// The bytes in the first buffer.
    #[inline]
    pub fn first(&self) -> &[u8] {
        // SAFETY: the chain owns its clusters.
        unsafe { self.head().buffer().as_ref() }
    }

    /// The bytes in the first buffer.
    #[inline]
    pub fn first_mut(&mut self) -> &mut [u8] {
        // SAFETY: the chain owns its clusters.
        unsafe { self.head().buffer().as_mut() }
    }

    /// A copy of the whole packet.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        self.fragments()
            .for_each(|fragment| bytes.extend_from_slice(fragment));
        bytes
    }

    /// Adds another packet's bytes at the end, without copying.
    pub fn append(&mut self, tail: Self) {
        let tail = ManuallyDrop::new(tail);
        let (last, total) = (tail.head().last.unwrap_or(tail.0), tail.head().total);
        let mut joint = self.head_mut().last.replace(last).unwrap_or(self.0);
        // SAFETY: the chain owns its nodes, and no other reference to one is alive.
        unsafe { joint.as_mut() }.next = Some(tail.0);
        self.head_mut().total += total;
    }

    /// Drops up to `bytes` from the start.
    pub fn trim_front(&mut self, mut bytes: usize) {
        self.reshape(|start, len| {
            let cut = bytes.min(*len as usize);
            bytes -= cut;
            *start += cut as u32;
            *len -= cut as u32;
        });
    }

    /// Drops all after the first `bytes`.
    pub fn truncate(&mut self, mut bytes: usize) {
        self.reshape(|_, len| {
            *len = bytes.min(*len as usize) as u32;
            bytes -= *len as usize;
        });
    }

    /// Copies the packet's first bytes, as many as it has and `room` holds.
    pub fn copy_start<'a>(&self, room: &'a mut [u8]) -> &'a [u8] {
        let len = room.len().min(self.size());
        std::iter::zip(&mut *room, self.fragments().flatten()).for_each(|(to, from)| *to = *from);
        &room[..len]
    }

    /// Brings the first `len` bytes together in the first buffer.
    pub fn pull_up(&mut self, len: usize) -> Result<(), Errno> {
        assert!(len <= self.size());
        if self.first().len() < len {
            let mut front = Self::from_cluster(Cluster::new()?, len)?;
            self.copy_start(front.first_mut());
            *front.header_mut() = *self.header();
            self.trim_front(len);
            let rest = std::mem::replace(self, front);
            self.append(rest);
        }
        Ok(())
    }

    /// Moves the tag that the chip took out from the header back behind the Ethernet addresses.
    #[cold]
    pub fn restore_tag(&mut self) -> Result<(), Errno> {
        const ADDRESSES: usize = 12;
        let mut start = [0; ADDRESSES + VLAN_TAG_SIZE];
        self.copy_start(&mut start[..ADDRESSES]);
        let tag = [[0x81, 0x00], self.header().vlan.to_be_bytes()];
        start[ADDRESSES..].copy_from_slice(tag.as_flattened());
        let mut front = Self::from_bytes(&start)?;
        *front.header_mut() = PacketHeader {
            vlan: 0,
            has_vlan: false,
            ..*self.header()
        };
        self.trim_front(ADDRESSES);
        let rest = std::mem::replace(self, front);
        self.append(rest);
        Ok(())
    }

    /// Joins each pair of neighbours that fit in one buffer. It allocates nothing.
    pub fn collapse(&mut self) {
        let mut at = self.0;
        // SAFETY: the chain owns its nodes and their clusters, two nodes never share a cluster, the
        // copies stay within the joint length, and a node that is unlinked is read once.
        unsafe {
            while let Some(next) = at.as_ref().next {
                let (node, (start, len)) = (at.as_mut(), (next.as_ref().start, next.as_ref().len));
                if (node.len + len) as usize > CLUSTER_SIZE {
                    at = next;
                    continue;
                }
                let (gone, base) = (next.read(), node.cluster.0);
                if (node.start + node.len + len) as usize > CLUSTER_SIZE {
                    base.copy_from(base.add(node.start as usize), node.len as usize);
                    node.start = 0;
                }
                let end = base.add((node.start + node.len) as usize);
                end.copy_from_nonoverlapping(gone.cluster.0.add(start as usize), len as usize);
                (node.len, node.next) = (node.len + len, gone.next);
            }
        }
        self.head_mut().last = Some(at);
    }

    /// Whether fewer buffers could hold it.
    pub fn is_fragmented(&self) -> bool {
        self.nodes().count() > self.size().div_ceil(CLUSTER_SIZE)
    }

    /// A copy in as few buffers as can hold it.
    pub fn defragment(&self) -> Result<Self, Errno> {
        let mut copy = Self::from_bytes(&self.to_vec())?;
        *copy.header_mut() = *self.header();
        Ok(copy)
    }
}

impl Drop for Mbuf {
    fn drop(&mut self) {
        let mut next = Some(self.0);
        while let Some(node) = next {
            // SAFETY: each node is read once, which moves its cluster out to be freed.
            next = unsafe { node.read() }.next;
        }
    }
}
