//! The stored form of a baseline: what a comparison needs of a report, a line for each result.

use std::path::Path;
use std::sync::OnceLock;

use control::Build;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::error::{Error, Result, cannot};
use crate::report::perf::{self, Figure};
use crate::report::series::{Bytes, bytes_of};
use crate::report::{Outcome, Report, Stored, TestResult, read_json, text};

pub const KIND: &str = "baseline";

/// Raised only by a change that is more than a new key.
const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
pub struct Baseline {
    /// Its file, as the user named it.
    #[serde(skip)]
    pub name: String,
    /// The release that made it. A report does not say.
    pub nicbench: Option<String>,
    pub seed: u64,
    pub results: Vec<Record>,
    /// The indices of those, in the order of their keys.
    #[serde(skip)]
    sorted: OnceLock<Vec<usize>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub driver: String,
    pub build: Build,
    pub target: String,
    pub scenario: String,
    /// A skip can have findings here, from its mount and unmount.
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended_early: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_in: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_cases: Vec<String>,
    #[serde(default, skip_serializing_if = "Bytes::is_empty")]
    pub mounted: Bytes,
    #[serde(default, skip_serializing_if = "Bytes::is_empty")]
    pub unmounted: Bytes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Identity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<Figure>,
}

/// A driver, a build and a scenario, and then a target.
pub type Key<'a> = ((&'a str, Build, &'a str), &'a str);

pub fn key_of(result: &TestResult) -> Key<'_> {
    let kin = (&*result.driver, result.build, &*result.scenario);
    (kin, &result.target)
}

impl Record {
    pub fn of(result: &TestResult) -> Self {
        let measured = &result.measured;
        // Only `cycles` waits for frames to settle before it counts.
        let settled = |memory| match result.scenario == "cycles" {
            true => bytes_of(memory),
            false => Bytes::new(),
        };
        let (cases, findings) = (measured.skipped_cases.iter(), result.findings.iter());
        Self {
            driver: result.driver.clone(),
            build: result.build,
            target: result.target.clone(),
            scenario: result.scenario.clone(),
            outcome: match measured.also_skipped {
                Some(_) => Outcome::Skip,
                None => result.outcome,
            },
            ended_early: measured.ended_early,
            ended_in: measured.ended_in.clone(),
            skipped_cases: cases.map(|it| it.case.clone()).collect(),
            mounted: settled(&measured.memory.mounted),
            unmounted: settled(&measured.memory.unmounted),
            findings: findings.map(|it| Identity::of(it, result)).collect(),
            figures: perf::figures(result).copied().collect(),
        }
    }

    pub fn key(&self) -> Key<'_> {
        ((&self.driver, self.build, &self.scenario), &self.target)
    }

    pub fn was_judged(&self) -> bool {
        matches!(self.outcome, Outcome::Pass | Outcome::Fail)
    }

    pub fn ran_to_its_end(&self) -> bool {
        self.was_judged() && !self.ended_early
    }
}

impl Baseline {
    pub fn of(mut report: Report) -> Self {
        super::forget(&mut report);
        Self {
            name: String::new(),
            nicbench: None,
            seed: report.seed,
            results: report.results.iter().map(Record::of).collect(),
            sorted: OnceLock::new(),
        }
    }

    pub fn record_of(&self, result: &TestResult) -> Option<&Record> {
        let (key, wanted) = (|&index: &usize| self.results[index].key(), key_of(result));
        let sorted = self.sorted.get_or_init(|| {
            let mut indices = Vec::from_iter(0..self.results.len());
            indices.sort_by_key(key);
            indices
        });
        let first = sorted.get(sorted.partition_point(|index| key(index) < wanted))?;
        Some(&self.results[*first]).filter(|record| record.key() == wanted)
    }

    /// Reads a baseline, a report, or the report in a run's output folder.
    pub fn read(named: &Path) -> Result<Self> {
        let hint = "name a file from `nicbench baseline`, or a run's --out folder";
        let (path, json) = read_json(named, hint)?;
        let name = path.display().to_string();
        if json["kind"] != KIND {
            let baseline = Self::of(Stored::parse(path, json)?.report);
            return Ok(Self { name, ..baseline });
        }
        let refuse = |why: String| Error::Usage(format!("{name}: {why}"));
        crate::report::check_format(&json, KIND, FORMAT).map_err(refuse)?;
        let baseline = Self::deserialize(&json).map_err(|cause| {
            refuse(format!(
                "it is damaged ({cause}); make it again with `nicbench baseline`"
            ))
        })?;
        Ok(Self { name, ..baseline })
    }

    pub fn to_json(&self) -> Result<String> {
        let records = self.results.iter().map(serde_json::to_string);
        let records: serde_json::Result<Vec<_>> = records.collect();
        let records = records.map_err(cannot("encode the baseline"))?.join(",\n");
        let (release, seed) = (super::RELEASE, self.seed);
        Ok(text::json(&format!(
            "{{\"kind\":\"{KIND}\",\"format\":{FORMAT},\"nicbench\":\"{release}\",\"seed\":{seed},\"results\":[\n{records}\n]}}\n"
        )))
    }
}
