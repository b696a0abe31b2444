//! `junit.xml`, `report.html`, and what GitHub Actions gets.

use std::fs;
use std::path::Path;
use std::process::Command;

use quick_junit::TestCaseStatus;
use rstest::rstest;
use tempfile::{NamedTempFile, TempDir};

use crate::support::{ROOT, Ran, assert_contains, faulty, list, nicbench, read, run};

const SMALL: &str = "--on model:82574 --build diag --cycles 2";

pub fn junit(ran: &Ran) -> quick_junit::Report {
    quick_junit::Report::deserialize_from_str(&ran.file("junit.xml")).unwrap()
}

/// Runs a command as a step would, and gives what it added to the step's summary.
pub fn on_github(command: &mut Command) -> (Ran, String) {
    let summary = NamedTempFile::new().unwrap();
    fs::write(&summary, "earlier\n").unwrap();
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", ROOT);
    let ran = Ran::new(command.env("GITHUB_STEP_SUMMARY", summary.path()));
    (
        ran,
        read(&summary).strip_prefix("earlier\n").unwrap().into(),
    )
}

#[test]
fn a_finding_has_its_line_in_each_form() {
    let words = format!("em {SMALL} --scenario cycles --scenario offload/tso");
    let (ran, summary) = on_github(&mut faulty::command("leak-malloc", &words));
    let site = faulty::site("leak-malloc");

    let xml = junit(&ran);
    assert_eq!((xml.test_suites.len(), xml.errors), (2, 0));
    let cycles = &xml.test_suites[0].test_cases[0];
    let TestCaseStatus::NonSuccess { message, .. } = &cycles.status else {
        panic!("{cycles:?}");
    };
    assert_contains(message.as_ref().unwrap(), &format!("leak/malloc at {site}"));
    assert_eq!(xml.test_suites[1].failures, 0);

    let (file, line) = site.split_once(':').unwrap();
    let annotations = Vec::from_iter(ran.stdout.lines().filter(|it| it.starts_with("::")));
    let [annotation] = annotations[..] else {
        panic!("{annotations:?}");
    };
    assert_contains(
        annotation,
        &format!("::error file={file},line={line},title="),
    );
    assert_contains(&summary, "## nicbench: 1 finding\n");
    assert_contains(&summary, &site);

    let page = ran.file("report.html");
    let marked = page
        .split(&format!("\"marked\" data-line=\"{line}\">"))
        .nth(1);
    assert!(
        marked
            .unwrap()
            .trim_start()
            .starts_with("forget(black_box(Vec::&lt;u8&gt;")
    );
    assert_contains(&page, " bytes held, 3000 left behind");
    assert_contains(&page, "<code>em0 control</code>");
    for outside in ["<script", "src=", "<link", "url(", "://"] {
        assert!(!page.contains(outside), "{outside}");
    }
}

#[test]
fn an_annotation_names_its_file_from_the_top_of_the_repository() {
    let mut command = faulty::command("leak-malloc", SMALL);
    let (ran, _) = on_github(command.current_dir(Path::new(ROOT).join(faulty::FOLDER)));
    assert_contains(&ran.stdout, "--> src/leaks.rs:");
    assert_contains(&ran.stdout, "::error file=tests/faulty/src/leaks.rs,");
}

#[test]
fn locks_are_timed_and_a_long_run_keeps_its_first_and_last_cycles() {
    let ran = run("em --on model:82574 --build diag --cycles 33").exits(0);
    let result = &ran.results()[0];
    let cycles = list(&result["memory"]["by_cycle"]).iter();
    let numbers = Vec::from_iter(cycles.flat_map(|it| it["cycle"].as_u64()));
    assert_eq!(numbers, Vec::from_iter((1..=16).chain(18..=33)));
    let [holds, held, longest] = ["holds", "held", "longest"]
        .map(|key| result["locks"]["em0 control"][key].as_u64().unwrap());
    assert!(holds >= 8 && (held / holds..held).contains(&longest));
    assert!(!ran.stdout.contains("::"), "this is not GitHub");
}

#[rstest]
#[case("em --on model:82599", 125, "all was skipped")]
#[case(
    "em --on model:82540 --scenario filter/rss-hash --scenario cycles --deny-skips",
    125,
    "--deny-skips"
)]
#[case("em --on model:82574 --set no.such=1", 2, "no.such")]
fn a_run_that_is_no_pass_is_green_nowhere(
    #[case] words: &str,
    #[case] status: i32,
    #[case] why: &str,
) {
    let (ran, summary) = on_github(&mut nicbench(&format!(
        "run --build diag --cycles 1 {words}"
    )));
    let ran = ran.exits(status);
    assert_eq!(junit(&ran).errors, 1);
    for name in ["junit.xml", "report.html"] {
        assert_contains(&ran.file(name), why);
    }
    assert_contains(&ran.stdout, "::error title=nicbench%3A could not judge::");
    assert_contains(&summary, "## nicbench: could not be judged");
}

#[test]
fn a_merge_and_a_soak_write_each_form() {
    let soak = faulty::run("leak-malloc", &format!("{SMALL} --rounds 2")).exits(1);
    // The excerpt travels in the report.
    let merged = Ran::new(nicbench("merge").arg(soak.out.path()).current_dir("/")).exits(1);
    for ran in [&soak, &merged] {
        assert_eq!(junit(ran).failures, 1);
        assert_contains(&ran.file("report.html"), "2 of 2 rounds failed");
        assert_contains(&ran.file("report.html"), "with_capacity(1000)");
    }
}

#[test]
fn a_run_that_cannot_build_leaves_no_earlier_verdict() {
    let first = run(&format!("em {SMALL}")).exits(0);
    let broken = TempDir::new().unwrap();
    fs::write(broken.path().join("Cargo.toml"), "[").unwrap();
    let second =
        Ran::into_folder(nicbench("run --on model").arg(broken.path()), first.out).exits(125);
    let names = fs::read_dir(&second.out).unwrap();
    let mut names = Vec::from_iter(names.map(|it| it.unwrap().file_name()));
    names.sort();
    assert_eq!(
        names,
        ["logs", "report.previous.html", "report.previous.json"]
    );
}

#[test]
fn a_scenario_gives_each_reason_for_its_skip_once() {
    let ran = faulty::run(
        "none",
        "--on model:82540 --build standard --scenario offload --scenario filter",
    );
    let reasons = ran.results().iter().filter_map(|it| it["reason"].as_str());
    let mut joined = 0;
    for parts in reasons.map(|it| Vec::from_iter(it.split("; "))) {
        assert_eq!(
            std::collections::BTreeSet::from_iter(&parts).len(),
            parts.len()
        );
        joined += usize::from(parts.len() > 1);
    }
    assert!(joined > 0);
}
