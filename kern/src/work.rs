//! Deferred work: tasks, which run on request, and callouts, which run at a set time.

mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use queue::Queue;

use crate::census::{Kind, Resource};
use crate::lifetime::Claim;
use crate::thread::{self, JoinHandle};
use crate::witness::{self, Identity, deadlock};
use crate::{Backtrace, Errno, Monitor, fail_point, ktr, time};

/// The virtual time that a run costs. Without it, a job that sets itself up again would stop the
/// clock, and every other thread.
const RUN_COST: Duration = Duration::from_nanos(100);

type Closure = Arc<dyn Fn() + Send + Sync>;

/// A thread that runs tasks and callouts, one at a time, in the order in which they fall due.
///
/// Dropping it waits for a run in progress. What is still pending then never runs.
pub struct Worker {
    agenda: Arc<Monitor<Agenda>>,
    _thread: JoinHandle,
}

#[derive(Default)]
struct Agenda {
    /// By the job's serial number, or in a [`Queue`] by its address. There are few, so the earliest is found by looking at all.
    pending: BTreeMap<u64, Pending>,
    running: Option<u64>,
    /// How many have begun.
    runs: u64,
    /// The worker's [`thread::id`].
    thread: usize,
    changed: bool,
    closed: bool,
    blocked: bool,
}

struct Pending {
    due: Duration,
    period: Option<Duration>,
    closure: Closure,
    resource: Arc<Resource>,
    _claim: Option<Claim>,
}

impl Worker {
    /// Starts the thread.
    pub fn new(name: &str) -> Result<Self, Errno> {
        let agenda = Arc::<Monitor<Agenda>>::default();
        let shared = agenda.clone();
        Ok(Self {
            agenda,
            _thread: thread::spawn(name, move || serve(&shared))?,
        })
    }

    /// Makes a task that runs on this worker.
    pub fn task(&self, name: &str, closure: impl Fn() + Send + Sync + 'static) -> Task {
        Task(self.job(Kind::Task, name, None, closure))
    }

    /// Makes a callout that runs on this worker.
    pub fn callout(&self, name: &str, closure: impl Fn() + Send + Sync + 'static) -> Callout {
        Callout(self.job(Kind::Callout, name, None, closure))
    }

    /// Makes a driver's task, which works on the memory at an address.
    pub fn task_of_driver(
        &self,
        name: &str,
        address: usize,
        closure: impl Fn() + Send + Sync + 'static,
    ) -> Task {
        Task(self.job(Kind::Task, name, Some(address), closure))
    }

    /// Makes a driver's callout, likewise. It must not sleep.
    pub fn callout_of_driver(
        &self,
        name: &str,
        address: usize,
        closure: impl Fn() + Send + Sync + 'static,
    ) -> Callout {
        Callout(self.job(Kind::Callout, name, Some(address), closure))
    }

    fn job(
        &self,
        kind: Kind,
        name: &str,
        address: Option<usize>,
        closure: impl Fn() + Send + Sync + 'static,
    ) -> Job {
        let resource = Arc::new(Resource::new(kind, name));
        let mut identity = Identity::new(kind, &resource);
        identity.is_of_driver = address.is_some();
        identity.may_sleep = kind == Kind::Task || !identity.is_of_driver;
        let point = match kind {
            Kind::Task => fail_point::TASK_RUN,
            _ => fail_point::CALLOUT_RUN,
        };
        Job {
            agenda: self.agenda.clone(),
            closure: Arc::new(move || {
                point.pass();
                witness::run(identity, &closure);
            }),
            resource,
            identity,
            address: address.unwrap_or(0),
            may_be_running: AtomicBool::new(false),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.agenda.update(|agenda| agenda.closed = true);
    }
}

/// A driver's interrupt handler, as the rules on locks see it. It must not sleep.
pub struct Handler {
    identity: Identity,
    _resource: Resource,
}

impl Handler {
    /// Counts one that is being set up here.
    pub fn new(name: &str) -> Self {
        let _resource = Resource::new(Kind::Interrupt, name);
        let mut identity = Identity::new(Kind::Interrupt, &_resource);
        (identity.is_of_driver, identity.may_sleep) = (true, false);
        Self {
            identity,
            _resource,
        }
    }

    /// Runs its code once.
    pub fn run(&self, work: impl FnOnce()) {
        witness::run(self.identity, work);
        thread::spend(RUN_COST);
    }
}

fn serve(agenda: &Monitor<Agenda>) {
    agenda.peek(|agenda| agenda.thread = thread::id());
    while !agenda.peek(|agenda| agenda.closed) {
        match agenda.peek(Agenda::start_next) {
            Ok(closure) => {
                closure();
                drop(closure);
                agenda.update(|agenda| agenda.running = None);
                thread::spend(RUN_COST);
            }
            Err(due) => {
                agenda.wait_until(due, |agenda| {
                    (agenda.changed || agenda.closed).then_some(())
                });
            }
        }
    }
}

impl Agenda {
    /// Marks the first job that is due as running, or says when to look again.
    fn start_next(&mut self) -> Result<Closure, Option<Duration>> {
        self.changed = false;
        let (&id, job) = self
            .pending
            .iter_mut()
            .min_by_key(|(_, job)| (job.due, job.resource.serial()))
            .filter(|_| !self.blocked)
            .ok_or(None)?;
        let now = time::uptime();
        if job.due > now {
            return Err(Some(job.due));
        }
        let closure = job.closure.clone();
        match job.period {
            Some(period) => job.due = now.saturating_add(period),
            None => self.cancel(id),
        }
        self.running = Some(id);
        self.runs += 1;
        Ok(closure)
    }

    fn cancel(&mut self, id: u64) {
        if let Some(job) = self.pending.remove(&id) {
            job.resource.set_armed(None);
        }
    }
}

struct Job {
    agenda: Arc<Monitor<Agenda>>,
    closure: Closure,
    resource: Arc<Resource>,
    identity: Identity,
    address: usize,
    /// It was set to run, and has not been drained since.
    may_be_running: AtomicBool,
}

impl Job {
    fn id(&self) -> u64 {
        self.resource.serial()
    }

    fn pending(&self, due: Duration, period: Option<Duration>) -> Pending {
        self.may_be_running.store(true, Ordering::Relaxed);
        Pending {
            due,
            period,
            closure: self.closure.clone(),
            resource: self.resource.clone(),
            _claim: Claim::new(self.address, self.identity.kind, &self.resource),
        }
    }

    fn is_busy(&self, agenda: &Agenda) -> bool {
        agenda.running == Some(self.id())
            || agenda.pending.contains_key(&self.id()) && !agenda.closed
    }

    /// Waits until it is idle. A cancellation also holds if a run in progress sets it up again.
    fn wait(&self, cancels: bool) {
        let is_idle = |agenda: &mut Agenda| {
            if cancels {
                agenda.cancel(self.id());
            }
            let is_idle = !self.is_busy(agenda);
            self.may_be_running.store(!is_idle, Ordering::Relaxed);
            is_idle
        };
        let blocks = |agenda: &Agenda| match cancels {
            true => agenda.running == Some(self.id()),
            false => self.is_busy(agenda),
        };
        let worker = || self.agenda.peek(|it| blocks(it).then_some(it.thread));
        deadlock::wait(
            (self.identity, &self.resource),
            &self.agenda,
            is_idle,
            &worker,
        );
    }

    /// The rules hold whether or not it has to wait this time.
    fn drain(&self, cancels: bool) {
        witness::assert_may_sleep(|| format!("drains {:?}", self.resource.name()));
        witness::want(self.identity, true);
        self.wait(cancels);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        // Work that is known to be idle may be dropped under any lock.
        if self.may_be_running.load(Ordering::Relaxed) {
            witness::want(self.identity, true);
        }
        self.wait(true);
        self.identity.retire();
    }
}

/// Work that runs on request. Dropping it cancels it and waits for a run in progress.
pub struct Task(Job);

impl Task {
    /// Has it run soon, unless it is already waiting to.
    pub fn enqueue(&self) {
        self.0.agenda.update(|agenda| {
            agenda.changed = true;
            agenda
                .pending
                .entry(self.0.id())
                .or_insert_with(|| self.0.pending(time::uptime(), None));
        });
    }

    /// Waits until it is neither waiting nor running.
    pub fn drain(&self) {
        self.0.drain(false);
    }
}

/// Work that runs at a set time. Dropping it drains it.
pub struct Callout(Job);

impl Callout {
    /// Has it run after a time, and then every `period`. This replaces an earlier setting.
    pub fn arm(&self, after: Duration, period: Option<Duration>) {
        ktr!(CALLOUT, "callout armed for %d us", after.as_micros());
        let here = Backtrace::capture();
        self.0.agenda.update(|agenda| {
            self.0.resource.set_armed(Some(here));
            agenda.changed = true;
            agenda
                .pending
                .insert(self.0.id(), self.0.pending(time::after(after), period));
        });
    }

    /// Disarms it. A run that has begun goes on.
    pub fn stop(&self) {
        self.0.agenda.peek(|agenda| agenda.cancel(self.0.id()));
    }

    /// Disarms it, and waits for a run that has begun.
    pub fn drain(&self) {
        self.0.drain(true);
    }
}
