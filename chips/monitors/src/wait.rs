//! Work that the chip needs time for, and that a driver must wait out.

use std::time::Duration;

use crate::shadow::Event;
use crate::state::{Seen, Write};

/// What is waited for.
pub struct Need {
    /// Completes "12µs after".
    pub since: &'static str,
    /// What outside drivers do meanwhile.
    pub remedy: &'static str,
    /// A wait this long will do, even if the driver never sees the end. It is at most half of what
    /// the sources wait, since clocks differ.
    pub enough: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Wait(Option<(Event, usize)>);

impl Wait {
    pub fn begin(&mut self, seen: &Seen<'_>, write: &Write) {
        self.0 = Some((write.event, seen.host.thread()));
    }

    pub fn end(&mut self) {
        self.0 = None;
    }

    /// Whether the running thread began it. Others cannot know of it.
    pub fn is_own(&self, seen: &Seen<'_>) -> bool {
        (self.0.as_ref()).is_some_and(|(_, thread)| *thread == seen.host.thread())
    }

    /// Reports `write` if it comes too early.
    pub fn demand(&mut self, seen: &mut Seen<'_>, need: &Need, write: &Write) {
        match seen.host.is_sick() {
            true => self.end(),
            false => self.insist(seen, need, write),
        }
    }

    /// The same even under a fault, for a wait that no failure is a reason to cut short.
    pub fn insist(&mut self, seen: &mut Seen<'_>, need: &Need, write: &Write) {
        let Some((start, _)) = &self.0 else {
            return;
        };
        let waited = write.event.time.saturating_sub(start.time);
        if waited < need.enough {
            let problem = format!("only {waited:.0?} after {}: {}", need.since, need.remedy);
            let finding = seen.out_of_order(write, &problem);
            seen.report(finding.at("the wait began here", start.site));
        }
        // One early write tells it all.
        self.end();
    }
}
