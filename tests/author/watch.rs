//! `nicbench run --watch`.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};

use crate::desk::Desk;
use crate::support::assert_contains;

const IDLE: &str = "watching for a save";

struct Watcher {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Watcher {
    fn start(desk: &Desk, words: &str) -> Self {
        let mut shell = desk.shell(&format!("exec nicbench run --watch {words} 2>&1"));
        let mut child = shell.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    /// What it prints up to a line that holds some text.
    fn until(&mut self, text: &str) -> String {
        let mut printed = String::new();
        while !printed.contains(text) {
            let line = self.lines.next().expect("it goes on").unwrap();
            println!("{line}");
            printed += &(line + "\n");
        }
        printed
    }

    fn interrupt(&mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn each_save_brings_a_run_with_the_failures_first() {
    let desk = Desk::in_driver("watched");
    let (sound, faulty) = ("icr::RXT0 | icr::RXO;", "icr::RXT0;");
    desk.edit("src/interrupts.rs", sound, faulty);
    let words = ". --on model --build diag --scenario cycles --cycles 1 --scenario fault/overrun --jobs 1 --fail-fast";
    let mut watcher = Watcher::start(&desk, words);
    assert_contains(&watcher.until(IDLE), "1 passed, 1 failed, 0 skipped");

    desk.edit("src/tx.rs", "Ok(slot)", "Ok(next)");
    let printed = watcher.until(IDLE);
    assert_contains(&printed, "src/tx.rs has changed");
    assert_contains(&printed, "error[E0425]");

    // The failure now comes first, so --fail-fast leaves `cycles` out.
    desk.edit("src/tx.rs", "Ok(next)", "Ok(slot)");
    assert_contains(&watcher.until(IDLE), "0 passed, 1 failed, 1 skipped");

    desk.edit("src/interrupts.rs", faulty, sound);
    let printed = watcher.until(IDLE);
    assert_contains(&printed, "which failed before");
    assert_contains(&printed, "2 passed, 0 failed, 0 skipped");
    assert_eq!(watcher.interrupt(), Some(0));
}

#[test]
fn a_c_driver_is_run_again_when_a_header_outside_its_folder_is_saved() {
    let desk = Desk::new();
    let lay_out = "nicbench new --c nic && mkdir shared && mv nic/nic.h shared && \
                   echo \"include = ['../shared']\" >>nic/nicbench-driver.toml";
    desk.run(lay_out).ok();
    let words = "nic --on model --build standard --scenario cycles --cycles 1";
    let mut watcher = Watcher::start(&desk, words);
    assert_contains(&watcher.until(IDLE), "1 passed, 0 failed");

    desk.run("echo '#error broken' >>shared/nic.h").ok();
    let printed = watcher.until(IDLE);
    assert_contains(&printed, "shared/nic.h has changed");
    assert_contains(&printed, "#error broken");
}

#[test]
fn a_new_module_ends_the_run_of_the_old_one() {
    let desk = Desk::new();
    let module = desk.here.join("devs-faulty.so");
    std::fs::copy(crate::support::faulty::standard(), &module).unwrap();
    let endless =
        "devs-faulty.so --on model:82540 --scenario cycles --cycles 1 --rounds 1000000000";
    let mut watcher = Watcher::start(&desk, endless);
    watcher.until("round 1 is done");
    desk.run("touch devs-faulty.so").ok();
    watcher.until("devs-faulty.so has changed");
    watcher.until("round 1 is done");
    assert_eq!(watcher.interrupt(), Some(125));
}

#[rstest]
#[case("em", "--watch needs a driver's source folder")]
#[case(". --scenario nonesuch", "nonesuch")]
#[case(". --duration 1h", "cannot be used with")]
fn what_no_save_can_mend_is_refused(#[case] words: &str, #[case] why: &str) {
    let desk = Desk::in_driver("refused");
    desk.run(&format!("nicbench run --watch {words}"))
        .fails(2, why);
}
