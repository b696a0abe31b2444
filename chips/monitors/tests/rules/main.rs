//! Each rule is seen to fire on a driver that breaks it, and to spare one that does not.

mod bench;
mod descriptors;
mod explanations;
mod line;
mod module;
mod order;
mod polls;
mod random;
mod registers;
mod rings;
mod semaphores;
