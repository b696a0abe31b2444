//! Building a driver's source folder with cargo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::{env, fs, io, thread};

use control::Build;
use rustix::event::{PollFd, PollFlags, poll};
use serde::Deserialize;

use super::kit;
use crate::Embedded;
use crate::error::{Error, Result, cannot};
use crate::report::text;

/// Findings need line tables, and nothing may unwind across the ABI.
const PROFILE: [&str; 4] = [
    "inherits='release'",
    "debug='line-tables-only'",
    "strip='none'",
    "panic='abort'",
];

/// LLVM would make one call of like calls in two branches, and leave it without a line.
const KEEP_CALLS_APART: [&str; 3] = [
    "-Cllvm-args=-enable-tail-merge=false",
    "-Cllvm-args=-simplifycfg-hoist-common=false",
    "-Cllvm-args=-simplifycfg-sink-common=false",
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    features: BTreeMap<String, Vec<String>>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
}

/// The part of cargo's messages that names what was built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

/// Brings some twins up to date in the crate's own target folder, all at once, and reads them.
/// The compiler's messages pass through, and an error that the twins share is shown once.
pub fn build(folder: &Path, builds: &[Build], embedded: Embedded) -> Result<Vec<Vec<u8>>> {
    let action = format!("build {}", folder.display());
    let absolute = fs::canonicalize(folder).map_err(cannot(&action))?;
    let manifest = absolute.join("Cargo.toml");
    kit::supply(&absolute, embedded)?;

    let mut metadata = cargo("metadata", &absolute);
    metadata.args(["--no-deps", "--format-version", "1"]);
    let metadata = printed(metadata.output(), &action)?;
    let metadata: Metadata = serde_json::from_slice(&metadata).map_err(cannot(&action))?;
    let package = metadata
        .packages
        .iter()
        .find(|package| package.manifest_path == manifest);
    let diag = package.and_then(diag_features).ok_or_else(|| {
        Error::Usage(format!(
            "{} is not a driver's source folder: it is no package that depends on kpi; \
             `nicbench new` makes one",
            folder.display()
        ))
    })?;

    let commands = builds.iter().map(|&build| compile(&absolute, build, &diag));
    let outputs = run_together(commands.collect());
    let read = |(build, output)| {
        let action = format!("{action} ({build})");
        let module = find_module(&printed(output, &action)?, &manifest);
        let module = module
            .ok_or_else(|| Error::Usage(format!("{} builds no shared object", folder.display())))?;
        fs::read(module).map_err(cannot(&action))
    };
    builds.iter().zip(outputs).map(read).collect()
}

/// Only the first command's messages show as they come. The others' are held back.
fn run_together(commands: Vec<Command>) -> Vec<io::Result<Output>> {
    tracing::debug!(?commands, "running cargo");
    thread::scope(|scope| {
        let start = |(index, mut cargo): (usize, Command)| {
            if index > 0 {
                cargo.envs([("CARGO_TERM_QUIET", "true"), ("CARGO_TERM_COLOR", "always")]);
                cargo
                    .env_remove("CARGO_TERM_VERBOSE")
                    .stderr(Stdio::piped());
            }
            let child = cargo.stdout(Stdio::piped()).spawn();
            // Until its first message cargo is resolving, under a lock that the next would wait for.
            if let Ok(Child {
                stdout: Some(messages),
                ..
            }) = &child
            {
                let _ = poll(&mut [PollFd::new(messages, PollFlags::IN)], None);
            }
            scope.spawn(|| child?.wait_with_output())
        };
        let running = Vec::from_iter(commands.into_iter().enumerate().map(start));
        let ended = running.into_iter().map(|it| it.join());
        ended.map(|it| it.expect("it does not panic")).collect()
    })
}

fn find_module(messages: &[u8], manifest: &Path) -> Option<PathBuf> {
    messages
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .filter(|artifact: &Artifact| artifact.manifest_path == manifest)
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "so"))
}

/// kpi's `diag`, and the driver's own if it has one. Nothing, if it does not use kpi.
fn diag_features(package: &Package) -> Option<String> {
    let kpi = package
        .dependencies
        .iter()
        .find(|dependency| dependency.name == "kpi")?;
    let own = if package.features.contains_key("diag") {
        ",diag"
    } else {
        ""
    };
    Some(format!(
        "{}/diag{own}",
        kpi.rename.as_ref().unwrap_or(&kpi.name)
    ))
}

/// The command that compiles one twin.
fn compile(folder: &Path, build: Build, diag_features: &str) -> Command {
    // A profile for each twin, or each would replace the other's file and be rebuilt every time.
    let profile = format!("nicbench-{build}");
    let mut rustc = cargo("rustc", folder);
    rustc.args(["--lib", "--crate-type", "cdylib", "--profile", &profile]);
    rustc.args(["--message-format", "json-render-diagnostics"]);
    rustc.args(PROFILE.map(|setting| format!("--config=profile.{profile}.{setting}")));
    if build == Build::Diag {
        rustc.args(["--features", diag_features]);
    }
    // Line tables name the folder, and cargo would not rebuild a crate that has only moved.
    let place = crc32fast::hash(folder.as_os_str().as_encoded_bytes());
    rustc.args(["--", &format!("-Cmetadata={place:08x}")]);
    // For `--debug`, which must meet the very code that failed without it.
    rustc.arg("-Cdebuginfo=2");
    if build == Build::Diag {
        rustc.args(KEEP_CALLS_APART);
    }
    rustc
}

/// cargo starts in the crate's folder, so that its `rust-toolchain.toml` and `.cargo` count.
fn cargo(subcommand: &str, folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.arg(subcommand).current_dir(folder);
    if let Some(Ok(target)) = env::var_os("CARGO_TARGET_DIR").map(std::path::absolute) {
        cargo.env("CARGO_TARGET_DIR", target);
    }
    let flags = env::var("RUSTFLAGS").unwrap_or_default() + " -Cforce-frame-pointers=yes";
    cargo
        .env("RUSTFLAGS", flags.trim())
        .env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.stdin(Stdio::null()).stderr(Stdio::inherit());
    cargo
}

/// Shows any messages that were held back, and gives cargo's standard output.
fn printed(output: io::Result<Output>, action: &str) -> Result<Vec<u8>> {
    let output = output.map_err(cannot(format!(
        "run cargo to {action}; install Rust, or name a built devs-*.so"
    )))?;
    text::print_aside(&String::from_utf8_lossy(&output.stderr));
    if !output.status.success() {
        return Err(Error::Lab(format!(
            "cannot {action}: cargo failed, as it says above"
        )));
    }
    Ok(output.stdout)
}
