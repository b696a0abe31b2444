//! Reading a report back.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{FORMAT, REPORT, Report};
use crate::error::{Error, Result};

/// A report of a thousand results has about a megabyte.
const MAX_BYTES: u64 = 256 << 20;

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
    let mut bytes = Vec::new();
    File::open(&path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| refuse(format!("{cause}; {hint}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(format!(
            "it is over the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let json = serde_json::from_slice(text).map_err(|cause| {
        refuse(format!(
            "{NOT_A_REPORT}, nor any whole JSON ({cause}); {hint}"
        ))
    })?;
    Ok((path, json))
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
