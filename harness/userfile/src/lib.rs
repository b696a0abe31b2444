//! Reading the files that users name, however their editors saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The most that a file which people type may hold.
const MAX_TYPED: u64 = 1 << 20;

/// Why a file was not read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// Nothing has its name.
    #[error("there is no such file")]
    Missing,
    /// A folder has.
    #[error("it is a folder")]
    Folder,
    /// It has more than so many bytes.
    #[error("it is over the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    /// The system refused.
    #[error("it cannot be read: {0}")]
    Other(io::Error),
}

impl From<io::Error> for Unreadable {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::IsADirectory => Self::Folder,
            _ => Self::Other(cause),
        }
    }
}

/// Reads a file, or a pipe, of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Unreadable> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe or a device tells its size only by being read.
    let fits = file.metadata()?.len() <= limit
        && file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
    fits.then_some(bytes).ok_or(Unreadable::TooLarge(limit))
}

/// Reads a file that people type.
pub fn read_text(path: &Path) -> Result<String, Unreadable> {
    read(path, MAX_TYPED).map(|bytes| decode(&bytes))
}

/// The [`tidy`] text of UTF-8 or UTF-16. Keys and values are ASCII, so what is lost of another
/// encoding is either in a comment or refused later.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units = bytes.as_chunks().0.iter().copied().map(unit);
        String::from_utf16_lossy(&Vec::from_iter(units))
    };
    tidy(&match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into(),
    })
}

/// Takes out what editors and web pages put in unseen. Every line keeps its number.
pub fn tidy(text: &str) -> String {
    text.replace(['\u{feff}', '\u{1a}'], "")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
}

/// The number, from 1, of the line that holds a byte.
pub fn line_of(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}

/// A user's text as a message shows it: quoted, escaped and short.
pub fn quote(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{more}")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn utf16(bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        let units = "\u{feff}a = 1\r\nb\r\n".encode_utf16();
        units.flat_map(bytes).collect()
    }

    #[rstest]
    #[case::windows(b"\xef\xbb\xbfa = 1\r\nb\r\n\x1a".into())]
    #[case::joined_files("\u{feff}a = 1\n\u{feff}b\n".into())]
    #[case::pasted("a\u{a0}= 1\rb\r".into())]
    #[case::utf16_le(utf16(u16::to_le_bytes))]
    #[case::utf16_be(utf16(u16::to_be_bytes))]
    fn each_way_to_save_a_text_gives_the_same(#[case] bytes: Vec<u8>) {
        assert_eq!(decode(&bytes), "a = 1\nb\n");
    }

    #[test]
    fn a_limit_holds_for_files_and_for_streams() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_TYPED).unwrap();
        assert_eq!(read_text(file.path()).unwrap().len(), 1 << 20);
        file.as_file().set_len(MAX_TYPED + 1).unwrap();
        for path in [file.path(), "/dev/zero".as_ref()] {
            let why = read_text(path).unwrap_err().to_string();
            assert_eq!(why, "it is over the limit of 1 MiB");
        }
    }
}
