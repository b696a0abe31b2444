//! `nicbench new`.

mod origin;

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::Args;
use control::names::{MAX_NAME, RESERVED_NAMES, is_plain_name};

use self::origin::Origin;
use crate::Embedded;
use crate::drivers::kit;
use crate::error::{Error, Result, Status, cannot_write};
use crate::report::text;

macro_rules! template {
    ($name:literal) => {
        template!($name, $name)
    };
    ($name:literal, $file:literal) => {
        ($name, include_str!(concat!("../../../scaffold/", $file)))
    };
}

/// Each file of a new crate, with its text. Words such as `@NAME@` are filled in.
const FILES: &[(&str, &str)] = &[
    // `cargo install --git` reads each Cargo.toml in a repository.
    template!("Cargo.toml", "Cargo.toml.in"),
    template!("README.md"),
    template!("src/chip.rs"),
    template!("src/interrupts.rs"),
    template!("src/lib.rs"),
    template!("src/rx.rs"),
    template!("src/tx.rs"),
    template!("tests/own.rs"),
    template!("tests/suite.rs"),
    template!(".gitignore", "gitignore"),
];

/// The same for a driver in C, but for its sources.
const C_FILES: &[(&str, &str)] = &[
    template!("README.md", "../scaffold-c/README.md"),
    template!("nicbench-driver.toml", "../scaffold-c/manifest.toml"),
    template!(".gitignore", "../scaffold-c/gitignore"),
];

const WORKFLOWS: &[(&str, &str)] = &[
    template!(".github/workflows/nicbench.yml", "github.yml"),
    template!(".gitlab-ci.yml", "gitlab.yml"),
];

/// Each folder in it is a whole driver, which can be built where it lies.
const C_SCAFFOLDS: &str = "harness/scaffold-c";
const C_NAME: &str = "sample";

/// Crates that a driver uses, and words that cannot stand for a crate.
const TAKEN_BY_RUST: [&str; 11] = [
    "abi", "alloc", "core", "crate", "kpi", "regs", "rstest", "self", "std", "super", "test",
];

#[derive(Args)]
pub struct Options {
    /// The folder to make. Its last part is the driver's name
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Write it in C, on FreeBSD's iflib
    #[arg(long)]
    c: bool,
    /// Without iflib: it owns its rings, and calls bus_dma and ifnet itself
    #[arg(long, requires = "c")]
    classic: bool,
}

impl Options {
    fn files(&self, embedded: Embedded) -> Vec<(&'static str, String)> {
        let fixed = if self.c { C_FILES } else { FILES }.iter().chain(WORKFLOWS);
        let kind = if self.classic { "classic" } else { "iflib" };
        let folder = format!("{C_SCAFFOLDS}/{kind}/");
        let source = |&(path, text): &(&'static str, &[u8])| {
            let file = path.strip_prefix(&folder).filter(|_| self.c)?;
            Some((
                file,
                String::from_utf8_lossy(text).replace(C_NAME, "@NAME@"),
            ))
        };
        let fixed = fixed.map(|&(file, text)| (file, text.to_owned()));
        fixed
            .chain(embedded.sources.iter().filter_map(source))
            .collect()
    }
}

pub fn new(options: &Options, embedded: Embedded) -> Result<Status> {
    let folder = &options.folder;
    let shown = text::path_word(folder);
    let refuse =
        |cause: io::Error| cannot_write(format!("make {shown:?}"), "choose another place")(cause);
    let absolute = std::path::absolute(folder).map_err(refuse)?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    check_name(&name, options.c)?;
    if !is_vacant(folder).map_err(refuse)? {
        return Err(Error::Usage(format!(
            "{shown} is not empty; choose another name"
        )));
    }

    let origin = Origin::of_this_program();
    let Origin { git, commit } = origin.clone().unwrap_or_default();
    let write = |(file, template): (&str, String)| {
        let contents = template
            .replace("@NAME@", &name)
            .replace("@RUST@", env!("CARGO_PKG_RUST_VERSION"))
            .replace("@REV@", &commit)
            .replace("@GIT@", &git);
        kit::write(&folder.join(file), contents.as_bytes()).map_err(refuse)
    };
    let mut written = options.files(embedded).into_iter().try_for_each(write);
    if !options.c {
        written = written.and_then(|()| kit::unpack(&absolute.join(kit::FOLDER), embedded));
    }
    written.inspect_err(|_| take_back(folder, options, embedded))?;

    // A bare name could be that of a shipped driver.
    let argument = match shown.contains('/') || shown == "." {
        true => text::one_line(&text::shell_word(&shown)),
        false => format!("./{shown}"),
    };
    text::print(&format!(
        "Made {name}, a driver for the 82540EM. Test it with:\n\n    nicbench run {argument} --on model\n"
    ));
    if origin.is_none() {
        text::print("\nFor CI, set NICBENCH_GIT and NICBENCH_REV at the top of its workflow.\n");
    }
    Ok(Status::Passed)
}

fn check_name(name: &str, is_c: bool) -> Result<()> {
    let why = if !is_plain_name(name) || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("use up to {MAX_NAME} letters, digits, `_` and `-`, with a letter first")
    } else if RESERVED_NAMES.contains(&name) {
        "the stack has a malloc type of that name; choose another".into()
    } else if is_c && name.contains('-') {
        "in C it is part of identifiers; use `_` for `-`".into()
    } else if !is_c && TAKEN_BY_RUST.contains(&name) {
        "a driver's code needs that name for something else; choose another".into()
    } else {
        return Ok(());
    };
    Err(Error::Usage(format!(
        "a driver cannot be called {name:?}: {why}"
    )))
}

/// Half a driver would make a second try fail as well.
fn take_back(folder: &Path, options: &Options, embedded: Embedded) {
    let files = options.files(embedded).into_iter();
    let tops = files.filter_map(|(file, _)| file.split('/').next());
    for top in tops.chain([kit::FOLDER]).map(|top| folder.join(top)) {
        let _ = fs::remove_file(&top).or_else(|_| fs::remove_dir_all(&top));
    }
}

/// A clone of an empty repository will do.
fn is_vacant(folder: &Path) -> io::Result<bool> {
    match fs::read_dir(folder) {
        Ok(mut entries) => Ok(entries.all(|it| it.is_ok_and(|it| it.file_name() == ".git"))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(cause) => Err(cause),
    }
}
