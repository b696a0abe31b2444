//! `link/`.

use rstest::rstest;

use crate::support::twisted::{self, assert_caught};
use crate::support::{assert_contains, checks, run, text};
use crate::traffic::skips;

#[test]
fn the_shipped_drivers_pass() {
    let ran = run("--on model --scenario link").exits(0);
    assert_eq!(ran.results().len(), 12 * 3 * 2);
    let lacks = |kind| {
        format!("model:82540 link/interrupts:{kind}: the driver or the device has no {kind}")
    };
    let mut skips = skips(&ran);
    skips.retain(|skip| {
        !(skip.starts_with("model:82599") && skip.contains("cannot have a partner"))
    });
    assert_eq!(skips, ["MSI-X", "MSI"].map(lacks));
}

#[rstest]
#[case("link-latched", "flaps", "link/never-down", "link", "slow: ")]
#[case("renegotiates", "flaps", "link/unstable", "link", "left alone: ")]
#[case("gives-up-on-link", "outage", "link/never-up", "link", "no link")]
#[case(
    "link-assumed",
    "no-cable",
    "link/phantom",
    "link",
    "pulled while down: "
)]
#[case(
    "media-ignored",
    "media",
    "link/media",
    "init",
    "100 Mbit/s in full duplex: "
)]
#[case("media-sticks", "media", "link/media", "init", "negotiated again: ")]
#[case(
    "always-full-duplex",
    "media",
    "link/media",
    "init",
    "100 Mbit/s in half duplex: "
)]
#[case(
    "shared-vector-stays-masked",
    "interrupts",
    "traffic/lost",
    "receive",
    "MSI: "
)]
#[case(
    "raises-its-own-interrupt",
    "interrupts",
    "link/interrupt-storm",
    "filter",
    "MSI-X: "
)]
#[case(
    "gap-too-short",
    "moderation",
    "link/moderation",
    "init",
    "rate at 200 µs: "
)]
#[case(
    "gap-too-long",
    "moderation",
    "link/latency",
    "init",
    "delay at 1000 µs: "
)]
#[case(
    "flow-control-always-on",
    "pause",
    "link/flow-control",
    "link",
    "obey only, agreed: "
)]
#[case(
    "never-obeys-pause",
    "pause",
    "link/pause-ignored",
    "init",
    "obey and send, told to pause: "
)]
#[case(
    "always-obeys-pause",
    "pause",
    "link/pause-unwanted",
    "init",
    "send only, told to pause: "
)]
#[case(
    "no-high-water",
    "pause",
    "link/pause-missing",
    "init",
    "obey and send, out of room: "
)]
#[case(
    "always-sends-pause",
    "pause",
    "link/pause-unwanted",
    "init",
    "obey only, out of room: "
)]
#[case(
    "cannot-suspend",
    "suspend",
    "driver/suspend-failed",
    "",
    "does not go idle"
)]
#[case(
    "cannot-resume",
    "suspend",
    "driver/resume-failed",
    "",
    "not the chip that was suspended"
)]
#[case("routes-set-once", "suspend", "traffic/lost", "receive", "up: ")]
#[case(
    "filters-set-once",
    "settings",
    "link/setting-lost",
    "init",
    "after a down and an up: "
)]
#[case(
    "table-lost-on-restart",
    "settings",
    "link/setting-lost",
    "init",
    "RSS table"
)]
#[case(
    "mtu-lost-on-restart",
    "settings",
    "link/setting-lost",
    "init",
    "its MTU"
)]
#[case(
    "media-lost-on-resume",
    "settings",
    "link/setting-lost",
    "init",
    "the link after a suspend: "
)]
#[case(
    "pause-lost-on-resume",
    "settings",
    "link/setting-lost",
    "init",
    "flow control"
)]
#[case(
    "gap-lost-on-resume",
    "settings",
    "link/setting-lost",
    "init",
    "the gap after a suspend: "
)]
#[case(
    "gigabit-means-any",
    "partners",
    "link/media",
    "init",
    "without the chosen medium: "
)]
#[case(
    "always-full-duplex",
    "partners",
    "link/media",
    "link",
    "only 10 Mbit/s in half duplex: "
)]
#[case(
    "ignores-the-partner",
    "partners",
    "link/flow-control",
    "link",
    "needs full duplex"
)]
#[case(
    "ignores-the-partner",
    "pause-offers",
    "link/flow-control",
    "link",
    "comes to \"off\""
)]
#[case(
    "offers-too-much",
    "pause-offers",
    "link/pause-offer",
    "init",
    "send only, and a partner"
)]
#[case(
    "always-obeys-pause",
    "pause-offers",
    "link/pause-unwanted",
    "init",
    "a partner with neither"
)]
#[case(
    "high-water-at-the-brim",
    "pause-lossless",
    "link/pause-late",
    "init",
    "standard frames: "
)]
#[case(
    "high-water-in-kib",
    "pause-lossless",
    "link/pause-unwanted",
    "init",
    "a lone frame: "
)]
fn a_twist_is_caught(
    #[case] twist: &str,
    #[case] scenario: &str,
    #[case] check: &str,
    #[case] method: &str,
    #[case] words: &str,
) {
    let finding = assert_caught(twist, &format!("link/{scenario}"), check, method);
    assert_contains(text(&finding["message"]), words);
}

/// This shows that frames do wait in the ring during the outage.
#[test]
fn an_outage_that_the_driver_hides_sets_the_watchdog_off() {
    let ran = twisted::run("link-latched", "--on model:82574 --scenario link/outage").exits(1);
    for result in ran.results() {
        assert_eq!(checks(result), ["ring/tx-watchdog", "link/phantom"]);
    }
}
