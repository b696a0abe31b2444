//! `nicbench.toml`: a lab's ports, their machines and their peers.

mod destination;
mod parse;
mod port;
mod wiring;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub use destination::Destination;
pub use host::Port as KernelPort;
pub use port::{Peer, Port};
use userfile::Unreadable;

/// The version of the format.
pub const FORMAT: u32 = 1;

/// The file that is looked for in the current folder.
pub const FILE_NAME: &str = "nicbench.toml";

/// What a lab file says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lab {
    /// Where it was read.
    pub path: PathBuf,
    /// In the file's order. There is at least one.
    pub ports: Vec<Port>,
}

/// Why a lab file cannot be used. It is always the user's to mend.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// From 1, if one line is at fault.
    pub line: Option<usize>,
    /// The cause and the fix.
    pub message: String,
}

impl Lab {
    /// Reads the file that is named, or else the current folder's, if it has one.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>, Error> {
        let usual = Path::new(FILE_NAME);
        match (named, usual.symlink_metadata()) {
            (None, Err(cause)) if cause.kind() == ErrorKind::NotFound => Ok(None),
            _ => Self::read(named.unwrap_or(usual)).map(Some),
        }
    }

    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = userfile::read_text(path).map_err(|why| Error {
            path: path.into(),
            line: None,
            message: match why {
                Unreadable::Missing => format!("{why}; `nicbench init` drafts one"),
                Unreadable::Folder => format!("{why}; name the lab file in it"),
                _ => why.to_string(),
            },
        })?;
        Self::parse(&text, path)
    }

    /// Reads a file's text. The path is for messages.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let (text, path) = (userfile::tidy(text), path.to_owned());
        match parse::ports(&text) {
            Ok(ports) => Ok(Self { path, ports }),
            Err(problem) => Err(Error {
                path,
                line: problem
                    .offset
                    .map(|offset| userfile::line_of(&text, offset)),
                message: problem.message,
            }),
        }
    }

    /// The port of this name, in any letter case.
    pub fn port(&self, name: &str) -> Result<&Port, Error> {
        let mut ports = self.ports.iter();
        let found = ports.find(|port| port.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let names = Vec::from_iter(self.ports.iter().map(|port| port.name.as_str()));
            Error {
                path: self.path.clone(),
                line: None,
                message: format!("no port is named {name:?}; there are: {}", names.join(", ")),
            }
        })
    }
}
