//! `nicbench run` and `nicbench list` on the built-in models, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod allow;
mod contract;
mod demands;
mod faults;
mod inputs;
mod lab;
mod machine;
mod memory;
mod monitors;
mod nvm;
mod partitions;
mod soak;
mod twins;
