//! nicbench's scenarios as the tests of a file with `harness = false`.
//!
//! `cargo test` hears of a skip when the test has run. nextest knows only a test's exit status, so it must
//! hear of skips when it lists the tests, and the program surveys them for that.

use std::env;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::Bench;
use crate::program::{self, Program, out_of_step};
use crate::protocol::{Event, Listed, Verdict};

/// A listing has no other place for a reason than the name.
const SKIPPED: &str = " (skipped: ";

pub fn main(bench: &Bench) -> ExitCode {
    let arguments = Arguments::from_args();
    let is_nextest = env::var_os("NEXTEST").is_some();
    let listed = match arguments.filter.as_deref() {
        // It has just listed the tests, and so built the driver.
        Some(name) if is_nextest && arguments.exact && !arguments.list => Ok(vec![parse(name)]),
        _ if arguments.list || arguments.ignored => list(bench, "--survey"),
        _ => list(bench, "--list").map(|all| all.into_iter().map(without_skip).collect()),
    };
    let listed = match listed {
        Ok(listed) => listed,
        Err(why) => {
            eprintln!("{why}");
            return ExitCode::from(101);
        }
    };
    let notes = Arc::new(Mutex::new(Vec::new()));
    let trial = |Listed { name, skip }| {
        let shown = match &skip {
            Some(reason) => format!("{name}{SKIPPED}{reason})"),
            None => name.clone(),
        };
        let (bench, notes, is_ignored) = (bench.clone(), notes.clone(), skip.is_some());
        let test = move || match run(&bench, &name)? {
            Verdict::Passed(text) => {
                notes.lock()?.push(text);
                Ok(Completion::Completed)
            }
            Verdict::Skipped(reason) if is_nextest => Err(late_skip(&reason, is_ignored)),
            Verdict::Skipped(reason) => Ok(Completion::ignored_with(reason)),
            Verdict::Failed(findings) => Err(findings.into()),
        };
        Trial::ignorable_test(shown, test).with_ignored_flag(is_ignored)
    };
    let conclusion = libtest_mimic::run(&arguments, listed.into_iter().map(trial).collect());
    if let Ok(mut notes) = notes.lock() {
        notes.sort();
        eprint!("{}", notes.concat());
    }
    conclusion.exit_code()
}

fn parse(shown: &str) -> Listed {
    let parts = shown
        .strip_suffix(')')
        .and_then(|it| it.split_once(SKIPPED));
    Listed {
        name: parts.map_or(shown, |(name, _)| name).into(),
        skip: parts.map(|(_, reason)| reason.into()),
    }
}

/// Such a test is run, and then gives its reason where libtest shows one.
fn without_skip(test: Listed) -> Listed {
    Listed { skip: None, ..test }
}

fn late_skip(reason: &str, was_listed: bool) -> Failed {
    let advice = match was_listed {
        true => "nextest would show that as a pass, so it fails",
        false => "it ran with an earlier build of the driver; from the next run on it is ignored",
    };
    format!("this test was skipped: {reason}\n{advice}").into()
}

fn list(bench: &Bench, task: &str) -> Result<Vec<Listed>, String> {
    match Program::start(bench, task, &program::folder())?.hear()? {
        Event::Listed(tests) => Ok(tests),
        other => Err(out_of_step(other)),
    }
}

fn run(bench: &Bench, name: &str) -> Result<Verdict, String> {
    match Program::start(bench, &format!("--test={name}"), &program::folder())?.hear()? {
        Event::Verdict(verdict) => Ok(verdict),
        other => Err(out_of_step(other)),
    }
}
