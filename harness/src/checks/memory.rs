//! While mounted, ring and LRO memory must equal what the queue configuration predicts.

use std::collections::BTreeMap;
use std::time::Duration;

use control::census::{Census, Holding, Usage};
use control::evidence::Violation;
use control::port::{Interface, RingShape, SetShape};
use control::stack::Request;

use super::counted;
use super::leaks::memory_change;
use crate::bench::{Control, Step};

const PAGE_SIZE: u64 = 4096;

/// Buffers are off their count for as long as frames are on their way through the rings.
const SETTLE_TRIES: u32 = 250;
const SETTLE_PAUSE: Duration = Duration::from_millis(20);

const RINGS: &str = "ring";
const LRO: &str = "LRO";
const BUFFERS: &str = "mbuf_cluster";

/// What an interface must hold, by malloc type or zone.
fn predict(interface: &Interface, up: bool) -> [(&'static str, Usage); 3] {
    let Interface { tx, rx, lro, .. } = *interface;
    let for_each_queue = |count: u32, bytes: u64| Usage {
        count: i64::from(count * interface.queues),
        bytes: (bytes * u64::from(interface.queues)).cast_signed(),
    };
    let [tx_set, rx_set] = [tx, rx].map(|ring: RingShape| {
        ring.set.unwrap_or(SetShape {
            rings: 1,
            pages: (ring.slots * ring.descriptor_size).div_ceil(PAGE_SIZE as u32),
            buffers: ring.slots.saturating_sub(1),
        })
    });
    let (rings, pages) = (tx_set.rings + rx_set.rings, tx_set.pages + rx_set.pages);
    let buffers = if up { rx_set.buffers } else { 0 };
    [
        (RINGS, for_each_queue(rings, u64::from(pages) * PAGE_SIZE)),
        (
            LRO,
            for_each_queue(
                2,
                (lro.table_size + lro.slot_size * rx.slots.min(lro.max_slots)).into(),
            ),
        ),
        (
            BUFFERS,
            for_each_queue(
                buffers,
                u64::from(buffers) * u64::from(interface.rx_buffer_size),
            ),
        ),
    ]
}

/// Judges the memory of a mounted interface with no traffic under way. Returns what the mount added.
pub fn check(
    control: &mut Control,
    before: &Census,
    interface: &Interface,
    up: bool,
) -> Step<BTreeMap<String, Usage>> {
    let mut tries = 0;
    loop {
        let census = control.census()?;
        let added = memory_change(before, &census);
        if interface.owns_rings {
            return Ok(added);
        }
        let mut broken = compare(&added, interface, up, &[]);
        tries += 1;
        // A driver that holds packets of its own keeps the count off for good.
        let may_settle = tries < SETTLE_TRIES && !census.resources.contains_key("mbuf");
        if !may_settle
            || !broken
                .iter()
                .any(|violation| violation.check == "memory/rx-buffers")
        {
            // The list of holdings is long, so it is fetched only to explain a difference that stays.
            if !broken.is_empty() {
                broken = compare(&added, interface, up, &control.holdings_since(before)?);
            }
            control.violations.extend(broken);
            return Ok(added);
        }
        control.tell(Request::Sleep(SETTLE_PAUSE))?;
    }
}

/// `held` says what is the driver's own: it may hold packets, and an LRO block for each RX queue.
fn compare(
    added: &BTreeMap<String, Usage>,
    interface: &Interface,
    up: bool,
    held: &[Holding],
) -> Vec<Violation> {
    let by_driver = |holding: &&Holding| holding.origin.involves_module();
    let own = |kind: &'static str| {
        held.iter()
            .filter(by_driver)
            .filter(move |holding| holding.kind == kind)
    };
    let own_blocks: u64 = own("lro").map(|holding| holding.count).sum();

    let judge = |(name, mut expected): (&str, Usage)| {
        let found = added.get(name).copied().unwrap_or_default();
        if name == LRO && own_blocks <= interface.queues.into() {
            for holding in own("malloc").filter(|holding| holding.name == LRO) {
                expected.count += holding.count.cast_signed();
                expected.bytes += holding.bytes.cast_signed();
            }
        }
        if found == expected || name == BUFFERS && own("mbuf").next().is_some() {
            return None;
        }
        let (check, what) = match name {
            RINGS => ("memory/rings", "ring"),
            LRO => ("memory/lro", "LRO"),
            _ => ("memory/rx-buffers", "receive buffer"),
        };
        let amount = |usage: Usage| {
            format!(
                "{} bytes in {}",
                usage.bytes,
                counted(usage.count, "allocation")
            )
        };
        let message = format!(
            "{} holds {} of {what} memory, where {} of {} TX and {} RX descriptors should take {}",
            interface.name,
            amount(found),
            counted(interface.queues, "queue pair"),
            interface.tx.slots,
            interface.rx.slots,
            amount(expected),
        );
        let blocks = own("lro").filter(|_| name == LRO);
        Some(
            blocks.fold(Violation::new(check, message), |violation, block| {
                violation.at(
                    "the driver makes more than one block for each RX queue here",
                    block.origin.clone(),
                )
            }),
        )
    };
    predict(interface, up)
        .into_iter()
        .filter_map(judge)
        .collect()
}

#[cfg(test)]
mod tests {
    use control::port::LroShape;
    use rstest::rstest;

    use super::*;

    fn interface() -> Interface {
        let ring = |slots| RingShape {
            slots,
            descriptor_size: 16,
            min_slots: 8,
            max_slots: 4096,
            multiple: 8,
            set: None,
        };
        Interface {
            name: "x0".into(),
            sysctl_prefix: "dev.x.0".into(),
            mac: [2; 6],
            interrupts: "MSI-X".into(),
            monitor: None,
            queues: 2,
            max_queues: 2,
            tx: ring(264),
            rx: ring(2048),
            rx_buffer_size: 2048,
            lro: LroShape {
                table_size: 700,
                slot_size: 8,
                max_slots: 1024,
            },
            ..Interface::default()
        }
    }

    #[rstest]
    #[case::exact("ring", 0, None)]
    #[case::a_page_too_many("ring", 4096, Some("memory/rings"))]
    #[case::a_byte_too_few("LRO", -1, Some("memory/lro"))]
    #[case::a_buffer_missing("mbuf_cluster", -2048, Some("memory/rx-buffers"))]
    fn there_is_no_tolerance(#[case] name: &str, #[case] error: i64, #[case] check: Option<&str>) {
        let exact = [
            ("ring", 4, 2 * (8192 + 32768)),
            ("LRO", 4, 2 * (700 + 8192)),
            ("mbuf_cluster", 4094, 4094 * 2048),
        ];
        let mut added = BTreeMap::from(
            exact.map(|(name, count, bytes)| (name.to_owned(), Usage { count, bytes })),
        );
        added.get_mut(name).unwrap().bytes += error;
        let found = compare(&added, &interface(), true, &[]);
        assert_eq!(
            Vec::from_iter(found.iter().map(|violation| &violation.check[..])),
            Vec::from_iter(check)
        );
    }
}
