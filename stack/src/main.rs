//! The process that loads a driver and runs it on a device.
//!
//! An agent starts it with a control socket as standard input, and sends a [`Launch`].

// The inherited fds are taken over by number.
#![allow(unsafe_code)]

mod absence;
mod aer;
mod classic;
mod deadline;
mod etap;
mod evidence;
mod fail_points;
mod faults;
mod framework;
mod holding;
mod last_words;
mod load;
mod loader;
mod lock_trace;
mod model;
mod mount;
mod nic;
mod port;
mod probe;
mod server;
mod services;
mod traffic;
mod trap;
mod watch;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, FromRawFd};
use std::os::unix::net::UnixStream;

use control::stack::{Device, Launch};
use control::{Build, framing, journal};

const BUILD: Build = if kern::DIAG {
    Build::Diag
} else {
    Build::Standard
};

fn main() {
    match run() {
        Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
            eprintln!("{}: {cause}", BUILD.stack_name());
            last_words::exit_with(1)
        }
        _ => last_words::exit_with(0),
    }
}

fn run() -> io::Result<()> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other(
            "this program is started by `nicbench run`",
        ));
    }
    // SAFETY: no other thread exists yet. One arena keeps threads that come and go from adding
    // mappings, and no trimming keeps a mount from faulting its heap in again.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
    }
    // Started from a memfd, the process would go by the number of that fd.
    rustix::thread::set_name(&std::ffi::CString::new(BUILD.stack_name())?)?;
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let launch: Launch = framing::receive(&control)?;
    let _image = loader::register_executable();
    // SAFETY: the agent passed this fd on for us alone.
    let file = unsafe { File::from_raw_fd(launch.journal) };
    last_words::install(journal::Writer::new(&file)?);
    if let Some(buffer) = launch.lock_trace {
        // SAFETY: as above.
        lock_trace::install(&unsafe { File::from_raw_fd(buffer) })?;
    }
    if let Some(wanted) = launch.trap.clone() {
        trap::install(wanted);
    }

    match launch.devices.first() {
        Some(&Device::Model { seed, .. }) => {
            kern::thread::run_seeded(seed, move || server::serve(&control, launch))
        }
        _ => server::serve(&control, launch),
    }
}
