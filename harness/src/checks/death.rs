//! A driver must not stop, crash or hang its stack.

use control::agent::Death;
use control::evidence::{Blame, LastWord, Origin, ThreadState, Violation};

/// Says what killed a stack. It is a finding only if the code under test was involved: the driver,
/// or the framework, whose origins `in_framework` knows.
pub fn explain(death: Death, doing: &str, in_framework: impl Fn(&Origin) -> bool) -> Violation {
    let assign = |violation: Violation| {
        let is_framework = violation.places.iter().any(|(_, it)| in_framework(it));
        assign_blame(violation, is_framework)
    };
    let mut stuck = Vec::new();
    for word in death.last_words {
        match word {
            LastWord::Fatal(violation) => return assign(violation),
            LastWord::Signal {
                number,
                access,
                thread,
            } => {
                let (check, what) = describe_signal(number);
                // Rust's advice to set that variable does not apply: the finding has the calls.
                let output = death.output.lines();
                let details = std::iter::once(&*access)
                    .chain(output.filter(|line| !line.contains("RUST_BACKTRACE")))
                    .filter(|text| !text.is_empty());
                let details: String = details.map(|text| format!(": {text}")).collect();
                let message = format!(
                    "{what} in thread \"{}\" during {doing}{details}",
                    thread.name
                );
                return assign(Violation::new(check, message).at("here", origin(&thread)));
            }
            LastWord::Stuck(thread) => stuck.push(thread),
            LastWord::Injected(_) => {}
        }
    }
    if stuck.is_empty() {
        let message = format!(
            "the stack ended during {doing} ({}) {}",
            death.status, death.output
        );
        return Violation {
            blame: Blame::Bench,
            ..Violation::new("crash/exit", message.trim_end())
        };
    }
    stuck.sort_by_key(|thread| !thread.busy);
    let violation = stuck.iter().fold(
        Violation::new("hang/deadline", format!("{doing} does not end")),
        |violation, thread| {
            let verb = if thread.busy { "loops" } else { "is blocked" };
            violation.at(
                format!("thread \"{}\" {verb} here", thread.name),
                origin(thread),
            )
        },
    );
    // Threads that wait in the framework may be waiting for a machine that has stalled.
    assign_blame(violation, stuck[0].busy && in_framework(&origin(&stuck[0])))
}

fn origin(thread: &ThreadState<'_>) -> Origin {
    Origin::Calls(thread.calls.to_vec())
}

fn assign_blame(mut violation: Violation, is_framework: bool) -> Violation {
    let in_module = |(_, origin): &(_, Origin)| origin.involves_module();
    if violation.blame != Blame::Driver || violation.places.iter().any(in_module) {
        return violation;
    }
    if is_framework {
        return violation.note("this is in the framework: no line of the driver was running");
    }
    violation.blame = Blame::Bench;
    violation.message += " (outside the driver's code)";
    violation
}

/// The numbers are Linux's on x86-64.
fn describe_signal(number: i32) -> (&'static str, &'static str) {
    match number {
        11 => ("crash/segfault", "segmentation fault"),
        7 => ("crash/segfault", "bus error"),
        6 => ("crash/abort", "abort"),
        8 => ("crash/trap", "arithmetic trap"),
        _ => ("crash/trap", "illegal instruction"),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const IN_MODULE: u64 = 1 << 48;
    const IN_FRAMEWORK: u64 = 0x1f;

    fn thread(name: &'static str, busy: bool, calls: &'static [u64]) -> ThreadState<'static> {
        ThreadState {
            name: name.into(),
            busy,
            calls: calls.into(),
        }
    }

    fn explained(last_words: Vec<LastWord<'static>>) -> Violation {
        explain(
            Death {
                status: "signal: 9".into(),
                last_words,
                output: String::new(),
            },
            "the mount",
            |origin| *origin == Origin::Calls(vec![IN_FRAMEWORK]),
        )
    }

    #[rstest]
    #[case::killed_from_outside(vec![])]
    #[case::crash_in_the_stack(vec![LastWord::Signal { number: 11, access: "".into(), thread: thread("main", true, &[1]) }])]
    #[case::hang_in_the_stack(vec![LastWord::Stuck(thread("main", false, &[1]))])]
    #[case::wait_in_the_framework(vec![LastWord::Stuck(thread("main", false, &[IN_FRAMEWORK]))])]
    fn a_death_without_the_driver_is_not_its_fault(#[case] last_words: Vec<LastWord<'static>>) {
        assert_eq!(explained(last_words).blame, Blame::Bench);
    }

    #[rstest]
    #[case::crash(LastWord::Signal { number: 11, access: "".into(), thread: thread("main", true, &[IN_FRAMEWORK]) })]
    #[case::endless_loop(LastWord::Stuck(thread("main", true, &[IN_FRAMEWORK])))]
    fn a_death_in_the_framework_is_a_finding_that_says_so(#[case] last_word: LastWord<'static>) {
        let violation = explained(vec![last_word]);
        assert_eq!(violation.blame, Blame::Driver);
        assert!(violation.notes[0].contains("in the framework"));
    }

    #[test]
    fn a_hang_points_at_the_thread_that_loops_before_those_that_wait_for_it() {
        let threads = [
            thread("main", false, &[IN_MODULE + 1]),
            thread("irq", true, &[IN_MODULE + 2]),
        ];
        let violation = explained(threads.map(LastWord::Stuck).into());
        assert_eq!(violation.blame, Blame::Driver);
        assert_eq!(
            violation.places[0],
            (
                "thread \"irq\" loops here".into(),
                Origin::Calls(vec![IN_MODULE + 2])
            )
        );
    }
}
