//! The figures of `nicbench perf`, and their tables.

use std::fmt;

use clap::ValueEnum;
use control::Build;
use serde::{Deserialize, Serialize};

use super::summary::{distinct, grouped, list};
use super::text::{self, BOLD};
use super::{Report, TestResult};
use crate::checks::counted;

/// The FCS, in bytes.
const FCS: u64 = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Perf {
    /// By how many percent a figure may be worse than a baseline's.
    pub tolerance: u32,
    pub figures: Vec<Figure>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Figure {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub reading: Reading,
    /// How many the stack could use.
    pub processors: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// Of a frame, without its FCS.
    pub size: u32,
    pub queues: u32,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Interrupts are off, and a thread spins on each queue
    Polled,
    /// Each queue's thread waits for its interrupt
    Interrupt,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    Rate(Rate),
    Latency(Latency),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rate {
    pub frames_per_second: u64,
    /// What the stack has used for each frame.
    pub cpu_nanos: u64,
    pub interrupts_per_million: u64,
}

/// Percentiles of round trips, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency {
    pub probes: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

impl Latency {
    /// By nearest rank. There is at least one.
    pub fn of(mut round_trips: Vec<u64>) -> Self {
        round_trips.sort_unstable();
        let count = round_trips.len();
        let at = |thousandths: usize| round_trips[(count * thousandths).div_ceil(1000) - 1];
        Self {
            probes: count as u64,
            p50: at(500),
            p90: at(900),
            p99: at(990),
            p999: at(999),
            max: at(1000),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Polled => "polled",
            Self::Interrupt => "interrupt",
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, queues, mode } = self;
        write!(f, "{size} bytes, {}, {mode}", counted(queues, "queue"))
    }
}

fn micros(nanos: u64) -> String {
    format!("{:.1}", nanos as f64 / 1e3)
}

impl Reading {
    /// By how many percent this is worse than another. It is negative if this is better.
    pub fn loss_against(&self, other: &Self) -> f64 {
        let change = |from: u64, to: u64| 100.0 * (to as f64 / from.max(1) as f64 - 1.0);
        match (other, self) {
            (Self::Rate(old), Self::Rate(new)) => {
                -change(old.frames_per_second, new.frames_per_second)
            }
            (Self::Latency(old), Self::Latency(new)) => change(old.p50, new.p50),
            _ => 0.0,
        }
    }
}

/// The one number by which it is compared.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate(rate) => write!(f, "{} frames/s", rate.frames_per_second),
            Self::Latency(latency) => write!(f, "a median of {} µs", micros(latency.p50)),
        }
    }
}

impl Perf {
    /// Keeps the better of each figure.
    pub fn absorb(&mut self, round: Self) {
        for new in round.figures {
            match self.figures.iter_mut().find(|old| old.case == new.case) {
                Some(old) if new.reading.loss_against(&old.reading) < 0.0 => *old = new,
                Some(_) => {}
                None => self.figures.push(new),
            }
        }
    }
}

pub fn figures(result: &TestResult) -> impl Iterator<Item = &Figure> {
    result.measured.perf.iter().flat_map(|perf| &perf.figures)
}

pub type Row = [String; 9];

/// The rates or the latencies of one driver, build and target.
pub struct Table {
    pub subject: String,
    pub head: [&'static str; 9],
    pub rows: Vec<Row>,
}

impl Figure {
    fn head(&self) -> [&'static str; 9] {
        let [a, b, c, d, e] = match self.reading {
            Reading::Rate(_) => ["frames/s", "Mbit/s", "CPU ns/frame", "frames/interrupt", ""],
            Reading::Latency(_) => ["p50 µs", "p90", "p99", "p99.9", "max"],
        };
        ["scenario", "bytes", "queues", "mode", a, b, c, d, e]
    }

    fn row(&self, scenario: &str) -> Row {
        let Case { size, queues, mode } = self.case;
        let [a, b, c, d, e] = match self.reading {
            Reading::Rate(rate) => {
                let bits = rate.frames_per_second as f64 * (8 * (u64::from(size) + FCS)) as f64;
                let batch = match rate.interrupts_per_million {
                    0 => "-".into(),
                    interrupts => format!("{:.1}", 1e6 / interrupts as f64),
                };
                let (frames, cpu) = (
                    rate.frames_per_second.to_string(),
                    rate.cpu_nanos.to_string(),
                );
                [
                    frames,
                    format!("{:.0}", bits / 1e6),
                    cpu,
                    batch,
                    String::new(),
                ]
            }
            Reading::Latency(it) => [it.p50, it.p90, it.p99, it.p999, it.max].map(micros),
        };
        let scenario = text::one_line(scenario);
        [
            scenario,
            size.to_string(),
            queues.to_string(),
            mode.to_string(),
            a,
            b,
            c,
            d,
            e,
        ]
    }
}

pub fn tables(report: &Report) -> Vec<Table> {
    let rows = report.results.iter().flat_map(|result| {
        let subject = text::one_line(&text::subject(result));
        figures(result).map(move |it| ((subject.clone(), it.head()), it.row(&result.scenario)))
    });
    let table = |((subject, head), rows)| Table {
        subject,
        head,
        rows,
    };
    grouped(rows).into_iter().map(table).collect()
}

/// For a terminal. Each table is followed by an empty line.
pub fn render<'t>(tables: impl IntoIterator<Item = &'t Table>) -> String {
    let render = |table: &Table| {
        let head = table.head.map(|name| match name {
            "" => String::new(),
            _ => format!("{BOLD}{name}{BOLD:#}"),
        });
        let rows = [&[head][..], &table.rows].concat();
        format!("{}\n{}\n", table.subject, text::columns(&rows))
    };
    tables.into_iter().map(render).collect()
}

/// Why some figures must not be taken for a card's.
pub fn cautions(report: &Report) -> Vec<String> {
    let on = |applies: &dyn Fn(&TestResult) -> bool| {
        let measured = report
            .results
            .iter()
            .filter(|it| figures(it).next().is_some());
        let targets = distinct(
            measured
                .filter(|it| applies(it))
                .map(|it| text::one_line(&it.target)),
        );
        (!targets.is_empty()).then(|| list(&targets))
    };
    let is_model = |it: &TestResult| it.target.starts_with("model:");
    let is_in_a_guest = |it: &TestResult| {
        it.target.starts_with("qemu:") || it.setup.get("virtual") == Some(&true.into())
    };
    let is_crowded =
        |it: &TestResult| !is_model(it) && figures(it).any(|it| it.case.queues > it.processors);
    let cautions = [
        on(&|it| it.build == Build::Diag).map(|_| {
            "the diag build checks every frame, so its figures are far below the driver's own; \
             measure with --build standard"
                .into()
        }),
        on(&is_model).map(|targets| {
            format!(
                "the figures on {targets} come from an emulator: rates are for a second of CPU time, \
                 most of it the model's, and latencies are in virtual time"
            )
        }),
        on(&is_in_a_guest).map(|targets| {
            format!(
                "the figures on {targets} come from an emulator or a virtual machine, and say little \
                 of a card's speed"
            )
        }),
        on(&is_crowded).map(|targets| {
            format!("on {targets} there are more queues than processors, so their threads take turns")
        }),
    ];
    cautions.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Latency;

    #[rstest]
    #[case::one(1, [1, 1, 1, 1, 1])]
    #[case::few(10, [5, 9, 10, 10, 10])]
    #[case::many(2000, [1000, 1800, 1980, 1998, 2000])]
    fn percentiles_are_by_nearest_rank(#[case] count: u64, #[case] expected: [u64; 5]) {
        let it = Latency::of((1..=count).rev().collect());
        assert_eq!(
            (it.probes, [it.p50, it.p90, it.p99, it.p999, it.max]),
            (count, expected)
        );
    }
}
