//! All that `nicbench serve` does.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use models::trace::Traced;
use models::{Chip, Kind};
use rustix::event::{PollFd, PollFlags, Timespec};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::listener::{Listener, MAX_PATH};
use crate::{Error, Server, qemu_device, qemu_memory};

/// How often reports are printed and the trace is flushed.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};
/// How many DMA faults one tick prints.
const MAX_FAULT_LINES: usize = 8;
/// How many gaps and warnings are remembered, so as not to repeat them.
const MAX_REMEMBERED: usize = 1 << 16;

/// What to serve, and where.
#[derive(Clone, Debug)]
pub struct Options {
    /// The model.
    pub chip: Kind,
    /// Where to listen for QEMU.
    pub socket: PathBuf,
    /// Where to listen for the cable's far end. A new connection replaces the one before.
    pub wire: Option<PathBuf>,
    /// The file that gets a line for each configuration and register access.
    pub trace: Option<PathBuf>,
    /// The model's seed.
    pub seed: u64,
}

/// Serves a model until SIGINT or SIGTERM.
///
/// Once the sockets listen, it prints QEMU's arguments as one line on standard output. Gaps, DMA
/// faults, the monitor's findings and warnings go to standard error as they come.
pub fn run(options: Options) -> Result<(), Error> {
    check_distinct(&options)?;
    let arguments = shell_line(&options.socket)?;
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    // The sockets come first: a server that is turned away must not empty the first one's trace.
    let socket = Listener::bind(&options.socket)?;
    let wire = options.wire.as_deref().map(Listener::bind).transpose()?;
    let mut chip: Box<dyn Chip> = options.chip.build(options.seed);
    let mut trace = None;
    if let Some(path) = &options.trace {
        let file = File::create(path).map_err(|error| Error::Trace(path.clone(), error))?;
        let traced = Traced::new(chip, BufWriter::new(file));
        trace = Some((path, traced.trace()));
        chip = Box::new(traced);
    }
    let flush_trace = || match &trace {
        Some((path, trace)) => trace
            .flush()
            .map_err(|error| Error::Trace(path.into(), error)),
        None => Ok(()),
    };
    let server = Server::start_on(chip, socket, None)?;
    say(format!(
        "serving an {} until interrupted; give QEMU 10.1 or later these arguments:",
        options.chip
    ));
    match writeln!(io::stdout(), "{arguments}") {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
        written => written?,
    }

    let mut said = BTreeSet::new();
    while !stop.load(Ordering::Relaxed) && server.is_running() {
        let mut waiting = wire.as_ref().map(|wire| PollFd::new(wire, PollFlags::IN));
        // Only a signal makes this fail, and the loop looks for that.
        let _ = rustix::event::poll(waiting.as_mut_slice(), Some(&TICK));
        if let Some(wire) = &wire
            && let Some(far_end) = wire.accept()?
        {
            server.attach_wire(far_end);
        }
        report(&server, &mut said);
        flush_trace()?;
    }
    let was_running = server.is_running();
    report(&server, &mut said);
    drop(server);
    flush_trace()?;
    if was_running {
        Ok(())
    } else {
        Err(Error::Stopped)
    }
}

fn check_distinct(options: &Options) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    let paths = [&options.socket]
        .into_iter()
        .chain(&options.wire)
        .chain(&options.trace);
    for path in paths {
        if !seen.insert(std::path::absolute(path).unwrap_or_else(|_| path.clone())) {
            return Err(Error::SamePath(path.clone()));
        }
    }
    Ok(())
}

/// QEMU's arguments, quoted for a shell. QEMU may run in another folder, so the path is absolute.
fn shell_line(socket: &Path) -> Result<String, Error> {
    let socket =
        std::path::absolute(socket).map_err(|error| Error::Listen(socket.into(), error))?;
    if socket.as_os_str().len() > MAX_PATH {
        return Err(Error::PathLength(socket));
    }
    if socket.to_str().is_none() {
        return Err(Error::NotUtf8(socket));
    }
    let (memory, device) = (
        qemu_memory(1024).join(" "),
        qemu_device(&socket).to_string(),
    );
    Ok(format!(
        "{memory} -device '{}'",
        device.replace('\'', r"'\''")
    ))
}

fn report(server: &Server, said: &mut BTreeSet<String>) {
    let gaps = server
        .take_gaps()
        .into_iter()
        .map(|gap| format!("gap: the model lacks {gap}"));
    let warnings = server
        .take_warnings()
        .into_iter()
        .map(|warning| format!("warning: {warning}"));
    let findings = server.take_findings().into_iter().map(|it| it.to_string());
    for line in gaps.chain(findings).chain(warnings) {
        if said.len() == MAX_REMEMBERED {
            said.clear();
        }
        if said.insert(line.clone()) {
            say(line);
        }
    }
    let faults = server.take_dma_faults();
    for fault in faults.iter().take(MAX_FAULT_LINES) {
        say(format!("DMA fault: {fault}"));
    }
    if faults.len() > MAX_FAULT_LINES {
        say(format!(
            "DMA fault: at least {} more",
            faults.len() - MAX_FAULT_LINES
        ));
    }
}

/// A closed standard error is no reason to take the device from a running guest.
fn say(line: String) {
    let _ = writeln!(io::stderr(), "{line}");
}
