//! `--allow` and `nicbench explain`.

use rstest::rstest;

use crate::support::{Ran, assert_contains, checks, faulty, list, nicbench, text};

fn run(fault: &str, allowance: &str) -> Ran {
    let mut command = faulty::command(fault, "--on model:82574 --build standard --cycles 2");
    Ran::new(command.args(["--allow", allowance]))
}

#[rstest]
fn an_allowed_finding_is_shown_with_its_reason_and_fails_nothing(
    #[values("leak/malloc=", "LEAK/Malloc : ", "leak=", "*/malloc=")] check: &str,
) {
    let ran = run("leak-malloc", &format!("{check}known: a=b \x1b[2J")).exits(0);
    let result = &ran.results()[0];
    let [allowed] = list(&result["allowed"]) else {
        panic!("{result}");
    };
    assert_eq!(result["outcome"], "pass");
    assert_eq!(allowed["reason"], "known: a=b \x1b[2J");
    assert_eq!(text(&allowed["site"]), faulty::site("leak-malloc"));
    assert_contains(text(&allowed["reproduce"]), "--allow");
    assert_contains(&ran.stdout, "allowed[leak/malloc]");
    assert_contains(&ran.stdout, "allowed: known: a=b \\u{1b}[2J");
}

#[test]
fn it_excuses_no_other_check_and_says_that_it_was_not_needed() {
    let ran = run("leak-malloc", "leak/lock=known").exits(1);
    assert_eq!(checks(&ran.results()[0]), ["leak/malloc"]);
    assert_contains(&ran.stdout, "--allow leak/lock excused nothing");
}

#[rstest]
#[case("panic", "crash/panic")]
#[case("lose-frame", "traffic/lost")]
fn a_scenario_that_an_allowed_finding_ends_is_no_pass(#[case] fault: &str, #[case] check: &str) {
    let ran = run(fault, &format!("{check}=known")).exits(125);
    assert_eq!(ran.results()[0]["outcome"], "skip");
    assert_contains(text(&ran.results()[0]["reason"]), check);
}

#[rstest]
#[case("leak/malloc", "say why")]
#[case("leak/malloc= ", "say why")]
#[case("leak/maloc=known", "did you mean leak/malloc?")]
#[case(&format!("leak={}", "x".repeat(1001)), "1000 characters")]
fn a_bad_allowance_is_refused(#[case] allowance: &str, #[case] told: &str) {
    assert_contains(&run("none", allowance).exits(2).stderr, told);
}

fn explain(words: &str) -> (Option<i32>, String) {
    let output = nicbench(&format!("explain {words}")).output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    (output.status.code(), String::from_utf8(printed).unwrap())
}

#[rstest]
fn a_check_is_explained(#[values("leak/lro", "LEAK/LRO", "error[leak/lro]:")] typed: &str) {
    let (status, printed) = explain(typed);
    assert_eq!(status, Some(0));
    let heads = printed.lines().filter(|line| !line.starts_with("   "));
    let heads = Vec::from_iter(heads.flat_map(|line| line.split_whitespace().next()));
    assert_eq!(heads, ["leak/lro", "Rule", "Source", "Fix"]);
}

#[test]
fn checks_are_listed_and_an_unknown_one_is_refused() {
    assert_contains(&explain("").1, "\ntraffic/lost ");
    assert!(explain("stats").1.matches("Fix").count() > 1);
    assert_eq!(explain("no/such").0, Some(2));
}
