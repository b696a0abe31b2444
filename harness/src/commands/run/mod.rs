//! `nicbench run`.

mod ledger;
pub mod library;
pub mod perf;
mod plan;
mod progress;
pub mod replay;
mod schedule;
mod stop;
pub mod watch;

use std::time::{Duration, Instant};

use control::Build;

use self::ledger::Ledger;
use self::plan::Wishes;
use self::progress::Progress;
use self::stop::Stop;
use crate::baseline::Terms;
use crate::cli::{Builds, Run};
use crate::drivers::{Driver, Source};
use crate::error::{Result, Status};
use crate::job::{Job, Surroundings};
use crate::report::verdict::Verdict;
use crate::report::{FORMAT, Output, Partition, Report, TestResult, text};
use crate::targets::Guests;
use crate::targets::lab::LabPorts;
use crate::{Embedded, allow, debug, drivers, scenarios};

/// The report is rewritten at most this often while results come in.
const PUBLISH_EVERY: Duration = Duration::from_secs(1);

/// The same for its other forms, which take longer to make.
const RENDER_EVERY: Duration = Duration::from_secs(10);

pub fn run(options: &Run, embedded: Embedded) -> Result<Status> {
    Output::set_report_aside(&options.out);
    let builds = options.build.unwrap_or(Builds::Both).each();
    // All that is quick to check comes before anything is built or booted.
    let scenarios = match options.perf {
        Some(_) => scenarios::select_perf(&options.scenarios)?,
        None => scenarios::select(&options.scenarios)?,
    };
    let sources = drivers::locate(&options.drivers, embedded)?;
    let guests = Guests::new(embedded.file("agent"), &options.guest)?;
    let lab = LabPorts::choose(&options.targets, options.lab.as_deref(), embedded)?;
    let mut drivers = prepare(sources, builds, embedded)?;
    plan::learn_devices(&mut drivers, &options.targets, &lab, embedded)?;
    let output = Output::create(&options.out)?;

    let progress = Progress::default();

    let say = |line: &str| progress.say(line);
    let (targets, notes) = plan::targets(
        &options.targets,
        &drivers,
        &options.demands,
        &guests,
        &lab,
        &say,
    );
    let wishes = Wishes {
        drivers: &drivers,
        drivers_are_named: !options.drivers.is_empty(),
        builds,
        targets: &targets,
        selections: &options.targets,
        lab: &lab,
        scenarios: &scenarios,
        try_emulator_faults: options.try_emulator_faults,
    };
    let mut jobs = plan::jobs(&wishes, &guests);
    plan::check_requirements(&options.demands.require, &wishes, &jobs, &notes)?;
    let partition = options
        .partition
        .map(|share| plan::take_share(share, options, &wishes, &mut jobs));
    let setting = Setting {
        options,
        embedded,
        guests: &guests,
        lab: &lab,
        output: &output,
        progress: &progress,
    };
    conduct(&jobs, &setting, notes, partition.transpose()?)
}

fn prepare(sources: Vec<Source>, builds: &[Build], embedded: Embedded) -> Result<Vec<Driver>> {
    let drivers = sources.into_iter().map(|it| it.prepare(builds, embedded));
    drivers.collect()
}

/// What a command has set up for its jobs.
#[derive(Clone, Copy)]
struct Setting<'a> {
    options: &'a Run,
    embedded: Embedded,
    guests: &'a Guests,
    lab: &'a LabPorts,
    output: &'a Output,
    progress: &'a Progress,
}

/// Runs the jobs, writes the report, and gives the verdict.
fn conduct(
    jobs: &[Job<'_>],
    setting: &Setting<'_>,
    notes: Vec<String>,
    partition: Option<Partition>,
) -> Result<Status> {
    let Setting {
        options,
        embedded,
        guests,
        lab,
        output,
        progress,
    } = *setting;
    let mut report = Report {
        format: FORMAT,
        seed: options.seed,
        complete: false,
        partition,
        notes,
        targets: (options.targets.iter().flat_map(|it| it.targets()))
            .map(|it| it.to_string())
            .collect(),
        baseline: options.baseline.as_ref().map(|it| it.name.clone()),
        results: Vec::new(),
    };

    let stop = Stop::new(options.duration)?.or_when(&options.rerun.is_outdated);
    let around = Surroundings {
        options,
        embedded,
        guests,
        output,
        must_stop: &|| stop.is_due(),
    };
    let ledger = run_rounds(jobs, &around, progress, &report);
    if options.debug.is_some() {
        debug::revisit_first(jobs, &ledger.results(""), &around);
    }

    report.notes.extend(lab.close());
    report.complete = !stop.was_interrupted();
    report.results = ledger.results(match (report.complete, stop.is_due()) {
        (false, _) => "not run, because the run was interrupted",
        (true, true) => "not run, because --duration was up",
        (true, false) => "not run, because of --fail-fast",
    });
    compare(&mut report, jobs, options);
    if options.partition.is_none() {
        report
            .notes
            .extend(allow::unused(&options.allowances, &report.results));
    }
    let mut unread = ledger.unread_settings(options);
    if let Some(partition) = &mut report.partition {
        // Another share may read them, so the merge decides.
        partition.unread = std::mem::take(&mut unread);
    }
    progress.say("");
    let written = output.write_report(&report);
    let verdict = Verdict::of(&report, &options.demands, Vec::new());
    match (verdict.unless_misspelt(unread.first())).announce(&report, output, written)? {
        Status::CouldNotJudge | Status::Passed if ledger.had_usage_error() => Ok(Status::Usage),
        status => Ok(status),
    }
}

/// Each job has judged its own rounds by the baseline. This judges their sum, and what never ran.
fn compare(report: &mut Report, jobs: &[Job<'_>], options: &Run) {
    let Some(baseline) = &options.baseline else {
        return;
    };
    let reproduce = |result: &TestResult| match jobs.iter().find(|job| job.gave(result)) {
        Some(job) => job.reproduce_regression(options, baseline),
        None => {
            let files = [baseline.name.clone(), text::path_word(&options.out)];
            format!("nicbench diff {}", text::shell_words(&files))
        }
    };
    let terms = Terms {
        seed: options.seed,
        allowances: &options.allowances,
        reproduce: &reproduce,
    };
    baseline.judge_all(report, &terms);
}

/// Runs the jobs once or, in a soak, round after round. Results go into a copy of `blank` as they come.
fn run_rounds<'j>(
    jobs: &'j [Job<'j>],
    around: &Surroundings<'_>,
    progress: &Progress,
    blank: &Report,
) -> Ledger<'j> {
    let (mut ledger, mut published, mut is_stale) = (Ledger::new(jobs), Instant::now(), true);
    let (mut options, mut rendered) = (around.options.clone(), published);
    for round in 1.. {
        let turns = ledger.turns();
        if turns.is_empty() {
            break;
        }
        progress.start_round(round, turns.len());
        let around = Surroundings {
            options: &options,
            ..*around
        };
        schedule::run_all(&turns, &around, progress, |finished| {
            if let Some((index, finished)) = finished {
                progress.count(&finished.result, ledger.is_news(index, &finished.result));
                options.rerun.tell_if_mended(&finished.result, progress);
                ledger.record(index, finished);
                is_stale = true;
            }
            if is_stale && published.elapsed() >= PUBLISH_EVERY {
                let results = ledger.results("not run yet");
                // Any trouble with the file shows when the last one is written.
                let report = Report {
                    results,
                    ..blank.clone()
                };
                let _ = around.output.write_report(&report);
                if rendered.elapsed() >= RENDER_EVERY {
                    let verdict = Verdict::of(&report, &options.demands, Vec::new());
                    let _ = around.output.write_views(&report, &verdict);
                    rendered = Instant::now();
                }
                (published, is_stale) = (Instant::now(), false);
            }
        });
        let fails_fast = options.fail_fast && ledger.failures() > 0;
        let is_last = options
            .rounds
            .map_or(options.duration.is_none(), |rounds| round == rounds);
        if is_last || (around.must_stop)() || fails_fast {
            break;
        }
        progress.end_round(|| text::round_line(round, options.seed, ledger.failures()));
        options.seed = options.seed.wrapping_add(1);
    }
    progress.clear();
    ledger
}
