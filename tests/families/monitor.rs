//! The monitor names the cause of what a scenario sees only as a symptom.

use crate::support::checks;
use crate::support::twisted::{self, SEEN_BY_THE_MONITOR};

#[test]
fn the_cause_is_the_first_finding() {
    for [twist, scenario, check] in SEEN_BY_THE_MONITOR {
        let words = format!("--on model:82574 --build standard --scenario {scenario}");
        let ran = twisted::run(twist, &words).exits(1);
        assert_eq!(checks(&ran.results()[0])[0], check, "{twist}");
    }
}
