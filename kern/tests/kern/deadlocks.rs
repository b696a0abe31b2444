//! Both builds name a deadlock. With no handler, that is a panic of the thread that finds it.

use std::sync::{Arc, OnceLock};

use kern::lock::{Class, Mutex};
use kern::work::{Task, Worker};
use kern::{thread, time};

use crate::{MS, on_every_scheduler};

fn lock(name: &str) -> Arc<Mutex<()>> {
    Arc::new(Mutex::new(name, Class::Sleepable, ()))
}

#[test]
#[should_panic(
    expected = r#"lock/deadlock: thread "main" waits for task "b", run by thread "worker", which waits for lock "x", held by thread "main""#
)]
fn a_wait_for_a_task_that_is_behind_a_blocked_one() {
    thread::run_seeded(1, || {
        let (worker, x) = (
            Box::leak(Box::new(Worker::new("worker").unwrap())),
            lock("x"),
        );
        let shared = x.clone();
        let a = worker.task("a", move || drop(shared.lock()));
        let b = worker.task("b", || ());
        std::mem::forget(x.lock());
        a.enqueue();
        time::sleep(MS);
        b.enqueue();
        b.drain();
    });
}

#[test]
#[should_panic(
    expected = r#"lock/deadlock: thread "worker" waits for task "a", run by thread "worker""#
)]
fn a_task_that_waits_for_itself() {
    static TASK: OnceLock<Task> = OnceLock::new();
    thread::run_seeded(1, || {
        let worker = Worker::new("worker").unwrap();
        (TASK.get_or_init(|| worker.task("a", || TASK.wait().drain()))).enqueue();
        time::sleep(1000 * MS);
    });
}

#[test]
#[should_panic(expected = r#"waits for the end of thread "rival""#)]
fn a_wait_for_a_thread_under_its_lock() {
    thread::run_seeded(1, || {
        let x = lock("x");
        let shared = x.clone();
        std::mem::forget(x.lock());
        drop(thread::spawn("rival", move || drop(shared.lock())));
    });
}

#[test]
fn a_long_queue_is_no_deadlock() {
    on_every_scheduler(|| {
        let (outer, inner) = (lock("outer"), lock("inner"));
        let held = inner.lock();
        let queue = [(); 3].map(|()| {
            let (outer, inner) = (outer.clone(), inner.clone());
            let work = move || {
                let _both = (outer.lock(), inner.lock());
                time::sleep(15 * MS);
            };
            thread::spawn("queued", work).unwrap()
        });
        time::sleep(30 * MS);
        drop((held, queue));
    });
}
