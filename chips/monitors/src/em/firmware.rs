//! What a driver owes the 82574's management firmware, once it has seen that there is some.
//!
//! From `e1000e_get_hw_control` and `e1000e_release_hw_control` in Linux, and `em_hw_control_acquire`
//! and `em_hw_control_release` in DPDK.

use regs::em::*;

use crate::Site;
use crate::required::{Required, must_clear, must_set};
use crate::state::Seen;

const RUNNING: Required = must_set(
    "DRV_LOAD",
    ctrl_ext::DRV_LOAD,
    "to tell the firmware that a driver has the port",
);
const DETACHED: Required = must_clear(
    "DRV_LOAD",
    ctrl_ext::DRV_LOAD,
    "by the detach, to give the firmware its port back",
)
.right_after_reset();

/// Judges a running chip or, with no `started`, one that its driver has let go of.
pub fn check(seen: &mut Seen<'_>, started: Option<Site>) {
    if seen.shadow().shown(MANC) & manc::BLK_PHY_RST_ON_IDE != 0 {
        let rule = if started.is_some() { RUNNING } else { DETACHED };
        rule.check(seen, CTRL_EXT, started);
    }
}
