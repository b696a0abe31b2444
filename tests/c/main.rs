//! Drivers in C: their build, the kernel that the shim gives them, and findings in their sources.

#[path = "../author/desk.rs"]
#[allow(dead_code)]
mod desk;
#[path = "../live_support/mod.rs"]
mod live_support;
#[path = "../support/mod.rs"]
mod support;

mod bench;
mod building;
mod classic;
mod iflib;
mod kernel;
mod layout;
mod planted;
mod scaffolds;
