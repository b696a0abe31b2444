//! `nicbench run` through a QEMU guest's VFIO and IOMMU.

mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use qemu::{Kernel, Qemu};
use rstest::rstest;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, geteuid, kill_process, pidfd_open};
use support::faulty::{self, assert_found};
use support::{
    PROGRAM, ROOT, Ran, assert_clean_cycles, assert_contains, modules, nicbench, run, text,
};
use tempfile::TempDir;

const CYCLES: &str = "--accel tcg --jobs 1 --scenario cycles";

const NOBODY: u32 = 65534;

#[test]
fn em_passes_on_both_nics_with_the_frames_that_the_models_give() {
    let emulated = run(&format!("em --on qemu {CYCLES} --cycles 8")).exits(0);
    assert_eq!(
        emulated.verdicts(),
        [
            "em standard qemu:e1000 pass",
            "em diag qemu:e1000 pass",
            "em standard qemu:e1000e pass",
            "em diag qemu:e1000e pass",
        ]
    );
    let modelled = run(&format!("em --on model {CYCLES} --cycles 8")).exits(0);
    assert_eq!(modelled.results().len(), 4);
    for (emulated, modelled) in emulated.results().iter().zip(modelled.results()) {
        assert_clean_cycles(emulated, "em");
        assert_eq!(emulated["cycles"], 8);
        for key in ["sent", "received", "digest"] {
            assert_eq!(emulated["frames"][key], modelled["frames"][key], "{key}");
        }
    }
}

/// `nicbench run WORDS` under QEMU 11.
fn run_on_qemu_11(words: &str) -> Ran {
    let mut install = Command::new(Path::new(ROOT).join("ci/qemu11"));
    let installed = install.stderr(Stdio::inherit()).output().unwrap();
    assert!(installed.status.success(), "ci/qemu11 failed");
    let program = str::from_utf8(&installed.stdout).unwrap().trim();
    Ran::new(nicbench(&format!("run {words}")).env("NICBENCH_QEMU", program))
}

/// One scenario of each family. `ci/matrix` runs them all.
#[rstest]
#[case::system(run, "em --on qemu:e1000e --build standard")]
#[case::eleven(run_on_qemu_11, "em --on qemu:e1000 --build diag")]
#[case::served(run_on_qemu_11, "ixgbe --on qemu:82599 --build standard")]
fn each_family_passes_on_a_real_clock(#[case] run: fn(&str) -> Ran, #[case] words: &str) {
    let sample = [
        "traffic/high-addresses",
        "offload/vlan",
        "filter/unicast",
        "lro/runs",
        "link/media",
        "stats/traffic",
        "fault/descriptors",
    ];
    let scenarios = sample.join(" --scenario ");
    let ran = run(&format!(
        "{words} --accel tcg --jobs 1 --scenario {scenarios}"
    ))
    .exits(0);
    let outcomes = ran.results().iter().map(|result| text(&result["outcome"]));
    assert_eq!(Vec::from_iter(outcomes), sample.map(|_| "pass"));
}

#[test]
fn an_emulators_fault_is_a_named_skip_of_what_would_be_a_finding() {
    let words = "em --on qemu:e1000e --build standard --accel tcg --scenario traffic/fcs";
    let excused = run(words).exits(0);
    let reason = &excused.results()[0]["skipped_cases"][0]["reason"];
    assert_contains(text(reason), "(emulator fault no-fcs)");
    run(&format!("{words} --try-emulator-faults")).exits(1);
}

/// `ci/matrix` runs all scenarios.
#[test]
fn a_driver_of_a_chip_without_a_model_finds_its_nic_and_passes() {
    let module = modules::twins("rtl8139").join("devs-rtl8139.so");
    let words = format!("--on qemu {CYCLES} --cycles 5 --scenario offload/tso");
    let ran = Ran::new(nicbench(&format!("run {words}")).arg(module)).exits(0);
    let passes = ["standard", "diag"].map(|build| format!("rtl8139 {build} qemu:rtl8139 pass"));
    assert_eq!(ran.verdicts(), passes.map(|it| [it.clone(), it]).concat());
    assert_clean_cycles(&ran.results()[2], "rtl");
    assert_contains(
        &ran.stdout,
        "on qemu:rtl8139, registers and descriptors went unchecked",
    );
}

#[test]
fn ixgbe_passes_on_the_served_model() {
    let ran = run_on_qemu_11(&format!("ixgbe --on qemu:82599 {CYCLES}")).exits(0);
    assert_eq!(
        ran.verdicts(),
        [
            "ixgbe standard qemu:82599 pass",
            "ixgbe diag qemu:82599 pass"
        ]
    );
    for result in ran.results() {
        assert_clean_cycles(result, "ix");
    }
}

#[test]
fn the_systems_qemu_skips_the_served_model_by_name_if_it_is_too_old() {
    let system = Qemu::at(Path::new("qemu-system-x86_64")).unwrap();
    let words = format!("run ixgbe --on qemu:82599 --build diag {CYCLES} --cycles 1");
    let ran = Ran::new(nicbench(&words).env_remove("NICBENCH_QEMU"));
    if system.supports_vfio_user() {
        assert_eq!(ran.exits(0).verdicts(), ["ixgbe diag qemu:82599 pass"]);
    } else {
        let reason = format!("QEMU {} has no vfio-user", system.version());
        assert_contains(text(&ran.results()[0]["reason"]), &reason);
        assert_eq!(ran.exits(125).verdicts(), ["ixgbe diag qemu:82599 skip"]);
    }
}

/// Cycle 5 meets what is left of cycle 4's flood with its smallest ring.
#[test]
fn a_floods_leftovers_are_not_held_against_a_driver() {
    let words = format!("--on qemu:e1000 --build standard {CYCLES} --cycles 5");
    assert_clean_cycles(&faulty::run("none", &words).results()[0], "faulty");
}

#[rstest]
#[case("leak-malloc", "standard", "leak/malloc")]
#[case("leak-map", "diag", "leak/dma-map")]
#[case("leak-lro", "standard", "leak/lro")]
#[case("leak-callout", "diag", "leak/callout")]
#[case("kassert", "diag", "assert/kassert")]
#[case("panic", "standard", "crash/panic")]
#[case("segfault", "standard", "crash/segfault")]
#[case("abort", "diag", "crash/abort")]
#[case("spin", "standard", "hang/deadline")]
#[case("free-live-ring", "standard", "dma/freed-while-owned")]
fn a_fault_is_found_and_the_run_goes_on(
    #[case] fault: &str,
    #[case] build: &str,
    #[case] check: &str,
) {
    let words = format!("--on qemu:e1000e --build {build} {CYCLES} --cycles 2");
    let ran = faulty::run(fault, &words).exits(1);
    let result = &ran.results()[0];
    assert_found(result, fault, check);
    assert_contains(&ran.log(result), "footprint after cycle 2");
}

#[rstest]
#[case("stack-overflow", "crash/segfault")]
#[case("poll", "hang/deadline")]
fn a_death_in_an_interrupts_thread_is_found(#[case] fault: &str, #[case] check: &str) {
    let words = format!("--on qemu:e1000e --build standard {CYCLES} --cycles 1");
    let ran = faulty::run(fault, &format!("{words} --set hw.faulty.on_receive=1"));
    assert_found(&ran.exits(1).results()[0], fault, check);
}

#[test]
fn it_needs_no_root() {
    let words = format!("run em --on qemu:e1000e --build diag {CYCLES} --cycles 2");
    let ran = if geteuid().is_root() {
        run_as_nobody(&words)
    } else {
        Ran::new(&mut nicbench(&words))
    };
    assert_clean_cycles(&ran.exits(0).results()[0], "em");
}

/// Root's folders may be closed to others, so the program and any downloaded kernel are copied.
fn run_as_nobody(words: &str) -> Ran {
    let (home, cache) = (TempDir::new().unwrap(), qemu::default_cache());
    Kernel::obtain(None, &cache, &|line| println!("{line}")).unwrap();
    let succeeds = |command: &mut Command| assert!(command.status().unwrap().success());
    let kernels = Some(cache.join("kernels")).filter(|folder| folder.exists());
    succeeds(
        Command::new("cp")
            .args(["-r", PROGRAM])
            .args(kernels)
            .arg(home.path()),
    );
    succeeds(
        Command::new("chown")
            .args(["-R", &NOBODY.to_string()])
            .arg(home.path()),
    );

    let mut command = Command::new(home.path().join("nicbench"));
    command.args(words.split(' ')).uid(NOBODY).gid(NOBODY);
    command
        .env_remove("NICBENCH_QEMU")
        .env("NICBENCH_CACHE", home.path());
    Ran::into_folder(command.current_dir(home.path()), home)
}

fn children_of(parent: u32) -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        status
            .contains(&format!("PPid:\t{parent}\n"))
            .then_some(pid)
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.filter_map(child).collect()
}

#[rstest]
#[case::qemu("qemu:e1000e")]
#[case::stack("model:82574")]
fn neither_a_child_nor_an_old_report_outlives_a_sigkill(#[case] target: &str) {
    let out = TempDir::new().unwrap();
    let report = out.path().join("report.json");
    fs::write(&report, "of an earlier run").unwrap();
    let words = format!("run em -v --on {target} --build standard {CYCLES} --cycles 1000000 --out");
    let mut command = nicbench(&words);
    let mut bench = command
        .arg(out.path())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(bench.stderr.take().unwrap()).lines();
    let is_under_way = lines.any(|line| line.unwrap().contains("cycle number=2"));
    let children = children_of(bench.id()).into_iter();
    let children = Vec::from_iter(children.map(|pid| pidfd_open(pid, PidfdFlags::empty())));
    bench.kill().unwrap();
    bench.wait().unwrap();

    assert!(is_under_way && !children.is_empty());
    assert!(!fs::read_to_string(report).is_ok_and(|json| !json.contains(r#""complete": false"#)));
    let patience = Duration::from_secs(60).try_into().unwrap();
    for child in children {
        let child = child.unwrap();
        let ended = poll(&mut [PollFd::new(&child, PollFlags::IN)], Some(&patience));
        assert_eq!(ended, Ok(1));
    }
}

#[test]
fn a_killed_qemu_is_an_error_and_the_next_scenario_gets_a_new_guest() {
    let out = TempDir::new().unwrap();
    let words = format!("run em -v --on qemu:e1000e --build standard {CYCLES} --cycles 1000000");
    let mut command = nicbench(&format!("{words} --scenario traffic/fcs --out"));
    command.arg(out.path()).stderr(Stdio::piped());
    let mut bench = command.spawn().unwrap();
    let mut lines = BufReader::new(bench.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("cycle number=1")));
    for qemu in children_of(bench.id()) {
        kill_process(qemu, Signal::KILL).unwrap();
    }
    lines.for_each(drop);

    assert_eq!(bench.wait().unwrap().code(), Some(125));
    let report = support::read(out.path().join("report.json"));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let [killed, next] = [0, 1].map(|index| &report["results"][index]);
    assert_contains(text(&killed["reason"]), "QEMU ended (signal: 9");
    assert_eq!([&killed["outcome"], &next["outcome"]], ["error", "pass"]);
}
