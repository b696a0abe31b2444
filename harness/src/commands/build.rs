//! `nicbench build`.

use std::path::{Path, PathBuf};

use clap::Args;
use control::Build;

use crate::Embedded;
use crate::drivers::Source;
use crate::error::{Result, Status};
use crate::report::{Output, text};

#[derive(Args)]
pub struct Options {
    /// A driver's source folder
    #[arg(value_name = "PATH", default_value = ".")]
    folder: String,
    /// The folder for devs-NAME.so and devs-NAME-diag.so [default: PATH/target/nicbench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Prints the twins' paths, the standard one first.
pub fn build(options: &Options, embedded: Embedded) -> Result<Status> {
    let driver = Source::folder(&options.folder)?.prepare(&Build::ALL, embedded)?;
    let default = || Path::new(&options.folder).join("target/nicbench");
    let out = options.out.clone().unwrap_or_else(default);
    let out = Output::for_files(&out)?;
    for (build, twin) in &driver.twins {
        let name = build.module_name(&driver.info.name);
        out.write(&name, &twin.bytes)?;
        text::print(&(text::one_line(&text::path_word(&out.path(&name))) + "\n"));
    }
    Ok(Status::Passed)
}
