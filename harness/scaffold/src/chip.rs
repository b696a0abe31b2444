//! Reset, the MAC address and the link.

use core::time::Duration;

use kpi::net::{Link, Mac};
use kpi::time::{poll, sleep};
use kpi::{Bar, Result, error};
use regs::em::{CTRL, IMC, RCTL, STATUS, TCTL, ctrl, rah, ral, status};

/// What each register reads as once the card is unplugged.
pub const GONE: u32 = u32::MAX;

/// The chip does not tell when the frames in progress have ended.
const DRAIN_TIME: Duration = Duration::from_millis(10);
/// After a reset it loads its MAC address from the EEPROM.
const RELOAD_TIME: Duration = Duration::from_millis(5);
const RESET_LIMIT: Duration = Duration::from_millis(10);
const RESET_INTERVAL: Duration = Duration::from_micros(100);

/// Reads a register that is never all ones. Writing such a value back could set any bit.
fn read(registers: &Bar, register: u32) -> Result<u32> {
    match registers.read(register) {
        // The text and the line of an `error!` become those of the finding.
        GONE => Err(error!(ENXIO, "the chip is unplugged")),
        value => Ok(value),
    }
}

/// Ends interrupts and DMA.
pub fn halt(registers: &Bar) {
    registers.write(IMC, u32::MAX);
    registers.write(RCTL, 0);
    registers.write(TCTL, 0);
    // A read returns only when the writes before it have reached the chip.
    registers.read(STATUS);
    sleep(DRAIN_TIME);
}

/// Takes the chip from any state to an idle one.
pub fn reset(registers: &Bar) -> Result<()> {
    halt(registers);
    registers.write(CTRL, read(registers, CTRL)? | ctrl::RST);
    sleep(RELOAD_TIME);
    // Each wait needs a limit: the bench also plays a chip that never answers.
    let is_over = || (registers.read(CTRL) & ctrl::RST == 0).then_some(());
    poll(RESET_LIMIT, RESET_INTERVAL, is_over)
        .ok_or_else(|| error!(ETIMEDOUT, "the reset does not end"))
}

/// The factory address, which a reset puts into the first receive filter.
pub fn address(registers: &Bar) -> Result<Mac> {
    let [a, b, c, d] = read(registers, ral(0))?.to_le_bytes();
    let [e, f, ..] = read(registers, rah(0))?.to_le_bytes();
    Ok([a, b, c, d, e, f])
}

/// Has the MAC follow the PHY, which negotiates by itself. An interrupt tells of each change.
pub fn start_link(registers: &Bar) -> Result<()> {
    let control = read(registers, CTRL)? & !(ctrl::FRCSPD | ctrl::FRCDPX);
    registers.write(CTRL, control | ctrl::SLU);
    Ok(())
}

pub fn link(registers: &Bar) -> Link {
    let state = registers.read(STATUS);
    if state == GONE || state & status::LU == 0 {
        return Link::DOWN;
    }
    Link {
        megabits: match state & status::SPEED_MASK {
            0 => 10,
            status::SPEED_100 => 100,
            _ => 1000,
        },
        full_duplex: state & status::FD != 0,
        ..Link::DOWN
    }
}
