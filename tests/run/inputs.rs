//! Bad input is refused by name, with exit status 2.

use std::fs;
use std::path::Path;

use rstest::rstest;
use tempfile::TempDir;

use crate::support::{Ran, assert_contains, faulty, nicbench, run};

#[rstest]
#[case::driver("emm", "\"emm\"; name one of em, ixgbe")]
#[case::missing_file("./devs-gone.so", "./devs-gone.so")]
#[case::no_elf("Cargo.toml", "Cargo.toml is not a driver module")]
#[case::no_module("/bin/sh", "/bin/sh is not a driver module")]
#[case::no_file("/dev/null", "/dev/null is not a driver module")]
#[case::no_crate("docs", "docs is not a driver's source folder")]
#[case::target("--on bench", "'bench'")]
#[case::chip("--on model:8254", "'model:8254'")]
#[case::nic("--on qemu:rtl8193", "pcnet, rtl8139, tulip")]
#[case::scenario("--scenario cycle", "\"cycle\"")]
#[case::one_scenario_of_two("--scenario cycles --scenario x*y", "\"x*y\"")]
#[case::build("--build debug", "'debug'")]
#[case::no_cycles("--cycles 0", "'0' for '--cycles")]
#[case::negative_cycles("--cycles -3", "'-3' for '--cycles")]
#[case::cycles_in_words("--cycles many", "'many' for '--cycles")]
#[case::huge_seed("--seed 18446744073709551616", "'18446744073709551616' for '--seed")]
#[case::no_jobs("--jobs 0", "'0' for '--jobs")]
#[case::setting_without_value("--set hw.em.x", "'hw.em.x'")]
#[case::setting_in_words("--set hw.em.x=on", "'hw.em.x=on'")]
#[case::kernel("--kernel Cargo.toml", "Cargo.toml as a kernel")]
#[case::accelerator("--accel hvf", "'hvf'")]
fn is_refused_before_anything_runs(#[case] words: &str, #[case] message: &str) {
    let ran = run(words).exits(2);
    assert_contains(&ran.stderr, message);
    assert_eq!(ran.stdout, "");
    assert_eq!(fs::read_dir(ran.out.path()).unwrap().count(), 0);
}

#[rstest]
#[case::misspelt("hw.em.typo=1", "hw.em.typo: no driver or stack read")]
#[case::out_of_range(
    "dev.em.0.iflib.override_ntxds=7",
    "override_ntxds is 7; use a multiple"
)]
fn a_setting_that_cannot_apply_is_refused(#[case] setting: &str, #[case] message: &str) {
    let words = "em --on model:82574 --build standard --scenario cycles --cycles 1";
    let ran = run(&format!("{words} --set {setting}")).exits(2);
    assert_contains(&(ran.stdout + &ran.stderr), message);
}

#[test]
fn an_output_folder_that_cannot_be_made_is_named() {
    let output = nicbench("run --on model --out Cargo.toml/out").output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_contains(str::from_utf8(&output.stderr).unwrap(), "Cargo.toml/out");
}

#[rstest]
#[case::empty(0)]
#[case::header_alone(64)]
#[case::cut_short(200_000)]
fn a_part_of_a_module_is_no_module(#[case] len: usize) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("devs-part.so");
    fs::write(&file, &fs::read(faulty::standard()).unwrap()[..len]).unwrap();
    let ran = Ran::new(nicbench("run --on model").arg(file)).exits(2);
    assert_contains(&ran.stderr, "devs-part.so is not a driver module");
}

/// That is a build fault, which `git bisect run` must skip.
#[test]
fn a_driver_that_does_not_compile_cannot_be_judged() {
    let folder = TempDir::new().unwrap();
    let write_crate = |path: &Path, name: &str, more: &str, source: &str| {
        let manifest = format!(
            "package = {{ name = '{name}', edition = '2024' }}\nlib.path = 'lib.rs'\n{more}"
        );
        fs::create_dir_all(path).unwrap();
        fs::write(path.join("Cargo.toml"), manifest).unwrap();
        fs::write(path.join("lib.rs"), source).unwrap();
    };
    // The real kpi would take long to build, only to go unused.
    write_crate(&folder.path().join("kpi"), "kpi", "features.diag = []", "");
    let more = "dependencies.kpi.path = 'kpi'\n[workspace]";
    write_crate(folder.path(), "broken", more, "const RING: u8 = missing;");
    let ran = Ran::new(nicbench("run --on model").arg(folder.path())).exits(125);
    assert_contains(&ran.stderr, "cannot find value `missing`");
    assert_contains(
        &ran.stderr,
        &format!("cannot build {}", folder.path().display()),
    );
}
