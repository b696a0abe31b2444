//! Builds the twins (stacks, driver modules) and the agent, and lists sources, for `src/main.rs` to embed.
//!
//! The twins need their own profile, flags and features, so each build is a cargo run of its own.
//! `NICBENCH_TWINS` names a folder of finished files to embed instead.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const DRIVERS: [&str; 2] = ["em", "ixgbe"];

/// All that goes into the twins and the agent.
const SOURCES: [&str; 20] = [
    "Cargo.lock",
    "Cargo.toml",
    "abi",
    "agent",
    "busdma",
    "chips/conditions",
    "chips/guard",
    "chips/models",
    "chips/monitors",
    "chips/regs",
    "control",
    "device",
    "drivers",
    "iflib",
    "kern",
    "kpi",
    "lab/host",
    "lab/peer",
    "net",
    "stack",
];

/// The sources that the binary carries: what a user's driver builds against, and what findings cite.
const CARRIED: [&str; 11] = [
    "Cargo.lock",
    "Cargo.toml",
    "abi",
    "c",
    "chips/regs",
    "drivers",
    "harness/scaffold-c",
    "iflib",
    "kpi",
    "net",
    "testkit",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For each file of a build: its package, cargo's name for it, and ours.
fn files(diag: bool) -> Vec<(&'static str, String, String)> {
    let suffix = if diag { "-diag" } else { "" };
    let mut files = vec![("stack", "stack".into(), format!("stack{suffix}"))];
    files.extend(DRIVERS.map(|name| {
        (
            name,
            format!("lib{name}.so"),
            format!("devs-{name}{suffix}.so"),
        )
    }));
    files.extend((!diag).then(|| ("agent", "agent".into(), "agent".into())));
    files
}

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=NICBENCH_TWINS");
    let folder = match env::var_os("NICBENCH_TWINS") {
        Some(folder) => {
            println!("cargo::rerun-if-changed={}", folder.display());
            fs::canonicalize(&folder)
                .map_err(|cause| format!("NICBENCH_TWINS={}: {cause}", folder.display()))?
        }
        None => {
            SOURCES
                .iter()
                .for_each(|source| println!("cargo::rerun-if-changed={source}"));
            build(&out, false)?;
            build(&out, true)?;
            out.clone()
        }
    };
    let twins = [false, true].into_iter().flat_map(files);
    let twins = twins.map(|(_, _, name)| (folder.join(&name), name.into()));
    write_list(&out.join("embedded.rs"), twins)?;

    let mut sources = Vec::new();
    for carried in CARRIED {
        println!("cargo::rerun-if-changed={carried}");
        find_sources(carried.into(), &mut sources)?;
    }
    sources.sort();
    let view = abi_c::View::of("abi/src".as_ref())?;
    fs::write(out.join("abi.h"), view.header)?;
    fs::write(out.join("abi_facts.rs"), view.facts)?;
    let header = (out.join("abi.h"), "c/include/nicbench/abi.h".into());
    let here = env::current_dir()?;
    let sources = sources.into_iter().map(|name| (here.join(&name), name));
    write_list(&out.join("sources.rs"), sources.chain([header]))
}

/// Writes an expression that holds each file's name and contents.
fn write_list(to: &Path, files: impl Iterator<Item = (PathBuf, PathBuf)>) -> Result<()> {
    let mut list = String::from("&[");
    for (file, name) in files {
        write!(list, "({name:?}, include_bytes!({file:?})),")?;
    }
    Ok(fs::write(to, list + "]")?)
}

fn find_sources(path: PathBuf, sources: &mut Vec<PathBuf>) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let kinds = [".rs", ".toml", ".lock", ".md", ".c", ".h"];
    if name.starts_with('.') || name == "target" || path == Path::new("abi/c") {
        return Ok(());
    }
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            find_sources(entry?.path(), sources)?;
        }
    } else if kinds.iter().any(|kind| name.ends_with(kind)) {
        sources.push(path);
    }
    Ok(())
}

fn build(out: &Path, diag: bool) -> Result<()> {
    // Check, clippy and build each have their own OUT_DIR. They share this, and so the work.
    let target = out.ancestors().nth(3).unwrap_or(out).join("twins");
    let mut cargo = Command::new(env::var_os("CARGO").ok_or("cargo sets CARGO")?);
    cargo
        .args(["build", "--profile", "twin", "--target-dir"])
        .arg(&target);
    for (package, _, _) in files(diag) {
        cargo.args(["--package", package]);
        if diag {
            cargo.args(["--features", &format!("{package}/diag")]);
        }
    }
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cforce-frame-pointers=yes");
    for inherited in [
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_BUILD_TARGET",
        "CARGO_BUILD_BUILD_DIR",
    ] {
        cargo.env_remove(inherited);
    }
    if !cargo.status()?.success() {
        return Err("the twins did not build".into());
    }
    for (_, built, name) in files(diag) {
        fs::copy(target.join("twin").join(built), out.join(name))?;
    }
    Ok(())
}
