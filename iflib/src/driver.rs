//! Calls into a driver module.

// Every call crosses the C ABI.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Arc;

use abi::iflib::{Causes, Config, Details, Extras, Method, Plan, Requests, RxPacket, TxPacket};
use abi::plain::{PlainMethods, RxBrief, TxRun};
use abi::{Handle, Slice};
use busdma::{Domain, Segment};
use kern::check::{Checkpoint, Moment, Switch};
use kern::lifetime::Curfew;
use kern::{Backtrace, Errno, Violation, malloc, witness};
use net::{Filters, Link, Settings, Statistics};

use crate::watcher::{Visit, Watcher};

/// A module's method table.
#[derive(Clone, Copy)]
pub struct Methods(&'static abi::iflib::Driver);

impl Methods {
    /// Vouches for a table.
    ///
    /// # Safety
    /// Its functions keep the contract of [`abi::iflib`], and stay loaded until every interface
    /// made from it is gone.
    pub unsafe fn new(table: &'static abi::iflib::Driver) -> Self {
        Self(table)
    }

    /// Where the driver's author wrote a method.
    pub fn locate(self, method: Method) -> Backtrace {
        Backtrace::of_code((self.0.locate)(method))
    }

    pub(crate) fn descriptor_sizes(self) -> (u32, u32) {
        (self.0.tx_descriptor_size, self.0.rx_descriptor_size)
    }

    fn extras(self) -> Option<&'static Extras> {
        // SAFETY: the table is vouched for, with all that it points to.
        unsafe { self.0.extras.as_ref() }
    }
}

/// One attached instance of a driver. Dropping it detaches it.
///
/// Invariant: this crate's locks keep calls apart as [`abi::iflib`] demands, and the rings given to
/// `queues_alloc` outlive this value.
pub(crate) struct Driver {
    pub(crate) methods: Methods,
    softc: Handle,
    domain: Arc<Domain>,
    /// From just before `stop` until after the next `init`.
    pub(crate) stopped: Curfew,
    pub(crate) watcher: Option<Arc<dyn Watcher>>,
}

// SAFETY: the ABI lets any thread call a method, within its rules on overlap.
unsafe impl Send for Driver {}
// SAFETY: as above.
unsafe impl Sync for Driver {}

/// Calls a method of the table with the softc first.
macro_rules! call {
    ($driver:ident . $method:ident ( $($argument:expr),* )) => {
        call!($driver, $driver.methods.0, $method($($argument),*))
    };
    ($driver:ident, $table:expr, $method:ident ( $($argument:expr),* )) => {{
        $driver.before(stringify!($method));
        let _visit = Visit::begin($driver.watcher.as_deref(), stringify!($method));
        // SAFETY: by the invariant on `Driver`; pointers are to values that outlive the call.
        let result = unsafe { ($table.$method)($driver.softc $(, $argument)*) };
        witness::end_method(stringify!($method));
        result
    }};
}

impl Driver {
    pub(crate) fn attach(
        methods: Methods,
        port: Handle,
        domain: Arc<Domain>,
        watcher: Option<Arc<dyn Watcher>>,
    ) -> Result<(Self, Config), Errno> {
        let (mut config, mut softc) = (Config::default(), MaybeUninit::uninit());
        // SAFETY: the table is vouched for, and a success writes `softc`.
        let softc = unsafe {
            let _visit = Visit::begin(watcher.as_deref(), "attach_pre");
            let status = (methods.0.attach_pre)(port, &mut config, softc.as_mut_ptr());
            witness::end_method("attach_pre");
            status.into_result()?;
            softc.assume_init()
        };
        Ok((
            Self {
                methods,
                softc,
                domain,
                stopped: Curfew::default(),
                watcher,
            },
            config,
        ))
    }

    /// Checks that a method which needs a running chip has one.
    #[inline(always)]
    fn before(&self, method: &str) {
        let is_of_a_queue = method.starts_with("tx_") || method.starts_with("rx_");
        if (is_of_a_queue || method == "interrupt_rearm") && self.stopped.is_on() {
            self.report_late(method);
        }
    }

    #[cold]
    fn report_late(&self, method: &str) {
        let thread = kern::thread::with_current(|thread| thread.name().to_owned());
        let message = format!("thread {thread:?} calls the driver's {method} after a stop");
        Violation::new("lifetime/after-stop", message)
            .at(
                "the stop went on here, without waiting for it",
                self.stopped.broken(),
            )
            .here("called here")
            .report();
    }

    /// Runs the walks that are due after a method: the caller's own, then those over DMA and heap.
    #[inline]
    pub(crate) fn check(
        &self,
        moment: Moment,
        method: Option<Method>,
        own: impl FnOnce(&Checkpoint),
    ) {
        if moment.is_checked() {
            self.walk(moment, method, own);
        }
    }

    #[cold]
    fn walk(&self, moment: Moment, method: Option<Method>, own: impl FnOnce(&Checkpoint)) {
        let call = method.map(|method| self.methods.locate(method));
        let point = Checkpoint { moment, call };
        own(&point);
        point.run(Switch::Dma, || self.domain.walk());
        point.run(Switch::Heap, malloc::walk);
    }

    /// Stops the stack over an answer that contradicts the framework's copy of a ring.
    #[cold]
    pub(crate) fn broke_ring(&self, check: &'static str, method: Method, message: String) -> ! {
        Violation::new(check, message)
            .at("this method gave the answer", self.methods.locate(method))
            .fatal()
    }

    pub(crate) fn queues_alloc(
        &self,
        plan: &Plan,
        tx: &[abi::dma::Ring],
        rx: &[abi::dma::Ring],
    ) -> Result<(), Errno> {
        call!(self.queues_alloc(plan, Slice::new(tx), Slice::new(rx))).into_result()
    }

    pub(crate) fn attach_post(&self) -> Result<(), Errno> {
        call!(self.attach_post()).into_result()
    }

    pub(crate) fn details(&self) -> Option<Details> {
        let (extras, mut details) = (self.methods.extras()?, Details::default());
        call!(self, extras, details(&mut details));
        Some(details)
    }

    /// Adds what the driver knows only once it is attached.
    pub(crate) fn amend(&self, config: &mut Config) {
        if let Some(extras) = self.methods.extras() {
            call!(self, extras, limits(&mut config.media, &mut config.max_mtu));
        }
    }

    #[inline]
    pub(crate) fn served_queue(&self, vector: usize) -> usize {
        self.methods.extras().map_or(vector, |extras| {
            // SAFETY: by the invariant on `Driver`.
            unsafe { (extras.served_queue)(self.softc, vector as u32) as usize }
        })
    }

    pub(crate) fn take_requests(&self) -> Requests {
        let extras = self.methods.extras();
        extras.map_or(Requests::empty(), |it| call!(self, it, take_requests()))
    }

    pub(crate) fn watchdog(&self) {
        if let Some(extras) = self.methods.extras() {
            call!(self, extras, watchdog());
        }
    }

    pub(crate) fn init(&self, settings: &Settings) -> Result<(), Errno> {
        let status = call!(self.init(settings));
        self.stopped.end();
        status.into_result()
    }

    pub(crate) fn stop(&self) {
        call!(self.stop());
    }

    pub(crate) fn link(&self) -> Link {
        if self.methods.extras().is_none() {
            return call!(self.link());
        }
        // In FreeBSD's drivers this is the admin task, where slow work belongs.
        let _visit = Visit::begin(self.watcher.as_deref(), "admin");
        // SAFETY: by the invariant on `Driver`.
        let link = unsafe { (self.methods.0.link)(self.softc) };
        witness::end_method("admin");
        link
    }

    pub(crate) fn tick(&self) {
        call!(self.tick());
    }

    pub(crate) fn set_filters(&self, filters: &Filters) {
        call!(self.set_filters(&filters.lend()));
    }

    /// FreeBSD's drivers know their filters by the time of `init`.
    pub(crate) fn announce_filters(&self, filters: &Filters) {
        if self.methods.extras().is_some() {
            self.set_filters(filters);
        }
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let mut totals = Statistics::default();
        call!(self.statistics(&mut totals));
        totals
    }

    pub(crate) fn suspend(&self) -> Result<(), Errno> {
        call!(self.suspend()).into_result()
    }

    pub(crate) fn resume(&self) -> Result<(), Errno> {
        call!(self.resume()).into_result()
    }

    pub(crate) fn interrupt_filter(&self, vector: usize) -> Causes {
        let causes = call!(self.interrupt_filter(vector as u32));
        self.check(Moment::Operation, Some(Method::INTERRUPT_FILTER), |_| ());
        causes
    }

    pub(crate) fn interrupt_rearm(&self, vector: usize) {
        call!(self.interrupt_rearm(vector as u32));
        self.check(Moment::Operation, Some(Method::INTERRUPT_REARM), |_| ());
    }

    pub(crate) fn interrupts_enable(&self) {
        call!(self.interrupts_enable());
    }

    pub(crate) fn interrupts_disable(&self) {
        call!(self.interrupts_disable());
    }

    #[inline(always)]
    pub(crate) fn tx_encap(&self, queue: usize, slot: usize, packets: &mut [TxPacket]) -> usize {
        call!(self.tx_encap(
            queue as u32,
            slot as u32,
            packets.as_mut_ptr(),
            packets.len() as u32
        )) as usize
    }

    /// The driver's shorter methods, which only the standard build uses.
    #[inline(always)]
    pub(crate) fn plain(&self) -> Option<&'static PlainMethods> {
        // SAFETY: the table is vouched for, with all that it points to.
        unsafe { self.methods.0.plain.as_ref() }.filter(|_| !kern::DIAG)
    }

    #[inline(always)]
    pub(crate) fn tx_encap_plain(
        &self,
        table: &PlainMethods,
        queue: usize,
        slot: usize,
        frames: &[Segment],
    ) -> TxRun {
        call!(
            self,
            table,
            tx_encap(queue as u32, slot as u32, Slice::new(frames))
        )
    }

    #[inline(always)]
    pub(crate) fn rx_receive_plain(
        &self,
        table: &PlainMethods,
        queue: usize,
        slot: usize,
        briefs: &mut [MaybeUninit<RxBrief>],
    ) -> usize {
        let (room, briefs) = (briefs.len() as u32, briefs.as_mut_ptr().cast());
        call!(
            self,
            table,
            rx_receive(queue as u32, slot as u32, briefs, room)
        ) as usize
    }

    #[inline(always)]
    pub(crate) fn tx_flush(&self, queue: usize, slot: usize) {
        call!(self.tx_flush(queue as u32, slot as u32));
    }

    #[inline(always)]
    pub(crate) fn tx_completed(&self, queue: usize, slot: usize, in_flight: usize) -> usize {
        call!(self.tx_completed(queue as u32, slot as u32, in_flight as u32)) as usize
    }

    #[inline(always)]
    pub(crate) fn rx_receive(
        &self,
        queue: usize,
        slot: usize,
        posted: usize,
        packets: &mut [RxPacket],
    ) -> usize {
        let (room, packets) = (packets.len() as u32, packets.as_mut_ptr());
        call!(self.rx_receive(queue as u32, slot as u32, posted as u32, packets, room)) as usize
    }

    #[inline(always)]
    pub(crate) fn rx_refill(
        &self,
        queue: usize,
        list: usize,
        slot: usize,
        buffers: &[u64],
        ids: &[u16],
    ) {
        let (buffers, ids) = (Slice::new(buffers), Slice::new(ids));
        call!(self.rx_refill(queue as u32, list as u32, slot as u32, buffers, ids));
    }

    #[inline(always)]
    pub(crate) fn rx_flush(&self, queue: usize, list: usize, slot: usize) {
        call!(self.rx_flush(queue as u32, list as u32, slot as u32));
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        call!(self.detach());
        self.check(Moment::Control, Some(Method::DETACH), |_| ());
        call!(self.queues_free());
        call!(self.release());
    }
}
