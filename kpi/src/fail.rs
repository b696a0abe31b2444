//! Fail points of a driver's own, which users set as `debug.fail_point.NAME`.

use abi::Str;

use crate::Result;
use crate::module::{Object, create, keep_frame, services};

/// A place at which the driver can be made to fail or be held up, in either build.
///
/// ```no_run
/// # fn example(registers: &kpi::Bar) -> kpi::Result<()> {
/// use kpi::fail::FailPoint;
/// # const TEMPERATURE: u32 = 0x44;
///
/// // --set 'debug.fail_point.toy_firmware=1*return(5)'
/// let firmware = FailPoint::new("toy_firmware")?;
/// firmware.check()?;
///
/// // --set 'debug.fail_point.toy_temperature=return(120)'
/// let sensor = FailPoint::new("toy_temperature")?;
/// let degrees = sensor.value().unwrap_or_else(|| registers.read(TEMPERATURE) as i32);
/// # Ok(()) }
/// ```
pub struct FailPoint(Object);

impl FailPoint {
    /// Declares it until it is dropped. The name is up to 64 of `a-z`, `0-9` and `._-`, and best
    /// starts with the driver's. Ports that declare one name share its setting.
    #[inline(always)]
    pub fn new(name: &str) -> Result<Self> {
        // SAFETY: the name outlives the call.
        create(|out| unsafe { (services().kern.fail_point_create)(Str::text(name), out) })
            .map(|handle| Self(Object(handle)))
    }

    /// Passes it as a step that can fail: with the argument of a `return`, or else EIO. The
    /// `fault/` scenarios fail it in its turn.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        // SAFETY: the handle lives as long as `self`.
        keep_frame(unsafe { (services().kern.fail_point_check)(self.0.0) }).into_result()
    }

    /// Passes it, and gives the argument of a `return`. No scenario sets that off.
    #[inline(always)]
    pub fn value(&self) -> Option<i32> {
        let mut value = 0;
        // SAFETY: the handle lives as long as `self`, and the value outlives the call.
        let returns = unsafe { (services().kern.fail_point_value)(self.0.0, &mut value) };
        keep_frame(returns).then_some(value)
    }
}

impl Drop for FailPoint {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { (services().kern.fail_point_destroy)(self.0.0) }
    }
}
