//! A run's report: what `report.json` holds, and each form in which it is shown.

mod diagnostics;
pub mod excerpt;
pub mod github;
pub mod html;
pub mod junit;
mod output;
mod partition;
pub mod perf;
pub mod series;
mod stored;
pub mod summary;
pub mod text;
pub mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use control::Build;
use control::census::Usage;
use serde::{Deserialize, Serialize};

use self::excerpt::Excerpt;
pub use self::output::{Output, replace_file};
pub use self::partition::{Partition, Share};
pub use self::series::LockTimes;
pub use self::stored::{Stored, check_count, check_format, read_json};

/// Raised only by a change that is more than a new key.
pub const FORMAT: u32 = 1;

/// How the reason begins for what a run did not get to.
pub const NOT_RUN: &str = "not run";

const REPORT: &str = "report.json";
const UNWATCHED: &str = "registers and descriptors went unchecked, because the chip has no monitor";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub seed: u64,
    /// False while the run goes on, and if it was interrupted.
    pub complete: bool,
    pub partition: Option<Partition>,
    /// What `--on auto` could not use, and why.
    pub notes: Vec<String>,
    /// The models and guests that `--on` stood for, whether or not they had a job.
    #[serde(default)]
    pub targets: Vec<String>,
    /// The file that it was judged against.
    pub baseline: Option<String>,
    pub results: Vec<TestResult>,
}

impl Report {
    /// What could not be watched, each once, with its target.
    pub fn unchecked(&self) -> BTreeSet<String> {
        let of = |result: &TestResult| {
            let all = result.setup.get("unchecked").and_then(|it| it.as_array());
            let all = all.into_iter().flatten().filter_map(|it| it.as_str());
            let is_unwatched =
                result.measured.monitor.as_deref() == Some(control::port::NO_MONITOR);
            let all = all.chain(is_unwatched.then_some(UNWATCHED));
            Vec::from_iter(all.map(|what| format!("on {}, {what}", result.target)))
        };
        self.results.iter().flat_map(of).collect()
    }
}

/// How one driver did in one build, on one target, in one scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    pub driver: String,
    pub build: Build,
    pub target: String,
    pub scenario: String,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub seconds: f64,
    /// How often it ran, which is more than once in a soak, and how often that had findings.
    pub rounds: u64,
    pub failed_rounds: u64,
    #[serde(flatten)]
    pub measured: Measurements,
    pub findings: Vec<Finding>,
    /// Of rules that are too weakly proved to fail a driver.
    #[serde(default)]
    pub warnings: Vec<Finding>,
    /// What `--allow` excused.
    #[serde(default)]
    pub allowed: Vec<Allowed>,
    /// What the baseline has too.
    #[serde(default)]
    pub known: Vec<Finding>,
    /// The source around the places of all those, by site.
    #[serde(default)]
    pub excerpts: BTreeMap<String, Excerpt>,
    /// Relative to the report.
    pub log: Option<String>,
    /// The pcapng file of a failure, likewise.
    pub capture: Option<String>,
    /// What it was measured on, where the target's name does not say.
    pub setup: serde_json::Map<String, serde_json::Value>,
}

impl TestResult {
    pub fn skipped(driver: &str, build: Build, target: &str, scenario: &str, reason: &str) -> Self {
        Self {
            driver: driver.into(),
            build,
            target: target.into(),
            scenario: scenario.into(),
            outcome: Outcome::Skip,
            reason: Some(reason.into()),
            seconds: 0.0,
            rounds: 0,
            failed_rounds: 0,
            measured: Measurements::default(),
            findings: Vec::new(),
            warnings: Vec::new(),
            allowed: Vec::new(),
            known: Vec::new(),
            excerpts: BTreeMap::new(),
            log: None,
            capture: None,
            setup: Default::default(),
        }
    }

    /// Its reason, and whether that is one for a skip or for an error. A failure can have either.
    pub fn gap(&self) -> Option<(Outcome, &String)> {
        let is_regression = self.findings.iter().any(crate::baseline::is_regression);
        let kind = match self.outcome == Outcome::Skip || is_regression {
            true => Outcome::Skip,
            false => Outcome::Error,
        };
        let skip = self
            .measured
            .also_skipped
            .as_ref()
            .map(|why| (Outcome::Skip, why));
        self.reason.as_ref().map(|why| (kind, why)).or(skip)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Skip,
    /// The bench or the lab failed, not the driver.
    Error,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurements {
    pub cycles: u32,
    pub frames: Frames,
    pub memory: Memory,
    /// On a model, a hash of which thread ran when.
    pub interleaving: Option<String>,
    /// The chip whose monitor watched the driver, or "none" if the chip has none.
    pub monitor: Option<String>,
    /// The parts of the scenario that did not run, though others did.
    pub skipped_cases: Vec<SkippedCase>,
    /// Why the scenario was skipped, if it had a finding all the same, as from the unmount.
    pub also_skipped: Option<String>,
    /// A finding kept some of the scenario from running.
    #[serde(default)]
    pub ended_early: bool,
    /// The case in which it did, if it was in one.
    pub ended_in: Option<String>,
    /// By name.
    #[serde(default)]
    pub locks: BTreeMap<String, LockTimes>,
    /// Only from `nicbench perf`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub perf: Option<perf::Perf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedCase {
    pub case: String,
    pub reason: String,
}

impl Measurements {
    pub fn note_interleaving(&mut self, hash: Option<u64>) {
        self.interleaving = hash.map(|hash| format!("{hash:016x}"));
    }
}

/// Only frames that were compared and found right count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frames {
    pub sent: u64,
    pub received: u64,
    /// Those received that LRO merged into an earlier one.
    pub merged: u64,
    pub digest: Digest,
}

/// CRC-32s of the bytes that came out, in their order. MAC addresses and the headers of TCP streams
/// are left out, so neither the NIC's address nor LRO's merging changes them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    #[serde(with = "hex")]
    pub sent: crc32fast::Hasher,
    #[serde(with = "hex")]
    pub received: crc32fast::Hasher,
}

mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(crc: &crc32fast::Hasher, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{:08x}", crc.clone().finalize()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<crc32fast::Hasher, D::Error> {
        let crc = u32::from_str_radix(&String::deserialize(from)?, 16);
        crc.map(crc32fast::Hasher::new_with_initial)
            .map_err(de::Error::custom)
    }
}

/// Each malloc type and zone that differs from before the mount.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// In the first cycle.
    pub mounted: BTreeMap<String, Usage>,
    /// Each from the first cycle that left it behind.
    pub unmounted: BTreeMap<String, Usage>,
    #[serde(default)]
    pub by_cycle: Vec<series::CycleMemory>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub message: String,
    /// That of the first place.
    pub site: Option<String>,
    pub places: Vec<Place>,
    pub notes: Vec<String>,
    /// The first in which it was seen.
    pub cycle: Option<u32>,
    /// How often it was seen.
    pub count: u64,
    pub reproduce: String,
    /// What `random` has shrunk it to.
    pub replay: Option<Saved>,
}

/// A sequence that is saved for `nicbench replay`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saved {
    /// Relative to the report.
    pub file: String,
    /// What the command needs besides, as a shell takes it.
    pub options: String,
    pub steps: Vec<String>,
}

impl Finding {
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.check, &self.site) == (&other.check, &other.site)
    }
}

impl AsMut<Self> for Finding {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allowed {
    #[serde(flatten)]
    pub finding: Finding,
    /// The user's.
    pub reason: String,
}

impl AsMut<Finding> for Allowed {
    fn as_mut(&mut self) -> &mut Finding {
        &mut self.finding
    }
}

/// A line of the driver's source, and what happened there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub site: String,
    pub label: String,
}
