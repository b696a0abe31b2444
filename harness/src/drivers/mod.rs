//! From what the user named to modules that a stack will load.

pub mod c;
mod cargo;
mod elf;
pub mod kit;
pub mod manifest;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use control::Build;
use control::agent::Death;
use control::evidence::Blame;
use control::stack::{ModuleInfo, Refusal, Request};
pub use elf::{loadable_part, read_module};

use crate::Embedded;
use crate::bench::{Control, Halt, ask};
use crate::checks::death;
use crate::error::{Error, Result};
use crate::symbols::Elf;
use crate::targets::Target;

/// A driver, in the builds that could be had.
pub struct Driver {
    /// What the user called it.
    pub argument: String,
    pub is_shipped: bool,
    pub info: ModuleInfo,
    pub twins: BTreeMap<Build, Elf>,
    /// The twins' paths, if it was named by one.
    files: BTreeMap<Build, PathBuf>,
}

impl Driver {
    /// Whether a name is its own, or that of its interfaces.
    pub fn is_called(&self, name: &str) -> bool {
        [&self.info.name, &self.info.short_name]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Asks a driver that has no list of devices about those of some targets.
    pub fn learn_devices(
        &mut self,
        targets: impl FnOnce() -> Vec<Target>,
        embedded: Embedded,
    ) -> Result<()> {
        if self.info.is_unlisted {
            let ids = Vec::from_iter(targets().into_iter().filter_map(Target::pci_id));
            self.info = describe_for(embedded, &self.argument, &self.twins, &ids)?;
        }
        Ok(())
    }

    /// Has reports name it by the folder that its modules were built from.
    pub fn known_as(mut self, folder: &str) -> Self {
        self.argument = folder.into();
        self.files.clear();
        self
    }

    /// What to call it on a command line that asks for one build only.
    pub fn named_for(&self, build: Build) -> String {
        let name = self
            .files
            .get(&build)
            .map_or(self.argument.clone(), |file| file.display().to_string());
        if name.starts_with('-') {
            format!("./{name}")
        } else {
            name
        }
    }
}

/// Where a driver comes from. Finding that out is quick, and building it may not be.
pub enum Source {
    Shipped(Driver),
    Folder(String),
    File(String),
}

/// The drivers that the binary carries.
pub fn shipped(embedded: Embedded) -> Result<Vec<Driver>> {
    let names = embedded
        .files
        .iter()
        .filter_map(|(file, _)| file.strip_prefix("devs-")?.strip_suffix("-diag.so"));
    let driver = |name: &str| {
        let twins =
            BTreeMap::from(Build::ALL.map(|build| (build, embedded.elf(&build.module_name(name)))));
        let info = describe(embedded, name, &twins)?;
        Ok(Driver {
            argument: name.into(),
            is_shipped: true,
            info,
            twins,
            files: BTreeMap::new(),
        })
    };
    names.map(driver).collect()
}

/// Looks the arguments up. None means every shipped driver.
pub fn locate(arguments: &[String], embedded: Embedded) -> Result<Vec<Source>> {
    let mut unused = shipped(embedded)?;
    if arguments.is_empty() {
        return Ok(unused.into_iter().map(Source::Shipped).collect());
    }
    let names = Vec::from_iter(unused.iter().map(|driver| driver.info.name.as_str())).join(", ");
    let mut sources = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let path = Path::new(argument);
        let is_chosen = |source: &Source| matches!(source, Source::Shipped(driver) if driver.is_called(argument));
        if arguments[..index].contains(argument) || sources.iter().any(is_chosen) {
            continue;
        } else if let Some(found) = unused.iter().position(|driver| driver.is_called(argument)) {
            sources.push(Source::Shipped(unused.remove(found)));
        } else if path.is_dir() {
            sources.push(Source::folder(argument)?);
        } else if path.exists() {
            sources.push(Source::File(argument.clone()));
        } else {
            return Err(Error::Usage(format!(
                "there is no driver, folder or file {argument:?}; name one of {names}, a driver's source folder, or a devs-*.so"
            )));
        }
    }
    Ok(sources)
}

impl Source {
    pub fn folder(folder: &str) -> Result<Self> {
        let path = Path::new(folder);
        if !path.join("Cargo.toml").is_file() && !c::is_driver(path) {
            return Err(Error::Usage(format!(
                "{folder} is not a driver's source folder: it has no Cargo.toml, no .c file and no {}",
                c::manifest::FILE
            )));
        }
        Ok(Self::Folder(folder.into()))
    }

    /// Builds or reads the modules, and has a stack confirm that it can load them.
    pub fn prepare(self, builds: &[Build], embedded: Embedded) -> Result<Driver> {
        let mut files = BTreeMap::new();
        let (argument, twins) = match self {
            Self::Shipped(driver) => return Ok(driver),
            Self::Folder(folder) => {
                let path = Path::new(&folder);
                let modules = match c::is_driver(path) {
                    true => c::build(path, builds, embedded)?,
                    false => cargo::build(path, builds, embedded)?,
                };
                let twins = builds
                    .iter()
                    .copied()
                    .zip(modules.into_iter().map(users_elf));
                (folder, twins.collect())
            }
            Self::File(file) => {
                files = find_twins(Path::new(&file), builds)?;
                let twin = |(&build, path): (&Build, &PathBuf)| Ok((build, read_file(path)?));
                let twins = files.iter().map(twin).collect::<Result<_>>()?;
                (file, twins)
            }
        };
        let info = describe(embedded, &argument, &twins)?;
        Ok(Driver {
            argument,
            is_shipped: false,
            info,
            twins,
            files,
        })
    }
}

/// Reads a module, and refuses a file that is plainly none.
pub fn read_file(path: &Path) -> Result<Elf> {
    Ok(users_elf(elf::read_module(path)?.1))
}

/// A module of the user's, whose lines are shown relative to the working folder.
fn users_elf(bytes: Vec<u8>) -> Elf {
    Elf {
        bytes: bytes.into(),
        source_base: std::env::current_dir().unwrap_or_default(),
    }
}

/// A named file is used for the one build that was asked for. For both, its twin is sought beside it.
pub fn find_twins(file: &Path, builds: &[Build]) -> Result<BTreeMap<Build, PathBuf>> {
    let (own, _) = elf::read_module(file)?;
    if let [only] = builds {
        return Ok([(*only, file.into())].into());
    }
    let mut twins = BTreeMap::from([(own, file.into())]);
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let (other, name) = match own {
        Build::Standard => (Build::Diag, Some(format!("{stem}-diag.so"))),
        Build::Diag => (
            Build::Standard,
            stem.strip_suffix("-diag").map(|stem| format!("{stem}.so")),
        ),
    };
    if let Some(twin) = name
        .map(|name| file.with_file_name(name))
        .filter(|twin| twin.exists())
    {
        twins.insert(other, twin);
    }
    Ok(twins)
}

/// Loads each twin into a stack of its build that has no device.
pub fn describe(
    embedded: Embedded,
    argument: &str,
    twins: &BTreeMap<Build, Elf>,
) -> Result<ModuleInfo> {
    describe_for(embedded, argument, twins, &[])
}

/// As [`describe`]. A driver that has no list of devices is asked about `ids`.
pub fn describe_for(
    embedded: Embedded,
    argument: &str,
    twins: &BTreeMap<Build, Elf>,
    ids: &[(u16, u16)],
) -> Result<ModuleInfo> {
    let stem = Path::new(argument)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let load = |(build, elf): (&Build, &Elf)| {
        let (mut control, file) = (Control::local(), format!("{stem}.so"));
        control.choose_stack(embedded, *build)?;
        control.install(&file, elf)?;
        control.start(Vec::new())?;
        let loaded = ask!(control, Request::Load(file.clone()) => Module);
        let probed = loaded.and_then(|info| match info.is_unlisted {
            true => ask!(control, Request::Probe(file, ids.into()) => Module),
            false => Ok(info),
        });
        probed.map_err(|halt| match halt {
            Halt::Died(death) => fatal_load(argument, death, &control).into(),
            other => other,
        })
    };
    let infos = twins
        .iter()
        .map(load)
        .collect::<std::result::Result<Vec<_>, _>>()
        .map_err(|halt| match halt {
            Halt::Refused(refusal @ Refusal::WrongBuild { module, .. }) => Error::Usage(format!(
                "{argument}: {refusal}; use --build {module}, or name its twin"
            )),
            Halt::Refused(refusal) => Error::Usage(format!("{argument}: {refusal}")),
            other => other.into_error(),
        })?;
    match &infos[..] {
        [standard, diag] if standard.name != diag.name => Err(Error::Usage(format!(
            "{argument}: its twins are different drivers, {} and {}",
            standard.name, diag.name
        ))),
        _ => Ok(infos
            .into_iter()
            .next()
            .expect("there is at least one build")),
    }
}

/// A module's own code runs as it is loaded, and may be at fault.
fn fatal_load(argument: &str, death: Death, control: &Control) -> Error {
    let cause = death::explain(death, "the load", |_| false);
    let mut sites = cause
        .places
        .iter()
        .filter_map(|(_, it)| control.symbols.describe(it));
    let (start, message) = (
        format!("{argument} kills the stack that loads it"),
        &cause.message,
    );
    match (cause.blame, sites.next()) {
        (Blame::Driver, Some(site)) => {
            Error::Driver(format!("{start}: {} at {site}: {message}", cause.check))
        }
        _ if cause.check == "bench/lab" => Error::Lab(format!("{argument}: {message}")),
        _ => Error::Usage(format!("{start}: {message}")),
    }
}
