//! Steps that a driver starts and waits for, made to fail.
//!
//! They are those that Linux's and DPDK's drivers poll for with a limit, or test for an error.

use control::device_fault::HardwareStep;
use guard::Chip;
use regs::em::{self, eerd, mdic};
use regs::ixgbe::{self, i2cctl};

use super::transmitter::is_per_queue;
use super::trigger::{Access, Place};

/// A write, with the value of the write just before it if that went to the same register.
#[derive(Clone, Copy)]
struct Write {
    register: u32,
    value: u32,
    previous: Option<u32>,
}

impl Write {
    fn sets(self, register: u32, bits: u32) -> bool {
        self.register == register && self.value & bits != 0
    }
}

struct Recipe {
    step: HardwareStep,
    chips: &'static [Chip],
    starts: fn(Write) -> bool,
    /// The bits of the starting register that the device does not get. With all, it gets no write.
    withheld: u32,
    /// The register that tells how the step goes, if that is not the one that starts it.
    status: Option<u32>,
    /// What that reads as, given the last write to the starting register and its true value.
    shows: fn(u32, u32) -> u32,
}

const EM: &[Chip] = &[Chip::I82540, Chip::I82574];
const I82574: &[Chip] = &[Chip::I82574];
const I82599: &[Chip] = &[Chip::I82599];
const EVERYTHING: u32 = u32::MAX;
const BOTH_LINES: u32 = i2cctl::CLK_OUT | i2cctl::DATA_OUT;

/// A step that runs as usual, and only seems not to end.
const fn unfinished(
    step: HardwareStep,
    chips: &'static [Chip],
    starts: fn(Write) -> bool,
    status: Option<u32>,
    shows: fn(u32, u32) -> u32,
) -> Recipe {
    Recipe {
        step,
        chips,
        starts,
        withheld: 0,
        status,
        shows,
    }
}

/// A command that never gets to the device.
const fn swallowed(
    step: HardwareStep,
    chips: &'static [Chip],
    starts: fn(Write) -> bool,
    shows: fn(u32, u32) -> u32,
) -> Recipe {
    Recipe {
        withheld: EVERYTHING,
        ..unfinished(step, chips, starts, None, shows)
    }
}

/// `SHIFT` is where the address starts in `EERD`. The checksum is the same word on all these chips.
fn is_checksum<const SHIFT: u32>(command: u32) -> bool {
    command & eerd::START != 0 && (command & 0xffff) >> SHIFT == u32::from(ixgbe::eeprom::CHECKSUM)
}

const fn wrong_checksum<const EERD: u32, const SHIFT: u32>(chips: &'static [Chip]) -> Recipe {
    unfinished(
        HardwareStep::NvmChecksum,
        chips,
        |write| write.register == EERD && is_checksum::<SHIFT>(write.value),
        None,
        |command, value| value ^ u32::from(is_checksum::<SHIFT>(command)) << eerd::DATA_SHIFT,
    )
}

fn is_queue_control(register: u32) -> bool {
    is_per_queue(register, ixgbe::rxdctl) || is_per_queue(register, ixgbe::txdctl)
}

/// With nobody else on the bus, each line is as the driver leaves it.
fn lone_master(driven: u32, _: u32) -> u32 {
    let level = |output, input| {
        if driven & output == 0 {
            0
        } else {
            output | input
        }
    };
    level(i2cctl::CLK_OUT, i2cctl::CLK_IN) | level(i2cctl::DATA_OUT, i2cctl::DATA_IN)
}

static RECIPES: &[Recipe] = &[
    swallowed(
        HardwareStep::PhyError,
        EM,
        |write| write.register == em::MDIC,
        |command, _| command | mdic::READY | mdic::ERROR | mdic::DATA_MASK,
    ),
    swallowed(
        HardwareStep::PhyTimeout,
        EM,
        |write| write.register == em::MDIC,
        |command, _| command & !mdic::READY,
    ),
    swallowed(
        HardwareStep::ModuleSilent,
        I82599,
        // The start condition: data falls while the clock is high.
        |write| {
            write.register == ixgbe::I2CCTL
                && write.value & BOTH_LINES == i2cctl::CLK_OUT
                && write
                    .previous
                    .is_some_and(|was| was & BOTH_LINES == BOTH_LINES)
        },
        lone_master,
    ),
    swallowed(
        HardwareStep::NvmTimeout,
        EM,
        |write| write.sets(em::EERD, eerd::START),
        |command, _| command,
    ),
    swallowed(
        HardwareStep::NvmTimeout,
        I82599,
        |write| write.sets(ixgbe::EERD, ixgbe::eerd::START),
        |command, _| command,
    ),
    wrong_checksum::<{ em::EERD }, { eerd::ADDR_SHIFT_82540 }>(&[Chip::I82540]),
    wrong_checksum::<{ em::EERD }, { eerd::ADDR_SHIFT_82574 }>(I82574),
    wrong_checksum::<{ ixgbe::EERD }, { ixgbe::eerd::ADDR_SHIFT }>(I82599),
    unfinished(
        HardwareStep::NvmLoad,
        I82574,
        |write| write.sets(em::CTRL, em::ctrl::RST),
        Some(em::EECD),
        |_, value| value & !em::eecd::AUTO_RD,
    ),
    unfinished(
        HardwareStep::Reset,
        EM,
        |write| write.sets(em::CTRL, em::ctrl::RST),
        None,
        |_, value| value | em::ctrl::RST,
    ),
    unfinished(
        HardwareStep::Reset,
        I82599,
        |write| write.sets(ixgbe::CTRL, ixgbe::ctrl::RST_MASK),
        None,
        |command, value| value | command & ixgbe::ctrl::RST_MASK,
    ),
    unfinished(
        HardwareStep::MasterDisable,
        I82574,
        |write| {
            write.sets(em::CTRL, em::ctrl::GIO_MASTER_DISABLE) && write.value & em::ctrl::RST == 0
        },
        Some(em::STATUS),
        |_, value| value | em::status::GIO_MASTER_ENABLE,
    ),
    unfinished(
        HardwareStep::MasterDisable,
        I82599,
        |write| {
            write.sets(ixgbe::CTRL, ixgbe::ctrl::GIO_DIS)
                && write.value & ixgbe::ctrl::RST_MASK == 0
        },
        Some(ixgbe::STATUS),
        |_, value| value | ixgbe::status::GIO,
    ),
    Recipe {
        withheld: ixgbe::rxdctl::ENABLE,
        ..unfinished(
            HardwareStep::QueueEnable,
            I82599,
            |write| write.value & ixgbe::rxdctl::ENABLE != 0 && is_queue_control(write.register),
            None,
            |_, value| value,
        )
    },
    unfinished(
        HardwareStep::QueueDisable,
        I82599,
        |write| {
            write.value & ixgbe::rxdctl::ENABLE == 0
                && [ixgbe::rxdctl(0), ixgbe::txdctl(0)].contains(&write.register)
        },
        None,
        |_, value| value | ixgbe::rxdctl::ENABLE,
    ),
    unfinished(
        HardwareStep::LinkRestart,
        I82599,
        |write| write.sets(ixgbe::AUTOC, ixgbe::autoc::AN_RESTART),
        Some(ixgbe::ANLP1),
        |_, value| value & !ixgbe::anlp1::AN_STATE_MASK,
    ),
    unfinished(
        HardwareStep::ReceiverDrain,
        I82599,
        |write| write.sets(ixgbe::SECRXCTRL, ixgbe::secrxctrl::RX_DIS),
        Some(ixgbe::SECRXSTAT),
        |_, value| value & !ixgbe::secrxstat::SECRX_RDY,
    ),
];

const _: () = assert!(ixgbe::rxdctl::ENABLE == ixgbe::txdctl::ENABLE);

fn recipes(chip: Chip) -> impl Iterator<Item = &'static Recipe> {
    (RECIPES.iter()).filter(move |recipe| recipe.chips.contains(&chip))
}

pub fn offered(chip: Chip) -> Vec<HardwareStep> {
    recipes(chip).map(|recipe| recipe.step).collect()
}

#[derive(Default)]
pub struct Steps {
    failing: Option<Failing>,
    last_write: Option<(u32, u32)>,
}

struct Failing {
    recipe: &'static Recipe,
    /// If not, it ends when the driver starts the next step.
    lasts: bool,
    register: u32,
    /// Absent until the write that it strikes at has come.
    command: Option<u32>,
}

impl Steps {
    fn describe(&self, register: u32, value: u32) -> Write {
        let last = self.last_write.filter(|(last, _)| *last == register);
        Write {
            register,
            value,
            previous: last.map(|(_, value)| value),
        }
    }

    pub fn starts(&self, chip: Chip, step: HardwareStep, access: Access) -> bool {
        let (Place::Register(register), Some(value)) = (access.place, access.written) else {
            return false;
        };
        let write = self.describe(register, value);
        recipes(chip).any(|recipe| recipe.step == step && (recipe.starts)(write))
    }

    /// Fails the step that `access` is about to start.
    pub fn fail(&mut self, chip: Chip, step: HardwareStep, lasts: bool, access: Access) {
        if let Place::Register(register) = access.place {
            let recipe = recipes(chip).find(|recipe| recipe.step == step);
            self.failing = recipe.map(|recipe| Failing {
                recipe,
                lasts,
                register,
                command: None,
            });
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failing.is_some()
    }

    pub fn write(&mut self, register: u32, value: u32) -> Option<u32> {
        let write = self.describe(register, value);
        self.last_write = Some((register, value));
        self.failing
            .take_if(|it| !it.lasts && it.command.is_some() && (it.recipe.starts)(write));
        let Some(failing) = self.failing.as_mut().filter(|it| it.register == register) else {
            return Some(value);
        };
        failing.command = Some(value);
        let withheld = failing.recipe.withheld;
        (withheld != EVERYTHING).then_some(value & !withheld)
    }

    pub fn read(&self, register: u32, value: u32) -> u32 {
        match &self.failing {
            Some(Failing {
                recipe,
                register: start,
                command: Some(command),
                ..
            }) if recipe.status.unwrap_or(*start) == register => (recipe.shows)(*command, value),
            _ => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_step_fails_once_or_from_then_on(#[values(false, true)] lasts: bool) {
        let (mut steps, command) = (Steps::default(), mdic::OP_READ);
        let access = Access {
            place: Place::Register(em::MDIC),
            written: Some(command),
        };
        assert!(steps.starts(Chip::I82574, HardwareStep::PhyTimeout, access));
        assert!(!steps.starts(Chip::I82599, HardwareStep::PhyTimeout, access));
        steps.fail(Chip::I82574, HardwareStep::PhyTimeout, lasts, access);
        assert_eq!(steps.write(em::MDIC, command), None);
        assert_eq!(steps.read(em::MDIC, mdic::READY), command);
        assert_eq!(steps.read(em::STATUS, 7), 7);
        assert_eq!(steps.write(em::MDIC, command).is_none(), lasts);
    }
}
