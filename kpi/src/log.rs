//! The log, assertions and KTR.

use core::fmt::{self, Write};

use abi::Str;
pub use abi::kern::Level;
use abi::kern::{Fatal, TRACE_PARAMETERS, TraceClass};

use crate::module::{fatal, keep_frame, services};

/// Logs a line, formatted as by `format!`.
///
/// ```no_run
/// # let (major, minor) = (1, 2);
/// kpi::info!("firmware {major}.{minor}");
/// ```
#[macro_export]
macro_rules! info {
    ($($format:tt)+) => { $crate::log::log($crate::log::Level::INFO, format_args!($($format)+)) };
}

/// Logs that something is amiss.
///
/// ```no_run
/// # let degrees = 101;
/// kpi::warn!("the chip is at {degrees} °C");
/// ```
#[macro_export]
macro_rules! warn {
    ($($format:tt)+) => { $crate::log::log($crate::log::Level::WARNING, format_args!($($format)+)) };
}

/// Logs why an operation fails, and gives its [`Errno`](crate::Errno):
/// `return Err(error!(EIO, "NVM checksum is {sum:#x}"))`.
///
/// If the failure becomes a finding, this is its message and its source line.
///
/// ```no_run
/// fn check_nvm(sum: u16) -> kpi::Result<()> {
///     match sum {
///         0 => Ok(()),
///         _ => Err(kpi::error!(EIO, "the NVM's checksum is {sum:#x}")),
///     }
/// }
/// ```
#[macro_export]
macro_rules! error {
    ($errno:ident, $($format:tt)+) => {{
        $crate::log::log($crate::log::Level::ERROR, format_args!($($format)+));
        $crate::Errno::$errno
    }};
}

/// In diag, stops the stack unless a condition holds. In standard it is not evaluated.
///
/// ```no_run
/// # let (head, slots) = (0, 64);
/// kpi::kassert!(slots > 0);
/// kpi::kassert!(head < slots, "the head is {head}, in a ring of {slots}");
/// ```
#[macro_export]
macro_rules! kassert {
    ($condition:expr $(,)?) => { $crate::kassert!($condition, "{}", stringify!($condition)) };
    ($condition:expr, $($format:tt)+) => {
        if $crate::DIAG && !$condition {
            $crate::log::assertion_failed(format_args!($($format)+), file!(), line!())
        }
    };
}

/// In diag, records a trace event with up to four numbers: `ktr!("tail %d, status %x", a, b)`.
///
/// ```no_run
/// # let (tail, status) = (3_usize, 1_u32);
/// kpi::ktr!("tail %d, status %x", tail, status);
/// ```
#[macro_export]
macro_rules! ktr {
    ($text:literal $(, $parameter:expr)* $(,)?) => {
        if $crate::DIAG {
            $crate::log::trace($crate::TraceClass::DEV, $text, [$($parameter as u64),*])
        }
    };
}

/// A formatted line that needs no heap, so that logging works when allocation fails.
struct Line {
    bytes: [u8; 400],
    len: usize,
}

impl Line {
    fn new(text: fmt::Arguments<'_>) -> Self {
        let mut line = Self {
            bytes: [0; _],
            len: 0,
        };
        // Only a `Display` of the driver's can fail, and the text up to there is still useful.
        let _ = line.write_fmt(text);
        line
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("only whole characters are stored")
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.bytes.len() - self.len);
        self.bytes[self.len..][..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.len += fits;
        Ok(())
    }
}

/// Serves [`info!`], [`warn!`] and [`error!`].
pub fn log(level: Level, text: fmt::Arguments<'_>) {
    let line = Line::new(text);
    // SAFETY: the line outlives the call.
    unsafe { (services().kern.log)(level, Str::text(line.as_str())) };
    keep_frame(());
}

/// Serves [`kassert!`].
#[cold]
pub fn assertion_failed(message: fmt::Arguments<'_>, file: &str, line: u32) -> ! {
    fatal(Fatal::ASSERTION, Line::new(message).as_str(), file, line)
}

/// Serves [`ktr!`].
pub fn trace<const N: usize>(class: TraceClass, text: &str, given: [u64; N]) {
    const {
        assert!(
            N <= TRACE_PARAMETERS,
            "a KTR event has at most four parameters"
        )
    };
    let mut parameters = [0; TRACE_PARAMETERS];
    parameters[..N].copy_from_slice(&given);
    // SAFETY: text and parameters outlive the call.
    unsafe { (services().kern.trace)(class, Str::text(text), &parameters) }
}

#[cfg(test)]
mod tests {
    use super::Line;

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let line = Line::new(format_args!("x{}", "é".repeat(300)));
        assert_eq!(line.as_str(), format!("x{}", "é".repeat(199)));
    }
}
