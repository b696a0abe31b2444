//! Work for ETAP and the lock tracer, which `hw.faulty.locks` chooses.

use alloc::sync::Arc;
use core::mem::forget;
use core::time::Duration;

use kpi::deferred::Task;
use kpi::etap::{self, Mark, Mode, Type};
use kpi::lock::{Mutex, assert_none_held};
use kpi::time::delay;
use kpi::{Result, info};

const NAME: &str = "timed\x1b[2J\nlock";

pub fn plant() -> Result<()> {
    match kpi::sysctl::tunable("hw.faulty.locks") {
        Some(1) => cycle_of_three(),
        Some(2) => falling_ranks(),
        Some(3) => known_times(),
        Some(4) => etap_calls(),
        Some(5) => left_held(),
        Some(6) => unwanted_company(),
        _ => Ok(()),
    }
}

/// One thread takes all three pairs in turn, so it never deadlocks.
fn cycle_of_three() -> Result<()> {
    let [a, b, c] = ["a", "b", "c"].map(|name| Mutex::new(name, ()));
    let (a, b, c) = (a?, b?, c?);
    // fault: cycle-of-three
    let outer = a.lock();
    // fault: cycle-of-three
    drop((b.lock(), outer));
    // fault: cycle-of-three
    let outer = b.lock();
    // fault: cycle-of-three
    drop((c.lock(), outer));
    // fault: cycle-of-three
    let outer = c.lock();
    // fault: cycle-of-three
    drop((a.lock(), outer));
    Ok(())
}

fn falling_ranks() -> Result<()> {
    let low = Mutex::new(NAME, ())?.ranked(1);
    let high = Mutex::new("high", ())?.ranked(2);
    // fault: falling-ranks
    let _high = high.lock();
    // fault: falling-ranks
    let _low = low.lock();
    Ok(())
}

fn known_times() -> Result<()> {
    let timed = Mutex::new(NAME, ())?;
    for micros in [100, 300] {
        // fault: known-times
        let _guard = timed.lock();
        delay(Duration::from_micros(micros));
    }
    let contended = Arc::new(Mutex::new("contended", ())?);
    let shared = contended.clone();
    let rival = Task::new("faulty rival", move || {
        assert_none_held();
        // fault: known-wait
        let _guard = shared.lock();
        shared.assert_no_other_held();
    })?;
    let guard = contended.lock();
    rival.enqueue();
    delay(Duration::from_millis(2));
    drop(guard);
    rival.drain();
    Ok(())
}

fn etap_calls() -> Result<()> {
    // fault: etap-probe
    let probe = |data: &[u8]| etap::probe("attach", Mark::BEGIN, data);
    let results = [
        etap::reset(Some(Duration::from_millis(100))),
        etap::mon_reconfig(64),
        probe(&[1]),
        etap::trace_event(Mode::MONITORED, Type::empty(), true, ["attach"]),
        probe(&[0xbe, 0xef]),
        probe(&[0; 17]),
        etap::trace_thread(None, false),
        probe(&[2]),
    ];
    let sizes = etap::get_info().map(|info| (info.interval_width, info.monitored_size));
    results.iter().for_each(|result| info!("etap: {result:?}"));
    info!("etap: {sizes:?}");
    Ok(())
}

fn left_held() -> Result<()> {
    let lock = Mutex::sleepable("forgotten", ())?;
    // fault: left-held
    forget(lock.lock());
    forget(lock);
    Ok(())
}

fn unwanted_company() -> Result<()> {
    let (alone, company) = (Mutex::new("alone", ())?, Mutex::new("company", ())?);
    // fault: unwanted-company
    let _guards = (company.lock(), alone.lock());
    // fault: unwanted-company
    alone.assert_no_other_held();
    Ok(())
}
