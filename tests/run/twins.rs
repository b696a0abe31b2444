//! How a driver's two builds are named, found and kept apart.

use std::fs;
use std::path::{Path, PathBuf};

use rstest::rstest;
use tempfile::TempDir;

use crate::support::faulty::{self, assert_found};
use crate::support::{Ran, assert_contains, assert_reproduces, nicbench, run, text};

const ONE_CYCLE: &str = "--on model:82574 --scenario cycles --cycles 1";

fn run_file(file: &Path, words: &str) -> Ran {
    Ran::new(nicbench(&format!("run {ONE_CYCLE} {words}")).arg(file))
}

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes, part)
}

#[rstest]
#[case::standard(faulty::standard())]
#[case::diag(faulty::diag())]
fn either_file_brings_its_twin(#[case] file: PathBuf) {
    let ran = run_file(&file, &format!("--set {}", faulty::setting("kassert")));
    assert_eq!(
        ran.exits(1).verdicts(),
        [
            "faulty standard model:82574 pass",
            "faulty diag model:82574 fail"
        ]
    );
}

#[test]
fn a_lone_file_under_an_odd_name_runs_and_its_twin_is_a_named_skip() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("it's a $driver; é.so");
    fs::copy(faulty::standard(), &file).unwrap();
    let ran = run_file(&file, &format!("--set {}", faulty::setting("panic"))).exits(1);
    let [standard, diag] = ran.results() else {
        panic!("there is one result for each build");
    };
    assert_found(standard, "panic", "crash/panic");
    assert_reproduces(standard);
    assert_eq!(diag["outcome"], "skip");
    assert_contains(text(&diag["reason"]), "no diag twin");
}

#[test]
fn a_source_folder_is_built_both_ways() {
    let setting = faulty::setting("kassert");
    let ran = run(&format!("{} {ONE_CYCLE} --set {setting}", faulty::FOLDER)).exits(1);
    assert_eq!(ran.results()[0]["outcome"], "pass");
    assert_found(&ran.results()[1], "kassert", "assert/kassert");
    assert_reproduces(&ran.results()[1]);
}

#[test]
fn a_short_name_picks_the_driver() {
    assert_eq!(
        run("ix --on model --scenario cycles --cycles 1").verdicts(),
        [
            "ixgbe standard model:82599 pass",
            "ixgbe diag model:82599 pass"
        ]
    );
}

#[rstest]
#[case(faulty::diag(), "diag", "standard")]
#[case(faulty::standard(), "standard", "diag")]
fn the_wrong_flavour_is_refused(#[case] file: PathBuf, #[case] module: &str, #[case] stack: &str) {
    let ran = run_file(&file, &format!("--build {stack}")).exits(2);
    assert_contains(&ran.stderr, file.to_str().unwrap());
    assert_contains(&ran.stderr, &format!("is a {module} module"));
    assert_contains(&ran.stderr, &format!("is the {stack} stack"));
}

#[test]
fn another_abi_version_is_refused() {
    let (ours, theirs) = (abi::VERSION, abi::VERSION + 41);
    let mut module = fs::read(faulty::standard()).unwrap();
    let header = find(&module, &[&abi::MAGIC[..], &ours.to_le_bytes()].concat()).unwrap();
    module[header + abi::MAGIC.len()..][..4].copy_from_slice(&theirs.to_le_bytes());
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("devs-future.so");
    fs::write(&file, module).unwrap();
    assert_contains(
        &run_file(&file, "").exits(2).stderr,
        &format!("devs-future.so has ABI version {theirs}, but stack has ABI version {ours}"),
    );
}

/// A check cannot fire without its text. Each text is sought in the diag twin too, which shows
/// that it can be found.
#[rstest]
#[case::lock_assertions("stack#", "lock/assertion")]
#[case::lock_ownership("stack#", "lock/bad-release")]
#[case::sleep_checks("stack#", "lock/sleep-while-held")]
#[case::redzones("stack#", "redzone is damaged")]
#[case::dma_ledger("stack#", "dma/missing-sync")]
#[case::dma_overlap("stack#", "dma/overlap")]
#[case::stack_ktr("stack#", "TX queue %d")]
#[case::em_kassert("devs-em#.so", "no run in flight starts")]
#[case::em_ktr("devs-em#.so", "RX tail %x")]
#[case::ixgbe_kassert("devs-ixgbe#.so", "RS in the middle of a frame")]
#[case::ixgbe_ktr("devs-ixgbe#.so", "ix: reset %x")]
fn the_standard_twins_lack_diags_checks(#[case] name: &str, #[case] text: &str) {
    let embedded = Path::new(option_env!("NICBENCH_TWINS").unwrap_or(env!("OUT_DIR")));
    let has_it = ["", "-diag"].map(|suffix| {
        let twin = fs::read(embedded.join(name.replace('#', suffix))).unwrap();
        find(&twin, text.as_bytes()).is_some()
    });
    assert_eq!(has_it, [false, true]);
}
