//! The output folder, and the files that tell a run's verdict.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::verdict::Verdict;
use super::{REPORT, Report, html, junit, text};
use crate::error::{Result, cannot, cannot_write};

pub(super) const PREVIOUS_REPORT: &str = "report.previous.json";
const PREVIOUS_PAGE: &str = "report.previous.html";
const JUNIT: &str = "junit.xml";
pub(super) const PAGE: &str = "report.html";

/// A disk with less room than this cannot take even the smallest run's files.
const LEAST_ROOM: usize = 16 << 10;

/// The folder that a run writes to.
pub struct Output {
    folder: PathBuf,
    /// Keeps other runs from writing their reports over this one's.
    _lock: Option<File>,
}

impl Output {
    /// A folder for a report, which no other run writes to until this is dropped.
    pub fn create(folder: &Path) -> Result<Self> {
        let output = Self::for_logs(folder)?;
        let lock = File::open(folder).ok();
        if let Some(lock) = lock.as_ref().filter(|lock| is_held_by_another(lock)) {
            let name = text::one_line(&folder.display().to_string());
            text::print_aside(&format!(
                "waiting for another run that writes to {name}; --out names another folder\n"
            ));
            lock.lock().map_err(cannot(format_args!("lock {name}")))?;
        }
        move_report_aside(folder);
        Ok(Self {
            _lock: lock,
            ..output
        })
    }

    /// A folder for logs, which several runs may share.
    pub fn for_logs(folder: &Path) -> Result<Self> {
        let output = Self::for_files(folder)?;
        Self::for_files(&folder.join("logs")).map(|_| output)
    }

    /// Makes a folder, and proves that it can be written before any time is spent.
    pub fn for_files(folder: &Path) -> Result<Self> {
        let prove = || {
            fs::create_dir_all(folder)?;
            tempfile::tempfile_in(folder)?.write_all(&[0; LEAST_ROOM])
        };
        let action = format!("write to {}", folder.display());
        prove().map_err(cannot_write(action, "name another folder with --out"))?;
        Ok(Self {
            folder: folder.into(),
            _lock: None,
        })
    }

    /// An earlier verdict must not pass for that of a run that is refused, or ends early. That of a
    /// run which still goes on is left to it.
    pub fn set_report_aside(folder: &Path) {
        // A pipe would block whoever opened it.
        if let Ok(lock) = File::open(folder.join("."))
            && !is_held_by_another(&lock)
        {
            move_report_aside(folder);
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let path = self.path(name);
        replace_file(&path, contents).map_err(cannot(format_args!("write {}", path.display())))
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

/// Takes a folder's lock if it is free. Some network file systems have none, and so hold nobody up.
fn is_held_by_another(folder: &File) -> bool {
    matches!(folder.try_lock(), Err(TryLockError::WouldBlock))
}

/// Any trouble with the files shows when the new ones are written.
fn move_report_aside(folder: &Path) {
    if fs::rename(folder.join(REPORT), folder.join(PREVIOUS_REPORT)).is_ok() {
        // A run that was killed has no page, and an older one must not pass for its own.
        let _ = fs::remove_file(folder.join(PREVIOUS_PAGE));
    }
    let _ = fs::rename(folder.join(PAGE), folder.join(PREVIOUS_PAGE));
    // Under another name, a CI job's `*.xml` would still find it.
    let _ = fs::remove_file(folder.join(JUNIT));
}

/// Replaces a file whole, or leaves it as it was.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let readable = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new()
        .permissions(readable)
        .tempfile_in(path.parent().unwrap_or(path))?;
    // Through the file itself, so that an error does not name the temporary one.
    file.as_file_mut().write_all(contents)?;
    file.persist(path).map(drop).map_err(io::Error::from)
}
