//! A chip model as a vfio-user PCI device for QEMU 10.1 or later, paced to the wall clock.
//!
//! One thread runs the chip, the client's connection and the wire, and never blocks on a peer.
//!
//! The protocol is spoken here, and the `vfio_user` crate is only the tests' client. Its server
//! (0.1.7) cannot be stopped while a client is connected, panics or loses step on a malformed
//! message, and answers a failed request with errno 0, which QEMU takes for success.

mod command;
mod connection;
mod device;
mod error;
mod host;
mod interrupts;
mod listener;
mod memory;
mod msix;
mod protocol;
mod qemu;
mod server;
mod service;
mod watch;
mod wire;

pub use command::{Options, run};
pub use error::Error;
pub use models::DmaFault;
pub use monitors::{Finding, Severity};
pub use qemu::{qemu_device, qemu_memory};
pub use server::Server;
#[doc(hidden)]
pub use service::Stepped;
