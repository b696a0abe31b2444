//! What an agent is told, and what it reports.

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::census::Footprint;
use crate::debug::{Probe, Stop, Trap};
use crate::evidence::{DmaFault, LastWord};
use crate::journal::{History, Line};
use crate::lock_trace::Batch;
use crate::stack::{Answer, Device, Request};

/// One step for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Keeps a stack's executable in memory, under a file name.
    Store(String, Bytes),
    /// Ends any running stack and starts a stored one.
    /// Gives what [`Order::Ask`] gives.
    Start {
        /// The stack's file name.
        stack: String,
        /// What it drives, one for each port.
        devices: Vec<Device>,
    },
    /// Relays a request: [`Report::Answer`] or [`Report::Died`].
    Ask(Request),
    /// [`Report::History`] of the running or last stack.
    History,
    /// [`Report::Lines`] of the log, from a line's number on, with the number of the next.
    LogSince(u64),
    /// [`Report::Footprint`] of the running stack.
    Footprint,
    /// [`Report::Faults`] that the kernel has logged since the last such order.
    Faults,
    /// Has the next stack that is started trace its locks.
    TraceLocks,
    /// [`Report::LockRecords`] that the running or last stack has made since the last such order.
    LockRecords,
    /// Has the next stack that is started traced. Any request may then give [`Report::Stopped`].
    Trace(Trap),
    /// Works on a traced stack.
    Probe(Probe),
}

/// The response to an [`Order`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is described at its order")]
pub enum Report {
    Done,
    Answer(Answer),
    Died(Death),
    History(History),
    Lines(Vec<Line<'static>>, u64),
    Footprint(Footprint),
    /// Each with the PCI address of its NIC.
    Faults(Vec<(String, DmaFault)>),
    LockRecords(Batch),
    Stopped(Stop),
    Bytes(Bytes),
    /// The lab's wiring rules the request out. What needs it is skipped.
    Unable(String),
    /// The agent itself could not do it.
    Failed(String),
}

/// The end of a stack that did not answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Death {
    /// How the process ended.
    pub status: String,
    /// What it recorded on its way out.
    pub last_words: Vec<LastWord<'static>>,
    /// The end of what it printed.
    pub output: String,
}
