//! `lro/`: which TCP segments are merged, and that merging loses nothing.
//!
//! LRO is the stack's. A driver has a part in it through its verdicts, tags, lengths and queues.

mod breaks;
mod burst;
mod flows;
mod runs;
mod stops;

pub(super) use self::burst::{pass, stream};
use super::Scenario;

pub const ALL: &[Scenario] = &[
    Scenario::new(
        "lro/runs",
        "segments that must be merged, up to the longest packet",
        runs::run,
    ),
    Scenario::new(
        "lro/breaks",
        "segments that must not be merged",
        breaks::run,
    ),
    Scenario::new(
        "lro/flows",
        "interleaved flows, on one queue and on several",
        flows::run,
    ),
    Scenario::new(
        "lro/settings",
        "merging without the chip's help, with jumbo frames, and switched off",
        flows::settings,
    ),
    Scenario::new(
        "lro/stops",
        "stops and an unmount while segments are being merged",
        stops::run,
    ),
];
