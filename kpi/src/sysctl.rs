//! Numbers that users can read and set by name.

use abi::Str;

use crate::Result;
use crate::module::{Object, create, services};

/// The value that the user gave a name before the mount, as with `--set hw.em.example=1`.
///
/// ```no_run
/// # fn example() -> kpi::Result<()> {
/// let burst = kpi::sysctl::tunable("hw.toy.burst").unwrap_or(8);
/// if !(1..=64).contains(&burst) {
///     // With the tunable's name in it, this is the user's error and no finding.
///     return Err(kpi::error!(EINVAL, "hw.toy.burst must be from 1 to 64"));
/// }
/// # Ok(()) }
/// ```
pub fn tunable(name: &str) -> Option<i64> {
    let mut value = 0;
    // SAFETY: name and value outlive the call.
    unsafe { (services().kern.tunable)(Str::text(name), &mut value) }.then_some(value)
}

/// A number that is published until it is dropped.
///
/// ```no_run
/// # fn example(port: &kpi::Port) -> kpi::Result<()> {
/// use kpi::sysctl::Sysctl;
///
/// let resets = Sysctl::read_only(&format!("dev.toy.{}.resets", port.unit()), 0)?;
/// resets.set(resets.get() + 1);
/// # Ok(()) }
/// ```
pub struct Sysctl(Object);

impl Sysctl {
    /// Publishes a number that users can only read. Fails if the name is taken.
    #[inline(always)]
    pub fn read_only(name: &str, value: i64) -> Result<Self> {
        Self::new(name, value, false)
    }

    /// Publishes a number that users can set. A tunable of its name overrides `value`.
    #[inline(always)]
    pub fn writable(name: &str, value: i64) -> Result<Self> {
        Self::new(name, value, true)
    }

    #[inline(always)]
    fn new(name: &str, value: i64, writable: bool) -> Result<Self> {
        let call = services().kern.sysctl_create;
        // SAFETY: the name outlives the call.
        create(|out| unsafe { call(Str::text(name), value, writable, out) })
            .map(|handle| Self(Object(handle)))
    }

    /// The present value.
    pub fn get(&self) -> i64 {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.sysctl_get)(self.0.0) }
    }

    /// Changes the value.
    pub fn set(&self, value: i64) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().kern.sysctl_set)(self.0.0, value) }
    }
}

impl Drop for Sysctl {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { (services().kern.sysctl_destroy)(self.0.0) }
    }
}
