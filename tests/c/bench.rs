//! C drivers for tests to run.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::desk::Desk;
use crate::support::{ROOT, Ran, list, nicbench, read, text};

/// One mount on one model.
pub const BRIEFLY: &str = "--on model:82540 --scenario cycles --cycles 1";

/// A desk inside a new driver called `demo`. `options` are those of `nicbench new`.
pub fn new_driver(options: &str) -> Desk {
    let mut desk = Desk::new();
    desk.run(&format!("nicbench new {options} demo")).ok();
    desk.here.push("demo");
    desk
}

/// Runs the driver on a desk.
pub fn run_at(desk: &Desk, compiler: &str, words: &str) -> Ran {
    let mut command = nicbench(&format!("run . {words}"));
    Ran::new(command.current_dir(&desk.here).env("CC", compiler))
}

/// The iflib scaffold together with the files of `tests/c/extra`. All tests share its objects.
pub fn with_extras(compiler: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("extras-{compiler}"));
    let sources =
        ["harness/scaffold-c/iflib", "tests/c/extra"].map(|it| format!("{ROOT}/{it}/*.c"));
    fs::create_dir_all(&folder).unwrap();
    let draft = NamedTempFile::new_in(&folder).unwrap();
    fs::write(
        &draft,
        format!("name = 'sample'\nfreebsd = 14\nsources = {sources:?}"),
    )
    .unwrap();
    draft.persist(folder.join("nicbench-driver.toml")).unwrap();
    folder
}

/// Runs that driver briefly.
pub fn run_extras(compiler: &str, words: &str) -> Ran {
    let mut command = nicbench(&format!("run {BRIEFLY} {words}"));
    Ran::new(command.arg(with_extras(compiler)).env("CC", compiler))
}

/// As `file:line`, the one line of a file below `folder` that holds some text.
#[track_caller]
pub fn site_of(folder: impl AsRef<Path>, file: &str, text: &str) -> String {
    let source = read(folder.as_ref().join(file));
    let lines = source
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.contains(text));
    let [(_, number)] = Vec::from_iter(lines)[..] else {
        panic!("{file} must have {text:?} once");
    };
    format!("{file}:{number}")
}

/// The first finding of a check.
#[track_caller]
pub fn finding<'a>(ran: &'a Ran, check: &str) -> &'a Value {
    let mut findings = ran.results().iter().flat_map(|it| list(&it["findings"]));
    let found = findings.find(|it| text(&it["check"]) == check);
    found.unwrap_or_else(|| panic!("there is no {check}"))
}
