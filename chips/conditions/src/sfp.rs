//! SFP+ modules, and the boards that take them.

use serde::{Deserialize, Serialize};

use crate::Media;

/// What is in an SFP+ cage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Module {
    /// Intel's dual-rate 10GBASE-SR and 1000BASE-SX optics.
    #[default]
    IntelSr,
    /// Intel's dual-rate 10GBASE-LR and 1000BASE-LX optics.
    IntelLr,
    /// Intel's 10GBASE-SR optics without a second rate.
    IntelSrOnly,
    /// The same for 10GBASE-LR. They stretch the I2C clock.
    IntelLrOnly,
    /// Another vendor's 10GBASE-SR optics. They work, but drivers refuse them by default.
    ThirdPartySr,
    /// A passive direct-attach cable.
    PassiveCable,
    /// A limiting active one.
    ActiveCable,
    /// 1000BASE-SX optics.
    Sx,
    /// 1000BASE-LX optics.
    Lx,
    /// A 1000BASE-T module. It stretches the I2C clock.
    Copper,
    /// 10G optics that claim none of the standards that drivers know.
    Unlisted,
    /// 10G optics whose identifier is not that of an SFP.
    Foreign,
    /// Nothing.
    Empty,
}

impl Module {
    /// Each, with what a user types and how a finding puts it.
    const ALL: [(Self, &str, &str); 13] = [
        (Self::IntelSr, "intel", "dual-rate SR optics"),
        (Self::IntelLr, "intel-lr", "dual-rate LR optics"),
        (Self::IntelSrOnly, "sr", "SR optics"),
        (Self::IntelLrOnly, "lr", "LR optics that stretch the clock"),
        (Self::ThirdPartySr, "third-party", "another vendor's optics"),
        (Self::PassiveCable, "passive", "a passive cable"),
        (Self::ActiveCable, "active", "an active cable"),
        (Self::Sx, "sx", "1000BASE-SX optics"),
        (Self::Lx, "lx", "1000BASE-LX optics"),
        (Self::Copper, "copper", "a 1000BASE-T module"),
        (Self::Unlisted, "unlisted", "optics of an unlisted kind"),
        (Self::Foreign, "foreign", "a module that is no SFP"),
        (Self::Empty, "empty", "an empty cage"),
    ];

    /// What a user types.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// As in "a passive cable".
    pub fn describe(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// The rates that it carries.
    pub fn media(self) -> Media {
        match self {
            Self::IntelSr | Self::IntelLr => Media::G1_FULL | Media::G10_FULL,
            Self::Sx | Self::Lx | Self::Copper => Media::G1_FULL,
            Self::Empty => Media::empty(),
            _ => Media::G10_FULL,
        }
    }
}

impl std::str::FromStr for Module {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|(_, own, _)| *own == name);
        let names = || Self::ALL.map(|(_, name, _)| name).join(", ");
        (found.map(|(module, ..)| module)).ok_or_else(|| format!("choose one of {}", names()))
    }
}

/// How a board with an SFP+ cage differs from a plain one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SfpBoard {
    /// It does not.
    #[default]
    Plain,
    /// The port is the chip's second.
    SecondPort,
    /// Its EEPROM allows any vendor's modules.
    AnyModule,
    /// An empty cage picks up its neighbour's signal, and shows a link.
    Crosstalk,
    /// Its EEPROM says that this cannot happen.
    NoCrosstalk,
    /// Its EEPROM keeps the link off until a driver allows it.
    LinkDisabled,
    /// A management controller shares the port, and needs the link without a driver.
    Shared,
    /// A controller is set to receive, but the firmware passes nothing through.
    NoPassThrough,
    /// The firmware would, but no controller receives.
    NoController,
    /// Both are set up, and their clock is stopped.
    ManagementStopped,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_parses_back() {
        for (module, ..) in Module::ALL {
            assert_eq!(module.name().parse(), Ok(module));
        }
        let refusal = "qsfp".parse::<Module>().unwrap_err();
        assert!(refusal.contains("third-party, passive"), "{refusal}");
    }
}
