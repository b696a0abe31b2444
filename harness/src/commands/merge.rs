//! `nicbench merge`: one report from those of a run's partitions, or of several machines.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use clap::Args;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result, Status, cannot};
use crate::report::verdict::{Demands, Verdict};
use crate::report::{Output, Report, Stored, TestResult, check_count};

#[derive(Args)]
pub struct Options {
    /// A run's --out folder, or its report.json
    #[arg(value_name = "REPORT", required = true)]
    pub reports: Vec<PathBuf>,
    /// The folder for the merged report.json, report.html, junit.xml and the logs
    #[arg(long, value_name = "DIR", default_value = "nicbench-out")]
    pub out: PathBuf,
    #[command(flatten)]
    pub demands: Demands,
}

pub fn merge(options: &Options) -> Result<Status> {
    check_that_none_is_replaced(options)?;
    Output::set_report_aside(&options.out);
    let mut parts = options
        .reports
        .iter()
        .map(|path| Stored::read(path))
        .collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|part| part.report.partition.as_ref().map(|it| it.share.index));
    check_count(parts.iter().map(|part| part.report.results.len()).sum())
        .map_err(|why| Error::Usage(format!("cannot make one report: {why}")))?;
    check_that_they_fit(&parts)?;
    let missing = missing_partitions(&parts);

    let output = Output::create(&options.out)?;
    let mut files = Files {
        output: &output,
        names: BTreeSet::new(),
        lost: 0,
    };
    let mut results = Vec::new();
    for (number, part) in (1..).zip(&parts) {
        let positions = part.report.partition.as_ref().map(|it| &it.positions);
        for index in 0..part.report.results.len() {
            let mut result = part.json["results"][index].clone();
            files.bring_along(&mut result, &part.path, number)?;
            results.push((positions.map(|all| all[index]), result));
        }
    }
    results.sort_by_key(|(position, _)| *position);

    let mut notes = Vec::from_iter(parts.iter().flat_map(|part| part.report.notes.clone()));
    notes.extend(
        missing
            .iter()
            .map(|share| format!("partition {share} is missing")),
    );
    notes.extend(unlike_targets(&parts));
    notes.extend((files.lost > 0).then(|| {
        format!(
            "{} logs and captures were not beside their reports",
            files.lost
        )
    }));
    let mut seen = BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));

    let mut json = parts[0].json.clone();
    json["complete"] = (missing.is_empty() && parts.iter().all(|part| part.report.complete)).into();
    json["partition"] = Value::Null;
    json["notes"] = notes.into();
    json["results"] = results.into_iter().map(|(_, result)| result).collect();
    let mut targets = parts[0].report.targets.clone();
    targets.retain(|it| parts.iter().all(|part| part.report.targets.contains(it)));
    json["targets"] = targets.into();
    let report = Report::deserialize(&json).map_err(cannot("merge the reports"))?;
    let unread = || {
        parts
            .iter()
            .flat_map(|part| &part.report.partition)
            .map(|it| &it.unread)
    };
    let everywhere = |name: &&String| unread().all(|names| names.contains(name));
    Verdict::of(
        &report,
        &options.demands,
        shortfalls(&parts, &options.demands),
    )
    .unless_misspelt(unread().flatten().find(everywhere))
    .announce(&report, &output, output.write_report(&json))
}

fn check_that_none_is_replaced(options: &Options) -> Result<()> {
    let Ok(out) = fs::canonicalize(&options.out) else {
        return Ok(());
    };
    let is_in_out = |named: &&PathBuf| {
        fs::canonicalize(named)
            .is_ok_and(|it| it == out || it.is_file() && it.parent() == Some(&out))
    };
    match options.reports.iter().find(is_in_out) {
        Some(named) => Err(Error::Usage(format!(
            "{} would be overwritten; name another folder with --out",
            named.display()
        ))),
        None => Ok(()),
    }
}

fn check_that_they_fit(parts: &[Stored]) -> Result<()> {
    let plan = |part: &Stored| {
        part.report
            .partition
            .as_ref()
            .map(|it| (it.share.count, it.plan.clone()))
    };
    let subject = |it: &TestResult| {
        let machine = it.setup.get("machine").map(Value::to_string);
        (
            format!(
                "{} {} on {}, {}",
                it.driver, it.build, it.target, it.scenario
            ),
            machine,
        )
    };
    for (index, part) in parts.iter().enumerate() {
        let (report, name) = (&part.report, part.path.display());
        let subjects = BTreeSet::from_iter(report.results.iter().map(subject));
        for earlier in &parts[..index] {
            let shares = earlier
                .report
                .partition
                .as_ref()
                .zip(report.partition.as_ref());
            let mut twice = earlier
                .report
                .results
                .iter()
                .map(subject)
                .filter(|it| subjects.contains(it));
            let why = if earlier.report.seed != report.seed {
                format!(
                    "have the seeds {} and {}; give every run the same --seed",
                    earlier.report.seed, report.seed
                )
            } else if plan(earlier) != plan(part) {
                "are not partitions of one run; give every run the same N, drivers, --build, --scenario, \
                 --cycles and --set, and the same release of nicbench".into()
            } else if let Some((one, _)) = shares.filter(|(one, other)| one.share == other.share) {
                format!("are both partition {}; name only one", one.share)
            } else if let Some((subject, _)) = shares.is_none().then(|| twice.next()).flatten() {
                format!("both have {subject}; name only one")
            } else {
                continue;
            };
            return Err(Error::Usage(format!(
                "{} and {name} {why}",
                earlier.path.display()
            )));
        }
    }
    Ok(())
}

/// One partition's targets do not stand in for those that another lacked.
fn shortfalls(parts: &[Stored], demands: &Demands) -> Vec<String> {
    let mut reasons = Vec::new();
    for partition in parts.iter().flat_map(|part| &part.report.partition) {
        let unmet = demands
            .require
            .iter()
            .filter(|it| !partition.targets.iter().any(|target| it.is_met_by(target)));
        reasons.extend(unmet.map(|it| {
            format!(
                "{}: partition {} had no such target",
                it.option(),
                partition.share
            )
        }));
    }
    let unlike = unlike_targets(parts).filter(|_| demands.deny_skips);
    reasons.extend(unlike.map(|why| format!("--deny-skips: {why}")));
    reasons
}

/// Each as in "2/4".
fn missing_partitions(parts: &[Stored]) -> Vec<String> {
    let shares = Vec::from_iter(
        parts
            .iter()
            .filter_map(|part| Some(part.report.partition.as_ref()?.share)),
    );
    let count = shares.first().map_or(0, |share| share.count);
    let missing = (1..=count).filter(|&index| shares.iter().all(|share| share.index != index));
    missing.map(|index| format!("{index}/{count}")).collect()
}

fn unlike_targets(parts: &[Stored]) -> Option<String> {
    let partitions = Vec::from_iter(parts.iter().flat_map(|part| &part.report.partition));
    let are_unlike = partitions
        .iter()
        .any(|it| it.targets != partitions[0].targets);
    let each = partitions
        .iter()
        .map(|it| format!("{} had {}", it.share, it.targets.join(", ")));
    are_unlike.then(|| {
        format!(
            "not every scenario met every target: partition {}",
            Vec::from_iter(each).join("; ")
        )
    })
}

/// The logs and captures of the merged report.
struct Files<'o> {
    output: &'o Output,
    names: BTreeSet<String>,
    lost: usize,
}

impl Files<'_> {
    /// Copies a result's files from beside its report. A name that is taken gets the report's number.
    fn bring_along(&mut self, result: &mut Value, report: &Path, number: usize) -> Result<()> {
        for name in files_of(result) {
            let mut new = name.clone();
            while !self.names.insert(new.clone()) {
                new = new.replacen("logs/", &format!("logs/{number}-"), 1);
            }
            let source = report.with_file_name(&name);
            // A link in a folder from elsewhere must not pull this machine's files in.
            let logs = report.with_file_name("logs");
            let is_plain = source.is_file() && !source.is_symlink() && !logs.is_symlink();
            match is_plain.then(|| fs::read(&source).ok()).flatten() {
                Some(contents) => self.output.write(&new, &contents)?,
                None => self.lost += 1,
            }
            if new != name {
                rename(result, &name, &new);
            }
        }
        Ok(())
    }
}

/// The files in `logs/` that a result names, in its keys or at the end of a note.
fn files_of(result: &Value) -> BTreeSet<String> {
    let lists = ["findings", "known"].map(|key| result[key].as_array());
    let notes = (lists.into_iter().flatten().flatten())
        .flat_map(|finding| finding["notes"].as_array())
        .flatten();
    let texts = [&result["log"], &result["capture"]]
        .into_iter()
        .chain(notes);
    let is_a_log = |word: &&str| {
        let parts = Vec::from_iter(Path::new(word).components());
        word.starts_with("logs/") && matches!(parts[..], [_, Component::Normal(_)])
    };
    let last_words = texts.filter_map(|text| text.as_str()?.rsplit(' ').next());
    last_words.filter(is_a_log).map(String::from).collect()
}

fn rename(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => {
            if let Some(start) = text.strip_suffix(old) {
                *text = format!("{start}{new}");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, old, new)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| rename(field, old, new)),
        _ => {}
    }
}
