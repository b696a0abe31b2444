//! The traits of a driver. The framework owns rings, buffers and locks; the driver programs the
//! chip and encodes descriptors.
//!
//! A driver is three kinds of object, because they run at the same time: the [`Driver`] itself for
//! control, a [`TxQueue`] and an [`RxQueue`] for each pair of rings, and its [`Interrupts`].
//!
#![doc = include_str!("example.md")]

mod batches;
mod methods;
mod packet;
mod plain;

pub use abi::iflib::{Causes, Config, InterruptMode, Plan, RingSizes};
pub use abi::net::Settings;
pub(crate) use methods::Methods;
pub use packet::{PlainFrame, RxPacket, TxPacket};

use crate::dma::Segment;
use crate::net::{Filters, Link, Statistics};
use crate::pci::Id;
use crate::{Descriptor, Port, Result, Ring};

/// The control side of a driver, one for each port. Its methods may sleep.
///
/// Attach calls `attach`, `tx_queue` and `rx_queue` for each queue, `interrupts`, then `attached`.
/// Once `attach` has succeeded, `detach` always follows, even if a later step fails; then queues,
/// interrupts and the driver are dropped, in that order.
pub trait Driver: Send + Sized + 'static {
    /// The module's name, as in `devs-NAME.so`.
    const NAME: &'static str;
    /// The stem of the interfaces' names, and the name of the malloc type.
    const SHORT_NAME: &'static str = Self::NAME;
    /// The devices that it drives.
    const DEVICES: &'static [Id];

    /// The state of one TX queue.
    type Tx: TxQueue;
    /// The state of one RX queue.
    type Rx: RxQueue;
    /// The interrupt side.
    type Interrupts: Interrupts;

    /// Takes the chip over, in whatever state it was left, and describes it.
    fn attach(port: Port) -> Result<(Self, Config)>;

    /// Makes the state of a TX queue.
    fn tx_queue(&mut self, index: usize, plan: &Plan) -> Result<Self::Tx>;

    /// Makes the state of an RX queue.
    fn rx_queue(&mut self, index: usize, plan: &Plan) -> Result<Self::Rx>;

    /// Makes the interrupt side. Interrupts stay masked until [`Interrupts::enable`].
    fn interrupts(&mut self, plan: &Plan) -> Result<Self::Interrupts>;

    /// The last step of attach.
    fn attached(&mut self) -> Result<()> {
        Ok(())
    }

    /// Starts the chip. The rings are zeroed, and both ends of each start at slot 0.
    /// Afterwards the framework sets the filters, posts receive buffers, enables interrupts and
    /// calls `link`.
    fn init(
        &mut self,
        settings: &Settings,
        tx: &mut [TxRing<Self::Tx>],
        rx: &mut [RxRing<Self::Rx>],
    ) -> Result<()>;

    /// Stops all DMA: the buffers are freed when this returns. Interrupts are already masked.
    /// It follows every `init`, even one that failed.
    fn stop(&mut self);

    /// Reads the link's state. Called while the interface is up: after `init`, after
    /// [`Causes::LINK`] and on [`Port::request_link_check`].
    fn link(&mut self) -> Link;

    /// Called twice a second while the interface is up.
    fn tick(&mut self) {}

    /// Replaces the filters of the running chip, without losing frames that both old and new
    /// accept. It follows each `init`, and each change. For `Capabilities::FILTERS`.
    fn set_filters(&mut self, _filters: &Filters<'_>) {}

    /// The totals since attach, whether the chip is running or not. For `Capabilities::STATISTICS`.
    fn statistics(&mut self) -> Statistics {
        Statistics::default()
    }

    /// Prepares the stopped chip for a loss of power. For `Capabilities::SUSPEND`.
    fn suspend(&mut self) -> Result<()> {
        Ok(())
    }

    /// Takes the chip over again after `suspend`. Only its PCI configuration has been put back.
    /// `init` follows if the interface was up.
    fn resume(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets go of the stopped chip, and switches bus mastering off.
    fn detach(&mut self);
}

/// A queue's state together with its ring.
#[repr(C)]
pub struct Queue<Q, D> {
    /// What the driver made for this queue.
    pub state: Q,
    ring: Ring<D>,
}

impl<Q, D> Queue<Q, D> {
    /// The queue's descriptors.
    pub fn ring(&self) -> &Ring<D> {
        &self.ring
    }
}

/// A TX queue as [`Driver::init`] sees it.
pub type TxRing<Q> = Queue<Q, <Q as TxQueue>::Descriptor>;

/// An RX queue as [`Driver::init`] sees it.
pub type RxRing<Q> = Queue<Q, <Q as RxQueue>::Descriptor>;

/// The sending side of the data path. Its methods must not sleep.
///
/// The framework always leaves one slot free, so the two ends meet only when the ring is empty.
pub trait TxQueue: Send + 'static {
    /// What the ring holds.
    type Descriptor: Descriptor;

    /// Writes a frame's descriptors from `slot` on, and returns the slot after the last.
    /// There is room for its segments and [`Config::tx_extra_descriptors`] more.
    /// On an error nothing must have been written; the frame is dropped and counted.
    fn encap(
        &mut self,
        ring: &Ring<Self::Descriptor>,
        slot: usize,
        packet: &TxPacket<'_>,
    ) -> Result<usize>;

    /// A shortcut, tried first for a frame of one segment that asks for no offload. It fills just
    /// `slot` and returns true, or changes nothing and leaves the frame to [`TxQueue::encap`].
    #[inline(always)]
    fn encap_plain(
        &mut self,
        _ring: &Ring<Self::Descriptor>,
        _slot: usize,
        _frame: Segment,
    ) -> bool {
        false
    }

    /// Hands the chip all descriptors before `slot`.
    fn flush(&mut self, ring: &Ring<Self::Descriptor>, slot: usize);

    /// How many of the `in_flight` descriptors from `slot` on the chip is done with.
    /// The framework takes those back, and frees each frame whose descriptors are all done.
    fn completed(&mut self, ring: &Ring<Self::Descriptor>, slot: usize, in_flight: usize) -> usize;
}

/// The receiving side of the data path. Its methods must not sleep.
///
/// The framework always leaves one slot without a buffer.
pub trait RxQueue: Send + 'static {
    /// What the ring holds.
    type Descriptor: Descriptor;

    /// Writes the descriptor for an empty buffer of [`Settings::rx_buffer_size`] bytes.
    fn refill(&mut self, ring: &Ring<Self::Descriptor>, slot: usize, bus_address: u64);

    /// Hands the chip all descriptors before `slot`.
    fn flush(&mut self, ring: &Ring<Self::Descriptor>, slot: usize);

    /// Describes the frame that starts at `slot`, and returns true. Returns false if it has not
    /// arrived whole. Only the `posted` descriptors from `slot` on hold buffers. The FCS belongs to
    /// the frame only under `Capabilities::KEEP_FCS`.
    fn receive(
        &mut self,
        ring: &Ring<Self::Descriptor>,
        slot: usize,
        posted: usize,
        packet: &mut RxPacket,
    ) -> bool;

    /// A shortcut, tried first. It describes a sound, untagged frame that fills just `slot`, which holds
    /// a buffer, or gives nothing and leaves the slot to [`RxQueue::receive`]. It may be asked twice.
    #[inline(always)]
    fn receive_plain(&self, _ring: &Ring<Self::Descriptor>, _slot: usize) -> Option<PlainFrame> {
        None
    }
}

/// The interrupt side. Its methods must not sleep, and may overlap each other and any other.
///
/// For each interrupt the framework calls `filter`, serves what that asks for until the queues are
/// empty, and calls `rearm` if the interface is still up. [`InterruptMode`] assigns the vectors.
pub trait Interrupts: Send + Sync + 'static {
    /// Reads and acknowledges the causes. On INTx, this must lower the line.
    fn filter(&self, vector: usize) -> Causes;

    /// Unmasks one vector.
    fn rearm(&self, vector: usize);

    /// Unmasks all.
    fn enable(&self);

    /// Masks all.
    fn disable(&self);
}
