use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use abi::iflib::Causes;
use kern::thread::{self, run_seeded};
use kern::{Errno, fail_point, sysctl, time};
use net::{Link, Mbuf};
use rstest::rstest;

use crate::fake::{DAMAGED, END, Fake};
use crate::rig::{Rig, settle, tune};
use crate::{frames, reported, seeded};

/// Four fragments are the driver's limit, so five must be joined.
#[rstest]
fn frames_wait_for_room_and_keep_their_order(#[values(60, 20, 15, 12, 1)] fragment: usize) {
    seeded(move || {
        let rig = Rig::running();
        rig.transmit(&frames(100), fragment).unwrap();
        assert_eq!(rig.sent(), frames(100));
        assert_eq!((rig.output(), reported()), ([100, 0], vec![]));
    });
}

#[test]
fn a_full_backlog_refuses_the_rest() {
    run_seeded(1, || {
        let rig = Rig::running();
        // One slot stays empty, and one is kept for the driver's extra descriptor.
        let room = 4096 + 14;
        assert_eq!(rig.transmit(&frames(room + 5), 60), Err(Errno::ENOBUFS));
        assert_eq!(rig.sent(), frames(room));
        assert_eq!(rig.output(), [room.into(), 5]);
    });
}

#[rstest]
#[case::runt(13, Err(Errno::EINVAL))]
#[case::giant(1519, Err(Errno::EINVAL))]
#[case::refused_by_the_driver(99, Ok(()))]
fn a_frame_that_cannot_be_sent_is_dropped_alone(
    #[case] len: usize,
    #[case] result: Result<(), Errno>,
    #[values(0, 2, 4)] position: usize,
) {
    run_seeded(1, move || {
        let (rig, mut burst) = (Rig::running(), frames(4));
        rig.fake.state().refused_len = 99;
        burst.insert(position, vec![0; len]);
        assert_eq!(rig.transmit(&burst, 50), result);
        assert_eq!(rig.sent(), frames(4));
        assert_eq!((rig.output(), reported()), ([4, 1], vec![]));
    });
}

#[test]
fn a_frame_that_cannot_be_defragmented_is_dropped() {
    run_seeded(1, || {
        let rig = Rig::running();
        rig.configure(|settings| settings.mtu = 8000).unwrap();
        // No two neighbours fit in one buffer.
        let chain = Mbuf::from_fragments(&[0; 5500], 1100);
        assert_eq!(
            fail_point::fail_nth(1, || rig.ifnet.transmit(0, chain)),
            (Ok(()), true)
        );
        assert_eq!(rig.output(), [0, 1]);
        rig.assert_works();
    });
}

#[test]
fn nothing_is_sent_without_a_link_or_while_down() {
    seeded(|| {
        let rig = Rig::running();
        rig.transmit(&frames(20), 60).unwrap();
        rig.fake.state().link = Link::DOWN;
        rig.fake.interrupt(Causes::LINK);
        // Nor is a chip hung that holds frames meanwhile.
        time::sleep(Duration::from_secs(10));
        assert_eq!(rig.transmit(&frames(1), 60), Err(Errno::ENETDOWN));
        rig.ifnet.set_up(false).unwrap();
        assert_eq!(rig.transmit(&frames(1), 60), Err(Errno::ENETDOWN));
        assert_eq!((rig.output(), reported()), ([0, 22], vec![]));
    });
}

#[test]
fn the_watchdog_resets_a_stuck_queue_and_spares_a_slow_one() {
    seeded(|| {
        let (rig, two_seconds) = (Rig::running(), Duration::from_secs(2));
        let resets = || sysctl::all()["dev.fake.0.iflib.watchdog_resets"];
        rig.transmit(&frames(4), 60).unwrap();
        for _ in 0..3 {
            time::sleep(two_seconds);
            rig.fake.send().unwrap();
        }
        time::sleep(two_seconds);
        assert_eq!((resets(), reported()), (0, vec![]));
        time::sleep(two_seconds);
        assert_eq!((resets(), reported()), (1, vec!["ring/tx-watchdog"]));
        assert!(rig.fake.state().calls.ends_with(&["init", "stop", "init"]));
        rig.assert_works();
    });
}

#[test]
fn fragments_are_joined_and_damaged_frames_counted() {
    seeded(|| {
        let (rig, frame) = (Rig::running(), [[1; 2048], [2; 2048]].concat());
        for round in 1..=8 {
            assert!(rig.fake.receive(&frame[..2048], 0));
            assert!(rig.received().is_empty());
            let rest = [
                (&frame[2048..], 0),
                (&[], END),
                (&[3; 60], END | DAMAGED),
                (&[4; 13], END),
            ];
            assert!(
                rest.iter()
                    .all(|&(bytes, flags)| rig.fake.receive(bytes, flags))
            );
            assert_eq!(rig.received_bytes(), [&frame[..]]);
            assert_eq!(rig.ifnet.counters.input_errors.load(Relaxed), 2 * round);
        }
    });
}

#[test]
fn one_interrupt_drains_more_than_a_budget() {
    tune("override_nrxds", 512);
    seeded(|| {
        let rig = Rig::running();
        assert!(frames(511).iter().all(|it| rig.fake.receive(it, END)));
        assert!(!rig.fake.receive(&[0; 60], END));
        assert_eq!(rig.received_bytes(), frames(511));
    });
}

#[test]
fn a_shortage_costs_at_most_a_frame_and_the_ring_fills_again() {
    run_seeded(1, || {
        let rig = Rig::running();
        let fill = || {
            frames(99)
                .iter()
                .take_while(|it| rig.fake.receive(it, END))
                .count()
        };
        for nth in 1..=30 {
            assert_eq!(fill(), 15);
            let (passed, failed) = fail_point::fail_nth(nth, || rig.received().len());
            assert_eq!((passed, failed), (if nth <= 15 { 14 } else { 15 }, true));
        }
    });
}

#[test]
fn a_late_interrupt_during_up_strands_no_frame() {
    seeded(|| {
        let rig = Rig::running();
        rig.ifnet.set_up(false).unwrap();
        let arrive = |fake: &Fake| {
            assert!(fake.receive(&[7; 60], END));
            fake.device.raise(0);
            time::delay(Duration::from_millis(1));
        };
        rig.fake.state().hook = Some(("rx_flush", Box::new(arrive)));
        rig.ifnet.set_up(true).unwrap();
        assert_eq!(rig.received_bytes(), [[7; 60]]);
    });
}

#[test]
fn a_detach_under_traffic_frees_everything() {
    for seed in 0..60 {
        run_seeded(seed, || {
            let mut rig = Rig::running();
            let users = [false, true].map(|toggles| {
                let (ifnet, mut up) = (rig.ifnet.clone(), true);
                let mut act = move || {
                    up ^= true;
                    thread::spend(Duration::from_micros(10));
                    match toggles {
                        true => ifnet.set_up(up),
                        false => ifnet.transmit(0, Mbuf::from_bytes(&[0; 60])),
                    }
                };
                thread::spawn("user", move || while act() != Err(Errno::ENXIO) {})
            });
            settle();
            rig.fake.receive(&[0; 60], END);
            rig.interface = None;
            drop(users);
            let calls = rig.fake.state().calls.clone();
            assert!(calls.ends_with(&["init", "stop", "detach", "queues_free", "release"]));
        });
        assert_eq!((kern::census::held_since(0), reported()), (vec![], vec![]));
    }
}

#[rstest]
#[should_panic = "ring/tx-encap"]
#[case("tx_encap")]
#[should_panic = "ring/tx-completed"]
#[case("tx_completed")]
#[should_panic = "ring/rx-receive"]
#[case("rx_receive")]
fn a_wild_count_stops_the_stack(#[case] method: &'static str) {
    run_seeded(1, move || {
        // A stack that stops does not detach.
        let rig = std::mem::ManuallyDrop::new(Rig::running());
        rig.fake.state().failing = Some(method);
        rig.assert_works();
    });
}
