//! The lock tracer, from a stack's file to the verdict of `nicbench locks`.

mod live_support;
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use live_support::{Said, Sandbox};
use rstest::rstest;
use support::{ROOT, Ran, assert_contains, faulty, nicbench};
use tempfile::TempDir;

const ONE_CYCLE: &str = "--on model:82574 --build diag --scenario cycles --cycles 1";

/// A live stack wrote it, with `hw.faulty.locks=1`. It is never to be written again.
const VERSION_1: &[u8] = include_bytes!("fixtures/version-1.locks");

/// The working folder of traced stacks.
struct Traces(TempDir);

impl Traces {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn holding(bytes: &[u8]) -> Self {
        let traces = Self::new();
        fs::write(traces.0.path().join("locks.1"), bytes).unwrap();
        traces
    }

    fn of_run(mut command: Command, status: i32) -> Self {
        let traces = Self::new();
        Ran::new(traces.traced(&mut command)).exits(status);
        traces
    }

    fn traced<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("NICBENCH_LOCK_TRACE", "1").current_dir(&self.0)
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.0).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    fn decode(&self, options: &str) -> Said {
        Said::by(nicbench(&format!("locks {options}")).args(self.files()))
    }

    /// The report, which has exactly one problem.
    fn problem(&self, check: &str) -> String {
        let said = self.decode("");
        assert_eq!(said.status, Some(1));
        assert_eq!(said.stdout.matches("error[").count(), 1);
        assert_contains(&said.stdout, &format!("error[{check}]"));
        said.stdout
    }
}

fn assert_cites(report: &str, fault: &str) {
    let sites = faulty::sites(fault);
    assert!(!sites.is_empty());
    for site in sites {
        assert_contains(report, &format!("{site} "));
    }
}

#[rstest]
#[case(1, "lock/order-cycle", "cycle-of-three")]
#[case(2, "lock/rank", "falling-ranks")]
#[case(5, "lock/still-held", "left-held")]
#[case(6, "lock/assertion", "unwanted-company")]
fn a_problem_is_cited_after_its_module_has_gone(
    #[case] work: u32,
    #[case] check: &str,
    #[case] marks: &str,
) {
    let words = format!("{ONE_CYCLE} --set hw.faulty.locks={work}");
    let traces = Traces::new();
    let ran = Ran::new(traces.traced(&mut faulty::command("none", &words))).exits(1);
    assert_eq!(support::checks(&ran.results()[0]), [check]);
    if check != "lock/assertion" {
        assert_cites(&ran.stdout, marks);
    }
    let report = traces.problem(check);
    assert_cites(&report, marks);
    assert!(!report.contains('\x1b'));
}

#[rstest]
#[case("lock-assertion", "lock/assertion")]
#[case("lock-recursion", "lock/recursion")]
#[case("double-unlock", "lock/bad-release")]
#[case("destroy-held-lock", "lock/destroyed-while-held")]
#[case("deadlock", "lock/order-cycle")]
fn a_trace_holds_the_step_that_ended_its_stack(#[case] fault: &str, #[case] check: &str) {
    let report = Traces::of_run(faulty::command(fault, ONE_CYCLE), 1).problem(check);
    assert_cites(&report, fault);
    assert_contains(&report, "note: the stack died");
}

#[test]
fn a_lock_that_a_crash_interrupts_is_not_blamed() {
    let traces = Traces::of_run(faulty::command("segfault", ONE_CYCLE), 1);
    let report = traces.decode("").ok();
    assert_contains(&report, "the stack died (signal 11)");
    assert_contains(&report, "no problem: \"faulty0 tx0\" by thread \"main\"");
}

#[rstest]
#[case::models("--on model", 3)]
#[case::qemu("em --on qemu:e1000 --build diag --cycles 2", 1)]
fn each_diag_stack_of_a_clean_driver_leaves_a_clean_trace(
    #[case] words: &str,
    #[case] files: usize,
) {
    let traces = Traces::of_run(nicbench(&format!("run --scenario cycles {words}")), 0);
    assert_eq!(traces.files().len(), files);
    let report = traces.decode("--list").ok();
    assert_contains(&report, "Takes \"em0 tx0\" iflib/src/");
    assert!(!report.contains("note:"));
}

#[test]
fn tracing_is_off_unless_asked_for_and_changes_no_run() {
    let traces = Traces::new();
    let interleavings = [("", 0), ("1", 1)].map(|(switch, files)| {
        let mut command = nicbench(&format!("run em {ONE_CYCLE}"));
        let ran = Ran::new(
            traces
                .traced(&mut command)
                .env("NICBENCH_LOCK_TRACE", switch),
        );
        assert_eq!(traces.files().len(), files);
        support::text(&ran.exits(0).results()[0]["interleaving"]).to_owned()
    });
    assert_eq!(interleavings[0], interleavings[1]);
}

#[test]
fn a_live_stack_can_be_judged_while_it_runs() {
    let (sandbox, traces) = (Sandbox::new(), Traces::new());
    Said::by(traces.traced(&mut sandbox.command("stack-diag -m pci -d em"))).ok();
    sandbox.bring_up("em0");
    assert_contains(&traces.decode("").ok(), "the trace is cut off");
    sandbox.ok("stop");
    let report = traces.decode("--list").ok();
    assert_contains(&report, "Destroys \"em0 control\"");
    assert!(!report.contains("cut off"));
}

#[test]
fn a_limit_ends_the_trace_and_not_the_run() {
    let limited = |limit: &str, status| {
        let mut command = nicbench(&format!("run em {ONE_CYCLE}"));
        command.env("NICBENCH_LOCK_TRACE_LIMIT", limit);
        Traces::of_run(command, status)
    };
    let traces = limited("4096", 0);
    assert!(traces.files()[0].metadata().unwrap().len() <= 4096);
    assert_contains(&traces.decode("").ok(), "reached its limit of 4096 bytes");
    assert!(limited("lots", 2).files().is_empty());
}

#[rstest]
#[case::whole(0)]
#[case::cut_off(20)]
fn version_1_is_read(#[case] missing: usize) {
    let traces = Traces::holding(&VERSION_1[..VERSION_1.len() - missing]);
    let report = traces.problem("lock/order-cycle");
    assert_contains(&report, r#""c" -> "a" -> "b" -> "c""#);
    assert_contains(&report, "--> tests/faulty/src/locks.rs:");
    assert_eq!(report.contains("the trace is cut off"), missing != 0);
}

#[rstest]
#[case(0, "is not a lock trace")]
#[case(8, "is a lock trace of version 2, and this nicbench reads version 1")]
#[case(13, "is corrupt in the block at byte 12: its length")]
#[case(30, "is corrupt in the block at byte 12: its checksum")]
fn a_damaged_trace_is_refused(#[case] byte: usize, #[case] message: &str) {
    let mut bytes = VERSION_1.to_vec();
    bytes[byte] ^= 3;
    Traces::holding(&bytes).decode("").fails(2, message);
}

#[rstest]
#[case("nonesuch", "nonesuch cannot be read")]
#[case("tests", "tests cannot be read")]
#[case("/dev/null", "is not a lock trace")]
#[case("/dev/zero", "is not a lock trace")]
fn what_is_no_trace_is_refused(#[case] path: &str, #[case] message: &str) {
    Said::by(nicbench("locks").arg(Path::new(ROOT).join(path))).fails(2, message);
}
