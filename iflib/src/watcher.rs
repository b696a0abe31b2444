//! Whoever judges a driver's register accesses needs to know which method makes them.

use kern::Violation;

/// It is told of each method outside the data path.
pub trait Watcher: Send + Sync {
    /// The running thread calls a method, named as in the ABI's table.
    fn enter(&self, method: &'static str);

    /// That method has returned.
    fn leave(&self);

    /// Adds what accounts for a TX queue that finishes nothing. `filled` is its first free slot.
    fn explain_stall(&self, queue: usize, filled: usize, violation: Violation) -> Violation;
}

/// A method that a watcher knows of, until this is dropped.
pub(crate) struct Visit<'a>(&'a dyn Watcher);

impl<'a> Visit<'a> {
    #[inline(always)]
    pub(crate) fn begin(watcher: Option<&'a dyn Watcher>, method: &'static str) -> Option<Self> {
        let is_of_a_queue = method.starts_with("tx_") || method.starts_with("rx_");
        let watcher = watcher.filter(|_| !is_of_a_queue)?;
        watcher.enter(method);
        Some(Self(watcher))
    }
}

impl Drop for Visit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.leave();
    }
}
