//! Timing locks and recording probes, with the calls of Mach's ETAP. `nicbench etap` shows the results.
//!
//! An event is a lock's name or a probe's. The subsystems are `stack`, `driver` and `probe`. In the
//! standard twin every call fails with [`KernReturn::FAILURE`], without entering the stack.
//!
//! ```no_run
//! use kpi::etap::{self, ALL_THREADS, Mark, Mode, Type};
//! # fn load_firmware() {}
//!
//! // Users do this with `nicbench etap`.
//! let _ = etap::trace_event(Mode::MONITORED, Type::empty(), true, ["probe"]);
//! let _ = etap::trace_thread(Some(ALL_THREADS), true);
//!
//! // A probe that is off gives an error, which is no reason to stop.
//! let _ = etap::probe("toy firmware", Mark::BEGIN, &[]);
//! load_firmware();
//! let _ = etap::probe("toy firmware", Mark::END, &[]);
//! ```

use core::time::Duration;

pub use abi::etap::{ALL_THREADS, Info, KernReturn, Mark, Mode, Type};
use abi::kern::Services;
use abi::{Slice, Str};

use crate::module::{keep_frame, services};
use crate::time::nanos;

/// The result of an ETAP call.
pub type Result<T> = core::result::Result<T, KernReturn>;

#[inline(always)]
fn call(service: impl FnOnce(&Services) -> KernReturn) -> Result<()> {
    if !crate::DIAG {
        return Err(KernReturn::FAILURE);
    }
    keep_frame(service(services().kern)).into_result()
}

/// Switches the named subsystems and events on or off. No names stands for all.
///
/// With [`Mode::RESET`] it is a [`reset`] that keeps the width.
pub fn trace_event<const N: usize>(
    mode: Mode,
    kind: Type,
    enable: bool,
    names: [&str; N],
) -> Result<()> {
    let nargs = if mode.contains(Mode::RESET) { 0 } else { N };
    let args = names.map(Str::text);
    // SAFETY: the names outlive the call.
    call(|kern| unsafe { (kern.etap_trace_event)(mode, kind, enable, nargs, args.as_ptr()) })
}

/// Switches every event off and empties the cumulative buffer, perhaps with a new interval width.
pub fn reset(width: Option<Duration>) -> Result<()> {
    let (width, none) = (width.map_or(0, nanos) as usize, core::ptr::null());
    // SAFETY: a reset reads no names.
    call(|kern| unsafe { (kern.etap_trace_event)(Mode::RESET, Type::empty(), false, width, none) })
}

/// Records up to 16 bytes in the monitored buffer, or fails with [`KernReturn::NO_ACCESS`] if the
/// probe or this thread is off.
#[inline(always)]
pub fn probe(name: &str, mark: Mark, data: &[u8]) -> Result<()> {
    // SAFETY: both outlive the call.
    call(|kern| unsafe { (kern.etap_probe)(Str::text(name), mark, Slice::new(data)) })
}

/// Has a thread traced or not: the one of this name, [`ALL_THREADS`], or with `None` the caller.
pub fn trace_thread(name: Option<&str>, enable: bool) -> Result<()> {
    let name = Str::text(name.unwrap_or_default());
    // SAFETY: the name outlives the call.
    call(|kern| unsafe { (kern.etap_trace_thread)(name, enable) })
}

/// How ETAP is set up, and how full its buffers are.
///
/// ```no_run
/// # use kpi::etap;
/// # fn example() -> etap::Result<()> {
/// let info = etap::get_info()?;
/// if info.monitored_used == info.monitored_size {
///     etap::mon_reconfig(10_000)?;
///     etap::reset(None)?;
/// }
/// # Ok(()) }
/// ```
pub fn get_info() -> Result<Info> {
    let mut info = Info::default();
    // SAFETY: the record outlives the call.
    call(|kern| unsafe { (kern.etap_get_info)(&raw mut info) })?;
    Ok(info)
}

/// Empties the monitored buffer, and gives it room for so many records.
pub fn mon_reconfig(records: usize) -> Result<()> {
    call(|kern| (kern.etap_mon_reconfig)(records))
}
