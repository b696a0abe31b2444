//! `nicbench perf`: a run of the scenarios that measure.

use clap::{Arg, Args};

use crate::Embedded;
use crate::cli::{Builds, DEFAULT_CYCLES, EXIT_STATUS, Run};
use crate::error::{Error, Result, Status};
use crate::scenarios::perf::Plan;

/// What to measure, and those of `run`.
#[derive(Args)]
#[command(
    after_help = EXIT_STATUS,
    allow_negative_numbers = true,
    mut_arg("build", |arg| arg.help("Which twins to measure [default: standard]")),
    mut_arg("scenarios", |arg| arg.value_delimiter(',').help("tx, rx, forward or latency [default: all]")),
    mut_arg("jobs", |arg| arg.help("How many to measure at once, which disturbs them [default: 1]")),
    mut_arg("rounds", |arg| arg.help("Measure so many times, and keep the best of each figure")),
    mut_arg("duration", |arg| arg.help("The same, for this long")),
    mut_arg("cycles", only_for_run),
    mut_arg("thorough", only_for_run),
    mut_arg("partition", only_for_run),
    mut_arg("watch", only_for_run),
)]
pub struct Options {
    #[command(flatten)]
    plan: Plan,
    #[command(flatten)]
    run: Run,
}

/// Clap cannot take an option out of a flattened group.
fn only_for_run(arg: Arg) -> Arg {
    arg.hide(true)
}

pub fn perf(Options { plan, run }: &Options, embedded: Embedded) -> Result<Status> {
    if run.thorough || run.partition.is_some() || run.watch || run.cycles != DEFAULT_CYCLES {
        return Err(Error::Usage(
            "--cycles, --thorough, --partition and --watch are for `nicbench run`".into(),
        ));
    }
    let options = Run {
        perf: Some(plan.clone().checked()?),
        build: run.build.or(Some(Builds::Standard)),
        jobs: run.jobs.or(Some(1)),
        ..run.clone()
    };
    super::run(&options, embedded)
}
