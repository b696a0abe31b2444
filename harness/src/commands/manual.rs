//! `nicbench man` and `nicbench completions`, both made from the command line's own definition.

use std::fs;
use std::path::Path;

use clap::Command;
use clap_complete::Shell;

use crate::error::{Result, Status, cannot_write};
use crate::report::text;

pub fn completions(mut command: Command, shell: Shell) -> Result<Status> {
    // The generator would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "nicbench", &mut script);
    text::print(&String::from_utf8_lossy(&script));
    Ok(Status::Passed)
}

pub fn man_pages(command: Command, folder: &Path) -> Result<Status> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .map_err(cannot_write(
            format_args!("write to {}", folder.display()),
            "name another folder",
        ))?;
    Ok(Status::Passed)
}
