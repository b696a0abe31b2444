//! Calls into a module whose driver owns its rings.

// Every call crosses the C ABI.
#![allow(unsafe_code)]

use std::sync::Arc;

use abi::classic::{Assist, Counters, Description, Fragment, Outgoing};
use abi::iflib::Method;
use abi::{Handle, Slice};
use iflib::Watcher;
use kern::{Backtrace, Errno, witness};
use net::{Filters, Link, Mbuf, Settings};

use crate::services::Port;

/// A module's method table.
#[derive(Clone, Copy)]
pub struct Methods(&'static abi::classic::Driver);

impl Methods {
    /// # Safety
    /// Its functions keep the contract of [`abi::classic`], and stay loaded until every interface
    /// made from it is gone.
    pub unsafe fn new(table: &'static abi::classic::Driver) -> Self {
        Self(table)
    }

    /// Where the driver does a method's job.
    pub fn locate(self, method: Method) -> Backtrace {
        Backtrace::of_code((self.0.locate)(method))
    }
}

/// One attached instance of a driver. Dropping it detaches it.
///
/// Invariant: its owner's locks keep calls apart as [`abi::classic`] demands.
pub struct Driver {
    pub methods: Methods,
    softc: Handle,
    port: Arc<Port>,
}

// SAFETY: the ABI lets any thread call a method, within its rules on overlap.
unsafe impl Send for Driver {}
// SAFETY: as above.
unsafe impl Sync for Driver {}

/// Runs a control method, of which the chip's monitor is told by the name of its like in iflib.
fn watched<R>(port: &Port, name: &'static str, call: impl FnOnce() -> R) -> R {
    port.nic.watch.iter().for_each(|watch| watch.enter(name));
    let result = call();
    port.nic.watch.iter().for_each(|watch| watch.leave());
    witness::end_method(name);
    result
}

macro_rules! call {
    ($driver:ident . $method:ident ( $($argument:expr),* )) => {
        // SAFETY: by the invariant on `Driver`; pointers are to values that outlive the call.
        unsafe { ($driver.methods.0.$method)($driver.softc $(, $argument)*) }
    };
}

impl Driver {
    pub fn attach(methods: Methods, port: &Arc<Port>) -> Result<(Self, Description), Errno> {
        let (mut description, mut softc) = (Description::default(), std::ptr::null_mut());
        let handle = Arc::as_ptr(port).cast_mut().cast();
        // SAFETY: the table is vouched for, and the port outlives the driver.
        let attach = || unsafe { (methods.0.attach)(handle, &mut description, &mut softc) };
        let attached = watched(port, "attach_pre", attach).into_result();
        attached.inspect_err(|_| port.interrupts.abandon())?;
        let port = port.clone();
        Ok((
            Self {
                methods,
                softc,
                port,
            },
            description,
        ))
    }

    pub fn set_up(&self, up: bool) -> Result<(), Errno> {
        let name = if up { "init" } else { "stop" };
        watched(&self.port, name, || call!(self.set_up(up))).into_result()
    }

    pub fn configure(&self, settings: &Settings) -> Result<(), Errno> {
        watched(&self.port, "init", || call!(self.configure(settings))).into_result()
    }

    /// A driver may start its chip anew for this.
    pub fn set_filters(&self, filters: &Filters) -> Result<(), Errno> {
        let filters = filters.lend();
        watched(&self.port, "set_filters", || {
            call!(self.set_filters(&filters))
        })
        .into_result()
    }

    /// The link's state, and whether the driver will tell of the next change.
    pub fn link(&self) -> (Link, bool) {
        let mut link = Link::DOWN;
        let will_tell = watched(&self.port, "link", || call!(self.link(&mut link)));
        (link, will_tell)
    }

    pub fn counters(&self) -> Counters {
        let mut counters = Counters::default();
        call!(self.counters(&mut counters));
        counters
    }

    pub fn suspend(&self) -> Result<(), Errno> {
        watched(&self.port, "suspend", || call!(self.suspend())).into_result()
    }

    pub fn resume(&self) -> Result<(), Errno> {
        watched(&self.port, "resume", || call!(self.resume())).into_result()
    }

    pub fn assist(&self) -> Assist {
        let mut assist = Assist::default();
        call!(self.assist(&mut assist));
        assist
    }

    pub fn transmit(&self, packet: &Mbuf, is_ipv6: bool, flow: u32) -> Result<(), Errno> {
        let lend = |bytes| Fragment {
            bytes: Slice::new(bytes),
        };
        let fragments = Vec::from_iter(packet.fragments().map(lend));
        let packet = Outgoing {
            fragments: Slice::new(&fragments),
            offload: packet.header().offload,
            is_ipv6,
            flow,
        };
        let status = call!(self.transmit(&packet));
        witness::end_method("if_transmit");
        status.into_result()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        watched(&self.port, "release", || call!(self.detach()));
        self.port.interrupts.abandon();
    }
}
