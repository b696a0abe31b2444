//! A PHY's error counters, by which `e1000_check_phy_82574` in Linux and DPDK tells a hang.

use std::time::Duration;

use control::conditions::{Condition, PhyHealth};
use control::port::{Media, Method};

use crate::bench::Step;
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::exchange::PATIENCE;
use crate::scenarios::link::{expect_medium, expect_steady};
use crate::scenarios::traffic::mount_smallest;

/// Linux looks every two seconds, and acts the second time.
const WATCH: Duration = Duration::from_secs(10);

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.arrange(Condition::Phy(PhyHealth::Sound))?;
    mount_smallest(trial)?;
    // No PHY comes out of a reset with this one.
    if trial.interface().media.contains(Media::M100_FULL) {
        trial.configure(|settings| settings.media = Media::M100_FULL)?;
    }
    trial.up()?;
    for (name, health) in [
        ("receive errors", PhyHealth::ReceiveErrors),
        ("idle errors", PhyHealth::IdleErrors),
    ] {
        trial.case(name, |trial| {
            trial.arrange(Condition::Phy(health))?;
            expect_steady(trial, true, WATCH)?;
            trial.pass_both_ways(2)
        })?;
    }
    trial.case("a hang", hang)
}

/// FreeBSD and DPDK never look for one. A driver that does must bring the link back as it was.
fn hang(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.arrange(Condition::Phy(PhyHealth::Hung))?;
    trial.sleep(WATCH)?;
    expect_medium(trial)?;
    let frame = trial.raw(trial.inbound(), MIN_FRAME);
    trial.deliver(vec![frame])?;
    if trial.received(PATIENCE)?.is_empty() {
        let message = format!(
            "{} leaves its PHY hung for {} s, with both error counters full",
            trial.interface().name,
            WATCH.as_secs()
        );
        return trial.warn("board/phy-hung", Method::TICK, message);
    }
    trial.pass_both_ways(2)
}
