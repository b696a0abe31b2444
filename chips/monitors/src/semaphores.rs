//! The semaphores that a driver shares with firmware and other drivers.

use std::time::Duration;

use crate::state::{Seen, Write};
use crate::{Finding, Site};

/// Outside drivers wait at least 100 ms before they call an owner dead.
const STALE_AFTER: Duration = Duration::from_millis(10);

struct Hold {
    name: &'static str,
    thread: usize,
    site: Site,
    is_reported: bool,
}

#[derive(Default)]
pub struct Semaphores {
    held: Vec<Hold>,
    /// Those that someone else has, and since when the driver has known.
    busy: Vec<(&'static str, Duration)>,
}

impl Semaphores {
    pub fn holds(&self, name: &str) -> bool {
        self.held.iter().any(|hold| hold.name == name)
    }

    /// For how long the driver has seen someone else hold it.
    pub fn busy_since(&self, name: &str) -> Option<Duration> {
        let found = self.busy.iter().find(|(busy, _)| *busy == name);
        found.map(|(_, since)| *since)
    }

    pub fn free(&mut self, name: &str) {
        self.held.retain(|hold| hold.name != name);
        self.busy.retain(|(busy, _)| *busy != name);
    }
}

impl Seen<'_> {
    pub fn take(&mut self, name: &'static str) {
        let semaphores = &mut self.state.semaphores;
        semaphores.free(name);
        semaphores.held.push(Hold {
            name,
            thread: self.host.thread(),
            site: self.host.site(),
            is_reported: false,
        });
    }

    /// A read shows a semaphore as taken, by this driver or by someone else.
    pub fn found_taken(&mut self, name: &'static str) {
        let semaphores = &mut self.state.semaphores;
        if !semaphores.holds(name) && semaphores.busy_since(name).is_none() {
            semaphores.busy.push((name, self.host.now()));
        }
    }

    /// A write clears a semaphore's bit.
    pub fn release(&mut self, name: &'static str, write: &Write) {
        if let Some(since) = self.state.semaphores.busy_since(name) {
            let waited = write.event.time.saturating_sub(since);
            if waited < STALE_AFTER {
                let message = format!(
                    "{name} is cleared, though someone else holds it, and the driver has waited \
                     only {waited:.0?} for it"
                );
                let finding = Finding::error("chip/semaphore-stolen", name, message);
                self.report(finding.at("cleared here", write.event.site));
            }
        }
        self.state.semaphores.free(name);
    }

    /// The finding, if a write needs one of `names` and none is held.
    pub fn lacks(&self, names: &[&'static str], write: &Write) -> Option<Finding> {
        if names.iter().any(|name| self.state.semaphores.holds(name)) {
            return None;
        }
        let register = write.register;
        let message = format!(
            "{register} is written with {:#x} without the semaphore {}",
            write.event.value,
            names.join(" or ")
        );
        let finding = Finding::error("chip/semaphore-missing", register.row.name, message);
        Some(finding.at("written here", write.event.site))
    }

    pub fn demand_semaphore(&mut self, names: &[&'static str], write: &Write) {
        if let Some(finding) = self.lacks(names, write) {
            self.report(finding);
        }
    }

    /// Reports what a thread still holds, or what any does.
    pub fn check_released(&mut self, method: &str, thread: Option<usize>) {
        let mut leaks = Vec::new();
        for hold in &mut self.state.semaphores.held {
            if !hold.is_reported && thread.is_none_or(|thread| thread == hold.thread) {
                hold.is_reported = true;
                let message = format!("`{method}` returns with {} still held", hold.name);
                let finding = Finding::error("chip/semaphore-leaked", hold.name, message);
                leaks.push(finding.at("taken here", hold.site));
            }
        }
        leaks.into_iter().for_each(|leak| self.report(leak));
    }
}
