//! A full disk, a read-only folder, a closed pipe and a shared folder: each gives a clear error or
//! just works, no report is lost, and none passes for a later run's.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, pipe};
use std::path::Path;
use std::process::{Command, Stdio};

use rstest::rstest;
use tempfile::TempDir;

use crate::live_support::{Said, Sandbox};
use crate::support::{PROGRAM, ROOT, Ran, assert_contains, nicbench, read, run};

const SMALL: &str = "em --on model:82574 --build standard --scenario cycles --cycles 1";
const REPORT: &str = "tests/run/report-format-1.json";

fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
    names.sort();
    names
}

/// An output folder as an earlier run left it.
fn used_folder() -> TempDir {
    let out = TempDir::new().unwrap();
    for name in ["report.json", "report.html", "junit.xml"] {
        fs::write(out.path().join(name), format!("the earlier {name}")).unwrap();
    }
    out
}

/// Runs a script on a small disk that only it can see. `fill` takes all the room that is left.
fn on_a_small_disk(script: &str) -> Said {
    let disk = TempDir::new().unwrap();
    let prelude = r#"mount -t tmpfs -o size=2m none "$1" && cd "$1" || exit
        nicbench() { "$0" "$@"; }
        fill() { cat /dev/zero >>filler 2>/dev/null; }"#;
    let mut shell = Command::new("unshare");
    shell.args([
        "-rm",
        "bash",
        "-c",
        &format!("{prelude}\n{script}"),
        PROGRAM,
    ]);
    Said::by(shell.arg(disk.path()).env_remove("GITHUB_ACTIONS"))
}

#[rstest]
#[case::driver("run emm")]
#[case::watched_driver("run emm --watch")]
#[case::value("run --on bench")]
#[case::baseline("run --baseline Cargo.toml")]
#[case::lab_file("run --on lab --lab Cargo.toml")]
#[case::replay("replay Cargo.toml")]
#[case::merge("merge Cargo.toml")]
#[case::perf("perf --size 1")]
fn refused_input_leaves_no_earlier_verdict_in_place_and_loses_none(#[case] words: &str) {
    let out = used_folder();
    for _ in ["once", "again"] {
        Said::by(nicbench(words).arg("--out").arg(out.path())).fails(2, "error");
        assert_eq!(
            names_in(&out),
            ["report.previous.html", "report.previous.json"]
        );
        let kept = read(out.path().join("report.previous.json"));
        assert_eq!(kept, "the earlier report.json");
    }
    Said::by(nicbench("baseline").arg(out.path())).fails(2, "report.previous.json");
}

#[rstest]
#[case::help("run --help --out", 0)]
#[case::unknown_option("run --owt elsewhere --out", 2)]
fn a_command_line_that_starts_no_run_touches_nothing(#[case] words: &str, #[case] status: i32) {
    let out = used_folder();
    assert_eq!(
        Said::by(nicbench(words).arg(out.path())).status,
        Some(status)
    );
    assert_eq!(names_in(&out), ["junit.xml", "report.html", "report.json"]);
}

#[test]
fn a_run_waits_for_another_that_has_its_folder() {
    let out = used_folder();
    let other = File::open(&out).unwrap();
    other.lock().unwrap();
    let mut command = nicbench(&format!("run {SMALL} --out"));
    command.arg(out.path()).stdout(Stdio::null());
    let mut second = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(second.stderr.take().unwrap()).lines();
    assert_contains(&lines.next().unwrap().unwrap(), "waiting for another run");
    assert_eq!(
        read(out.path().join("report.json")),
        "the earlier report.json"
    );

    fs::write(out.path().join("report.json"), "the other's last").unwrap();
    drop(other);
    assert!(second.wait().unwrap().success());
    assert_eq!(
        read(out.path().join("report.previous.json")),
        "the other's last"
    );
    assert_contains(
        &read(out.path().join("report.json")),
        r#""outcome": "pass""#,
    );
}

#[test]
fn a_full_disk_is_named_at_once_and_keeps_the_earlier_report() {
    let said = on_a_small_disk(&format!(
        "mkdir nicbench-out; echo earlier >nicbench-out/report.json; fill
        nicbench run {SMALL}; status=$?; cat nicbench-out/*.json; exit $status"
    ));
    assert_eq!(said.stdout, "earlier\n");
    said.fails(125, "No space left on device (os error 28); make room");
}

#[test]
fn a_disk_that_fills_during_a_run_spoils_the_pass_but_no_file() {
    // The room is enough for a start, and not for all of the files.
    let said = on_a_small_disk(&format!(
        "head -c 20K /dev/zero >room; fill; rm room
        nicbench run {SMALL} >/dev/null; status=$?
        find nicbench-out -name '.*' -o -type f -empty; exit $status"
    ));
    assert_eq!(said.stdout, "");
    said.fails(125, "cannot write nicbench-out/report.html: No space left");
}

#[test]
fn a_baseline_that_finds_no_room_leaves_the_old_one() {
    let save = format!("nicbench baseline '{ROOT}/{REPORT}'");
    let said = on_a_small_disk(&format!(
        "{save} >/dev/null; cp nicbench-baseline.json old; fill
        {save}; status=$?; cmp old nicbench-baseline.json && exit $status"
    ));
    said.fails(125, "cannot write nicbench-baseline.json: No space left");
}

#[test]
fn what_a_full_disk_cut_short_works_once_there_is_room() {
    let said = on_a_small_disk(
        "fill; nicbench new demo; echo $?; rm filler; nicbench new demo >/dev/null
        rm -r demo/.nicbench demo/src; fill; nicbench build demo; echo $?; rm filler
        nicbench build demo; test -s demo/.nicbench/kpi/src/lib.rs",
    );
    assert_eq!(said.stderr.matches("No space left").count(), 2);
    assert_eq!(said.ok(), "125\n125\n");
}

#[rstest]
#[case::whole("nicbench-out")]
#[case::only_the_logs("nicbench-out/logs")]
fn a_read_only_folder_is_named_before_anything_runs(#[case] folder: &str) {
    let said = on_a_small_disk(&format!(
        "mkdir -p nicbench-out/logs; echo earlier >nicbench-out/report.json
        mount --bind -o ro {folder} {folder}
        nicbench run {SMALL}; status=$?; cat nicbench-out/*.json; exit $status"
    ));
    assert_eq!(said.stdout, "earlier\n");
    said.fails(
        2,
        &format!("cannot write to {folder}: Read-only file system"),
    );
}

/// Each with its usual status.
const PRINTING: [(&str, i32); 14] = [
    ("list", 0),
    ("explain dma", 0),
    ("completions bash", 0),
    ("devices --json", 0),
    (
        "diff tests/run/baseline-format-1.json tests/run/report-format-1.json",
        0,
    ),
    ("locks --list tests/fixtures/version-1.locks", 1),
    ("ifconfig", 0),
    ("sysctl -a", 0),
    ("vmstat", 0),
    ("slog2info", 0),
    ("slog2info -w", 0),
    ("ktrdump", 0),
    ("inject", 0),
    ("mount", 0),
];

#[test]
fn a_closed_pipe_changes_no_status_and_lost_output_is_an_error() {
    let sandbox = Sandbox::with("stack-diag -m pci -d em");
    for (words, status) in PRINTING {
        let (_, closed) = pipe().unwrap();
        let mut command = sandbox.command(&format!("-v {words}"));
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap().code(), Some(status), "{words}");

        let full = File::create("/dev/full").unwrap();
        let said = Said::by(sandbox.command(words).stdout(full));
        said.fails(if status == 0 { 125 } else { status }, "No space left");
    }
}

#[test]
fn a_verbose_run_outlives_its_reader() {
    let ((_, closed), mut command) = (pipe().unwrap(), nicbench(&format!("run -v {SMALL}")));
    assert_eq!(Ran::new(command.stderr(closed)).exits(0).results().len(), 1);
}

#[test]
fn a_report_of_too_many_results_is_refused() {
    let out = run(SMALL).exits(0).out;
    let results = ["{}"; 50_001].join(",");
    fs::write(
        out.path().join("report.json"),
        format!(r#"{{"results":[{results}]}}"#),
    )
    .unwrap();
    Said::by(nicbench("baseline").arg(out.path()))
        .fails(2, "50001 results, and the limit is 50000");
}
