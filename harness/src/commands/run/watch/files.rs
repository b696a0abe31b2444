//! The files whose saving starts a run.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use control::Build;

use crate::drivers::{Source, c, find_twins, kit, manifest};
use crate::error::{Error, Result};

/// A run writes none of these, wherever its output goes.
const EXTENSIONS: [&str; 5] = ["c", "h", "m", "rs", "toml"];

const MAX_ENTRIES: usize = 20_000;

pub struct Watched {
    crates: Vec<PathBuf>,
    modules: Vec<PathBuf>,
}

/// Each file's inode, size and time of modification.
#[derive(Default, PartialEq, Eq)]
pub struct Snapshot(BTreeMap<PathBuf, (u64, u64, i64, i64)>);

impl Watched {
    pub fn new(sources: &[Source]) -> Result<Self> {
        let (mut crates, mut modules) = (Vec::new(), Vec::new());
        for source in sources {
            match source {
                Source::Shipped(_) => {}
                Source::Folder(folder) => crates.push(folder.into()),
                Source::File(file) => {
                    modules.extend(find_twins(Path::new(file), &Build::ALL)?.into_values());
                }
            }
        }
        if crates.is_empty() && modules.is_empty() {
            return Err(Error::Usage(
                "--watch needs a driver's source folder or a devs-*.so, as in `nicbench run . --watch`".into(),
            ));
        }
        Ok(Self { crates, modules })
    }

    pub fn look(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        self.modules.iter().for_each(|it| snapshot.note(it.clone()));
        let mut folders = Vec::from_iter(self.local_crates());
        for folder in self.crates.iter().filter(|it| c::is_driver(it)) {
            folders.extend(c::other_folders(folder));
        }
        for folder in &folders {
            snapshot.note(manifest::workspace(folder).join("Cargo.toml"));
        }
        let mut count = 0;
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let path = entry.path();
                count += 1;
                if count > MAX_ENTRIES {
                    return Err(Error::Usage(format!(
                        "--watch looks at up to {MAX_ENTRIES} files, and passed that in {}; \
                         move what is not source out of the driver's folder",
                        folder.display()
                    )));
                } else if is_no_source(&path) {
                    continue;
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(path);
                } else if EXTENSIONS
                    .iter()
                    .any(|it| path.extension() == Some(it.as_ref()))
                {
                    snapshot.note(path);
                }
            }
        }
        Ok(snapshot)
    }

    /// The drivers' crates, and all that they depend on by path but the kit.
    fn local_crates(&self) -> BTreeSet<PathBuf> {
        let (mut found, mut pending) = (BTreeSet::new(), self.crates.clone());
        while let Some(folder) = pending.pop() {
            if let Ok(folder) = fs::canonicalize(folder)
                && found.insert(folder.clone())
            {
                let named = manifest::path_dependencies(&folder).into_iter();
                pending.extend(named.filter(|it| kit::containing(it).is_none()));
            }
        }
        found
    }
}

/// Hidden files, which editors' locks are too, and cargo's output.
fn is_no_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".") || name == b"target" || path.join("CACHEDIR.TAG").exists()
}

impl Snapshot {
    fn note(&mut self, file: PathBuf) {
        if let Ok(it) = fs::metadata(&file) {
            let state = (it.ino(), it.size(), it.mtime(), it.mtime_nsec());
            self.0.insert(file, state);
        }
    }

    /// Names a file in which two snapshots differ.
    pub fn difference(&self, other: &Self) -> String {
        let mut files = self.0.keys().chain(other.0.keys());
        let file = files.find(|&file| self.0.get(file) != other.0.get(file));
        let file = file.map_or(Path::new(""), PathBuf::as_path);
        let here = env::current_dir().unwrap_or_default();
        file.strip_prefix(here)
            .unwrap_or(file)
            .display()
            .to_string()
    }
}
