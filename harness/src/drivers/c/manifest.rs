//! What a C driver is built from: its folder's files, or what `nicbench-driver.toml` says.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use control::journal::cut;
use control::names::{MAX_NAME, RESERVED_NAMES, is_plain_name};
use serde::Deserialize;
use userfile::quote;
use wildmatch::WildMatch;

use crate::error::{Error, Result};

pub const FILE: &str = "nicbench-driver.toml";

const FORMAT: i64 = 1;

/// Also the most that each list may hold.
const MAX_SOURCES: usize = 900;

const EXAMPLES: &str = r#"lines are written as in name = "re", sources = ["*.c"] and freebsd = 14"#;

/// Every io-sock driver includes it.
const IO_SOCK_HEADER: &str = "qnx/qnx_modload.h";

/// A chip's driver may have a file for each of these, beside that for PCI.
const OTHER_BUSES: [&str; 10] = [
    "acpi",
    "dma",
    "isa",
    "lebuffer",
    "nexus",
    "ofwbus",
    "pccard",
    "sbus",
    "simplebus",
    "uhub",
];

/// The file, as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: Option<u32>,
    name: Option<String>,
    sources: Option<Vec<String>>,
    exclude: Vec<String>,
    include: Vec<String>,
    defines: Vec<String>,
    cflags: Vec<String>,
    freebsd: Option<u32>,
}

/// All its paths are absolute.
pub struct Manifest {
    pub name: String,
    pub folder: PathBuf,
    pub sources: Vec<PathBuf>,
    /// The folder itself comes first.
    pub include: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub cflags: Vec<String>,
    /// The major release whose interfaces it expects.
    pub freebsd: u32,
}

impl Manifest {
    /// `shown` is what the user called the folder.
    pub fn read(folder: &Path, shown: &Path) -> Result<Self> {
        let file = folder.join(FILE);
        let parse = || match file.exists() {
            true => Written::parse(&userfile::read_text(&file).map_err(|why| why.to_string())?),
            false => Ok(Written::default()),
        };
        let culprit = match file.exists() {
            true => shown.join(FILE),
            false => shown.into(),
        };
        parse()
            .and_then(|written| Self::check(written, folder))
            .map_err(|why| Error::Usage(format!("{}: {why}", culprit.display())))
    }

    fn check(mut written: Written, folder: &Path) -> std::result::Result<Self, String> {
        written.check_lengths()?;
        let own_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let own_name = || own_name.chars().map(plain).take(MAX_NAME).collect();
        let name = written.name.take().unwrap_or_else(own_name);
        if !is_plain_name(&name) || RESERVED_NAMES.contains(&name.as_str()) {
            return Err(format!(
                "a driver cannot be called {}; set `name` in {FILE} to up to {MAX_NAME} \
                 letters, digits, `_` and `-`, other than {}",
                quote(&name),
                RESERVED_NAMES.join(", ")
            ));
        }
        let sources = written.sources(folder)?;
        let mut include = vec![folder.to_owned()];
        for named in &written.include {
            let found = fs::canonicalize(folder.join(named)).ok();
            let found = found.filter(|it| it.is_dir());
            include.push(found.ok_or(format!(
                "`include` has {}, which is no folder",
                quote(named)
            ))?);
        }
        if let Some(odd) = written.defines.iter().find(|it| !is_definition(it)) {
            return Err(format!(
                "`defines` has {}; write NAME or NAME=VALUE",
                quote(odd)
            ));
        }
        let headers = include.iter().flat_map(|it| files_in(it, "h"));
        let mut files = sources.iter().cloned().chain(headers);
        let is_io_sock = files.any(|file| text_of(&file).contains(IO_SOCK_HEADER));
        let freebsd = written.freebsd.unwrap_or(if is_io_sock { 13 } else { 14 });
        if !(13..=14).contains(&freebsd) {
            return Err(format!("`freebsd` cannot be {freebsd}; use 13 or 14"));
        }
        Ok(Self {
            name,
            folder: folder.into(),
            sources,
            include,
            defines: written.defines,
            cflags: written.cflags,
            freebsd,
        })
    }

    /// Each folder that has a source, or is searched for headers.
    pub fn folders(&self) -> Vec<&Path> {
        let of_sources = self.sources.iter().filter_map(|it| it.parent());
        let mut folders = Vec::from_iter(self.include.iter().map(PathBuf::as_path));
        for folder in of_sources {
            folders.extend((!folders.contains(&folder)).then_some(folder));
        }
        folders
    }
}

impl Written {
    /// A later format is refused by its number, before its keys can confuse.
    fn parse(text: &str) -> std::result::Result<Self, String> {
        let explain = |cause: toml::de::Error| {
            let line = userfile::line_of(text, cause.span().map_or(0, |span| span.start));
            format!("line {line}: {}; {EXAMPLES}", cut(cause.message(), 300))
        };
        let table: toml::Table = text.parse().map_err(explain)?;
        match table.get("format").and_then(toml::Value::as_integer) {
            Some(format) if format != FORMAT => Err(format!(
                "it has format {format}, and this nicbench reads format {FORMAT}"
            )),
            _ => toml::from_str(text).map_err(explain),
        }
    }

    fn check_lengths(&self) -> std::result::Result<(), String> {
        let lists = [
            ("sources", self.sources.as_ref().map_or(0, Vec::len)),
            ("exclude", self.exclude.len()),
            ("include", self.include.len()),
            ("defines", self.defines.len()),
            ("cflags", self.cflags.len()),
        ];
        match lists.iter().find(|(_, count)| *count > MAX_SOURCES) {
            Some((key, count)) => Err(format!(
                "`{key}` has {count} items, and the limit is {MAX_SOURCES}"
            )),
            None => Ok(()),
        }
    }

    fn sources(&self, folder: &Path) -> std::result::Result<Vec<PathBuf>, String> {
        let expand = |key: &str, patterns: &[String]| {
            let mut files = Vec::new();
            for pattern in patterns {
                let found = matching(&folder.join(pattern));
                if found.is_empty() {
                    return Err(format!(
                        "`{key}` has {}, which matches no .c file; write a path as in \"sub/*.c\", with * and ? only in its last part",
                        quote(pattern)
                    ));
                }
                files.extend(found);
            }
            Ok(files)
        };
        let named = match &self.sources {
            Some(patterns) => expand("sources", patterns)?,
            None => default_sources(folder),
        };
        let mut passed = BTreeSet::from_iter(expand("exclude", &self.exclude)?);
        let mut sources = named;
        sources.retain(|file| passed.insert(file.clone()));
        match sources.len() {
            0 => Err("there is no .c file to build; name some in `sources`".into()),
            1..=MAX_SOURCES => Ok(sources),
            count => Err(format!(
                "it has {count} sources, and the limit is {MAX_SOURCES}"
            )),
        }
    }
}

/// A folder's own C files, or else all below its `src`, less those that attach to no bus of ours.
pub fn default_sources(folder: &Path) -> Vec<PathBuf> {
    let mut files = files_in(folder, "c");
    if files.is_empty() {
        files = files_below(&folder.join("src"), "c");
    }
    let is_foreign = |file: &PathBuf| {
        let text = text_of(file);
        let uses = text.split("DRIVER_MODULE").skip(1);
        let buses = Vec::from_iter(uses.filter_map(|it| Some(it.split(',').nth(1)?.trim())));
        !buses.contains(&"pci") && buses.iter().any(|bus| OTHER_BUSES.contains(bus))
    };
    // If nothing else is there, what it lacks should be said.
    let (foreign, ours): (Vec<_>, Vec<_>) = files.into_iter().partition(is_foreign);
    if ours.is_empty() { foreign } else { ours }
}

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into()
}

fn is_definition(text: &str) -> bool {
    // A compiler would take "A B" as A with the value `B 1`.
    let after_name = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && (after_name.is_empty() || after_name.trim_start().starts_with(['=', '(']))
        && !text.contains(['\n', '\0'])
}

/// The C files that a path names. Its last part may have `*` and `?`.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let (wanted, folder) = (WildMatch::new(&name(pattern)), pattern.parent());
    let folder = folder.and_then(|it| fs::canonicalize(it).ok());
    let mut files = folder.map(|it| files_in(&it, "c")).unwrap_or_default();
    files.retain(|file| wanted.matches(&name(file)));
    files
}

/// A folder's own files of one kind, sorted. Editors' locks are hidden, and are left out.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let is_wanted = |it: &PathBuf| it.extension() == Some(extension.as_ref()) && it.is_file();
    let mut files = Vec::from_iter(shown.map(|it| it.path()).filter(is_wanted));
    files.sort();
    files
}

/// The same, with those of its folders. Links to folders are not followed.
pub fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
    let mut files = Vec::from_iter(folders.flat_map(|it| files_below(&it.path(), extension)));
    files.extend(files_in(folder, extension));
    files.sort();
    files
}
