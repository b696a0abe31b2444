//! `nicbench replay`, on files that a person wrote.

use std::fs;

use rstest::rstest;
use tempfile::TempDir;

use crate::support::{Ran, assert_contains, list, nicbench, text};

const FIXTURE: &str = "tests/fixtures/version-1.replay";

/// Replays one file of these lines.
fn replay(lines: &str, words: &str) -> Ran {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("mine.replay");
    fs::write(&file, format!("nicbench replay 1\n{lines}\n")).unwrap();
    Ran::new(nicbench("replay").arg(file).args(words.split_whitespace()))
}

#[test]
fn version_1_is_played_on_what_it_names_with_no_step_left_out() {
    let ran = Ran::new(&mut nicbench(&format!("replay {FIXTURE} --deny-skips"))).exits(0);
    assert_eq!(ran.verdicts(), ["em diag model:82574 pass"]);
    let result = &ran.results()[0];
    assert_eq!(result["scenario"], "replay/version-1");
    assert!(result["frames"]["sent"].as_u64() > Some(100));
}

#[test]
fn options_override_the_file_and_each_seed_is_another_schedule() {
    let words = "--driver ix --on model --build standard";
    let interleaving = |seed| {
        let ran = Ran::new(&mut nicbench(&format!(
            "replay {FIXTURE} {words} --seed {seed}"
        )))
        .exits(0);
        assert_eq!(ran.verdicts(), ["ixgbe standard model:82599 pass"]);
        ran.results()[0]["interleaving"].clone()
    };
    assert_eq!(interleaving(1), interleaving(1));
    assert_ne!(interleaving(1), interleaving(2));
}

#[test]
fn a_folder_is_searched_and_a_file_without_a_head_runs_on_every_model() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("old")).unwrap();
    for (name, head) in [
        ("a.replay", ""),
        ("old/a.REPLAY", "DRIVER EM\nbuild diag"),
        ("notes.txt", "?"),
    ] {
        let lines = format!("nicbench replay 1\n{head}\nmount\nup\nsend 2\n");
        fs::write(folder.path().join(name), lines).unwrap();
    }
    let ran = Ran::new(nicbench("replay").arg(folder.path())).exits(0);
    let scenarios = Vec::from_iter(ran.results().iter().map(|it| text(&it["scenario"])));
    assert_eq!(
        scenarios,
        [&["replay/a"; 6][..], &["replay/a-2"; 2]].concat()
    );
}

#[test]
fn a_step_or_a_tunable_that_does_nothing_is_shown() {
    let lines = "driver em\nbuild diag\ntarget model:82540\nset hw.em.nosuch=1\nsend 1\nmount\ncheck-filters\nrss key";
    let ran = replay(lines, "--deny-skips").exits(125);
    let cases = list(&ran.results()[0]["skipped_cases"]).iter();
    let cases = Vec::from_iter(cases.map(|it| text(&it["case"])));
    assert_eq!(cases, ["send", "check-filters", "rss", "set hw.em.nosuch"]);
    assert_contains(
        &ran.stdout,
        "the step does nothing, because no driver is mounted",
    );
}

#[rstest]
#[case(
    "driver tests/faulty\nmount",
    "if you mean that one, add --driver tests/faulty"
)]
#[case("driver $(true) x\nmount", "add --driver '$(true) x'")]
#[case(
    "target vfio:0000:ff:1f.7\nmount",
    "may be a real card, and a file alone has none touched"
)]
#[case("target lab\nmount", "add --on lab")]
#[case("target auto\nmount", "add --on auto")]
#[case("target model:1\nmount", "there is no such target")]
#[case(
    "mount\n\nsend\u{1b}[2J 1",
    "mine.replay:4: there is no step \"send\\u{1b}[2j\""
)]
fn a_file_that_is_wrong_or_names_what_the_user_did_not_runs_nothing(
    #[case] lines: &str,
    #[case] told: &str,
) {
    let ran = replay(lines, "").exits(2);
    assert_contains(&ran.stderr, told);
    assert!(ran.report.is_null());
}

#[rstest]
#[case("nosuch.replay", "nosuch.replay: there is no such file")]
#[case("docs", "docs holds no *.replay file")]
#[case("Cargo.toml", "Cargo.toml:1: it is not a replay file")]
#[case("/dev/zero", "over the limit of 1 MiB")]
#[case("tests/fixtures --scenario lro", "--scenario")]
fn what_is_no_replay_is_refused(#[case] words: &str, #[case] told: &str) {
    let ran = Ran::new(&mut nicbench(&format!("replay {words}"))).exits(2);
    assert_contains(&ran.stderr, told);
}
