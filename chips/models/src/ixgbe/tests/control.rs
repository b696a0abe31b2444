use rstest::rstest;

use super::*;

#[rstest]
fn a_reset_takes_time_and_then_loads_the_address(mut rig: Rig) {
    rig.write(FCTRL, fctrl::BAM);
    rig.write(CTRL, ctrl::RST);
    assert_eq!(rig.read(CTRL), ctrl::RST);
    rig.write(RXCTRL, rxctrl::RXEN);
    rig.run(10 * MICROSECOND);
    assert_eq!([CTRL, FCTRL, RXCTRL, rah(0)].map(|at| rig.read(at)), [0; 4]);
    assert_eq!(rig.read(EEC) & eec::ARD, 0);

    rig.run(10 * MILLISECOND);
    assert_ne!(rig.read(EEC) & eec::ARD, 0);
    let [a, b, c, d, e, f] = rig.chip.mac_address();
    assert_eq!(rig.read(ral_alias(0)).to_le_bytes(), [a, b, c, d]);
    assert_eq!(rig.read(rah_alias(0)).to_le_bytes(), [e, f, 0, 0x80]);
    assert_eq!(rig.chip.next_event(), None);
}

#[rstest]
fn the_seed_gives_the_address() {
    let [first, again, second] = [1, 1, 2].map(|seed| I82599::new(seed).mac_address());
    assert_eq!(first[..4], [0x02, 0x00, 0x10, 0xFB]);
    assert_eq!(first, again);
    assert_ne!(first, second);
}

#[rstest]
#[case::mac_only(ctrl::RST, true)]
#[case::with_the_link(ctrl::LNK_RST, false)]
fn only_a_link_reset_drops_the_link(mut running: Rig, #[case] reset: u32, #[case] stays: bool) {
    running.write(CTRL, reset);
    running.run(10 * MILLISECOND);
    assert_eq!(running.link_up(), stays);
    running.run(300 * MILLISECOND);
    assert!(running.link_up());
}

#[rstest]
fn a_function_reset_returns_to_power_on(mut running: Rig) {
    running.post_plain(&frame(60));
    running.chip.reset(&mut running.bus);
    assert_eq!(running.chip.next_event(), None);
    assert_eq!(running.read(STATUS), u32::MAX);
    running.bus.enable(&mut running.chip);
    assert!(!running.link_up());
    assert_eq!(running.read(txdctl(0)), 0);
}

#[rstest]
#[case(rdbal(127), 0xFFFF_FF80)]
#[case(tdlen(3), 0x000F_FF80)]
#[case(rdt(64), 0xFFFF)]
#[case(rah_alias(15), 0x8000_FFFF)]
#[case(fcrth(0), 0x8007_FFF0)]
#[case(STATUS, status::GIO)]
#[case(GPRC, 0)]
fn ones_reach_only_writable_bits(mut rig: Rig, #[case] offset: u32, #[case] expected: u32) {
    rig.write(offset, u32::MAX);
    assert_eq!(rig.read(offset), expected);
}

#[rstest]
fn what_is_lacking_is_reported(mut rig: Rig) {
    rig.read(FLA);
    rig.write(EEWR, 0);
    rig.write(rscctl(0), 0);
    rig.write(rscctl(0), rscctl::RSCEN);
    let register = |offset: u32, write| Gap::Register {
        bar: 0,
        offset: offset.into(),
        write,
    };
    let feature = Gap::Feature("receive coalescing (RSC)".into());
    let expected = [register(FLA, false), register(EEWR, true), feature];
    assert_eq!(std::mem::take(&mut rig.bus.gaps), expected);
}

#[rstest]
fn accesses_may_be_narrow_or_wide(mut rig: Rig) {
    let at = u64::from(tdbal(0));
    let (mut byte, mut both) = ([0], [0; 8]);
    let written = 0x1122_3344_5566_7780_u64.to_le_bytes();
    rig.chip.bar_write(&mut rig.bus, 0, at, &written);
    rig.chip.bar_read(&mut rig.bus, 0, at + 6, &mut byte);
    rig.chip.bar_read(&mut rig.bus, 0, at, &mut both);
    assert_eq!((byte, both), ([0x22], written));
}

impl Rig {
    fn word(&mut self, address: u16) -> u16 {
        self.write(EERD, u32::from(address) << eerd::ADDR_SHIFT | eerd::START);
        assert_eq!(self.read(EERD) & eerd::DONE, 0);
        self.run(20 * MICROSECOND);
        let value = self.read(EERD);
        assert_ne!(value & eerd::DONE, 0);
        (value >> eerd::DATA_SHIFT) as u16
    }

    /// Sets the lines to each pair of clock and data, and gives the data line at the last high clock.
    fn wiggle(&mut self, steps: &[(u32, u32)]) -> u32 {
        let mut seen = 0;
        for &(clock, data) in steps {
            self.write(
                I2CCTL,
                (clock * i2cctl::CLK_OUT) | (data * i2cctl::DATA_OUT),
            );
            if clock == 1 {
                seen = u32::from(self.read(I2CCTL) & i2cctl::DATA_IN != 0);
            }
        }
        seen
    }

    /// Clocks a byte and its acknowledgement. Gives the byte on the line, and if it was acknowledged.
    fn exchange(&mut self, byte: u8) -> (u8, bool) {
        let sent = u32::from(byte) << 1 | 1;
        let seen = (0..9).rev().fold(0, |seen, bit| {
            let data = sent >> bit & 1;
            seen << 1 | self.wiggle(&[(0, data), (1, data), (0, data)])
        });
        ((seen >> 1) as u8, seen & 1 == 0)
    }

    fn sfp_byte(&mut self, device: u8, offset: u8) -> Option<u8> {
        const START: [(u32, u32); 4] = [(0, 1), (1, 1), (1, 0), (0, 0)];
        self.wiggle(&START);
        let addressed = self.exchange(device).1 && self.exchange(offset).1;
        self.wiggle(&START);
        let reading = self.exchange(device | 1).1;
        let (byte, _) = self.exchange(0xFF);
        self.wiggle(&[(0, 0), (1, 0), (1, 1)]);
        (addressed && reading).then_some(byte)
    }
}

#[rstest]
fn the_eeprom_adds_up(mut rig: Rig) {
    let mut covered: Vec<u16> = (0..=eeprom::CHECKSUM).collect();
    for pointer in eeprom::PCIE_ANALOG_PTR..eeprom::FW_PTR {
        let section = rig.word(pointer);
        if section != eeprom::END {
            covered.extend(section + 1..=section + rig.word(section));
        }
    }
    assert!(covered.len() > 64);
    let words = covered.into_iter().map(|address| rig.word(address));
    assert_eq!(words.fold(0, u16::wrapping_add), eeprom::SUM);
}

#[rstest]
fn the_eeprom_has_a_sequence_for_optics(mut rig: Rig) {
    let list = rig.word(eeprom::PHY_INIT_OFFSET);
    let mut entries = (list + 1..list + 20).step_by(2);
    let entry = entries.find(|&at| rig.word(at) == eeprom::sfp_type::SRLR_CORE0);
    let sequence = rig.word(entry.unwrap() + 1);
    let len = (1..20).position(|at| rig.word(sequence + at) == eeprom::END);
    assert_eq!(len, Some(3));
}

#[rstest]
#[case(Module::IntelSr, Some(sfp::OUI_INTEL))]
#[case(Module::ThirdPartySr, Some(sfp::OUI_FINISAR))]
#[case(Module::Empty, None)]
fn the_cage_shows_its_module(#[case] module: Module, #[case] oui: Option<[u8; 3]>) {
    let mut rig = Rig::with_module(1, module);
    assert_eq!(rig.sfp_byte(sfp::EEPROM_DEV_ADDR2, 0), None);
    for at in 0..3 {
        let byte = rig.sfp_byte(sfp::EEPROM_DEV_ADDR, sfp::VENDOR_OUI + at);
        assert_eq!(byte, oui.map(|oui| oui[usize::from(at)]));
    }
    assert_eq!(rig.read(ESDP) & esdp::SDP2 != 0, oui.is_some());
    rig.clear(ESDP, esdp::SDP3);
    rig.run(300 * MILLISECOND);
    assert_eq!(rig.link_up(), oui.is_some());
}

#[rstest]
fn a_reset_switches_the_laser_on_and_keeps_the_other_pins(mut rig: Rig) {
    rig.write(ESDP, esdp::SDP3 | esdp::SDP5_DIR);
    rig.set(CTRL, ctrl::RST);
    rig.run(20 * MILLISECOND);
    let pins = esdp::SDP3 | esdp::SDP5 | esdp::SDP5_DIR;
    assert_eq!(rig.read(ESDP) & pins, esdp::SDP5_DIR);
}

#[rstest]
fn the_firmware_sometimes_gets_there_first(mut rig: Rig) {
    let (mut refused, mut owned) = (0, 0);
    for _ in 0..200 {
        assert_eq!([rig.read(SWSM), rig.read(SWSM)], [0, swsm::SMBI]);
        rig.set(SWSM, swsm::SWESMBI);
        refused += u32::from(rig.read(SWSM) & swsm::SWESMBI == 0);
        let firmware_has_bus = rig.read(GSSR) & gssr::PHY0_SM << gssr::FW_SHIFT != 0;
        owned += u32::from(firmware_has_bus);
        let byte = rig.sfp_byte(sfp::EEPROM_DEV_ADDR, sfp::IDENTIFIER);
        assert_eq!(byte, (!firmware_has_bus).then_some(sfp::IDENTIFIER_SFP));
        rig.run(5 * MILLISECOND);
        rig.set(SWSM, swsm::SWESMBI);
        assert_eq!(rig.read(SWSM), swsm::SMBI | swsm::SWESMBI);
        assert_eq!(rig.read(GSSR), 0);
        rig.write(SWSM, 0);
    }
    assert!((1..50).contains(&refused) && (1..50).contains(&owned));
}

#[rstest]
#[case(txdctl(100))]
#[case(rxdctl(100))]
fn queues_switch_late(mut rig: Rig, #[case] control: u32) {
    for (from, to) in [(0, rxdctl::ENABLE), (rxdctl::ENABLE, 0)] {
        rig.write(control, to);
        assert_eq!(rig.read(control), from);
        rig.run(SETTLE);
        assert_eq!(rig.read(control), to);
    }
}

#[rstest]
fn the_security_block_drains_late(mut rig: Rig) {
    rig.set(SECRXCTRL, secrxctrl::RX_DIS);
    assert_eq!(rig.read(SECRXSTAT) & secrxstat::SECRX_RDY, 0);
    rig.run(MILLISECOND);
    assert_ne!(rig.read(SECRXSTAT) & secrxstat::SECRX_RDY, 0);
}

#[rstest]
fn the_clock_counts_cycles(mut rig: Rig) {
    rig.write(TIMINCA, 1 << 24 | 3);
    rig.write(SYSTIML, 5);
    rig.write(SYSTIMH, 7);
    rig.run(6400);
    assert_eq!([rig.read(SYSTIML), rig.read(SYSTIMH)], [3005, 7]);
}

/// Selects the EEPROM, sends it some bits, and returns the 16 that it answers with.
fn ask_eeprom(rig: &mut Rig, command: u32, bits: u32) -> u16 {
    rig.write(EEC, eec::REQ | eec::CS);
    assert_ne!(rig.read(EEC) & eec::GNT, 0);
    let levels = (0..bits).rev().map(|bit| command >> bit & 1).chain([0; 16]);
    levels.fold(0, |answer: u16, level| {
        let pins = eec::REQ | (level * eec::DI);
        rig.write(EEC, pins);
        rig.write(EEC, pins | eec::SK);
        answer << 1 | u16::from(rig.read(EEC) & eec::DO != 0)
    })
}

#[rstest]
fn the_eeprom_can_be_read_pin_by_pin(mut rig: Rig) {
    let mut word = |at: u16| ask_eeprom(&mut rig, 3 << 16 | u32::from(at << 1), 24).swap_bytes();
    assert_eq!(
        [eeprom::PBANUM0_PTR, 0x7fff].map(&mut word),
        [0x0825, 0xffff]
    );
    assert_eq!(ask_eeprom(&mut rig, 5, 8), 0);
    ask_eeprom(&mut rig, 6, 8);
    assert_eq!(std::mem::take(&mut rig.bus.gaps).len(), 1);
    rig.write(EEC, 0);
    assert_eq!(rig.read(EEC) & eec::GNT, 0);
}
