//! A text record of what a driver does to a chip.
//!
//! Each access is one line: `R` or `W`, the space, the offset, and the value with two digits for
//! each byte. Lines carry no time, so that two traces can be compared with `diff`.
//!
//! ```text
//! W cfg  0x00004 0x0007
//! R bar0 0x00008 0x80080783
//! ```

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Bus, Chip, InterruptMode, Layout, Nanos};

/// A chip whose configuration and register accesses go to a [`Trace`].
pub struct Traced<W> {
    chip: Box<dyn Chip>,
    trace: Trace<W>,
}

/// The writer of a [`Traced`] chip. It stays in reach after the chip has gone to its host.
pub struct Trace<W>(Arc<Mutex<Sink<W>>>);

struct Sink<W> {
    writer: W,
    /// Nothing is written while a failure waits to be reported.
    failure: Option<io::Error>,
}

impl<W: Write> Trace<W> {
    /// Flushes the writer, or reports the write that failed since the last call.
    pub fn flush(&self) -> io::Result<()> {
        let mut sink = self.sink();
        sink.failure.take().map_or_else(|| sink.writer.flush(), Err)
    }

    /// Sends further lines to `writer`, and returns the one before it.
    pub fn replace(&self, writer: W) -> W {
        std::mem::replace(&mut self.sink().writer, writer)
    }

    fn sink(&self) -> MutexGuard<'_, Sink<W>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, access: char, space: fmt::Arguments<'_>, offset: u64, data: &[u8]) {
        let mut sink = self.sink();
        if sink.failure.is_none() {
            let value = LittleEndian(data);
            sink.failure = writeln!(sink.writer, "{access} {space} {offset:#07x} {value}").err();
        }
    }
}

struct LittleEndian<'a>(&'a [u8]);

impl fmt::Display for LittleEndian<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0x")?;
        self.0
            .iter()
            .rev()
            .try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl<W> Traced<W> {
    /// Wraps `chip`. A file wants a `BufWriter`.
    pub fn new(chip: Box<dyn Chip>, writer: W) -> Self {
        let sink = Sink {
            writer,
            failure: None,
        };
        Self {
            chip,
            trace: Trace(Arc::new(Mutex::new(sink))),
        }
    }

    /// A handle on the writer.
    pub fn trace(&self) -> Trace<W> {
        Trace(Arc::clone(&self.trace.0))
    }
}

impl<W: Write + Send> Chip for Traced<W> {
    fn layout(&self) -> Layout {
        self.chip.layout()
    }

    fn config_read(&mut self, offset: usize, data: &mut [u8]) {
        self.chip.config_read(offset, data);
        self.trace
            .record('R', format_args!("cfg "), offset as u64, data);
    }

    fn config_write(&mut self, bus: &mut dyn Bus, offset: usize, data: &[u8]) {
        self.trace
            .record('W', format_args!("cfg "), offset as u64, data);
        self.chip.config_write(bus, offset, data);
    }

    fn bar_read(&mut self, bus: &mut dyn Bus, bar: usize, offset: u64, data: &mut [u8]) {
        self.chip.bar_read(bus, bar, offset, data);
        self.trace
            .record('R', format_args!("bar{bar}"), offset, data);
    }

    fn bar_write(&mut self, bus: &mut dyn Bus, bar: usize, offset: u64, data: &[u8]) {
        self.trace
            .record('W', format_args!("bar{bar}"), offset, data);
        self.chip.bar_write(bus, bar, offset, data);
    }

    fn set_interrupt_mode(&mut self, bus: &mut dyn Bus, mode: InterruptMode) {
        self.chip.set_interrupt_mode(bus, mode);
    }

    fn reset(&mut self, bus: &mut dyn Bus) {
        self.chip.reset(bus);
    }

    fn receive(&mut self, bus: &mut dyn Bus, frame: &[u8]) {
        self.chip.receive(bus, frame);
    }

    fn receive_damaged(&mut self, bus: &mut dyn Bus, frame: &[u8], damage: crate::Damage) {
        self.chip.receive_damaged(bus, frame, damage);
    }

    fn set_cable(&mut self, bus: &mut dyn Bus, plugged: bool) {
        self.chip.set_cable(bus, plugged);
    }

    fn arrange(&mut self, bus: &mut dyn Bus, condition: conditions::Condition) -> bool {
        self.chip.arrange(bus, condition)
    }

    fn inspect(&self) -> conditions::Inspection {
        self.chip.inspect()
    }

    fn next_event(&self) -> Option<Nanos> {
        self.chip.next_event()
    }

    fn advance(&mut self, bus: &mut dyn Bus) {
        self.chip.advance(bus);
    }
}
