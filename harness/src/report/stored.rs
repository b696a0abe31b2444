//! Reading a report back.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use userfile::Unreadable;

use super::output::PREVIOUS_REPORT;
use super::{FORMAT, REPORT, Report};
use crate::error::{Error, Result};

/// A report of a thousand results has about a megabyte.
const MAX_BYTES: u64 = 256 << 20;

/// Twice what a replay of the most files gives, with both drivers and builds on six targets.
const MAX_RESULTS: usize = 50_000;

const NOT_A_REPORT: &str = "it is not a report of `nicbench run`";
const HINT: &str = "name a run's --out folder, or its report.json";

pub struct Stored {
    pub path: PathBuf,
    pub report: Report,
    /// With the keys of later releases, which `report` lacks.
    pub json: Value,
}

/// Reads a file, or the report in a run's output folder. `hint` says what else to name.
pub fn read_json(named: &Path, hint: &str) -> Result<(PathBuf, Value)> {
    let path = if named.is_dir() {
        named.join(REPORT)
    } else {
        named.into()
    };
    let refuse = |why: String| Error::Usage(format!("{}: {why}", path.display()));
    let previous = path.with_file_name(PREVIOUS_REPORT);
    let bytes = userfile::read(&path, MAX_BYTES).map_err(|why| match why {
        Unreadable::Missing if path.ends_with(REPORT) && previous.exists() => refuse(format!(
            "the last run there ended without a report; that of the one before is {}",
            previous.display()
        )),
        why => refuse(format!("{why}; {hint}")),
    })?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let json: Value = serde_json::from_slice(text).map_err(|cause| {
        refuse(format!(
            "{NOT_A_REPORT}, nor any whole JSON ({cause}); {hint}"
        ))
    })?;
    check_count(json["results"].as_array().map_or(0, Vec::len)).map_err(refuse)?;
    Ok((path, json))
}

pub fn check_count(results: usize) -> std::result::Result<(), String> {
    match results {
        ..=MAX_RESULTS => Ok(()),
        _ => Err(format!(
            "it has {results} results, and the limit is {MAX_RESULTS}; split the run"
        )),
    }
}

/// Refuses a later format than `known` by its number, before its keys can confuse.
pub fn check_format(json: &Value, kind: &str, known: u32) -> std::result::Result<(), String> {
    match json["format"].as_u64() {
        Some(format) if format > known.into() => Err(format!(
            "it is a {kind} of format {format}, and this nicbench reads up to format {known}; upgrade it"
        )),
        _ => Ok(()),
    }
}

impl Stored {
    /// Reads a report's file, or the one in a run's output folder.
    pub fn read(named: &Path) -> Result<Self> {
        let (path, json) = read_json(named, HINT)?;
        Self::parse(path, json)
    }

    pub fn parse(path: PathBuf, json: Value) -> Result<Self> {
        let refuse = |why: String| Error::Usage(format!("{}: {why}", path.display()));
        let not_a_report = |cause: serde_json::Error| refuse(format!("{NOT_A_REPORT}: {cause}"));
        if json["kind"] == crate::baseline::KIND {
            return Err(refuse(format!("it is a baseline, not a report; {HINT}")));
        }
        check_format(&json, "report", FORMAT).map_err(refuse)?;
        let report = Report::deserialize(&json).map_err(not_a_report)?;
        // serde takes a list for a record too.
        if !json["results"]
            .as_array()
            .is_some_and(|all| all.iter().all(Value::is_object))
        {
            return Err(not_a_report(serde::de::Error::custom(
                "it has lists in place of records",
            )));
        }
        let is_unsound = |it: &super::Partition| {
            !it.share.is_sound() || it.positions.len() != report.results.len()
        };
        if report.partition.as_ref().is_some_and(is_unsound) {
            return Err(refuse(
                "its partition does not fit its results; run that again".into(),
            ));
        }
        Ok(Self { path, report, json })
    }
}
