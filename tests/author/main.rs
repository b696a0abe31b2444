//! What a driver's author does with the installed program: `new`, `build`, `--watch` and `git bisect`.

#[path = "../live_support/mod.rs"]
mod live_support;
#[path = "../support/mod.rs"]
mod support;

mod bisect;
mod build;
mod desk;
mod manual;
mod new;
mod tutorial;
mod watch;
