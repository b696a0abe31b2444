//! Runs that start on this machine, and reach the lab through ssh.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::commands::{ENDLESS, Job, lab_file};
use super::machine::{EM, EM_PEER, Lab, MANAGEMENT, PLUGGED, Port, UPLINK};
use super::mishaps::lab_error;
use super::tour::assert_passed;
use crate::support::faulty::{self, assert_found};
use crate::support::{Ran, assert_contains, checks, list, modules, nicbench, text};

const ONE_CYCLE: &str = "--on lab --build standard --scenario cycles --cycles 1";

/// What the faulty driver does to the NVM, if it may.
const CHANGE: &str = "word 0x3e from 0xffff to 0xbad0";

/// Completer Abort, among the bits of AER's uncorrectable error status.
const COMPLETER_ABORT: u32 = 1 << 15;

fn peer() -> String {
    format!("kernel:{EM_PEER}")
}

fn start<'a>(lab: &'a Lab, port: Port, peer: &str, run: Command) -> Job<'a> {
    lab.start_from_afar(run, &lab_file(Some("ci@lab"), &[("em", port, peer)]))
}

fn unchecked(result: &Value) -> String {
    String::from_iter(list(&result["setup"]["unchecked"]).iter().map(text))
}

fn only(ran: &Ran) -> &Value {
    assert_eq!(ran.results().len(), 1);
    &ran.results()[0]
}

fn message(ran: &Ran) -> &str {
    text(&only(ran)["findings"][0]["message"])
}

/// The log is closed, as it is by default on Debian and Ubuntu.
pub fn a_run_passes_and_says_what_went_unchecked(lab: &Lab) {
    lab.root("sysctl -w kernel.dmesg_restrict=1");
    let run = nicbench(&format!("run em {ONE_CYCLE}"));
    let ran = start(lab, EM, &peer(), run).finish().exits(0);
    assert_passed(only(&ran), "em", EM, &peer());
    assert_contains(&unchecked(only(&ran)), "DMA faults went unchecked");
    assert_contains(&ran.stdout, "DMA faults went unchecked");
    lab.root("sysctl -w kernel.dmesg_restrict=0");
    assert_nothing_is_left(lab);
}

/// The lab has an RTL8139 for [`EM`].
pub fn an_unproven_cable_is_told(lab: &Lab) {
    let module = modules::twins("rtl8139").join("devs-rtl8139.so");
    let run = |peer: &str| {
        let mut run = nicbench(&format!("run {ONE_CYCLE}"));
        run.arg(&module);
        start(lab, EM, peer, run).finish()
    };
    for peer in [&peer(), "phy"] {
        let ran = run(peer).exits(0);
        assert_eq!(only(&ran)["outcome"], "pass");
        assert_contains(&unchecked(only(&ran)), "the cable went unchecked");
    }
    lab.panel.disconnect(EM.0);
    let ran = run(&peer()).exits(1);
    assert_eq!(checks(only(&ran)), ["traffic/lost"]);
    assert_contains(&ran.stdout, "this may be the lab's fault");
}

/// This is a step of the checklist for silicon.
pub fn a_dma_fault_is_a_finding(lab: &Lab) {
    assert_contains(
        include_str!("../../docs/lab.md"),
        &faulty::setting("wild-buffer"),
    );
    let run = faulty::command("wild-buffer", ONE_CYCLE);
    let ran = start(lab, EM, &peer(), run).finish().exits(1);
    assert_found(only(&ran), "wild-buffer", "dma/iommu-fault");
    assert_contains(message(&ran), "read IOVA 0xdead0000");
    assert_eq!(unchecked(only(&ran)), "");
}

/// QEMU's NIC logs the error and cannot signal it, so Linux counts nothing.
pub fn a_bus_error_is_a_finding(lab: &Lab) {
    let run = nicbench(&format!("run em --on lab {ENDLESS} --fail-fast"));
    let mut job = start(lab, PLUGGED, "plug", run);
    lab.await_traffic(&mut job, PLUGGED);
    lab.machine()
        .raise_bus_error(PLUGGED.0, COMPLETER_ABORT)
        .unwrap();
    let ran = job.finish().exits(1);
    assert_eq!(checks(only(&ran)), ["pci/aer"]);
    assert_contains(message(&ran), "Completer Abort");
}

/// `nvm` is what ethtool read, in hexadecimal.
pub fn an_nvm_write_is_blocked(lab: &Lab, nvm: &str) {
    let run = faulty::command("nvm-write", ONE_CYCLE);
    let ran = start(lab, PLUGGED, "plug", run).finish().exits(1);
    assert_found(only(&ran), "nvm-write", "nvm/write-blocked");
    let backup = fs::read(text(&only(&ran)["setup"]["nvm"]["backup"])).unwrap();
    let backup = String::from_iter(backup.iter().map(|byte| format!("{byte:02x}")));
    assert_eq!(backup, nvm);
}

/// The write spoils the checksum, so no driver takes the card again.
pub fn an_allowed_write_is_told(lab: &Lab) {
    let run = faulty::command("nvm-write", &format!("{ONE_CYCLE} --allow-nvm-writes"));
    let ran = start(lab, PLUGGED, "plug", run).finish().exits(1);
    assert_eq!(checks(only(&ran)), ["nvm/changed"]);
    assert_contains(message(&ran), CHANGE);

    let run = nicbench(&format!("run em {ONE_CYCLE}"));
    let reason = lab_error(start(lab, PLUGGED, "plug", run).finish());
    assert_contains(
        &reason,
        &format!("even the shipped em cannot start {PLUGGED}"),
    );
    assert_contains(&reason, "restore the board's NVM image");
}

/// A ruined card fails the check of the lab, which sets every other finding aside.
pub fn a_changed_nvm_is_told_even_when_the_lab_fails(lab: &Lab) {
    let run = faulty::command(
        "nvm-write",
        &format!("--on lab {ENDLESS} --allow-nvm-writes"),
    );
    let mut job = start(lab, EM, &peer(), run);
    lab.await_traffic(&mut job, EM);
    lab.root("kill $(inspect peer_agent_of ci)");
    let ran = job.finish().exits(1);
    assert_eq!(checks(only(&ran)), ["nvm/changed"]);
    assert_contains(message(&ran), CHANGE);
    assert_contains(
        text(&only(&ran)["reason"]),
        &format!("{EM_PEER} on ci@lab was lost"),
    );
}

/// With the cable pulled, neither end is told that the other has gone.
pub fn a_lost_connection_leaves_nothing_running(lab: &mut Lab) {
    let run = nicbench(&format!("run em --on lab {ENDLESS}"));
    let mut job = start(lab, PLUGGED, "plug", run);
    lab.await_traffic(&mut job, PLUGGED);
    assert_ne!(lab.root("inspect jobs_of ci"), "");
    lab.pull(MANAGEMENT);
    assert_contains(&lab_error(job.finish()), "on ci@lab was lost");
    lab.at_console("is_idle() { [ -z \"$(inspect jobs_of ci)\" ]; }; eventually is_idle")
        .unwrap();
    lab.connect(MANAGEMENT, UPLINK);
    assert_nothing_is_left(lab);
}

fn assert_nothing_is_left(lab: &Lab) {
    let left = "inspect jobs_of ci; find /tmp /dev/shm /home/ci -mindepth 1 -user ci";
    assert_eq!(lab.root(left), "");
    for port in [EM, PLUGGED] {
        lab.shell("root", &format!("inspect is_bus_master {port}"))
            .exits(1);
    }
}
