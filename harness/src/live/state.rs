//! A live stack as its daemon holds it.

use std::fs;
use std::time::{Duration, Instant};

use control::agent::{Order, Report};
use control::evidence::{Blame, Violation};
use control::port::PortRequest;
use control::stack::{Refusal, Reply, Request};
use control::{Build, Bytes};

use super::home::Home;
use super::log::{self, Log};
use super::modules::Modules;
use super::protocol::{Command, Contents, Remarks, Response};
use super::search;
use super::tap::Taps;
use crate::Embedded;
use crate::bench::{Bench, Halt, Step};
use crate::checks::{counted, death};
use crate::error::{Error, Result};
use crate::findings::Findings;
use crate::report::text;
use crate::targets::Target;

/// After a suspend, a model does not live through all the time that it missed.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(1);

/// The time that a batch of injected frames is given to pass through.
const INJECT_PAUSE: Duration = Duration::from_millis(2);

/// The most findings that wait for a tool to tell them to. The log has all.
const MAX_UNTOLD: usize = 16;

pub struct Live {
    pub(super) bench: Bench,
    pub(super) build: Build,
    pub(super) embedded: Embedded,
    pub(super) modules: Modules,
    pub(super) taps: Taps,
    /// What the next response will carry.
    pub(super) remarks: Remarks,
    /// Whether there has been a finding.
    pub(super) has_findings: bool,
    home: Home,
    pub(super) log: Log,
    next_line: u64,
    /// On a model, the wall time up to which virtual time has been run.
    paced_until: Option<Instant>,
    /// Why the stack is gone, once it is.
    pub(super) ended: Option<Result<()>>,
}

impl Live {
    /// Starts a stack with these tunables set.
    pub fn start(
        mut bench: Bench,
        target: Target,
        build: Build,
        embedded: Embedded,
        home: Home,
        taps: Taps,
        tunables: &[(String, super::tunables::Value)],
    ) -> Result<Self> {
        let Bench { control, rig, .. } = &mut bench;
        control
            .choose_stack(embedded, build)
            .and_then(|()| control.start(rig.next_devices()))
            .map_err(Halt::into_error)?;
        // It would pass for this stack's.
        let _ = fs::remove_file(home.last_trace());
        let log = Log(home.log());
        log.write(
            log::INFO,
            &format!("{} started on {target}", build.stack_name()),
        );
        let paced_until = (!target.needs_qemu()).then(Instant::now);
        let (modules, remarks) = Default::default();
        let mut live = Self {
            bench,
            build,
            embedded,
            modules,
            taps,
            remarks,
            has_findings: false,
            home,
            log,
            next_line: 0,
            paced_until,
            ended: None,
        };
        for (name, value) in tunables {
            live.obey(Command::Ask(value.request(name))).result?;
        }
        Ok(live)
    }

    /// Carries a command out, at the present time.
    pub fn obey(&mut self, command: Command) -> Response {
        self.tick();
        let doing = match command {
            Command::Mount(..) => "the mount",
            Command::Unmount { .. } => "the unmount",
            Command::Inject { .. } => "the injection",
            Command::Ask(Request::Port(_, PortRequest::SetUp(true))) => "bringing the interface up",
            Command::Ask(Request::Port(_, PortRequest::SetUp(false))) => {
                "taking the interface down"
            }
            Command::Ask(Request::Port(_, PortRequest::Configure(_))) => "changing the settings",
            Command::Stop => "the stop",
            _ => "a command",
        };
        let stop = matches!(command, Command::Stop);
        let result = match self.ended {
            Some(_) => Err(Error::Lab(
                "the stack has died; `nicbench slog2info` shows why".into(),
            )),
            None => {
                let step = self
                    .carry_out(command)
                    .and_then(|contents| self.taps.follow(&mut self.bench).map(|()| contents));
                self.settle(step, doing)
            }
        };
        if stop && self.ended.is_none() {
            self.end(Ok(()));
        }
        search::debug(&self.remarks.loader);
        Response {
            result,
            remarks: std::mem::take(&mut self.remarks),
        }
    }

    /// Lets a model's time catch up, and takes in what has happened.
    pub fn tick(&mut self) {
        if self.ended.is_none() {
            let step = self.catch_up();
            // No one is waiting for the outcome. It is in the log, and the next tool is told.
            let _ = self.settle(step, "its own work");
            self.remarks.findings.truncate(MAX_UNTOLD);
            self.remarks.notes.truncate(MAX_UNTOLD);
        }
    }

    fn catch_up(&mut self) -> Step<()> {
        let behind = self
            .paced_until
            .as_mut()
            .map(|until| std::mem::replace(until, Instant::now()).elapsed());
        self.run_for(behind.unwrap_or_default().min(LONGEST_CATCH_UP))?;
        self.taps.follow(&mut self.bench)?;
        self.taps.take(&mut self.bench)
    }

    fn run_for(&mut self, time: Duration) -> Step<()> {
        self.bench.control.tell(Request::Sleep(time))?;
        for port in 0..self.bench.wires.len() {
            let packets = self.bench.received(port, Duration::ZERO)?;
            let frames = self.bench.sent(port, Duration::ZERO)?;
            self.taps.give(port, packets, frames);
        }
        self.bench.collect_dma_faults()
    }

    fn carry_out(&mut self, command: Command) -> Step<Contents> {
        let control = &mut self.bench.control;
        match command {
            Command::Ask(Request::Set(name, value)) => {
                self.set(name, value)?;
                return Ok(Contents::Reply(Reply::Done));
            }
            Command::Ask(Request::Sysctls) => {
                return Ok(Contents::Reply(Reply::Sysctls(self.sysctls()?)));
            }
            Command::Ask(request) => return control.ask(request).map(Contents::Reply),
            Command::Describe(origins) => {
                return Ok(Contents::Sites(
                    origins
                        .iter()
                        .map(|origin| control.symbols.describe(origin))
                        .collect(),
                ));
            }
            Command::Mounted => return Ok(Contents::Paths(self.modules.paths())),
            Command::History => return Ok(Contents::History(control.history())),
            Command::Mount(module, options) => self.mount(&module, &options)?,
            Command::Unmount { path, force } => self.unmount(&path, force)?,
            Command::Inject {
                port,
                frames,
                transmit,
            } => self.inject(port, frames, transmit)?,
            Command::Stop => self.unmount_all()?,
        }
        Ok(Contents::Done)
    }

    fn inject(&mut self, port: usize, frames: Vec<Bytes>, transmit: bool) -> Step<()> {
        let ports = self.bench.wires.len();
        if port >= ports {
            let message = format!(
                "there is no port {port}; the stack has {}, from 0 on",
                counted(ports, "port")
            );
            return Err(Error::Usage(message).into());
        }
        if transmit {
            self.bench
                .transmit(port, 0, frames.into_iter().map(Into::into).collect())?;
        } else {
            self.bench.deliver(port, frames)?;
        }
        self.run_for(INJECT_PAUSE)
    }

    /// Logs what a step brought, and ends the stack if it cannot go on.
    fn settle<T>(&mut self, step: Step<T>, doing: &str) -> Result<T> {
        self.copy_log();
        for note in self.taps.take_notes() {
            self.log.write(log::ERROR, &note);
            self.remarks.notes.push(note);
        }
        for warning in std::mem::take(&mut self.bench.control.asides) {
            let shown = self.log_finding(warning);
            self.remarks.findings.push(shown);
        }
        let violations = std::mem::take(&mut self.bench.control.violations);
        let not_the_drivers = violations
            .into_iter()
            .filter_map(|violation| self.report(violation))
            .reduce(|first, _| first);
        let findings = Findings::new(self.bench.control.symbols.clone(), String::new());
        let (violation, error) = match step {
            Ok(value) => {
                self.remarks
                    .notes
                    .extend(not_the_drivers.map(|error| error.to_string()));
                return Ok(value);
            }
            Err(Halt::Refused(Refusal::Failed { errno, logged })) => {
                let why = logged.map(|(text, origin)| {
                    let site = self.bench.control.symbols.describe(&origin);
                    format!(
                        ": {text}{}",
                        site.map(|site| format!(" ({site})")).unwrap_or_default()
                    )
                });
                let failed = Error::Driver(format!(
                    "{doing} failed with {errno}{}",
                    why.unwrap_or_default()
                ));
                return Err(not_the_drivers.unwrap_or(failed));
            }
            Err(Halt::Refused(refusal)) => {
                return Err(not_the_drivers.unwrap_or(Error::Usage(refusal.to_string())));
            }
            Err(Halt::Skip(reason)) => return Err(Error::Usage(reason)),
            Err(Halt::Lab(error @ Error::Usage(_))) => return Err(error),
            Err(Halt::Lab(error)) => (None, error),
            Err(Halt::Broke(violation)) => {
                (Some(violation), Error::Driver(format!("{doing} failed")))
            }
            Err(Halt::Died(death)) => (
                Some(death::explain(death, doing, |origin| {
                    findings.involves_framework(origin)
                })),
                Error::Driver("the stack has died".into()),
            ),
        };
        let error = violation
            .and_then(|violation| self.report(violation))
            .unwrap_or(error);
        self.end(Err(error.clone()));
        Err(error)
    }

    /// Shows a violation as a finding. One that is not the driver's comes back as an error.
    fn report(&mut self, violation: Violation) -> Option<Error> {
        if violation.blame != Blame::Driver {
            return Some(Error::new(
                violation.blame == Blame::User,
                violation.message,
            ));
        }
        let finding = self.log_finding(violation);
        self.remarks.findings.push(finding);
        self.has_findings = true;
        None
    }

    /// Writes a violation to the log, and gives it as a terminal shows it.
    pub(super) fn log_finding(&self, violation: Violation) -> String {
        let mut findings = Findings::new(self.bench.control.symbols.clone(), String::new());
        findings.add(violation, None, Vec::new());
        let render = |level| move |finding| text::render_evidence(level, finding);
        let errors = findings.list.iter().map(render(text::Level::Error));
        let warnings = findings.warnings.iter().map(render(text::Level::Warning));
        let shown: String = errors.chain(warnings).collect();
        self.log.write(
            log::ERROR,
            &anstream::adapter::strip_str(&shown).to_string(),
        );
        shown
    }

    pub(super) fn copy_log(&mut self) {
        if let Ok(Report::Lines(lines, next)) =
            self.bench.control.order(Order::LogSince(self.next_line))
        {
            let missed = next - self.next_line - lines.len() as u64;
            if missed > 0 {
                self.log.write(
                    log::INFO,
                    &format!("{missed} lines were lost: the stack logs faster than it is read"),
                );
            }
            // A driver's violations are logged with their source lines instead.
            let told = self
                .bench
                .control
                .violations
                .iter()
                .filter(|violation| violation.blame == Blame::Driver);
            let told = Vec::from_iter(
                told.map(|violation| format!("{}: {}", violation.check, violation.message)),
            );
            for line in lines
                .iter()
                .filter(|line| !told.iter().any(|told| *told == line.text))
            {
                self.log.write(line.level, &line.text);
            }
            self.next_line = next;
        }
    }

    fn end(&mut self, why: Result<()>) {
        match &why {
            Ok(()) => self
                .log
                .write(log::INFO, &format!("{} stopped", self.build.stack_name())),
            Err(error) => self.log.write(log::ERROR, &error.to_string()),
        }
        if self.build == Build::Diag {
            let trace = text::render_trace(&self.bench.control.history().events);
            if let Err(cause) = fs::write(self.home.last_trace(), trace) {
                self.log
                    .write(log::ERROR, &format!("cannot keep the KTR trace: {cause}"));
            }
        }
        self.ended = Some(why);
    }
}
