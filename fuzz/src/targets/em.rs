//! The models and monitors of the 82540EM and the 82574L.

use std::sync::LazyLock;

use models::Kind;
use regs::em::*;

use crate::chip::{self, Family, RING_BYTES, RX_RING, TX_DATA, TX_RING};
use crate::input::tagged;

const KINDS: [Kind; 2] = [Kind::I82540, Kind::I82574];

static FAMILIES: LazyLock<[Family; 2]> = LazyLock::new(|| {
    KINDS.map(|kind| Family {
        registers: chip::registers_of(kind),
        start: vec![
            (ral(1), 2),
            (rah(1), rah::AV | 0x0100),
            (rdbal(0), RX_RING),
            (rdlen(0), RING_BYTES),
            (tdbal(0), TX_RING),
            (tdlen(0), RING_BYTES),
            (TCTL, tctl::EN | tctl::PSP),
            (RCTL, rctl::EN | rctl::BAM | rctl::SECRC | rctl::LPE),
            (CTRL, ctrl::SLU),
        ],
        rx_tail: rdt(0),
        tx_tail: tdt(0),
    })
});

pub fn seeds() -> Vec<Vec<u8>> {
    let whole = txd::CMD_EOP | txd::CMD_IFCS | txd::CMD_RS | 1000;
    let segments = txd::CMD_DEXT | txd::CMD_TSE;
    let legacy = [[TX_DATA, 0, whole, 0]];
    // Both checksums of TCP over IPv4, and 54 bytes of headers before each 300 of data.
    let context = [0x0021_180e, 0x3222, segments | 3 << 24 | 946, 0x012c_3600];
    let offloaded = [context, [TX_DATA, 0, whole | segments | txd::DTYP_D, 0x300]];
    let each = [&legacy[..], &offloaded].map(chip::traffic).into_iter();
    each.flat_map(|steps| [0, 1].map(|kind| tagged(kind, &steps)))
        .collect()
}

pub fn run(input: &[u8]) -> bool {
    input.split_first().is_some_and(|(&seed, steps)| {
        let which = usize::from(seed % 2);
        chip::drive(KINDS[which], &FAMILIES[which], seed, steps)
    })
}
