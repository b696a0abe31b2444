//! Work that is held up at the worst moment, while the interface goes away under it.
//!
//! The stack's own checks judge: whoever does not wait for such work soon breaks a lifetime.

use std::time::Duration;

use control::port::Capabilities;

use super::{has_findings, proof, small_tuning};
use crate::bench::Step;
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::traffic::frames_of;
use crate::scenarios::tuning::Tuning;

/// From one frame of a flood to the next. An emulated machine keeps up with this.
const GAP: Duration = Duration::from_millis(2);

struct Hindrance {
    name: &'static str,
    points: &'static [&'static str],
    setting: &'static str,
    /// By when something is being held up.
    lead: Duration,
    /// By when it has gone on.
    hold: Duration,
    needs_traffic: bool,
}

const HINDRANCES: [Hindrance; 3] = [
    // Longer than the fixed moment that a stop might wait for.
    Hindrance {
        name: "handlers",
        points: &["iflib_interrupt"],
        setting: "delay(30000)",
        lead: Duration::from_millis(8),
        hold: Duration::from_millis(30),
        needs_traffic: true,
    },
    // Longer than from tick to tick, so that one is always held, and so is what the last has begun.
    Hindrance {
        name: "tasks and callouts",
        points: &["task_run", "callout_run"],
        setting: "sleep(550)",
        lead: Duration::from_millis(1100),
        hold: Duration::from_millis(550),
        needs_traffic: false,
    },
    Hindrance {
        name: "locks",
        points: &["lock_acquire"],
        setting: "10%delay(3000)->yield",
        lead: Duration::from_millis(8),
        hold: Duration::from_millis(6),
        needs_traffic: true,
    },
];

#[derive(Clone, Copy)]
enum Event {
    Stop,
    Restart,
    Suspend,
    Detach,
}

const EVENTS: [(Event, &str); 4] = [
    (Event::Stop, "a stop"),
    (Event::Restart, "a change of capabilities"),
    (Event::Suspend, "a suspend"),
    (Event::Detach, "a detach"),
];

/// With `--thorough`, how often all is repeated, each time at other moments.
const ROUNDS: u32 = 8;

pub fn run(trial: &mut Trial) -> Step<()> {
    let tuning = small_tuning(trial)?;
    let rounds = if trial.session.options.thorough {
        ROUNDS
    } else {
        1
    };
    (0..rounds).try_for_each(|_| {
        HINDRANCES
            .iter()
            .try_for_each(|it| each_event(trial, tuning, it))
    })
}

fn each_event(trial: &mut Trial, tuning: Tuning, hindrance: &Hindrance) -> Step<()> {
    if has_findings(trial) {
        return Ok(());
    }
    trial.start(tuning, Capabilities::empty())?;
    for (event, name) in EVENTS {
        if !has_findings(trial) {
            let name = format!("{} across {name}", hindrance.name);
            trial.case(&name, |trial| across(trial, hindrance, event))?;
        }
    }
    Ok(())
}

fn across(trial: &mut Trial, hindrance: &Hindrance, event: Event) -> Step<()> {
    if let Event::Suspend = event {
        trial.need(Capabilities::SUSPEND)?;
    }
    let set = |trial: &mut Trial, setting| {
        let mut points = hindrance.points.iter();
        points.try_for_each(|point| trial.fail_point(point, setting))
    };
    let floods_in = hindrance.needs_traffic && trial.wire().is_independent;
    if floods_in {
        let frames = frames_of(trial, trial.inbound(), [MIN_FRAME; 2]);
        trial.flood_in(frames, GAP)?;
    }
    if hindrance.needs_traffic {
        let frames = frames_of(trial, trial.outbound(), [MIN_FRAME; 2]);
        trial.flood_out(frames, GAP)?;
    }
    set(trial, hindrance.setting)?;
    let jitter = GAP.mul_f32(trial.random.f32());
    trial.sleep(hindrance.lead + jitter)?;
    match event {
        Event::Stop => trial.set_up(false)?,
        Event::Restart => {
            trial.configure_without_waiting(|it| it.capabilities ^= Capabilities::LRO)?
        }
        Event::Suspend => drop(trial.suspend()?),
        Event::Detach => trial.unmount()?,
    }
    set(trial, "off")?;
    if floods_in {
        trial.flood_in(Vec::new(), GAP)?;
    }
    if let Event::Detach = event {
        return Ok(());
    }
    trial.flood_out(Vec::new(), GAP)?;
    trial.sleep(hindrance.hold)?;
    match event {
        _ if has_findings(trial) => return Ok(()),
        Event::Suspend => trial.resume()?,
        _ => trial.set_up(true)?,
    }
    proof::works(trial)
}
