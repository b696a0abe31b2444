//! The `nicbench` program: the harness, with the stacks, the agent and the shipped drivers inside.

use std::process::ExitCode;

fn main() -> ExitCode {
    harness::main(harness::Embedded {
        files: include!(concat!(env!("OUT_DIR"), "/embedded.rs")),
        sources: include!(concat!(env!("OUT_DIR"), "/sources.rs")),
        source_root: env!("CARGO_MANIFEST_DIR"),
    })
}
