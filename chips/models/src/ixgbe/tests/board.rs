use conditions::{Condition, Media, SfpBoard};
use rstest::rstest;

use super::*;

impl Rig {
    fn arrange(&mut self, condition: Condition) {
        assert!(self.chip.arrange(&mut self.bus, condition));
    }
}

#[rstest]
fn a_new_module_and_new_light_raise_their_pins(mut running: Rig) {
    running.write(GPIE, gpie::SDP1_GPIEN | gpie::SDP2_GPIEN);
    running.arrange(Condition::Module(Module::PassiveCable));
    assert_eq!(running.read(EICR), eicr::GPI_SDP2 | eicr::LSC);
    running.chip.set_cable(&mut running.bus, false);
    running.chip.set_cable(&mut running.bus, true);
    assert_eq!(running.read(EICR), eicr::GPI_SDP1);
}

#[rstest]
fn a_partner_without_the_speed_gives_no_link(mut running: Rig) {
    running.arrange(Condition::PartnerMedia(Media::G1_FULL));
    running.run(300 * MILLISECOND);
    assert!(!running.link_up());
    assert_eq!(running.chip.inspect().partner.unwrap().losses, 1);
}

#[rstest]
#[case(SfpBoard::Plain, Module::Empty, false)]
#[case(SfpBoard::Crosstalk, Module::Empty, true)]
#[case(SfpBoard::Plain, Module::IntelSr, false)]
#[case(SfpBoard::Shared, Module::IntelSr, true)]
fn some_boards_show_a_link_without_a_driver(
    #[case] board: SfpBoard,
    #[case] module: Module,
    #[case] is_up: bool,
) {
    let mut rig = Rig::with_module(1, module);
    rig.arrange(Condition::SfpBoard(board));
    assert_eq!(rig.link_up(), is_up);
}
