//! The driver in `tests/twisted`.

#[path = "../twisted/src/number.rs"]
mod number;

use serde_json::Value;

use super::{Ran, checks, modules, nicbench};

/// Runs `nicbench run devs-twisted.so WORDS` with a twist.
pub fn run(twist: &str, words: &str) -> Ran {
    let mut command = nicbench("run");
    // One build alone is run from the very file that is named.
    let file = match words.contains("--build diag") {
        true => "devs-twisted-diag.so",
        false => "devs-twisted.so",
    };
    command.arg(modules::twins("twisted").join(file));
    command.args([
        "--set",
        &format!("hw.twisted.twist={}", number::number(twist)),
    ]);
    Ran::new(command.args(words.split_whitespace()))
}

/// The option that chooses a twist.
pub fn setting(twist: &str) -> String {
    format!("--set hw.twisted.twist={}", number::number(twist))
}

/// The standard twin with a twist, as `nicbench stack -d` takes it.
pub fn for_a_live_stack(twist: &str) -> String {
    let module = modules::twins("twisted").join("devs-twisted.so");
    format!("{},twist={}", module.display(), number::number(twist))
}

/// Twists that the monitor sees before any symptom: each with a scenario, and the monitor's check.
pub const SEEN_BY_THE_MONITOR: [[&str; 3]; 8] = [
    [
        "high-water-at-the-brim",
        "link/pause-lossless",
        "chip/bad-value",
    ],
    ["renegotiates", "link/flaps", "chip/semaphore-missing"],
    ["always-sends-pause", "link/pause", "chip/bad-value"],
    ["context-outlives-reset", "offload/contexts", "ring/context"],
    ["tso-counts-its-headers", "offload/tso", "ring/context"],
    ["tail-is-ring-size", "traffic/full-rings", "ring/tail-range"],
    ["index-mask", "traffic/rings", "ring/descriptor"],
    ["16-bit-ring-length", "traffic/rings", "ring/geometry"],
];

/// Expects a scenario to catch a twist in both builds on the 82574, with this as its one finding.
/// That must cite the driver's `method`, unless that is empty. Gives the standard build's finding.
pub fn assert_caught(twist: &str, scenario: &str, check: &str, method: &str) -> Value {
    let mut words = format!("--on model:82574 --scenario {scenario}");
    // The scenario must also catch it on a chip that has no monitor.
    for [.., check] in SEEN_BY_THE_MONITOR.iter().filter(|seen| seen[0] == twist) {
        words += &format!(" --allow {check}=planted");
    }
    let ran = run(twist, &words).exits(1);
    assert_eq!(ran.results().len(), 2);
    for result in ran.results() {
        assert_eq!(checks(result), [check]);
        if !method.is_empty() {
            let marked = modules::marked_lines("tests/twisted", "// method: ", method);
            let finding = &result["findings"][0];
            // Diag knows the very line that wrote a descriptor.
            let is_exact = finding["places"][0]["label"] == "the descriptor was written here";
            assert!(
                finding["site"] == marked[0] || is_exact && result["build"] == "diag",
                "{finding}"
            );
        }
    }
    ran.results()[0]["findings"][0].clone()
}

/// The line below the comment that has `name` after `mark`, as a finding cites it.
pub fn line_marked(mark: &str, name: &str) -> String {
    modules::marked_lines("tests/twisted", mark, name).remove(0)
}
