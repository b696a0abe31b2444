//! Man pages and completions.

use crate::desk::Desk;
use crate::support::assert_contains;

#[test]
fn each_command_has_a_man_page() {
    let desk = Desk::new();
    desk.run("nicbench man 'man 1'").ok();
    assert_contains(&desk.read("man 1/nicbench.1"), "nicbench\\-new(1)");
    assert_contains(&desk.read("man 1/nicbench-run.1"), "\\-\\-watch");
    desk.run("nicbench man /dev/null").fails(2, "cannot write");
}

#[test]
fn bash_completes_an_option() {
    let typed = "COMP_WORDS=(nicbench run --wat); COMP_CWORD=2; _nicbench nicbench --wat run";
    let line = format!("eval \"$(nicbench completions bash)\"; {typed}; echo ${{COMPREPLY[@]}}");
    assert_eq!(Desk::new().run(&line).ok(), "--watch\n");
}
