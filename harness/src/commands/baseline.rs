//! `nicbench baseline`, which saves one, and `nicbench diff`, which judges a stored report by one.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::allow::Allowance;
use crate::baseline::{Baseline, KIND, Terms};
use crate::checks::counted;
use crate::error::{Error, Result, Status, cannot_write};
use crate::report::text::{self, path_word, shell_words};
use crate::report::verdict::{Demands, Verdict};
use crate::report::{NOT_RUN, Outcome, Report, Stored, TestResult, read_json, replace_file};

#[derive(Args)]
pub struct Save {
    /// A run's --out folder, or its report.json
    #[arg(default_value = "nicbench-out")]
    report: PathBuf,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "nicbench-baseline.json")]
    out: PathBuf,
}

#[derive(Args)]
pub struct Diff {
    /// A baseline, a run's --out folder, or its report.json
    old: PathBuf,
    /// A run's --out folder, or its report.json
    new: PathBuf,
    /// Do not fail on regression/skip, regression/memory or regression/speed
    #[arg(long = "allow", value_name = "CHECK=REASON")]
    allowances: Vec<Allowance>,
    #[command(flatten)]
    demands: Demands,
}

pub fn save(Save { report, out }: &Save) -> Result<Status> {
    let Stored { path, report, .. } = Stored::read(report)?;
    if let Some(why) = unfit(&report) {
        let path = path.display();
        return Err(Error::Usage(format!("{path} makes no baseline: {why}")));
    }
    check_replaceable(out)?;
    let baseline = Baseline::of(report);
    replace_file(out, baseline.to_json()?.as_bytes()).map_err(cannot_write(
        format_args!("write {}", out.display()),
        "name another file with --out",
    ))?;

    let findings = baseline.results.iter().flat_map(|it| &it.findings);
    let findings = findings.map(|it| (&it.check, &it.site));
    let findings = std::collections::BTreeSet::from_iter(findings).len();
    let cut = baseline.results.iter().filter(|it| it.ended_early).count();
    let mut line = format!(
        "{} has {}, with {}",
        out.display(),
        counted(baseline.results.len(), "result"),
        counted(findings, "known finding"),
    );
    line.extend(
        (cut > 0).then(|| format!("; {cut} ended early, and the rest of those goes unjudged")),
    );
    text::print(&(text::one_line(&line) + "\n"));
    Ok(Status::Passed)
}

/// A baseline with holes would let later skips and growth through.
fn unfit(report: &Report) -> Option<&'static str> {
    let any = |is: fn(&TestResult) -> bool| report.results.iter().any(is);
    if report.partition.is_some() {
        Some("it is one partition; join them with `nicbench merge`")
    } else if !report.complete
        || any(|it| {
            it.reason
                .as_ref()
                .is_some_and(|why| why.starts_with(NOT_RUN))
        })
    {
        Some("its run was cut short; run that again, to its end")
    } else if any(|it| it.gap().is_some_and(|(kind, _)| kind == Outcome::Error)) {
        Some("some of it could not be judged; mend that, and run it again")
    } else if !any(|it| it.outcome != Outcome::Skip || !it.known.is_empty()) {
        Some("all of it was skipped")
    } else {
        None
    }
}

fn check_replaceable(out: &Path) -> Result<()> {
    let is_baseline = || read_json(out, "").is_ok_and(|(_, json)| json["kind"] == KIND);
    match out.exists() && !(out.is_file() && is_baseline()) {
        true => Err(Error::Usage(format!(
            "{} is there, and is no baseline; remove it, or name another file with --out",
            out.display()
        ))),
        false => Ok(()),
    }
}

pub fn diff(options: &Diff) -> Result<Status> {
    let baseline = Baseline::read(&options.old)?;
    let mut report = Stored::read(&options.new)?.report;
    let files = shell_words(&[&options.old, &options.new].map(|it| path_word(it)));
    let terms = Terms {
        seed: report.seed,
        allowances: &options.allowances,
        reproduce: &|_| format!("nicbench diff {files}"),
    };
    baseline.judge_all(&mut report, &terms);
    let verdict = Verdict::of(&report, &options.demands, Vec::new());
    verdict.tell(&report);
    Ok(verdict.status)
}
