//! Figures from runs of nicbench, each of which must pass.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nicbench_test::{Bench, Build};
use serde_json::Value;

use crate::peers::MEASURED;

const RATE: &str = "/results/0/perf/figures/0/rate";

pub struct Nicbench(pub PathBuf);

impl Nicbench {
    pub fn command(&self, words: &str, out: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.args(words.split(' ')).arg("--out").arg(out);
        command
    }

    fn report(&self, words: &str) -> Result<Value> {
        let out = tempfile::tempdir()?;
        let ran = self.command(words, out.path()).output()?;
        let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        ensure!(
            ran.status.success(),
            "`nicbench {words}` failed:\n{printed}"
        );
        Ok(serde_json::from_slice(&fs::read(
            out.path().join("report.json"),
        )?)?)
    }

    fn figure(&self, words: &str, pointer: &str) -> Result<f64> {
        let found = self.report(words)?.pointer(pointer).and_then(Value::as_f64);
        found.with_context(|| format!("the report of `nicbench {words}` lacks {pointer}"))
    }

    /// Of 60-byte frames, as they are counted at the far end of the wire.
    pub fn sending_rate(&self, nic: &str) -> Result<f64> {
        let words = format!(
            "perf em --on qemu:{nic} --accel tcg --scenario tx --size 60 --mode polled --time {}ms",
            MEASURED.as_millis()
        );
        self.figure(&words, &format!("{RATE}/frames_per_second"))
    }

    pub fn forwarding_nanos(&self, more: &str) -> Result<f64> {
        let words = format!(
            "perf ixgbe --on model:82599 --scenario forward --size 60 --mode polled {more}"
        );
        self.figure(&words, &format!("{RATE}/cpu_nanos"))
    }

    /// Mount, up, link, down and unmount, with the checks that follow. The first is not timed.
    pub fn cycle_seconds(&self, driver: &str, target: &str, build: Build, cycles: u32) -> f64 {
        let bench = Bench::new().program(&self.0).driver(driver);
        let mut time = Duration::ZERO;
        bench.on(target).build(build).test(|nic| {
            let mut cycle = || {
                nic.mount()?;
                nic.up()?;
                nic.down()?;
                nic.unmount();
                Ok(())
            };
            cycle()?;
            let start = Instant::now();
            (0..cycles).try_for_each(|_| cycle())?;
            time = start.elapsed();
            Ok(())
        });
        time.as_secs_f64() / f64::from(cycles)
    }

    /// From the start of the program to its end, on each of the driver's models.
    pub fn suite_seconds(&self, driver: &str) -> Result<f64> {
        let start = Instant::now();
        self.report(&format!("run {driver} --on model"))?;
        Ok(start.elapsed().as_secs_f64())
    }
}
