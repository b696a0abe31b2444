//! Each test needs a process of its own, as kern's counts are global.

mod ifnet;
mod lro;
mod mbuf;
mod offload;
mod options;
mod segments;

/// How many clusters are in use.
fn buffers_in_use() -> u64 {
    kern::zone::usage().values().map(|zone| zone.count).sum()
}
