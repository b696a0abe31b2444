//! The C view of the ABI is laid out as Rust's is.

use std::fs;
use std::process::Command;

use rstest::rstest;

use crate::live_support::Said;
use crate::support::ROOT;

fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// Has a compiler judge whether each expression has its value.
fn judge(compiler: &str, facts: &[(&str, i128)]) -> Said {
    let assertion = |(c, value): &(&str, i128)| format!("_Static_assert({c} == {value}, {c:?});\n");
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    fs::write(&file, String::from_iter(facts.iter().map(assertion))).unwrap();
    let mut command = Command::new(compiler);
    command.args(["-fsyntax-only", "-Werror", "-nostdinc", "-ffreestanding"]);
    command.args(["-include", concat!(env!("OUT_DIR"), "/abi.h")]);
    Said::by(command.arg(format!("-I{ROOT}/c/include")).arg(file.path()))
}

#[rstest]
fn each_size_offset_and_constant_is_the_same(#[values("gcc", "clang")] compiler: &str) {
    let mut facts = include!(concat!(env!("OUT_DIR"), "/abi_facts.rs"));
    judge(compiler, &facts).ok();

    let place = |c| facts.iter().position(|(it, _)| *it == c).unwrap();
    let known = [
        "offsetof(struct nb_dma_segment, len)",
        "NB_DMA_SYNC_OP_PREWRITE",
    ]
    .map(place);
    assert_eq!(known.map(|at| facts[at].1), [8, 4]);
    facts[known[0]].1 += 1;
    judge(compiler, &facts).fails(1, "nb_dma_segment");
}
