//! The headers that FreeBSD's own build would make or find, written as the compiler asks for them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use super::kit::Kit;
use super::manifest::{Manifest, files_in};
use super::{hash, interface};
use crate::drivers::kit::{holds, write};

/// RTEMS's copy of FreeBSD keeps the generated headers here.
const RTEMS: &str = "rtems/bsd/local/";

/// The kernel options that are on. Any other `opt_*.h` is empty.
const OPTIONS: [(&str, &str); 2] = [("opt_inet.h", "INET"), ("opt_inet6.h", "INET6")];

/// The folders of a kernel's tree that hold drivers' own headers.
const DRIVERS: [&str; 2] = ["dev", "contrib"];

pub struct Headers<'a> {
    /// It is searched last.
    pub folder: PathBuf,
    manifest: &'a Manifest,
    kit: &'a Kit,
    identity: u64,
    /// Each with a line that includes it. Until this is dropped, an empty file stands in for it.
    lacking: Mutex<BTreeMap<String, String>>,
}

/// Marks a folder that has no stand-in, with the identity that it was made for.
const MARK: &str = "identity";

impl<'a> Headers<'a> {
    pub fn new(manifest: &'a Manifest, kit: &'a Kit, work: &Path) -> io::Result<Self> {
        // A new header may hide another, which no object's list of inputs would show.
        let of_kind = |kind| {
            manifest
                .folders()
                .into_iter()
                .flat_map(move |it| files_in(it, kind))
        };
        let interfaces = Vec::from_iter(of_kind("m").map(|it| fs::read(it).ok()));
        let identity = hash((Vec::from_iter(of_kind("h")), interfaces, &kit.carried));
        let folder = work.join("include");
        if !holds(&folder.join(MARK), &identity.to_le_bytes()) {
            let _ = fs::remove_dir_all(&folder);
            write(&folder.join(MARK), &identity.to_le_bytes())?;
        }
        Ok(Self {
            folder,
            manifest,
            kit,
            identity,
            lacking: Mutex::default(),
        })
    }

    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// The headers that could not be had, each with a line that includes it.
    pub fn lacking(&self) -> BTreeMap<String, String> {
        self.lacking.lock().expect("no thread panics").clone()
    }

    /// Writes the header whose absence stopped a compiler, if that is what did, and gives its name.
    pub fn supply(&self, messages: &str) -> io::Result<Option<String>> {
        let Some((site, name)) = messages.lines().find_map(absent_header) else {
            return Ok(None);
        };
        let mut lacking = self.lacking.lock().expect("no thread panics");
        let is_plain = |part| matches!(part, Component::Normal(_));
        if !Path::new(name).components().all(is_plain) {
            lacking.insert(name.into(), site.into());
            return Ok(None);
        }
        let text = self.text_of(name)?.unwrap_or_else(|| {
            let known = lacking.entry(name.into()).or_insert(site.into());
            *known = site.min(known).into();
            // Even if this run is killed, the next starts afresh.
            let _ = fs::remove_file(self.folder.join(MARK));
            String::new()
        });
        let file = self.folder.join(name);
        if !file.exists() {
            // Another compiler may be about to read it.
            let draft = self.folder.join("draft");
            fs::write(&draft, text)?;
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(draft, file)?;
        }
        Ok(Some(name.into()))
    }

    fn text_of(&self, name: &str) -> io::Result<Option<String>> {
        let forward = |file: PathBuf| format!("#include \"{}\"\n", file.display());
        let near = |name: &str| {
            let files = self.manifest.folders().into_iter().map(|it| it.join(name));
            files.into_iter().find(|it| it.is_file())
        };
        if let Some(name) = name.strip_prefix(RTEMS) {
            let ours = Some(self.kit.top.join("include").join(name)).filter(|it| it.is_file());
            return match near(name).or(ours) {
                Some(file) => Ok(Some(forward(file))),
                None => self.text_of(name),
            };
        }
        if name.starts_with("opt_") {
            let on = OPTIONS.iter().filter(|(header, _)| *header == name);
            let define = |(_, it): &(_, &str)| format!("#ifndef {it}\n#define {it} 1\n#endif\n");
            return Ok(Some(on.map(define).collect()));
        }
        if let Some(source) = name
            .strip_suffix("_if.h")
            .and_then(|it| near(&format!("{it}_if.m")))
        {
            let header = interface::header(&String::from_utf8_lossy(&fs::read(&source)?));
            let blame = |why| io::Error::other(format!("{}: {why}", source.display()));
            return header.map(Some).map_err(blame);
        }
        let (top, below) = name.split_once('/').unwrap_or_default();
        if !DRIVERS.contains(&top) {
            return Ok(None);
        }
        // In a kernel's tree it lies beside the driver. In a copy of one folder, it is in that.
        let folders = self.manifest.folders();
        let trees = folders.iter().flat_map(|it| it.ancestors());
        let mut in_tree = trees
            .filter(|it| it.ends_with("dev"))
            .map(|it| it.with_file_name(name));
        let own = || {
            below
                .match_indices('/')
                .find_map(|(at, _)| near(&below[at + 1..]))
        };
        let beside = || Some(self.manifest.folder.with_file_name(below)).filter(|it| it.is_file());
        Ok(in_tree
            .find(|it| it.is_file())
            .or_else(own)
            .or_else(beside)
            .map(forward))
    }
}

/// The place and the name, in gcc's words or clang's.
fn absent_header(line: &str) -> Option<(&str, &str)> {
    let (place, complaint) = line.split_once(": fatal error: ")?;
    let name = complaint
        .strip_suffix(": No such file or directory")
        .or_else(|| {
            complaint
                .strip_prefix('\'')?
                .strip_suffix("' file not found")
        })?;
    Some((place.rsplit_once(':')?.0, name))
}
