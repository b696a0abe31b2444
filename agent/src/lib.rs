//! Supervises a stack, on this machine or as a guest's init.
//!
//! A stack is expendable: its driver may panic, crash, spin or deadlock. The agent gives each request
//! a deadline, and turns a death into a report.

pub mod guest;
pub mod lab;
mod process;
mod procfs;
mod tracer;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use control::agent::{Order, Report};
use control::debug::Trap;
use control::evidence::DmaFault;

use control::{journal, memory_file};
use host::FaultLog;

use crate::process::Stack;

/// Carries out the harness's orders. A stack that it started ends with it, or with its thread.
#[derive(Default)]
pub struct Agent {
    /// The stacks' executables.
    files: BTreeMap<String, File>,
    stack: Option<Stack>,
    /// The NICs' PCI addresses, and the log in which their faults show.
    nics: Option<(Vec<String>, FaultLog)>,
    /// Whether the next stack is to trace its locks.
    trace_locks: bool,
    /// Where the next stack is to stop for a debugger.
    trap: Option<Trap>,
    /// Set once no one waits for an answer any more.
    ending: Arc<AtomicBool>,
}

impl Agent {
    /// An agent for NICs that are bound to vfio-pci.
    pub fn with_nics(addresses: Vec<String>, faults: FaultLog) -> Self {
        Self {
            nics: Some((addresses, faults)),
            ..Self::default()
        }
    }

    /// An agent that stops waiting for its stack when `ending` is set.
    fn until(ending: Arc<AtomicBool>) -> Self {
        Self {
            ending,
            ..Self::default()
        }
    }

    /// Carries out one order.
    pub fn obey(&mut self, order: Order) -> Report {
        self.try_obey(order)
            .unwrap_or_else(|cause| Report::Failed(cause.to_string()))
    }

    fn try_obey(&mut self, order: Order) -> io::Result<Report> {
        Ok(match order {
            Order::Store(name, bytes) => {
                let mut file = memory_file(&name)?;
                file.write_all(&bytes)?;
                self.files.insert(name, file);
                Report::Done
            }
            Order::Start { stack, devices } => {
                // The old stack must have let go of the device before the new one opens it.
                self.stack = None;
                let trace_locks = std::mem::take(&mut self.trace_locks);
                let (trap, ending) = (self.trap.take(), self.ending.clone());
                let program = self
                    .files
                    .get(&stack)
                    .ok_or_else(|| io::Error::other(format!("{stack} was not stored")))?;
                let (stack, report) =
                    Stack::start(&stack, program, devices, trace_locks, trap, ending)?;
                self.stack = Some(stack);
                report
            }
            Order::Ask(request) => self.stack()?.exchange(&request, request.patience())?,
            Order::History => Report::History(journal::read(self.stack()?.journal())?.0),
            Order::LogSince(first) => {
                let (lines, next) = journal::read_log_since(self.stack()?.journal(), first)?;
                Report::Lines(lines, next)
            }
            Order::Footprint => Report::Footprint(procfs::footprint(self.stack()?.id())?),
            Order::TraceLocks => {
                self.trace_locks = true;
                Report::Done
            }
            Order::LockRecords => Report::LockRecords(self.stack()?.lock_records()?),
            Order::Trace(trap) => {
                self.trap = Some(trap);
                Report::Done
            }
            Order::Probe(probe) => self.stack()?.probe(probe)?,
            Order::Faults => {
                let mut faults = Vec::new();
                if let Some((addresses, log)) = &mut self.nics {
                    for fault in log.take()? {
                        let (nic, iova, write) =
                            (fault.requester.to_string(), fault.iova, fault.write);
                        faults.extend(
                            addresses
                                .contains(&nic)
                                .then_some((nic, DmaFault { iova, write })),
                        );
                    }
                }
                Report::Faults(faults)
            }
        })
    }

    fn stack(&mut self) -> io::Result<&mut Stack> {
        self.stack
            .as_mut()
            .ok_or_else(|| io::Error::other("no stack was started"))
    }
}
