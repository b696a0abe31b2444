//! Work that is a record in a driver's own memory, as FreeBSD's tasks and callouts are.
//!
//! Nothing makes or destroys such work. It is known by its address, and counts as a resource only
//! while it is waiting or running.

use std::sync::Arc;
use std::time::Duration;

use abi::kern::{QueueKind, WorkState};

use super::{Agenda, Pending, Worker};
use crate::census::{self, Kind, Resource};
use crate::lifetime::Claim;
use crate::witness::{self, Identity, deadlock};
use crate::{Backtrace, Errno, fail_point, time};

/// A thread for such work. What is still waiting when it is dropped stays counted, as a leak.
pub struct Queue {
    worker: Worker,
    kind: QueueKind,
}

/// One run of some work, or one wait for it.
struct Turn {
    resource: Arc<Resource>,
    identity: Identity,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.identity.retire();
    }
}

impl Agenda {
    fn state_of(&self, id: u64) -> WorkState {
        WorkState {
            is_waiting: self.pending.contains_key(&id),
            is_running: self.running == Some(id),
        }
    }
}

impl Queue {
    /// Starts the thread.
    pub fn new(name: &str, kind: QueueKind) -> Result<Self, Errno> {
        Worker::new(name).map(|worker| Self { worker, kind })
    }

    fn turn(&self, name: &str) -> Turn {
        let kind = match self.kind {
            QueueKind::CALLOUTS => Kind::Callout,
            _ => Kind::Task,
        };
        let resource = Arc::new(Resource::new(kind, name));
        let mut identity = Identity::new(kind, &resource);
        identity.is_of_driver = true;
        identity.may_sleep = self.kind == QueueKind::TASKS;
        Turn { resource, identity }
    }

    /// Has it begin no more runs, or go on.
    pub fn block(&self, is_blocked: bool) {
        self.worker.agenda.update(|agenda| {
            agenda.blocked = is_blocked;
            agenda.changed = true;
        });
    }

    /// Has work run after a time. An earlier setting stands, unless this `replaces` it.
    pub fn schedule(
        &self,
        (address, name): (usize, &str),
        after: Duration,
        replaces: bool,
        work: impl Fn() + Send + Sync + 'static,
    ) -> WorkState {
        let id = address as u64;
        self.worker.agenda.update(|agenda| {
            let before = agenda.state_of(id);
            if before.is_waiting && !replaces {
                return before;
            }
            let turn = self.turn(name);
            let (resource, kind) = (turn.resource.clone(), turn.identity.kind);
            resource.set_armed(Some(Backtrace::capture()));
            let point = match kind {
                Kind::Task => fail_point::TASK_RUN,
                _ => fail_point::CALLOUT_RUN,
            };
            let pending = Pending {
                due: time::after(after),
                period: None,
                closure: Arc::new(move || {
                    // The whole turn must last until the run ends.
                    let turn = &turn;
                    point.pass();
                    witness::run(turn.identity, &work);
                }),
                _claim: Claim::new(address, kind, &resource),
                resource,
            };
            agenda.pending.insert(id, pending);
            agenda.changed = true;
            before
        })
    }

    /// Says what some work is doing, and then perhaps keeps it from running.
    pub fn state(&self, address: usize, cancels: bool) -> WorkState {
        let look = |agenda: &mut Agenda| {
            let state = agenda.state_of(address as u64);
            if cancels {
                agenda.cancel(address as u64);
            }
            state
        };
        // A cancellation may end another thread's drain.
        match cancels {
            true => self.worker.agenda.update(look),
            false => self.worker.agenda.peek(look),
        }
    }

    /// Waits until some work is neither waiting nor running. The rules hold even if it is idle.
    pub fn drain(&self, (address, name): (usize, &str), cancels: bool) {
        let id = address as u64;
        let is_busy = |agenda: &Agenda| {
            let state = agenda.state_of(id);
            state.is_running || state.is_waiting && !cancels
        };
        let cancel = |agenda: &mut Agenda| {
            if cancels {
                agenda.cancel(id);
            }
        };
        self.wait(name, is_busy, cancel);
    }

    /// Waits for the work that is running or due. With `until_idle`, also for what that sets off.
    pub fn drain_all(&self, until_idle: bool) {
        let (agenda, serial) = (&self.worker.agenda, census::next_serial());
        let counts = |job: &Pending| {
            job.due <= time::uptime() && (until_idle || job.resource.serial() < serial)
        };
        self.wait("any", |it| it.pending.values().any(counts), |_| ());
        // The last of those may still be running, and by now so may another.
        let runs = agenda.peek(|it| it.runs);
        let is_busy = |it: &Agenda| match until_idle {
            true => it.running.is_some() || it.pending.values().any(counts),
            false => it.running.is_some() && it.runs == runs,
        };
        self.wait("any", is_busy, |_| ());
    }

    fn wait(
        &self,
        name: &str,
        is_busy: impl Fn(&Agenda) -> bool + Sync,
        prepare: impl Fn(&mut Agenda),
    ) {
        witness::assert_may_sleep(|| format!("drains {name:?}"));
        let (turn, agenda) = (self.turn(name), &self.worker.agenda);
        witness::want(turn.identity, true);
        let is_over = |agenda: &mut Agenda| {
            prepare(agenda);
            !is_busy(agenda)
        };
        let blocker = || agenda.peek(|it| is_busy(it).then_some(it.thread));
        deadlock::wait((turn.identity, &turn.resource), agenda, is_over, &blocker);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A run in progress may yet set work up, so the thread has to be idle first.
        self.block(true);
        self.wait("any", |agenda| agenda.running.is_some(), |_| ());
        let left = self
            .worker
            .agenda
            .peek(|it| std::mem::take(&mut it.pending));
        left.into_values()
            .for_each(|job| std::mem::forget(job.resource));
    }
}
