//! Deferred work: tasks, which run on request, and callouts, which run at a set time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::census::{Kind, Resource};
use crate::thread::{self, JoinHandle};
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
    /// By the job's serial number. There are few, so the earliest is found by looking at all.
    pending: BTreeMap<u64, Pending>,
    running: Option<u64>,
    changed: bool,
    closed: bool,
}

struct Pending {
    due: Duration,
    period: Option<Duration>,
    closure: Closure,
    resource: Arc<Resource>,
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
        Task(self.job(Kind::Task, name, Arc::new(closure)))
    }

    /// Makes a callout that runs on this worker.
    pub fn callout(&self, name: &str, closure: impl Fn() + Send + Sync + 'static) -> Callout {
        Callout(self.job(Kind::Callout, name, Arc::new(closure)))
    }

    fn job(&self, kind: Kind, name: &str, closure: Closure) -> Job {
        let point = match kind {
            Kind::Task => fail_point::TASK_RUN,
            _ => fail_point::CALLOUT_RUN,
        };
        Job {
            agenda: self.agenda.clone(),
            closure: Arc::new(move || {
                point.pass();
                closure();
            }),
            resource: Arc::new(Resource::new(kind, name)),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.agenda.update(|agenda| agenda.closed = true);
    }
}

fn serve(agenda: &Monitor<Agenda>) {
    while !agenda.peek(|agenda| agenda.closed) {
        match agenda.peek(Agenda::start_next) {
            Ok(closure) => {
                closure();
                drop(closure);
                crate::lock_trace::rest();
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
            .min_by_key(|(_, job)| job.due)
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
}

impl Job {
    fn id(&self) -> u64 {
        self.resource.serial()
    }

    fn pending(&self, due: Duration, period: Option<Duration>) -> Pending {
        Pending {
            due,
            period,
            closure: self.closure.clone(),
            resource: self.resource.clone(),
        }
    }

    /// Cancels it and waits for a run in progress, also if that run sets it up again.
    fn cancel_and_wait(&self) {
        self.agenda.wait(|agenda| {
            agenda.cancel(self.id());
            (agenda.running != Some(self.id())).then_some(())
        });
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.cancel_and_wait();
        }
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
        time::assert_may_sleep();
        let id = self.0.id();
        self.0.agenda.wait(|agenda| {
            let waiting = agenda.pending.contains_key(&id) && !agenda.closed;
            (!waiting && agenda.running != Some(id)).then_some(())
        });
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
        time::assert_may_sleep();
        self.0.cancel_and_wait();
    }
}
