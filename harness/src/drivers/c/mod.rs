//! Building a folder of C, written for FreeBSD or io-sock, with our headers and shim.

mod compiler;
mod headers;
pub mod interface;
mod kit;
pub mod manifest;
mod missing;
mod units;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use control::Build;

use self::compiler::Compiler;
use self::headers::Headers;
use self::kit::Kit;
use self::manifest::Manifest;
use self::missing::Missing;
use self::units::{Outcome, Unit};
use super::kit::write;
use crate::Embedded;
use crate::error::{Error, Result, cannot};
use crate::report::text;

/// What line tables call the folders of our own headers and shim.
pub const OURS: &str = "/nicbench-shim/";

/// Where a driver's objects are kept, if its folder can be written.
const WORK: &str = "target/nicbench/c";

/// Whether a folder holds a driver in C.
pub fn is_driver(folder: &Path) -> bool {
    folder.join(manifest::FILE).exists()
        || !folder.join("Cargo.toml").exists() && !manifest::default_sources(folder).is_empty()
}

/// The folders outside its own that a driver's manifest names, as far as that can be read.
pub fn other_folders(folder: &Path) -> Vec<PathBuf> {
    let absolute = fs::canonicalize(folder).unwrap_or_default();
    let manifest = Manifest::read(&absolute, folder).ok();
    let folders = manifest.iter().flat_map(Manifest::folders);
    let others = folders.filter(|it| !it.starts_with(&absolute));
    others.map(Path::to_owned).collect()
}

/// One twin's way from sources to a module.
struct Twin {
    build: Build,
    own: Vec<Unit>,
    shim: Vec<Unit>,
    folder: PathBuf,
}

/// Brings some twins up to date, and reads them.
pub fn build(shown: &Path, builds: &[Build], embedded: Embedded) -> Result<Vec<Vec<u8>>> {
    let action = format!("build {}", shown.display());
    let folder = fs::canonicalize(shown).map_err(cannot(&action))?;
    let manifest = Manifest::read(&folder, shown)?;
    let (compiler, kit) = (Compiler::find()?, Kit::unpack(embedded)?);
    let work = claim_work_folder(&folder).map_err(cannot(&action))?;
    let shared = kit.objects(&compiler, manifest.freebsd);
    // Several runs may build one driver at once.
    let _own_lock = lock(&work)?;
    let headers = Headers::new(&manifest, &kit, &work).map_err(cannot(&action))?;
    let name = work.join("name.c");
    let text = format!("const char nb_module_name[] = \"{}\";\n", manifest.name);
    write(&name, text.as_bytes()).map_err(cannot(&action))?;

    let twin = |build: Build| {
        let (folder, shared) = (work.join(build.to_string()), shared.join(build.to_string()));
        let flags = compiler.driver_flags(build, &manifest, &kit, &headers);
        let own = |source: &PathBuf| Unit::new(source, &folder, &flags, headers.identity());
        let of_shim = |source: &PathBuf| {
            let flags = compiler.shim_flags(build, source, manifest.freebsd, &kit);
            Unit::new(source, &shared, &flags, 0)
        };
        Twin {
            build,
            own: manifest.sources.iter().chain([&name]).map(own).collect(),
            shim: kit.shim.iter().map(of_shim).collect(),
            folder,
        }
    };
    let twins = Vec::from_iter(builds.iter().copied().map(twin));
    describe_for_editors(&folder, &compiler, &twin(Build::Diag).own);

    let own = Vec::from_iter(twins.iter().flat_map(|twin| &twin.own));
    let outcomes = units::compile(&own, &manifest.name, &compiler, Some(&headers));
    let mut missing = Missing::new(&kit, headers.lacking());
    outcomes.iter().for_each(|it| missing.read(&it.messages));
    settle(&outcomes, &missing, &action)?;

    let shim = Vec::from_iter(twins.iter().flat_map(|twin| &twin.shim));
    // All drivers share these objects.
    let _shim_lock = lock(&shared)?;
    let outcomes = units::compile(&shim, "the shim", &compiler, None);
    settle(&outcomes, &missing, "build the shim")?;

    let link = |twin: &Twin| {
        let module = twin.folder.join("module.so");
        let outcome = units::link(&compiler, &twin.own, &twin.shim, &module);
        missing.read(&outcome.messages);
        settle(&[outcome], &missing, &format!("{action} ({})", twin.build))?;
        fs::read(module).map_err(cannot(&action))
    };
    twins.iter().map(link).collect()
}

/// Shows each of the compiler's messages once, unless missing names explain them better.
fn settle(outcomes: &[Outcome], missing: &Missing<'_>, action: &str) -> Result<()> {
    if let Some(list) = missing.list() {
        return Err(Error::Lab(format!("cannot {action}: {list}")));
    }
    let mut shown = BTreeSet::new();
    for outcome in outcomes.iter().filter(|it| shown.insert(&it.messages)) {
        text::print_aside(&text::plain(&outcome.messages));
    }
    match outcomes.iter().all(|it| it.is_built) {
        true => Ok(()),
        false => Err(Error::Lab(format!(
            "cannot {action}: the compiler failed, as it says above"
        ))),
    }
}

fn claim_work_folder(folder: &Path) -> std::io::Result<PathBuf> {
    let claim = |work: PathBuf| {
        write(&work.join(".gitignore"), b"*\n")?;
        File::create(work.join(LOCK)).map(|_| work)
    };
    claim(folder.join(WORK)).or_else(|_| claim(kit::cache().join("work").join(key(folder))))
}

const LOCK: &str = "lock";

fn lock(folder: &Path) -> Result<File> {
    let file = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(LOCK)));
    let file = file.map_err(cannot(format_args!("write to {}", folder.display())))?;
    // Some network file systems cannot lock.
    let _ = file.lock();
    Ok(file)
}

fn hash(identity: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    hasher.finish()
}

/// A file name that stands for something.
fn key(identity: impl Hash) -> String {
    format!("{:016x}", hash(identity))
}

/// Writes `compile_commands.json`, unless the folder is read-only or has one from another tool.
fn describe_for_editors(folder: &Path, compiler: &Compiler, units: &[Unit]) {
    let file = folder.join("compile_commands.json");
    if fs::read_to_string(&file).is_ok_and(|known| !known.contains(OURS)) {
        return;
    }
    let entry = |unit: &Unit| {
        let words = compiler.words.iter().chain(&unit.flags);
        // clangd knows none of gcc's options for the code that it makes.
        let words = words.filter(|word| !compiler.is_own_option(word));
        let source = unit.source.to_string_lossy();
        let arguments = Vec::from_iter(words.map(String::as_str).chain(["-c", &source]));
        serde_json::json!({"directory": folder.to_string_lossy(), "file": source, "arguments": arguments})
    };
    let written = units
        .iter()
        .filter(|it| !it.source.ends_with(format!("{WORK}/name.c")));
    let entries = serde_json::Value::from_iter(written.map(entry));
    if let Err(cause) = write(&file, format!("{entries:#}\n").as_bytes()) {
        tracing::debug!(%cause, "no compile_commands.json");
    }
}
