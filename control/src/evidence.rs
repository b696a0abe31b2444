//! What a stack saw go wrong, before the harness has turned addresses into source lines.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// Return addresses, innermost first, each as [`split_frame`] reads it.
    Calls(Vec<u64>),
    /// A source line.
    Line {
        /// As the compiler was given it.
        file: String,
        /// From 1.
        line: u32,
    },
}

impl Origin {
    /// Whether a module's code is among the calls.
    pub fn involves_module(&self) -> bool {
        matches!(self, Self::Calls(frames) if frames.iter().any(|&frame| split_frame(frame).0 != STACK_IMAGE))
    }
}

/// The image number of the stack's own executable. The harness numbers the modules.
pub const STACK_IMAGE: u16 = 0;

/// A frame's image number, and its offset into that image.
pub fn split_frame(frame: u64) -> (u16, u64) {
    ((frame >> 48) as u16, frame & ((1 << 48) - 1))
}

/// Whose fault a violation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    /// The driver's: a finding.
    Driver,
    /// The bench's or the lab's.
    Bench,
    /// That of a setting which the user gave.
    User,
}

/// A rule that broke.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// Whose fault it is.
    pub blame: Blame,
    /// The rule, as `family/name`.
    pub check: String,
    /// What was seen.
    pub message: String,
    /// The places involved, the most telling first, each with what happened there.
    pub places: Vec<(String, Origin)>,
    /// More evidence, a sentence each.
    pub notes: Vec<String>,
    /// It is shown, and fails nothing.
    pub is_warning: bool,
}

impl Violation {
    /// A driver's violation with no places yet.
    pub fn new(check: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            blame: Blame::Driver,
            check: check.into(),
            message: message.into(),
            places: Vec::new(),
            notes: Vec::new(),
            is_warning: false,
        }
    }

    /// Adds a place.
    #[must_use]
    pub fn at(mut self, label: impl Into<String>, origin: Origin) -> Self {
        self.places.push((label.into(), origin));
        self
    }

    /// Adds a sentence of evidence.
    #[must_use]
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Makes it a warning.
    #[must_use]
    pub fn as_warning(mut self) -> Self {
        self.is_warning = true;
        self
    }
}

/// A fact about a chip's state that bears on a symptom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explanation {
    /// It names a register and its value.
    pub text: String,
    /// The access that made it so, and what happened there.
    pub place: Option<(String, Origin)>,
}

/// Where a thread was. It can be made in a signal handler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadState<'a> {
    /// The thread's name.
    pub name: Cow<'a, str>,
    /// Whether it was running or polling, not blocked.
    pub busy: bool,
    /// As in [`Origin::Calls`].
    pub calls: Cow<'a, [u64]>,
}

/// One of the last things that a stack recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LastWord<'a> {
    /// It stopped itself.
    Fatal(Violation),
    /// A thread got a fatal signal.
    Signal {
        /// The signal's number.
        number: i32,
        /// What kind of access faulted. Addresses would differ from run to run.
        access: Cow<'a, str>,
        /// The thread.
        thread: ThreadState<'a>,
    },
    /// An operation missed its deadline. There is one of these for each thread.
    Stuck(ThreadState<'a>),
    /// A fault was injected, of which it may yet die.
    Injected(crate::device_fault::Injection),
}

/// A DMA that an IOMMU refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DmaFault {
    /// The bus address.
    pub iova: u64,
    /// Whether it was a write, if that is known.
    pub write: Option<bool>,
}
