//! The scenarios of `nicbench perf`. The stack makes or takes the traffic, and the harness times it.

mod latency;
mod plan;
mod rates;

use control::load::{Load, LoadRequest, Sample, Work};
use control::port::{Capabilities, PortRequest};
use control::stack::Refusal;

pub use self::plan::Plan;
use super::Scenario;
use super::trial::{Trial, skip};
use super::tuning::Tuning;
use crate::bench::{Halt, Step, ask};
use crate::checks::counted;
use crate::frames::MAX_FRAME;
use crate::report::perf::{Case, Figure, Mode, Perf, Reading};

const ETHER_HEADER: u32 = 14;

pub const ALL: &[Scenario] = &[
    Scenario::new("perf/tx", "frames sent in a second", |trial| {
        sweep(trial, rates::send)
    }),
    Scenario::new("perf/rx", "frames received in a second", |trial| {
        sweep(trial, rates::receive)
    }),
    Scenario::new(
        "perf/forward",
        "frames received and sent back in a second",
        |trial| sweep(trial, rates::forward),
    ),
    Scenario::new(
        "perf/latency",
        "the time of a round trip through the peer",
        |trial| sweep(trial, latency::measure),
    ),
];

/// One case, on an interface that is set up for it.
struct Meter<'t, 's, 'a> {
    trial: &'t mut Trial<'s, 'a>,
    plan: &'t Plan,
    case: Case,
    /// How many the stack may use, once it has said.
    processors: u32,
}

/// Measures each case of the plan.
fn sweep(
    trial: &mut Trial<'_, '_>,
    measure: fn(&mut Meter<'_, '_, '_>) -> Step<Reading>,
) -> Step<()> {
    let plan = trial
        .session
        .options
        .perf
        .as_ref()
        .expect("only `perf` selects these");
    trial.mount(Tuning::default())?;
    let most_queues = trial.interface().max_queues.max(trial.interface().queues);
    let mut is_up = false;
    for case in cases(plan) {
        trial.case(&case.to_string(), |trial| {
            if (trial.session.must_stop)() {
                return skip(super::CUT_SHORT);
            } else if case.queues > most_queues {
                return skip(format!(
                    "the driver has at most {}",
                    counted(most_queues, "queue")
                ));
            }
            prepare(trial, case, &mut is_up)?;
            let mut meter = Meter {
                trial,
                plan,
                case,
                processors: 0,
            };
            let reading = measure(&mut meter)?;
            let figure = Figure {
                case,
                reading,
                processors: meter.processors,
            };
            let perf = trial.session.measured.perf.get_or_insert(Perf {
                tolerance: plan.tolerance,
                figures: Vec::new(),
            });
            perf.figures.push(figure);
            Ok(())
        })?;
    }
    Ok(())
}

/// In the order that needs the fewest mounts and restarts.
fn cases(plan: &Plan) -> impl Iterator<Item = Case> {
    plan.queues.iter().flat_map(move |&queues| {
        plan.sizes.iter().flat_map(move |&size| {
            plan.modes
                .iter()
                .map(move |&mode| Case { size, queues, mode })
        })
    })
}

fn prepare(trial: &mut Trial<'_, '_>, case: Case, is_up: &mut bool) -> Step<()> {
    if trial.interface().queues != case.queues {
        *is_up = false;
        trial.mount(Tuning {
            queues: Some(case.queues),
            ..Tuning::default()
        })?;
    }
    let (interface, size) = (trial.interface(), case.size as usize);
    if interface.queues != case.queues {
        let queues = counted(interface.queues, "queue");
        return skip(format!(
            "the driver takes {queues} here, whatever it is asked for"
        ));
    } else if case.size - ETHER_HEADER > interface.max_mtu {
        return skip(format!("the driver's largest MTU is {}", interface.max_mtu));
    }
    trial.need_peer_to(&format!("carry {size} bytes"), |peer| {
        size <= peer.max_frame
    })?;
    trial.configure(|settings| {
        // As on any router: a merged packet could not be sent on.
        settings.capabilities -= Capabilities::LRO;
        settings.mtu = case.size.max(MAX_FRAME as u32) - ETHER_HEADER;
    })?;
    match std::mem::replace(is_up, true) {
        true => Ok(()),
        false => trial.up(),
    }
}

impl Meter<'_, '_, '_> {
    /// `period` counts only in virtual time.
    fn start(&mut self, work: Work, period: std::time::Duration) -> Step<()> {
        let load = Load {
            work,
            is_polled: self.case.mode == Mode::Polled,
            period: period * u32::from(self.is_on_a_model()),
        };
        self.trial.session.doing = "the measurement";
        let request = PortRequest::Load(LoadRequest::Start(load)).on(0);
        match self.trial.session.bench.control.tell(request) {
            Err(Halt::Refused(Refusal::Invalid(why))) => skip(why),
            started => started,
        }
    }

    fn sample(&mut self) -> Step<Sample> {
        let request = PortRequest::Load(LoadRequest::Sample).on(0);
        let sample = ask!(self.trial.session.bench.control, request => Sample)?;
        self.processors = sample.processors;
        Ok(sample)
    }

    fn stop(&mut self) -> Step<()> {
        let request = PortRequest::Load(LoadRequest::Stop).on(0);
        self.trial.session.bench.control.tell(request)
    }

    fn is_on_a_model(&self) -> bool {
        self.trial.wire().is_in_virtual_time
    }
}
