//! What `nicbench new --c` writes.

use rstest::rstest;

use crate::bench::{new_driver, run_at};
use crate::desk::Desk;
use crate::support::assert_contains;

#[rstest]
fn each_builds_without_a_warning_and_passes(
    #[values("--c", "--c --classic")] kind: &str,
    #[values("gcc", "clang")] compiler: &str,
) {
    let desk = new_driver(kind);
    assert_eq!(desk.run("grep -rE '@[A-Z]+@|sample' .").status, Some(1));
    let ran = run_at(&desk, compiler, "--on model --cycles 2").exits(0);
    let passes = ["standard", "diag"].map(|it| format!("demo {it} model:82540 pass"));
    assert_eq!(ran.verdicts(), passes);
    assert!(!ran.stderr.contains("warning: "));

    let untracked = desk.run("git init -q && git status --short").ok();
    assert_contains(&untracked, "nicbench-driver.toml");
    assert!(!untracked.contains("target") && !untracked.contains("compile_commands"));
}

#[rstest]
#[case("--c my-nic", "use `_` for `-`")]
#[case("--classic demo", "--c")]
fn what_would_not_work_is_refused(#[case] words: &str, #[case] why: &str) {
    let desk = Desk::new();
    desk.run(&format!("nicbench new {words}")).fails(2, why);
    assert_eq!(desk.run("ls -A").ok(), "");
}
