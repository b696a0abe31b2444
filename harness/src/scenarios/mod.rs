//! What a driver is put through. A scenario never knows its target.

mod cycles;
mod exchange;
mod fault;
mod filter;
mod link;
mod lro;
mod offload;
mod session;
mod stats;
mod traffic;
mod trial;
mod tuning;

pub use cycles::CUT_SHORT;
pub use session::Session;
use trial::Trial;

use crate::bench::Step;
use crate::error::{Error, Result};
use crate::explain;

pub struct Scenario {
    pub name: &'static str,
    pub summary: &'static str,
    /// How many ports its stack has.
    pub ports: usize,
    body: Body,
}

enum Body {
    /// It starts its own stacks, on a wire that nothing has used.
    Free(fn(&mut Session<'_>) -> Result<()>),
    Trial(fn(&mut Trial<'_, '_>) -> Step<()>),
}

impl Scenario {
    /// One that works in a single stack, and ends at its first finding.
    const fn new(
        name: &'static str,
        summary: &'static str,
        body: fn(&mut Trial<'_, '_>) -> Step<()>,
    ) -> Self {
        Self {
            name,
            summary,
            ports: 1,
            body: Body::Trial(body),
        }
    }

    const fn on_two_ports(self) -> Self {
        Self { ports: 2, ..self }
    }

    /// Whether it can follow another on the same bench.
    pub fn takes_a_used_bench(&self) -> bool {
        matches!(self.body, Body::Trial(_))
    }

    /// Findings and skips go to the session. An error is the bench's or the user's.
    pub fn run(&self, session: &mut Session<'_>) -> Result<()> {
        match self.body {
            Body::Free(body) => body(session),
            Body::Trial(body) => trial::run(session, body),
        }
    }
}

const CYCLES: &[Scenario] = &[Scenario {
    name: "cycles",
    summary: "mount, traffic and unmount, checked for leaks and for ring and LRO memory",
    ports: 1,
    body: Body::Free(cycles::run),
}];

pub fn all() -> impl Iterator<Item = &'static Scenario> {
    [
        CYCLES,
        traffic::ALL,
        offload::ALL,
        filter::ALL,
        lro::ALL,
        link::ALL,
        stats::ALL,
        fault::software::ALL,
        fault::ALL,
    ]
    .into_iter()
    .flatten()
}

/// The scenarios that match any of the globs, or all if there are none.
pub fn select(globs: &[String]) -> Result<Vec<&'static Scenario>> {
    let matches = |glob: &String, scenario: &Scenario| explain::matches(glob, scenario.name);
    if let Some(glob) = globs
        .iter()
        .find(|glob| !all().any(|scenario| matches(glob, scenario)))
    {
        return Err(Error::Usage(format!(
            "no scenario matches {glob:?}; `nicbench list` shows cycles and the others"
        )));
    }
    Ok(all()
        .filter(|scenario| globs.is_empty() || globs.iter().any(|glob| matches(glob, scenario)))
        .collect())
}
