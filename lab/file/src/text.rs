//! From a file's bytes to text, however an editor saved it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

/// Room for thousands of ports.
const MAX_BYTES: u64 = 1 << 20;

/// Reads UTF-8 or UTF-16, or says why it cannot.
pub fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => "there is no such file; `nicbench init` drafts one".into(),
            ErrorKind::IsADirectory => "this is a folder; name the lab file in it".into(),
            _ => format!("cannot read it: {cause}"),
        })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err("it is over the limit of 1 MiB; is this the right file?".into());
    }
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = rest.as_chunks().0.iter().copied().map(unit);
        String::from_utf16_lossy(&Vec::from_iter(units))
    };
    // Keys and values are ASCII, so what is lost here is either in a comment or refused later.
    Ok(match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    })
}

/// Takes out what editors and web pages put in unseen. Every line keeps its number.
pub fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .trim_end_matches('\u{1a}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
}

pub(crate) fn line_of(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}

/// A user's text as a message shows it: quoted, escaped and short.
pub(crate) fn quote(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{more}")
}
