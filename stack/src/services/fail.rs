//! Fail points for a module.

use abi::{Errno, Handle, Str};
use kern::fail_point::{self, Declared};

use super::{hand_out, object, text};

pub(super) extern "C" fn malloc_permit() -> Errno {
    fail_point::MALLOC.check().into()
}

pub(super) extern "C" fn spare(is_spared: bool) -> bool {
    fail_point::set_spared(is_spared)
}

pub(super) unsafe extern "C" fn create(name: Str, out: *mut Handle) -> Errno {
    // SAFETY: both are lent for the call.
    unsafe { hand_out(Declared::new(&text(name)), out) }
}

pub(super) unsafe extern "C" fn check(point: Handle) -> Errno {
    // SAFETY: the handle is a live point.
    unsafe { object::<Declared>(point) }.check().into()
}

pub(super) unsafe extern "C" fn value(point: Handle, out: *mut i32) -> bool {
    // SAFETY: the handle is a live point, and the pointer is lent for the call.
    unsafe {
        let value = object::<Declared>(point).value();
        value.map(|value| out.write(value)).is_some()
    }
}
