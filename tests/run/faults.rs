//! Each planted fault shows as one finding, with the right check and the right line.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::faulty::{self, assert_found};
use crate::support::{
    Ran, assert_clean_cycles, assert_contains, assert_reproduces, checks, list, text,
};

/// Both builds on both chips.
fn run(fault: &str, cycles: u32) -> Ran {
    let ran = faulty::run(
        fault,
        &format!("--on model --scenario cycles --cycles {cycles}"),
    );
    assert_eq!(ran.results().len(), 4);
    ran
}

/// The one result of the standard build on one chip.
fn run_once(fault: &str, more: &str) -> Ran {
    let words = "--on model:82574 --build standard --scenario cycles --cycles 1";
    faulty::run(fault, &format!("{words} {more}")).exits(1)
}

/// Expects the fault in every result, and once in what is printed.
fn assert_found_by_all(ran: &Ran, fault: &str, check: &str, message: &str) {
    assert_eq!(ran.status, Some(1));
    for result in ran.results() {
        assert_found(result, fault, check);
        assert_contains(text(&result["findings"][0]["message"]), message);
    }
    assert_eq!(ran.stdout.matches("error[").count(), 1);
    assert_eq!(ran.stderr.matches(&format!("): {check}")).count(), 1);
    assert_reproduces(&ran.results()[3]);
}

#[test]
fn with_no_fault_chosen_the_driver_passes() {
    for result in run("none", 8).exits(0).results() {
        assert_clean_cycles(result, "faulty");
    }
}

#[rstest]
#[case("leak-malloc", "leak/malloc", "3 allocations of type faulty (3000")]
#[case("leak-static", "leak/malloc", "1 allocation of type faulty (4096")]
#[case("leak-map", "leak/dma-map", "1 DMA map is left behind")]
#[case("leak-lro", "leak/lro", "1 LRO block")]
#[case("leak-callout", "leak/callout", "(faulty poll) is still armed")]
#[case("leak-lock", "leak/lock", "faulty lock")]
#[case("leak-task", "leak/task", "faulty task")]
#[case("leak-sysctl", "leak/sysctl", "dev.faulty.0.answer")]
#[case("leak-bar", "leak/bar", "BAR 0")]
#[case("leak-tag", "leak/dma-tag", "1 DMA tag")]
#[case("leak-ring", "leak/dma-ring", "1 DMA ring")]
#[case("leak-mbuf", "leak/mbuf", "1 mbuf")]
#[case("leak-port", "leak/malloc", "of type ifnet")]
#[case("leak-fd", "leak/fd", "1 fd more")]
#[case("thread-local", "leak/module", "thread-local")]
#[case("double-free", "memory/invalid-free", "freed before")]
#[case("free-live-ring", "dma/freed-while-owned", "driver's own")]
#[case("bus-master-left-on", "dma/bus-master-left-on", "faulty0")]
fn a_fault_of_every_mount_is_found_in_every_cycle(
    #[case] fault: &str,
    #[case] check: &str,
    #[case] message: &str,
) {
    let ran = run(fault, 2);
    assert_found_by_all(&ran, fault, check, message);
    for result in ran.results() {
        let finding = &result["findings"][0];
        assert_eq!(
            (&result["cycles"], &finding["cycle"]),
            (&json!(2), &json!(1))
        );
        assert!(finding["count"].as_u64() >= Some(2));
        assert_eq!(result["frames"]["received"], 128);
    }
}

/// The second cycle is idle, so these faults spare it.
#[rstest]
#[case("panic", "crash/panic", "a planted panic about 60 bytes")]
#[case("segfault", "crash/segfault", "a write through a null pointer")]
#[case("stack-overflow", "crash/segfault", "a stack overflow")]
#[case("abort", "crash/abort", "during sending")]
#[case("exit", "crash/abort", "exit was called")]
#[case("huge-allocation", "crash/abort", "memory allocation of")]
#[case("trap", "crash/trap", "illegal instruction")]
#[case("spin", "hang/deadline", "sending does not end")]
#[case("poll", "hang/deadline", "sending does not end")]
#[case("deadlock", "lock/deadlock", "held by thread")]
#[case("wrong-encap", "ring/tx-encap", "before slot 257")]
#[case("wrong-completed", "ring/tx-completed", "are reported done")]
#[case("wrong-receive", "ring/rx-receive", "slot 1 is reported")]
fn a_fresh_stack_goes_on_after_a_death(
    #[case] fault: &str,
    #[case] check: &str,
    #[case] message: &str,
) {
    let ran = run(fault, 2);
    assert_found_by_all(&ran, fault, check, message);
    for result in ran.results() {
        assert_eq!(result["findings"][0]["count"], 1);
        assert!(result["memory"]["mounted"]["faulty"].is_object());
        assert_contains(&ran.log(result), "footprint after cycle 2");
    }
}

#[rstest]
#[case("panic", "crash/panic", "a planted panic")]
#[case("segfault", "crash/segfault", "in thread \"faulty0 irq0\"")]
#[case("stack-overflow", "crash/segfault", "a stack overflow")]
#[case("abort", "crash/abort", "in thread \"faulty0 irq0\"")]
#[case("spin", "hang/deadline", "receiving does not end")]
#[case("poll", "hang/deadline", "does not end")]
#[case("deadlock", "lock/deadlock", "thread \"faulty0 irq0\"")]
fn a_death_in_an_interrupts_thread_is_found(
    #[case] fault: &str,
    #[case] check: &str,
    #[case] message: &str,
) {
    let ran = run_once(fault, "--set hw.faulty.on_receive=1");
    let result = &ran.results()[0];
    assert_found(result, fault, check);
    assert_contains(text(&result["findings"][0]["message"]), message);
}

#[rstest]
#[case("truncated-ring", "dma/truncated-address", "TX ring 0")]
#[case("ring-too-long", "dma/ring-overrun", "TX ring 0")]
#[case("no-doorbell", "ring/tx-watchdog", "TX queue 0")]
#[case("fcs-left-on", "traffic/corrupt", "64 bytes, not 60, as if its FCS")]
#[case("lose-frame", "traffic/lost", "frame 5 was not received")]
#[case("duplicate-frame", "traffic/duplicate", "5 was sent by faulty0 twice")]
#[case("wrong-verdict", "traffic/checksum-verdict", "bad checksum")]
#[case("no-link", "link/never-up", "no link")]
#[case("link-drops", "traffic/send-failed", "ENETDOWN")]
#[case("fail-attach", "driver/attach-failed", "the NVM is blank")]
#[case("fail-tx-queue", "driver/attach-failed", "ENOMEM")]
#[case("fail-rx-queue", "driver/attach-failed", "ENOBUFS")]
#[case("fail-interrupts", "driver/attach-failed", "ENXIO")]
#[case("fail-attached", "driver/attach-failed", "EBUSY")]
#[case("fail-init", "driver/init-failed", "the PHY does not answer")]
#[case("bad-config", "driver/bad-config", "default_queues <= max_queues")]
fn a_port_that_does_not_work_gets_one_finding_and_leaks_nothing(
    #[case] fault: &str,
    #[case] check: &str,
    #[case] message: &str,
) {
    let ran = run(fault, 1);
    assert_found_by_all(&ran, fault, check, message);
    for result in ran.results() {
        assert_eq!(result["memory"]["unmounted"], json!({}));
    }
}

#[rstest]
#[case("kassert", "assert/kassert")]
#[case("lock-assertion", "lock/assertion")]
#[case("double-unlock", "lock/bad-release")]
#[case("destroy-held-lock", "lock/destroyed-while-held")]
#[case("sleep-under-lock", "lock/sleep-while-held")]
#[case("heap-overflow", "memory/overflow")]
#[case("bad-sync", "dma/bad-sync")]
#[case("missing-sync", "dma/missing-sync")]
#[case("sync-unloaded", "dma/sync-unloaded")]
#[case("overlapping-maps", "dma/overlap")]
fn only_diag_finds(#[case] fault: &str, #[case] check: &str) {
    let ran = run(fault, 2).exits(1);
    for result in ran.results() {
        match text(&result["build"]) {
            "diag" => assert_found(result, fault, check),
            _ => assert_eq!(result["outcome"], "pass"),
        }
        assert_eq!(result["cycles"], 2);
    }
    assert_reproduces(&ran.results()[3]);
}

#[test]
fn both_builds_name_a_recursion() {
    for result in run("lock-recursion", 1).exits(1).results() {
        assert_found(result, "lock-recursion", "lock/recursion");
    }
}

#[rstest]
#[case("leak-malloc", 3, 3000)]
#[case("leak-static", 1, 4096)]
fn leaked_heap_is_counted_exactly_and_logged(
    #[case] fault: &str,
    #[case] count: u32,
    #[case] bytes: u32,
) {
    let ran = run(fault, 3).exits(1);
    let warning = format!(
        "Warning: memory type faulty leaked memory on destroy \
         ({count} allocations, {bytes} bytes leaked)."
    );
    for result in ran.results() {
        let leaked = json!({"faulty": {"count": count, "bytes": bytes}});
        assert_eq!(result["memory"]["unmounted"], leaked);
        assert_eq!(ran.log(result).matches(&warning).count(), 3);
    }
}

#[test]
fn an_lro_block_for_each_init_shows_at_the_second() {
    let ran = run("lro-at-each-init", 7);
    assert_found_by_all(&ran, "lro-at-each-init", "memory/lro", "of LRO memory");
    assert_eq!(ran.results()[0]["findings"][0]["cycle"], 7);
}

#[test]
fn a_chip_that_is_not_stopped_is_found_before_it_reaches_for_freed_memory() {
    for result in run("no-stop", 2).exits(1).results() {
        assert_eq!(
            checks(result),
            ["dma/freed-while-owned", "dma/bus-master-left-on"]
        );
        let [freed, left_on] = [0, 1].map(|index| &result["findings"][index]);
        assert_eq!(left_on["site"], faulty::site("bus-master-left-on"));
        assert_eq!(freed["site"], faulty::site("no-stop"));
        assert_contains(text(&freed["message"]), "RX ring 0");
        assert_eq!(result["cycles"], 2);
    }
}

#[test]
fn a_deadlock_shows_where_both_threads_wait() {
    let ran = run_once("deadlock", "");
    let places = list(&ran.results()[0]["findings"][0]["places"]).iter();
    let blocked = places.filter(|place| text(&place["label"]).contains("waits here for"));
    let mut sites = Vec::from_iter(blocked.map(|place| text(&place["site"])));
    sites.sort();
    assert_eq!(sites, faulty::sites("deadlock"));
}

#[rstest]
#[case("no-doorbell", "as a result: 16 frames were never sent by faulty0")]
#[case("truncated-ring", "as a result: faulty0 TX queue 0 finished no")]
#[case("bad-config", "as a result: the mount failed with EINVAL")]
#[case("leak-lro", "lost with it: 2 allocations of type LRO")]
#[case("leak-port", "a Port, or a clone of one")]
#[case("panic", "log: faulty0: link state changed to UP")]
fn the_notes_tell_the_rest(#[case] fault: &str, #[case] note: &str) {
    let ran = run_once(fault, "");
    let notes = list(&ran.results()[0]["findings"][0]["notes"]);
    let starts = |line: &Value| text(line).starts_with(note);
    assert!(notes.iter().any(starts), "{notes:?}");
    assert_contains(&ran.stdout, &format!("   = {note}"));
}

#[test]
fn a_finding_reads_like_a_compilers_error() {
    let ran = run_once("leak-callout", "");
    let opening = format!(
        "error[leak/callout]: 1 callout (faulty poll) is still armed after the unmount\n  --> {} ",
        faulty::site("leak-callout")
    );
    assert!(ran.stdout.starts_with(&opening));
    assert_contains(&ran.stdout, "   = reproduce: nicbench run ");
    assert_contains(&ran.stdout, "0 passed, 1 failed");
}

#[rstest]
#[case("early-completed", "dma/iommu-fault")]
#[case("stale-status", "ring/descriptor")]
fn a_broken_data_path_is_one_finding_over_builds_and_scenarios(
    #[case] fault: &str,
    #[case] check: &str,
) {
    let scenarios = "--scenario cycles --scenario fault/attach --scenario fault/up";
    let ran = faulty::run(fault, &format!("--on model:82540 {scenarios}")).exits(1);
    let [_, finding] = ran.stdout.split("error[").collect::<Vec<_>>()[..] else {
        panic!("there is one cause");
    };
    assert!(finding.starts_with(check));
    assert_contains(finding, &format!("--> {}", faulty::site(fault)));
}
