//! `nicbench perf`. Only virtual time is judged here: speed is for `ci/bench`.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::live_support::Said;
use crate::support::{Ran, assert_contains, checks, list, modules, nicbench, read, text, twisted};

const BRIEFLY: &str = "--time 10ms --probes 20";

fn perf(words: &str) -> Ran {
    Ran::new(&mut nicbench(&format!("perf {BRIEFLY} {words}")))
}

fn figures(result: &Value) -> &[Value] {
    list(&result["perf"]["figures"])
}

#[rstest]
#[case("em --on model:82574", 2)]
#[case("ixgbe --on model", 4)]
fn each_case_has_a_figure_in_each_output(#[case] subject: &str, #[case] queues: u32) {
    let ran = perf(&format!(
        "{subject} --scenario * --size 60,9014 --queues 1,{queues} --deny-skips"
    ))
    .exits(0);
    let scenarios = Vec::from_iter(ran.results().iter().map(|it| text(&it["scenario"])));
    assert_eq!(
        scenarios,
        ["perf/tx", "perf/rx", "perf/forward", "perf/latency"]
    );
    for result in ran.results() {
        assert_eq!(
            (text(&result["build"]), figures(result).len()),
            ("standard", 8)
        );
        for figure in figures(result).iter().filter(|it| it["rate"].is_object()) {
            let rate = &figure["rate"];
            assert_contains(&ran.stdout, &rate["frames_per_second"].to_string());
            assert_contains(
                &ran.file("report.html"),
                &format!("<td>{}</td>", rate["frames_per_second"]),
            );
            assert!(
                figure["mode"] == "interrupt" || rate["interrupts_per_million"] == 0,
                "{figure}"
            );
        }
    }
    let received = figures(&ran.results()[1]).iter();
    let interrupted = received.filter(|it| it["rate"]["interrupts_per_million"] != 0);
    assert_eq!(interrupted.count(), 4);
    assert_contains(&(ran.stdout.clone() + &ran.stderr), "come from an emulator");
    assert!(!ran.stdout.contains("the diag build checks every frame"));
}

#[test]
fn latency_grows_with_the_frame_and_with_interrupts() {
    let ran = perf("em --on model:82574 --scenario latency").exits(0);
    let medians = figures(&ran.results()[0])
        .iter()
        .map(|it| it["latency"]["p50"].as_u64().unwrap());
    let [short_polled, short_interrupted, long_polled, _] = Vec::from_iter(medians)[..] else {
        panic!("there are not four cases");
    };
    // At a gigabit, each further byte takes 8 ns to send.
    assert!(long_polled >= short_polled + 8 * (1514 - 60));
    assert!(short_polled < short_interrupted);
}

#[test]
fn diag_is_warned_of_and_what_a_driver_lacks_is_skipped() {
    let ran =
        perf("em --on model:82540 --build diag --scenario tx --size 60 --queues 1,2 --mode POLLED")
            .exits(0);
    assert_contains(
        &(ran.stdout.clone() + &ran.stderr),
        "the diag build checks every frame",
    );
    let result = &ran.results()[0];
    assert_eq!(figures(result).len(), 1);
    let skipped =
        json!({"case": "60 bytes, 2 queues, polled", "reason": "the driver has at most 1 queue"});
    assert_eq!(list(&result["skipped_cases"]), [skipped]);
}

#[test]
fn a_slowdown_fails_against_a_baseline_unless_it_is_tolerated() {
    let words = "em --on model:82574 --scenario latency --size 60 --mode polled";
    let old = perf(words).exits(0);
    Said::by(nicbench("baseline .").current_dir(&old.out)).ok();
    let file = old.out.path().join("nicbench-baseline.json");
    let against = |more: &str| perf(&format!("{words} --baseline {} {more}", file.display()));
    against("--tolerance 0").exits(0);

    let median = &figures(&old.results()[0])[0]["latency"]["p50"];
    let halved = format!("\"p50\":{}", median.as_u64().unwrap() / 2);
    fs::write(
        &file,
        read(&file).replace(&format!("\"p50\":{median}"), &halved),
    )
    .unwrap();
    let slower = against("").exits(1);
    assert_eq!(checks(&slower.results()[0]), ["regression/speed"]);
    assert_contains(
        &slower.stdout,
        "100% worse than in the baseline at 60 bytes, 1 queue, polled",
    );
    assert_contains(&slower.stdout, "reproduce: nicbench perf em");
    against("--tolerance 101").exits(0);
}

#[rstest]
#[case("swapped-buffers", "forward --size 60")]
#[case("first-segment-only", "tx --size 9014")]
#[case("one-buffer-frames", "latency --size 9014")]
fn a_faulty_driver_gets_a_finding_and_no_figure(#[case] twist: &str, #[case] case: &str) {
    let module = modules::twins("twisted").join("devs-twisted.so");
    let setting = twisted::setting(twist);
    let words = format!(
        "{} --on model:82574 {setting} --mode polled --scenario {case}",
        module.display()
    );
    let ran = perf(&words).exits(1);
    let result = &ran.results()[0];
    assert!(checks(result)[0].starts_with("traffic/"), "{result}");
    assert!(result["perf"].is_null());
}

#[rstest]
#[case("--size 59", "60..=16384")]
#[case("--queues 0", "1..=64")]
#[case("--mode fast", "polled, interrupt")]
#[case("--time 5", "with its unit")]
#[case("--scenario cycles", "tx, rx, forward and latency")]
#[case("--watch", "--watch")]
#[case("--cycles 3", "--cycles")]
fn bad_options_are_refused_with_what_would_do(#[case] words: &str, #[case] hint: &str) {
    let out = tempfile::tempdir().unwrap();
    Said::by(nicbench(&format!("perf em --on model {words} --out")).arg(out.path())).fails(2, hint);
}
