//! The parts of `linux_drivers.rs`.

pub mod bench;
pub mod cable;
mod guest;
mod monitor;
pub mod peer;
pub mod receiver;
