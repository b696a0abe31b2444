use rstest::rstest;

use super::*;

impl Rig {
    /// Restarts the link in `mode`, with the module at its slow or its fast rate.
    fn retrain(&mut self, mode: u32, slow: bool) {
        self.write(ESDP, esdp::SDP5_DIR | if slow { 0 } else { esdp::SDP5 });
        self.write(AUTOC, mode | autoc::AN_RESTART);
        self.run(if slow { 100 } else { 300 } * MILLISECOND);
    }
}

#[rstest]
#[case::laser_off(ESDP, esdp::SDP3)]
#[case::slow_rate(ESDP, esdp::SDP5)]
#[case::disabled(AUTOC2, autoc2::LINK_DISABLE_MASK)]
fn the_link_needs_each_condition(mut running: Rig, #[case] offset: u32, #[case] bits: u32) {
    let good = running.read(offset);
    running.write(offset, good ^ bits);
    assert_eq!(running.read(EICR), eicr::LSC);
    assert_eq!(running.chip.next_event(), None);
    running.write(offset, good);
    running.run(10 * MILLISECOND);
    assert!(!running.link_up());
    running.run(300 * MILLISECOND);
    assert!(running.link_up());
    assert_eq!(running.read(EICR), eicr::LSC);
}

#[rstest]
fn a_link_mode_applies_at_a_restart(mut running: Rig) {
    running.write(AUTOC, autoc::LMS_1G_AN);
    assert!(running.link_up());
    running.write(AUTOC, autoc::LMS_1G_AN | autoc::AN_RESTART);
    assert_eq!(running.read(ANLP1), 0);
    running.run(300 * MILLISECOND);
    assert_ne!(running.read(ANLP1) & anlp1::AN_STATE_MASK, 0);
    assert_eq!(running.read(AUTOC), autoc::LMS_1G_AN);
    assert!(!running.link_up());
}

#[rstest]
#[case::ten(Module::IntelSr, autoc::LMS_10G_SERIAL, false, Some(links::SPEED_10G))]
#[case::negotiated(Module::IntelSr, autoc::LMS_1G_AN, true, Some(links::SPEED_1G))]
#[case::forced(Module::IntelSr, autoc::LMS_1G_LINK_NO_AN, true, Some(links::SPEED_1G))]
#[case::wrong_rate(Module::IntelSr, autoc::LMS_1G_AN, false, None)]
#[case::backplane(Module::IntelSr, autoc::LMS_1G_AN | autoc::PMA_PMD_1G_MASK, true, None)]
#[case::single_rate(Module::ThirdPartySr, autoc::LMS_1G_AN, true, None)]
fn mac_and_module_must_agree_on_a_speed(
    #[case] module: Module,
    #[case] mode: u32,
    #[case] slow: bool,
    #[case] speed: Option<u32>,
) {
    let mut rig = Rig::with_module(1, module);
    rig.retrain(mode, slow);
    let shown = rig.read(LINKS) & links::SPEED_MASK;
    assert_eq!(rig.link_up().then_some(shown), speed);
}

#[rstest]
#[case(autoc::LMS_1G_AN, true, [pcs1glsta::AN_COMPLETE, 0x1A0])]
#[case(autoc::LMS_1G_LINK_NO_AN, true, [0, 0])]
#[case(autoc::LMS_10G_SERIAL, false, [0, 0])]
fn only_negotiation_shows_the_partners_offer(
    mut running: Rig,
    #[case] mode: u32,
    #[case] slow: bool,
    #[case] shown: [u32; 2],
) {
    running.retrain(mode, slow);
    assert!(running.link_up());
    assert_eq!([PCS1GLSTA, PCS1GANLP].map(|at| running.read(at)), shown);
}

#[rstest]
#[case(autoc::LMS_10G_SERIAL, false, 51_200)]
#[case(autoc::LMS_1G_AN, true, 512_000)]
fn a_pause_is_measured_in_bit_times(
    mut running: Rig,
    #[case] mode: u32,
    #[case] slow: bool,
    #[case] pause: Nanos,
) {
    running.retrain(mode, slow);
    running.write(MFLCN, mflcn::RFCE | mflcn::DPF);
    let mut xoff = frame_to([0x01, 0x80, 0xC2, 0, 0, 1], 60);
    xoff[12..18].copy_from_slice(&[0x88, 0x08, 0, 1, 0x03, 0xE8]);
    running.receive(&xoff);
    running.run(pause - 1);
    assert_eq!(running.read(TFCS), tfcs::TXOFF);
    running.run(1);
    assert_eq!(running.read(TFCS), 0);
}

#[rstest]
fn a_passive_cable_has_no_laser_to_switch_off() {
    let mut rig = Rig::with_module(1, Module::PassiveCable);
    rig.retrain(autoc::LMS_10G_SERIAL, false);
    rig.set(ESDP, esdp::SDP3);
    assert!(rig.link_up());
}
