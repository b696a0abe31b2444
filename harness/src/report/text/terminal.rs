//! Printing. It never fails on the spot: a closed pipe or a full disk must not cost the report.

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use super::{RED, plain};
use crate::error::{Result, cannot};

/// The first failure of standard output, unless that was its reader's leaving.
static LOSS: OnceLock<io::Error> = OnceLock::new();

pub fn print(text: &str) {
    let mut stdout = anstream::stdout();
    let written = stdout.write_all(text.as_bytes());
    if let Err(cause) = written.and_then(|()| stdout.flush())
        && cause.kind() != ErrorKind::BrokenPipe
    {
        let _ = LOSS.set(cause);
    }
}

/// Fails if something that was printed did not get to whoever wanted it.
pub fn check_printed() -> Result<()> {
    let loss = LOSS.get().map(cannot("write to standard output"));
    loss.map_or(Ok(()), Err)
}

/// Prints on standard error.
pub fn print_aside(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn print_error(message: &str) {
    print_aside(&format!("{RED}error{RED:#}: {}\n", plain(message)));
}
