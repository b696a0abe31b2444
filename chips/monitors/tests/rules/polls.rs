//! Polls that run to their limit, and those that only look so.

use monitors::Duty::{self, Answer, Change, Upkeep};
use regs::ixgbe::*;
use rstest::rstest;

use crate::bench::Bench;
use crate::bench::Chip::I82599;
use crate::bench::Step::{self, Millis, R, W};

const NO_LINK: &[Step] = &[R(ESDP, 4), R(LINKS, 0), Millis(100)];
const STUCK: &[Step] = &[R(SECRXSTAT, 0), Millis(1)];

#[rstest]
#[case(Answer, NO_LINK, &[], &["chip/poll-limit LINKS"])]
#[case(Upkeep, NO_LINK, &[], &["chip/poll-limit LINKS?"])]
#[case::a_start_may_wait_for_the_link(Change, NO_LINK, &[], &[])]
#[case::the_link_comes(Answer, NO_LINK, &[R(LINKS, links::UP)], &[])]
#[case::a_second_look(Answer, &[R(LINKS, 0), Millis(5)], &[], &[])]
#[case(Change, STUCK, &[], &["chip/poll-limit SECRXSTAT"])]
#[case::it_goes_on_regardless(Change, STUCK, &[W(FCTRL, 0)], &["chip/poll-limit SECRXSTAT"])]
#[case::it_ends(Change, STUCK, &[R(SECRXSTAT, 1)], &[])]
#[case::flushes(Change, &[W(FCTRL, 0), R(CTRL, 0), Millis(1)], &[], &[])]
#[case::a_rival(Change, &[R(SWSM, swsm::SMBI), Millis(10)], &[], &[])]
#[case::a_paused_queue(Change, &[R(tdh(0), 3), Millis(10)], &[], &[])]
fn ten_tries(
    #[case] duty: Duty,
    #[case] each: &[Step],
    #[case] then: &[Step],
    #[case] found: &[&str],
) {
    let steps = [&each.repeat(10), then].concat();
    Bench::new(I82599).call(duty, &steps).finds(found);
}

#[test]
fn a_sick_chip_may_be_polled_in_vain() {
    let mut bench = Bench::new(I82599);
    bench.world.is_sick.set(true);
    bench.call(Change, &STUCK.repeat(10)).finds(&[]);
}

#[test]
fn reads_in_separate_calls_are_no_poll() {
    let mut bench = Bench::new(I82599);
    for _ in 0..10 {
        bench.call(Answer, NO_LINK).finds(&[]);
    }
}
