//! The live stack and its tools. Each is a subcommand, and answers to its own name through a symlink.

mod etap;
mod ifconfig;
mod inject;
mod locks;
mod logs;
mod mount;
mod stack;
mod sysctl;
mod vmstat;

use std::ffi::OsString;
use std::path::Path;

use clap::Subcommand;
use control::Build;

pub use self::inject::read_capture;
use crate::Embedded;
use crate::error::{Result, Status};

#[derive(Subcommand)]
pub enum Tool {
    /// Start a live stack
    #[command(alias = "io-sock")]
    Stack(stack::Arguments),
    /// Start a live stack with every check built in
    #[command(alias = "io-sock-diag")]
    StackDiag(stack::Arguments),
    /// Unmount all drivers and end the live stack
    Stop,
    /// Load a driver into the live stack, or list what is mounted
    Mount(mount::Mount),
    /// Unload a driver, or detach one of its interfaces
    Umount(mount::Unmount),
    /// Show or set interfaces
    Ifconfig(ifconfig::Arguments),
    /// Read or set sysctls
    Sysctl(sysctl::Arguments),
    /// Show memory by malloc type and zone, or watch it change
    Vmstat(vmstat::Arguments),
    /// Show the log of the live stack, or of the last one
    Slog2info(logs::Slog2info),
    /// Show the KTR trace of the live diag stack, or of the last one
    Ktrdump,
    /// Put frames or a capture on the wire
    Inject(inject::Arguments),
    /// Time the locks of the live diag stack, and record probes
    #[command(subcommand)]
    Etap(etap::Command),
    /// Check lock traces for cycles, wrong ranks and misuse
    Locks(locks::Arguments),
}

impl Tool {
    pub fn run(self, embedded: Embedded) -> Result<Status> {
        match self {
            Self::Stack(arguments) => stack::start(&arguments, Build::Standard, embedded),
            Self::StackDiag(arguments) => stack::start(&arguments, Build::Diag, embedded),
            Self::Stop => stack::stop(),
            Self::Mount(arguments) => mount::mount(&arguments, embedded),
            Self::Umount(arguments) => mount::unmount(arguments),
            Self::Ifconfig(arguments) => ifconfig::run(&arguments),
            Self::Sysctl(arguments) => sysctl::run(&arguments),
            Self::Vmstat(arguments) => vmstat::run(&arguments),
            Self::Slog2info(arguments) => logs::slog2info(&arguments),
            Self::Ktrdump => logs::ktrdump(),
            Self::Inject(arguments) => inject::run(&arguments),
            Self::Etap(command) => etap::run(command),
            Self::Locks(arguments) => locks::run(&arguments),
        }
    }
}

/// The process's arguments as those of `nicbench TOOL`, if it was called by a tool's name.
pub fn arguments() -> Vec<OsString> {
    let mut arguments = Vec::from_iter(std::env::args_os().map(vmstat::respell_libxo));
    let called = arguments
        .first()
        .and_then(|program| Path::new(program).file_name()?.to_str())
        .map(str::to_owned);
    let tools = Tool::augment_subcommands(clap::Command::new(""));
    if let Some(name) = called.filter(|name| tools.find_subcommand(name).is_some()) {
        arguments.splice(..1, ["nicbench".into(), name.into()]);
    }
    arguments
}
