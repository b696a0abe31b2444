//! `git bisect run nicbench run .`

use crate::desk::Desk;
use crate::support::assert_contains;

#[test]
fn bisect_finds_a_planted_commit_past_one_that_does_not_compile() {
    let desk = Desk::in_driver("bisected");
    let run = "nicbench run . --on model --build diag --scenario cycles --cycles 1";
    desk.run(&format!("{run} && git init && git add .")).ok();
    let commit = |subject: &str| {
        let commit = format!("git commit --quiet --all --allow-empty --message {subject}");
        desk.run(&format!("{commit} && git tag {subject}")).ok();
    };
    ["good", "first", "second"].into_iter().for_each(commit);
    desk.edit("src/tx.rs", "Ok(slot)", "Ok(next)");
    commit("broken");
    desk.edit("src/tx.rs", "Ok(next)", "Ok(slot)");
    commit("mended");
    desk.edit("src/tx.rs", "ring.write_barrier();", "let _ = ring;");
    ["planted", "last"].into_iter().for_each(commit);

    let bisect = format!("git bisect start last good && git bisect run {run}");
    assert_contains(&desk.run(&bisect).stderr, "error[E0425]");
    let log = desk.run("git bisect log").ok();
    for (verdict, tag) in [("skip", "broken"), ("first bad commit", "planted")] {
        let id = desk.run(&format!("git rev-parse {tag}")).ok();
        assert_contains(&log, &format!("# {verdict}: [{}]", id.trim()));
    }
    assert_eq!(desk.run("git status --porcelain").ok(), "");
}
