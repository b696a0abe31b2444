//! `nicbench replay`.
//!
//! A file may come from anyone. It chooses only among the shipped drivers, the models and the guests:
//! what is built or loaded from disk, and any card, is the user's to name.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Args};
use control::Build;

use super::plan::{self, Wishes};
use super::progress::Progress;
use super::{Setting, conduct, prepare};
use crate::Embedded;
use crate::cli::{Builds, EXIT_STATUS, Run};
use crate::drivers::{self, Driver, Source};
use crate::error::{Error, Result, Status};
use crate::report::Output;
use crate::report::text::{one_line, shell_word};
use crate::scenarios::random::{EXTENSION, Replay};
use crate::scenarios::{Recording, Scenario};
use crate::targets::lab::LabPorts;
use crate::targets::{Guests, Selection};

const MAX_FILES: usize = 1000;

/// A folder is searched this deep.
const MAX_DEPTH: usize = 8;

/// Of a file's name, so much goes into those of its result and its log.
const MAX_NAME: usize = 80;

/// Those of `run`, but a file chooses the steps, and has defaults of its own.
#[derive(Args)]
#[command(
    after_help = EXIT_STATUS,
    allow_negative_numbers = true,
    mut_arg("drivers", |arg| arg.long("driver").num_args(1).help(
        "em, ixgbe, a driver's source folder, or a devs-*.so [default: the file's, if that is shipped]"
    )),
    mut_arg("targets", |arg| arg.default_value(None).help(
        "model[:CHIP], qemu[:NIC], lab[:PORT] or vfio:ADDRESS [default: the file's, if that is a model or a guest]"
    )),
    mut_arg("build", |arg| arg.help("Which twins to run [default: the file's]")),
    mut_arg("seed", |arg| arg.help("On a model, 1 is the file's own schedule, and each later seed the next")),
    mut_arg("scenarios", only_for_run),
    mut_arg("cycles", only_for_run),
    mut_arg("thorough", only_for_run),
    mut_arg("partition", only_for_run),
)]
pub struct Options {
    /// Replay files, or folders that are searched for *.replay
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    run: Run,
}

fn only_for_run(arg: Arg) -> Arg {
    arg.hide(true).conflicts_with("files")
}

/// A file, and what it is to be run on.
struct Order {
    scenario: &'static Scenario,
    /// Among the shipped ones.
    driver: Option<usize>,
    builds: Vec<Build>,
    selections: Vec<Selection>,
}

pub fn replay(
    Options {
        files,
        run: options,
    }: &Options,
    embedded: Embedded,
) -> Result<Status> {
    Output::set_report_aside(&options.out);
    let shipped = drivers::shipped(embedded)?;
    let mut orders = Vec::new();
    for path in find_files(files)? {
        let name = unique_name(&path, &orders);
        orders.push(Order::read(path, name, options, &shipped)?);
    }
    let sources = match options.drivers.is_empty() {
        true => shipped.into_iter().map(Source::Shipped).collect(),
        false => drivers::locate(&options.drivers, embedded)?,
    };
    let guests = Guests::new(embedded.file("agent"), &options.guest)?;
    let lab = LabPorts::choose(&options.targets, options.lab.as_deref(), embedded)?;
    let mut builds = Build::ALL.to_vec();
    builds.retain(|build| orders.iter().any(|order| order.builds.contains(build)));
    let mut drivers = prepare(sources, &builds, embedded)?;
    let selections = Vec::from_iter(orders.iter().flat_map(|order| order.selections.clone()));
    plan::learn_devices(&mut drivers, &selections, &lab, embedded)?;
    let output = Output::create(&options.out)?;

    let progress = Progress::default();
    let (mut jobs, mut notes) = (Vec::new(), Vec::new());
    for order in &orders {
        let say = |line: &str| progress.say(line);
        let (targets, more) = plan::targets(
            &order.selections,
            &drivers,
            &options.demands,
            &guests,
            &lab,
            &say,
        );
        let wishes = Wishes {
            drivers: order
                .driver
                .map_or(&drivers, |index| &drivers[index..=index]),
            drivers_are_named: order.driver.is_some() || !options.drivers.is_empty(),
            builds: &order.builds,
            targets: &targets,
            selections: &order.selections,
            lab: &lab,
            scenarios: &[order.scenario],
            try_emulator_faults: options.try_emulator_faults,
        };
        let own = plan::jobs(&wishes, &guests);
        plan::check_requirements(&options.demands.require, &wishes, &own, &more)?;
        jobs.extend(own);
        notes = more;
    }
    let setting = Setting {
        options,
        embedded,
        guests: &guests,
        lab: &lab,
        output: &output,
        progress: &progress,
    };
    conduct(&jobs, &setting, notes, None)
}

impl Order {
    fn read(path: PathBuf, name: String, options: &Run, shipped: &[Driver]) -> Result<Self> {
        let replay = Replay::read(&path)?;
        let refuse = |what: &str, value: &str, why: &str, option: &str| {
            Error::Usage(one_line(&format!(
                "{}: its {what} {why}; if you mean that one, add --{option} {}",
                path.display(),
                shell_word(&control::journal::cut(value, 200))
            )))
        };
        let find_driver = |name: &String| {
            let why = "is not a shipped one, and a file alone has nothing built or loaded";
            let index = shipped.iter().position(|driver| driver.is_called(name));
            index.ok_or_else(|| refuse("driver", name, why, "driver"))
        };
        let driver = replay
            .driver
            .as_ref()
            .filter(|_| options.drivers.is_empty());
        let driver = driver.map(find_driver).transpose()?;

        let selections = match &replay.target {
            _ if !options.targets.is_empty() => options.targets.clone(),
            None => vec![Selection::Models],
            Some(name) => match name.parse::<Selection>() {
                Ok(selection) if selection.may_use_a_lab() => {
                    let why = "may be a real card, and a file alone has none touched";
                    return Err(refuse("target", name, why, "on"));
                }
                Ok(selection) => vec![selection],
                Err(why) => {
                    let (path, name) = (path.display(), control::journal::cut(name, 40));
                    return Err(Error::Usage(one_line(&format!(
                        "{path}: `target {name}`: {why}"
                    ))));
                }
            },
        };
        let builds = match (options.build, replay.build) {
            (None, Some(build)) => vec![build],
            (chosen, _) => chosen.unwrap_or(Builds::Both).each().into(),
        };
        Ok(Self {
            scenario: Scenario::replaying(name, Recording { path, replay }),
            driver,
            builds,
            selections,
        })
    }
}

/// As in "replay/stuck-ring". Its characters are safe in the name of a log.
fn unique_name(path: &Path, earlier: &[Order]) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let safe = |c: char| {
        if c.is_alphanumeric() || "-_.".contains(c) {
            c
        } else {
            '_'
        }
    };
    let stem = String::from_iter(control::journal::cut(&stem, MAX_NAME).chars().map(safe));
    let mut names = (1..).map(|number| match number {
        1 => format!("replay/{stem}"),
        _ => format!("replay/{stem}-{number}"),
    });
    let is_free = |name: &String| earlier.iter().all(|order| order.scenario.name != name);
    names.find(is_free).expect("there are few files")
}

/// Each file once, and those of a folder in the order of their names.
fn find_files(named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in named {
        let before = files.len();
        match path.is_dir() {
            true => search(path, MAX_DEPTH, &mut files)?,
            false => files.push(path.clone()),
        }
        if files.len() == before {
            return Err(Error::Usage(one_line(&format!(
                "{} holds no *.{EXTENSION} file; a failure of `nicbench run --scenario random` leaves one in its logs",
                path.display()
            ))));
        } else if files.len() > MAX_FILES {
            return Err(Error::Usage(format!(
                "there are over {MAX_FILES} replay files, which is the limit; name fewer at a time"
            )));
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// It leaves out what is hidden, and follows no link to a folder.
fn search(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    let paths = fs::read_dir(folder).and_then(|entries| {
        entries
            .map(|it| Ok(it?.path()))
            .collect::<std::io::Result<Vec<_>>>()
    });
    let mut paths = paths.map_err(|cause| {
        Error::Usage(one_line(&format!(
            "cannot read {}: {cause}",
            folder.display()
        )))
    })?;
    paths.retain(|path| {
        !path
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .starts_with(b".")
    });
    paths.sort();
    for path in paths {
        let is_a_replay = path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case(EXTENSION));
        if is_a_replay && (path.is_file() || !path.exists()) {
            files.push(path);
        } else if path.is_dir() && !path.is_symlink() {
            let Some(deeper) = depth.checked_sub(1) else {
                return Err(Error::Usage(one_line(&format!(
                    "{} is more than {MAX_DEPTH} folders deep, which is the limit; name a folder nearer to the files",
                    path.display()
                ))));
            };
            search(&path, deeper, files)?;
        }
    }
    Ok(())
}
