//! Failed calls, dry pools, and the rules on locks and lifetimes that need a driver at work.

use rstest::rstest;
use serde_json::Value;

use crate::support::{assert_contains, checks, list, run, text, twisted};

const SCENARIOS: &str = "--scenario fault/attach --scenario fault/up --scenario fault/reconfigure \
    --scenario fault/refill --scenario fault/transmit --scenario fault/pool --scenario fault/held-up";

fn assert_cites(finding: &Value, mark: &str, name: &str) {
    let (line, places) = (twisted::line_marked(mark, name), list(&finding["places"]));
    assert!(places.iter().any(|it| it["site"] == line), "{finding}");
}

#[test]
fn the_shipped_drivers_pass_and_each_sweep_fails_something() {
    let ran = run(&format!("--on model --build diag {SCENARIOS}")).exits(0);
    for result in ran.results() {
        assert_eq!(result["outcome"], "pass");
        assert!(list(&result["skipped_cases"]).is_empty());
        let points = match text(&result["scenario"]) {
            "fault/attach" => "malloc bar thread dma_tag dma_map dma_ring sysctl interrupts",
            "fault/up" | "fault/reconfigure" => "mbuf_cluster dma_load",
            "fault/refill" => "mbuf mbuf_cluster dma_load",
            "fault/transmit" => "dma_load",
            _ => "",
        };
        let log = ran.log(result);
        let lists = log
            .lines()
            .filter_map(|it| it.strip_prefix("failed in turn:"));
        let failed = Vec::from_iter(lists.flat_map(str::split_whitespace));
        for point in points.split_whitespace() {
            assert!(failed.contains(&point), "{point} is not among {failed:?}");
        }
    }
}

#[rstest]
#[case("failure-ignored", "up", "fault/unreported", "ignored")]
#[case("failure-leaks", "up", "leak/malloc", "leaked")]
#[case("failure-panics", "up", "crash/panic", "unwrapped")]
#[case("failure-sticks", "up", "fault/retry", "")]
#[case("failure-sticks", "reconfigure", "fault/setting-lost", "")]
fn a_failure_that_is_handled_badly_is_found_with_its_call(
    #[case] twist: &str,
    #[case] scenario: &str,
    #[case] check: &str,
    #[case] site: &str,
) {
    let finding = twisted::assert_caught(twist, &format!("fault/{scenario}"), check, "");
    assert_contains(
        &finding["notes"].to_string(),
        "a malloc call fails with ENOMEM",
    );
    if !site.is_empty() {
        assert_eq!(finding["site"], twisted::line_marked("// failure: ", site));
    }
    if check == "leak/malloc" {
        assert_cites(&finding, "// failure: ", "second");
    }
}

#[test]
fn a_failure_that_is_worked_around_passes_and_a_drivers_own_point_is_swept() {
    let words = "--on model:82574 --build diag --scenario fault/up --thorough";
    let ran = twisted::run("failure-worked-around", words).exits(0);
    assert_contains(
        &ran.log(&ran.results()[0]),
        "failed in turn: sysctl twisted_cache",
    );
}

#[test]
fn a_ring_that_stays_dry_is_found() {
    twisted::assert_caught("dry-ring-sticks", "fault/pool", "fault/no-recovery", "");
}

#[test]
fn a_fail_point_is_set_for_a_run() {
    let run_with = |setting: &str| {
        let words = "--on model:82574 --build standard --scenario cycles --cycles 1";
        let words = format!("{words} --set debug.fail_point.{setting}");
        twisted::run("failure-worked-around", &words)
    };
    let ran = run_with("Twisted_Cache=1*RETURN(16)->1*return(-7)").exits(0);
    assert_contains(
        &ran.log(&ran.results()[0]),
        "Err(EBUSY (busy)), then Some(-7)",
    );
    let ran = run_with("dma_ring=1*off->return").exits(1);
    assert_eq!(checks(&ran.results()[0]), ["driver/attach-failed"]);
    assert_contains(&ran.stdout, "'debug.fail_point.dma_ring=1*off->return'");
    for (setting, hint) in [
        ("malloc=1", "followed by % or *"),
        ("task_run=return", "cannot return"),
        ("maloc=return", "debug.fail_point.maloc"),
    ] {
        let ran = run_with(setting).exits(2);
        assert_contains(&format!("{}{}", ran.stdout, ran.stderr), hint);
    }
}

#[rstest]
#[case(
    "callout-reads-for-ever",
    "fault/held-up",
    "lifetime/after-suspend",
    "read"
)]
#[case(
    "callout-reads-for-ever",
    "traffic/two-ports",
    "lifetime/after-detach",
    "read"
)]
#[case(
    "callout-receives-for-ever",
    "fault/held-up",
    "lifetime/after-stop",
    "input"
)]
#[case("spins-under-lock", "cycles --cycles 1", "lock/long-spin", "spin")]
fn diag_finds_work_at_the_wrong_time(
    #[case] twist: &str,
    #[case] scenario: &str,
    #[case] check: &str,
    #[case] site: &str,
) {
    let words = format!("--on model:82574 --build diag --scenario {scenario}");
    let ran = twisted::run(twist, &words).exits(1);
    let finding = &ran.results()[0]["findings"][0];
    assert_eq!(finding["check"], check);
    assert_eq!(finding["site"], twisted::line_marked("// lifetime: ", site));
}
