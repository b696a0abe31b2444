//! Chips keep a packet's layout for the next one, and drivers remember what the chip keeps.

use std::time::Duration;

use control::port::Capabilities;

use super::exchange::{self, cuts, outbound, sums};
use super::tso;
use crate::bench::Step;
use crate::checks::segments::Order;
use crate::frames::datagram::{CUSTOMER_TAG, DESTINATION, Flaw, Ip, TCP, UDP, timestamps};
use crate::scenarios::trial::{Trial, skip};
use crate::scenarios::tuning::Tuning;

/// Enough for a chip to report what it has sent.
const WRITE_BACK: Duration = Duration::from_millis(1);

/// The framework ticks every 500 ms.
const OVER_A_TICK: Duration = Duration::from_millis(550);

/// The work on a packet. Each differs from some other in one respect alone.
#[derive(Clone, Copy)]
enum Kind {
    Plain,
    Tag(u16),
    Sum(Ip, u8),
    SumWithTag(u16),
    SumBehindTag,
    SumBehindOptions(Ip),
    Cut(Ip, usize),
    CutWithTimestamps,
    CutWithTag,
}

const WITHOUT_TSO: [Kind; 12] = [
    Kind::Plain,
    Kind::Tag(5),
    Kind::Tag(6),
    Kind::Sum(Ip::V4, TCP),
    Kind::Sum(Ip::V4, UDP),
    Kind::Sum(Ip::V6, TCP),
    Kind::Sum(Ip::V6, UDP),
    Kind::SumWithTag(5),
    Kind::SumWithTag(6),
    Kind::SumBehindTag,
    Kind::SumBehindOptions(Ip::V4),
    Kind::SumBehindOptions(Ip::V6),
];

const WITH_TSO: [Kind; 9] = [
    Kind::Plain,
    Kind::Sum(Ip::V4, TCP),
    Kind::Sum(Ip::V4, UDP),
    Kind::Sum(Ip::V6, TCP),
    Kind::Cut(Ip::V4, 100),
    Kind::Cut(Ip::V4, 120),
    Kind::Cut(Ip::V6, 100),
    Kind::CutWithTimestamps,
    Kind::CutWithTag,
];

impl Kind {
    fn needs(self) -> Capabilities {
        match self {
            Self::Plain => Capabilities::empty(),
            Self::Tag(_) => Capabilities::VLAN_INSERT,
            Self::Sum(ip, _) | Self::SumBehindOptions(ip) => sums(ip),
            Self::SumWithTag(_) => sums(Ip::V4) | Capabilities::VLAN_INSERT,
            Self::SumBehindTag => sums(Ip::V4),
            Self::Cut(ip, _) => cuts(ip),
            Self::CutWithTimestamps => cuts(Ip::V4),
            Self::CutWithTag => cuts(Ip::V4) | Capabilities::VLAN_INSERT,
        }
    }

    fn order(self, trial: &mut Trial) -> Order {
        // One length for all would let a driver keep that too.
        let len = trial.random.usize(121..200);
        let mut tcp = |ip| outbound(trial, ip, TCP, len);
        match self {
            Self::Plain => Order::plain(tcp(Ip::V4).with(|it| it.flaw = Some(Flaw::BothSums))),
            Self::Tag(tag) => Self::Plain.order(trial).tagged(tag),
            Self::Sum(ip, protocol) => Order::summed(outbound(trial, ip, protocol, len)),
            Self::SumWithTag(tag) => Order::summed(tcp(Ip::V4)).tagged(tag),
            Self::SumBehindTag => {
                Order::summed(tcp(Ip::V4).with(|it| it.tags.push((CUSTOMER_TAG, 5))))
            }
            // This header is as long as IPv6's.
            Self::SumBehindOptions(Ip::V4) => {
                Order::summed(tcp(Ip::V4).with(|it| it.ip_options = 20))
            }
            Self::SumBehindOptions(Ip::V6) => {
                Order::summed(tcp(Ip::V6).with(|it| it.extensions.push((DESTINATION, 8))))
            }
            Self::Cut(ip, mss) => tso::order(trial, ip, len, mss, |_| {}),
            Self::CutWithTimestamps => tso::order(trial, Ip::V4, len, 100, |it| {
                it.tcp_options = timestamps(1, 2)
            }),
            Self::CutWithTag => Self::Cut(Ip::V4, 100).order(trial).tagged(5),
        }
    }
}

pub fn run(trial: &mut Trial) -> Step<()> {
    trial.mount(Tuning::default())?;
    let interface = trial.interface();
    // The smallest ring makes contexts fall on its last slot.
    let tuning = Tuning {
        tx_slots: Some(interface.tx.min_slots),
        queues: Some(1),
        ..Tuning::default()
    };
    let has_queues = interface.max_queues > 1;
    exchange::start(trial, tuning)?;
    for_each_set(trial, "pairs", pairs)?;
    for_each_set(trial, "a nearly full ring", nearly_full)?;
    for_each_set(trial, "no interrupts", left_to_the_tick)?;
    for_each_set(trial, "restarts", restarts)?;
    if has_queues {
        exchange::start(
            trial,
            Tuning {
                queues: Some(2),
                ..tuning
            },
        )?;
    }
    for_each_set(trial, "two queues", two_queues)
}

/// Runs a case on the kinds that the driver declares, first without TSO.
fn for_each_set(
    trial: &mut Trial,
    name: &str,
    case: fn(&mut Trial, &[Kind]) -> Step<()>,
) -> Step<()> {
    for (work, kinds) in [("checksums and tags", &WITHOUT_TSO[..]), ("TSO", &WITH_TSO)] {
        let mut kinds = Vec::from(kinds);
        kinds.retain(|kind| trial.declares(kind.needs()));
        let is_behind_tag = |kind: &Kind| matches!(kind, Kind::SumBehindTag);
        if kinds.iter().any(is_behind_tag) && !trial.can_judge("work behind a tag")? {
            kinds.retain(|kind| !is_behind_tag(kind));
        }
        let is_own = |kind: &Kind| match work {
            "TSO" => matches!(kind, Kind::Cut(..)),
            _ => !kind.needs().is_empty(),
        };
        trial.case(&format!("{name} with {work}"), |trial| {
            match kinds.iter().any(is_own) {
                true => case(trial, &kinds),
                false => skip("the driver declares no such offload"),
            }
        })?;
    }
    Ok(())
}

/// Each kind follows each kind, itself too, and then kinds return after a random few others.
fn pairs(trial: &mut Trial, kinds: &[Kind]) -> Step<()> {
    let mut turns = Vec::new();
    for (index, &first) in kinds.iter().enumerate() {
        turns.push(first);
        turns.extend(
            kinds[index + 1..]
                .iter()
                .flat_map(|&second| [first, second]),
        );
        turns.push(first);
    }
    turns.extend((0..32).map(|_| kinds[trial.random.usize(..kinds.len())]));
    let orders = Vec::from_iter(turns.into_iter().map(|kind| kind.order(trial)));
    exchange::send(trial, &orders)
}

/// The most segments of memory that the chip takes for a packet.
fn most_fragments(trial: &Trial, order: &Order) -> usize {
    let interface = trial.interface();
    order
        .mss
        .map_or(interface.tx_max_segments, |_| interface.tso_max_segments) as usize
}

/// The headers are the first of `count` fragments. There are fewer if the chip or the payload
/// allows no more.
fn in_pieces(trial: &mut Trial, kind: Kind, count: usize) -> Order {
    let mut order = kind.order(trial);
    let payload = order.packet.payload.len();
    let count = count.min(most_fragments(trial, &order)).min(payload);
    if count > 1 {
        order.fragments = vec![(payload / count) as u16; count];
        order.fragments[0] = order.packet.headers_len() as u16;
        order.fragments[count - 1] = payload as u16;
    }
    order
}

/// Each batch finds the ring empty, and leaves one slot less for a packet of the most fragments.
/// So that packet just fits, and just does not, whatever the offloads take for themselves.
fn nearly_full(trial: &mut Trial, kinds: &[Kind]) -> Step<()> {
    let (&filler, others) = kinds.split_last().expect("a set has kinds");
    let sample = filler.order(trial);
    let most = most_fragments(trial, &sample).min(sample.packet.payload.len());
    let whole_fillers = ((trial.interface().tx.slots as usize - 1) / most).saturating_sub(1);
    for (count, &last) in (1..=most).zip(others.iter().rev().cycle()) {
        let mut batch = Vec::from_iter((0..whole_fillers).map(|_| in_pieces(trial, filler, most)));
        batch.push(in_pieces(trial, filler, count));
        batch.push(in_pieces(trial, last, usize::MAX));
        trial.sleep(WRITE_BACK)?;
        exchange::send(trial, &batch)?;
    }
    Ok(())
}

/// No interrupt and no later packet takes the finished packets back, so a tick finds them.
fn left_to_the_tick(trial: &mut Trial, kinds: &[Kind]) -> Step<()> {
    trial.need_peer_to("take frames while the port takes none", |peer| {
        peer.is_independent
    })?;
    let orders = Vec::from_iter(kinds.iter().map(|kind| kind.order(trial)));
    trial.with_interrupts_held(|trial| {
        exchange::send(trial, &orders)?;
        trial.sleep(OVER_A_TICK)
    })?;
    exchange::send(trial, &orders)
}

/// The first packet after a restart is like the last one before it, which the chip has forgotten.
fn restarts(trial: &mut Trial, kinds: &[Kind]) -> Step<()> {
    let count = if trial.wire().is_in_virtual_time {
        3
    } else {
        1
    };
    for kind in kinds[1..].iter().rev().step_by(3).take(count) {
        let [before, after] = [(); 2].map(|()| kind.order(trial));
        exchange::send(trial, &[before])?;
        trial.set_up(false)?;
        trial.up()?;
        exchange::send(trial, &[after])?;
    }
    Ok(())
}

/// One queue keeps to a kind, while the other changes. Some chips have one context for both.
fn two_queues(trial: &mut Trial, kinds: &[Kind]) -> Step<()> {
    if trial.interface().queues < 2 {
        return skip("the interface has one queue");
    }
    let mut orders = Vec::new();
    for (steady, &kind) in [0, 1].into_iter().cycle().zip(&kinds[1..]) {
        let other = kinds[trial.random.usize(1..kinds.len())];
        for (queue, kind) in [(steady, kind), (1 - steady, other), (steady, kind)] {
            orders.push(Order {
                queue,
                ..kind.order(trial)
            });
        }
    }
    exchange::send(trial, &orders)
}
