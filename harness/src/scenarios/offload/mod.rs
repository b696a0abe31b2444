//! `offload/`: checksums, segmentation and tags.

mod checksums;
mod contexts;
pub(super) mod exchange;
mod samples;
mod settings;
mod tso;
mod vlan;

pub(super) use self::exchange::{cuts, jumbo_mtu, receiver, sums};
pub(super) use self::tso::{MAX_REAL_BURST, order as tso_order};
use super::Scenario;

pub const ALL: &[Scenario] = &[
    Scenario::new(
        "offload/rx-checksum",
        "verdicts on good, bad and odd packets",
        checksums::receive,
    ),
    Scenario::new(
        "offload/tx-checksum",
        "checksums that the chip fills in, recomputed by the peer",
        checksums::send,
    ),
    Scenario::new(
        "offload/tso",
        "every segment of TCP packets that the chip cuts",
        tso::run,
    ),
    Scenario::new(
        "offload/vlan",
        "tags taken out and put in, alone and with other offloads",
        vlan::run,
    ),
    Scenario::new(
        "offload/contexts",
        "offloads that change between packets, queues and restarts",
        contexts::run,
    ),
    Scenario::new(
        "offload/switches",
        "each offload switched off, while the others work",
        settings::switches,
    ),
    Scenario::new(
        "offload/jumbo",
        "each offload on frames that fill several buffers",
        settings::jumbo,
    ),
];
