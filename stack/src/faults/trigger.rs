//! Chooses the access at which a fault strikes.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use control::device_fault::{Fault, Outcome, Strike, When};
use control::evidence::{STACK_IMAGE, split_frame};
use guard::Chip;
use kern::{Backtrace, time};
use regs::ixgbe::I2CCTL;

/// A read or a write of the driver's.
#[derive(Clone, Copy)]
pub struct Access {
    pub place: Place,
    pub written: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Config(u16),
    /// An offset in the first BAR, by whichever way it is reached.
    Register(u32),
    OtherBar(u8, u64),
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.written.map_or("a read of", |_| "a write to"))?;
        match self.place {
            Place::Config(offset) => write!(f, " configuration space at {offset:#x}"),
            Place::Register(offset) => write!(f, " register {offset:#x}"),
            Place::OtherBar(index, offset) => write!(f, " BAR {index} at {offset:#x}"),
        }
    }
}

#[derive(Default)]
pub struct Trigger {
    armed: Option<(Fault, When)>,
    tried: BTreeSet<u64>,
    /// The device was removed at a write, and the driver has read nothing since.
    is_unaware: bool,
    pub outcome: Outcome,
}

impl Trigger {
    pub fn new(mut armed: Option<(Fault, When)>) -> Self {
        let tried = match &mut armed {
            Some((_, When::NewSite(tried))) => tried.drain(..).collect(),
            _ => BTreeSet::new(),
        };
        Self {
            armed,
            tried,
            ..Self::default()
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        self.armed.as_ref().map(|(fault, _)| *fault)
    }

    pub fn disarm(&mut self) -> Outcome {
        (self.armed, self.is_unaware) = (None, false);
        self.outcome.clone()
    }

    /// Counts a chance, at which the driver holds the semaphores `held`. Gives the driver's calls
    /// if the fault is to strike.
    pub fn offer(&mut self, access: Access, chip: Option<Chip>, held: u32) -> Option<Backtrace> {
        let (fault, when) = self.armed.as_ref()?;
        let trace = Backtrace::capture();
        let site = site_for(*fault, &trace, access, chip, held)?;
        let number = self.outcome.chances;
        self.outcome.chances += 1;
        let strikes = match when {
            When::Now => true,
            When::Chance(wanted) => number == *wanted,
            When::NewSite(_) | When::EachSite => self.tried.insert(site),
        };
        if strikes {
            let time = time::uptime();
            self.outcome.strike = Some(Strike { site, time });
            self.is_unaware = *fault == Fault::Removal && access.written.is_some();
            self.armed.take_if(|(_, when)| *when != When::EachSite);
        }
        strikes.then_some(trace)
    }

    /// Notes an access to a device that has gone.
    pub fn follow(&mut self, access: Access, chip: Option<Chip>) {
        if self.is_unaware {
            self.is_unaware = access.written.is_some();
            let site = site_for(Fault::Removal, &Backtrace::capture(), access, chip, 0);
            let new = site.filter(|&site| self.tried.insert(site));
            self.outcome.alike.extend(new);
        }
    }
}

fn site_for(
    fault: Fault,
    trace: &Backtrace,
    access: Access,
    chip: Option<Chip>,
    held: u32,
) -> Option<u64> {
    let is_on_a_pin = chip == Some(Chip::I82599) && access.place == Place::Register(I2CCTL);
    let (depth, salt) = match fault {
        // These are few, and what becomes of a failure depends on every caller.
        Fault::Step(..) if !is_on_a_pin => (Backtrace::DEPTH, 0),
        Fault::Step(..) | Fault::Semaphore(..) => (4, 0),
        Fault::OwnerDeath => (1, held),
        // Driving a bus pin by pin makes hundreds of chains, which all do the same.
        _ if is_on_a_pin => (1, 0),
        Fault::Cable(_) => (Backtrace::DEPTH, 0),
        // The innermost may be a function through which every access goes.
        _ => (2, 0),
    };
    site(trace.frames(), depth, salt)
}

/// A number for the innermost `depth` frames of a module. The stack's own accesses have none.
fn site(frames: &[u64], depth: usize, salt: u32) -> Option<u64> {
    let is_in_module = |frame: &&u64| split_frame(**frame).0 != STACK_IMAGE;
    let mut calls = frames.iter().filter(is_in_module).take(depth).peekable();
    calls.peek()?;
    let mut hasher = DefaultHasher::new();
    salt.hash(&mut hasher);
    calls.for_each(|frame| frame.hash(&mut hasher));
    Some(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::site;

    #[test]
    fn a_site_is_the_innermost_frames_of_a_module() {
        let [a, b, c] = [1, 2, 3].map(|offset| 1 << 48 | offset);
        assert_eq!(site(&[7, a, b, 8], 1, 0), site(&[9, 9, a, c], 1, 0));
        assert_ne!(site(&[7, a, b], 2, 0), site(&[7, a, c], 2, 0));
        assert_ne!(site(&[a], 1, 0), site(&[a], 1, 1));
        assert_eq!(site(&[7, 8], 2, 0), None);
    }
}
