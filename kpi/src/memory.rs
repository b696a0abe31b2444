//! Allocation that can fail. `Box::new` and `Vec::push` stop the stack when memory runs out.
//!
//! The `fault/` scenarios fail these two calls on purpose, and no other allocation of a driver's.
//!
//! ```
//! use kpi::memory::{try_box, try_slice};
//!
//! let table = try_box([0_u32; 128])?;
//! let next = try_slice(4, |slot| Ok((slot + 1) % 4))?;
//! assert_eq!((table.len(), &*next), (128, &[1, 2, 3, 0][..]));
//! # kpi::Result::Ok(())
//! ```

use core::alloc::Layout;

use crate::module::permit_allocation;
use crate::{Errno, Result};

/// Moves a value to the heap.
pub fn try_box<T>(value: T) -> Result<Box<T>> {
    let layout = Layout::new::<T>();
    if layout.size() == 0 {
        return Ok(Box::new(value));
    }
    permit_allocation()?;
    // SAFETY: the size is not zero.
    let memory = unsafe { std::alloc::alloc(layout) }.cast::<T>();
    if memory.is_null() {
        return Err(Errno::ENOMEM);
    }
    // SAFETY: the global allocator gave this memory for a `T`, as `Box` requires.
    unsafe {
        memory.write(value);
        Ok(Box::from_raw(memory))
    }
}

/// Makes `len` items on the heap, each from its index.
pub fn try_slice<T>(len: usize, mut item: impl FnMut(usize) -> Result<T>) -> Result<Box<[T]>> {
    permit_allocation()?;
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| Errno::ENOMEM)?;
    for index in 0..len {
        items.push(item(index)?);
    }
    Ok(items.into_boxed_slice())
}
