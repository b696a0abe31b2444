//! A [`Driver`] as the C table that a stack calls.
//!
//! The references made here are exclusive because of the rules in [`abi::iflib`] on which methods
//! may run at once.

use core::cell::UnsafeCell;
use core::marker::PhantomData;

use abi::dma::Segment;
use abi::iflib::{self as raw, Causes, Config, Method, Plan};
use abi::net::{Link, Settings, Statistics};
use abi::plain::{PlainMethods, RxBrief, TxRun};
use abi::{Errno, Handle, Slice};

use super::batches::{Encap, Receive, Refill, narrow};
use super::{Driver, Interrupts, Queue, RxQueue, RxRing, TxQueue, TxRing, plain};
use crate::memory::{try_box, try_slice};
use crate::module::keep_frame;
use crate::net::Filters;
use crate::{Descriptor, Port, Result, Ring};

struct Softc<D: Driver> {
    driver: UnsafeCell<D>,
    /// Written only by `queues_alloc` and `queues_free`.
    attached: UnsafeCell<Option<Attached<D>>>,
}

struct Attached<D: Driver> {
    tx: Box<[UnsafeCell<TxRing<D::Tx>>]>,
    rx: Box<[UnsafeCell<RxRing<D::Rx>>]>,
    interrupts: D::Interrupts,
}

pub(crate) struct Methods<D>(PhantomData<D>);

impl<D: Driver> Methods<D> {
    pub(crate) const TABLE: raw::Driver = raw::Driver {
        size: size_of::<raw::Driver>(),
        tx_descriptor_size: size_of::<<D::Tx as TxQueue>::Descriptor>() as u32,
        rx_descriptor_size: size_of::<<D::Rx as RxQueue>::Descriptor>() as u32,
        locate: Self::locate,
        attach_pre: Self::attach_pre,
        queues_alloc: Self::queues_alloc,
        attach_post: Self::attach_post,
        detach: Self::detach,
        queues_free: Self::queues_free,
        release: Self::release,
        init: Self::init,
        stop: Self::stop,
        link: Self::link,
        tick: Self::tick,
        set_filters: Self::set_filters,
        statistics: Self::statistics,
        suspend: Self::suspend,
        resume: Self::resume,
        interrupt_filter: Self::interrupt_filter,
        interrupt_rearm: Self::interrupt_rearm,
        interrupts_enable: Self::interrupts_enable,
        interrupts_disable: Self::interrupts_disable,
        tx_encap: Self::tx_encap,
        tx_flush: Self::tx_flush,
        tx_completed: Self::tx_completed,
        rx_receive: Self::rx_receive,
        rx_refill: Self::rx_refill,
        rx_flush: Self::rx_flush,
        extras: core::ptr::null(),
        plain: if crate::DIAG {
            core::ptr::null()
        } else {
            &Self::PLAIN
        },
    };

    const PLAIN: PlainMethods = PlainMethods {
        tx_encap: Self::tx_encap_plain,
        rx_receive: Self::rx_receive_plain,
    };

    extern "C" fn locate(method: Method) -> usize {
        let code = match method {
            Method::ATTACH_PRE => D::attach as *const (),
            Method::DETACH => D::detach as *const (),
            Method::TX_ENCAP => D::Tx::encap as *const (),
            Method::TX_FLUSH => D::Tx::flush as *const (),
            Method::TX_COMPLETED => D::Tx::completed as *const (),
            Method::RX_RECEIVE => D::Rx::receive as *const (),
            Method::RX_REFILL => D::Rx::refill as *const (),
            Method::RX_FLUSH => D::Rx::flush as *const (),
            Method::INIT => D::init as *const (),
            Method::STOP => D::stop as *const (),
            Method::TICK => D::tick as *const (),
            Method::INTERRUPT_FILTER => D::Interrupts::filter as *const (),
            Method::INTERRUPT_REARM => D::Interrupts::rearm as *const (),
            Method::LINK => D::link as *const (),
            Method::SET_FILTERS => D::set_filters as *const (),
            Method::STATISTICS => D::statistics as *const (),
            Method::SUSPEND => D::suspend as *const (),
            Method::RESUME => D::resume as *const (),
            _ => core::ptr::null(),
        };
        code.addr()
    }

    /// # Safety
    /// `softc` is from `attach_pre` and not yet released.
    unsafe fn softc<'a>(softc: Handle) -> &'a Softc<D> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { &*softc.cast() }
    }

    /// # Safety
    /// Only for a control method.
    unsafe fn driver<'a>(softc: Handle) -> &'a mut D {
        // SAFETY: control methods never overlap.
        unsafe { &mut *Self::softc(softc).driver.get() }
    }

    /// # Safety
    /// Only between `queues_alloc` and `queues_free`.
    unsafe fn attached<'a>(softc: Handle) -> &'a Attached<D> {
        // SAFETY: nothing writes the field between those two.
        unsafe { &*Self::softc(softc).attached.get() }
            .as_ref()
            .expect("the queues exist")
    }

    /// # Safety
    /// Only for a method of this queue.
    unsafe fn tx<'a>(softc: Handle, queue: u32) -> &'a mut TxRing<D::Tx> {
        // SAFETY: the methods of one queue never overlap.
        unsafe { &mut *Self::attached(softc).tx[queue as usize].get() }
    }

    /// # Safety
    /// Only for a method of this queue.
    unsafe fn rx<'a>(softc: Handle, queue: u32) -> &'a mut RxRing<D::Rx> {
        // SAFETY: the methods of one queue never overlap.
        unsafe { &mut *Self::attached(softc).rx[queue as usize].get() }
    }

    unsafe extern "C" fn attach_pre(port: Handle, config: *mut Config, out: *mut Handle) -> Errno {
        // Allocated first: a failure after `attach` would drop the driver without its `detach`.
        let Ok(memory) = try_box(core::mem::MaybeUninit::uninit()) else {
            return Errno::ENOMEM;
        };
        // SAFETY: the stack passes a live port.
        let attached = D::attach(unsafe { Port::retain(port) });
        attached
            .map(|(driver, described)| {
                let softc = Softc {
                    driver: UnsafeCell::new(driver),
                    attached: UnsafeCell::new(None),
                };
                // SAFETY: the stack passes room for both results.
                unsafe {
                    config.write(described);
                    out.write(Box::into_raw(Box::write(memory, softc)).cast());
                }
            })
            .into()
    }

    unsafe extern "C" fn queues_alloc(
        softc: Handle,
        plan: *const Plan,
        tx: Slice<abi::dma::Ring>,
        rx: Slice<abi::dma::Ring>,
    ) -> Errno {
        // SAFETY: this is a control method that overlaps no other, its arguments outlive it, and
        // `queues_free` drops the queues before their rings go.
        let allocate = || unsafe {
            let (driver, plan) = (Self::driver(softc), &*plan);
            *Self::softc(softc).attached.get() = Some(Attached {
                tx: make_queues(tx.get(), |index| driver.tx_queue(index, plan))?,
                rx: make_queues(rx.get(), |index| driver.rx_queue(index, plan))?,
                interrupts: driver.interrupts(plan)?,
            });
            Ok(())
        };
        allocate().into()
    }

    unsafe extern "C" fn attach_post(softc: Handle) -> Errno {
        // SAFETY: this is a control method.
        unsafe { Self::driver(softc) }.attached().into()
    }

    unsafe extern "C" fn detach(softc: Handle) {
        // SAFETY: this is a control method.
        unsafe { Self::driver(softc) }.detach();
        keep_frame(());
    }

    unsafe extern "C" fn queues_free(softc: Handle) {
        // SAFETY: this overlaps no other method.
        unsafe { *Self::softc(softc).attached.get() = None };
    }

    unsafe extern "C" fn release(softc: Handle) {
        // SAFETY: this is the box from `attach_pre`, and its last use.
        drop(unsafe { Box::from_raw(softc.cast::<Softc<D>>()) });
    }

    unsafe extern "C" fn init(softc: Handle, settings: *const Settings) -> Errno {
        // SAFETY: this is a control method that overlaps no queue's, and the settings outlive it.
        let (driver, settings, tx, rx) = unsafe {
            let Attached { tx, rx, .. } = Self::attached(softc);
            (
                Self::driver(softc),
                &*settings,
                &mut *contents(tx),
                &mut *contents(rx),
            )
        };
        driver.init(settings, tx, rx).into()
    }

    unsafe extern "C" fn stop(softc: Handle) {
        // SAFETY: this is a control method.
        unsafe { Self::driver(softc) }.stop();
        keep_frame(());
    }

    unsafe extern "C" fn link(softc: Handle) -> Link {
        // SAFETY: this is a control method.
        keep_frame(unsafe { Self::driver(softc) }.link())
    }

    unsafe extern "C" fn tick(softc: Handle) {
        // SAFETY: this is a control method.
        unsafe { Self::driver(softc) }.tick();
        keep_frame(());
    }

    unsafe extern "C" fn set_filters(softc: Handle, filters: *const abi::net::Filters) {
        // SAFETY: this is a control method, and the filters and their lists outlive it.
        unsafe {
            let filters = &*filters;
            Self::driver(softc).set_filters(&Filters {
                promiscuous: filters.promiscuous,
                all_multicast: filters.all_multicast,
                unicast: filters.unicast.get(),
                multicast: filters.multicast.get(),
                vlans: filters.vlans.get(),
            });
        }
        keep_frame(());
    }

    unsafe extern "C" fn statistics(softc: Handle, totals: *mut Statistics) {
        // SAFETY: this is a control method, and the stack passes room for the result.
        unsafe { totals.write(Self::driver(softc).statistics()) }
    }

    unsafe extern "C" fn suspend(softc: Handle) -> Errno {
        // SAFETY: this is a control method.
        unsafe { Self::driver(softc) }.suspend().into()
    }

    unsafe extern "C" fn resume(softc: Handle) -> Errno {
        // SAFETY: this is a control method.
        unsafe { Self::driver(softc) }.resume().into()
    }

    unsafe extern "C" fn interrupt_filter(softc: Handle, vector: u32) -> Causes {
        // SAFETY: interrupt methods run only while the queues exist.
        unsafe { Self::attached(softc) }
            .interrupts
            .filter(vector as usize)
    }

    unsafe extern "C" fn interrupt_rearm(softc: Handle, vector: u32) {
        // SAFETY: interrupt methods run only while the queues exist.
        unsafe { Self::attached(softc) }
            .interrupts
            .rearm(vector as usize);
    }

    unsafe extern "C" fn interrupts_enable(softc: Handle) {
        // SAFETY: interrupt methods run only while the queues exist.
        unsafe { Self::attached(softc) }.interrupts.enable();
    }

    unsafe extern "C" fn interrupts_disable(softc: Handle) {
        // SAFETY: interrupt methods run only while the queues exist.
        unsafe { Self::attached(softc) }.interrupts.disable();
    }

    unsafe extern "C" fn tx_encap(
        softc: Handle,
        queue: u32,
        slot: u32,
        packets: *mut raw::TxPacket,
        count: u32,
    ) -> u32 {
        // SAFETY: this is a method of this queue, and the stack lends `count` packets.
        let (Queue { state, ring }, packets) = unsafe {
            (
                Self::tx(softc, queue),
                core::slice::from_raw_parts_mut(packets, count as usize),
            )
        };
        // SAFETY: the segments are lent with their packets.
        ring.for_a_batch(unsafe { Encap::new(state, slot as usize, packets) }) as u32
    }

    unsafe extern "C" fn tx_encap_plain(
        softc: Handle,
        queue: u32,
        slot: u32,
        frames: Slice<Segment>,
    ) -> TxRun {
        // SAFETY: this is a method of this queue, and the segments outlive it.
        let (Queue { state, ring }, frames) = unsafe { (Self::tx(softc, queue), frames.get()) };
        let slot = slot as usize;
        ring.for_a_batch(plain::Encap {
            state,
            slot,
            frames,
        })
    }

    unsafe extern "C" fn tx_flush(softc: Handle, queue: u32, slot: u32) {
        // SAFETY: this is a method of this queue.
        let Queue { state, ring } = unsafe { Self::tx(softc, queue) };
        state.flush(ring, slot as usize);
    }

    unsafe extern "C" fn tx_completed(softc: Handle, queue: u32, slot: u32, in_flight: u32) -> u32 {
        // SAFETY: this is a method of this queue.
        let Queue { state, ring } = unsafe { Self::tx(softc, queue) };
        narrow(state.completed(ring, slot as usize, in_flight as usize))
    }

    unsafe extern "C" fn rx_receive(
        softc: Handle,
        queue: u32,
        slot: u32,
        posted: u32,
        packets: *mut raw::RxPacket,
        count: u32,
    ) -> u32 {
        // SAFETY: this is a method of this queue, and the stack lends `count` initialised records.
        let (Queue { state, ring }, packets) = unsafe {
            (
                Self::rx(softc, queue),
                core::slice::from_raw_parts_mut(packets, count as usize),
            )
        };
        let (slot, posted) = (slot as usize, posted as usize);
        ring.for_a_batch(Receive {
            state,
            slot,
            posted,
            packets,
        }) as u32
    }

    unsafe extern "C" fn rx_receive_plain(
        softc: Handle,
        queue: u32,
        slot: u32,
        briefs: *mut RxBrief,
        count: u32,
    ) -> u32 {
        // SAFETY: this is a method of this queue, and the stack lends room for `count` briefs.
        let (Queue { state, ring }, briefs) = unsafe {
            let briefs = core::slice::from_raw_parts_mut(briefs.cast(), count as usize);
            (Self::rx(softc, queue), briefs)
        };
        let slot = slot as usize;
        ring.for_a_batch(plain::Receive {
            state,
            slot,
            briefs,
        }) as u32
    }

    unsafe extern "C" fn rx_refill(
        softc: Handle,
        queue: u32,
        _list: u32,
        slot: u32,
        buffers: Slice<u64>,
        _ids: Slice<u16>,
    ) {
        // SAFETY: this is a method of this queue, and the addresses outlive it.
        let (Queue { state, ring }, buffers) = unsafe { (Self::rx(softc, queue), buffers.get()) };
        let slot = slot as usize;
        ring.for_a_batch(Refill {
            state,
            slot,
            buffers,
        });
    }

    unsafe extern "C" fn rx_flush(softc: Handle, queue: u32, _list: u32, slot: u32) {
        // SAFETY: this is a method of this queue.
        let Queue { state, ring } = unsafe { Self::rx(softc, queue) };
        state.flush(ring, slot as usize);
    }
}

type Queues<Q, T> = Box<[UnsafeCell<Queue<Q, T>>]>;

/// # Safety
/// The rings start on pages, and stay mapped for as long as the result lives.
unsafe fn make_queues<Q, T: Descriptor>(
    rings: &[abi::dma::Ring],
    mut state: impl FnMut(usize) -> Result<Q>,
) -> Result<Queues<Q, T>> {
    try_slice(rings.len(), |index| {
        // SAFETY: the caller vouches for the ring.
        let ring = unsafe { Ring::new(rings[index]) };
        Ok(UnsafeCell::new(Queue {
            state: state(index)?,
            ring,
        }))
    })
}

fn contents<T>(cells: &[UnsafeCell<T>]) -> *mut [T] {
    core::ptr::slice_from_raw_parts_mut(UnsafeCell::raw_get(cells.as_ptr()), cells.len())
}
