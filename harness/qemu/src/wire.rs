//! Reads what a NIC sends on its stream socket.

use std::io::{self, BufReader, ErrorKind, Read};
use std::thread;
use std::time::Duration;

/// No NIC sends a longer one.
const MAX_FRAME: usize = 69_632;

/// In a flood, waking this reader for each frame would cost QEMU more than sending it.
const NAP: Duration = Duration::from_micros(50);

/// The frames of a stream, in which each follows its length as four big-endian bytes.
pub struct Frames<R> {
    stream: BufReader<R>,
    frame: Vec<u8>,
    /// How many the last read from the stream has given.
    from_last_read: usize,
}

impl<R: Read> Frames<R> {
    /// The stream is between two frames.
    pub fn new(stream: R) -> Self {
        Self {
            stream: BufReader::with_capacity(MAX_FRAME, stream),
            frame: Vec::new(),
            from_last_read: 0,
        }
    }

    /// Waits for the next frame.
    pub fn read(&mut self) -> io::Result<&[u8]> {
        if self.stream.buffer().is_empty() && std::mem::take(&mut self.from_last_read) > 1 {
            thread::sleep(NAP);
        }
        let mut len = [0; 4];
        self.stream.read_exact(&mut len)?;
        let len = u32::from_be_bytes(len) as usize;
        if len > MAX_FRAME {
            return Err(ErrorKind::InvalidData.into());
        }
        self.frame.resize(len, 0);
        self.stream.read_exact(&mut self.frame)?;
        self.from_last_read += 1;
        Ok(&self.frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_split_and_a_wild_length_is_refused() {
        let mut frames = Frames::new(&b"\0\0\0\x02ab\0\0\0\x01c\xff\xff\xff\xff"[..]);
        assert_eq!(frames.read().unwrap(), b"ab");
        assert_eq!(frames.read().unwrap(), b"c");
        assert_eq!(frames.read().unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
