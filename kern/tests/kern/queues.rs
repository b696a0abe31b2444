//! What a driver in C uses of threads and time, on both schedulers.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use abi::kern::QueueKind;
use kern::lock::{Class, Lock};
use kern::work::Queue;
use kern::{Monitor, census, sleep, thread, ticks, time};

use crate::{MS, on_every_scheduler};

#[test]
fn work_runs_in_the_order_of_its_requests_and_counts_only_until_then() {
    on_every_scheduler(|| {
        let queue = Queue::new("queue", QueueKind::TASKS).unwrap();
        let (ran, idle) = (Arc::new(Monitor::new(Vec::new())), census::counts());
        queue.block(true);
        let was_waiting = [30, 10, 20, 30].map(|address| {
            let ran = ran.clone();
            let note = move || ran.peek(|ran| ran.push(address));
            let before = queue.schedule((address, "note"), Duration::ZERO, false, note);
            before.is_waiting
        });
        assert_eq!(was_waiting, [false, false, false, true]);
        assert!(queue.state(20, true).is_waiting);
        queue.block(false);
        queue.drain_all(true);
        assert_eq!(ran.peek(|ran| ran.clone()), [30, 10]);
        assert_eq!(census::counts(), idle);
    });
}

#[test]
fn a_drain_of_all_does_not_wait_for_work_that_keeps_coming() {
    fn again(queue: &'static Queue) {
        queue.schedule((8, "again"), Duration::ZERO, false, move || again(queue));
    }
    thread::run_seeded(1, || {
        let queue = Box::leak(Box::new(Queue::new("queue", QueueKind::TASKS).unwrap()));
        again(queue);
        queue.drain_all(false);
        assert_ne!(queue.state(8, false), Default::default());
        queue.drain((8, "again"), true);
        assert_eq!(queue.state(8, false), Default::default());
    });
}

#[test]
fn no_wake_is_missed_between_a_release_and_a_sleep() {
    on_every_scheduler(|| {
        let lock = Arc::new(Lock::new("lock", Class::Mutex));
        assert!(!sleep::sleep(1, None, Some(MS)));
        lock.acquire();
        let shared = lock.clone();
        let _waker = thread::spawn("waker", move || {
            while !shared.try_acquire() {
                time::delay(MS / 100);
            }
            sleep::wake(1, 1);
            shared.release();
        });
        assert!(sleep::sleep(1, Some(&lock), None));
    });
}

#[test]
fn ticks_follow_the_clock_until_they_are_forgotten() {
    static TICKS: AtomicI32 = AtomicI32::new(-1);
    let read = || TICKS.load(Ordering::Relaxed);
    thread::run_seeded(1, move || {
        ticks::follow(&TICKS);
        time::sleep(7 * MS);
        ticks::forget(&TICKS);
        time::sleep(7 * MS);
        assert_eq!(read(), 7);
    });
    ticks::follow(&TICKS);
    let first = read();
    while read() == first {
        time::sleep(MS);
    }
    assert!((first..=time::uptime().as_millis() as i32).contains(&read()));
}
