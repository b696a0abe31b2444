//! A served model between a guest and a peer, and the record of all that went wrong.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use models::Kind;
use models::trace::{Trace, Traced};
use rustix::event::{PollFd, PollFlags, Timespec};
use serve::Server;
use tempfile::TempDir;

use super::guest::Guest;
use super::peer::Peer;

const SEED: u64 = 4711;
const PATIENCE: Duration = Duration::from_secs(300);
/// The peer's timers run at least this often.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};
/// Printk's levels from emergency to warning.
const ALARMING_LEVELS: [&str; 5] = ["<0>", "<1>", "<2>", "<3>", "<4>"];
/// What a kernel says when the host is busy.
const ABOUT_TIMEKEEPING: [&str; 4] = ["hrtimer: ", "clocksource", "sched_clock: ", "TSC "];
const FAREWELL: &str = "the test powers off";
const POWER_DOWN: &str = "reboot: Power down";

pub struct Bench {
    /// Declared first, so that QEMU ends before its device does.
    guest: Guest,
    pub server: Server,
    pub peer: Peer,
    /// Parts of kernel warnings that the running stage provokes.
    pub expected_warnings: &'static [&'static str],
    trace: Trace<Vec<u8>>,
    kind: Kind,
    problems: Vec<String>,
    _folder: TempDir,
}

/// What a stage left behind.
pub struct Record {
    /// Whether later stages can run.
    pub completed: bool,
    pub trace: String,
}

impl Bench {
    pub fn start(kind: Kind, driver: &str, processors: u8, payload: &[u8]) -> Result<Self> {
        let folder = TempDir::new()?;
        let socket = folder.path().join("nic");
        let chip = Traced::new(kind.build(SEED), Vec::new());
        let trace = chip.trace();
        let (near, far) = UnixStream::pair()?;
        Ok(Self {
            server: Server::start(Box::new(chip), &socket, Some(near))?,
            guest: Guest::boot(&socket, driver, processors, payload)?,
            peer: Peer::new(far)?,
            expected_warnings: &[],
            trace,
            kind,
            problems: Vec::new(),
            _folder: folder,
        })
    }

    /// Runs one line of shell in the guest, and returns what it printed.
    pub fn shell(&mut self, command: &str) -> Result<String> {
        self.guest.start(command)?;
        self.wait(|bench| bench.guest.finished())
            .with_context(|| format!("`{command}` failed"))
    }

    /// Powers the guest off. Its last warnings can be read only on the console.
    pub fn power_off(&mut self) -> Result<()> {
        self.shell(&format!("dmesg -n {}", ALARMING_LEVELS.len()))?;
        self.guest
            .start(&format!("echo '<0>{FAREWELL}' >/dev/kmsg; poweroff -f"))?;
        let machine = &self.guest.machine;
        machine.wait_for_exit(PATIENCE)?;
        machine.wait_for_console(POWER_DOWN, PATIENCE)?;
        let console = machine.console();
        let warnings = Vec::from_iter(
            console
                .lines()
                .skip_while(|line| !line.contains(FAREWELL))
                .filter(|line| {
                    !ABOUT_TIMEKEEPING
                        .iter()
                        .chain(&[FAREWELL, POWER_DOWN])
                        .any(|excuse| line.contains(excuse))
                }),
        );
        ensure!(warnings.is_empty(), "the kernel warns: {warnings:#?}");
        Ok(())
    }

    /// Keeps the peer running until `outcome` has a value.
    pub fn wait<T>(
        &mut self,
        mut outcome: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        let start = Instant::now();
        loop {
            ensure!(
                self.server.is_running(),
                "the model panicked, as it says above"
            );
            self.peer.step()?;
            if let Some(value) = outcome(self)? {
                return Ok(value);
            }
            ensure!(
                start.elapsed() < PATIENCE,
                "nothing came of it in {PATIENCE:?}"
            );
            let wire = PollFd::new(&self.peer.cable.stream, PollFlags::IN);
            rustix::event::poll(&mut [wire, self.guest.poll_fd()], Some(&TICK))?;
        }
    }

    /// Runs `steps`, and notes every problem since the stage before.
    pub fn stage(&mut self, name: &str, steps: impl FnOnce(&mut Self) -> Result<()>) -> Record {
        let start = Instant::now();
        let result = steps(self);
        eprintln!("== {name}: {:.1?}", start.elapsed());
        let trace = String::from_utf8_lossy(&self.trace.replace(Vec::new())).into_owned();
        let mut problems = Vec::from_iter(result.as_ref().err().map(|error| format!("{error:#}")));
        let reachable = self.guest.machine.exited().is_none()
            && self
                .guest
                .finished()
                .map_or(true, |output| output.is_some());
        if reachable && self.server.is_running() {
            problems.extend(
                self.kernel_warnings()
                    .unwrap_or_else(|error| vec![format!("{error:#}")]),
            );
        }
        let server = &self.server;
        let findings = server.take_findings();
        findings.iter().for_each(|finding| eprintln!("{finding}"));
        problems.extend(super::monitor::judge(self.kind, name, &findings));
        problems.extend(
            server
                .take_gaps()
                .iter()
                .map(|gap| format!("the model lacks {gap}")),
        );
        problems.extend(
            server
                .take_dma_faults()
                .iter()
                .take(10)
                .map(|fault| format!("DMA fault: {fault}")),
        );
        problems.extend(server.take_warnings());
        problems.extend(self.peer.cable.complaints.drain(..).take(10));
        if result.is_err() {
            let cause = io::Error::other("this is how QEMU's log and the console end");
            eprintln!("-- {}", self.guest.machine.failure("go on", &cause));
            eprintln!("-- the last accesses, without repeats:\n{}", tail(&trace));
        }
        self.expected_warnings = &[];
        self.problems
            .extend(problems.iter().map(|problem| format!("{name}: {problem}")));
        Record {
            completed: result.is_ok(),
            trace,
        }
    }

    /// Prints and clears the kernel's log, and returns the lines that should not be there.
    fn kernel_warnings(&mut self) -> Result<Vec<String>> {
        let log = self.shell("dmesg -r -c")?;
        eprintln!("{log}");
        let excuses = || ABOUT_TIMEKEEPING.iter().chain(self.expected_warnings);
        Ok(log
            .lines()
            .filter(|line| ALARMING_LEVELS.iter().any(|level| line.starts_with(level)))
            .filter(|line| !excuses().any(|excuse| line.contains(excuse)))
            .map(|line| format!("the kernel warns: {line}"))
            .collect())
    }

    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

fn tail(trace: &str) -> String {
    let mut lines = Vec::from_iter(trace.lines());
    lines.dedup();
    lines[lines.len().saturating_sub(60)..].join("\n")
}
