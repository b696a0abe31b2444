//! The subcommands.

pub mod baseline;
pub mod bind;
pub mod build;
pub mod devices;
pub mod doctor;
mod explain;
mod init;
mod list;
pub mod manual;
pub mod merge;
pub mod new;
mod run;

pub use explain::explain;
pub use init::{Init, init};
pub use list::list;
pub use run::{library, perf, replay, run, watch};
