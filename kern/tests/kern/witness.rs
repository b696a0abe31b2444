use std::alloc::Layout;
use std::sync::Arc;

use kern::lock::{Class, Lock, Mutex};
use kern::malloc::MallocType;
use kern::work::Worker;
use kern::{thread, time, violation, witness};
use rstest::rstest;

use crate::{MS, reported};

const NOTHING: [&str; 0] = [];

fn lock(name: &str) -> Arc<Mutex<()>> {
    Arc::new(Mutex::new(name, Class::Sleepable, ()))
}

fn nest(outer: &Mutex<()>, inner: &Mutex<()>) {
    drop((outer.lock(), inner.lock()));
}

#[rstest]
fn a_cycle_of_any_length_is_learned_between_names_and_told_once(#[values(2, 3, 9)] len: usize) {
    let nest_fresh = |at: usize| nest(&lock(&at.to_string()), &lock(&((at + 1) % len).to_string()));
    (1..len).for_each(nest_fresh);
    assert_eq!(reported(), NOTHING);
    [0, 0].into_iter().for_each(nest_fresh);
    let [cycle] = violation::take().try_into().unwrap();
    assert_eq!(
        (cycle.check, cycle.places.len()),
        ("lock/order-cycle", 2 * len)
    );
    assert!(cycle.message.contains(r#": lock "0" -> lock "1" -> "#));
}

#[test]
fn a_cycle_through_a_lock_in_the_middle_of_three_is_found() {
    let [a, b, c] = ["a", "b", "c"].map(lock);
    drop((a.lock(), b.lock(), c.lock()));
    nest(&c, &a);
    assert_eq!(reported(), ["lock/order-cycle"]);
}

#[test]
fn locks_of_one_name_get_a_warning_and_are_ordered_one_by_one() {
    let [a, b] = ["queue"; 2].map(lock);
    nest(&a, &b);
    let [peers] = violation::take().try_into().unwrap();
    assert_eq!((peers.check, peers.is_warning), ("lock/same-class", true));
    nest(&a, &b);
    assert_eq!(reported(), NOTHING);
    nest(&b, &a);
    assert_eq!(reported(), ["lock/order-cycle"]);
}

#[test]
fn ranks_allow_one_name_and_must_rise() {
    let [low, high] = [1, 2].map(|rank| Mutex::new("queue", Class::Mutex, ()).ranked(rank));
    nest(&low, &high);
    assert_eq!(reported(), NOTHING);
    (0..2).for_each(|_| nest(&high, &low));
    assert_eq!(reported(), ["lock/rank"]);
}

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    Drain,
    Drop,
    DropWhenDrained,
    Stop,
}

#[rstest]
#[case(Wait::Drain, true)]
#[case(Wait::Drop, true)]
#[case(Wait::DropWhenDrained, false)]
#[case(Wait::Stop, false)]
fn a_wait_under_a_callouts_lock_is_a_cycle_though_it_never_blocks(
    #[case] wait: Wait,
    #[case] is_cycle: bool,
) {
    thread::run_seeded(1, move || {
        let (worker, x) = (Worker::new("worker").unwrap(), lock("x"));
        let shared = x.clone();
        let callout = worker.callout("watchdog", move || drop(shared.lock()));
        callout.arm(MS, None);
        time::sleep(2 * MS);
        if wait == Wait::DropWhenDrained {
            callout.drain();
        }
        let _held = x.lock();
        match wait {
            Wait::Drain => callout.drain(),
            Wait::Drop | Wait::DropWhenDrained => drop(callout),
            Wait::Stop => callout.stop(),
        }
    });
    let found = violation::take();
    assert_eq!(found.len(), usize::from(is_cycle));
    for cycle in found {
        let first = r#"callout "watchdog" is waited for here, under lock "x""#;
        assert_eq!(
            (cycle.check, cycle.places[0].0),
            ("lock/order-cycle", first)
        );
    }
}

#[rstest]
#[case(Class::Mutex, 1, 15, None)]
#[case(Class::Mutex, 9, 15, None)]
#[case(Class::Mutex, 2, 100, Some(true))]
#[case(Class::Mutex, 2, 200, Some(false))]
#[case(Class::Sleepable, 1, 200, None)]
fn a_spin_is_judged_for_each_hold(
    #[case] class: Class,
    #[case] holds: usize,
    #[case] millis: usize,
    #[case] is_warning: Option<bool>,
) {
    thread::run_seeded(1, move || {
        let lock = Mutex::new("x", class, ());
        for _ in 0..holds {
            let _held = lock.lock();
            (0..millis).for_each(|_| time::delay(MS));
        }
    });
    let found = violation::take();
    let found = Vec::from_iter(found.iter().map(|it| (it.check, it.is_warning)));
    assert_eq!(
        found,
        Vec::from_iter(is_warning.map(|it| ("lock/long-spin", it)))
    );
}

#[test]
fn time_that_was_not_asked_for_is_no_spin() {
    let lock = Mutex::new("x", Class::Mutex, ());
    let held = lock.lock();
    time::delay(MS);
    std::thread::sleep(120 * MS);
    drop(held);
    assert_eq!(reported(), NOTHING);
}

#[test]
fn each_method_under_one_hold_has_its_own_allowance() {
    thread::run_seeded(1, || {
        let gate = Mutex::new("gate", Class::Mutex, ());
        let _held = gate.lock();
        for _ in 0..200 {
            time::delay(MS);
            witness::end_method("rearm");
        }
        assert_eq!(reported(), NOTHING);
        (0..200).for_each(|_| thread::spend(MS));
    });
    assert_eq!(reported(), ["lock/long-spin"]);
}

#[rstest]
#[should_panic(expected = r#"lock/sleep-while-held: a thread sleeps in callout "c""#)]
#[case(|| time::sleep(MS))]
#[should_panic(expected = r#"takes the sleepable lock "x" in callout "c""#)]
#[case(|| drop(lock("x").lock()))]
#[should_panic(expected = r#"lock/still-held: callout "c" ends with lock "x" held"#)]
#[case(|| Box::leak(Box::new(Lock::new("x", Class::Mutex))).acquire())]
#[should_panic(expected = r#"lock/still-held: the method m ends with lock "x" held"#)]
#[case(|| {
    Box::leak(Box::new(Lock::of_driver("x", Class::Mutex))).acquire();
    witness::end_method("m");
})]
fn a_drivers_callout_is_held_to_the_rules(#[case] work: fn()) {
    thread::run_seeded(1, move || {
        let worker = Worker::new("worker").unwrap();
        let callout = worker.callout_of_driver("c", 0, work);
        callout.arm(MS, None);
        time::sleep(10 * MS);
    });
}

#[rstest]
#[case::within(63, true, &["lifetime/freed-while-armed"])]
#[case::past_the_end(64, true, &[])]
#[case::stopped(0, false, &[])]
fn memory_is_not_freed_under_an_armed_callout(
    #[case] offset: usize,
    #[case] is_armed: bool,
    #[case] expected: &[&str],
) {
    const M_TEST: MallocType = MallocType::new("test");
    let softc = M_TEST.allocate(Layout::new::<[u8; 64]>()).unwrap();
    let worker = Worker::new("worker").unwrap();
    let callout = worker.callout_of_driver("c", softc.addr().get() + offset, || ());
    callout.arm(1_000_000 * MS, None);
    if !is_armed {
        callout.stop();
    }
    // SAFETY: the callout does not touch it.
    unsafe { M_TEST.free(softc) };
    assert_eq!(reported(), expected);
}

#[test]
fn names_beyond_the_limit_get_one_warning() {
    (0..8200).for_each(|number| drop(lock(&number.to_string()).lock()));
    assert_eq!(reported(), ["lock/limit"]);
}
