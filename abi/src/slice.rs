//! Borrowed arrays and text.

// Turning a pointer and a length back into a slice cannot be checked.
#![allow(unsafe_code)]

/// A pointer and a length.
#[repr(C)]
#[derive(Debug)]
pub struct Slice<T> {
    data: *const T,
    len: usize,
}

/// UTF-8 text with no terminator.
pub type Str = Slice<u8>;

impl<T> Clone for Slice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<T> {}

impl<T> Slice<T> {
    /// Lends `items`.
    pub const fn new(items: &[T]) -> Self {
        Self {
            data: items.as_ptr(),
            len: items.len(),
        }
    }

    /// Its start and length, which may be wild.
    pub fn parts(self) -> (*mut T, usize) {
        (self.data.cast_mut(), self.len)
    }

    /// The items.
    ///
    /// # Safety
    /// They must stay alive and unchanged for `'a`.
    pub unsafe fn get<'a>(self) -> &'a [T] {
        // C passes null for an empty array.
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the caller vouches for the lifetime.
        unsafe { core::slice::from_raw_parts(self.data, self.len) }
    }
}

impl Str {
    /// Lends `text`.
    pub const fn text(text: &str) -> Self {
        Self::new(text.as_bytes())
    }
}
