//! The stack's side of the module ABI.
//!
//! Each function trusts its arguments as [`abi`] describes them: a handle is one that the matching
//! call returned and that was not yet destroyed, and a pointer is valid for the call.

// Every function here is called from C.
#![allow(unsafe_code)]

mod classic;
mod dma;
mod etap;
mod fail;
mod handled;
mod handles;
mod kernel;
mod network;
mod pci;
mod queues;
mod threads;
mod verdicts;

use std::borrow::Cow;

use abi::{Errno, Handle, Str};
pub use kernel::{stop_workers, take_logged_error};
pub use pci::Port;

pub static ALL: abi::Services = abi::Services {
    size: size_of::<abi::Services>(),
    kern: &kernel::SERVICES,
    pci: &pci::SERVICES,
    dma: &dma::SERVICES,
    net: &network::SERVICES,
    classic: &classic::SERVICES,
};

/// # Safety
/// The text outlives `'a`.
pub unsafe fn text<'a>(text: Str) -> Cow<'a, str> {
    // SAFETY: the caller vouches for it.
    String::from_utf8_lossy(unsafe { text.get() })
}

fn into_handle<T>(object: T) -> Handle {
    Box::into_raw(Box::new(object)).cast()
}

/// Returns a new object through an out parameter.
///
/// # Safety
/// `out` can be written.
unsafe fn hand_out<T>(object: Result<T, Errno>, out: *mut Handle) -> Errno {
    // SAFETY: the caller vouches for `out`.
    object
        .map(|object| unsafe { out.write(into_handle(object)) })
        .into()
}

/// # Safety
/// The handle is that of a live `T`.
unsafe fn object<'a, T>(handle: Handle) -> &'a T {
    // SAFETY: the caller vouches for it.
    unsafe { &*handle.cast() }
}

/// # Safety
/// The handle is that of a live `T`, which no other thread is using.
unsafe fn object_mut<'a, T>(handle: Handle) -> &'a mut T {
    // SAFETY: the caller vouches for it.
    unsafe { &mut *handle.cast() }
}

/// # Safety
/// The handle is from `into_handle::<T>`, and is not used again.
unsafe extern "C" fn destroy<T>(handle: Handle) {
    // SAFETY: the caller vouches for it.
    drop(unsafe { Box::from_raw(handle.cast::<T>()) });
}

/// # Safety
/// The handle is that of a live `Arc<T>`.
unsafe extern "C" fn retain<T>(handle: Handle) {
    // SAFETY: the caller vouches for it.
    unsafe { std::sync::Arc::<T>::increment_strong_count(handle.cast()) }
}

/// # Safety
/// The handle is that of an `Arc<T>` of which the caller owns one count.
unsafe extern "C" fn release<T>(handle: Handle) {
    // SAFETY: the caller vouches for it.
    unsafe { std::sync::Arc::<T>::decrement_strong_count(handle.cast()) }
}
