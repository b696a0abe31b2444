//! Our headers and shim, which the binary unpacks into the user's cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use super::compiler::Compiler;
use super::key;
use super::manifest::files_below;
use crate::Embedded;
use crate::drivers::kit::write;
use crate::error::{Result, cannot};

/// Names a folder to use instead of the carried `c`, for work on the shim.
const OVERRIDE: &str = "NICBENCH_C_KIT";

/// Another release's kit is removed once it has not been used for this long.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Kit {
    /// The folder that has `include` and `shim`.
    pub top: PathBuf,
    /// The carried one, which alone has the ABI's header.
    pub carried: PathBuf,
    /// The shim's sources.
    pub shim: Vec<PathBuf>,
}

pub fn cache() -> PathBuf {
    let cache = qemu::default_cache().join("c");
    std::path::absolute(&cache).unwrap_or(cache)
}

impl Kit {
    pub fn unpack(embedded: Embedded) -> Result<Self> {
        let in_kit = |&(path, contents): &(&'static str, &'static [u8])| {
            Some((path.strip_prefix("c/")?, contents))
        };
        let files = Vec::from_iter(embedded.sources.iter().filter_map(in_kit));
        let kits = cache().join("kits");
        let carried = kits.join(key(&files));
        let action = format!(
            "write the C headers to {} (set NICBENCH_CACHE to a writable folder)",
            kits.display()
        );
        write_all(&files, &carried).map_err(cannot(&action))?;
        let _ = File::open(&carried).and_then(|it| it.set_modified(SystemTime::now()));
        remove_unused(&kits);
        let top = match env::var_os(OVERRIDE) {
            Some(own) => fs::canonicalize(own).map_err(cannot(format!("use {OVERRIDE}")))?,
            None => carried.clone(),
        };
        let shim = files_below(&top.join("shim"), "c");
        Ok(Self { top, carried, shim })
    }

    /// Where the shim's objects are kept.
    pub fn objects(&self, compiler: &Compiler, freebsd: u32) -> PathBuf {
        let name = key((&self.top, compiler.identity, freebsd));
        self.carried.join("objects").join(name)
    }

    /// Whether one of our headers has a macro of this name.
    pub fn has_macro(&self, name: &str) -> bool {
        let headers = files_below(&self.top.join("include"), "h");
        headers.iter().any(|header| defines_macro(header, name))
    }
}

pub fn defines_macro(file: &Path, name: &str) -> bool {
    let text = fs::read(file).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().any(|line| {
        let mut words = line
            .split([' ', '\t', '(', '#'])
            .filter(|it| !it.is_empty());
        words.next() == Some("define") && words.next() == Some(name)
    })
}

/// Each run looks at every file, since a cleaner of caches may have taken some.
fn write_all(files: &[(&str, &[u8])], kit: &Path) -> io::Result<()> {
    fs::create_dir_all(kit)?;
    let lock = File::open(kit)?;
    // Some network file systems cannot lock a folder.
    let _ = lock.lock();
    let mut files = files.iter();
    files.try_for_each(|(name, contents)| write(&kit.join(name), contents))
}

fn remove_unused(kits: &Path) {
    for kit in fs::read_dir(kits).into_iter().flatten().flatten() {
        let used = kit.metadata().and_then(|it| it.modified());
        if used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_dir_all(kit.path());
        }
    }
}
