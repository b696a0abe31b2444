//! A folder outside the source tree, in which a shell finds `nicbench`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use crate::live_support::Said;
use crate::support::{PROGRAM, read};

pub struct Desk {
    /// Where commands start.
    pub here: PathBuf,
    _top: TempDir,
}

impl Desk {
    pub fn new() -> Self {
        let top = TempDir::with_prefix("an author's desk ").unwrap();
        let here = fs::canonicalize(top.path()).unwrap();
        Self { here, _top: top }
    }

    /// Inside a new driver's crate. Tests share a target folder, so each needs its own name.
    pub fn in_driver(name: &str) -> Self {
        let mut desk = Self::new();
        desk.run(&format!("nicbench new {name}")).ok();
        desk.here.push(name);
        desk
    }

    pub fn shell(&self, line: &str) -> Command {
        let programs = Path::new(PROGRAM).parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap();
        let path = [programs].into_iter().chain(env::split_paths(&path));
        let mut shell = Command::new("bash");
        shell.args(["-c", line]).current_dir(&self.here);
        shell.env("PATH", env::join_paths(path).unwrap());
        // The registry's crates are then compiled once, for all tests that build a folder.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        shell.env("CARGO_TARGET_DIR", target);
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test");
            shell.env(format!("GIT_{role}_EMAIL"), "test@example.org");
        }
        shell.env_remove("GITHUB_ACTIONS").stdin(Stdio::null());
        shell
    }

    pub fn run(&self, line: &str) -> Said {
        Said::by(&mut self.shell(line))
    }

    pub fn read(&self, file: &str) -> String {
        read(self.here.join(file))
    }

    /// Replaces the one place in a file that has some text, and saves as editors do, by a rename.
    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_eq!(text.matches(old).count(), 1, "in {file}:\n{old}");
        let draft = self.here.join(".draft");
        fs::write(&draft, text.replace(old, new)).unwrap();
        fs::rename(draft, self.here.join(file)).unwrap();
    }
}
