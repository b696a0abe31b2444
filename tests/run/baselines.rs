//! `--baseline`, `nicbench baseline` and `nicbench diff`.

use std::fs;
use std::path::{Path, PathBuf};

use rstest::rstest;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::live_support::Said;
use crate::reports::{junit, on_github};
use crate::support::{
    ROOT, Ran, assert_contains, assert_reproduces, checks, faulty, list, nicbench, read, text,
};

const SMALL: &str = "--on model:82574 --build standard --cycles 2";

/// Saves a run's baseline in its output folder.
fn save(ran: &Ran) -> PathBuf {
    let mut command = nicbench("baseline .");
    Said::by(command.current_dir(&ran.out)).ok();
    ran.out.path().join("nicbench-baseline.json")
}

/// The same, changed.
fn save_edited(ran: &Ran, edit: impl FnOnce(&mut Value)) -> PathBuf {
    let file = save(ran);
    let mut baseline = read(&file).parse().unwrap();
    edit(&mut baseline);
    fs::write(&file, baseline.to_string()).unwrap();
    file
}

fn run(fault: &str, words: &str, baseline: &Path) -> Ran {
    Ran::new(
        faulty::command(fault, words)
            .arg("--baseline")
            .arg(baseline),
    )
}

fn diff(old: &Path, new: &Path) -> Said {
    Said::by(nicbench("diff").args([old, new]))
}

#[test]
fn only_a_new_finding_fails_and_diff_agrees() {
    let old = faulty::run("leak-malloc", SMALL).exits(1);
    let file = save(&old);
    for baseline in [&file, old.out.path(), &old.out.path().join("report.json")] {
        let same = run("leak-malloc", &format!("{SMALL} --fail-fast"), baseline).exits(0);
        assert_eq!(same.results()[0]["known"], old.results()[0]["findings"]);
        assert_contains(&same.stdout, "known[leak/malloc]");
        assert_eq!((junit(&same).failures, junit(&same).errors), (0, 0));
        // What was known in a run is known in its baseline.
        assert_eq!(read(save(&same)), read(&file));
    }
    let other = run("leak-static", SMALL, &file).exits(1);
    assert_eq!(checks(&other.results()[0]), ["leak/malloc"]);
    let said = diff(&file, other.out.path());
    assert_eq!(said.status, Some(1));
    assert_contains(&other.stdout, &said.stdout);
    diff(other.out.path(), other.out.path()).ok();

    let mended = run("none", SMALL, &file).exits(0);
    assert_contains(&mended.stdout, "has leak/malloc at src/leaks.rs");
    assert_contains(&mended.stdout, "which is gone");
}

#[test]
fn a_baseline_survives_moved_lines_in_another_checkout() {
    let old = faulty::run("leak-malloc", SMALL).exits(1);
    let (from, to) = (
        Path::new(ROOT).join(faulty::FOLDER),
        TempDir::new().unwrap(),
    );
    fs::create_dir(to.path().join("src")).unwrap();
    for entry in fs::read_dir(from.join("src")).unwrap().map(Result::unwrap) {
        let moved = format!("\n\n\n{}", read(entry.path())).replace("    ", "\t");
        fs::write(to.path().join("src").join(entry.file_name()), moved).unwrap();
    }
    let manifest = read(from.join("Cargo.toml")).replace("../..", ROOT);
    fs::write(
        to.path().join("Cargo.toml"),
        manifest.replace("\"faulty\"", "\"moved\""),
    )
    .unwrap();
    fs::copy(
        Path::new(ROOT).join("Cargo.lock"),
        to.path().join("Cargo.lock"),
    )
    .unwrap();

    let mut command = nicbench(&format!(
        "run {SMALL} --set {}",
        faulty::setting("leak-malloc")
    ));
    // The registry's crates are built there already.
    command.env(
        "CARGO_TARGET_DIR",
        Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap(),
    );
    let new = Ran::new(command.arg(to.path()).arg("--baseline").arg(save(&old))).exits(0);
    let line = |finding: &Value| {
        text(&finding["site"])
            .rsplit(':')
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    assert_eq!(
        line(&new.results()[0]["known"][0]),
        line(&old.results()[0]["findings"][0]) + 3
    );
}

#[rstest]
#[case("panic")]
#[case("lose-frame")]
fn a_known_finding_that_ends_a_scenario_does_not_hide_that(#[case] fault: &str) {
    let old = faulty::run(fault, SMALL).exits(1);
    let mut command = faulty::command(fault, SMALL);
    let (ran, summary) = on_github(command.arg("--baseline").arg(save(&old)));
    let ran = ran.exits(0);
    assert_eq!(ran.results()[0]["outcome"], "skip");
    assert_contains(&ran.file("junit.xml"), "the rest went unjudged");
    for output in [&ran.stdout, &summary, &ran.file("report.html")] {
        assert_contains(output, "a known finding ended 1 of 1 scenario early");
    }
    assert_contains(
        &ran.stdout,
        "::warning title=nicbench%3A not all was judged",
    );
    run(fault, &format!("{SMALL} --deny-skips"), &save(&old)).exits(125);

    let was_whole = save_edited(&old, |it| it["results"][0]["ended_early"] = false.into());
    assert_eq!(
        checks(&run(fault, SMALL, &was_whole).exits(1).results()[0]),
        ["regression/skip"]
    );
}

#[test]
fn a_known_finding_is_new_where_the_baseline_saw_none() {
    let old = faulty::run("leak-malloc", SMALL).exits(1);
    let both = SMALL.replace("model:82574", "model");
    let wider = run("leak-malloc", &both, &save(&old)).exits(0);
    assert_contains(&wider.stdout, "lacks 1 result of this run");
    let clean_on_one = save_edited(&wider, |it| {
        (it["results"][0]["findings"], it["results"][0]["outcome"]) = (json!([]), "pass".into());
    });
    assert_eq!(
        run("leak-malloc", &both, &clean_on_one).verdicts(),
        [
            "faulty standard model:82540 fail",
            "faulty standard model:82574 pass"
        ]
    );
}

#[test]
fn more_memory_for_a_mount_fails_and_less_does_not() {
    let rings = |slots: u32| format!("{SMALL} --set dev.faulty.0.iflib.override_ntxds={slots}");
    let old = faulty::run("none", &rings(256)).exits(0);
    let file = save(&old);
    run("none", &rings(64), &file).exits(0);
    let more = run("none", &rings(512), &file).exits(1);
    assert_eq!(checks(&more.results()[0]), ["regression/memory"]);
    assert_contains(&more.stdout, "ring grew from 8192 to 12288 bytes");
    assert_reproduces(&more.results()[0]);
    assert_eq!(diff(&file, more.out.path()).status, Some(1));
    run(
        "none",
        &format!("{} --allow regression/memory=meant", rings(512)),
        &file,
    )
    .exits(0);
    // It is accepted by saving the run that failed.
    run("none", &rings(512), &save(&more)).exits(0);
}

#[test]
fn a_known_leak_must_not_grow() {
    let old = faulty::run("leak-malloc", SMALL).exits(1);
    let file = save_edited(&old, |it| {
        it["results"][0]["unmounted"]["faulty"] = 2999.into()
    });
    let ran = run("leak-malloc", SMALL, &file).exits(1);
    assert_contains(&ran.stdout, "an unmount leaves behind 1 byte more");
}

#[test]
fn a_pass_that_became_a_skip_fails() {
    let words = "--on model:82574 --build standard --scenario offload/tso";
    let em = Ran::new(&mut nicbench(&format!("run em {words}"))).exits(0);
    // The same driver, once it has lost its offloads.
    let file = save_edited(&em, |it| it["results"][0]["driver"] = "faulty".into());
    let ran = run("none", words, &file).exits(1);
    assert_eq!(checks(&ran.results()[0]), ["regression/skip"]);
    assert_contains(&ran.stdout, "is now skipped: the driver does not declare");
    assert!(!ran.stdout.contains("ERROR"));
}

#[test]
fn a_known_leak_neither_makes_a_skip_a_pass_nor_hides_a_new_one() {
    let words = format!("{SMALL} --scenario cycles --scenario offload/tso");
    let old = faulty::run("leak-malloc", &words).exits(1);
    let same = run("leak-malloc", &words, &save(&old)).exits(0);
    assert_eq!(same.results()[1]["outcome"], "skip");
    assert_contains(text(&same.results()[1]["reason"]), "does not declare");

    let had_tso = save_edited(&old, |it| it["results"][1]["outcome"] = "fail".into());
    let ran = run("leak-malloc", &words, &had_tso).exits(1);
    assert_eq!(checks(&ran.results()[1]), ["regression/skip"]);
    assert_contains(
        &run("leak-malloc", &format!("{SMALL} --set no.such=1"), &had_tso)
            .exits(2)
            .stderr,
        "no.such",
    );
}

#[test]
fn a_known_finding_that_ends_another_case_is_new() {
    let words = "--on model:82574 --build standard --scenario offload/rx-checksum";
    let old = faulty::run("wrong-verdict", words).exits(1);
    assert!(old.results()[0]["ended_in"].is_string());
    run("wrong-verdict", words, &save(&old)).exits(0);
    let later = save_edited(&old, |it| {
        it["results"][0]["ended_in"] = "a later case".into()
    });
    run("wrong-verdict", words, &later).exits(1);
}

#[test]
fn a_target_that_a_driver_has_dropped_fails_unless_the_run_leaves_it_out() {
    let old = faulty::run("none", SMALL).exits(0);
    let file = save_edited(&old, |it| it["results"][0]["target"] = "model:82599".into());
    run("none", SMALL, &file).exits(0);
    let ran = run("none", &SMALL.replace("model:82574", "model"), &file).exits(1);
    assert_contains(&ran.stdout, "no longer lists the PCI id of model:82599");
}

#[test]
fn a_soak_and_a_merge_keep_what_is_known() {
    let words = "--on model:82574 --cycles 1";
    let old = faulty::run("leak-malloc", words).exits(1);
    let share = |index| {
        run(
            "leak-malloc",
            &format!("{words} --rounds 2 --partition {index}/2"),
            old.out.path(),
        )
    };
    let parts = [1, 2].map(|index| share(index).exits(0));
    let merged = Ran::new(nicbench("merge").args(parts.iter().map(|it| it.out.path()))).exits(0);
    for result in merged.results() {
        assert_eq!(
            (&result["rounds"], list(&result["known"]).len()),
            (&json!(2), 1)
        );
    }
    Said::by(nicbench("baseline .").current_dir(&parts[0].out)).fails(2, "it is one partition");
}

#[test]
fn a_baseline_is_made_only_of_a_whole_run_and_replaces_nothing_else() {
    let cut = faulty::run("leak-malloc", "--on model --cycles 1 --jobs 1 --fail-fast");
    Said::by(nicbench("baseline .").current_dir(&cut.out)).fails(2, "cut short");
    let whole = faulty::run("none", SMALL);
    let mut command = nicbench("baseline . --out report.json");
    Said::by(command.current_dir(&whole.out)).fails(2, "is no baseline");
}

#[rstest]
#[case::as_stored(str::to_owned, 0, "")]
#[case::saved_on_windows(|json: &str| format!("\u{feff}{}", json.replace('\n', "\r\n")), 0, "")]
#[case::cut(|json: &str| json[..99].into(), 2, "nor any whole JSON")]
#[case::damaged(|json: &str| json.replace("\"seed\"", "\"seeds\""), 2, "missing field `seed`")]
#[case::later(|json: &str| json.replace("\"format\":1", "\"format\":2").replace("\"format\": 1", "\"format\": 2"), 2, "of format 2")]
fn a_stored_baseline_or_report_is_read_whole_or_refused(
    #[values(include_str!("baseline-format-1.json"), include_str!("report-format-1.json"))] stored: &str,
    #[case] save: fn(&str) -> String,
    #[case] status: i32,
    #[case] message: &str,
) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("stored.json");
    fs::write(&file, save(stored)).unwrap();
    let said = diff(&file, Path::new("tests/run/report-format-1.json"));
    match status {
        0 => assert_contains(&said.ok(), "known[leak/lro]"),
        _ => {
            assert_contains(&said.stderr, "stored.json");
            said.fails(status, message);
            assert_contains(&run("none", SMALL, &file).exits(2).stderr, message);
        }
    }
}
