//! The control operations that are swept.

use control::census::Census;
use control::fault::Call;
use control::port::{Capabilities, Mac, Method, Settings};

use super::proof::{self, recast};
use super::sweep::{Operation, Sweep};
use crate::bench::Step;
use crate::frames::{MIN_FRAME, Route};
use crate::scenarios::Trial;
use crate::scenarios::tuning::Tuning;

const GROUP: Mac = [0x03, 0, 0, 0, 0x0f, 0x01];
const SECOND_ADDRESS: Mac = [0x02, 0, 0, 0, 0x0f, 0x02];

pub fn attach(trial: &mut Trial) -> Step<()> {
    Sweep::new(trial)?.run(trial, &mut Attach::default())
}

pub fn up(trial: &mut Trial) -> Step<()> {
    Sweep::new(trial)?.run(trial, &mut Up)
}

pub fn reconfigure(trial: &mut Trial) -> Step<()> {
    let mut sweep = Sweep::new(trial)?;
    let (declared, mtu) = (trial.interface().capabilities, unusual_mtu(trial));
    let flipped = declared & (Capabilities::LRO | Capabilities::VLAN_FILTER | Capabilities::TSO4);
    let [filters, suspend] =
        [Capabilities::FILTERS, Capabilities::SUSPEND].map(|it| trial.need(it));

    trial.case("the MTU", |trial| {
        sweep.run(trial, &mut Configure(&|settings| settings.mtu = mtu))
    })?;
    trial.case("capabilities", |trial| {
        sweep.run(trial, &mut Configure(&|it| it.capabilities ^= flipped))
    })?;
    trial.case("filters", |trial| {
        filters.and_then(|()| sweep.run(trial, &mut Join))
    })?;
    trial.case("a resume", |trial| {
        suspend.and_then(|()| sweep.run(trial, &mut SuspendAndResume))
    })
}

/// One whose frames take two buffers, if there is such.
pub fn unusual_mtu(trial: &Trial) -> u32 {
    let wanted = trial.interface().rx_buffer_size * 3 / 2;
    match trial.interface().max_mtu >= wanted && trial.wire().max_frame > 2 * wanted as usize {
        true => wanted,
        false => trial.settings().mtu - 100,
    }
}

#[derive(Default)]
struct Attach {
    tuning: Tuning,
    before: Census,
}

impl Operation for Attach {
    fn prepare(&mut self, trial: &mut Trial, tuning: Tuning) -> Step<()> {
        self.tuning = tuning;
        self.before = trial.session.bench.control.census()?;
        Ok(())
    }

    fn perform(&mut self, trial: &mut Trial) -> Step<()> {
        trial.mount(self.tuning)
    }

    fn check_refusal(&mut self, trial: &mut Trial, _: bool) -> Step<()> {
        let after = trial.session.bench.control.census()?;
        trial.session.bench.collect_dma_faults()?;
        trial.session.check_leaks(&self.before, &after)
    }

    fn check_success(&mut self, trial: &mut Trial, _: Option<&Call>) -> Step<()> {
        trial.set_up(true)
    }
}

struct Up;

impl Operation for Up {
    const MAY_BE_ABANDONED: bool = true;

    fn prepare(&mut self, trial: &mut Trial, tuning: Tuning) -> Step<()> {
        trial.mount(tuning)
    }

    fn perform(&mut self, trial: &mut Trial) -> Step<()> {
        trial.set_up(true)
    }
}

/// A change of settings on an interface that is up.
struct Configure<'a>(&'a dyn Fn(&mut Settings));

impl Operation for Configure<'_> {
    fn perform(&mut self, trial: &mut Trial) -> Step<()> {
        trial.configure_without_waiting(self.0)
    }

    fn check_refusal(&mut self, trial: &mut Trial, is_lasting: bool) -> Step<()> {
        const CHECK: &str = "fault/setting-lost";
        if trial.status()?.settings != *trial.settings() {
            let message = "a change of settings is refused, and shows all the same".into();
            return trial.fail(CHECK, Method::INIT, message);
        }
        let context = "a change of settings is refused, and the old ones no longer work";
        let restarted = if is_lasting {
            trial.set_up(true)
        } else {
            Ok(())
        };
        (restarted.and_then(|()| proof::works(trial))).map_err(|halt| recast(halt, CHECK, context))
    }
}

/// A change of filters.
struct Join;

impl Operation for Join {
    fn perform(&mut self, trial: &mut Trial) -> Step<()> {
        trial.set_filters(|filters| {
            (filters.multicast, filters.unicast) = (vec![GROUP], vec![SECOND_ADDRESS]);
        })
    }

    fn check_success(&mut self, trial: &mut Trial, _: Option<&Call>) -> Step<()> {
        let from = trial.inbound().from;
        let frames = [GROUP, SECOND_ADDRESS].map(|to| trial.raw(Route { from, to }, MIN_FRAME));
        trial.pass_in(&frames).map(drop)
    }
}

struct SuspendAndResume;

impl Operation for SuspendAndResume {
    const MAY_BE_ABANDONED: bool = true;

    fn perform(&mut self, trial: &mut Trial) -> Step<()> {
        trial.suspend()?;
        trial.resume()
    }

    /// A resume that failed late has left the interface awake, and down.
    fn retry(&mut self, trial: &mut Trial) -> Step<()> {
        if !trial.status()?.suspended {
            trial.suspend()?;
        }
        trial.resume()?;
        trial.set_up(true)
    }
}
