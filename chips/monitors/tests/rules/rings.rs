//! Tails, lengths, and what the host is told of rings and buffers.

use regs::em::{self, txd};
use regs::ixgbe;
use rstest::rstest;

use crate::bench::Chip::{I82540, I82574, I82599};
use crate::bench::Step::{self, R, W};
use crate::bench::{BUFFER, Bench, Chip, RX_RING, SLOTS, TX_RING, data};

const FRAME: [u32; 4] = data(txd::CMD_EOP | txd::CMD_RS | 60, 0);

#[rstest]
fn a_tail_stays_within_its_ring(#[values(I82540, I82574, I82599)] chip: Chip) {
    let mut bench = Bench::running(chip);
    let findings = (bench.run(&[W(bench.tx_tail(), SLOTS)])).finds(&["ring/tail-range TDT"]);
    assert!(findings[0].message.contains("is set to 64, but TDLEN"));
}

#[rstest]
#[case(I82540, &[W(em::TCTL, 0), W(em::tdlen(0), 1000), W(em::TCTL, em::tctl::EN)], &["ring/geometry TDLEN"])]
#[case(I82540, &[W(em::TCTL, 0), W(em::tdbal(0), TX_RING + 16), W(em::TCTL, em::tctl::EN)], &[])]
#[case(I82599, &[W(ixgbe::txdctl(0), 0), W(ixgbe::tdbal(0), TX_RING + 16), W(ixgbe::txdctl(0), ixgbe::txdctl::ENABLE)], &["ring/geometry TDBAL"])]
fn a_ring_has_the_chips_shape(#[case] chip: Chip, #[case] steps: &[Step], #[case] found: &[&str]) {
    Bench::running(chip).run(steps).send(&[FRAME]).finds(found);
}

/// Sends some laps, of which the chip finishes `done` frames. `status` is what the driver leaves.
fn lap(bench: &mut Bench, done: u32, status: u32) {
    for sent in 0..3 * SLOTS {
        bench.send(&[FRAME]);
        let at = TX_RING + sent % SLOTS * 16;
        if sent < done {
            bench.world.memory.borrow_mut().get_mut(&at.into()).unwrap()[3] = status;
        }
    }
}

#[rstest]
#[case::keeps_up(3 * SLOTS, txd::STAT_DD, &[], &[])]
#[case::one_slot_stays_free(2 * SLOTS + 1, txd::STAT_DD, &[], &[])]
#[case::none_does(2 * SLOTS, txd::STAT_DD, &[], &["ring/tail-passes-head TDT"])]
#[case::clears_its_done_bits(3 * SLOTS, 0, &[], &[])]
#[case::follows_the_head(SLOTS, txd::STAT_DD, &[R(em::tdh(0), 0)], &[])]
fn a_tail_stays_behind_the_head(
    #[case] done: u32,
    #[case] status: u32,
    #[case] first: &[Step],
    #[case] found: &[&str],
) {
    let mut bench = Bench::running(I82540);
    lap(bench.run(first), done, status);
    bench.finds(found);
}

#[rstest]
fn the_host_learns_what_the_chip_may_touch(#[values(I82540, I82574, I82599)] chip: Chip) {
    let mut bench = Bench::running(chip);
    // No frame is longer, though the buffers are.
    assert_eq!(bench.world.buffers.take(), [(0, 1522); SLOTS as usize - 1]);
    bench.send(&[FRAME]);
    assert_eq!(bench.world.buffers.take(), [(BUFFER, 60)]);
    assert_eq!(
        *bench.world.rings.borrow(),
        [RX_RING, TX_RING].map(u64::from)
    );
    bench.set_master(false);
    assert!(bench.world.rings.borrow().is_empty());
}

#[rstest]
#[case::legacy(I82540, [60, 1], None, true)]
#[case::no_status(I82540, [60, 0], None, false)]
#[case::advanced(I82599, [1, 60], None, true)]
#[case::no_length(I82599, [1, 0], None, false)]
#[case::extended(I82574, [1, 60], Some(W(em::RFCTL, em::rfctl::EXTEN)), true)]
#[case::the_head_is_read(I82540, [60, 1], Some(R(em::rdh(0), 1)), false)]
fn an_rx_descriptor_does_not_look_finished(
    #[case] chip: Chip,
    #[case] words: [u32; 2],
    #[case] first: Option<Step>,
    #[case] is_wrong: bool,
) {
    let mut bench = Bench::running(chip);
    let last = RX_RING + (SLOTS - 1) * 16;
    (bench.world.memory.borrow_mut()).insert(last.into(), data(words[0], words[1]));
    let tail = match chip {
        I82599 => ixgbe::rdt(0),
        _ => em::rdt(0),
    };
    let found = is_wrong.then_some("ring/descriptor DD");
    (bench.run(first.as_slice()).run(&[W(tail, 0)])).finds(found.as_slice());
}
