//! The points' settings, what they make a thread do, and the points that drivers declare.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use fail_grammar::{Action, CERTAIN, Setting, Term};

use super::{BUILT_IN, PREFIX, Reason, SYSCTL, is_active, is_spared};
use crate::census::{Kind, Resource};
use crate::{Errno, Monitor, Violation, ktr, log, thread, time};

const MAX_NAME: usize = 64;

static PID: LazyLock<u32> = LazyLock::new(std::process::id);

static POINTS: Monitor<BTreeMap<String, State>> = Monitor::new(BTreeMap::new());

/// A point that was ever set or declared. A setting outlives a declaration, as a tunable does.
struct State {
    setting: Setting,
    /// How often it was set. A change ends a pause.
    version: u64,
    random: fastrand::Rng,
    declarations: usize,
    was_declared: bool,
}

impl Default for State {
    fn default() -> Self {
        Self {
            setting: Setting::default(),
            version: 0,
            // On a model this follows from the run's seed.
            random: fastrand::Rng::with_seed(thread::interleaving().unwrap_or(1)),
            declarations: 0,
            was_declared: false,
        }
    }
}

fn is_built_in(name: &str) -> bool {
    BUILT_IN.iter().any(|point| point.name == name)
}

fn note_activity(points: &BTreeMap<String, State>) {
    Reason::Set.set(points.values().any(|state| !state.setting.0.is_empty()));
}

/// Sets a point, which need not be declared yet. A refusal names the cause, for the user.
pub fn set(name: &str, text: &str) -> Result<(), String> {
    let setting: Setting = text
        .parse()
        .map_err(|why| format!("{PREFIX}{name}: {why}"))?;
    let cannot_fail = |point: &super::Point| point.name == name && point.errno == Errno::OK;
    let returns = |term: &Term| term.action == Action::Return;
    if BUILT_IN.iter().any(cannot_fail) && setting.0.iter().any(returns) {
        return Err(format!(
            "{PREFIX}{name} cannot return: it is for sleep, delay, yield and pause"
        ));
    }
    POINTS.update(|points| {
        let state = points.entry(name.into()).or_default();
        (state.setting, state.version) = (setting, state.version + 1);
        note_activity(points);
    });
    Ok(())
}

/// The sysctl of each point that exists, and what is left of its setting.
pub fn all() -> BTreeMap<String, String> {
    POINTS.peek(|points| {
        let declared = points.iter().filter(|(_, state)| state.declarations > 0);
        let names = BUILT_IN.iter().map(|point| point.name);
        let describe = |name: &str| {
            let setting = points.get(name).map(|state| state.setting.clone());
            let text = setting.unwrap_or_default().to_string();
            (format!("{PREFIX}{name}"), text)
        };
        let names = names.chain(declared.map(|(name, _)| &name[..]));
        names.map(describe).collect()
    })
}

/// The sysctls of points that were set, and never existed. They may be misspelt.
pub fn unknown() -> Vec<String> {
    POINTS.peek(|points| {
        let unknown = points
            .iter()
            .filter(|(name, state)| !state.was_declared && !is_built_in(name));
        unknown.map(|(name, _)| format!("{PREFIX}{name}")).collect()
    })
}

/// Does what a point's setting says. Gives the argument of a `return`.
pub(super) fn obey(name: &str) -> Option<i32> {
    if !Reason::Set.holds() {
        return None;
    }
    let (terms, version) = POINTS.peek(|points| {
        let state = points.get_mut(name)?;
        let draw = || state.random.u32(..CERTAIN);
        let fired = (state.setting.fire(*PID, draw), state.version);
        note_activity(points);
        Some(fired)
    })?;
    for term in terms {
        let amount = u64::from(term.argument.unsigned_abs());
        match term.action {
            Action::Off => {}
            Action::Return => {
                ktr!(GEN, "a fail point returns %d", term.argument);
                return Some(term.argument);
            }
            // These waits are the bench's, so no rule on sleeping or spinning applies to them.
            Action::Sleep => time::wait(Duration::from_millis(amount)),
            Action::Delay => time::wait(Duration::from_micros(amount)),
            Action::Yield => thread::yield_now(),
            Action::Pause => POINTS.wait(|points| (points[name].version != version).then_some(())),
            Action::Print => log!(INFO, "fail point {name} executing"),
            Action::Panic => Violation::new("crash/panic", format!("fail point {name} panics"))
                .here("passed here")
                .fatal(),
            Action::Break => {
                log!(WARNING, "fail point {name} breaks to the debugger");
                trap();
            }
        }
    }
    None
}

#[allow(unsafe_code)]
fn trap() {
    // SAFETY: this only raises SIGTRAP.
    unsafe { std::arch::asm!("int3") }
}

/// A point of a driver's own. Declarations of one name, as by several ports, share a setting.
pub struct Declared {
    name: String,
    _resource: Resource,
}

impl Declared {
    /// Fails with EEXIST for a name of the stack's, and logs why for one that is no name.
    pub fn new(name: &str) -> Result<Self, Errno> {
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.' | b'-');
        if !(1..=MAX_NAME).contains(&name.len()) || !name.bytes().all(is_plain) {
            log!(
                ERROR,
                "the name of a fail point is 1 to {MAX_NAME} of a-z, 0-9 and `._-`, not {name:?}"
            );
            return Err(Errno::EINVAL);
        }
        if is_built_in(name) {
            return Err(Errno::EEXIST);
        }
        SYSCTL.check()?;
        POINTS.peek(|points| {
            let state = points.entry(name.into()).or_default();
            state.declarations += 1;
            state.was_declared = true;
        });
        Ok(Self {
            name: name.into(),
            _resource: Resource::new(Kind::Sysctl, &format!("{PREFIX}{name}")),
        })
    }

    /// Passes it as a call that can fail, usually with EIO. An [`aim`](super::aim) can hit it.
    pub fn check(&self) -> Result<(), Errno> {
        match is_active() {
            true => super::check(&self.name, Errno::EIO),
            false => Ok(()),
        }
    }

    /// Passes it, and gives the argument of a `return`. Only its setting counts.
    pub fn value(&self) -> Option<i32> {
        (is_active() && !is_spared()).then(|| obey(&self.name))?
    }
}

impl Drop for Declared {
    fn drop(&mut self) {
        POINTS.peek(|points| {
            let state = points.get_mut(&self.name).expect("it was declared");
            state.declarations -= 1;
        });
    }
}
