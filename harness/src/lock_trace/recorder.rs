//! Sits on the link to an agent, and after each order moves the stack's lock records into a file.
//!
//! Frames become source lines on the way, while their images are at hand, so the file needs nothing else.

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::rc::Rc;

use control::Build;
use control::agent::{Death, Order, Report};
use control::evidence::{LastWord, STACK_IMAGE};
use control::journal::cut;
use control::lock_trace::{BUFFER_SIZE, Batch, Record};
use control::stack::{Device, Request};

use super::format::{Ending, Entry, MAX_CAUSE, Writer};
use crate::bench::{AgentLink, out_of_step};
use crate::error::{Error, Result, cannot};
use crate::symbols::{Site, Symbols};

const SWITCH: &str = "NICBENCH_LOCK_TRACE";
const LIMIT: &str = "NICBENCH_LOCK_TRACE_LIMIT";
const DEFAULT_LIMIT: u64 = 256 << 20;
const MIN_LIMIT: u64 = 4096;

/// The same link, on which each diag stack writes a trace if the environment asks for that.
pub fn tap(link: AgentLink, symbols: Rc<Symbols>) -> AgentLink {
    if env::var_os(SWITCH).is_none_or(|value| value.is_empty() || value == "0") {
        return link;
    }
    let mut recorder = Recorder::new(link, symbols, ".".into());
    Box::new(move |order| recorder.relay(order))
}

fn limit() -> Result<u64> {
    let Some(given) = env::var_os(LIMIT) else {
        return Ok(DEFAULT_LIMIT);
    };
    let limit = given.to_str().and_then(|text| text.parse().ok());
    limit.filter(|&limit| limit >= MIN_LIMIT).ok_or_else(|| {
        Error::Usage(format!(
            "{LIMIT} is {given:?}; make it a number of bytes, {MIN_LIMIT} or more"
        ))
    })
}

pub(super) struct Recorder {
    link: AgentLink,
    symbols: Rc<Symbols>,
    folder: PathBuf,
    /// Of the running stack, until it has ended.
    trace: Option<Trace>,
}

struct Trace {
    path: PathBuf,
    writer: Writer<File>,
}

impl Recorder {
    pub(super) fn new(link: AgentLink, symbols: Rc<Symbols>, folder: PathBuf) -> Self {
        Self {
            link,
            symbols,
            folder,
            trace: None,
        }
    }

    pub(super) fn relay(&mut self, order: Order) -> Result<Report> {
        let subject = match &order {
            Order::Start { stack, devices } => {
                self.drain(None, Some(Ending::Stopped))?;
                let device = devices.first().map(|device| match device {
                    Device::Model { chip, .. } => format!("model:{chip}"),
                    Device::Vfio(address) => format!("vfio:{address}"),
                });
                return match device.filter(|_| *stack == Build::Diag.stack_name()) {
                    Some(device) => self.start(format!("{stack} on {device}"), order),
                    None => (self.link)(order),
                };
            }
            Order::Ask(Request::Install { file, .. }) => Some(file.clone()),
            _ => None,
        };
        // With the agent out of reach, the trace stays as it is: cut off.
        let report = (self.link)(order).inspect_err(|_| self.trace = None)?;
        self.drain(subject, ending_of(&report))?;
        Ok(report)
    }

    fn start(&mut self, subject: String, order: Order) -> Result<Report> {
        let limit = limit()?;
        (self.link)(Order::TraceLocks)?;
        let report = (self.link)(order)?;
        if !matches!(report, Report::Failed(_)) {
            let batch = self.fetch()?;
            let trace = self.create(batch.pid, limit)?;
            self.record(trace, Some(subject), &batch, ending_of(&report))?;
        }
        Ok(report)
    }

    /// Every guest counts its processes from the start, so a name may be taken.
    fn create(&self, pid: u32, limit: u64) -> Result<Trace> {
        let mut path = self.folder.join(format!("locks.{pid}"));
        let mut number = 1;
        loop {
            match File::create_new(&path).and_then(|file| Writer::new(file, limit)) {
                Ok(writer) => return Ok(Trace { path, writer }),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
                Err(cause) => {
                    return Err(cannot(format_args!("write {}", path.display()))(cause));
                }
            }
            path = self.folder.join(format!("locks.{pid}.{number}"));
        }
    }

    fn fetch(&mut self) -> Result<Batch> {
        match (self.link)(Order::LockRecords)? {
            Report::LockRecords(batch) => Ok(batch),
            other => Err(out_of_step(other).into_error()),
        }
    }

    fn drain(&mut self, subject: Option<String>, ending: Option<Ending>) -> Result<()> {
        let Some(trace) = self.trace.take() else {
            return Ok(());
        };
        let batch = self.fetch()?;
        self.record(trace, subject, &batch, ending)
    }

    /// Keeps the trace, unless this ends it.
    fn record(
        &mut self,
        mut trace: Trace,
        subject: Option<String>,
        batch: &Batch,
        ending: Option<Ending>,
    ) -> Result<()> {
        let failed = cannot(format!("write {}", trace.path.display()));
        let write = || match self.copy(&mut trace.writer, subject, batch)?.or(ending) {
            Some(ending) => trace.writer.end(ending).map(|()| None),
            None => trace.writer.flush().map(|()| Some(trace)),
        };
        self.trace = write().map_err(failed)?;
        Ok(())
    }

    /// Gives an ending if the batch was not copied whole, or is the last.
    fn copy(
        &self,
        writer: &mut Writer<File>,
        subject: Option<String>,
        batch: &Batch,
    ) -> io::Result<Option<Ending>> {
        let (mut next, mut rest) = (subject.map(Entry::Subject), &batch.bytes[..]);
        loop {
            let entry = match next.take() {
                Some(entry) => entry,
                None if rest.is_empty() => break,
                None => {
                    let Ok((record, after)) = postcard::take_from_bytes(rest) else {
                        return Ok(Some(Ending::Overwritten));
                    };
                    rest = after;
                    if let Record::Calls(frames) = &record {
                        next = Some(Entry::Sites(self.sites(frames)));
                    }
                    Entry::Record(record)
                }
            };
            if let Some(full) = writer.add(&entry)? {
                return Ok(Some(full));
            }
        }
        let overflow = Ending::BufferFull(BUFFER_SIZE as u64);
        Ok(batch.overflowed.then_some(overflow))
    }

    /// The lines of some calls, without the stack's request loop, which is the same behind all.
    fn sites(&self, frames: &[u64]) -> Vec<String> {
        let sites = self.symbols.telling_sites(frames);
        let is_loop = |site: &Site| {
            site.image == STACK_IMAGE
                && site
                    .file
                    .parent()
                    .is_some_and(|folder| folder.ends_with("stack/src"))
        };
        let outermost = sites.iter().rposition(|site| !is_loop(site)).unwrap_or(0);
        let kept = sites.iter().take(outermost + 1);
        kept.map(|site| self.symbols.show(site)).collect()
    }
}

fn ending_of(report: &Report) -> Option<Ending> {
    let Report::Died(Death {
        status, last_words, ..
    }) = report
    else {
        return None;
    };
    let mut words = last_words.iter();
    let cause = match words.find(|word| !matches!(word, LastWord::Injected(_))) {
        Some(LastWord::Fatal(violation)) => format!("{}: {}", violation.check, violation.message),
        Some(LastWord::Signal { number, .. }) => format!("signal {number}"),
        Some(LastWord::Stuck(_)) => "it missed a deadline".into(),
        Some(LastWord::Injected(_)) | None => status.clone(),
    };
    Some(Ending::Died(cut(&cause, MAX_CAUSE).into()))
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // If this fails, the decoder tells that the trace was cut off.
        let _ = self.drain(None, Some(Ending::Stopped));
    }
}
