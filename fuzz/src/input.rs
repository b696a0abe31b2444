//! The fuzzer's bytes, as values and as a file.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Steps in postcard, one after another. What is no step is passed over, so a mutation spoils few.
pub fn steps<T: DeserializeOwned>(mut input: &[u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        while !input.is_empty() {
            match postcard::take_from_bytes(input) {
                Ok((step, rest)) => {
                    input = rest;
                    return Some(step);
                }
                Err(_) => input = &input[1..],
            }
        }
        None
    })
}

/// What [`steps`] reads.
pub fn encode<T: Serialize>(steps: &[T]) -> Vec<u8> {
    let encode = |step| postcard::to_stdvec(step).expect("a step can be encoded");
    steps.iter().flat_map(encode).collect()
}

/// A seed whose first byte chooses among a target's forms.
pub fn tagged(tag: u8, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[tag], rest.as_ref()].concat()
}

/// A file in memory.
pub fn file_of(bytes: &[u8]) -> File {
    let file = control::memory_file("fuzz").expect("there is memory");
    file.write_all_at(bytes, 0).expect("there is memory");
    file
}

/// Gives a reader the path of a file with these bytes.
pub fn with_file<T>(bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let file = file_of(bytes);
    let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    read(&path)
}
