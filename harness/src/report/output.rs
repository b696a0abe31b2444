//! The output folder, and the files that tell a run's verdict.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::verdict::Verdict;
use super::{REPORT, Report, html, junit, text};
use crate::error::{Error, Result, cannot};

const PREVIOUS_REPORT: &str = "report.previous.json";
const JUNIT: &str = "junit.xml";
pub(super) const PAGE: &str = "report.html";

/// The folder that a run writes to.
pub struct Output(PathBuf);

impl Output {
    /// Makes the folder, and proves that it can be written before any time is spent.
    pub fn create(folder: &Path) -> Result<Self> {
        let output = Self::with_subfolder(folder, "logs")?;
        Self::set_report_aside(folder);
        Ok(output)
    }

    /// A folder for other files than a report.
    pub fn for_files(folder: &Path) -> Result<Self> {
        Self::with_subfolder(folder, "")
    }

    fn with_subfolder(folder: &Path, inner: &str) -> Result<Self> {
        let made =
            fs::create_dir_all(folder.join(inner)).and_then(|()| tempfile::tempfile_in(folder));
        made.map_err(|cause| {
            Error::Usage(format!(
                "cannot write to {}: {cause}; name another folder with --out",
                folder.display()
            ))
        })?;
        Ok(Self(folder.into()))
    }

    /// An earlier verdict must not pass for that of a run that ends early. Any trouble with the files
    /// shows when the new ones are written.
    pub fn set_report_aside(folder: &Path) {
        let _ = fs::rename(folder.join(REPORT), folder.join(PREVIOUS_REPORT));
        // Under another name, a CI job's `*.xml` would still find one.
        for view in [JUNIT, PAGE] {
            let _ = fs::remove_file(folder.join(view));
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        replace_file(&self.path(name), contents)
    }

    pub fn write_report(&self, report: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string_pretty(report).map_err(cannot("encode the report"))?;
        self.write(REPORT, (text::json(&json) + "\n").as_bytes())
    }

    /// Writes the forms of a report that CI and people read.
    pub fn write_views(&self, report: &Report, verdict: &Verdict) -> Result<()> {
        let junit = self.write(JUNIT, junit::render(report, verdict)?.as_bytes());
        junit.and(self.write(PAGE, html::render(report, verdict).as_bytes()))
    }
}

/// Replaces a file whole, or leaves it as it was.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    let replace = || {
        let readable = fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new()
            .permissions(readable)
            .tempfile_in(path.parent().unwrap_or(path))?;
        file.write_all(contents)?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    replace().map_err(cannot(format_args!("write {}", path.display())))
}
