//! The serial EEPROM, whose pins the driver moves itself. The address registers will not do for the
//! factory address, since an earlier owner may have changed them.

use core::time::Duration;

use kpi::net::Mac;
use kpi::{Bar, Result, error, time};

use crate::regs::CONFIG_LOCK;
use crate::regs::config_lock::{CLOCK, CLOSED, EEPROM, FROM_EEPROM, SELECT, TO_EEPROM};

const READ: u32 = 0b110;
const READ_BITS: u32 = 3;

/// What word 0 holds.
const SIGNATURE: u16 = 0x8129;
const FIRST_ADDRESS_WORD: u32 = 7;

/// Clocks `count` bits out, highest first, and gives those that came in meanwhile.
fn shift(bar: &Bar, bits: u32, count: u32) -> u32 {
    (0..count).rev().fold(0, |answer, index| {
        let data = if bits >> index & 1 != 0 { TO_EEPROM } else { 0 };
        for clock in [0, CLOCK] {
            bar.write8(CONFIG_LOCK, EEPROM | SELECT | data | clock);
            time::delay(Duration::from_micros(1));
        }
        answer << 1 | u32::from(bar.read8(CONFIG_LOCK) & FROM_EEPROM)
    })
}

fn read(bar: &Bar, word: u32, address_bits: u32) -> u16 {
    bar.write8(CONFIG_LOCK, EEPROM);
    shift(bar, READ << address_bits | word, READ_BITS + address_bits);
    let value = shift(bar, 0, u16::BITS);
    bar.write8(CONFIG_LOCK, EEPROM | SELECT);
    bar.write8(CONFIG_LOCK, CLOSED);
    value as u16
}

pub fn factory_address(bar: &Bar) -> Result<Mac> {
    // Cards have a 93C46 or a 93C56, and only the right width of address finds the signature.
    let address_bits = [6, 8]
        .into_iter()
        .find(|&bits| read(bar, 0, bits) == SIGNATURE)
        .ok_or_else(|| error!(EIO, "the EEPROM lacks its signature"))?;
    let mut mac = Mac::default();
    for (word, bytes) in (FIRST_ADDRESS_WORD..).zip(mac.chunks_mut(2)) {
        bytes.copy_from_slice(&read(bar, word, address_bits).to_le_bytes());
    }
    // A card that leaves the bus halfway gives ones for the rest.
    match mac[0] & 1 == 0 && mac != Mac::default() {
        true => Ok(mac),
        false => Err(error!(EIO, "the EEPROM holds no unicast address")),
    }
}
