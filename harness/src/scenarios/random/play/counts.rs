//! What the chip's counters may be. Frames of unknown fate leave only a lower bound.

use std::time::Duration;

use control::port::{Statistics, Traffic};

use crate::bench::Step;
use crate::scenarios::Trial;
use crate::scenarios::stats::Ledger;
use crate::scenarios::trial::Tally;

/// More than any sequence can pass.
const PLENTY: u64 = 1 << 40;

/// By then even a chip that copies its counters once a second has none in arrears.
const ARREARS: Duration = Duration::from_secs(2);

pub struct Counts {
    pub ledger: Ledger,
    /// The ledger has an upper bound.
    is_exact: bool,
    /// Frames are on their way that a stop may lose, counts and all.
    is_paused: bool,
    /// A fault may have cost the chip any of its counts.
    is_void: bool,
}

impl Default for Counts {
    fn default() -> Self {
        Self::from(Statistics::default())
    }
}

impl From<Statistics> for Counts {
    fn from(first: Statistics) -> Self {
        let mut ledger = Ledger::starting_at(first);
        // A chip asks for a pause whenever it sees fit.
        ledger.allow(|totals| (totals.tx.xoff, totals.tx.xon) = (PLENTY, PLENTY));
        Self {
            ledger,
            is_exact: true,
            is_paused: false,
            is_void: false,
        }
    }
}

fn add(sum: &mut Traffic, more: &Traffic) {
    sum.frames += more.frames;
    sum.bytes += more.bytes;
    sum.broadcast += more.broadcast;
    sum.multicast += more.multicast;
    for (sum, more) in sum.by_size.iter_mut().zip(more.by_size) {
        *sum += more;
    }
}

impl Counts {
    /// A mount starts from nothing. The frames that were on their way still are.
    pub fn restart(&mut self, trial: &Trial) {
        let was_paused = self.is_paused;
        *self = Self::default();
        if was_paused {
            self.pause();
        } else if !trial.wire().is_in_virtual_time {
            // A real wire keeps frames, and makes noise.
            self.loosen();
        }
    }

    /// Gives up the upper bound.
    pub fn loosen(&mut self) {
        if !std::mem::take(&mut self.is_exact) {
            return;
        }
        let plenty = Traffic {
            frames: PLENTY,
            bytes: PLENTY,
            broadcast: PLENTY,
            multicast: PLENTY,
            by_size: [PLENTY; 6],
            xoff: PLENTY,
            xon: PLENTY,
        };
        self.ledger.allow(|totals| {
            (totals.rx, totals.tx) = (plenty, plenty);
            (totals.crc_errors, totals.runts) = (PLENTY, PLENTY);
            (totals.giants, totals.missed) = (PLENTY, PLENTY);
        });
    }

    /// Enters no frame until [`Counts::resume`].
    pub fn pause(&mut self) {
        self.loosen();
        self.is_paused = true;
    }

    pub fn forget(&mut self) {
        self.is_void = true;
    }

    pub fn resume(&mut self) {
        self.is_paused = false;
    }

    pub fn enter(&mut self, tally: Tally) {
        if self.is_paused {
            return;
        }
        self.ledger.enter(|totals| add(&mut totals.tx, &tally.sent));
        let receive = |totals: &mut Statistics| add(&mut totals.rx, &tally.delivered);
        match tally.passed_up == tally.delivered.frames {
            true => self.ledger.enter(receive),
            false => self.ledger.allow(receive),
        }
    }

    /// Holds the driver's counters against the ledger, and makes that exact again if it can.
    pub fn check(&mut self, trial: &mut Trial) -> Step<()> {
        match self.is_void {
            true => self.ledger.read(trial)?,
            false => self.ledger.check(trial)?,
        }
        if !self.is_exact && !self.is_paused && trial.wire().is_in_virtual_time {
            trial.sleep(ARREARS)?;
            *self = trial.statistics()?.into();
        }
        Ok(())
    }
}
