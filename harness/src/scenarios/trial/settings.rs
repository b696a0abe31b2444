//! What a trial tells an interface, and what it reads back.

use std::time::Duration;

use control::port::{Capabilities, Filters, Link, PortRequest, Settings, Statistics, Status};
use control::stack::{Reply, Request};

use super::Trial;
use crate::bench::{Halt, Step, ask, out_of_step};

impl Trial<'_, '_> {
    /// Has the driver do something that must succeed. `doing` is as in "the suspend".
    pub fn demand(
        &mut self,
        doing: &'static str,
        check: &str,
        request: PortRequest,
    ) -> Step<Reply> {
        self.session.demand(doing, check, request.on(self.port))
    }

    /// Starts or stops the interface, and waits for nothing.
    pub fn set_up(&mut self, up: bool) -> Step<()> {
        self.mounted[self.port].up = up;
        self.session.set_up(self.port, up)
    }

    /// Brings the interface up, and waits until frames pass.
    pub fn up(&mut self) -> Step<()> {
        self.set_up(true)?;
        self.settle()
    }

    /// Suspends the driver, and returns whether the chip then lost its state.
    pub fn suspend(&mut self) -> Step<bool> {
        match self.demand("the suspend", "driver/suspend-failed", PortRequest::Suspend)? {
            Reply::Flag(was_reset) => Ok(was_reset),
            other => Err(out_of_step(other)),
        }
    }

    /// Resumes the driver, and waits for nothing.
    pub fn resume(&mut self) -> Step<()> {
        self.demand("the resume", "driver/resume-failed", PortRequest::Resume)
            .map(drop)
    }

    /// Suspends and resumes an interface that is up, and waits until frames pass again.
    pub fn suspend_and_resume(&mut self) -> Step<()> {
        self.need(Capabilities::SUSPEND)?;
        self.suspend()?;
        self.resume()?;
        self.settle()
    }

    /// Does something while no interrupt is served, so that the rings fill. Ticks go on.
    pub fn with_interrupts_held<T>(&mut self, body: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        let hold = |trial: &mut Self, held| {
            let request = PortRequest::HoldInterrupts(held).on(trial.port);
            trial.session.bench.control.tell(request)
        };
        hold(self, true)?;
        let outcome = body(self);
        if !matches!(outcome, Err(Halt::Died(_) | Halt::Lab(_))) {
            hold(self, false)?;
        }
        outcome
    }

    /// How long to wait after interrupts were held, so that what comes next finds their handler at
    /// work: early, midway and late. A real clock cannot aim, so it gets one try.
    pub fn moments_in_a_handler(&self) -> impl Iterator<Item = Duration> + use<> {
        let microseconds: &[u64] = match self.wire().is_in_virtual_time {
            true => &[2, 4, 8],
            false => &[0],
        };
        microseconds.iter().copied().map(Duration::from_micros)
    }

    /// Sets a fail point, by its bare name.
    pub fn fail_point(&mut self, name: &str, setting: &str) -> Step<()> {
        let request = Request::FailPoint(name.into(), setting.into());
        self.session.bench.control.tell(request)
    }

    /// Waits until the driver reports a link, or none.
    pub fn await_link(&mut self, up: bool) -> Step<Link> {
        self.session
            .await_link(&self.mounted[self.port].interface, up)
    }

    pub fn settings(&self) -> &Settings {
        &self.mounted[self.port].settings
    }

    /// Changes settings. If that restarts the interface, it waits until frames pass again.
    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) -> Step<()> {
        let before = *self.settings();
        self.configure_without_waiting(change)?;
        match self.mounted[self.port].up && before != *self.settings() {
            true => self.settle(),
            false => Ok(()),
        }
    }

    pub fn configure_without_waiting(&mut self, change: impl FnOnce(&mut Settings)) -> Step<()> {
        let mut wanted = *self.settings();
        change(&mut wanted);
        self.demand(
            "a change of settings",
            "driver/init-failed",
            PortRequest::Configure(wanted.into()),
        )?;
        self.mounted[self.port].settings = wanted;
        Ok(())
    }

    /// Switches capabilities on or off, or skips if the driver does not declare them.
    pub fn switch(&mut self, capabilities: Capabilities, on: bool) -> Step<()> {
        self.need(capabilities)?;
        self.configure(|settings| settings.capabilities.set(capabilities, on))
    }

    pub fn filters(&self) -> &Filters {
        &self.mounted[self.port].filters
    }

    /// Changes the filters, which does not restart the interface.
    pub fn set_filters(&mut self, change: impl FnOnce(&mut Filters)) -> Step<()> {
        let mut wanted = self.mounted[self.port].filters.clone();
        change(&mut wanted);
        self.demand(
            "a change of filters",
            "driver/init-failed",
            PortRequest::SetFilters(wanted.clone()),
        )?;
        self.mounted[self.port].filters = wanted;
        Ok(())
    }

    pub fn status(&mut self) -> Step<Status> {
        let statuses = ask!(self.session.bench.control, Request::Status => Status)?;
        let own = statuses
            .into_iter()
            .find(|status| status.interface.port == self.port);
        own.ok_or_else(|| out_of_step("a status without the port"))
    }

    pub fn statistics(&mut self) -> Step<Statistics> {
        self.session.doing = "reading the statistics";
        let request = PortRequest::Statistics.on(self.port);
        ask!(self.session.bench.control, request => Statistics).map(|totals| *totals)
    }
}
