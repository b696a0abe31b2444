//! `--debug`, with gdb in batch mode.

mod support;

use rstest::rstest;
use support::{Ran, assert_contains, checks, faulty, nicbench};

const MODEL: &str = "--on model:82574 --build diag";

/// Runs `cycles` with a fault, and gives gdb these commands once it has shown the stop.
fn debug(fault: &str, words: &str, commands: &[&str]) -> Ran {
    let commands = commands.iter().map(|command| format!(" -ex '{command}'"));
    let gdb = format!("--debug=gdb -nx -batch{}", String::from_iter(commands));
    Ran::new(faulty::command(fault, words).arg(gdb)).exits(1)
}

/// Expects that the backtrace has the fault's line, and that gdb has selected it.
#[track_caller]
fn assert_stopped_at_its_line(ran: &Ran, fault: &str) {
    let frames = Vec::from_iter(ran.stdout.lines().filter(|line| line.starts_with('#')));
    let (selected, backtrace) = frames.split_last().expect("gdb shows frames");
    let is_guilty = |frame: &&str| faulty::sites(fault).iter().any(|it| frame.ends_with(it));
    assert!(backtrace.iter().any(is_guilty));
    assert!(is_guilty(selected), "{selected}");
}

#[rstest]
#[case("kassert", "stopped where the stack saw assert/kassert")]
#[case("panic", "stopped where the stack saw crash/panic")]
#[case("segfault", "raised a fatal signal")]
#[case("abort", "raised a fatal signal")]
#[case("read-after-free", "raised a fatal signal")]
#[case("required-bits", "chip/required-bits")]
#[case("futile-poll", "chip/poll-limit")]
#[case("poll", "stopped at the deadline")]
#[case("free-live-ring", "dma/freed-while-owned")]
#[case("leak-malloc", "leak/malloc shows only later")]
fn gdb_starts_at_the_drivers_line(#[case] fault: &str, #[case] why: &str) {
    let ran = debug(fault, MODEL, &[]);
    assert_contains(&ran.stderr, why);
    assert_stopped_at_its_line(&ran, fault);
}

#[test]
fn a_finding_from_outside_stops_before_the_unmount_and_says_so() {
    let ran = debug("duplicate-frame", MODEL, &["info line deaths.rs:30"]);
    assert_contains(
        &ran.stderr,
        "from outside the stack; the driver is still mounted",
    );
    assert_contains(&ran.stdout, " <plant+");
}

#[test]
fn a_wrong_frame_leads_to_the_register_write_that_explains_it() {
    let ran = debug("fcs-left-on", MODEL, &[]);
    assert_contains(&ran.stderr, "traffic/corrupt shows only later");
    assert_contains(&ran.stdout, "self.registers.write(RCTL, receiver);");
}

#[test]
fn the_stack_can_be_stepped_and_the_verdict_is_that_of_the_first_run() {
    let commands = ["finish", "stepi", "tbreak send", "continue", "continue"];
    let ran = debug("leak-malloc", MODEL, &commands);
    assert_contains(&ran.stdout, "hit Temporary breakpoint 1");
    assert_contains(&ran.stdout, "[Inferior 1 (process 1) exited normally]");
    assert_eq!(checks(&ran.results()[0]), ["leak/malloc"]);
}

#[test]
fn a_guest_stops_at_the_line_and_waits_for_the_user() {
    // The fault may come again before the operation in hand ends, so one `continue` may not do.
    let commands = ["shell sleep 3", "info threads", "continue", "continue"];
    let words = "--on qemu:e1000e --build diag --set hw.faulty.on_receive=1";
    let ran = debug("segfault", words, &commands);
    assert_stopped_at_its_line(&ran, "segfault");
    assert_contains(&ran.stdout, "(faulty0 admin)");
    assert!(!ran.stdout.contains("in ?? ()"));
    assert_contains(&ran.stdout, "[Inferior 1 (process 1) exited");
    assert_eq!(checks(&ran.results()[0]), ["crash/segfault"]);
}

#[test]
fn a_run_without_a_finding_opens_no_debugger() {
    let ran = Ran::new(faulty::command("none", MODEL).arg("--debug=gdb -batch")).exits(0);
    assert!(!ran.stderr.contains("debug:"));
}

#[test]
fn a_missing_gdb_is_an_error_before_anything_runs() {
    let ran = Ran::new(nicbench("run em --on model --debug").env("PATH", "/nowhere")).exits(2);
    assert_contains(&ran.stderr, "install gdb, or name one with --debug=PATH");
    assert!(ran.report.is_null());
}
