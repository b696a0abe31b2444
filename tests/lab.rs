//! nicbench on a lab machine, which is a guest here. docs/lab.md shows its wiring.

#[path = "lab/mod.rs"]
mod lab;
mod support;

use std::env;
use std::process::Command;

use lab::machine::{EM, EM_PEER, IX, IX_PEER, Lab, PLUGGED};
use lab::{afar, mishaps, tour};

#[test]
fn from_a_fresh_machine_through_each_kind_of_peer_and_back() {
    let lab = Lab::boot().unwrap();
    let before = tour::personalise(&lab);
    tour::doctor_finds_only_a_low_memlock_limit(&lab);
    tour::ports_in_use_are_refused(&lab);
    tour::init_finds_the_cables(&lab);
    assert_eq!(tour::settings(&lab), before);
    tour::bind_grants_the_ports(&lab);
    tour::devices_shows_what_is_bound(&lab);
    tour::another_user_is_kept_out(&lab);
    tour::runs_with_kernel_peers_and_a_plug(&lab);
    tour::runs_with_vfio_peers(&lab);
    tour::runs_on_loopbacks(&lab);

    lab.root("nicbench restore --all");
    assert_eq!(tour::settings(&lab), before);
    tour::assert_kernel_traffic(&lab, EM, EM_PEER);
    tour::assert_kernel_traffic(&lab, IX, IX_PEER);
    lab.assert_unharmed();
}

#[test]
fn a_mishap_costs_neither_the_machine_nor_the_drivers_good_name() {
    let lab = Lab::boot().unwrap();
    let before = tour::personalise(&lab);
    mishaps::grant(&lab);
    // It takes half a minute to give up on the cable, and meanwhile the other ports are free.
    let mut first = mishaps::a_second_job_is_kept_out(&lab);
    lab.await_traffic(&mut first, IX);
    lab.pull(IX);
    mishaps::a_peer_that_drops_frames_is_the_labs_fault(&lab);
    mishaps::hot_unplug_is_the_labs_fault(&lab);
    mishaps::a_pulled_cable_is_the_labs_fault(first);
    mishaps::sigkill_in_mid_dma_leaves_a_clean_restore(&lab, &before);
    lab.assert_unharmed();
}

#[test]
fn over_ssh_faults_are_found_and_nothing_is_left_behind() {
    let mut lab = Lab::boot().unwrap();
    let nvm = lab.root(&format!("inspect nvm {PLUGGED}"));
    lab.root(&format!(
        "nicbench bind {EM} {PLUGGED} --peer {EM_PEER} --user ci"
    ));
    afar::a_run_passes_and_says_what_went_unchecked(&lab);
    afar::an_nvm_write_is_blocked(&lab, &nvm);
    afar::a_lost_connection_leaves_nothing_running(&mut lab);
    lab.assert_unharmed();
    afar::a_dma_fault_is_a_finding(&lab);
    afar::a_bus_error_is_a_finding(&lab);
    afar::an_allowed_write_is_told(&lab);
    afar::a_changed_nvm_is_told_even_when_the_lab_fails(&lab);
}

#[test]
#[ignore = "ci/matrix runs it"]
fn a_card_without_a_shipped_driver_runs_on_an_unproven_cable() {
    let lab = Lab::boot_with_foreign("rtl8139").unwrap();
    lab.root(&format!("nicbench bind {EM} --peer {EM_PEER} --user ci"));
    afar::an_unproven_cable_is_told(&lab);
    lab.assert_unharmed();
}

/// Runs `$LAB_SCRIPT` on this machine, with this build as `nicbench` both here and in a lab guest
/// that `ssh root@lab` and `ssh ci@lab` reach.
#[test]
#[ignore = "it is for trying things by hand"]
fn script() {
    let script = env::var_os("LAB_SCRIPT").expect("LAB_SCRIPT names a shell script");
    let lab = Lab::boot().unwrap();
    let mut shell = Command::new("sh");
    let status = shell.arg(script).env("PATH", lab.ssh.path()).status();
    assert!(status.unwrap().success());
    assert_eq!(lab.complaints(), [""; 0]);
}
