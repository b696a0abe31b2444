//! Taking, needing and giving back semaphores.

use monitors::Duty;
use regs::em::{self, extcnf_ctrl};
use regs::ixgbe::*;
use rstest::rstest;

use crate::bench::Chip::{I82540, I82574, I82599};
use crate::bench::Step::{self, Millis, R, W};
use crate::bench::{Bench, Chip, lines};

const BOTH: u32 = swsm::SMBI | swsm::SWESMBI;
const FIRMWARES: u32 = gssr::PHY0_SM << gssr::FW_SHIFT;

/// Changes GSSR under SWSM.
pub fn owners(from: u32, to: u32) -> [Step; 6] {
    [
        R(SWSM, 0),
        W(SWSM, BOTH),
        R(SWSM, BOTH),
        R(GSSR, from),
        W(GSSR, to),
        W(SWSM, 0),
    ]
}

#[rstest]
#[case::used_and_freed(&[&owners(0, 2)[..], &[W(I2CCTL, 0)], &owners(2, 0)].concat(), &[])]
#[case::the_other_ports_bus(&[&owners(0, 2)[..], &[R(STATUS, 4), W(I2CCTL, 0)], &owners(2, 0)].concat(), &["chip/semaphore-missing I2CCTL"])]
#[case::the_other_ports_bit(&[owners(4, 6), owners(6, 4)].concat(), &[])]
#[case::kept(&owners(0, 2), &["chip/semaphore-leaked GSSR.SW_PHY0_SM"])]
#[case::taken_by_a_read(&[R(SWSM, 0)], &["chip/semaphore-leaked SWSM.SMBI"])]
#[case::unplugged(&[R(SWSM, 0), R(STATUS, !0)], &[])]
#[case(&[W(I2CCTL, 0)], &["chip/semaphore-missing I2CCTL"])]
#[case(&[&owners(0, 2)[..], &[W(CORECTL, 0)], &owners(2, 0)].concat(), &["chip/semaphore-missing CORECTL"])]
#[case(&[W(GSSR, 2), W(GSSR, 0)], &["chip/semaphore-missing GSSR"])]
#[case::beside_the_firmware(&[owners(FIRMWARES, FIRMWARES | 2), owners(2, 0)].concat(), &["chip/semaphore-stolen GSSR.SW_PHY0_SM"])]
#[case::evicted_at_once(&owners(FIRMWARES, 0), &["chip/semaphore-stolen GSSR.FW_PHY0_SM"])]
#[case::evicted_when_stale(&[&owners(2, 2)[..], &[Millis(1000)], &owners(2, 0)].concat(), &[])]
#[case(&[R(SWSM, swsm::SMBI), W(SWSM, 0)], &["chip/semaphore-stolen SWSM.SMBI"])]
fn the_82599s(#[case] steps: &[Step], #[case] found: &[&str]) {
    Bench::new(I82599).call(Duty::Change, steps).finds(found);
}

const OWNED: u32 = extcnf_ctrl::MDIO_SW_OWNERSHIP;
const ASK: Step = W(em::EXTCNF_CTRL, OWNED);
const GRANT: Step = R(em::EXTCNF_CTRL, OWNED);
const PHY: Step = W(em::MDIC, em::mdic::OP_READ);

#[rstest]
#[case(I82574, &[ASK, GRANT, PHY, W(em::EXTCNF_CTRL, 0)], &[])]
#[case(I82574, &[ASK, GRANT, W(em::CTRL, em::ctrl::RST)], &[])]
#[case(I82574, &[ASK, GRANT], &["chip/semaphore-leaked EXTCNF_CTRL.MDIO_SW_OWNERSHIP"])]
#[case(I82574, &[ASK, R(em::EXTCNF_CTRL, 0), PHY], &["chip/semaphore-missing MDIC"])]
#[case(I82540, &[PHY], &[])]
#[case(I82540, &[W(em::EECD, em::eecd::REQ)], &["chip/semaphore-leaked EECD.REQ"])]
fn those_of_em(#[case] chip: Chip, #[case] steps: &[Step], #[case] found: &[&str]) {
    Bench::new(chip).call(Duty::Change, steps).finds(found);
}

#[test]
fn what_another_thread_holds_is_a_leak_only_at_the_detach() {
    let mut bench = Bench::new(I82599);
    bench.run(&owners(0, 2)).world.thread.set(1);
    bench.call(Duty::Answer, &[]).finds(&[]);
    let findings =
        (bench.call(Duty::Detach, &[])).finds(&["chip/semaphore-leaked GSSR.SW_PHY0_SM"]);
    assert_eq!(lines(&findings[0]), [5]);
}
