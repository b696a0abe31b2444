//! What `nicbench perf` is to measure.

use std::time::Duration;

use clap::{Args, value_parser};
use control::load::MAX_PROBES;

use crate::error::{Error, Result};
use crate::frames::MIN_FRAME;
use crate::report::perf::Mode;

/// The longest frame that any known chip takes.
const MAX_SIZE: i64 = 16_384;

/// The framework's limit.
const MAX_QUEUES: i64 = 64;

/// The most combinations of size, queues and mode.
const MAX_CASES: usize = 256;

#[derive(Args, Clone)]
pub struct Plan {
    /// Frame sizes, without the FCS
    #[arg(long = "size", value_name = "BYTES", value_delimiter = ',', default_value = "60,1514",
        value_parser = value_parser!(u32).range(MIN_FRAME as i64..=MAX_SIZE))]
    pub sizes: Vec<u32>,
    /// Numbers of queue pairs. Each pair has a thread
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1",
        value_parser = value_parser!(u32).range(1..=MAX_QUEUES))]
    pub queues: Vec<u32>,
    /// How the queues are served
    #[arg(
        long = "mode",
        value_name = "MODE",
        value_delimiter = ',',
        default_value = "polled,interrupt",
        ignore_case = true
    )]
    pub modes: Vec<Mode>,
    /// How long each rate is measured for
    #[arg(long, value_name = "TIME", default_value = "500ms", value_parser = parse_time)]
    pub time: Duration,
    /// How many round trips each latency is taken from
    #[arg(long, value_name = "N", default_value_t = 1000,
        value_parser = value_parser!(u32).range(1..=i64::from(MAX_PROBES)))]
    pub probes: u32,
    /// With --baseline, how much worse a rate or a median latency may be
    #[arg(long, value_name = "PERCENT", default_value_t = 25, value_parser = value_parser!(u32).range(..=1000))]
    pub tolerance: u32,
}

fn parse_time(text: &str) -> std::result::Result<Duration, String> {
    let legal = Duration::from_millis(10)..=Duration::from_mins(10);
    let time = humantime::parse_duration(text.trim()).ok();
    time.filter(|time| legal.contains(time))
        .ok_or("give a time from 10ms to 10m with its unit, as in 500ms or 5s".into())
}

fn put_in_order<T: Ord>(list: &mut Vec<T>) {
    list.sort();
    list.dedup();
}

impl Plan {
    /// With each list in order, and nothing in it twice.
    pub fn checked(mut self) -> Result<Self> {
        put_in_order(&mut self.sizes);
        put_in_order(&mut self.queues);
        put_in_order(&mut self.modes);
        match self.sizes.len() * self.queues.len() * self.modes.len() {
            ..=MAX_CASES => Ok(self),
            cases => Err(Error::Usage(format!(
                "--size, --queues and --mode make {cases} cases, and the limit is {MAX_CASES}; name fewer"
            ))),
        }
    }

    /// The options that ask for it, each with its value.
    pub fn options(&self) -> [(&'static str, String); 6] {
        fn list<T: ToString>(items: &[T]) -> String {
            Vec::from_iter(items.iter().map(T::to_string)).join(",")
        }
        [
            ("size", list(&self.sizes)),
            ("queues", list(&self.queues)),
            ("mode", list(&self.modes)),
            ("time", format!("{}ms", self.time.as_millis())),
            ("probes", self.probes.to_string()),
            ("tolerance", self.tolerance.to_string()),
        ]
    }
}
