use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kern::fail_point::{self, Aim, Declared, MALLOC};
use kern::lock::{Class, Mutex};
use kern::{Errno, sysctl, thread, time};

use crate::{MS, on_every_scheduler, reported};

fn set(name: &str, setting: &str) {
    fail_point::set(name, setting).unwrap();
}

#[test]
fn a_point_fails_as_it_is_set_and_shows_what_is_left() {
    set("malloc", "1*off->1*return(5)->1*return");
    let first = MALLOC.check();
    let shown = fail_point::all()["debug.fail_point.malloc"].clone();
    assert_eq!((first, &shown[..]), (Ok(()), "1*return(5)->1*return"));
    assert_eq!(fail_point::spare(|| MALLOC.check()), Ok(()));
    assert_eq!(
        [(); 3].map(|()| MALLOC.check()),
        [Err(Errno::EIO), Err(Errno::ENOMEM), Ok(())]
    );
}

#[test]
fn a_probability_is_met() {
    set("malloc", "25%return");
    let failures = (0..4000).filter(|_| MALLOC.check().is_err()).count();
    assert!((900..1100).contains(&failures), "{failures}");
}

#[test]
fn a_point_that_cannot_fail_refuses_a_return() {
    let why = fail_point::set("task_run", "yield->return").unwrap_err();
    assert!(why.contains("cannot return"), "{why}");
}

#[test]
fn a_points_own_waits_break_no_rule() {
    thread::run_seeded(1, || {
        let lock = Mutex::new("test", Class::Mutex, ());
        let guard = lock.lock();
        set("malloc", "1*sleep(300)->1*delay(200000)");
        (0..2).for_each(|_| MALLOC.check().unwrap());
        drop(guard);
        assert_eq!(time::uptime().as_millis(), 500);
    });
    assert_eq!(reported(), [""; 0]);
}

#[test]
fn a_pause_lasts_until_the_next_setting() {
    on_every_scheduler(|| {
        let has_passed = Arc::new(AtomicBool::new(false));
        let told = has_passed.clone();
        set("malloc", "pause");
        let paused = thread::spawn("paused", move || told.store(MALLOC.check().is_ok(), SeqCst));
        time::sleep(5 * MS);
        assert!(!has_passed.load(SeqCst));
        set("malloc", "off");
        drop(paused);
        assert!(has_passed.load(SeqCst));
    });
}

#[test]
#[should_panic(expected = "fail point malloc panics")]
fn a_panic_stops_the_stack() {
    set("malloc", "print(1)->panic");
    let _ = MALLOC.check();
}

#[test]
fn a_setting_waits_for_its_declaration() {
    const SYSCTL: &str = "debug.fail_point.own";
    set("own", "1*return(-3)->1*return");
    assert_eq!(sysctl::unread_tunables(), [SYSCTL]);
    let [first, second] = [(); 2].map(|()| Declared::new("own").unwrap());
    assert_eq!((first.value(), second.check()), (Some(-3), Err(Errno::EIO)));
    drop(first);
    assert_eq!(fail_point::all()[SYSCTL], "off");
    drop(second);
    assert!(!fail_point::all().contains_key(SYSCTL) && sysctl::unread_tunables().is_empty());
    let refusals = ["malloc", "", "A b"].map(|name| Declared::new(name).err().unwrap());
    assert_eq!(refusals, [Errno::EEXIST, Errno::EINVAL, Errno::EINVAL]);
}

#[test]
fn an_aim_tells_calls_apart_and_counts_their_turns() {
    let points = ["a", "b"].map(|name| Declared::new(name).unwrap());
    let (mut known, mut seen) = (Vec::<fail_point::Call>::new(), Vec::new());
    for round in 0..5 {
        match round {
            0..3 => fail_point::aim(Aim::FirstUnlike(known.clone()), false),
            _ => fail_point::aim(Aim::NthLike(known[0].clone(), 2), round == 4),
        }
        let mut failed = String::new();
        for index in std::hint::black_box(&[0, 1, 0, 1][..]) {
            failed.push(if points[*index].check().is_err() {
                'x'
            } else {
                '.'
            });
        }
        known.extend(fail_point::disarm().failed);
        seen.push(failed);
    }
    assert_eq!(seen, ["x...", ".x..", "....", "..x.", "..xx"]);
}
