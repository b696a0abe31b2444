//! Runs a scenario of the user's as often as the program asks, and turns the verdict into a panic.

use std::any::Any;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::thread;

use crate::program::{self, Program, out_of_step};
use crate::protocol::{Call, Event, Verdict};
use crate::{Bench, Nic, Refusal};

/// The most characters of a test's name in that of its folder.
const MAX_NAME: usize = 200;

/// Why a scenario did not reach its end.
enum Trouble {
    /// The program ended it, at this call.
    Over(&'static Location<'static>),
    Refused(Refusal, &'static Location<'static>),
    Panicked(Box<dyn Any + Send>),
}

#[track_caller]
pub fn run(bench: &Bench, mut scenario: impl FnMut(&mut Nic) -> Result<(), Refusal>) {
    let mut nic = match Program::start(bench, "--own", &folder()) {
        Ok(program) => Nic::new(program),
        Err(why) => panic!("{why}"),
    };
    let (mut subject, mut trouble) = (String::new(), None);
    let verdict = loop {
        match nic.program.hear() {
            Ok(Event::Begin(next)) if trouble.is_none() => {
                subject = next;
                trouble = play(&mut nic, &mut scenario);
            }
            // Only a debugger has it run again after a finding.
            Ok(Event::Begin(_)) if matches!(trouble, Some(Trouble::Over(_))) => {
                play(&mut nic, &mut scenario);
            }
            Ok(Event::Begin(_)) => break Verdict::Passed(String::new()),
            Ok(Event::Verdict(verdict)) => break verdict,
            Ok(other) => break Verdict::Failed(out_of_step(other)),
            Err(why) => break Verdict::Failed(why),
        }
    };
    let (mut text, has_passed) = match verdict {
        Verdict::Passed(notes) => (notes, true),
        Verdict::Skipped(why) => (format!("this test cannot run: {why}\n"), false),
        Verdict::Failed(findings) => (findings, false),
    };
    match trouble {
        None if has_passed => return print!("{text}"),
        None => {}
        Some(Trouble::Over(call)) => text += &format!("the test ended in its call at {call}"),
        Some(Trouble::Refused(refusal, call)) => {
            text += &format!("with {subject}, the call at {call} was refused: {refusal}");
        }
        Some(Trouble::Panicked(panic)) => {
            eprintln!("{text}the test panicked with {subject}");
            resume_unwind(panic)
        }
    }
    panic!("\n{text}");
}

/// Whatever becomes of the scenario, the program still unmounts the driver and judges that.
fn play(
    nic: &mut Nic,
    scenario: &mut impl FnMut(&mut Nic) -> Result<(), Refusal>,
) -> Option<Trouble> {
    nic.is_over = false;
    let outcome = catch_unwind(AssertUnwindSafe(|| scenario(nic)));
    if nic.is_over {
        return Some(Trouble::Over(nic.last_call));
    }
    nic.program.say(&Call::End);
    match outcome {
        Ok(Ok(())) => None,
        Ok(Err(refusal)) => Some(Trouble::Refused(refusal, nic.last_call)),
        Err(panic) => Some(Trouble::Panicked(panic)),
    }
}

/// Rust names a test's thread after the test.
fn folder() -> PathBuf {
    let thread = thread::current();
    let name = thread.name().unwrap_or("test").replace("::", "-");
    let safe = |c: char| match c.is_ascii_alphanumeric() || c == '-' {
        true => c,
        false => '_',
    };
    program::folder().join(String::from_iter(name.chars().map(safe).take(MAX_NAME)))
}
