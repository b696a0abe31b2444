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
    ring.at_least(16)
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
        let units = 0..self.bench.wires.len();
        let ports = |stem| units.clone().map(move |unit| format!("dev.{stem}.{unit}"));
        let of_port = |port| tunables.map(|(leaf, value)| (format!("{port}.iflib.{leaf}"), value));
        let mut all = Vec::from_iter(self.driver.stems.iter().flat_map(ports).flat_map(of_port));
        // The bus withholds messages from a driver that asks for its own.
        for (leaf, kind) in [("msix", Interrupts::Msix), ("msi", Interrupts::Msi)] {
            let value = (tuning.interrupts < kind).then_some(0);
            all.push((format!("hw.pci.enable_{leaf}"), value));
        }
        for (name, value) in all {
            if self
                .options
                .settings
                .iter()
                .all(|(given, _)| *given != name)
            {
                let request = Request::Set(name, value.map(i64::from));
                self.bench.control.tell(request)?;
            }
        }
        Ok(())
    }
}
