//! What tests run on.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::process::ExitCode;

use crate::{Nic, Refusal, scenario, suite};

/// One of a driver's twins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Build {
    /// Built for speed.
    Standard,
    /// Built with every check.
    Diag,
}

/// A driver, its builds and its targets. The methods are the options of `nicbench run`.
///
/// ```no_run
/// use nicbench_test::{Bench, Build};
///
/// let bench = Bench::new().on("model:82574").build(Build::Diag).seed(7);
/// bench.test(|nic| nic.mount());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing runs until `test` or `suite` is called"]
pub struct Bench {
    program: Option<OsString>,
    driver: Option<OsString>,
    targets: Vec<String>,
    build: Option<Build>,
    seed: Option<u64>,
    options: Vec<String>,
}

impl Bench {
    /// The crate under test, in both builds, on each model that it drives. `$NICBENCH_ON` can name
    /// other targets, as `--on` does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this `nicbench`, in place of `$NICBENCH` or the one on the `PATH`.
    pub fn program(mut self, path: impl AsRef<OsStr>) -> Self {
        self.program = Some(path.as_ref().into());
        self
    }

    /// Tests another driver: a source folder, a `devs-*.so`, or a shipped one by its name.
    pub fn driver(mut self, driver: impl AsRef<OsStr>) -> Self {
        self.driver = Some(driver.as_ref().into());
        self
    }

    /// Runs on this target, as in `model:82574` or `qemu`, whatever `$NICBENCH_ON` says. Each call adds one.
    pub fn on(mut self, target: &str) -> Self {
        self.targets.push(target.into());
        self
    }

    /// Runs only this twin.
    pub fn build(mut self, build: Build) -> Self {
        self.build = Some(build);
        self
    }

    /// Decides the frames and, on a model, the whole run. The default is 1.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Sets a tunable, a sysctl or a fail point before the first mount.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.options.push(format!("--set={name}={value}"));
        self
    }

    /// Shows a check's findings with your reason, and does not fail on them.
    pub fn allow(mut self, check: &str, reason: &str) -> Self {
        self.options.push(format!("--allow={check}={reason}"));
        self
    }

    /// Runs a scenario of your own, once for each build and target, each time on a fresh device with
    /// no driver mounted. The driver is unmounted after it, and checked for leaks.
    ///
    /// # Panics
    /// At the first run that has a finding, that returns an error or panics, or that its target cannot
    /// serve. Rust's tests cannot skip at run time, and a skip must not look like a pass.
    #[track_caller]
    pub fn test(&self, scenario: impl FnMut(&mut Nic) -> Result<(), Refusal>) {
        scenario::run(self, scenario);
    }

    /// Is the `main` of a test file with `harness = false`. Each of nicbench's scenarios is a test, for
    /// each build and target. One that the driver or the target cannot serve is ignored, with its reason.
    #[must_use = "return it from `main`"]
    pub fn suite(&self) -> ExitCode {
        suite::main(self)
    }

    pub(crate) fn program_name(&self) -> OsString {
        let usual = env::var_os("NICBENCH").filter(|name| !name.is_empty());
        self.program.clone().or(usual).unwrap_or("nicbench".into())
    }

    pub(crate) fn arguments(&self) -> Vec<OsString> {
        let chosen = Some(self.targets.join(",")).filter(|it| !it.is_empty());
        let usual = env::var("NICBENCH_ON").ok().filter(|it| !it.is_empty());
        let targets = chosen.or(usual).unwrap_or("model".into());
        let mut options = vec![format!("--on={targets}")];
        options.extend(self.build.map(|build| match build {
            Build::Standard => "--build=standard".into(),
            Build::Diag => "--build=diag".into(),
        }));
        options.extend(self.seed.map(|seed| format!("--seed={seed}")));
        options.extend(self.options.iter().cloned());
        let driver = self.driver.clone().unwrap_or(".".into());
        let options = options.into_iter().map(OsString::from);
        options.chain(["--".into(), driver]).collect()
    }
}
