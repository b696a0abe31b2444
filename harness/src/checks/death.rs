//! A driver must not stop, crash or hang its stack.

use control::agent::Death;
use control::evidence::{Blame, LastWord, Origin, ThreadState, Violation};

/// Says what killed a stack. It is the driver's fault only if the driver's code was involved.
pub fn explain(death: Death, doing: &str) -> Violation {
    let mut stuck = Vec::new();
    for word in death.last_words {
        match word {
            LastWord::Fatal(violation) => return blame_bench_unless_driver_is_named(violation),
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
                return blame_bench_unless_driver_is_named(
                    Violation::new(check, message).at("here", origin(&thread)),
                );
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
    blame_bench_unless_driver_is_named(violation)
}

fn origin(thread: &ThreadState<'_>) -> Origin {
    Origin::Calls(thread.calls.to_vec())
}

fn blame_bench_unless_driver_is_named(mut violation: Violation) -> Violation {
    let in_module = |(_, origin): &(_, Origin)| origin.involves_module();
    if violation.blame == Blame::Driver && !violation.places.iter().any(in_module) {
        violation.blame = Blame::Bench;
        violation.message += " (outside the driver's code)";
    }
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
        )
    }

    #[rstest]
    #[case::killed_from_outside(vec![])]
    #[case::crash_in_the_stack(vec![LastWord::Signal { number: 11, access: "".into(), thread: thread("main", true, &[1]) }])]
    #[case::hang_in_the_stack(vec![LastWord::Stuck(thread("main", false, &[1]))])]
    fn a_death_without_the_driver_is_not_its_fault(#[case] last_words: Vec<LastWord<'static>>) {
        assert_eq!(explained(last_words).blame, Blame::Bench);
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
