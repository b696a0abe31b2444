//! The shim's calls do what FreeBSD's manual says. `extra/kernel.c` holds the cases.

use rstest::rstest;

use crate::bench::{run_extras, with_extras};
use crate::desk::Desk;
use crate::live_support::Sandbox;
use crate::support::{ROOT, assert_contains, read};

#[rstest]
fn each_case_holds_in_both_builds(#[values("gcc", "clang")] compiler: &str) {
    let cases = read(format!("{ROOT}/tests/c/extra/kernel.c"));
    let cases = cases.lines().filter(|it| it.starts_with("CASE(")).count();
    let ran = run_extras(compiler, "--set hw.extra.cases=1").exits(0);
    assert_eq!(ran.results().len(), 2);
    for result in ran.results() {
        assert_contains(&ran.log(result), &format!("{cases} cases hold"));
    }
}

#[rstest]
#[case("hw.extra.even=3", "hw.extra.even cannot be 3")]
#[case("hw.extra.cases=5000000000", "hw.extra.cases cannot be 5000000000")]
#[case("hw.ncpu=0", "use 1 to 256")]
fn a_tunable_that_is_refused_is_the_users_error(#[case] setting: &str, #[case] why: &str) {
    let ran = run_extras("gcc", &format!("--build standard --set {setting}")).exits(2);
    assert_contains(&ran.stderr, why);
}

#[test]
fn the_tools_of_a_live_stack_reach_its_sysctls_and_types() {
    let sandbox = Sandbox::new();
    let mut start = sandbox.command("stack-diag -m pci --on model:82540 -d");
    crate::live_support::Said::by(start.arg(with_extras("gcc")).env("CC", "gcc")).ok();
    assert_contains(&sandbox.ok("sysctl qnx.driver.extra"), "65540");
    assert_contains(&sandbox.ok("sysctl hw.extra.negative"), "-7");
    sandbox.ok("sysctl hw.extra.even=4");
    assert_ne!(sandbox.run("sysctl hw.extra.even=5").status, Some(0));
    assert_eq!(sandbox.ok("sysctl -n hw.extra.even"), "4\n");
    assert_contains(&sandbox.ok("vmstat -m"), "extra-own");
}

#[test]
fn a_fail_point_returns_what_it_is_set_to() {
    let ran = run_extras(
        "gcc",
        "--build standard --set debug.fail_point.extra_load=return(16)",
    );
    assert_contains(&ran.stdout, "EBUSY");
}

#[test]
fn too_few_addresses_for_the_shadow_is_no_fault_of_the_drivers() {
    let line = format!(
        "ulimit -v 8000000; CC=gcc nicbench build {:?}",
        with_extras("gcc")
    );
    Desk::new().run(&line).fails(125, "lift `ulimit -v`");
}
