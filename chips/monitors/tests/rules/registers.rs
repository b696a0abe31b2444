//! Reserved bits, required bits, and values that make no sense.

use monitors::Monitor;
use regs::{em, ixgbe};
use rstest::rstest;

use crate::bench::Chip::{I82540, I82574, I82599};
use crate::bench::Step::{self, R, W};
use crate::bench::{Bench, Chip};

#[rstest]
#[case(I82599, &[W(ixgbe::DTXMXSZRQ, 0xffff)], &["chip/reserved-bits DTXMXSZRQ"])]
#[case(I82599, &[W(ixgbe::DTXMXSZRQ, 0xfff)], &[])]
#[case(I82599, &[W(ixgbe::EIMC, !0)], &["chip/reserved-bits EIMC?"])]
#[case::by_an_alias(I82599, &[W(ixgbe::rah_alias(3), 1 << 20)], &["chip/reserved-bits RAH"])]
#[case::preserved(I82599, &[R(ixgbe::DMATXCTL, 0x14), W(ixgbe::DMATXCTL, 0x15)], &[])]
#[case::unplugged(I82599, &[R(ixgbe::RXCTRL, !0), W(ixgbe::RXCTRL, !1)], &[])]
#[case::a_full_table(I82599, &[R(ixgbe::mta(0), !0), R(ixgbe::mta(1), 0), W(ixgbe::MTQC, 0x10)], &["chip/reserved-bits MTQC", "chip/init-order MTQC"])]
#[case(I82599, &[W(ixgbe::LINKS, 0)], &["chip/read-only LINKS"])]
#[case(I82540, &[W(em::RCTL, em::rctl::DTYP_PS)], &["chip/reserved-bits RCTL"])]
#[case(I82574, &[W(em::RCTL, em::rctl::DTYP_PS)], &[])]
#[case(I82540, &[W(em::STATUS, 0)], &["chip/read-only STATUS"])]
#[case(I82574, &[W(em::GPRC, 0)], &["chip/read-only a statistics counter"])]
fn a_write_is_judged_at_once(#[case] chip: Chip, #[case] steps: &[Step], #[case] found: &[&str]) {
    Bench::new(chip).run(steps).finds(found);
}

#[test]
fn a_finding_names_the_register_its_value_and_the_bits() {
    let mut bench = Bench::new(I82599);
    let findings = (bench.run(&[W(ixgbe::ivar(2), 0x4040)])).finds(&["chip/reserved-bits IVAR"]);
    assert_eq!(
        findings[0].to_string(),
        "error[chip/reserved-bits]: IVAR[2] is written with 0x00004040, which sets the reserved bits 14, 6"
    );
}

#[rstest]
#[case(&[W(em::GCR2, 0)], &["chip/required-bits GCR2"])]
#[case(&[W(em::tarc(0), em::tarc::ERRATUM_SET | 1 << 28)], &["chip/required-bits TARC"])]
#[case::hidden_by_qemu(&[R(em::tarc(0), 0), W(em::tarc(0), 0)], &[])]
#[case(&[W(em::IVAR, 8)], &["chip/required-bits RFCTL?", "chip/required-bits CTRL_EXT?"])]
#[case(&[W(em::FCRTL, 1 << 31 | 4096), W(em::FCRTH, 2048)], &["chip/bad-value FCRTL"])]
#[case(&[W(em::PBA, 20), W(em::FCRTH, 21 << 10)], &["chip/bad-value FCRTH"])]
#[case(&[W(em::RCTL, em::rctl::EN | em::rctl::BSEX)], &["chip/bad-value RCTL"])]
fn the_82574s_settings_are_judged_once_it_runs(#[case] steps: &[Step], #[case] found: &[&str]) {
    let restart = [W(em::TCTL, 0), W(em::TCTL, em::tctl::EN)];
    Bench::running(I82574)
        .run(steps)
        .run(&restart)
        .audit()
        .finds(found);
}

mod of_the_82599 {
    use ixgbe::*;

    use super::*;

    const SOUND: u32 = rdrxctl::CRCSTRIP | rdrxctl::RSCACKC | rdrxctl::FCOE_WRFIX;
    const ON: u32 = 1 << 31;
    const MSIX: Step = W(GPIE, gpie::MSIX_MODE | gpie::PBA_SUPPORT);

    #[rstest]
    #[case(&[W(dca_rxctrl(0), 1 << 12)], &["chip/required-bits DCA_RXCTRL"])]
    #[case(&[W(dca_rxctrl(0), 1 << 13)], &["chip/required-bits DCA_RXCTRL?"])]
    #[case::never_written(&[W(rdlen(1), 128), W(rxdctl(1), rxdctl::ENABLE)], &["chip/required-bits DCA_RXCTRL", "chip/required-bits DCA_RXCTRL?"])]
    #[case::of_an_unused_queue(&[W(dca_rxctrl(1), 1 << 12)], &[])]
    #[case(&[W(dca_txctrl(0), dca_txctrl::DESC_WRO_EN)], &["chip/required-bits DCA_TXCTRL"])]
    #[case(&[W(RDRXCTL, rdrxctl::CRCSTRIP)], &["chip/required-bits RDRXCTL?"])]
    #[case(&[W(RDRXCTL, SOUND | 1 << 20)], &["chip/required-bits RDRXCTL"])]
    #[case(&[W(HLREG0, hlreg0::TXCRCEN | hlreg0::TXPADEN)], &["chip/required-bits CRCSTRIP"])]
    #[case(&[W(HLREG0, hlreg0::TXCRCEN | hlreg0::RXCRCSTRP)], &["chip/required-bits HLREG0"])]
    #[case(&[W(GPIE, gpie::MSIX_MODE)], &["chip/required-bits GPIE"])]
    #[case(&[W(CTRL_EXT, ctrl_ext::DRV_LOAD)], &["chip/required-bits CTRL_EXT"])]
    #[case::link_unrouted(&[MSIX, W(IVAR_MISC, 0x81), W(EIMS, eicr::LSC)], &["chip/bad-value IVAR_MISC"])]
    #[case::link_routed(&[MSIX, W(IVAR_MISC, 0x8100), W(EIMS, eicr::LSC)], &[])]
    #[case::link_polled(&[MSIX], &[])]
    #[case(&[W(srrctl(0), 17)], &["chip/bad-value SRRCTL"])]
    #[case(&[W(txdctl(0), txdctl::ENABLE | 9 << 16 | 32)], &["chip/bad-value TXDCTL?"])]
    #[case(&[W(fcrtl(0), ON | 64), W(fcrth(0), ON | 64)], &["chip/bad-value FCRTL"])]
    #[case(&[W(rxpbsize(0), 1024), W(fcrth(0), ON | 2048)], &["chip/bad-value FCRTH[0]"])]
    #[case(&[W(txpbsize(0), txpbsize::MAX), W(txpbsize(1), 1024)], &["chip/bad-value TXPBSIZE"])]
    #[case(&[W(txpbsize(0), 1024), W(txpbthresh(0), 2)], &["chip/bad-value TXPBTHRESH"])]
    fn settings_are_judged_once_it_runs(#[case] steps: &[Step], #[case] found: &[&str]) {
        let again = [W(RXCTRL, rxctrl::RXEN)];
        Bench::running(I82599)
            .run(steps)
            .run(&again)
            .audit()
            .finds(found);
    }
}

#[rstest]
#[case(0x8086, 0x10fb, Some("82599"))]
#[case(0x8086, 0x1521, None)]
#[case(0x10ec, 0x100e, None)]
fn the_pci_id_chooses(#[case] vendor: u16, #[case] device: u16, #[case] chip: Option<&str>) {
    assert_eq!(Monitor::new(vendor, device).map(|it| it.chip()), chip);
}
