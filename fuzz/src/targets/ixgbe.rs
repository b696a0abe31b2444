//! The model and the monitor of the 82599.

use std::sync::LazyLock;

use models::Kind;
use regs::ixgbe::*;

use crate::chip::{self, Family, RING_BYTES, RX_RING, TX_DATA, TX_RING};
use crate::input::tagged;

static FAMILY: LazyLock<Family> = LazyLock::new(|| Family {
    registers: chip::registers_of(Kind::I82599),
    start: vec![
        // This turns the laser on.
        (ESDP, 0),
        (ral(1), 2),
        (rah(1), rah::AV | 0x0100),
        (DMATXCTL, dmatxctl::TE),
        (tdbal(0), TX_RING),
        (tdlen(0), RING_BYTES),
        (txdctl(0), txdctl::ENABLE),
        (rdbal(0), RX_RING),
        (rdlen(0), RING_BYTES),
        (srrctl_alias(0), srrctl::DESCTYPE_ADV_ONEBUF | 2),
        (rxdctl(0), rxdctl::ENABLE),
        (RXCTRL, rxctrl::RXEN),
    ],
    rx_tail: rdt(0),
    tx_tail: tdt(0),
});

pub fn seeds() -> Vec<Vec<u8>> {
    use txd_cmd::{DEXT, DTYP_CTXT, DTYP_DATA, EOP, IFCS, RS, TSE};
    let whole = DEXT | DTYP_DATA | IFCS | EOP | RS | 1000;
    let payload = |len: u32| len << txd_olinfo::PAYLEN_SHIFT;
    let plain = [[TX_DATA, 0, whole, payload(1000)]];
    // Both checksums of TCP over IPv4, and 54 bytes of headers before each 300 of data.
    let context = [14 << 9 | 20, 0, DEXT | DTYP_CTXT | 0xc00, 0x012c_1400];
    let offloaded = [context, [TX_DATA, 0, whole | TSE, payload(946) | 0x380]];
    let each = [&plain[..], &offloaded].map(chip::traffic);
    each.map(|steps| tagged(0, steps)).into()
}

pub fn run(input: &[u8]) -> bool {
    let first = input.split_first();
    first.is_some_and(|(&seed, steps)| chip::drive(Kind::I82599, &FAMILY, seed, steps))
}
