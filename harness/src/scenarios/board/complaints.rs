//! What a driver complains of.

use std::time::Duration;

use control::port::Method;

use crate::bench::Step;
use crate::scenarios::Trial;
use crate::scenarios::link::NOTICE;
use crate::scenarios::trial::{Log, skip};
use crate::scenarios::tuning::{Interrupts, Tuning};

/// How long a state is left as it is, and how often it may be complained of meanwhile.
const WATCH: Duration = Duration::from_secs(8);
const MOST_COMPLAINTS: usize = 3;

/// Lets time pass in which nothing changes.
pub fn expect_no_flood(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut log = Log::from_now(trial)?;
    trial.sleep(WATCH)?;
    let lines = log.complaints(trial)?;
    let Some(last) = lines.get(MOST_COMPLAINTS..).and_then(<[_]>::last) else {
        return Ok(());
    };
    let message = format!(
        "{} logs {} warnings in {} s in which nothing changes. The last is {:?}",
        trial.interface().name,
        lines.len(),
        WATCH.as_secs(),
        last.text
    );
    trial.fail("board/log-flood", Method::TICK, message)
}

/// A mount may have remarks on the driver or the board, so only what follows it is judged.
pub fn quiet(trial: &mut Trial<'_, '_>) -> Step<()> {
    if !trial.wire().is_in_virtual_time {
        return skip("only a model is known to be sound");
    }
    type Act = fn(&mut Trial<'_, '_>) -> Step<()>;
    let acts: [(&str, Method, Act); 4] = [
        ("the up", Method::INIT, |trial| trial.up()),
        ("traffic", Method::INTERRUPT_FILTER, |trial| {
            trial.pass_both_ways(4)
        }),
        ("the ticks", Method::TICK, |trial| trial.sleep(NOTICE)),
        ("the down", Method::STOP, |trial| trial.set_up(false)),
    ];
    for interrupts in [Interrupts::Msix, Interrupts::Intx] {
        trial.mount(Tuning {
            interrupts,
            ..Tuning::default()
        })?;
        let mut log = Log::from_now(trial)?;
        for (doing, method, act) in acts {
            act(trial)?;
            if let Some(line) = log.complaints(trial)?.first() {
                let (name, text) = (&trial.interface().name, &line.text);
                let message =
                    format!("during {doing}, {name} warns {text:?}, though nothing is amiss");
                return trial.fail("board/false-warning", method, message);
            }
        }
    }
    Ok(())
}
