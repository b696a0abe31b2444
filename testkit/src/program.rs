//! A running `nicbench`, which serves one test or one listing.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::{env, io};

use crate::Bench;
use crate::protocol::{Call, Event, VERSION};

pub struct Program {
    child: Child,
    events: BufReader<ChildStdout>,
    /// Gives its standard error, which has the compiler's messages. It is shown only after a failure.
    complaints: Option<JoinHandle<Vec<u8>>>,
}

/// A folder for this test file's logs, beside cargo's `deps`.
pub fn folder() -> PathBuf {
    let file = env::current_exe().unwrap_or_default();
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = name.rsplit_once('-').map_or(&*name, |(name, _hash)| name);
    let profile = file.ancestors().nth(2).unwrap_or(Path::new("target"));
    profile.join("nicbench-out").join(name)
}

impl Program {
    /// `task` is an option that says what it is to do.
    pub fn start(bench: &Bench, task: &str, out: &Path) -> Result<Self, String> {
        let name = bench.program_name();
        let debug = match env::var("NICBENCH_DEBUG").as_deref() {
            Err(_) | Ok("" | "0") => None,
            Ok("1") => Some("--debug".into()),
            Ok(gdb) => Some(format!("--debug={gdb}")),
        };
        let started = Command::new(&name)
            .args([
                "cargo-test",
                &format!("--protocol={VERSION}"),
                task,
                "--out",
            ])
            .arg(out)
            .args(&debug)
            .args(bench.arguments())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(debug.map_or(Stdio::piped(), |_| Stdio::inherit()))
            .spawn();
        let mut child = started.map_err(|cause| {
            format!(
                "cannot run {}: {cause}; install nicbench, or set NICBENCH to its path",
                name.display()
            )
        })?;
        let listen = |mut stderr: ChildStderr| {
            let mut text = Vec::new();
            // What came before an error is still worth showing.
            let _ = stderr.read_to_end(&mut text);
            text
        };
        Ok(Self {
            events: BufReader::new(child.stdout.take().expect("it is piped")),
            complaints: (child.stderr.take()).map(|stderr| thread::spawn(move || listen(stderr))),
            child,
        })
    }

    /// If the program has ended, the next [`Program::hear`] says why.
    pub fn say(&mut self, call: &Call) {
        let line = serde_json::to_string(call).expect("a call is plain data") + "\n";
        if let Some(stdin) = &mut self.child.stdin {
            let _ = stdin.write_all(line.as_bytes());
        }
    }

    pub fn hear(&mut self) -> Result<Event, String> {
        let mut line = String::new();
        match self.events.read_line(&mut line) {
            Ok(0) | Err(_) => Err(self.last_words()),
            Ok(_) => serde_json::from_str(&line).map_err(out_of_step),
        }
    }

    fn last_words(&mut self) -> String {
        let status = self.child.wait();
        let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let text = self.complaints.take().and_then(|it| it.join().ok());
        let text = text.unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        format!("{}\nnicbench ended ({status})", text.trim_end())
    }
}

pub fn out_of_step(what: impl std::fmt::Debug) -> String {
    format!(
        "nicbench and this crate do not understand each other ({what:?}); \
         `nicbench build` puts the crate of the installed release in place"
    )
}

impl Drop for Program {
    /// The end of its input ends it, once it has given its devices back.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = io::copy(&mut self.events, &mut io::sink());
        let _ = self.child.wait();
    }
}
