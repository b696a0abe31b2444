//! Runs nicbench's suite, and scenarios of your own, as a driver's cargo tests.
//!
//! The installed `nicbench` program does the work, so a test compiles nothing of the bench. It is
//! found through `$NICBENCH`, or else on the `PATH`.
//!
//! The suite takes a test file with `harness = false`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     nicbench_test::Bench::new().suite()
//! }
//! ```
//!
//! A scenario of your own is the body of any `#[test]` or `#[rstest]` function. Every standing check
//! watches it, and it ends with an unmount and the checks for leaks.
//!
//! ```no_run
//! use nicbench_test::{Bench, Setting};
//!
//! Bench::new().test(|nic| {
//!     nic.mount()?;
//!     nic.configure(Setting::Mtu(1280))?;
//!     nic.up()?;
//!     let longest = nic.frame_in(1294);
//!     nic.pass_in([longest]);
//!     Ok(())
//! });
//! ```

mod bench;
mod nic;
mod program;
mod protocol;
mod scenario;
mod suite;
mod values;

pub use bench::{Bench, Build};
pub use nic::Nic;
pub use protocol::{Capability, Fault, Interface, Outgoing, Packet, Refusal, Setting, Step};
