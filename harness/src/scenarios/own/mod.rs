//! A scenario of the user's own, whose steps come from a cargo test, one call at a time.
//!
//! It is a trial like any other, so every standing check watches it.

mod frames;
mod values;

use std::collections::BTreeSet;
use std::time::Duration;

use control::device_fault::When;
use control::port::Capabilities;
use control::stack::{self, Request};
use fail_grammar::PREFIX;
use serde_json::{Value, json};

use super::fault::ERRORS;
use super::{Scenario, Trial};
use crate::bench::{Halt, Step, ask};
use crate::error::Error;
use crate::live::tunables::parse_setting;
use crate::report::text::plain;
use crate::testkit::{self, Call, Event, Refusal, Setting};

pub const SCENARIO: Scenario = Scenario::new("test", "the steps of a cargo test", run);

const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// What the test has brought about.
#[derive(Default)]
struct State {
    is_mounted: bool,
    is_up: bool,
    is_suspended: bool,
    is_unplugged: bool,
    /// Frames have passed since the last thing that may lose the link.
    is_settled: bool,
    has_device_fault: bool,
    fail_points: BTreeSet<String>,
    /// The tunables and fail points that it has set, which something must read.
    names: BTreeSet<String>,
}

fn misuse<T>(why: impl Into<String>) -> Step<T> {
    Err(Error::Usage(why.into()).into())
}

fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.prepare_faults()?;
    testkit::say(&Event::Begin(trial.session.subject.clone()))?;
    let mut state = State::default();
    loop {
        let call = testkit::hear()?;
        if let Call::End = call {
            return state.end(trial);
        }
        let answer = match state.obey(trial, call) {
            Ok(value) => Ok(Ok(value)),
            Err(halt) => refusal(trial, halt).map(Err),
        };
        let session = &trial.session;
        let is_clean =
            session.findings.list.is_empty() && session.bench.control.violations.is_empty();
        match answer {
            Ok(answer) if is_clean => testkit::say(&Event::Answer(answer))?,
            outcome => {
                testkit::say(&Event::Over)?;
                return outcome.map(drop);
            }
        }
    }
}

/// An error that the test may have asked for. Any other halt stays one.
fn refusal(trial: &Trial<'_, '_>, halt: Halt) -> Step<Refusal> {
    let (message, origin) = match halt {
        Halt::Broke(error) if ERRORS.contains(&&error.check[..]) => {
            (error.message, error.places.into_iter().next())
        }
        Halt::Refused(stack::Refusal::Invalid(why) | stack::Refusal::NoMatch(why)) => (why, None),
        other => return Err(other),
    };
    let site = origin.and_then(|(_, origin)| trial.session.findings.symbols.describe(&origin));
    Ok(Refusal {
        message: plain(&message),
        site: site.as_deref().map(plain),
    })
}

impl State {
    fn obey(&mut self, trial: &mut Trial<'_, '_>, call: Call) -> Step<Value> {
        let control = &mut trial.session.bench.control;
        match call {
            Call::Mount => self.mount(trial)?,
            Call::Set(name, value) => self.set(trial, &format!("{name}={value}")).map(drop)?,
            Call::Sysctl(name) => {
                return Ok(json!(
                    ask!(control, Request::Sysctls => Sysctls)?.get(&name)
                ));
            }
            Call::Log => {
                let lines = control.history().lines.into_iter();
                return Ok(lines.map(|line| line.text.into_owned()).collect());
            }
            Call::Sleep(time) if time > LONGEST_SLEEP => {
                return misuse(format!("one sleep is at most {LONGEST_SLEEP:?}"));
            }
            Call::Sleep(time) => trial.sleep(time)?,
            Call::Plug(plugged) => self.plug(trial, plugged)?,
            Call::Inject(fault) => {
                trial.inject(values::fault(fault), When::Now)?;
                self.has_device_fault = true;
            }
            Call::FailPoint(name, setting) => {
                let bare = name.trim_start_matches(PREFIX);
                let name = self.set(trial, &format!("{PREFIX}{bare}={setting}"))?;
                self.fail_points.insert(name[PREFIX.len()..].into());
            }
            Call::Heal => self.heal(trial)?,
            Call::Deliver(frames) => trial.deliver(frames::checked(frames)?)?,
            Call::Sent => return frames::sent(trial),
            _ if !self.is_mounted => return misuse("no driver is mounted; call `mount` first"),
            _ => return self.obey_mounted(trial, call),
        }
        Ok(Value::Null)
    }

    fn obey_mounted(&mut self, trial: &mut Trial<'_, '_>, call: Call) -> Step<Value> {
        match call {
            Call::Unmount => {
                (self.is_mounted, self.is_up, self.is_suspended) = (false, false, false);
                trial.unmount()?;
            }
            Call::SetUp(up) => self.restart(trial, |trial| trial.set_up(up))?,
            Call::Suspend => {
                trial.need(Capabilities::SUSPEND)?;
                self.restart(trial, |trial| trial.suspend().map(drop))?;
            }
            Call::Resume => self.restart(trial, |trial| trial.resume())?,
            Call::Configure(setting) => self.configure(trial, setting)?,
            Call::Interface => return Ok(json!(values::interface(trial.status()?))),
            _ => return self.move_frames(trial, call),
        }
        Ok(Value::Null)
    }

    fn mount(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        if self.is_mounted {
            return misuse("the driver is mounted already; call `unmount` first");
        }
        let mounted = trial.mount_as_tuned();
        if let Err(Halt::Broke(_) | Halt::Refused(_)) = mounted {
            trial.check_failed_mount()?;
        }
        self.is_mounted = mounted.is_ok();
        mounted
    }

    /// Takes `NAME=VALUE`, and gives the name as the stack knows it.
    fn set(&mut self, trial: &mut Trial<'_, '_>, setting: &str) -> Step<String> {
        let (name, value) =
            parse_setting(setting).or_else(|why| misuse(format!("{setting}: {why}")))?;
        trial.session.bench.control.tell(value.request(&name))?;
        self.names.insert(name.clone());
        Ok(name)
    }

    fn configure(&mut self, trial: &mut Trial<'_, '_>, setting: Setting) -> Step<()> {
        let (mut settings, mut filters) = (*trial.settings(), trial.filters().clone());
        values::apply(setting, &mut settings, &mut filters);
        if settings != *trial.settings() {
            self.restart(trial, |trial| {
                trial.configure_without_waiting(|it| *it = settings)
            })
        } else if filters != *trial.filters() {
            trial.set_filters(|it| *it = filters)
        } else {
            Ok(())
        }
    }

    /// Does something that may lose the link, and waits for that if a sound driver must have one.
    fn restart(
        &mut self,
        trial: &mut Trial<'_, '_>,
        act: impl FnOnce(&mut Trial<'_, '_>) -> Step<()>,
    ) -> Step<()> {
        self.is_settled = false;
        let acted = act(trial);
        if matches!(acted, Err(Halt::Died(_) | Halt::Lab(_))) {
            return acted;
        }
        let status = trial.status()?;
        (self.is_up, self.is_suspended) = (status.up, status.suspended);
        acted?;
        match self.is_sound() && self.why_closed().is_none() {
            true => self.settle(trial),
            false => Ok(()),
        }
    }

    fn settle(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        match std::mem::replace(&mut self.is_settled, true) {
            true => Ok(()),
            false => trial.settle(),
        }
    }

    fn is_sound(&self) -> bool {
        !self.has_device_fault && self.fail_points.is_empty()
    }

    /// Why no driver could pass frames now.
    fn why_closed(&self) -> Option<&'static str> {
        let reasons = [
            (!self.is_up, "the interface is down; call `up` first"),
            (
                self.is_suspended,
                "the driver is suspended; call `resume` first",
            ),
            (
                self.is_unplugged,
                "the cable is out; call `plug(true)` first",
            ),
        ];
        reasons.into_iter().find(|it| it.0).map(|it| it.1)
    }

    fn plug(&mut self, trial: &mut Trial<'_, '_>, plugged: bool) -> Step<()> {
        trial.plug(plugged)?;
        (self.is_unplugged, self.is_settled) = (!plugged, false);
        if !self.is_up || self.is_suspended || !self.is_sound() {
            Ok(())
        } else if plugged {
            self.settle(trial)
        } else if (trial.settings().capabilities).contains(Capabilities::LOOPBACK) {
            Ok(())
        } else {
            trial.await_link(false).map(drop)
        }
    }

    fn heal(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        for name in std::mem::take(&mut self.fail_points) {
            trial.fail_point(&name, "off")?;
        }
        if std::mem::take(&mut self.has_device_fault) {
            trial.heal()?;
        }
        Ok(())
    }

    /// Leaves a sound device to whoever has it next.
    fn end(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        trial.unmount()?;
        if self.has_device_fault {
            trial.heal()?;
        }
        let unread = ask!(trial.session.bench.control, Request::UnreadTunables => Names)?;
        let given = trial.session.options.settings.iter().map(|(name, _)| name);
        let mut names = given.chain(&self.names);
        match names.find(|name| unread.contains(name)) {
            Some(name) => misuse(format!(
                "no driver or stack read {name}; check its spelling, and set a tunable before the mount"
            )),
            None => Ok(()),
        }
    }
}
