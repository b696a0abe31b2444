//! Running the compiler and the linker, on only what has changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, io, thread};

use serde::{Deserialize, Serialize};

use super::compiler::{self, Compiler};
use super::headers::Headers;
use super::{hash, key};
use crate::checks::counted;
use crate::report::text;

/// One source, and the object that it becomes.
pub struct Unit {
    pub source: PathBuf,
    pub flags: Vec<String>,
    object: PathBuf,
    /// Stands for whatever else decides which files it reads.
    setting: u64,
}

#[derive(Default)]
pub struct Outcome {
    pub is_built: bool,
    pub messages: String,
}

/// What a file was made from. It lies beside that file.
#[derive(Deserialize, Serialize)]
struct Stamp {
    recipe: u64,
    inputs: BTreeMap<PathBuf, Option<Version>>,
}

/// A file's inode, size and time of change. Unlike that of modification, no tool sets it back.
type Version = (u64, u64, i64, i64);

fn version(file: &Path) -> Option<Version> {
    let found = fs::metadata(file).ok()?;
    Some((found.ino(), found.size(), found.ctime(), found.ctime_nsec()))
}

impl Stamp {
    const EXTENSION: &str = "stamp";

    fn read(output: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(output.with_extension(Self::EXTENSION)).ok()?).ok()
    }

    fn is_fresh(output: &Path, recipe: u64) -> bool {
        let is_same = |(file, then): (&PathBuf, &Option<Version>)| version(file) == *then;
        let holds = |stamp: Self| stamp.recipe == recipe && stamp.inputs.iter().all(is_same);
        output.exists() && Self::read(output).is_some_and(holds)
    }

    /// Until its `finish`, the output counts as stale. Gives the file system's present time.
    fn begin(output: &Path) -> io::Result<Option<Version>> {
        let file = output.with_extension(Self::EXTENSION);
        output.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&file, "")?;
        Ok(version(&file))
    }

    fn finish(output: &Path, recipe: u64, inputs: Vec<PathBuf>, begun: Option<Version>) {
        let time = |version: Option<Version>| version.map(|it| (it.2, it.3));
        // An input that was saved meanwhile may have been read before that.
        let settled = |file: PathBuf| {
            let version = version(&file).filter(|&it| time(Some(it)) <= time(begun));
            (file, version)
        };
        let inputs = inputs.into_iter().map(settled).collect();
        // Without a stamp it is only built again.
        if let Ok(stamp) = serde_json::to_vec(&Self { recipe, inputs }) {
            let _ = fs::write(output.with_extension(Self::EXTENSION), stamp);
        }
    }
}

impl Unit {
    pub fn new(source: &Path, folder: &Path, flags: &[String], setting: u64) -> Self {
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        Self {
            source: source.into(),
            flags: flags.into(),
            // Two folders may have sources of one name.
            object: folder.join(format!("{stem}-{}.o", &key(source)[..6])),
            setting,
        }
    }

    fn recipe(&self, compiler: &Compiler) -> u64 {
        hash((compiler.identity, &self.flags, self.setting))
    }

    fn compile(&self, compiler: &Compiler, headers: Option<&Headers<'_>>) -> io::Result<Outcome> {
        let (rule, mut supplied) = (self.object.with_extension("d"), Vec::new());
        loop {
            let begun = Stamp::begin(&self.object)?;
            let mut command = compiler.command();
            command.args(&self.flags).arg("-c").arg(&self.source);
            command.args(["-MD", "-MT", "object", "-MF"]).arg(&rule);
            let outcome = run(command.arg("-o").arg(&self.object))?;
            if outcome.is_built {
                let inputs = prerequisites(&String::from_utf8_lossy(&fs::read(&rule)?));
                Stamp::finish(&self.object, self.recipe(compiler), inputs, begun);
                return Ok(outcome);
            }
            // A compiler stops at the first header that it cannot find.
            match headers
                .map(|it| it.supply(&outcome.messages))
                .transpose()?
                .flatten()
            {
                Some(header) if !supplied.contains(&header) => supplied.push(header),
                _ => return Ok(outcome),
            }
        }
    }
}

impl Outcome {
    fn nothing_to_do() -> Self {
        Self {
            is_built: true,
            messages: String::new(),
        }
    }

    fn of(attempt: io::Result<Self>) -> Self {
        attempt.unwrap_or_else(|cause| Self {
            is_built: false,
            messages: format!("{cause}\n"),
        })
    }
}

fn run(command: &mut Command) -> io::Result<Outcome> {
    tracing::debug!(?command, "running");
    let program = command.get_program().display().to_string();
    let output = command.output();
    let output = output.map_err(|cause| io::Error::other(format!("{program}: {cause}")))?;
    Ok(Outcome {
        is_built: output.status.success(),
        messages: String::from_utf8_lossy(&output.stderr).into(),
    })
}

/// The files in a rule for make.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let plain = rule.replace("\\\n", " ").replace("\\ ", "\0");
    let plain = plain.replace("\\#", "#").replace("$$", "$");
    let files = plain.split_ascii_whitespace().skip(1);
    files.map(|file| file.replace('\0', " ").into()).collect()
}

/// Compiles the stale ones, on all cores. Their outcomes are in their order.
pub fn compile(
    units: &[&Unit],
    whose: &str,
    compiler: &Compiler,
    headers: Option<&Headers<'_>>,
) -> Vec<Outcome> {
    let is_stale = |unit: &&&Unit| !Stamp::is_fresh(&unit.object, unit.recipe(compiler));
    let units = Vec::from_iter(units.iter().filter(is_stale));
    if !units.is_empty() {
        let (objects, name) = (counted(units.len(), "object"), compiler.words.join(" "));
        text::print_aside(&format!("compiling {objects} of {whose} with {name}\n"));
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done = |turn: usize| {
            Some((
                turn,
                Outcome::of(units.get(turn)?.compile(compiler, headers)),
            ))
        };
        Vec::from_iter(turns.map_while(done))
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let outcomes = thread::scope(|scope| {
        let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        let ended = workers.into_iter().map(|it| it.join());
        BTreeMap::from_iter(ended.flat_map(|it| it.expect("it does not panic")))
    });
    outcomes.into_values().collect()
}

/// The shim goes in as an archive, so a module has only the files that it needs, and a driver's
/// own source may stand in for one.
pub fn link(compiler: &Compiler, own: &[Unit], shim: &[Unit], module: &Path) -> Outcome {
    let objects = |units: &[Unit]| Vec::from_iter(units.iter().map(|it| it.object.clone()));
    let (own, shim) = (objects(own), objects(shim));
    let recipe = hash((compiler.identity, &own, &shim));
    if Stamp::is_fresh(module, recipe) {
        return Outcome::nothing_to_do();
    }
    let attempt = || {
        let (begun, archive) = (Stamp::begin(module)?, module.with_file_name("shim.a"));
        let _ = fs::remove_file(&archive);
        let mut ar = Command::new(env::var_os("AR").unwrap_or("ar".into()));
        let archived = run(ar.arg("rcsT").arg(&archive).args(&shim))?;
        if !archived.is_built {
            return Ok(archived);
        }
        let mut command = compiler.command();
        command
            .args(compiler::LINK.split(' '))
            .args(&own)
            .arg(archive);
        let outcome = run(command.args(["-lgcc", "-o"]).arg(module))?;
        if outcome.is_built {
            Stamp::finish(module, recipe, [&own[..], &shim].concat(), begun);
        }
        Ok(outcome)
    };
    Outcome::of(attempt())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_may_name_files_with_odd_letters() {
        let files = super::prerequisites("object: /my\\ nic/a.c \\\n /b\\#1$$.h\n");
        assert_eq!(
            files,
            ["/my nic/a.c", "/b#1$.h"].map(std::path::PathBuf::from)
        );
    }
}
