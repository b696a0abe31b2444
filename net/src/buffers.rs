//! The zones behind the mbufs of a driver that builds its own chains.

use kern::fail_point::{MBUF, MBUF_CLUSTER};
use kern::zone::Zone;

use crate::CLUSTER_SIZE;
use crate::cluster::CLUSTERS;

/// C's mbufs, which have room for a short packet.
pub static MBUFS: Zone = Zone::new("mbuf_classic", 256).failing_at(MBUF);
static PAGES: Zone = Zone::new("mbuf_jumbo_page", 4096).failing_at(MBUF_CLUSTER);
static JUMBO_9K: Zone = Zone::new("mbuf_jumbo_9k", 16384).failing_at(MBUF_CLUSTER);
static JUMBO_16K: Zone = Zone::new("mbuf_jumbo_16k", 16384).failing_at(MBUF_CLUSTER);

/// The zone for one of FreeBSD's sizes.
pub fn zone(size: usize) -> Option<&'static Zone> {
    Some(match size {
        256 => &MBUFS,
        CLUSTER_SIZE => &CLUSTERS,
        4096 => &PAGES,
        9216 => &JUMBO_9K,
        16384 => &JUMBO_16K,
        _ => return None,
    })
}
