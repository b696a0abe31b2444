//! `random` finds faults that need several steps, shrinks them, and saves what `replay` runs.

use std::process::Command;

use rstest::rstest;
use serde_json::Value;

use crate::support::{
    PROGRAM, ROOT, Ran, assert_contains, assert_reproduces, checks, list, nicbench, read, run,
    text, twisted,
};

const ALONE: &str = "--on model:82574 --build standard --scenario random --thorough";

#[test]
fn the_shipped_drivers_pass_and_both_builds_meet_the_same_steps() {
    let ran = run("--on model --scenario random --rounds 3").exits(0);
    assert_eq!(ran.results().len(), 6);
    for result in ran.results() {
        assert_eq!(
            (&result["outcome"], &result["rounds"]),
            (&"pass".into(), &3.into())
        );
        assert_eq!(result["skipped_cases"], Value::Array(Vec::new()));
        for way in ["sent", "received"] {
            assert!(result["frames"][way].as_u64() > Some(50), "{way}");
        }
        let steps = |result| ran.log(result).split("stack 1").next().unwrap().to_owned();
        let mut twins = ran
            .results()
            .iter()
            .filter(|it| it["target"] == result["target"]);
        assert!(twins.all(|twin| steps(twin) == steps(result)));
    }
}

#[test]
fn it_comes_after_the_other_scenarios() {
    let ran = run("em --on model --scenario random --scenario link/media").exits(0);
    let scenarios = Vec::from_iter(ran.results().iter().map(|it| text(&it["scenario"])));
    assert_eq!(scenarios, [["link/media"; 4], ["random"; 4]].concat());
}

/// Runs the command that the run has printed, with more words.
fn replay_as_told(ran: &Ran, words: &str) -> Ran {
    let line = ran
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("replay: nicbench "));
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!(
            "exec \"$0\" \"$@\" {} {words}",
            &line.unwrap()["replay".len()..]
        ),
    ]);
    Ran::new(shell.args([PROGRAM, "replay"]).current_dir(ROOT))
}

#[rstest]
#[case::order("promiscuous-saved-by-suspend", "filter/admitted", &["promiscuous on", "suspend", "resume", "promiscuous off", "check-filters"])]
#[case::values("jumbo-lost-with-a-switch", "traffic/lost", &["mtu 1", "disable "])]
#[case::leak("leaks-on-a-jumbo-resume", "leak/malloc", &["mtu 4", "suspend"])]
#[case::race("filters-race-the-handler", "crash/panic", &[])]
fn a_fault_of_several_steps_is_found_shrunk_and_replayed(
    #[case] twist: &str,
    #[case] check: &str,
    #[case] needed: &[&str],
) {
    let ran = twisted::run(twist, ALONE).exits(1);
    let result = &ran.results()[0];
    assert_eq!(checks(result), [check]);
    let saved = &result["findings"][0]["replay"];
    let steps = Vec::from_iter(list(&saved["steps"]).iter().map(text));
    // A race also needs the steps that set its timing.
    let most = if needed.is_empty() { 16 } else { 8 };
    assert!(steps.len() <= most, "{steps:?}");
    for step in needed {
        assert!(
            steps.iter().any(|it| it.starts_with(step)),
            "{step} is not in {steps:?}"
        );
    }
    let file = ran.out.path().join(text(&saved["file"]));
    assert!(read(&file).ends_with(&format!("\n\n{}\n", steps.join("\n"))));
    assert_contains(&ran.stdout, &steps.join("\n       "));

    let red = replay_as_told(&ran, "").exits(1);
    for key in ["check", "message", "site"] {
        assert_eq!(
            red.results()[0]["findings"][0][key],
            result["findings"][0][key]
        );
    }
    let mended = replay_as_told(&ran, &twisted::setting("none")).exits(0);
    assert_eq!(mended.verdicts(), ["twisted standard model:82574 pass"]);
    let clean = Ran::new(nicbench("replay --driver em --build both").arg(ran.out.path())).exits(0);
    assert_eq!(clean.results().len(), 2);
}

#[test]
fn a_finding_is_reproduced_with_its_steps_and_outlasts_a_merge() {
    let ran = twisted::run("leaks-on-a-jumbo-resume", ALONE).exits(1);
    let finding = &ran.results()[0]["findings"][0];
    assert_eq!(
        finding["site"],
        twisted::line_marked("// leak: ", "jumbo resume")
    );
    assert_reproduces(&ran.results()[0]);

    let merged = Ran::new(nicbench("merge").arg(ran.out.path())).exits(1);
    let file = text(&finding["replay"]["file"]);
    assert_eq!(
        read(merged.out.path().join(file)),
        read(ran.out.path().join(file))
    );
}
