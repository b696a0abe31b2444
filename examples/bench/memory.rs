//! The peak memory of a run.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};

use crate::ours::Nicbench;

const LOOK_EVERY: Duration = Duration::from_millis(5);

/// The harness's peak, added to that of its largest stack.
pub fn peak_kibibytes(nicbench: &Nicbench, words: &str) -> Result<u64> {
    let out = tempfile::tempdir()?;
    let mut command = nicbench.command(words, out.path());
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut harness, mut stack, pid) = (0, 0, child.id().to_string());
    while child.try_wait()?.is_none() {
        harness = harness.max(peak_of(&pid));
        stack = children(&pid)
            .iter()
            .filter(|it| is_a_stack(it))
            .map(|it| peak_of(it))
            .fold(stack, u64::max);
        thread::sleep(LOOK_EVERY);
    }
    ensure!(child.wait()?.success(), "`nicbench {words}` failed");
    ensure!(
        harness > 0 && stack > 0,
        "/proc shows no peaks, or no children"
    );
    Ok(harness + stack)
}

/// Until its exec, a child shows its parent's memory.
fn is_a_stack(pid: &str) -> bool {
    let program = fs::read_link(format!("/proc/{pid}/exe"));
    program.is_ok_and(|it| it.to_string_lossy().contains("memfd:stack"))
}

/// Zero for a process that has ended.
fn peak_of(pid: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    peak.and_then(|it| it.trim_end_matches("kB").trim().parse().ok())
        .unwrap_or(0)
}

fn children(pid: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    String::from_iter(lists)
        .split_whitespace()
        .map(String::from)
        .collect()
}
