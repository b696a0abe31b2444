//! Tests over a fake driver. Each needs a process of its own, as kern's state is global.

// The fake driver is behind the C ABI.
#![allow(unsafe_code)]

mod admission;
mod control;
mod extras;
mod fake;
mod planning;
mod rig;
mod suspend;
mod traffic;
mod unwinding;
mod walks;

use std::sync::atomic::Ordering::Relaxed;

use abi::iflib::Config;
use kern::thread::run_seeded;
use net::{Capabilities, Settings};
use rig::{Rig, settle};

/// A driver that declares everything.
const ABLE: Config = Config {
    capabilities: Capabilities::all(),
    tso_max_size: 12_000,
    tso_max_segments: 8,
    ..fake::CONFIG
};

/// The checks that were reported since the last call.
fn reported() -> Vec<&'static str> {
    kern::violation::take().iter().map(|it| it.check).collect()
}

/// Distinct frames of 60 bytes.
fn frames(count: u16) -> Vec<Vec<u8>> {
    (0..count).map(|it| it.to_be_bytes().repeat(30)).collect()
}

fn seeded(test: impl Fn() + Clone + 'static) {
    (0..4).for_each(|seed| run_seeded(seed, test.clone()));
}

impl Rig {
    fn configure(&self, change: impl FnOnce(&mut Settings)) -> Result<(), kern::Errno> {
        let mut settings = self.ifnet.settings();
        change(&mut settings);
        self.ifnet.configure(&settings)
    }

    fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.fake.state().calls)
    }

    /// The packets that were sent, and those that were dropped.
    fn output(&self) -> [u64; 2] {
        let counters = &self.ifnet.counters;
        [&counters.output_packets, &counters.output_errors].map(|it| it.load(Relaxed))
    }

    /// Has the chip send until it is given no more.
    fn sent(&self) -> Vec<Vec<u8>> {
        let next = || {
            self.fake.send().or_else(|| {
                settle();
                self.fake.send()
            })
        };
        std::iter::from_fn(next).collect()
    }

    fn received_bytes(&self) -> Vec<Vec<u8>> {
        self.received().iter().map(net::Mbuf::to_vec).collect()
    }

    /// Passes some frames each way.
    fn assert_works(&self) {
        let frames = frames(3);
        self.transmit(&frames, 30).unwrap();
        assert!(frames.iter().all(|it| self.fake.receive(it, fake::END)));
        assert_eq!(
            [self.sent(), self.received_bytes()],
            [frames.clone(), frames]
        );
    }
}
