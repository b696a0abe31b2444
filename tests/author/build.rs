//! `nicbench build`, and the kit that it keeps up to date.

use crate::desk::Desk;
use crate::support::assert_contains;

const ONE_CYCLE: &str = "--on model --scenario cycles --cycles 1";

#[test]
fn a_crate_builds_in_a_fresh_clone_after_an_upgrade_and_after_a_move() {
    let mut desk = Desk::in_driver("cloned");
    desk.run("git init && git add . && git commit -m one && git clone . ../clone")
        .ok();
    desk.here.set_file_name("clone");
    assert!(!desk.here.join(".nicbench").exists());
    let twins = "./target/nicbench/devs-cloned.so\n./target/nicbench/devs-cloned-diag.so\n";
    assert_eq!(desk.run("nicbench build").ok(), twins);
    let ran = desk.run(&format!(
        "nicbench run target/nicbench/devs-cloned.so {ONE_CYCLE}"
    ));
    assert_contains(&ran.ok(), "2 passed, 0 failed, 0 skipped");
    let again = desk.run("nicbench build --out twins && test -s twins/devs-cloned-diag.so");
    assert!(!again.stderr.contains("Compiling kpi"));
    again.ok();

    // As another release leaves it, with a file that would clash with `pci.rs`.
    desk.run("cd .nicbench && mkdir kpi/src/pci && touch kpi/src/pci/mod.rs && echo kpi/src/pci/mod.rs >>files.txt")
        .ok();
    desk.edit("src/tx.rs", "ring.write_barrier();", "let _ = ring;");
    let site = |desk: &Desk| {
        let ran = desk.run(&format!("nicbench run . --build diag {ONE_CYCLE}"));
        assert_contains(&ran.stdout, "--> src/tx.rs:");
    };
    site(&desk);
    desk.run("mv ../clone ../moved").ok();
    desk.here.set_file_name("moved");
    site(&desk);

    desk.edit("src/rx.rs", "posted == 0", "posted == \"\"");
    for command in ["nicbench build", "nicbench run . --on model"] {
        let said = desk.run(command);
        assert_eq!(said.stderr.matches("error[E0308]").count(), 1);
        said.fails(125, "--> src/rx.rs:");
    }
}

#[test]
fn a_folder_that_nicbench_did_not_write_is_left_alone() {
    let desk = Desk::in_driver("other");
    desk.run("rm -r .nicbench && mkdir .nicbench && echo mine >.nicbench/notes")
        .ok();
    desk.run("nicbench build")
        .fails(2, "is not a folder that nicbench wrote");
    assert_eq!(desk.read(".nicbench/notes"), "mine\n");
}

#[test]
fn runs_that_share_a_crate_unpack_one_whole_kit() {
    let desk = Desk::in_driver("shared");
    // Without a source, cargo stops once it has read the manifests.
    let builds = "for it in 1 2 3 4; do nicbench build & done; wait";
    let said = desk.run(&format!(
        "mv .nicbench ../kit && rm -r src tests; {builds}; diff -r .nicbench ../kit"
    ));
    assert!(!said.stderr.contains("the kpi") && !said.stderr.contains("move it away"));
    assert_eq!(said.ok(), "");
}

#[test]
fn a_folder_without_a_crate_is_refused() {
    Desk::new()
        .run("nicbench build")
        .fails(2, "it has no Cargo.toml");
}
