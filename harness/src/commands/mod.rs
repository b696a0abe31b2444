//! The subcommands.

pub mod bind;
pub mod devices;
pub mod doctor;
mod explain;
mod init;
mod list;
pub mod merge;
mod run;

pub use explain::explain;
pub use init::{Init, init};
pub use list::list;
pub use run::{replay, run};
