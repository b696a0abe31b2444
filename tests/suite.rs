//! The suite as a driver's cargo tests. This program is also that test file, and starts itself as
//! `cargo test` and nextest would.

mod support;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use nicbench_test::{Bench, Build};
use support::{PROGRAM, assert_contains, faulty};
use tempfile::TempDir;

/// Makes this program a user's test file, for the driver `faulty` with this fault.
const FAULT: &str = "SUITE_FAULT";

const CYCLES: &str = "cycles::model:82574::diag";
const TSO: &str = "offload/tso::model:82574::diag";

fn main() -> ExitCode {
    if let Ok(number) = env::var(FAULT) {
        let bench = Bench::new().program(PROGRAM).driver(faulty::FOLDER);
        let bench = bench.on("model:82574").build(Build::Diag);
        return bench.set("hw.faulty.fault", number).suite();
    }
    let tests: [(_, fn()); _] = [
        ("cargo_test_shows_a_pass_a_skip_and_a_finding", cargo_test),
        ("nextest_hears_of_skips_in_the_listing", nextest),
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit_code()
}

/// A copy of this program, with a target folder of its own.
struct TestFile {
    target: TempDir,
    is_nextest: bool,
}

impl TestFile {
    fn new(is_nextest: bool) -> Self {
        let target = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let deps = target.path().join("deps");
        fs::create_dir(&deps).unwrap();
        fs::hard_link(env::current_exe().unwrap(), deps.join("suite-1")).unwrap();
        Self { target, is_nextest }
    }

    #[track_caller]
    fn run(&self, fault: &str, arguments: &[&str], status: i32) -> String {
        let mut command = Command::new(self.target.path().join("deps/suite-1"));
        let setting = faulty::setting(fault);
        command.env(FAULT, setting.split_once('=').unwrap().1);
        match self.is_nextest {
            true => command.env("NEXTEST", "1"),
            false => command.env_remove("NEXTEST"),
        };
        let output = command.args(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{text}");
        text
    }
}

fn cargo_test() {
    let file = TestFile::new(false);
    let text = file.run("none", &["--exact", CYCLES], 0);
    assert_contains(&text, "1 passed; 0 failed; 0 ignored");

    let text = file.run("none", &["--exact", TSO], 0);
    assert_contains(&text, "0 passed; 0 failed; 1 ignored");
    assert_contains(&text, "the driver does not declare TSO4");

    let text = file.run("leak-malloc", &["cycles"], 101);
    assert_contains(&text, "error[leak/malloc]");
    assert_contains(&text, &faulty::site("leak-malloc"));
    assert_contains(
        &text,
        "reproduce: nicbench run tests/faulty --on model:82574",
    );
    let log = text.lines().find_map(|it| it.strip_prefix("   = log: "));
    assert!(Path::new(log.unwrap()).is_file());
}

fn nextest() {
    let file = TestFile::new(true);
    let list = |more: &[&str]| file.run("none", &[&["--list", "--format=terse"], more].concat(), 0);
    let (all, ignored) = (list(&[]), list(&["--ignored"]));
    assert_contains(&all, &format!("{CYCLES}: test\n"));
    assert!(!ignored.contains(CYCLES));
    let tso = ignored.lines().find(|line| line.starts_with(TSO)).unwrap();
    assert_contains(tso, "(skipped: the driver does not declare TSO4");

    file.run("none", &["--exact", CYCLES, "--nocapture"], 0);
    file.run("leak-malloc", &["--exact", CYCLES, "--nocapture"], 101);
    // An exit status of 0 would be a pass.
    let forced = ["--exact", tso.strip_suffix(": test").unwrap(), "--ignored"];
    assert_contains(&file.run("none", &forced, 101), "this test was skipped");
    assert_contains(
        &file.run("none", &["--exact", TSO], 101),
        "this test was skipped",
    );
}
