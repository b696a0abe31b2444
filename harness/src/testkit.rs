//! The program's end of the line to a test that uses the `nicbench-test` crate.

// The crate cannot depend on the harness, nor could the harness match its non-exhaustive enums.
#[path = "../../testkit/src/protocol.rs"]
mod protocol;

use std::io::{self, BufRead, Read, Write};

pub use self::protocol::*;
use crate::error::{Error, Result, cannot};

/// The most bytes in a call's line. JSON takes up to four for each of a frame's.
const MAX_CALL: u64 = 320 << 20;

pub fn say(event: &Event) -> Result<()> {
    let line = serde_json::to_string(event).map_err(cannot("encode an answer"))? + "\n";
    let written = io::stdout().write_all(line.as_bytes());
    written.map_err(cannot("reach the test"))
}

pub fn hear() -> Result<Call> {
    let mut line = String::new();
    let read = io::stdin().lock().take(MAX_CALL).read_line(&mut line);
    match read.map_err(cannot("hear the test"))? as u64 {
        0 => Err(Error::Lab("the test has ended".into())),
        MAX_CALL => Err(Error::Usage(
            "one call has over 64 MiB of frames; pass fewer at a time".into(),
        )),
        _ => serde_json::from_str(&line).map_err(cannot("understand the test")),
    }
}
