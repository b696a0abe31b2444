//! The kit: the crates that a driver builds against, which the binary unpacks into `.nicbench`.
//!
//! A driver names them by a relative path, so its manifest is the same on every machine, and it is
//! always built against the kpi of the stack that will load it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::manifest;
use crate::Embedded;
use crate::error::{Error, Result, cannot};
use crate::report::replace_file;

pub const FOLDER: &str = ".nicbench";

/// The kit's crates. `build.rs` must carry each.
const KIT: [&str; 4] = ["abi", "chips/regs", "kpi", "testkit"];

/// Marks a folder as ours to replace, and keeps it out of git.
const MARK: &str = ".gitignore";
const MARK_TEXT: &str = "# nicbench writes this folder, and undoes any change to it.\n*\n";

/// The names of the files that were unpacked.
const LIST: &str = "files.txt";

/// Brings up to date each kit that the crate in an absolute folder names.
pub fn supply(folder: &Path, embedded: Embedded) -> Result<()> {
    let dependencies = manifest::path_dependencies(folder);
    let kits = dependencies.iter().filter_map(|it| containing(it));
    let kits = BTreeSet::from_iter(kits);
    kits.iter().try_for_each(|kit| unpack(kit, embedded))?;

    // So a first build gets the versions that nicbench was tested with. cargo drops the others.
    let lock = manifest::workspace(folder).join("Cargo.lock");
    if !kits.is_empty() && !lock.exists() {
        write(&lock, carried("Cargo.lock", embedded))
            .map_err(cannot(format_args!("write {}", lock.display())))?;
    }
    Ok(())
}

/// The kit that a path leads into.
pub fn containing(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.ends_with(FOLDER))
}

/// Writes only the files that differ, so that cargo has nothing to rebuild.
pub fn unpack(kit: &Path, embedded: Embedded) -> Result<()> {
    let failed = || cannot::<io::Error>(format!("write the kpi to {}", kit.display()));
    // Several runs may build one driver at once.
    let lock = File::open(kit.parent().unwrap_or(kit)).map_err(failed())?;
    // Some network file systems cannot lock a folder.
    let _ = lock.lock();

    let is_in_use = fs::read_dir(kit).is_ok_and(|mut entries| entries.next().is_some());
    if is_in_use && !holds(&kit.join(MARK), MARK_TEXT.as_bytes()) {
        return Err(Error::Usage(format!(
            "{} is not a folder that nicbench wrote; move it away",
            kit.display()
        )));
    }
    let files = files(embedded);
    let list = String::from_iter(files.iter().map(|(name, _)| format!("{name}\n")));
    let update = || {
        // Another release's files could clash with these.
        if is_in_use && !holds(&kit.join(LIST), list.as_bytes()) {
            fs::remove_dir_all(kit)?;
        }
        write(&kit.join(MARK), MARK_TEXT.as_bytes())?;
        write(&kit.join(LIST), list.as_bytes())?;
        let mut files = files.iter();
        files.try_for_each(|(name, contents)| write(&kit.join(name), contents))
    };
    update().map_err(failed())
}

fn files(embedded: Embedded) -> Vec<(&'static str, Cow<'static, [u8]>)> {
    let is_in_kit = |path: &str| KIT.iter().any(|it| Path::new(path).starts_with(it));
    let sources = embedded.sources.iter().filter(|(path, _)| is_in_kit(path));
    let mut files = Vec::from_iter(sources.map(|&(path, contents)| (path, contents.into())));
    let ours = String::from_utf8_lossy(carried("Cargo.toml", embedded));
    files.push(("Cargo.toml", workspace_manifest(&ours).into_bytes().into()));
    files
}

/// The `[workspace.*]` tables of our own manifest, from which the kit's crates inherit.
fn workspace_manifest(ours: &str) -> String {
    let mut manifest = format!("[workspace]\nresolver = \"3\"\nmembers = {KIT:?}\n\n");
    let mut is_inherited = false;
    for line in ours.split_inclusive('\n') {
        if line.starts_with('[') {
            is_inherited = line.starts_with("[workspace.");
        }
        manifest.extend(is_inherited.then_some(line));
    }
    manifest
}

fn carried(path: &str, embedded: Embedded) -> &'static [u8] {
    embedded.source(path).expect("build.rs carries it")
}

pub fn holds(file: &Path, contents: &[u8]) -> bool {
    fs::read(file).is_ok_and(|held| held == contents)
}

/// Writes a file with its folders, unless it holds this already. A full disk leaves no part of one.
pub fn write(file: &Path, contents: &[u8]) -> io::Result<()> {
    if holds(file, contents) {
        return Ok(());
    }
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    replace_file(file, contents)
}
