//! `traffic/`, and memory within one mount.

use rstest::rstest;

use crate::support::twisted::{self, assert_caught};
use crate::support::{Ran, assert_contains, checks, list, run, text};

/// Each scenario and case that was skipped, with its target and reason, once for both builds.
pub fn skips(ran: &Ran) -> Vec<String> {
    let mut skips = Vec::new();
    for result in ran.results() {
        let subject = format!("{} {}", text(&result["target"]), text(&result["scenario"]));
        let whole = result["reason"]
            .as_str()
            .map(|reason| format!("{subject}: {reason}"));
        let cases = list(&result["skipped_cases"]).iter();
        skips.extend(
            cases
                .map(|case| {
                    format!(
                        "{subject}:{}: {}",
                        text(&case["case"]),
                        text(&case["reason"])
                    )
                })
                .chain(whole),
        );
    }
    skips.sort();
    skips.dedup();
    skips
}

#[test]
fn the_shipped_drivers_pass() {
    let ran = run("--on model --scenario traffic").exits(0);
    assert_eq!(ran.results().len(), 13 * 3 * 2);
    assert_eq!(
        skips(&ran),
        ["model:82540 traffic/queues: the driver declares only one queue"]
    );
}

#[rstest]
#[case(
    "copy-break",
    "lengths",
    "traffic/corrupt",
    "receive",
    "255 bytes, not 256"
)]
#[case(
    "chain-ends-with-ring",
    "jumbo",
    "traffic/corrupt",
    "receive",
    "each length received: "
)]
#[case("no-room-for-tag", "mtu", "traffic/lost", "receive", "MTU 1501: ")]
#[case(
    "one-buffer-frames",
    "mtu",
    "traffic/oversize",
    "receive",
    "beyond MTU 1500: "
)]
#[case(
    "one-segment-too-many",
    "fragments",
    "traffic/corrupt",
    "encap",
    "each number of fragments: "
)]
#[case(
    "first-segment-only",
    "fragments",
    "ring/short-frame",
    "",
    "whose length is 1, "
)]
#[case(
    "tail-is-ring-size",
    "full-rings",
    "ring/tx-watchdog",
    "",
    "TX queue 0"
)]
#[case(
    "full-is-empty",
    "full-rings",
    "traffic/lost",
    "receive",
    "a full ring in: "
)]
#[case(
    "half-a-frame",
    "full-rings",
    "traffic/overflow",
    "receive",
    "an overflow of jumbo frames: "
)]
#[case(
    "half-a-frame-kept",
    "full-rings",
    "traffic/lost",
    "receive",
    "a restart within a frame: "
)]
#[case(
    "neighbours-length",
    "floods",
    "traffic/corrupt",
    "receive",
    "a frame of a flood"
)]
#[case("stale-index", "floods", "traffic/stalled", "receive", "restarts: ")]
#[case("index-mask", "rings", "dma/iommu-fault", "", "no buffer lent")]
#[case(
    "16-bit-ring-length",
    "rings",
    "traffic/stalled",
    "receive",
    "largest: "
)]
#[case(
    "second-queue-unrouted",
    "queues",
    "traffic/lost",
    "receive",
    "2 queues: "
)]
#[case(
    "32-bit-tx-buffers",
    "lengths",
    "dma/truncated-address",
    "encap",
    "cut to 32 bits"
)]
#[case(
    "40-bit-rx-buffers",
    "high-addresses",
    "dma/truncated-address",
    "refill",
    "cut to 40 bits"
)]
#[case(
    "signed-low-half",
    "high-addresses",
    "dma/truncated-address",
    "refill",
    "upper half"
)]
#[case(
    "one-upper-half",
    "high-addresses",
    "dma/truncated-address",
    "",
    "RX ring 0"
)]
#[case("fcs-always-stripped", "fcs", "traffic/fcs", "receive", "kept: ")]
#[case("fcs-made-up", "fcs", "traffic/corrupt", "receive", "its value: ")]
#[case(
    "fcs-buffer-dropped",
    "fcs",
    "traffic/fcs",
    "receive",
    "kept across buffers: "
)]
#[case(
    "loopback-ignored",
    "loopback",
    "traffic/no-loopback",
    "init",
    "a lap: "
)]
#[case(
    "loopback-without-link",
    "loopback",
    "traffic/no-loopback",
    "link",
    "no link"
)]
#[case(
    "loopback-sticks",
    "loopback",
    "traffic/lost",
    "receive",
    "off again: "
)]
#[case(
    "one-flag-for-all-ports",
    "two-ports",
    "traffic/lost",
    "receive",
    "one is down: "
)]
#[case(
    "detach-stops-all-ports",
    "two-ports",
    "traffic/stalled",
    "receive",
    "one is detached: "
)]
fn a_twist_is_caught(
    #[case] twist: &str,
    #[case] scenario: &str,
    #[case] check: &str,
    #[case] method: &str,
    #[case] words: &str,
) {
    let finding = assert_caught(twist, &format!("traffic/{scenario}"), check, method);
    assert_contains(text(&finding["message"]), words);
}

#[rstest]
#[case("grows-with-frames", "traffic")]
#[case("grows-with-ticks", "idle")]
#[case("grows-with-flaps", "flaps")]
#[case("grows-with-joins", "join and leave")]
#[case("grows-with-starts", "down and up")]
#[case("grows-with-mtu", "MTU")]
#[case("grows-with-toggles", "capabilities")]
#[case("grows-with-resumes", "suspend and resume")]
fn memory_that_grows_is_traced_to_its_line(#[case] twist: &str, #[case] case: &str) {
    let finding = assert_caught(twist, "traffic/memory", "memory/growth", "");
    assert!(text(&finding["message"]).starts_with(&format!("{case}: ")));
    assert_eq!(
        finding["site"],
        twisted::line_marked("// growth: ", "record")
    );
}

/// The diagnostic build's walk of the ring sees the swap before any frame does.
#[test]
fn frames_that_change_places_are_caught() {
    let ran = twisted::run(
        "swapped-buffers",
        "--on model:82574 --scenario traffic/full-rings",
    )
    .exits(1);
    let first = Vec::from_iter(ran.results().iter().map(|result| checks(result)[0]));
    assert_eq!(first, ["traffic/reordered", "ring/corrupt"]);
}

#[test]
fn a_cache_with_a_bound_is_not_blamed() {
    let ran = twisted::run(
        "bounded-cache",
        "--on model:82574 --scenario traffic/memory",
    )
    .exits(0);
    assert!(skips(&ran).is_empty());
}

#[test]
fn packets_are_collapsed_and_copied_for_a_chip_that_takes_few_segments() {
    let ran = twisted::run(
        "few-segments",
        "--on model:82574 --scenario traffic/fragments",
    )
    .exits(0);
    for result in ran.results() {
        let log = ran.log(result);
        let counts = log
            .lines()
            .find(|line| line.starts_with("packets: "))
            .unwrap();
        assert!(!counts.contains(" 0 "), "{counts}");
    }
}
