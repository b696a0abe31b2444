//! Follows docs/tutorial.md to the letter.

use crate::desk::Desk;
use crate::support::{ROOT, read};

#[test]
fn the_tutorial_goes_as_it_is_written() {
    let (mut desk, page) = (Desk::new(), read(format!("{ROOT}/docs/tutorial.md")));
    let blocks = Vec::from_iter(page.split("```").skip(1).step_by(2));
    assert!(!blocks.is_empty());
    for block in blocks {
        if let Some(diff) = block.strip_prefix("diff\n--- ") {
            apply(&desk, diff);
        } else {
            let session = block
                .strip_prefix("console\n$ ")
                .expect("a diff or a session");
            session
                .split("\n$ ")
                .for_each(|step| follow(&mut desk, step));
        }
    }
}

fn apply(desk: &Desk, diff: &str) {
    let (file, lines) = diff.split_once('\n').unwrap();
    let without = |sign: char| {
        let kept = lines
            .split_inclusive('\n')
            .filter(|it| !it.starts_with(sign));
        String::from_iter(kept.map(|line| &line[1..]))
    };
    desk.edit(file, &without('+'), &without('-'));
}

/// Runs a step's first line, and expects its other lines in that order.
fn follow(desk: &mut Desk, step: &str) {
    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
    if let Some(folder) = command.strip_prefix("cd ") {
        return desk.here.push(folder);
    }
    let said = desk.run(command);
    assert_eq!(said.status, Some(shown.contains("error[").into()));
    assert!(!said.stderr.contains("warning"), "the compiler warns");
    assert!(!said.stdout.contains("warning["), "the bench warns");
    let mut printed = said.stdout.lines();
    for line in shown.lines() {
        let is_there = printed.any(|printed| fits(line, printed));
        assert!(is_there, "`{command}` does not print: {line}");
    }
}

fn fits(shown: &str, printed: &str) -> bool {
    match shown.split('…').collect::<Vec<_>>()[..] {
        [start, ""] => printed.starts_with(start),
        ["", middle, ""] => printed.contains(middle),
        _ => printed == shown,
    }
}
