//! Markup and escapes in a driver's name, log or assertion stay text in every output.

use std::fs;

use rstest::rstest;
use tempfile::TempDir;

use crate::live_support::Sandbox;
use crate::reports::{junit, on_github};
use crate::support::{Ran, assert_contains, faulty, nicbench, text};

const ONE_CYCLE: &str = "--on model:82574 --build diag --cycles 1";

/// Nothing in it is obeyed by a terminal or by GitHub's runner, apart from our own annotations.
#[track_caller]
fn assert_inert(output: &str) {
    let is_active =
        |c: char| c.is_control() && !"\n\t".contains(c) || "\u{202e}\u{ffff}".contains(c);
    assert_eq!(output.find(is_active), None, "{output}");
    assert!(!output.contains("##["), "{output}");
    for command in output
        .lines()
        .filter(|it| it.trim_start().starts_with("::"))
    {
        let head = command.split("::").nth(1).unwrap();
        assert_contains(head, "title=nicbench%3A ");
    }
}

fn assert_all_inert(ran: &Ran, summary: &str) {
    let (xml, page) = (ran.file("junit.xml"), ran.file("report.html"));
    for output in [&ran.stdout, &ran.stderr, &ran.file("report.json"), summary] {
        assert_inert(output);
    }
    for markup in [&xml, &page] {
        assert!(!markup.contains("<img") && !markup.contains(['\x1b', '\u{9b}', '\u{ffff}']));
        assert_contains(markup, "&lt;img&gt;");
        assert_contains(markup, "\\u{1b}[2J");
    }
    assert_eq!(junit(ran).failures, 1);
    // Outside the fences, which the driver's three backticks must not close.
    let parts = summary.split("\n````").step_by(2);
    assert!(!parts.collect::<String>().contains("<img"), "{summary}");
    assert_contains(summary, "<img>");
}

#[rstest]
#[case::names(1, "leak/lock")]
#[case::assertion(2, "assert/kassert")]
fn in_a_run(#[case] level: u8, #[case] check: &str) {
    let words = format!("{ONE_CYCLE} --set hw.faulty.markup={level}");
    let (ran, summary) = on_github(&mut faulty::command("none", &words));
    let finding = &ran.results()[0]["findings"][0];
    assert_eq!(finding["check"], check);
    assert_contains(text(&finding["message"]), "\x1b[2J\u{9b}");
    assert_all_inert(&ran, &summary);
    assert_inert(&ran.log(&ran.results()[0]));
    // The runner would read the driver's `%0A` as a new line.
    assert_contains(&ran.stdout, "%250A");
}

#[test]
fn in_a_report_from_elsewhere() {
    let markup = r"\n::error::<img>\u001b[2J##[group]\n```\n";
    let mut stored = include_str!("report-format-1.json").to_owned();
    for part in [
        "faulty",
        "model:82574",
        "leak/lro",
        "LRO",
        "made here",
        "logs/",
    ] {
        stored = stored.replace(&format!("\"{part}"), &format!("\"javascript:{markup}"));
    }
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("report.json"), stored).unwrap();
    let (merged, summary) = on_github(nicbench("merge").arg(folder.path()));
    assert_all_inert(&merged, &summary);
    assert!(!merged.file("report.html").contains("href=\"javascript"));
}

#[test]
fn a_module_with_markup_for_a_name_is_refused_in_plain_text() {
    let mut module = fs::read(faulty::standard()).unwrap();
    for at in Vec::from_iter(memchr::memmem::find_iter(&module, b"faulty")) {
        module[at..][..6].copy_from_slice(b"##[\x1bc<");
    }
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("\n::error::\x1bc.so");
    fs::write(&file, module).unwrap();
    let ran = Ran::new(nicbench("run --on model").arg(file)).exits(2);
    assert_contains(&ran.stderr, "has the name");
    assert_inert(&ran.stderr);
}

#[test]
fn in_the_live_tools() {
    let sandbox = Sandbox::with("stack-diag -m pci --on model:82574");
    let module = faulty::diag();
    for words in ["etap enable", "sysctl -T hw.faulty.markup=1"] {
        sandbox.ok(words);
    }
    sandbox.ok(&format!("mount {}", module.display()));
    let unmount = format!(
        "umount {}",
        sandbox
            .ok("mount")
            .lines()
            .rfind(|it| it.ends_with(".so"))
            .unwrap()
    );
    for words in [
        "etap info",
        "etap show",
        "etap show --json",
        "etap monitor",
        "etap monitor --json",
        "ktrdump",
        "slog2info",
        &unmount,
    ] {
        let said = sandbox.run(words);
        let all = said.stdout + &said.stderr;
        assert_contains(&all, "<img>");
        assert_inert(&all);
    }
    assert_inert(&sandbox.ok("sysctl -a"));
}
