//! Long runs: rounds, results as they come, and signals.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use std::os::unix::process::CommandExt;
use tempfile::TempDir;

use crate::support::{
    assert_contains, assert_reproduces, checks, faulty, list, nicbench, run, text,
};

const ONE_JOB: &str = "--on model:82574 --build standard --scenario cycles";

/// A run in a process group of its own, as a shell starts it.
struct Running {
    child: Child,
    out: TempDir,
}

impl Running {
    fn start(mut command: std::process::Command) -> Self {
        let out = TempDir::new().unwrap();
        command.arg("--out").arg(out.path()).stdout(Stdio::null());
        let child = command.process_group(0).spawn().unwrap();
        Self { child, out }
    }

    fn report(&self) -> Value {
        let json = fs::read(self.out.path().join("report.json"));
        json.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap())
    }

    fn await_report(&mut self, is_ripe: impl Fn(&Value) -> bool) {
        while !is_ripe(&self.report()) {
            assert_eq!(self.child.try_wait().unwrap(), None, "it ended early");
            sleep(Duration::from_millis(20));
        }
    }

    fn end(&mut self, signal: Signal) -> Option<i32> {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

fn has_rounds(rounds: u64) -> impl Fn(&Value) -> bool {
    move |report| report["results"][0]["rounds"].as_u64() >= Some(rounds)
}

#[test]
fn a_soak_ends_by_itself_even_in_mid_scenario() {
    let ran = run(&format!("em {ONE_JOB} --cycles 1000000 --duration 1s")).exits(0);
    assert_eq!(ran.report["complete"], true);
    assert_contains(
        text(&ran.results()[0]["skipped_cases"][0]["reason"]),
        "--duration was up",
    );
    assert_eq!(ran.results()[0]["rounds"], 1);
}

#[rstest]
#[case(Signal::INT, Some(125))]
#[case(Signal::TERM, Some(125))]
#[case(Signal::KILL, None)]
fn a_signal_leaves_a_valid_partial_report(#[case] signal: Signal, #[case] status: Option<i32>) {
    let mut soak = Running::start(nicbench(&format!(
        "run em {ONE_JOB} --cycles 1 --duration 1h"
    )));
    soak.await_report(has_rounds(3));
    assert_eq!(soak.end(signal), status);
    let report = soak.report();
    let [result] = list(&report["results"]) else {
        panic!("{report}");
    };
    assert_eq!(
        (&report["complete"], text(&result["outcome"])),
        (&false.into(), "pass")
    );
    assert_eq!(
        result["frames"]["sent"],
        128 * result["rounds"].as_u64().unwrap()
    );
}

#[test]
fn what_an_interrupted_run_did_not_reach_is_a_skip() {
    let words = "run em --on model:82574 --scenario cycles --cycles 1000000 --jobs 1";
    let mut run = Running::start(nicbench(words));
    run.await_report(Value::is_object);
    assert_eq!(run.end(Signal::INT), Some(125));
    assert_contains(text(&run.report()["results"][0]["reason"]), "interrupted");
}

#[test]
fn a_fault_of_every_round_is_one_finding_and_two_logs() {
    let words = format!("{ONE_JOB} --cycles 1 --duration 1h");
    let mut soak = Running::start(faulty::command("leak-malloc", &words));
    soak.await_report(has_rounds(20));
    assert_eq!(soak.end(Signal::INT), Some(1));
    let result = &soak.report()["results"][0];
    assert_eq!(checks(result), ["leak/malloc"]);
    assert_eq!(result["failed_rounds"], result["rounds"]);
    assert_eq!(result["findings"][0]["count"], result["rounds"]);
    let files = fs::read_dir(soak.out.path().join("logs")).unwrap();
    assert_eq!(
        files.count(),
        4,
        "a log and a capture, of the first round and the last"
    );
}

#[test]
fn a_fault_of_a_later_round_keeps_its_seed_and_its_log() {
    // With this seed's frames the fault does not strike.
    let once = format!("{ONE_JOB} --cycles 1 --seed 2");
    faulty::run("rare-length", &once).exits(0);
    let ran = faulty::run("rare-length", &format!("{once} --duration 1h --fail-fast")).exits(1);
    let mut result = ran.results()[0].clone();
    let rounds = result["rounds"].as_u64().unwrap();
    assert!(rounds > 1 && result["failed_rounds"] == 1);
    assert!(ran.out.path().join(text(&result["capture"])).exists());
    let finding = &mut result["findings"][0];
    assert_contains(
        text(&finding["reproduce"]),
        &format!("--seed {} ", rounds + 1),
    );
    let note = finding["notes"].as_array_mut().unwrap().pop().unwrap();
    assert_contains(text(&note), &format!("first in round {rounds}"));
    assert_reproduces(&result);
}

#[test]
fn a_soak_with_nothing_left_to_repeat_ends_at_once() {
    let ran = run("em --on vfio:0000:7f:1f.7 --duration 8h").exits(125);
    assert_eq!(ran.results()[0]["rounds"], 1);
}

#[rstest]
fn a_time_that_makes_no_sense_is_refused(#[values("8", "0s", "91d", "soon")] time: &str) {
    assert_contains(
        &run(&format!("--duration {time}")).exits(2).stderr,
        "as in 8h",
    );
}
