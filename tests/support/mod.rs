//! Running the `nicbench` program, and reading what it reports.

// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod faulty;
pub mod modules;
pub mod twisted;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_nicbench");

/// The top of the source tree. Commands start there, so sites are relative to it.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The program, with the arguments that spaces separate in `words`.
pub fn nicbench(words: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(words.split_whitespace());
    // Planted faults must not become annotations on this project.
    command.env_remove("GITHUB_ACTIONS");
    command.current_dir(ROOT).stdin(Stdio::null());
    command
}

/// Runs `nicbench run WORDS`.
pub fn run(words: &str) -> Ran {
    Ran::new(nicbench("run").args(words.split_whitespace()))
}

/// A command that has ended.
pub struct Ran {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// `Null` if none was written.
    pub report: Value,
    pub out: TempDir,
}

impl Ran {
    /// Runs a `nicbench run` command, with a fresh folder as its `--out`.
    pub fn new(command: &mut Command) -> Self {
        Self::into_folder(command, TempDir::new().unwrap())
    }

    /// As [`Ran::new`]. What the command printed shows if the test fails.
    ///
    /// A command that names no scenario runs `cycles` alone, which is all that most tests need.
    pub fn into_folder(command: &mut Command, out: TempDir) -> Self {
        let is_whole = |word: &std::ffi::OsStr| {
            word == "merge" || word == "replay" || word.to_string_lossy().contains("--scenario")
        };
        if !command.get_args().any(is_whole) {
            command.args(["--scenario", "cycles"]);
        }
        let output = command.arg("--out").arg(out.path()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        println!("$ {command:?}\n{stderr}{stdout}{}", output.status);
        let report = fs::read(out.path().join("report.json"));
        Self {
            status: output.status.code(),
            stdout,
            stderr,
            report: report.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap()),
            out,
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "the exit status");
        self
    }

    pub fn results(&self) -> &[Value] {
        list(&self.report["results"])
    }

    /// Each result as in `em diag model:82574 pass`.
    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |result: &Value| {
            ["driver", "build", "target", "outcome"].map(|key| text(&result[key]).to_owned())
        };
        let verdicts = self.results().iter().map(verdict);
        verdicts.map(|words| words.join(" ")).collect()
    }

    /// A file in its output folder.
    pub fn file(&self, name: &str) -> String {
        read(self.out.path().join(name))
    }

    /// A result's log file.
    pub fn log(&self, result: &Value) -> String {
        self.file(text(&result["log"]))
    }
}

/// The checks of a result's findings, in order.
pub fn checks(result: &Value) -> Vec<&str> {
    let findings = list(&result["findings"]).iter();
    findings.map(|finding| text(&finding["check"])).collect()
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
}

#[track_caller]
pub fn assert_contains(whole: &str, part: &str) {
    assert!(whole.contains(part), "{part:?} is missing from:\n{whole}");
}

/// Runs a finding's `reproduce` command in a shell, and expects the same findings.
pub fn assert_reproduces(result: &Value) {
    let line = text(&result["findings"][0]["reproduce"]);
    let folder = Path::new(PROGRAM).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("PATH=$0:$PATH; exec {line} \"$@\"")]);
    let again = Ran::new(shell.arg(folder).current_dir(ROOT)).exits(1);
    let [repeated] = again.results() else {
        panic!("{line} runs more than the one result");
    };
    for key in ["driver", "build", "target", "scenario", "findings"] {
        assert_eq!(repeated[key], result[key], "{key}");
    }
}

/// Expects a pass with frames both ways, the memory of a mounted driver, and none left over.
pub fn assert_clean_cycles(result: &Value, malloc_type: &str) {
    assert_eq!(result["outcome"], "pass");
    assert!(checks(result).is_empty());
    for counter in ["sent", "received", "merged"] {
        assert!(result["frames"][counter].as_u64() > Some(0), "{counter}");
    }
    for name in ["busdma", "iflib", "LRO", malloc_type] {
        let bytes = &result["memory"]["mounted"][name]["bytes"];
        assert!(bytes.as_u64() > Some(0), "{name}");
    }
    assert_eq!(result["memory"]["unmounted"], serde_json::json!({}));
}
