//! What `nicbench new` writes, and what it refuses.

use rstest::rstest;

use crate::desk::Desk;
use crate::support::assert_contains;

#[rstest]
#[case("'my nic'", "with a letter first")]
#[case("8139too", "with a letter first")]
#[case("'a\"b'", "with a letter first")]
#[case("a23456789012345678901234567890123", "up to 32")]
#[case("..", "with a letter first")]
#[case("mbuf", "malloc type")]
#[case("kpi", "needs that name")]
#[case("/dev/null/demo", "cannot make")]
fn a_name_that_would_not_work_is_refused(#[case] name: &str, #[case] why: &str) {
    let desk = Desk::new();
    desk.run(&format!("nicbench new {name}")).fails(2, why);
    assert_eq!(desk.run("ls -A").ok(), "");
}

#[test]
fn nothing_is_overwritten() {
    let desk = Desk::new();
    desk.run("mkdir demo && echo mine >demo/README.md").ok();
    desk.run("nicbench new demo").fails(2, "demo is not empty");
    assert_eq!(desk.read("demo/README.md"), "mine\n");
}

#[rstest]
#[case(
    "nicbench new 'my drivers/My-nic_2/'",
    "run 'my drivers/My-nic_2/' --on"
)]
#[case(
    "mkdir 'my drivers' && cd my* && git init My-nic_2 && cd My* && nicbench new .",
    "run . --on"
)]
fn the_last_part_of_the_path_is_the_name(#[case] command: &str, #[case] advice: &str) {
    let desk = Desk::new();
    assert_contains(&desk.run(command).ok(), advice);
    assert_contains(&desk.read("my drivers/My-nic_2/src/lib.rs"), "\"My-nic_2\"");
    assert_eq!(desk.run("grep -rE '@[A-Z]+@' .").status, Some(1));
}

#[test]
fn the_workflows_name_the_commit_that_cargo_installed() {
    let desk = Desk::new();
    let version = env!("CARGO_PKG_VERSION");
    let listed = format!("[v1]\n\"nicbench {version} (git+https://example.org/n#0a1b)\" = []");
    let install = "mkdir bin && cp \"$(command -v nicbench)\" bin";
    desk.run(&format!(
        "{install} && echo '{listed}' >.crates.toml && bin/nicbench new demo"
    ))
    .ok();
    for file in ["demo/.github/workflows/nicbench.yml", "demo/.gitlab-ci.yml"] {
        let variables = "  NICBENCH_GIT: \"https://example.org/n\"\n  NICBENCH_REV: \"0a1b\"\n";
        assert_contains(&desk.read(file), variables);
    }
}
