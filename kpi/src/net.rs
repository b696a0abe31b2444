//! The interface, for frames that reach a driver by a way other than the framework's rings.

use core::mem::ManuallyDrop;

pub use abi::net::{
    Capabilities, Checksums, CounterSet, FlowControl, Link, Mac, Media, Statistics, Traffic,
    TxOffload, TxWork,
};
use abi::{Handle, Slice};

use crate::module::{Object, create, keep_frame, services};
use crate::{Errno, Port, Result};

/// What to receive, besides broadcast and the address in the settings.
///
/// A list may be longer than the chip's table. The driver then takes all unicast, or all multicast.
///
/// ```
/// use kpi::net::Filters;
///
/// const EXACT_GROUPS: usize = 16;
///
/// fn takes_all_groups(filters: &Filters<'_>) -> bool {
///     filters.promiscuous || filters.all_multicast || filters.multicast.len() > EXACT_GROUPS
/// }
///
/// assert!(!takes_all_groups(&Filters::default()));
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Filters<'a> {
    /// Every frame, of every VLAN.
    pub promiscuous: bool,
    /// Every multicast frame.
    pub all_multicast: bool,
    /// More addresses of the interface's own.
    pub unicast: &'a [Mac],
    /// Groups. A hash table may let a few others through.
    pub multicast: &'a [Mac],
    /// VLAN ids, which count while [`Capabilities::VLAN_FILTER`] is on.
    pub vlans: &'a [u16],
}

/// A frame in an mbuf chain.
///
/// ```no_run
/// # fn example(port: &kpi::Port, from_firmware: &[u8]) -> kpi::Result<()> {
/// use kpi::net::{Checksums, Mbuf};
///
/// port.input(Mbuf::from_bytes(from_firmware, Checksums::empty())?);
/// # Ok(()) }
/// ```
pub struct Mbuf(Object);

impl Mbuf {
    /// Copies a frame, and notes what is known about its checksums.
    pub fn from_bytes(frame: &[u8], checksums: Checksums) -> Result<Self> {
        // SAFETY: the frame outlives the call.
        let mbuf = unsafe { (services().net.mbuf_from_bytes)(Slice::new(frame), checksums) };
        if mbuf.is_null() {
            Err(Errno::ENOBUFS)
        } else {
            Ok(Self(Object(mbuf)))
        }
    }

    fn into_handle(self) -> Handle {
        ManuallyDrop::new(self).0.0
    }
}

impl Drop for Mbuf {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { (services().net.mbuf_free)(self.0.0) }
    }
}

impl Port {
    /// Passes a received frame up.
    #[inline(always)]
    pub fn input(&self, frame: Mbuf) {
        // SAFETY: `self` holds a reference, and the mbuf is given away.
        unsafe { (services().net.input)(self.0.0, frame.into_handle()) };
        keep_frame(());
    }

    /// Has [`Driver::link`](crate::iflib::Driver::link) called soon, if the interface is up.
    pub fn request_link_check(&self) {
        // SAFETY: `self` holds a reference.
        unsafe { (services().net.request_link_check)(self.0.0) }
    }
}

/// Merges TCP segments before passing them up. A driver may own one for each RX queue.
///
/// ```no_run
/// # fn example(port: &kpi::Port, batch: &[&[u8]]) -> kpi::Result<()> {
/// use kpi::net::{Checksums, Lro, Mbuf};
///
/// let mut lro = Lro::new(port, 64)?;
/// for frame in batch {
///     lro.receive(Mbuf::from_bytes(frame, Checksums::IP_GOOD | Checksums::L4_GOOD)?);
/// }
/// lro.flush();
/// # Ok(()) }
/// ```
pub struct Lro(Object);

impl Lro {
    /// Makes a block that passes packets up `slots` at a time, from 1 to 1024.
    #[inline(always)]
    pub fn new(port: &Port, slots: u32) -> Result<Self> {
        // SAFETY: the port outlives the call, and the stack keeps its own reference.
        create(|out| unsafe { (services().net.lro_create)(port.0.0, slots, out) })
            .map(|handle| Self(Object(handle)))
    }

    /// Takes a received frame, which is merged if it can be.
    pub fn receive(&mut self, frame: Mbuf) {
        // SAFETY: the handle lives as long as `self`, and the mbuf is given away.
        unsafe { (services().net.lro_receive)(self.0.0, frame.into_handle()) }
    }

    /// Passes up all that is held.
    pub fn flush(&mut self) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().net.lro_flush)(self.0.0) }
    }
}

impl Drop for Lro {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { (services().net.lro_destroy)(self.0.0) }
    }
}
