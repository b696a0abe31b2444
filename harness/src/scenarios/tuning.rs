//! The framework's tunables, which take effect at a mount.

use control::port::RingShape;
use control::stack::Request;

use super::Session;
use crate::bench::Step;

/// The best kind of interrupt that a mount may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupts {
    Intx,
    Msi,
    #[default]
    Msix,
}

/// `None` leaves the choice to the driver.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    pub tx_slots: Option<u32>,
    pub rx_slots: Option<u32>,
    pub queues: Option<u32>,
    pub interrupts: Interrupts,
}

/// The smallest RX ring to try. Some cases have half a dozen frames arrive at once, twice over.
pub fn fewest_rx_slots(ring: RingShape) -> u32 {
    slots_from(ring, 16)
}

/// The first size from `slots` on that the driver allows, or else its largest.
pub fn slots_from(ring: RingShape, slots: u32) -> u32 {
    (slots.next_multiple_of(ring.multiple)).clamp(ring.min_slots, ring.max_slots)
}

impl Session<'_> {
    /// Sets every port's tunables, but for those that the user has set.
    pub fn tune(&mut self, tuning: Tuning) -> Step<()> {
        let tunables = [
            ("override_ntxds", tuning.tx_slots),
            ("override_nrxds", tuning.rx_slots),
            ("override_nqs", tuning.queues),
            (
                "disable_msix",
                (tuning.interrupts < Interrupts::Msix).then_some(1),
            ),
            (
                "disable_msi",
                (tuning.interrupts < Interrupts::Msi).then_some(1),
            ),
        ];
        for unit in 0..self.bench.wires.len() {
            for (leaf, value) in tunables {
                let name = format!("dev.{}.{unit}.iflib.{leaf}", self.driver.short_name);
                if !self
                    .options
                    .settings
                    .iter()
                    .any(|(given, _)| *given == name)
                {
                    self.bench
                        .control
                        .tell(Request::Set(name, value.map(i64::from)))?;
                }
            }
        }
        Ok(())
    }
}
