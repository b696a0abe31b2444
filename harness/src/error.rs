//! Why a command could not do its work, and the exit statuses.

/// What `nicbench` exits with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed = 0,
    Findings = 1,
    Usage = 2,
    /// `git bisect run` skips a commit on this one.
    CouldNotJudge = 125,
}

#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    /// The user's input is wrong.
    #[error("{0}")]
    Usage(String),
    /// A build, this machine or the bench failed.
    #[error("{0}")]
    Lab(String),
    /// A driver in a live stack failed.
    #[error("{0}")]
    Driver(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(is_usage: bool, cause: impl ToString) -> Self {
        if is_usage {
            Self::Usage(cause.to_string())
        } else {
            Self::Lab(cause.to_string())
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Usage(_) => Status::Usage,
            Self::Driver(_) => Status::Findings,
            Self::Lab(_) => Status::CouldNotJudge,
        }
    }
}

impl From<qemu::Error> for Error {
    fn from(cause: qemu::Error) -> Self {
        Self::new(cause.is_usage(), cause)
    }
}

impl From<serve::Error> for Error {
    fn from(cause: serve::Error) -> Self {
        Self::new(cause.is_usage(), cause)
    }
}

/// Turns another crate's error into a lab fault that says what was tried.
pub fn cannot<E: std::fmt::Display>(action: impl std::fmt::Display) -> impl FnOnce(E) -> Error {
    move |cause| Error::Lab(format!("cannot {action}: {cause}"))
}

/// The same for a place that the user has named. That is wrong usage, unless its disk is full.
pub fn cannot_write(
    action: impl std::fmt::Display,
    fix: &'static str,
) -> impl FnOnce(std::io::Error) -> Error {
    use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    move |cause| match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            Error::Lab(format!("cannot {action}: {cause}; make room, or {fix}"))
        }
        _ => Error::Usage(format!("cannot {action}: {cause}; {fix}")),
    }
}

/// The error for a message that does not belong to what was asked.
pub fn unexpected(message: impl std::fmt::Debug) -> Error {
    Error::Lab(format!("the control stream is out of step: {message:?}"))
}
