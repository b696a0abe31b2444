//! Counts, with callgrind, the instructions that the stack and ixgbe spend on a forwarded frame.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use control::load::{BURST, Load, LoadRequest, Work};
use control::port::{Capabilities, PortRequest, WireRequest};
use control::stack::{Answer, Device, Launch, Reply, Request};
use control::{framing, journal};
use etherparse::PacketBuilder;
use rustix::io::FdFlags;

/// All that a polling thread does for a burst is within this function.
const COUNTED: &str = "stack::load::Meter::poll";

/// The driver's register writes end here. Beyond are the chip's monitor, and the model.
const DEVICE_SIDE: &str = "stack::services::pci::bar_write";

/// Where a lock lets a model's virtual time pass. On VFIO this is not called.
const LOCKS: &str = "kern::lock::Lock::";
const VIRTUAL_TIME: &str = "kern::thread::scheduler::Scheduler::spend";

/// Between two turns. In this time the model has sent a burst, however slow its DMA is.
const PERIOD: Duration = Duration::from_micros(400);

/// The descriptors in each ring, as in DPDK's count.
const SLOTS: i64 = 512;

struct Stack(UnixStream);

impl Stack {
    fn ask(&self, request: Request) -> Result<Reply> {
        framing::send(&self.0, &request)?;
        self.answer()
    }

    fn on_port(&self, request: PortRequest) -> Result<Reply> {
        self.ask(request.on(0))
    }

    fn answer(&self) -> Result<Reply> {
        let answer: Answer = framing::receive(&self.0).context("the stack has ended")?;
        ensure!(answer.violations.is_empty(), "{:?}", answer.violations);
        answer.result.map_err(|refusal| anyhow!("{refusal}"))
    }
}

/// The instructions for a frame. Two runs of different length cancel out what happens only once.
/// The longer one's profile stays in `folder`.
pub fn for_a_frame(stack: &[u8], module: &[u8], folder: &Path) -> Result<f64> {
    let program = folder.join("stack");
    fs::write(&program, stack)?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    let profile = folder.join("forward.callgrind");
    let [short, long] = [100, 500].map(|turns| PERIOD * turns);
    let [short, long] = [
        count(&program, module, &profile, short)?,
        count(&program, module, &profile, long)?,
    ];
    Ok((long.0 - short.0) as f64 / (long.1 - short.1) as f64)
}

/// The instructions and the frames of a run.
fn count(program: &Path, module: &[u8], profile: &Path, time: Duration) -> Result<(u64, u64)> {
    let journal = control::memory_file("journal")?;
    journal.set_len(journal::SIZE as u64)?;
    rustix::io::fcntl_setfd(&journal, FdFlags::empty())?;
    let (ours, theirs) = UnixStream::pair()?;
    let mut valgrind = Command::new("valgrind")
        .args([
            "--quiet",
            "--tool=callgrind",
            "--compress-strings=no",
            "--compress-pos=no",
        ])
        .arg(format!("--toggle-collect={COUNTED}"))
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .arg(program)
        .stdin(OwnedFd::from(theirs))
        .spawn()
        .context("cannot start valgrind")?;
    let frames = forward(&Stack(ours), &journal, module, time);
    let status = valgrind.wait()?;
    let frames = frames.with_context(|| format!("{:?}", journal::read(&journal).map(|it| it.1)))?;
    ensure!(status.success(), "valgrind ended with {status}");
    Ok((on_the_hosts_side(&fs::read_to_string(profile)?)?, frames))
}

/// Returns how many frames were forwarded.
fn forward(stack: &Stack, journal: &File, module: &[u8], time: Duration) -> Result<u64> {
    let launch = Launch {
        devices: vec![Device::Model {
            chip: "82599".into(),
            seed: 1,
            sfp: "intel".into(),
            trace: None,
        }],
        journal: journal.as_raw_fd(),
        lock_trace: None,
        trap: None,
    };
    framing::send(&stack.0, &launch)?;
    stack.answer()?;
    stack.ask(Request::Install {
        file: "devs-ixgbe.so".into(),
        image: 1,
        bytes: module.to_vec().into(),
    })?;
    for (name, value) in [("nqs", 1), ("ntxds", SLOTS), ("nrxds", SLOTS)] {
        stack.ask(Request::Set(
            format!("dev.ix.0.iflib.override_{name}"),
            Some(value),
        ))?;
    }
    stack.on_port(PortRequest::Wire(WireRequest::Bare))?;
    stack.ask(Request::Mount("ixgbe".into()))?;
    let Reply::Status(statuses) = stack.ask(Request::Status)? else {
        bail!("the stack gives no status");
    };
    let (interface, mut settings) = (&statuses[0].interface, statuses[0].settings);
    ensure!(
        (interface.queues, interface.rx.slots) == (1, SLOTS as u32),
        "the tunables were not read"
    );
    settings.capabilities -= Capabilities::LRO;
    stack.on_port(PortRequest::Configure(settings.into()))?;
    stack.on_port(PortRequest::SetUp(true))?;
    stack.on_port(PortRequest::WaitForLink(true, Duration::from_secs(10)))?;

    let mut frame = Vec::new();
    PacketBuilder::ethernet2([2, 0, 0, 0, 0, 1], settings.mac)
        .ipv4([198, 18, 0, 1], [198, 18, 0, 2], 64)
        .udp(50_000, 50_001)
        .write(&mut frame, &[0; 18])?;
    // Frames come a little faster than the turns take them, so that each finds a whole burst.
    let flood = WireRequest::Flood(vec![frame.clone().into()], PERIOD / (BURST as u32 + 1));
    stack.on_port(PortRequest::Wire(flood))?;
    stack.on_port(PortRequest::Load(LoadRequest::Start(Load {
        work: Work::Forward,
        is_polled: true,
        period: PERIOD,
    })))?;
    stack.ask(Request::Sleep(time))?;
    let sample = stack.on_port(PortRequest::Load(LoadRequest::Sample))?;
    let sent = stack.on_port(PortRequest::Wire(WireRequest::Receive(Duration::ZERO)))?;
    let (Reply::Sample(sample), Reply::Frames(sent)) = (sample, sent) else {
        bail!("the stack is out of step");
    };
    let frames = sample.received[0];
    ensure!(
        sample.unsent == 0 && frames - sample.sent < SLOTS as u64,
        "not all was forwarded: {sample:?}"
    );
    ensure!(
        !sent.is_empty() && sent.iter().all(|it| it[..] == frame[..]),
        "what came out is not what went in"
    );
    Ok(frames)
}

/// All that a profile has collected, less the calls into the device's side.
fn on_the_hosts_side(profile: &str) -> Result<u64> {
    let (mut total, mut left_out, mut caller, mut lines) = (0, 0, "", profile.lines());
    while let Some(line) = lines.next() {
        if let Some(count) = line.strip_prefix("totals: ") {
            total = count.parse()?;
        } else if let Some(function) = line.strip_prefix("fn=") {
            caller = function;
        // Callgrind marks a function that it takes to be called within itself.
        } else if let Some(callee) = line
            .strip_prefix("cfn=")
            .and_then(|it| it.split('\'').next())
            && (callee == DEVICE_SIDE || callee == VIRTUAL_TIME && caller.starts_with(LOCKS))
        {
            let cost = lines.nth(1).and_then(|call| call.split(' ').nth(1));
            left_out += cost.map_or(Ok(0), str::parse::<u64>)?;
        }
    }
    ensure!(
        total > left_out && left_out > 0,
        "the profile lacks {COUNTED} or {DEVICE_SIDE}"
    );
    Ok(total - left_out)
}
