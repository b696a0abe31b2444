//! Lock traces: writing `locks.PID` while a diag stack runs, and judging such a file offline.

mod format;
mod judge;
mod recorder;
#[cfg(test)]
mod tests;

pub use format::{Ending, Writer, read};
pub use judge::{Verdict, judge};
pub use recorder::tap;
