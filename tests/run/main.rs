//! `nicbench run` and `nicbench list` on the built-in models, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

#[path = "../live_support/mod.rs"]
mod live_support;

mod allow;
mod baselines;
mod contract;
mod demands;
mod faults;
mod inputs;
mod lab;
mod machine;
mod markup;
mod memory;
mod mishaps;
mod monitors;
mod nvm;
mod partitions;
mod perf;
mod reports;
mod soak;
mod twins;
