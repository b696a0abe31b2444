//! What ends a run early: a signal, the end of a soak's time, or a save under `--watch`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{SigId, flag, low_level};

use crate::error::{Result, cannot};

pub struct Stop {
    signalled: Arc<AtomicBool>,
    handlers: Vec<SigId>,
    outdated: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Stop {
    /// From here on the first signal lets what is running finish, and a second ends the process.
    /// SIGHUP is left alone, so that `nohup` works.
    pub fn new(duration: Option<Duration>) -> Result<Self> {
        let signalled = Arc::<AtomicBool>::default();
        let mut handlers = Vec::new();
        for signal in [SIGINT, SIGTERM] {
            for register in [flag::register_conditional_default, flag::register] {
                handlers
                    .push(register(signal, signalled.clone()).map_err(cannot("handle signals"))?);
            }
        }
        Ok(Self {
            signalled,
            handlers,
            outdated: Arc::default(),
            deadline: duration.map(|duration| Instant::now() + duration),
        })
    }

    /// Lets a flag interrupt the run too.
    pub fn or_when(mut self, outdated: &Arc<AtomicBool>) -> Self {
        self.outdated = outdated.clone();
        self
    }

    pub fn was_interrupted(&self) -> bool {
        self.signalled.load(Ordering::Relaxed) || self.outdated.load(Ordering::Relaxed)
    }

    pub fn is_due(&self) -> bool {
        self.was_interrupted() || self.deadline.is_some_and(|end| Instant::now() >= end)
    }
}

/// `--watch` makes one for each run.
impl Drop for Stop {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            low_level::unregister(handler);
        }
    }
}
