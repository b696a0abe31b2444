//! A wire over a stream on which each frame follows its length, in four big-endian bytes.
//!
//! A thread reads at all times, because QEMU drops frames silently when no one does. Another writes,
//! because QEMU stops reading while its NIC's receiver is off.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError};
use std::thread;
use std::time::Duration;

use control::Bytes;

use crate::bench::{Halt, Step};
use crate::error::Error;

/// The most frames kept for the scenario. Only a runaway transmitter sends more unasked.
const MAX_WAITING: usize = 16_384;

enum Errand {
    Send(Vec<Bytes>),
    Flood(Vec<Bytes>, Duration),
}

/// Dropping it ends both threads.
pub struct StreamWire {
    stream: UnixStream,
    errands: Sender<Errand>,
    received: Receiver<Bytes>,
    count: Arc<AtomicU64>,
}

impl StreamWire {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        let (reading, writing) = (stream.try_clone()?, stream.try_clone()?);
        let (arrivals, received) = mpsc::sync_channel(MAX_WAITING);
        let (errands, to_do) = mpsc::channel();
        let count = Arc::<AtomicU64>::default();
        let counted = count.clone();
        thread::Builder::new()
            .name("wire in".into())
            .spawn(move || read_frames(reading, &arrivals, &counted))?;
        thread::Builder::new()
            .name("wire out".into())
            .spawn(move || write_frames(&writing, &to_do))?;
        Ok(Self {
            stream,
            errands,
            received,
            count,
        })
    }
}

impl Drop for StreamWire {
    fn drop(&mut self) {
        // It fails only if the far end has gone first.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

fn closed() -> Halt {
    Error::Lab("the wire closed: QEMU or the served model has ended".into()).into()
}

impl StreamWire {
    pub fn send(&self, frames: Vec<Bytes>) -> Step<()> {
        self.errands
            .send(Errand::Send(frames))
            .map_err(|_| closed())
    }

    pub fn flood(&self, frames: Vec<Bytes>, gap: Duration) -> Step<()> {
        self.errands
            .send(Errand::Flood(frames, gap))
            .map_err(|_| closed())
    }

    pub fn arrivals(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    pub fn receive(&self, patience: Duration) -> Step<Vec<Bytes>> {
        match self.received.recv_timeout(patience) {
            Ok(first) => Ok([first]
                .into_iter()
                .chain(self.received.try_iter().take(MAX_WAITING))
                .collect()),
            Err(RecvTimeoutError::Timeout) => Ok(Vec::new()),
            Err(RecvTimeoutError::Disconnected) => Err(closed()),
        }
    }
}

fn read_frames(
    stream: UnixStream,
    arrivals: &SyncSender<Bytes>,
    count: &AtomicU64,
) -> io::Result<()> {
    let mut frames = qemu::Frames::new(stream);
    loop {
        let frame = frames.read()?.to_vec();
        count.fetch_add(1, Ordering::Relaxed);
        if let Err(TrySendError::Disconnected(_)) = arrivals.try_send(frame.into()) {
            return Ok(());
        }
    }
}

fn write_frames(mut stream: &UnixStream, errands: &Receiver<Errand>) -> io::Result<()> {
    let mut write = |frames: &[Bytes]| {
        let framed = frames
            .iter()
            .map(|frame| [&(frame.len() as u32).to_be_bytes()[..], frame].concat());
        stream.write_all(&framed.collect::<Vec<_>>().concat())
    };
    let (mut flood, mut pause) = (Vec::new(), Duration::MAX);
    loop {
        match errands.recv_timeout(if flood.is_empty() {
            Duration::MAX
        } else {
            pause
        }) {
            Ok(Errand::Send(frames)) => write(&frames)?,
            Ok(Errand::Flood(frames, gap)) => (pause, flood) = (gap * frames.len() as u32, frames),
            Err(RecvTimeoutError::Timeout) => write(&flood)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
