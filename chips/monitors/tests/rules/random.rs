//! A monitor outlives any driver.

use monitors::{Duty, Symptom};
use regs::{em, ixgbe};
use rstest::rstest;

use crate::bench::Chip::{I82540, I82574, I82599};
use crate::bench::Step::{Micros, R, W};
use crate::bench::{Bench, Chip};

#[rstest]
fn nonsense_causes_no_panic(#[values(I82540, I82574, I82599)] chip: Chip) {
    let mut random = fastrand::Rng::with_seed(7);
    let (rings, mut findings) = (
        match chip {
            I82599 => [ixgbe::rdbal(0), ixgbe::tdbal(0)],
            _ => [em::rdbal(0), em::tdbal(0)],
        },
        0,
    );
    for _ in 0..40 {
        let mut bench = Bench::running(chip);
        for _ in 0..200 {
            let offset = match random.u32(..8) {
                0 => rings[random.usize(..2)] + 4 * random.u32(..12),
                _ => random.u32(..0x6000) & !3,
            };
            let value = random.u32(..) >> random.u32(..32);
            let words = [(); 4].map(|()| random.u32(..));
            let (frame, filled) = (&[value as u8; 20][..random.usize(..20)], value);
            let symptoms = [
                Symptom::NotReceived(frame),
                Symptom::Admitted(frame),
                Symptom::WrongQueue(value),
                Symptom::Stalled {
                    queue: random.usize(..3),
                    filled,
                },
            ];
            match random.u32(..5) {
                0 => _ = bench.send(&[words]),
                1 => _ = bench.call(Duty::Answer, &[R(offset, value), Micros(500)]),
                2 => drop(
                    bench
                        .monitor
                        .explain(&bench.world, &symptoms[random.usize(..4)]),
                ),
                // Bit 14 and above would make rings whose laps take this test too long.
                _ => _ = bench.run(&[W(offset, value & !0x000f_c000)]),
            }
        }
        findings += bench.world.findings.take().len();
    }
    assert!(findings > 100);
}
