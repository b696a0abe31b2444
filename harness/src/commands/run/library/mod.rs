//! `nicbench cargo-test`, which the `nicbench-test` crate starts for each listing and each test.

mod survey;

use std::fmt::Write;
use std::path::Path;

use clap::Args;
use control::Build;

use super::plan::{self, Wishes};
use super::progress::Progress;
use crate::cli::{Builds, Run};
use crate::drivers::{self, Driver, Source};
use crate::error::{Error, Result, Status};
use crate::job::{Job, Place, Surroundings};
use crate::report::text::{self, Level};
use crate::report::{Finding, Outcome, Output, TestResult};
use crate::targets::Guests;
use crate::targets::lab::LabPorts;
use crate::testkit::{self, Event, Listed, Verdict};
use crate::{Embedded, debug, scenarios};

#[derive(Args)]
pub struct Options {
    /// The version of the crate's messages
    #[arg(long)]
    protocol: u32,
    #[command(flatten)]
    task: Task,
    #[command(flatten)]
    run: Run,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Task {
    /// Build the driver, and name the suite's tests
    #[arg(long)]
    list: bool,
    /// The same, and find out which of them are skipped
    #[arg(long)]
    survey: bool,
    /// Run one of those tests, on what the listing has built
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Take a scenario's steps from standard input
    #[arg(long)]
    own: bool,
}

pub fn serve(options: &Options, embedded: Embedded) -> Result<Status> {
    let Options { task, run, .. } = options;
    if options.protocol != testkit::VERSION {
        return Err(Error::Usage(format!(
            "the nicbench-test crate speaks version {}, and this nicbench version {}; \
             `nicbench build` puts its own crate in place",
            options.protocol,
            testkit::VERSION
        )));
    }
    let mut builds = run.build.unwrap_or(Builds::Both).each().to_vec();
    // Diag names a cause where standard may show only its symptom.
    builds.reverse();
    if let Some(name) = &task.test {
        builds.retain(|build| name.ends_with(&format!("::{build}")));
    }
    let scenarios = match task.own {
        true => vec![&scenarios::own::SCENARIO],
        false => scenarios::select(&run.scenarios)?,
    };
    let guests = Guests::new(embedded.file("agent"), &run.guest)?;
    let output = Output::for_logs(&run.out)?;
    let drivers = [driver(options, &builds, &output, embedded)?];
    let lab = LabPorts::choose(&run.targets, run.lab.as_deref(), embedded)?;
    let (targets, _) = plan::targets(&run.targets, &drivers, &run.demands, &guests, &lab, &|_| ());
    let wishes = Wishes {
        drivers: &drivers,
        drivers_are_named: true,
        builds: &builds,
        targets: &targets,
        selections: &run.targets,
        lab: &lab,
        scenarios: &scenarios,
        try_emulator_faults: run.try_emulator_faults,
    };
    let jobs = plan::jobs(&wishes, &guests);
    let around = Surroundings {
        options: run,
        embedded,
        guests: &guests,
        output: &output,
        must_stop: &|| false,
    };
    let event = carry_out(task, &jobs, &around);
    lab.close();
    testkit::say(&event?)?;
    Ok(Status::Passed)
}

fn carry_out(task: &Task, jobs: &[Job<'_>], around: &Surroundings<'_>) -> Result<Event> {
    if let Some(name) = &task.test {
        let job = jobs.iter().find(|job| test_name(job) == *name);
        let job = job.ok_or_else(|| Error::Usage(format!("the suite has no test {name:?}")))?;
        let verdict = judge(job, around, false);
        if let Verdict::Skipped(_) = verdict {
            survey::forget_pass(name, around.output);
        }
        return Ok(Event::Verdict(verdict));
    }
    if jobs.iter().all(|job| job.skip.is_some()) {
        let why = jobs.iter().find_map(|job| job.skip.clone());
        return Err(Error::Usage(format!(
            "there is nothing to run: {}; name a target with `Bench::on` or NICBENCH_ON",
            why.unwrap_or("there is no target".into())
        )));
    }
    if task.own {
        return Ok(Event::Verdict(run_own(jobs, around)));
    }
    let mut skips = match task.survey {
        true => survey::skips(jobs, around, &Progress::default())?,
        false => Default::default(),
    };
    let list = |job| {
        let name = test_name(job);
        let skip = skips.remove(&name).or_else(|| job.skip.clone());
        let skip = skip.as_deref().map(text::one_line);
        Listed { name, skip }
    };
    Ok(Event::Listed(jobs.iter().map(list).collect()))
}

/// A listing builds a folder and keeps its modules, so that hundreds of tests need not each ask cargo.
fn driver(
    Options { task, run, .. }: &Options,
    builds: &[Build],
    output: &Output,
    embedded: Embedded,
) -> Result<Driver> {
    let [argument] = &run.drivers[..] else {
        return Err(Error::Usage("a test has one driver".into()));
    };
    let kept = |build: Build| build.module_name("listed");
    if let (Some(_), &[build], true) = (&task.test, builds, Path::new(argument).is_dir()) {
        let file = Source::File(output.path(&kept(build)).display().to_string());
        return Ok(file.prepare(builds, embedded)?.known_as(argument));
    }
    let source = drivers::locate(&run.drivers, embedded)?.remove(0);
    let driver = source.prepare(builds, embedded)?;
    if task.list || task.survey {
        for (&build, elf) in &driver.twins {
            output.write(&kept(build), &elf.bytes)?;
        }
    }
    Ok(driver)
}

fn test_name(job: &Job<'_>) -> String {
    format!("{}::{}::{}", job.scenario.name, job.target, job.build)
}

/// Ends at the first job that does not pass.
fn run_own(jobs: &[Job<'_>], around: &Surroundings<'_>) -> Verdict {
    let mut notes = String::new();
    for job in jobs {
        match judge(job, around, true) {
            Verdict::Passed(more) => notes += &more,
            Verdict::Skipped(why) => return Verdict::Skipped(format!("on {}, {why}", job.target)),
            failed => return failed,
        }
    }
    Verdict::Passed(notes)
}

fn judge(job: &Job<'_>, around: &Surroundings<'_>, is_own: bool) -> Verdict {
    let result = match &job.skip {
        Some(reason) => job.skipped(reason).result,
        None => job.run(around, &Place::alone(&job.stem), &mut None).result,
    };
    debug::revisit(job, &result, around, debug::Streams::Aside);
    let reason = result.reason.as_deref().map(text::one_line);
    let mut shown = render(&result, around.output, is_own);
    match result.outcome {
        Outcome::Skip => Verdict::Skipped(reason.unwrap_or_default()),
        Outcome::Pass => {
            for case in &result.measured.skipped_cases {
                let (name, case, reason) = (test_name(job), &case.case, &case.reason);
                let note = format!("note: {name} skipped its case {case:?}: {reason}");
                let _ = writeln!(shown, "{}", text::one_line(&note));
            }
            Verdict::Passed(shown)
        }
        Outcome::Fail | Outcome::Error => {
            shown.extend(reason.map(|why| format!("error: with {}: {why}\n", job.subject())));
            Verdict::Failed(shown)
        }
    }
}

/// A result's findings, warnings and allowed findings, without colours.
fn render(result: &TestResult, output: &Output, is_own: bool) -> String {
    let show = |level, finding: &Finding, excuse: Option<&String>| {
        let mut finding = finding.clone();
        let notes = &mut finding.notes;
        notes.extend(excuse.map(|reason| format!("allowed: {reason}")));
        notes.push(format!("seen with {}", text::subject(result)));
        let log = result.log.iter().map(|log| output.path(log));
        notes.extend(log.map(|log| format!("log: {}", log.display())));
        notes.push(format!(
            "rule and usual fix: nicbench explain {}",
            finding.check
        ));
        notes.extend((!is_own).then(|| format!("reproduce: {}", finding.reproduce)));
        let styled = text::render_evidence(level, &finding);
        format!("{}\n", anstream::adapter::strip_str(&styled))
    };
    let errors = (result.findings.iter()).map(|it| show(Level::Error, it, None));
    let warnings = (result.warnings.iter()).map(|it| show(Level::Warning, it, None));
    let allowed = result.allowed.iter();
    let allowed = allowed.map(|it| show(Level::Allowed, &it.finding, Some(&it.reason)));
    errors.chain(warnings).chain(allowed).collect()
}
