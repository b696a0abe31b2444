//! Every step that a sequence can have. Drawing, shrinking, printing and reading all follow from this.

use control::port::{Capabilities as Can, Interface, MAX_INTERRUPT_GAP, Media};
use fastrand::Rng;

use super::action::Role::{Control, Judge, World};
use super::action::{Action, Field, Role, Verb};
use super::play::{Reference, changes, checks, faults, frames, loose, offloads};
use crate::bench::Step;
use crate::scenarios::Trial;

/// In the order of [`SWITCH`]'s words.
pub const SWITCHES: [Can; 13] = [
    Can::RX_CHECKSUM,
    Can::RX_CHECKSUM_IPV6,
    Can::TX_CHECKSUM,
    Can::TX_CHECKSUM_IPV6,
    Can::TSO4,
    Can::TSO6,
    Can::LRO,
    Can::VLAN_STRIP,
    Can::VLAN_INSERT,
    Can::VLAN_FILTER,
    Can::RSS,
    Can::KEEP_FCS,
    Can::LOOPBACK,
];

#[rustfmt::skip]
const SWITCH: Field = Field::word("", &[
    "rx-checksum", "rx-checksum-ipv6", "tx-checksum", "tx-checksum-ipv6", "tso4", "tso6", "lro",
    "vlan-strip", "vlan-insert", "vlan-filter", "rss", "keep-fcs", "loopback",
]);

/// In the order of [`MEDIUM`]'s words.
pub const MEDIA: [Media; 7] = [
    Media::AUTO,
    Media::M10_HALF,
    Media::M10_FULL,
    Media::M100_HALF,
    Media::M100_FULL,
    Media::G1_FULL,
    Media::G10_FULL,
];

#[rustfmt::skip]
const MEDIUM: Field = Field::word("", &[
    "auto", "10-half", "10-full", "100-half", "100-full", "1000-full", "10000-full",
]);

const ON: Field = Field::word("", &["off", "on"]);
const COUNT: Field = Field::number("", 1, 4000, 1, |random, _| scattered(random, 1, 24));
const MANY: Field = Field::number("", 1, 4000, 1, |random, _| scattered(random, 4, 300));
const SIZE: Field = Field::number("size", 60, 65_535, 60, size);
const QUEUE: Field = Field::number("queue", 0, 63, 0, |random, _| scattered(random, 1, 16) - 1);
const PIECES: Field = Field::number("pieces", 0, 2048, 0, |random, _| {
    u32::from(random.bool()) * scattered(random, 1, 2048)
});
const IP: Field = Field::word("ip", &["4", "6", "both"]);
const TAG_OUT: Field = Field::word("tag", &["none", "inserted", "in-frame"]);
const TAG_IN: Field = Field::word("tag", &["none", "in-frame"]);
const KEEP: Field = Field::number("keep", 0, 4096, 0, |random, _| {
    pick(random, &[0, 1, 2, 4096])
});
const AFTER: Field = Field::number("after", 0, 1_000_000, 0, |random, _| {
    scattered(random, 1, 1000) - 1
});
const GAP: Field = Field::time("gap", 50, 1_000_000, 400, |random, _| {
    scattered(random, 50, 800)
});

fn pick(random: &mut Rng, values: &[u32]) -> u32 {
    values[random.usize(..values.len())]
}

/// Each order of magnitude is as likely as the next.
fn scattered(random: &mut Rng, least: u32, most: u32) -> u32 {
    let bits = random.u32(least.ilog2()..=most.ilog2());
    random.u32(1 << bits..2 << bits).clamp(least, most)
}

/// Often at an end of a buffer. A step cuts it to the MTU.
fn size(random: &mut Rng, limits: &Interface) -> u32 {
    match random.u8(..8) {
        0 => random.u32(60..68),
        1 => 65_535,
        2 => limits.rx_buffer_size * random.u32(1..=4) + random.u32(..8) - 5,
        3 => random.u32(1500..9000),
        _ => scattered(random, 64, 1514),
    }
}

fn mtu(random: &mut Rng, limits: &Interface) -> u32 {
    let near_a_buffer = limits.rx_buffer_size * random.u32(1..=4) - random.u32(12..=24);
    let (small, any) = (random.u32(68..1500), random.u32(1500..=limits.max_mtu));
    let choices = [
        1500,
        1500,
        1501,
        9000,
        limits.max_mtu,
        near_a_buffer,
        small,
        any,
    ];
    pick(random, &choices).min(limits.max_mtu)
}

/// Mostly small, since small rings have the most ends for the fewest frames.
fn slots(random: &mut Rng, least: u32) -> u32 {
    match random.u8(..8) {
        0 => 0,
        1 | 2 => least,
        _ => scattered(random, least, least.max(400)),
    }
}

/// Mostly short, and else at the table's limit.
fn list_length(random: &mut Rng, limit: u32) -> u32 {
    pick(random, &[0, 1, 2, 3, 5, 20, limit, limit.saturating_add(1)])
}

fn switch(random: &mut Rng, limits: &Interface, likeliest: Can) -> u32 {
    let chances = (0..).zip(SWITCHES).flat_map(|(index, switch)| {
        let weight = if likeliest.contains(switch) { 4 } else { 1 };
        vec![index; weight * usize::from(limits.capabilities.contains(switch))]
    });
    pick(random, &Vec::from_iter(chances))
}

fn medium(random: &mut Rng, limits: &Interface) -> u32 {
    let declared = (0..)
        .zip(MEDIA)
        .filter(|(_, it)| limits.media.contains(*it));
    let indices = Vec::from_iter(declared.map(|(index, _)| index).chain([0, 0]));
    pick(random, &indices)
}

const fn verb(
    name: &'static str,
    role: Role,
    weight: u32,
    act: fn(&mut Trial<'_, '_>, &mut Reference, &Action) -> Step<()>,
    fields: &'static [Field],
) -> Verb {
    Verb {
        name,
        fields,
        role,
        needs: Can::empty(),
        weight,
        act,
    }
}

impl Verb {
    const fn needs(self, needs: Can) -> Self {
        Self { needs, ..self }
    }
}

#[rustfmt::skip]
pub const VERBS: &[Verb] = &[
    verb("mount", World, 2, changes::mount, &[
        Field::number("tx", 0, 32_768, 0, |random, limits| slots(random, limits.tx.min_slots)),
        Field::number("rx", 0, 32_768, 0, |random, limits| slots(random, limits.rx.min_slots)),
        Field::number("queues", 0, 64, 0, |random, _| pick(random, &[0, 1, 1, 2, 2, 3, 4, 7])),
        Field::word("interrupts", &["msix", "msi", "intx"]).drawn_by(|random, _| pick(random, &[0, 0, 0, 1, 2])),
        Field::word("addresses", &["low", "high"]).drawn_by(|random, _| pick(random, &[0, 0, 0, 1])),
    ]),
    verb("unmount", Control, 1, changes::unmount, &[]),
    verb("up", Control, 1, changes::up, &[]),
    verb("down", Control, 4, changes::down, &[]),
    verb("suspend", Control, 4, changes::suspend, &[]).needs(Can::SUSPEND),
    verb("resume", Control, 0, changes::resume, &[]).needs(Can::SUSPEND),
    verb("cable", World, 3, changes::cable, &[Field::word("", &["out", "in"])]),

    verb("mtu", Control, 6, changes::mtu, &[Field::number("", 68, 65_535, 1500, mtu)]),
    verb("enable", Control, 6, changes::enable, &[SWITCH.drawn_by(|random, limits| switch(random, limits, Can::VLAN_FILTER))]),
    verb("disable", Control, 6, changes::disable, &[SWITCH.drawn_by(|random, limits| switch(random, limits, Can::SWITCHES.difference(Can::OFF_AT_FIRST)))]),
    verb("address", Control, 3, changes::address, &[Field::word("", &["factory", "new"]).drawn_by(|random, _| pick(random, &[0, 1, 1]))]).needs(Can::FILTERS),
    verb("rss", Control, 3, changes::rss, &[Field::word("", &["table", "key"])]).needs(Can::RSS),
    verb("media", Control, 2, changes::media, &[MEDIUM.drawn_by(medium)]),
    verb("flow-control", Control, 2, changes::flow_control, &[Field::word("", &["off", "obey", "send", "both"])]).needs(Can::FLOW_CONTROL),
    verb("moderation", Control, 2, changes::moderation, &[
        Field::time("", 0, MAX_INTERRUPT_GAP, 0, |random, _| pick(random, &[0, 0, 7, 50, 200, 500, MAX_INTERRUPT_GAP])),
    ]).needs(Can::MODERATION),

    verb("promiscuous", Control, 3, changes::promiscuous, &[ON]).needs(Can::FILTERS),
    verb("all-multicast", Control, 2, changes::all_multicast, &[ON]).needs(Can::FILTERS),
    verb("unicast", Control, 4, changes::unicast, &[Field::number("", 0, 4096, 0, |random, limits| list_length(random, limits.unicast_filters)), KEEP]).needs(Can::FILTERS),
    verb("multicast", Control, 4, changes::multicast, &[Field::number("", 0, 4096, 0, |random, limits| list_length(random, limits.multicast_filters)), KEEP]).needs(Can::FILTERS),
    verb("vlans", Control, 3, changes::vlans, &[Field::number("", 0, 4096, 0, |random, _| list_length(random, 64)), KEEP]).needs(Can::VLAN_FILTER),

    verb("interrupts", Control, 3, changes::interrupts, &[Field::word("", &["served", "held"]).drawn_by(|random, _| pick(random, &[0, 1, 1]))]),
    verb("sleep", World, 4, changes::sleep, &[Field::time("", 1, 60_000_000, 1, |random, _| scattered(random, 1, 4_000_000))]),
    verb("delay", World, 2, faults::delay, &[
        Field::word("", &["handlers", "tasks", "locks"]),
        Field::time("time", 1, 500_000, 1000, |random, _| scattered(random, 4, 60_000)),
    ]),
    verb("await-link", Control, 1, changes::await_link, &[]),

    verb("fail-call", World, 2, faults::fail_call, &[Field::number("", 1, 1_000_000, 1, |random, _| scattered(random, 1, 500))]),
    verb("run-dry", World, 1, faults::run_dry, &[AFTER]),
    verb("spurious", World, 1, faults::spurious, &[AFTER]),
    verb("lose-interrupts", World, 1, faults::lose_interrupts, &[Field::number("", 1, 1000, 1, |random, _| scattered(random, 1, 8))]),
    verb("hang-transmitter", Control, 1, faults::hang_transmitter, &[]),
    verb("keep-semaphore", World, 1, faults::keep_semaphore, &[
        Field::word("", &["phy", "arbiter", "resources"]),
        Field::time("time", 1, 60_000_000, 1000, |random, _| scattered(random, 100, 4_000_000)),
        AFTER.drawn_by(|random, _| scattered(random, 1, 16) - 1),
    ]),
    verb("fail-hardware", World, 2, faults::fail_hardware, &[
        Field::word("", &[
            "phy-error", "phy-timeout", "module-silent", "nvm-timeout", "nvm-checksum", "nvm-load", "reset",
            "master-disable", "queue-enable", "queue-disable", "link-restart", "receiver-drain",
        ]),
        AFTER.drawn_by(|random, _| scattered(random, 1, 8) - 1),
        Field::word("lasts", &["no", "yes"]),
    ]),
    verb("remove-device", World, 1, faults::remove_device, &[AFTER]),
    verb("heal", World, 0, faults::heal, &[]),

    verb("flood-in", World, 2, loose::flood_in, &[SIZE, GAP]),
    verb("flood-out", Control, 2, loose::flood_out, &[SIZE, GAP]),
    verb("end-floods", World, 0, loose::end_floods, &[]),
    verb("post-in", World, 3, loose::post_in, &[MANY, SIZE]),
    verb("post-out", Control, 3, loose::post_out, &[MANY, SIZE, QUEUE, PIECES]),
    verb("xoff", Control, 1, loose::xoff, &[Field::number("", 0, 1000, 0, |random, _| scattered(random, 1, 1000))]),

    verb("send", Judge, 1, frames::send, &[COUNT, Field::number("size", 14, 65_535, 60, |random, limits| if random.u8(..8) == 0 { random.u32(14..60) } else { size(random, limits) }), QUEUE, PIECES]),
    verb("receive", Judge, 1, frames::receive, &[COUNT, SIZE]),
    verb("burst-out", Judge, 1, frames::burst_out, &[MANY, SIZE, QUEUE, PIECES]),
    verb("burst-in", Judge, 1, frames::burst_in, &[MANY, SIZE]),
    verb("damaged", Judge, 2, frames::damaged, &[Field::word("", &["fcs", "runt", "giant"])]),
    verb("send-ip", Judge, 2, offloads::send, &[COUNT, SIZE, QUEUE, PIECES, IP, TAG_OUT]),
    verb("tso", Judge, 2, offloads::tso, &[
        Field::number("", 1, 64, 1, |random, _| random.u32(1..=3)),
        Field::number("size", 65, 65_535, 1500, |random, _| scattered(random, 256, 32_000)),
        QUEUE, PIECES, IP, TAG_OUT,
        Field::number("mss", 64, 16_000, 1000, |random, _| scattered(random, 128, 4000)),
    ]),
    verb("receive-ip", Judge, 1, offloads::receive, &[COUNT, SIZE, IP, TAG_IN]),
    verb("stream", Judge, 2, offloads::stream, &[COUNT, SIZE, IP, TAG_IN]),

    verb("check-filters", Judge, 1, checks::filters, &[]),
    verb("check-flows", Judge, 1, checks::flows, &[]),
    verb("check-link", Judge, 1, checks::link, &[]),
    verb("check-counters", Judge, 1, checks::counters, &[]).needs(Can::STATISTICS),
    verb("check-moderation", Judge, 1, checks::moderation, &[]).needs(Can::MODERATION),
    verb("check-pause", Judge, 1, checks::pause, &[]).needs(Can::FLOW_CONTROL),
];
