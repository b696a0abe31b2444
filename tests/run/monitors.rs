//! The chips' monitors in a whole run: each finding has its line, and each symptom its register.

use rstest::rstest;

use crate::support::faulty::{self, assert_found};
use crate::support::{assert_contains, list, text};

const ONE_CYCLE: &str = "--scenario cycles --cycles 1";

#[rstest]
#[case("early-receiver", "82540", "chip/init-order", "RCTL.EN is set before")]
#[case("reserved-bits", "82540", "chip/reserved-bits", "FCTTV")]
#[case("required-bits", "82574", "chip/required-bits", "GCR2")]
#[case("keep-semaphore", "82540", "chip/semaphore-leaked", "`init` returns")]
#[case("futile-poll", "82574", "chip/poll-limit", "`init` reads CTRL")]
fn both_builds_cite_the_access(
    #[case] fault: &str,
    #[case] chip: &str,
    #[case] check: &str,
    #[case] message: &str,
) {
    let ran = faulty::run(fault, &format!("--on model:{chip} {ONE_CYCLE}")).exits(1);
    assert_eq!(ran.results().len(), 2);
    for result in ran.results() {
        assert_found(result, fault, check);
        assert_contains(text(&result["findings"][0]["message"]), message);
        assert!(text(&result["monitor"]).starts_with(chip));
    }
}

#[test]
fn what_linux_does_too_is_only_a_warning() {
    let ran = faulty::run("early-receiver", &format!("--on model:82574 {ONE_CYCLE}")).exits(0);
    assert_contains(&ran.stdout, "warning[chip/init-order]: RCTL.EN");
}

#[rstest]
#[case("no-doorbell", "TDT stays at 0")]
#[case("fcs-left-on", "RCTL.SECRC is clear")]
fn a_symptom_gets_its_register(#[case] fault: &str, #[case] note: &str) {
    let words = format!("--on model:82540 --build standard {ONE_CYCLE}");
    let ran = faulty::run(fault, &words).exits(1);
    let notes = list(&ran.results()[0]["findings"][0]["notes"]);
    assert!(notes.iter().any(|it| text(it).contains(note)), "{notes:?}");
}
