//! Writes the C view of the ABI from its Rust source, so that the two cannot drift apart.
//!
//! `abi::dma::Limits` becomes `struct nb_dma_limits`. A newtype or a set of flags becomes a typedef
//! such as `nb_dma_sync_op_t`, with constants such as `NB_DMA_SYNC_OP_PREREAD`.

mod items;
mod write;

use std::path::Path;

/// Why the source could not be read, or has no C form.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The ABI as C sees it.
pub struct View {
    /// The text of `nicbench/abi.h`.
    pub header: String,
    /// A Rust array that pairs each size, offset and constant of the header with Rust's own value.
    pub facts: String,
}

impl View {
    /// Reads the `src` folder of the `abi` crate.
    pub fn of(source: &Path) -> Result<Self> {
        write::view(&items::read(source)?)
    }
}
