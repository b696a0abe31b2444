//! A driver that owns its rings, buffers, locks and interrupts, as FreeBSD's did before iflib.
//!
//! Control methods never overlap each other, and calls of `transmit` never overlap each other.
//! None overlaps `attach` or `detach`, and a detach may come while the interface is up.

use crate::iflib::{InterruptMode, Method};
use crate::net::{Capabilities, Checksums, Filters, Link, Media, Settings, TxOffload, TxWork};
use crate::{Errno, Handle, Slice};

/// What an attached driver can do.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Description {
    /// The factory address.
    pub mac: [u8; 6],
    /// What the driver implements.
    pub capabilities: Capabilities,
    /// The largest MTU.
    pub max_mtu: u32,
    /// The most bytes in a TSO packet, headers included.
    pub tso_max_size: u32,
    /// The media that can be chosen, besides [`Media::AUTO`].
    pub media: Media,
}

/// The work that a driver takes on as it is set now. The stack does the rest itself.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Assist {
    /// On IPv4 packets.
    pub ipv4: TxWork,
    /// On IPv6 packets.
    pub ipv6: TxWork,
    /// Which of that it also does on a packet that is to get a VLAN tag.
    pub with_vlan: TxWork,
}

/// The part of a packet that one buffer holds.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Fragment {
    /// The bytes.
    pub bytes: Slice<u8>,
}

/// A packet to send. With [`TxWork::SEGMENT`] it has its IP length, in the pseudo-header's sum too.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Outgoing {
    /// Its bytes, in order. Each part lies in a buffer of 2048 bytes, which is aligned to that.
    pub fragments: Slice<Fragment>,
    /// What the chip is to do to it.
    pub offload: TxOffload,
    /// With checksum work, whether it is of IPv6.
    pub is_ipv6: bool,
    /// Packets of one flow must stay in order.
    pub flow: u32,
}

/// A frame that was received.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Incoming {
    /// Its bytes, in order.
    pub fragments: Slice<Fragment>,
    /// The chip's verdicts.
    pub checksums: Checksums,
    /// The ones' complement sum of the TCP or UDP header and data, as it would lie in memory.
    pub sum: u16,
    /// Whether the chip gave that sum in place of a verdict.
    pub has_sum: bool,
    /// The tag that the chip took out, if `has_vlan`.
    pub vlan: u16,
    /// Whether it took one out.
    pub has_vlan: bool,
    /// Frames with the same number came through one queue, and so must be in order.
    pub queue: u16,
}

/// What a driver has counted since attach.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    /// Frames that were damaged, or dropped on their way in.
    pub input_errors: u64,
    /// Packets that were sent.
    pub output_packets: u64,
    /// Packets that were dropped on their way out.
    pub output_errors: u64,
    /// Packets whose buffers it had joined.
    pub collapsed: u64,
    /// Packets that it had copied.
    pub defragmented: u64,
}

/// A driver's methods. `softc` is what `attach` returned.
#[repr(C)]
pub struct Driver {
    /// The size of this table.
    pub size: usize,
    /// The address of the author's code that does a method's job, or 0.
    pub locate: extern "C" fn(method: Method) -> usize,

    /// Takes the chip over and describes it. A failure leaves nothing behind.
    pub attach: unsafe extern "C" fn(
        port: Handle,
        description: *mut Description,
        softc: *mut Handle,
    ) -> Errno,
    /// Lets go of the chip, and frees `softc`.
    pub detach: unsafe extern "C" fn(softc: Handle),
    /// Starts or stops the interface. A start that fails leaves it down.
    pub set_up: unsafe extern "C" fn(softc: Handle, up: bool) -> Errno,
    /// Changes what differs from how it is set, whether it is up or not.
    pub configure: unsafe extern "C" fn(softc: Handle, settings: *const Settings) -> Errno,
    /// Replaces the filters, whether it is up or not.
    pub set_filters: unsafe extern "C" fn(softc: Handle, filters: *const Filters) -> Errno,
    /// Reads the link's state. Returns whether the driver will tell of the next change.
    pub link: unsafe extern "C" fn(softc: Handle, link: *mut Link) -> bool,
    /// Reads its counters.
    pub counters: unsafe extern "C" fn(softc: Handle, counters: *mut Counters),
    /// Prepares for a loss of power, whether it is up or not.
    pub suspend: unsafe extern "C" fn(softc: Handle) -> Errno,
    /// Brings the interface back as it was.
    pub resume: unsafe extern "C" fn(softc: Handle) -> Errno,

    /// Says what work it takes on. It may come at any time.
    pub assist: unsafe extern "C" fn(softc: Handle, assist: *mut Assist),
    /// Takes a copy of a packet. ENOBUFS means that it has no room now.
    pub transmit: unsafe extern "C" fn(softc: Handle, packet: *const Outgoing) -> Errno,
}

/// What serves an interrupt. Neither function may sleep.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Handler {
    /// Runs first. Its result has [`RUN_HANDLER`] if the handler is to run.
    pub filter: Option<unsafe extern "C" fn(argument: Handle) -> i32>,
    /// Does the work.
    pub handler: Option<unsafe extern "C" fn(argument: Handle)>,
    /// Given to both.
    pub argument: Handle,
}

/// A bit in a filter's result.
pub const RUN_HANDLER: i32 = 4;

/// The calls of such a driver.
#[repr(C)]
pub struct Services {
    /// The size of this table.
    pub size: usize,

    /// Allocates an mbuf of 256 bytes, or a cluster of 2048, 4096, 9216 or 16384. Null if none.
    pub buffer_alloc: extern "C" fn(size: usize) -> *mut u8,
    /// Frees one of that size.
    pub buffer_free: unsafe extern "C" fn(buffer: *mut u8, size: usize),
    /// Has a leak of an mbuf cited at the caller.
    pub buffer_take_over: extern "C" fn(mbuf: *mut u8),

    /// Passes up a copy of a frame, through a block from `lro_create` unless that is null.
    pub input: unsafe extern "C" fn(port: Handle, lro: Handle, frame: *const Incoming),

    /// Reserves at most `count` messages, and sets it to how many there are.
    pub messages_alloc:
        unsafe extern "C" fn(port: Handle, mode: InterruptMode, count: *mut u32) -> Errno,
    /// Goes back to the legacy line. It fails with EBUSY while a message has a handler.
    pub messages_release: unsafe extern "C" fn(port: Handle) -> Errno,
    /// Has a message served, or with none reserved, the legacy line as vector 0.
    pub interrupt_setup: unsafe extern "C" fn(port: Handle, vector: u32, handler: Handler) -> Errno,
    /// Ends that, and waits for a run in progress.
    pub interrupt_teardown: unsafe extern "C" fn(port: Handle, vector: u32) -> Errno,
}
