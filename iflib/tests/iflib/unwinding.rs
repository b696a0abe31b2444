use kern::thread::run_seeded;
use kern::{Errno, census, fail_point, violation};
use rstest::rstest;

use crate::reported;
use crate::rig::Rig;

const TEARDOWN: [&str; 3] = ["detach", "queues_free", "release"];

/// What is made to fail.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Failing {
    Allocation,
    DeviceCall,
}

impl Failing {
    /// Runs `step` with the nth of these failing. Returns false if it has fewer, and so succeeded.
    fn spoils(self, nth: u64, rig: &mut Rig, step: fn(&mut Rig) -> Result<(), Errno>) -> bool {
        let device = rig.fake.device.clone();
        let (result, failed) = match self {
            Self::Allocation => fail_point::fail_nth(nth, || step(rig)),
            Self::DeviceCall => device.fail_nth(nth, || step(rig)),
        };
        assert_eq!(result.is_err(), failed, "{self:?} {nth}");
        let lab_fault = (failed && self == Self::DeviceCall).then_some(violation::LAB_FAULT);
        assert_eq!(reported(), Vec::from_iter(lab_fault));
        failed
    }
}

/// Marks a state that the rig must later be back in.
struct Baseline {
    serial: u64,
    mappings: usize,
    interrupts: bool,
}

impl Baseline {
    fn new(rig: &Rig) -> Self {
        Self {
            serial: census::next_serial(),
            mappings: rig.fake.device.mappings(),
            interrupts: rig.fake.device.has_interrupts_open(),
        }
    }

    fn assert_reached(&self, rig: &Rig) {
        rig.domain.trim();
        let now = Self::new(rig);
        assert_eq!(census::held_since(self.serial), []);
        assert_eq!(
            (now.mappings, now.interrupts),
            (self.mappings, self.interrupts)
        );
    }
}

fn up(rig: &mut Rig) -> Result<(), Errno> {
    rig.ifnet.set_up(true)
}

fn assert_a_whole_cycle_works(rig: &mut Rig, baseline: &Baseline) {
    rig.attach().and_then(|()| up(rig)).unwrap();
    rig.assert_works();
    rig.interface = None;
    let calls = rig.take_calls();
    assert_eq!(
        calls[..5],
        ["attach_pre", "queues_alloc", "attach_post", "init", "stop"]
    );
    assert_eq!(calls[5..], TEARDOWN);
    baseline.assert_reached(rig);
}

/// Two queue pairs of 16 slots have 64 maps and 4 rings.
#[rstest]
#[case(Failing::Allocation, 80)]
#[case(Failing::DeviceCall, 5)]
fn an_attach_unwinds_from_every_failure(#[case] failing: Failing, #[case] at_least: u64) {
    run_seeded(1, move || {
        let mut rig = Rig::new(1, 8);
        let (baseline, mut nth) = (Baseline::new(&rig), 1);
        while failing.spoils(nth, &mut rig, Rig::attach) {
            assert!(rig.take_calls().ends_with(&TEARDOWN));
            assert_eq!(up(&mut rig), Err(Errno::ENXIO));
            baseline.assert_reached(&rig);
            assert_a_whole_cycle_works(&mut rig, &baseline);
            nth += 1;
        }
        assert!(nth > at_least, "only {nth} steps");
    });
}

#[rstest]
#[case(&["attach_pre"], &[])]
#[case(&["attach_pre", "queues_alloc"], &TEARDOWN)]
#[case(&["attach_pre", "queues_alloc", "attach_post"], &TEARDOWN)]
fn an_attach_unwinds_from_a_method_that_fails(
    #[case] up_to: &'static [&'static str],
    #[case] then: &'static [&'static str],
) {
    run_seeded(1, move || {
        let mut rig = Rig::new(1, 8);
        let baseline = Baseline::new(&rig);
        rig.fake.state().failing = up_to.last().copied();
        assert_eq!(rig.attach(), Err(Errno::EIO));
        assert_eq!(rig.take_calls(), [up_to, then].concat());
        baseline.assert_reached(&rig);
        assert_a_whole_cycle_works(&mut rig, &baseline);
    });
}

fn assert_up_was_undone(rig: &mut Rig, baseline: &Baseline) {
    assert!(rig.take_calls().ends_with(&["init", "stop"]));
    assert!(!rig.ifnet.link().is_up());
    baseline.assert_reached(rig);
    up(rig).unwrap();
    rig.assert_works();
    rig.ifnet.set_up(false).unwrap();
    baseline.assert_reached(rig);
}

/// Two queue pairs of 16 slots take 30 buffers.
#[rstest]
#[case(Failing::Allocation, 30)]
#[case(Failing::DeviceCall, 1)]
fn an_up_unwinds_from_every_failure(#[case] failing: Failing, #[case] at_least: u64) {
    run_seeded(1, move || {
        let mut rig = Rig::new(1, 8);
        rig.attach().unwrap();
        let (baseline, mut nth) = (Baseline::new(&rig), 1);
        rig.fake.state().failing = Some("init");
        assert_eq!(up(&mut rig), Err(Errno::EIO));
        assert_up_was_undone(&mut rig, &baseline);
        while failing.spoils(nth, &mut rig, up) {
            assert_up_was_undone(&mut rig, &baseline);
            nth += 1;
        }
        assert!(nth > at_least, "only {nth} steps");
    });
}
