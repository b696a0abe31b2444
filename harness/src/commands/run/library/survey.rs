//! Which of the suite's tests are skipped. nextest must know that before it runs them, and only
//! running a scenario tells.
//!
//! So that a listing stays quick, a test that has passed is taken to be no skip for as long as the
//! driver declares the same. If that is wrong the test fails, and is surveyed again.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

use control::stack::Request;
use serde::{Deserialize, Serialize};

use super::test_name;
use crate::bench::{Step, ask};
use crate::commands::run::progress::Progress;
use crate::commands::run::schedule::{self, Turn};
use crate::error::{Result, cannot};
use crate::job::{Job, Place, Surroundings};
use crate::report::{Outcome, Output};

/// Only the very program that wrote it takes its word, so it needs no version.
const FILE: &str = "survey.json";

#[derive(Default, Serialize, Deserialize)]
struct Survey {
    /// A hash of the program, its options, and what the driver declares.
    conditions: u32,
    /// A hash of the modules that `skips` are of.
    modules: u32,
    passed: BTreeSet<String>,
    skips: BTreeMap<String, String>,
}

impl Survey {
    fn read(output: &Output) -> Option<Self> {
        serde_json::from_slice(&fs::read(output.path(FILE)).ok()?).ok()
    }

    fn write(&self, output: &Output) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(cannot("encode the survey"))?;
        output.write(FILE, &json)
    }
}

/// The reason of each test that is skipped, by its name.
pub fn skips(
    jobs: &[Job<'_>],
    around: &Surroundings<'_>,
    progress: &Progress,
) -> Result<BTreeMap<String, String>> {
    let jobs = Vec::from_iter(jobs.iter().filter(|job| job.skip.is_none()));
    // A driver that cannot be mounted fails each test, and the tests say why.
    let Ok(conditions) = conditions(&jobs, around) else {
        return Ok(BTreeMap::new());
    };
    let mut modules = crc32fast::Hasher::new();
    let twins = jobs
        .iter()
        .take(1)
        .flat_map(|job| job.driver.twins.values());
    twins.for_each(|elf| modules.update(&elf.bytes));
    let modules = modules.finalize();

    let earlier = Survey::read(around.output).filter(|it| it.conditions == conditions);
    let mut survey = match earlier {
        Some(survey) if survey.modules == modules => return Ok(survey.skips),
        earlier => Survey {
            conditions,
            modules,
            passed: earlier.unwrap_or_default().passed,
            skips: BTreeMap::new(),
        },
    };
    let turn = |(index, &job)| Turn {
        index,
        job,
        stem: job.stem.clone(),
    };
    let mut turns = Vec::from_iter(jobs.iter().enumerate().map(turn));
    turns.retain(|turn| !survey.passed.contains(&test_name(turn.job)));
    schedule::run_all(&turns, around, progress, |finished| {
        let Some((index, finished)) = finished else {
            return;
        };
        let (name, result) = (test_name(jobs[index]), finished.result);
        match result.outcome {
            Outcome::Pass => drop(survey.passed.insert(name)),
            Outcome::Skip => drop(survey.skips.insert(name, result.reason.unwrap_or_default())),
            Outcome::Fail | Outcome::Error => {}
        }
    });
    survey.write(around.output)?;
    Ok(survey.skips)
}

/// Has the next listing survey a test that was skipped against expectation.
pub fn forget_pass(name: &str, output: &Output) {
    if Survey::read(output).is_some_and(|survey| !survey.skips.contains_key(name)) {
        // Other tests may be doing the same.
        let _ = fs::remove_file(output.path(FILE));
    }
}

fn conditions(jobs: &[&Job<'_>], around: &Surroundings<'_>) -> Step<u32> {
    let program = env::current_exe().and_then(fs::metadata);
    let program = program.and_then(|file| Ok((file.len(), file.modified()?)));
    let mut text = format!("{:?} {:?}", program.ok(), Vec::from_iter(env::args_os()));
    let mut asked = BTreeSet::new();
    for job in jobs.iter().filter(|job| asked.insert(job.subject())) {
        let mut bench = job.open(around, &Place::alone(&job.stem))?;
        let control = &mut bench.control;
        control.start(bench.rig.next_devices())?;
        for (name, value) in &around.options.settings {
            control.tell(value.request(name))?;
        }
        let interfaces = ask!(control, Request::Mount(job.driver.info.name.clone()) => Mounted)?;
        text += &format!("{interfaces:?}");
    }
    Ok(crc32fast::hash(text.as_bytes()))
}
