//! A file for each target. `ci/fuzz` takes their names from the files.

use crate::Target;

macro_rules! targets {
    ($($name:ident),*) => {
        /// Every target.
        pub const TARGETS: &[Target] = &[$(Target {
            name: stringify!($name),
            seeds: $name::seeds,
            run: $name::run,
        }),*];
    };
}

mod control;
mod em;
mod ixgbe;
mod lro;
mod module;
mod replay;
mod report;
mod trace;
mod typed;
mod vfio_user;

targets!(
    control, em, ixgbe, lro, module, replay, report, trace, typed, vfio_user
);
