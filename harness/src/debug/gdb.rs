//! The user's gdb: finding it, giving it the symbols, and waiting for it.

// Ignoring a signal for a while has no safe wrapper.
#![allow(unsafe_code)]

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::time::Duration;
use std::{io, thread};

use control::evidence::STACK_IMAGE;

use super::inferior::Inferior;
use super::stub;
use crate::Embedded;
use crate::bench::Step;
use crate::drivers::{c, kit};
use crate::error::{Error, Result, cannot};

/// gdb is told of each file, since those of the stack have no path.
const PRELUDE: &str = "\
set confirm off
set architecture i386:x86-64
set osabi GNU/Linux
set displaced-stepping off
set can-use-hw-watchpoints 0
set remotetimeout 120
";

const SELECT_FRAME: &str = include_str!("select_frame.py");

/// A command that is known to start.
#[derive(Clone)]
pub struct Gdb {
    program: String,
    arguments: Vec<String>,
}

impl FromStr for Gdb {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        let (program, arguments) = words.split_first().ok_or("name a debugger, as in gdb")?;
        let mut probe = Command::new(program);
        let tried = probe.arg("--version").stdin(Stdio::null()).output();
        tried.map_err(|cause| {
            format!("cannot run {program}: {cause}; install gdb, or name one with --debug=PATH")
        })?;
        Ok(Self {
            program: program.clone(),
            arguments: arguments.into(),
        })
    }
}

/// What gdb reads and writes.
#[derive(Clone, Copy)]
pub enum Streams {
    Standard,
    /// The terminal and standard error, since a test has the other two.
    Aside,
}

#[derive(Clone)]
pub struct Session {
    pub gdb: Gdb,
    pub streams: Streams,
    /// For the files that gdb reads.
    pub folder: PathBuf,
    pub embedded: Embedded,
}

impl Session {
    /// Returns when gdb has ended. It starts in the frame of `site`, which is as `file:line`.
    pub fn run(&self, inferior: Inferior<'_>, site: Option<&str>) -> Step<()> {
        // Only its owner can reach the socket in there.
        let private = tempfile::tempdir().map_err(cannot("make a folder for gdb's socket"))?;
        let [socket, script] = ["socket", "commands"].map(|name| private.path().join(name));
        let listener = UnixListener::bind(&socket).map_err(cannot("listen for gdb"))?;
        let commands = self.commands(&inferior, &socket, site);
        (commands.and_then(|commands| fs::write(&script, commands))).map_err(cannot(
            format_args!("write gdb's files to {}", self.folder.display()),
        ))?;

        let mut command = Command::new(&self.gdb.program);
        command
            .args(["-quiet", "-x"])
            .arg(script)
            .args(&self.gdb.arguments);
        if let Streams::Aside = self.streams {
            let terminal = File::open("/dev/tty").map_or(Stdio::null(), Stdio::from);
            command.stdin(terminal).stdout(io::stderr());
        }
        let mut gdb = command.spawn().map_err(cannot("start gdb"))?;
        let _deaf = IgnoreInterrupts::new();
        let served = accept(&listener, &mut gdb).map(|stream| stub::serve(inferior, stream));
        gdb.wait().map_err(cannot("wait for gdb"))?;
        served?
    }

    fn commands(
        &self,
        inferior: &Inferior<'_>,
        socket: &Path,
        site: Option<&str>,
    ) -> io::Result<String> {
        fs::create_dir_all(&self.folder)?;
        let mut script = PRELUDE.to_owned();
        for file in &inferior.files {
            let path = self.folder.join(&file.name);
            if let Some(image) = file.image {
                fs::write(&path, inferior.control.symbols.whole(image))?;
            }
            let (base, path) = (file.addresses.start, quote(&path));
            let _ = match file.image {
                Some(STACK_IMAGE) => writeln!(script, "symbol-file -o {base:#x} {path}"),
                _ => writeln!(script, "add-symbol-file {path} -o {base:#x}"),
            };
        }
        let root = Path::new(self.embedded.source_root);
        let mut found = root.to_owned();
        if !root.join("kpi").is_dir() {
            found = self.folder.join("source");
            let mut sources = self.embedded.sources.iter();
            sources.try_for_each(|(name, text)| kit::write(&found.join(name), text))?;
        }
        for (named, found) in [(Path::new(c::OURS), &found.join("c")), (root, &found)] {
            let (named, found) = (quote(named), quote(found));
            let _ = writeln!(script, "set substitute-path {named} {found}");
        }
        let _ = writeln!(script, "target remote {}\nbacktrace 24", socket.display());
        if let Some(site) = site {
            // A string of JSON's is one of Python's too.
            let site = serde_json::json!(site);
            let _ = writeln!(script, "python\n{SELECT_FRAME}\nselect_frame({site})\nend");
        }
        Ok(script)
    }
}

/// A path as one word of a command. A line break in it could only start another command.
fn quote(path: &Path) -> String {
    let path = path.to_string_lossy().replace(['\n', '\r'], "?");
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
}

fn accept(listener: &UnixListener, gdb: &mut Child) -> Result<UnixStream> {
    listener
        .set_nonblocking(true)
        .map_err(cannot("listen for gdb"))?;
    loop {
        if let Ok((stream, _)) = listener.accept() {
            return Ok(stream);
        } else if let Some(status) = gdb.try_wait().map_err(cannot("wait for gdb"))? {
            return Err(Error::Lab(format!(
                "gdb ended ({status}) before it reached the stack"
            )));
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// While this lives, Ctrl-C is for gdb alone.
struct IgnoreInterrupts(libc::sigaction);

impl IgnoreInterrupts {
    fn new() -> Self {
        // SAFETY: zero is a valid `sigaction`, and no handler is installed.
        unsafe {
            let [mut ignore, mut former]: [libc::sigaction; 2] = std::mem::zeroed();
            ignore.sa_sigaction = libc::SIG_IGN;
            libc::sigaction(libc::SIGINT, &ignore, &mut former);
            Self(former)
        }
    }
}

impl Drop for IgnoreInterrupts {
    fn drop(&mut self) {
        // SAFETY: this puts back what was there.
        unsafe { libc::sigaction(libc::SIGINT, &self.0, std::ptr::null_mut()) };
    }
}
