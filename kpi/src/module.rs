//! What makes a crate a module: its record, its allocator and its way to the stack.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

pub use abi::Module;
use abi::kern::Fatal;
use abi::{Flavour, Handle, Header, Services, Slice, Str};

use crate::iflib::{Driver, Methods};

static SERVICES: AtomicPtr<Services> = AtomicPtr::new(ptr::null_mut());
static HEAP: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// Makes this crate a loadable module for a type that implements [`Driver`], as in the example of
/// [`iflib`](crate::iflib). Use it once, at the top of the crate.
#[macro_export]
macro_rules! driver {
    ($driver:ty) => {
        #[cfg(not(test))]
        #[global_allocator]
        static NICBENCH_ALLOCATOR: $crate::module::Allocator = $crate::module::Allocator;

        #[unsafe(export_name = "nicbench_module")]
        static NICBENCH_MODULE: $crate::module::Module = $crate::module::describe::<$driver>();
    };
}

/// The record that a module exports.
pub const fn describe<D: Driver>() -> Module {
    Module {
        header: Header {
            magic: abi::MAGIC,
            version: abi::VERSION,
            flavour: if crate::DIAG {
                Flavour::DIAG
            } else {
                Flavour::STANDARD
            },
            size: size_of::<Module>(),
        },
        name: Str::text(D::NAME),
        short_name: Str::text(D::SHORT_NAME),
        devices: Slice::new(D::DEVICES),
        load,
        unload: None,
        driver: &Methods::<D>::TABLE,
        stems: Slice::new(&[]),
        probe: None,
        classic: core::ptr::null(),
    }
}

unsafe extern "C" fn load(services: *const Services, heap: Handle) -> abi::Errno {
    SERVICES.store(services.cast_mut(), Ordering::Relaxed);
    HEAP.store(heap, Ordering::Relaxed);
    // std's own hook would fill a symbol cache inside the module. This one allocates nothing.
    std::panic::set_hook(Box::new(|info| {
        let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
        let message = info.payload_as_str().unwrap_or("no message");
        fatal(Fatal::PANIC, message, file, line)
    }));
    abi::Errno::OK
}

#[inline(always)]
pub(crate) fn services() -> &'static Services {
    // SAFETY: the pointer is null or the one from `load`, and the services outlive the module.
    unsafe { SERVICES.load(Ordering::Relaxed).as_ref() }
        .expect("kpi works only in a module that a stack has loaded")
}

/// Fails if the stack wants the next fallible allocation to. A driver's unit tests have no stack.
#[inline(always)]
pub(crate) fn permit_allocation() -> crate::Result<()> {
    match SERVICES.load(Ordering::Relaxed).is_null() {
        true => Ok(()),
        false => keep_frame((services().kern.malloc_permit)()).into_result(),
    }
}

/// Keeps the call before it from becoming a jump, which would hide the caller from the stack.
#[inline(always)]
pub(crate) fn keep_frame<T>(result: T) -> T {
    core::hint::black_box(());
    result
}

/// Calls a service that returns an object through its last argument.
#[inline(always)]
pub(crate) fn create<T>(call: impl FnOnce(*mut T) -> abi::Errno) -> crate::Result<T> {
    let mut object = core::mem::MaybeUninit::uninit();
    call(object.as_mut_ptr()).into_result()?;
    // SAFETY: a service that succeeds has written its result.
    Ok(unsafe { object.assume_init() })
}

/// A handle to an object that the stack lets any thread use.
#[derive(Clone, Copy)]
pub(crate) struct Object(pub Handle);

// SAFETY: the stack's objects synchronise themselves, or their wrappers demand `&mut`.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

pub(crate) fn fatal(why: Fatal, message: &str, file: &str, line: u32) -> ! {
    // SAFETY: both strings outlive the call.
    unsafe { (services().kern.fatal)(why, Str::text(message), Str::text(file), line) }
}

/// Charges the module's heap to its malloc type.
pub struct Allocator;

// SAFETY: the stack's malloc honours size and alignment, or returns null.
unsafe impl GlobalAlloc for Allocator {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let heap = HEAP.load(Ordering::Relaxed);
        // SAFETY: `heap` is the type that `load` was given.
        keep_frame(unsafe { (services().kern.malloc)(heap, layout.size(), layout.align()) })
    }

    #[inline(always)]
    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        // SAFETY: the caller got `memory` from `alloc`, which used the same type.
        unsafe { (services().kern.free)(HEAP.load(Ordering::Relaxed), memory) };
        keep_frame(());
    }
}
