//! Sysctls whose values a module's code keeps.

use abi::{Errno, Handle, Str};
use kern::sysctl::{Handler, Sysctl};

use super::{hand_out, text};

struct Foreign(abi::kern::Handler);

// SAFETY: the ABI lets any thread call a handler.
unsafe impl Send for Foreign {}
// SAFETY: as above.
unsafe impl Sync for Foreign {}

impl Handler for Foreign {
    fn read(&self) -> Result<i64, Errno> {
        let mut value = 0;
        // SAFETY: the handler is valid while its sysctl is published.
        unsafe { (self.0.read)(self.0.argument, &raw mut value) }.into_result()?;
        Ok(value)
    }

    fn write(&self, value: i64) -> Result<(), Errno> {
        let write = self.0.write.ok_or(Errno::EPERM)?;
        // SAFETY: as above.
        unsafe { write(self.0.argument, value) }.into_result()
    }
}

pub(super) unsafe extern "C" fn publish(
    name: Str,
    handler: abi::kern::Handler,
    out: *mut Handle,
) -> Errno {
    let (writable, is_tuned) = (handler.write.is_some(), handler.is_tunable);
    // SAFETY: the name and the pointer are lent for the call.
    unsafe {
        let sysctl = Sysctl::handled(&text(name), Foreign(handler), writable, is_tuned);
        hand_out(sysctl, out)
    }
}
