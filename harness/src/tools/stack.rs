//! `stack`, `stack-diag` and `stop`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use control::Build;
use control::port::MAX_PORTS;

use crate::checks::counted;
use crate::error::{Error, Result, Status};
use crate::live::daemon::{self, Claim};
use crate::live::home::Home;
use crate::live::protocol::{Command, Module};
use crate::live::tap::{self, Taps};
use crate::live::{Client, Live, search, tunables};
use crate::report::text;
use crate::targets::{GuestOptions, Guests, Selection, Target, Wanted};
use crate::{Embedded, drivers};

#[derive(clap::Args)]
pub struct Arguments {
    /// Load a module: pci, without which no driver attaches
    #[arg(short = 'm', value_name = "MODULE", value_parser = ["pci"])]
    modules: Vec<String>,
    /// Mount a driver: a short name, a devs-*.so or a source folder
    #[arg(short = 'd', value_name = "DRIVER[,OPTIONS]")]
    drivers: Vec<String>,
    /// prefix=NAME, config=FILE, or foreground (diag only)
    #[arg(short = 'o', value_name = "OPTION", value_delimiter = ',')]
    options: Vec<String>,
    /// model[:CHIP] or qemu[:NIC]. Without a chip, it is the one that the first driver drives
    #[arg(long = "on", value_name = "TARGET", default_value = "model")]
    target: Selection,
    /// How many NICs of that kind the stack has [default: one for each --tap, or 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_PORTS as u64))]
    ports: Option<usize>,
    /// Give Linux the TAP NAME above a port's driver, and NAME-wire at the far end of its cable
    #[arg(long = "tap", value_name = "NAME")]
    taps: Vec<tap::Name>,
    /// Decides a model's delays and schedule
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// What is in the 82599's cage, as in passive, sx, third-party or empty [default: intel]
    #[arg(long, value_name = "MODULE")]
    sfp: Option<models::ixgbe::Module>,
    #[command(flatten)]
    guest: GuestOptions,
}

#[derive(Default)]
struct Options {
    prefix: Option<String>,
    config: Vec<PathBuf>,
    foreground: bool,
}

fn parse_options(given: &[String], build: Build) -> Result<Options> {
    let mut options = Options::default();
    for option in given {
        match option.split_once('=') {
            Some(("prefix", prefix)) => options.prefix = Some(prefix.into()),
            Some(("config", file)) => options.config.push(Path::new(file).into()),
            None if option == "foreground" && build == Build::Diag => options.foreground = true,
            None if option == "foreground" => {
                return Err(Error::Usage(
                    "-o foreground is valid only with stack-diag".into(),
                ));
            }
            _ => {
                return Err(Error::Usage(format!(
                    "there is no option {option:?}; -o takes prefix=NAME, config=FILE and foreground"
                )));
            }
        }
    }
    Ok(options)
}

pub fn start(arguments: &Arguments, build: Build, embedded: Embedded) -> Result<Status> {
    let options = parse_options(&arguments.options, build)?;
    let (taps, most) = (arguments.taps.len(), arguments.ports.unwrap_or(MAX_PORTS));
    if taps > most {
        return Err(Error::Usage(format!(
            "there are {taps} of --tap, and the stack can have {}; give at most one for each",
            counted(most, "port")
        )));
    }
    let ports = arguments.ports.unwrap_or(taps.max(1));
    if !options.foreground && !daemon::is_in_background() {
        return daemon::start_in_background();
    }
    let home = options
        .prefix
        .as_deref()
        .map_or_else(Home::from_environment, Home::new)?;
    let tunables = options
        .config
        .iter()
        .map(|file| tunables::read_file(file))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let guests = Guests::new(embedded.file("agent"), &arguments.guest)?;
    let mut mounts = Vec::from_iter(
        arguments
            .modules
            .first()
            .map(|pci| (Module::Named(pci.clone(), Vec::new()), Vec::new())),
    );
    for driver in &arguments.drivers {
        let (name, options) = driver.split_once(',').unwrap_or((driver, ""));
        mounts.push((
            search::interpret(name, build, embedded)?,
            tunables::parse_options(options)?,
        ));
    }
    let first_driver = mounts
        .iter()
        .map(|(module, _)| module)
        .find(|module| !module.is_pci());
    let target = choose_target(arguments.target, first_driver, build, embedded)?;
    if arguments.sfp.is_some() && target.chip() != Some(models::Kind::I82599) {
        return Err(Error::Usage(format!(
            "--sfp needs an 82599, and {target} has no cage"
        )));
    }
    if let Some(reason) = guests.too_old_for(target) {
        return Err(Error::Lab(format!("cannot run on {target}: {reason}")));
    }

    let claim = Claim::new(&home)?;
    let taps = Taps::create(&arguments.taps)?;
    let bench = target.open(
        &guests,
        Wanted {
            ports,
            seed: arguments.seed,
            sfp: arguments.sfp.unwrap_or_default(),
            trace: None,
        },
        &|line| text::print_aside(&format!("{line}\n")),
    )?;
    let mut live = Live::start(bench, target, build, embedded, home, taps, &tunables)?;
    let mut status = Status::Passed;
    for (module, options) in mounts {
        let response = live.obey(Command::Mount(module, options));
        response.remarks.print();
        if let Err(error) = response.result {
            live.obey(Command::Stop);
            return Err(error);
        }
        if !response.remarks.findings.is_empty() {
            status = Status::Findings;
        }
    }
    if !options.foreground {
        daemon::announce_ready(status)?;
    }
    daemon::serve(claim, live)
}

/// The first of the selected targets that the driver drives, else the first of all.
fn choose_target(
    selection: Selection,
    driver: Option<&Module>,
    build: Build,
    embedded: Embedded,
) -> Result<Target> {
    let targets = selection.targets();
    let first = targets.first().ok_or_else(|| {
        Error::Usage("a live stack runs on a model or in QEMU; on a lab use `nicbench run`".into())
    })?;
    // What is wrong with the module shows when it is mounted.
    let info = driver.filter(|_| targets.len() > 1).and_then(|module| {
        let (file, elf) = search::resolve(module, build, embedded, &mut Vec::new()).ok()?;
        let twins = [(build, elf)].into();
        let info = drivers::describe(embedded, &file, &twins).ok()?;
        if !info.is_unlisted {
            return Some(info);
        }
        let ids = Vec::from_iter(
            selection
                .candidates()
                .into_iter()
                .filter_map(Target::pci_id),
        );
        drivers::describe_for(embedded, &file, &twins, &ids).ok()
    });
    let fits = |target: &&Target| {
        info.as_ref()
            .is_some_and(|info| target.pci_id().is_some_and(|id| info.devices.contains(&id)))
    };
    Ok(*selection
        .targets_for(&info)
        .iter()
        .find(fits)
        .unwrap_or(first))
}

pub fn stop() -> Result<Status> {
    let mut client = Client::connect()?;
    client.command(&Command::Stop)?;
    Ok(client.status())
}
