//! Each ring's registers: when they may be written, and what they may hold.

mod doorbell;
mod lap;

use std::collections::BTreeMap;
use std::fmt;

use self::lap::Lap;
use crate::shadow::{Event, Shadow};
use crate::state::{ORDER, Rules, Seen, Write};
use crate::table::Part;
use crate::{Direction, Finding, Host, Site};

pub const DESCRIPTOR_SIZE: u32 = 16;

/// One ring of the chip. It shows as "RX queue 0".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queue {
    pub direction: Direction,
    pub index: usize,
    /// The offset of its first register.
    pub registers: u32,
}

impl Queue {
    pub fn offset(self, part: Part) -> u32 {
        self.registers + part as u32
    }

    pub fn base(self, shadow: &Shadow) -> u64 {
        let half = |part| u64::from(shadow.value(self.offset(part)));
        half(Part::BaseHigh) << 32 | half(Part::BaseLow)
    }

    pub fn slots(self, shadow: &Shadow) -> u32 {
        shadow.value(self.offset(Part::Length)) / DESCRIPTOR_SIZE
    }

    pub fn tail(self, shadow: &Shadow) -> Option<&Event> {
        shadow.written(self.offset(Part::Tail))
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} queue {}", self.direction, self.index)
    }
}

#[derive(Clone, Copy)]
struct Enabled {
    /// As in "RCTL.EN".
    by: &'static str,
    site: Site,
    had_ring: bool,
}

#[derive(Default)]
pub struct Ring {
    enabled: Option<Enabled>,
    /// The first slot that the chip has not been given.
    pub next: u32,
    /// The chip has been given descriptors since the ring was programmed.
    pub is_used: bool,
    /// The base at which the host was told that the chip has it.
    taken: Option<u64>,
    lap: Lap,
}

impl Ring {
    pub fn started(&self) -> Option<Site> {
        self.enabled.as_ref().map(|enabled| enabled.site)
    }

    fn let_go(&mut self, host: &dyn Host) {
        if let Some(base) = self.taken.take() {
            host.ring_released(base);
        }
    }
}

pub struct Rings {
    rings: BTreeMap<Queue, Ring>,
    /// What a base must be a multiple of.
    alignment: u32,
    /// The bits that enable an RX and a TX queue.
    switches: [&'static str; 2],
    /// Whether the chip may have started DMA since its last reset.
    pub has_run: bool,
}

impl Rings {
    pub fn new(alignment: u32, switches: [&'static str; 2]) -> Self {
        Self {
            rings: BTreeMap::new(),
            alignment,
            switches,
            has_run: false,
        }
    }

    pub fn get(&self, queue: Queue) -> Option<&Ring> {
        self.rings.get(&queue)
    }

    pub fn enabled(&self, direction: Direction) -> impl Iterator<Item = (Queue, &Ring)> {
        let all = self.rings.iter().map(|(queue, ring)| (*queue, ring));
        all.filter(move |(queue, ring)| queue.direction == direction && ring.enabled.is_some())
    }

    /// Where the first queue of a direction was enabled.
    pub fn started(&self, direction: Direction) -> Option<Site> {
        self.enabled(direction).next()?.1.started()
    }

    /// The chip does no more DMA, for now.
    pub fn let_go(&mut self, host: &dyn Host) {
        self.rings.values_mut().for_each(|ring| ring.let_go(host));
    }

    pub fn reset(&mut self, host: &dyn Host) {
        self.let_go(host);
        self.rings.clear();
        self.has_run = false;
    }

    pub fn switch(&mut self, seen: &mut Seen<'_>, rules: &mut dyn Rules, queue: Queue, on: bool) {
        let ring = self.rings.entry(queue).or_default();
        if !on {
            ring.enabled = None;
            return ring.let_go(seen.host);
        }
        ring.enabled = Some(Enabled {
            by: self.switches[queue.direction as usize],
            site: seen.host.site(),
            had_ring: queue.slots(seen.shadow()) != 0,
        });
        seen.state.needs_audit = true;
        self.ring_doorbell(seen, rules, queue);
    }

    /// Follows a write to one of a ring's registers, which the shadow holds.
    pub fn write(
        &mut self,
        seen: &mut Seen<'_>,
        rules: &mut dyn Rules,
        (direction, part): (Direction, Part),
        write: &Write,
    ) {
        let queue = Queue {
            direction,
            index: write.register.index,
            registers: write.register.offset - part as u32,
        };
        if part == Part::Tail {
            return self.ring_doorbell(seen, rules, queue);
        }
        let ring = self.rings.entry(queue).or_default();
        if let Some(finding) = judge_move(seen, rules, ring, (queue, part), write) {
            seen.report(finding);
        }
        ring.let_go(seen.host);
        (ring.is_used, ring.lap) = (false, Lap::default());
        if part == Part::Head {
            ring.next = write.event.value;
        }
        if direction == Direction::Tx {
            *rules.gatherer(queue.index) = Default::default();
        }
    }

    /// The driver follows a TX queue by its head, and so need not wait for write-backs.
    pub fn head_was_read(&mut self, queue: Queue) {
        if let Some(ring) = self.rings.get_mut(&queue) {
            ring.lap.follows_head = true;
        }
    }

    /// With bus mastering on, a check of the stack's has said it already.
    pub fn check_stopped(&self, seen: &mut Seen<'_>) {
        for (queue, ring) in &self.rings {
            if let Some(Enabled { by, site, .. }) = ring.enabled
                && ring.is_used
                && !seen.state.is_master
            {
                let message = format!(
                    "the driver detaches with {by} set and descriptors in {queue}, so DMA resumes \
                     when the next owner switches bus mastering on"
                );
                seen.report(Finding::error(ORDER, by, message).at("enabled here", site));
            }
        }
    }
}

/// Judges a write to a ring's base, length or head.
fn judge_move(
    seen: &Seen<'_>,
    rules: &dyn Rules,
    ring: &Ring,
    (queue, part): (Queue, Part),
    write: &Write,
) -> Option<Finding> {
    let Enabled { by, site, had_ring } = ring.enabled?;
    let severity = match ring.is_used {
        true => crate::Severity::Error,
        false => rules.moving_idle_ring(queue.direction, part)?,
    };
    let finding = if had_ring || ring.is_used {
        let problem = format!("while {by} is set, and the chip may have fetched from {queue}");
        seen.out_of_order(write, &problem).at("enabled here", site)
    } else {
        let message = format!(
            "{by} is set before {queue} has its ring: {} is written only afterwards",
            write.register
        );
        Finding::error(ORDER, by, message)
            .at("enabled here", site)
            .at("the ring is programmed here", write.event.site)
    };
    Some(finding.rated(severity))
}
