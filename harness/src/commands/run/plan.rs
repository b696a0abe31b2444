//! Which jobs a run has, and which of them must be skipped.

use control::Build;

use crate::cli::Run;
use crate::drivers::Driver;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::report::verdict::{Demands, FALLBACK, MISMATCH, Requirement};
use crate::report::{Partition, Share};
use crate::scenarios::Scenario;
use crate::targets::lab::LabPorts;
use crate::targets::{EmulatorFaults, Guests, Selection, Target, qemu_nics};

/// Finds out which of the devices in reach are those of drivers that have no list.
pub fn learn_devices(
    drivers: &mut [Driver],
    selections: &[Selection],
    lab: &LabPorts,
    embedded: crate::Embedded,
) -> Result<()> {
    let targets = || {
        let selected = selections.iter().flat_map(|it| it.candidates());
        selected
            .chain(lab.ports.iter().copied().map(Target::Lab))
            .collect()
    };
    (drivers.iter_mut()).try_for_each(|driver| driver.learn_devices(targets, embedded))
}

/// The targets that were selected, each once, and notes on those that `auto` had to leave out.
pub fn targets(
    selections: &[Selection],
    drivers: &[Driver],
    demands: &Demands,
    guests: &Guests,
    lab: &LabPorts,
    say: &dyn Fn(&str),
) -> (Vec<Target>, Vec<String>) {
    let wants_qemu = demands.require.contains(&Requirement::Qemu);
    let (mut chosen, mut notes) = (Vec::new(), Vec::new());
    for &selection in selections {
        let mut targets = selection.targets_for(drivers.iter().map(|driver| &driver.info));
        if selection == Selection::Auto && lab.has_file && !wants_qemu {
            targets.retain(|target| !target.needs_qemu());
        } else if selection == Selection::Auto
            && let Err(cause) = guests.kernel(say)
        {
            targets.retain(|target| !target.needs_qemu());
            notes = vec![match lab.has_file {
                true => format!("--on auto leaves QEMU out: {cause}"),
                false => format!("{FALLBACK}: {cause}"),
            }];
        }
        chosen.extend(targets);
    }
    let trouble = qemu_nics::trouble().filter(|_| guests.qemu().is_ok());
    notes.extend(trouble.map(Error::to_string));
    notes.extend(lab.notes.iter().cloned());
    let mut known = Target::all();
    for &target in &chosen {
        known.extend((!known.contains(&target)).then_some(target));
    }
    (
        known
            .into_iter()
            .filter(|target| chosen.contains(target))
            .chain(lab.ports.iter().copied().map(Target::Lab))
            .collect(),
        notes,
    )
}

pub struct Wishes<'a, 'd> {
    pub drivers: &'d [Driver],
    /// Whether the user named the drivers, or they are the default ones.
    pub drivers_are_named: bool,
    pub builds: &'a [Build],
    pub targets: &'a [Target],
    pub selections: &'a [Selection],
    pub lab: &'a LabPorts,
    pub scenarios: &'a [&'static Scenario],
    pub try_emulator_faults: bool,
}

/// Each driver meets the targets whose device it drives. Where that would leave a driver or a
/// target that was named singly with nothing at all, the mismatch shows as a skip.
pub fn jobs<'a>(wishes: &Wishes<'_, 'a>, guests: &Guests) -> Vec<Job<'a>> {
    // A port that is out of reach fails each job that it might have had.
    let fits = |driver: &Driver, target: Target| {
        target
            .pci_id()
            .is_none_or(|id| driver.info.devices.contains(&id))
    };
    let is_named = |target| match target {
        Target::Lab(port) => wishes.lab.named.contains(&port) || !wishes.drivers_are_named,
        _ => wishes.selections.contains(&Selection::One(target)),
    };
    let mut jobs: Vec<Job<'a>> = Vec::new();
    for (index, driver) in wishes.drivers.iter().enumerate() {
        let name = &driver.info.name;
        let namesakes = wishes.drivers[..index]
            .iter()
            .filter(|other| other.info.name == *name)
            .count();
        let label = if namesakes == 0 {
            name.clone()
        } else {
            format!("{name}.{}", namesakes + 1)
        };
        let driver_is_idle =
            wishes.drivers_are_named && !wishes.targets.iter().any(|&target| fits(driver, target));
        for &target in wishes.targets {
            let target_is_idle =
                is_named(target) && !wishes.drivers.iter().any(|driver| fits(driver, target));
            let foreign = target.pci_id().filter(|_| !fits(driver, target));
            let mismatch = foreign.map(|(vendor, device)| {
                let chip = match (target.chip(), target) {
                    (Some(chip), _) => chip.to_string(),
                    (None, Target::Emulated(nic)) => nic.into(),
                    (None, _) => "device".into(),
                };
                format!("{name} {MISMATCH} the {chip} ({vendor:04x}:{device:04x})")
            });
            if mismatch.is_some() && !driver_is_idle && !target_is_idle {
                continue;
            }
            let emulator_faults = match wishes.try_emulator_faults {
                true => EmulatorFaults::default(),
                false => EmulatorFaults::of(&target, guests),
            };
            for &build in wishes.builds {
                let no_twin = || {
                    (!driver.twins.contains_key(&build))
                        .then(|| format!("{} has no {build} twin beside it", driver.argument))
                };
                let skip = mismatch
                    .clone()
                    .or_else(no_twin)
                    .or_else(|| guests.too_old_for(target));
                jobs.extend(wishes.scenarios.iter().map(|&scenario| {
                    let stem = format!("{label}-{build}-{target}-{}", scenario.name)
                        .replace([':', '/'], "-");
                    Job {
                        driver,
                        build,
                        target,
                        scenario,
                        skip: skip
                            .clone()
                            .or_else(|| match target {
                                Target::Lab(port) => port.cannot_serve(scenario),
                                _ => None,
                            })
                            .or_else(|| emulator_faults.excuse(scenario.name, None)),
                        emulator_faults: emulator_faults.clone(),
                        stem,
                    }
                }));
            }
        }
    }
    // A directed scenario names a fault better, so its finding comes first in the report.
    jobs.sort_by_key(|job| job.scenario.is_random());
    jobs
}

/// Fails before anything is run unless each driver that was named, or else any, has a job on each
/// kind of target that is required.
pub fn check_requirements(
    required: &[Requirement],
    wishes: &Wishes<'_, '_>,
    jobs: &[Job<'_>],
    notes: &[String],
) -> Result<()> {
    for &requirement in required {
        let is_there = |target: &Target| requirement.is_met_by(&target.to_string());
        let there = || jobs.iter().filter(|job| is_there(&job.target));
        let runs = |driver: &Driver| {
            there().any(|job| job.skip.is_none() && std::ptr::eq(job.driver, driver))
        };
        let idle = wishes.drivers.iter().find(|driver| !runs(driver));
        let Some(idle) =
            idle.filter(|_| wishes.drivers_are_named || !wishes.drivers.iter().any(runs))
        else {
            continue;
        };
        let skip = there()
            .filter(|job| std::ptr::eq(job.driver, idle))
            .find_map(|job| job.skip.clone());
        let why = match (wishes.targets.iter().any(is_there), requirement) {
            (true, _) => {
                skip.unwrap_or_else(|| format!("{} drives none of those targets", idle.info.name))
            }
            (false, Requirement::Hardware) => {
                "no lab port is among the targets; name one with --on vfio:ADDRESS or \
                --on lab, or draft a lab file with `sudo nicbench init`"
                    .into()
            }
            (false, Requirement::Qemu) => notes
                .iter()
                .find(|note| note.starts_with("--on auto"))
                .cloned()
                .unwrap_or("no guest is among the targets; add --on qemu".into()),
        };
        return Err(Error::Lab(format!("{}: {why}", requirement.option())));
    }
    Ok(())
}

/// Keeps one partition's jobs. What is dealt out is a driver's scenario in one build, on all of its
/// targets, so that machines with different ports agree on the shares.
pub fn take_share(
    share: Share,
    options: &Run,
    wishes: &Wishes<'_, '_>,
    jobs: &mut Vec<Job<'_>>,
) -> Result<Partition> {
    let Wishes {
        drivers,
        builds,
        scenarios,
        ..
    } = *wishes;
    let cards = drivers.len() * builds.len() * scenarios.len();
    if share.count > cards {
        return Err(Error::Usage(format!(
            "--partition {share}: these drivers, builds and scenarios make at most {cards} partitions"
        )));
    }
    let card = |job: &Job<'_>| {
        let driver = drivers.iter().position(|it| std::ptr::eq(it, job.driver))?;
        let build = builds.iter().position(|&it| it == job.build)?;
        let scenario = scenarios
            .iter()
            .position(|it| it.name == job.scenario.name)?;
        Some((driver * builds.len() + build) * scenarios.len() + scenario)
    };
    let is_ours =
        |job: &Job<'_>| card(job).is_some_and(|card| card % share.count + 1 == share.index);
    let positions = (0..jobs.len()).filter(|&at| is_ours(&jobs[at])).collect();
    jobs.retain(is_ours);

    let plan = serde_json::json!([
        Vec::from_iter(drivers.iter().map(|driver| &driver.info.name)),
        builds,
        Vec::from_iter(scenarios.iter().map(|scenario| scenario.name)),
        options.cycles,
        options.settings,
        options.thorough,
    ]);
    Ok(Partition {
        share,
        plan: format!("{:08x}", crc32fast::hash(plan.to_string().as_bytes())),
        targets: wishes.targets.iter().map(Target::to_string).collect(),
        positions,
        unread: Vec::new(),
    })
}
