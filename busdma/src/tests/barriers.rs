//! Drivers of many styles on a watched ring, with the test as their chip.

use rstest::rstest;

use super::*;
use crate::{read_barrier, register_read, register_written, write_barrier};

const SLOTS: usize = 8;
const TAIL: u32 = 0x3818;

/// One thing that a driver or its chip does.
#[derive(Clone, Copy)]
enum Step {
    Write(usize),
    Read(usize),
    Word(usize, usize),
    ReadBarrier,
    WriteBarrier,
    ReadRegister,
    WriteRegister(u32),
    /// Another thread writes a register.
    Elsewhere,
    /// The chip writes back a length and a status.
    Done(usize),
    /// It writes back both in one word.
    DoneInOneWord(usize),
}
use Step::*;

fn ring(bus: &Bus) -> Ring {
    let ring = bus.ring(Limits::NONE, 16 * SLOTS).unwrap();
    ring.divide(SLOTS);
    ring
}

fn play(bus: &Bus, ring: &Ring, steps: &[Step]) {
    let iova = |offset: usize| ring.bus_address() + offset as u64;
    let read = |offset, len| ring.read(offset, &bus.device.read(iova(offset), len).unwrap());
    for &step in steps {
        match step {
            Write(slot) => write_slot(bus, ring, slot, 0x1000),
            Read(slot) => read(16 * slot, 16),
            Word(slot, word) => read(16 * slot + 4 * word, 4),
            ReadBarrier => read_barrier(),
            WriteBarrier => write_barrier(),
            ReadRegister => register_read(),
            WriteRegister(offset) => register_written(offset),
            Elsewhere => std::thread::spawn(|| register_written(0)).join().unwrap(),
            Done(slot) => assert!(bus.device.write(iova(16 * slot + 8), &[60, 0, 0, 0, 3])),
            DoneInOneWord(slot) => assert!(bus.device.write(iova(16 * slot + 12), &[60, 0, 3])),
        }
    }
}

fn assert_missing_barrier(expected: bool) {
    assert_eq!(
        reported(),
        Vec::from_iter(expected.then_some("dma/missing-barrier"))
    );
}

/// Slots 7 and 0 are written, and then handed over.
#[rstest]
#[case::barrier_in_flush(&[], &[WriteBarrier, WriteRegister(TAIL)], false)]
#[case::barrier_in_encap(&[WriteBarrier], &[WriteRegister(TAIL)], false)]
#[case::other_register_first(&[], &[WriteRegister(0), WriteBarrier, WriteRegister(TAIL)], false)]
#[case::next_slot_cleared(&[], &[WriteBarrier, Write(1), WriteRegister(TAIL)], false)]
#[case::chip_polls(&[], &[Elsewhere], false)]
#[case::none(&[], &[WriteRegister(TAIL)], true)]
#[case::too_late(&[], &[WriteRegister(TAIL), WriteBarrier], true)]
#[case::too_soon(&[WriteBarrier], &[Write(7), WriteRegister(TAIL)], true)]
#[case::wrong_kind(&[], &[ReadBarrier, WriteRegister(TAIL)], true)]
fn a_doorbell_follows_a_write_barrier(
    bus: Bus,
    #[case] before: &[Step],
    #[case] in_flush: &[Step],
    #[case] is_wrong: bool,
) {
    let ring = ring(&bus);
    // The second round adds no finding.
    for _ in 0..2 {
        play(&bus, &ring, &[&[Write(7), Write(0)], before].concat());
        ring.flush(7, 2, || play(&bus, &ring, in_flush));
    }
    bus.domain.report_unchecked();
    assert_missing_barrier(is_wrong);
}

#[rstest]
fn the_doorbell_is_named(bus: Bus) {
    let names = |offset| (offset == TAIL).then(|| "TDT".to_owned());
    bus.domain.name_registers_with(Box::new(names));
    let ring = ring(&bus);
    ring.flush(0, 1, || play(&bus, &ring, &[Write(0), WriteRegister(TAIL)]));
    let expected = "TDT is written with no write barrier since slot 0 of the ring was filled";
    assert_eq!(only_report().message, expected);
}

#[rstest]
fn a_monitor_sees_a_doorbell_outside_flush(bus: Bus, #[values(false, true)] is_fenced: bool) {
    let ring = ring(&bus);
    play(
        &bus,
        &ring,
        &[Write(2), if is_fenced { WriteBarrier } else { ReadBarrier }],
    );
    let slot = ring.bus_address() + 32;
    let found = bus
        .domain
        .check_posted(slot..slot + 16, Segment::default(), false);
    assert_eq!(
        found.map(|it| it.check),
        (!is_fenced).then_some("dma/missing-barrier")
    );
}

#[rstest]
fn raw_pointers_get_a_warning_that_nothing_was_checked(bus: Bus) {
    ring(&bus).flush(0, 1, || register_written(TAIL));
    bus.domain.report_unchecked();
    bus.domain.report_unchecked();
    let warning = only_report();
    assert!(warning.is_warning && warning.check == "dma/unchecked");
}

/// A frame fills slots 0 and 1, and slot 2 is not done.
#[rstest]
#[case::each_slot(&[Read(0), ReadBarrier, Read(0), Read(1), ReadBarrier, Read(1), Read(2)], false)]
#[case::one_barrier_for_a_batch(&[Word(0, 3), Word(1, 3), Word(2, 3), ReadBarrier, Read(0), Read(1)], false)]
#[case::last_slot_vouches(&[Read(2), Read(1), ReadBarrier, Read(0)], false)]
#[case::fields_of_the_last_only(&[Read(0), Read(1), Read(2), ReadBarrier, Word(1, 2)], false)]
#[case::status_cleared(&[Read(2), Read(1), ReadBarrier, Read(0), Write(0), Read(1), Write(1)], false)]
#[case::one_word_is_enough(&[Word(0, 3), Word(1, 3), Word(2, 3)], false)]
#[case::head_register(&[ReadRegister, Read(0), Read(1), Read(2)], false)]
#[case::told_by_another_ring(&[ReadBarrier, Read(0), Read(1)], false)]
#[case::none(&[Read(0), Read(0), Read(1), Read(1), Read(2)], true)]
#[case::together(&[Read(0), Read(1), Read(2)], true)]
#[case::word_by_word(&[Word(0, 3), Word(0, 2), Word(1, 3), Word(1, 2), Word(2, 3)], true)]
#[case::not_read_again(&[Read(0), ReadBarrier, Read(1), ReadBarrier, Read(2)], true)]
#[case::too_soon(&[ReadBarrier, Read(0), ReadBarrier, Read(1), Read(2)], true)]
#[case::wrong_kind(&[Read(0), Read(1), Read(2), WriteBarrier, Read(0), Read(1)], true)]
fn a_frames_fields_follow_a_read_barrier(bus: Bus, #[case] steps: &[Step], #[case] is_wrong: bool) {
    receive(&bus, &[Done(0), Done(1)], steps, true);
    assert_missing_barrier(is_wrong);
}

#[rstest]
#[case::cannot_be_torn(&[DoneInOneWord(0), DoneInOneWord(1)], true)]
#[case::dropped(&[Done(0), Done(1)], false)]
fn some_frames_need_no_barrier(bus: Bus, #[case] chip: &[Step], #[case] is_used: bool) {
    receive(&bus, chip, &[Read(0), Read(1), Read(2)], is_used);
    assert_missing_barrier(false);
}

fn receive(bus: &Bus, chip: &[Step], driver: &[Step], is_used: bool) {
    let ring = ring(bus);
    play(bus, &ring, &[Write(0), Write(1), Write(2)]);
    ring.refilled(0, &[0x1000; 3], 2048);
    play(bus, &ring, chip);
    ring.receive(|| play(bus, &ring, driver));
    ring.received(0, 2, is_used);
}
