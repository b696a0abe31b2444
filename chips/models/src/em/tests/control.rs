//! Registers, resets, the NVM, the PHY and the link.

use rstest::rstest;

use super::super::map::LPIC;
use super::Variant::*;
use super::*;
use crate::Gap;

#[rstest]
#[case(FCAH, 0xffff)]
#[case(rdbal(0), 0xffff_fff0)]
#[case(tdlen(0), 0x000f_ff80)]
#[case(rah(15), 0x8003_ffff)]
#[case(FCRTH, 0xfff8)]
#[case(GPRC, 0)]
fn ones_reach_only_writable_bits(
    #[values(I82540, I82574)] variant: Variant,
    #[case] offset: u32,
    #[case] expected: u32,
) {
    let mut rig = Rig::new(variant, 1);
    rig.write(offset, u32::MAX);
    assert_eq!(rig.read(offset), expected);
    assert_eq!(rig.bus.gaps, []);
}

#[rstest]
fn the_register_that_linux_logs_at_shutdown_reads_zero() {
    let mut rig = Rig::new(I82574, 1);
    assert_eq!((rig.read(LPIC), rig.bus.gaps), (0, vec![]));
}

#[rstest]
fn what_the_model_lacks_is_reported() {
    let mut rig = Rig::new(I82540, 1);
    rig.read(IVAR);
    rig.write(rdt(1), 1);
    rig.write(WUFC, 2);
    rig.mdic(mdic::OP_READ, 27, 0);
    let register = |offset: u32, write| Gap::Register {
        bar: 0,
        offset: offset.into(),
        write,
    };
    let feature = |name: &str| Gap::Feature(name.into());
    let phy = feature("PHY register 27 of page 0 (read)");
    assert_eq!(
        rig.bus.gaps,
        [
            register(IVAR, false),
            register(rdt(1), true),
            feature("wake-up"),
            phy
        ]
    );
}

#[rstest]
fn a_reset_through_the_ports_reloads_the_address_late(#[values(I82540, I82574)] variant: Variant) {
    let mut rig = Rig::running(variant);
    rig.write(PBA, 24);
    rig.post_data(&frame(60), WHOLE_FRAME, 0);
    for (port, value) in [(IOADDR, CTRL), (IODATA, ctrl::RST)] {
        rig.chip
            .bar_write(&mut rig.bus, 2, port.into(), &value.to_le_bytes());
    }
    assert_ne!(rig.read(CTRL) & ctrl::RST, 0);
    assert_eq!([rig.read(rah(0)), rig.read(EECD) & eecd::AUTO_RD], [0, 0]);
    rig.run(5 * MS);
    assert_eq!(
        [rig.read(CTRL) & ctrl::RST, rig.read(RCTL), rig.read(tdt(0))],
        [0; 3]
    );
    assert_eq!(rig.read(ral(0)).to_le_bytes(), rig.chip.mac_address()[..4]);
    assert_eq!(
        rig.read(PBA),
        if variant == I82540 {
            0x28_0018
        } else {
            0x10_0018
        }
    );
    assert!(rig.bus.frames.is_empty());
    assert_eq!(rig.chip.next_event(), None);
}

#[rstest]
fn the_semaphore_is_refused_while_the_chip_configures_itself() {
    let mut rig = Rig::new(I82574, 1);
    rig.write(CTRL, ctrl::RST);
    for (wait, granted) in [(MS / 10, false), (5 * MS, true)] {
        rig.run(wait);
        rig.set(EXTCNF_CTRL, extcnf_ctrl::MDIO_SW_OWNERSHIP);
        assert_eq!(
            rig.read(EXTCNF_CTRL) & extcnf_ctrl::MDIO_SW_OWNERSHIP != 0,
            granted
        );
    }
}

#[rstest]
#[case(I82540, eerd::ADDR_SHIFT_82540, eerd::DONE_82540)]
#[case(I82574, eerd::ADDR_SHIFT_82574, eerd::DONE_82574)]
fn the_nvm_sums_up(#[case] variant: Variant, #[case] shift: u32, #[case] done: u32) {
    let mut rig = Rig::new(variant, 7);
    let mut sum = 0u16;
    for address in 0..=nvm::CHECKSUM {
        rig.write(EERD, address << shift | eerd::START);
        assert_eq!(rig.read(EERD) & done, 0);
        rig.finish();
        assert_ne!(rig.read(EERD) & done, 0);
        sum = sum.wrapping_add((rig.read(EERD) >> eerd::DATA_SHIFT) as u16);
    }
    assert_eq!(sum, nvm::SUM);
}

/// Selects the EEPROM and clocks `len` bits in. Returns the last 16 bits that came out.
fn exchange(rig: &mut Rig, bits: u32, len: u32) -> u16 {
    rig.write(EECD, eecd::REQ);
    (0..len).rev().fold(0, |word, bit| {
        let pins = eecd::REQ | eecd::CS | ((bits >> bit & 1) * eecd::DI);
        rig.write(EECD, pins);
        rig.write(EECD, pins | eecd::SK);
        word << 1 | u16::from(rig.read(EECD) & eecd::DO != 0)
    })
}

#[rstest]
fn microwire_needs_the_grant_and_writes_need_leave() {
    let mut rig = Rig::new(I82540, 1);
    let read = |rig: &mut Rig| exchange(rig, (microwire::READ << 6 | 2) << 16, 25);
    let write = |rig: &mut Rig| exchange(rig, (microwire::WRITE << 6 | 2) << 16 | 0x1234, 25);
    assert_eq!(read(&mut rig), u16::MAX);
    rig.finish();
    let original = rig.chip.mac_address();
    write(&mut rig);
    assert_eq!(read(&mut rig).to_le_bytes(), original[4..]);
    exchange(&mut rig, microwire::EWEN << 4, 9);
    write(&mut rig);
    assert_eq!(read(&mut rig), 0x1234);
}

#[rstest]
#[case(phy::gbcr::FULL_1000, phy::anar::HALF_10, status::LU | status::FD | status::SPEED_1000)]
#[case(0, phy::anar::HALF_100 | phy::anar::FULL_10, status::LU | status::SPEED_100)]
#[case(0, phy::anar::FULL_10, status::LU | status::FD)]
fn negotiation_takes_time_and_finds_the_best_mode(
    #[values(I82540, I82574)] variant: Variant,
    #[case] gigabit: u16,
    #[case] slower: u16,
    #[case] expected: u32,
) {
    let mut rig = Rig::running(variant);
    rig.mdic(mdic::OP_WRITE, phy::GBCR, gigabit);
    rig.mdic(mdic::OP_WRITE, phy::ANAR, slower);
    rig.mdic(
        mdic::OP_WRITE,
        phy::BMCR,
        phy::bmcr::AUTONEG | phy::bmcr::RESTART_AUTONEG,
    );
    rig.run(100 * MS);
    assert_eq!(
        [rig.read(STATUS) & status::LU, rig.read(ICR)],
        [0, icr::LSC]
    );
    rig.run(200 * MS);
    assert_eq!(
        [rig.read(STATUS) & 0xff, rig.read(ICR)],
        [expected, icr::LSC]
    );
    let link = [(); 2].map(|()| rig.mdic(mdic::OP_READ, phy::BMSR, 0) & phy::bmsr::LINK);
    assert_eq!(link, [0, phy::bmsr::LINK]);
}

#[rstest]
fn nothing_passes_a_pulled_cable() {
    let mut rig = Rig::running(I82574);
    rig.chip.set_cable(&mut rig.bus, false);
    rig.post_data(&frame(60), WHOLE_FRAME, 0);
    rig.receive(&frame(60));
    assert!(rig.received().is_empty() && rig.bus.frames.is_empty());
    rig.chip.set_cable(&mut rig.bus, true);
    rig.finish();
    assert_eq!(rig.bus.frames, [frame(60)]);
}

#[rstest]
fn the_clock_runs_at_its_rate() {
    let mut rig = Rig::new(I82574, 1);
    rig.write(TIMINCA, 1 << timinca::INCPERIOD_SHIFT | 40 << 18);
    rig.run(MS);
    let low = u64::from(rig.read(SYSTIML));
    rig.run(MS);
    assert_eq!(u64::from(rig.read(SYSTIMH)) << 32 | low, MS << 18);
}

#[rstest]
fn a_reset_keeps_the_link_only_for_a_session_of_the_firmware(
    #[values(false, true)] has_session: bool,
) {
    let mut rig = Rig::running(I82574);
    if has_session {
        assert!((rig.chip).arrange(&mut rig.bus, conditions::Condition::FirmwareSession));
    }
    rig.write(CTRL, ctrl::RST);
    rig.run(5 * MS);
    assert_eq!(rig.read(STATUS) & status::LU != 0, has_session);
}

#[rstest]
fn the_82540_answers_for_the_counters_that_freebsd_reads() {
    let mut rig = Rig::new(I82540, 1);
    assert_eq!(INTERRUPT_COUNTERS.map(|at| rig.read(at)), [0; 9]);
    assert_eq!(rig.bus.gaps, []);
}

#[rstest]
fn the_nvm_tells_of_five_vectors() {
    let mut rig = Rig::running(I82574);
    rig.write(
        EERD,
        nvm::PCIE_CONTROL << eerd::ADDR_SHIFT_82574 | eerd::START,
    );
    rig.run(MS);
    assert_eq!(
        rig.read(EERD) >> eerd::DATA_SHIFT >> nvm::MSIX_COUNT_SHIFT & 7,
        4
    );
}
