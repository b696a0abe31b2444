//! Choosing interrupts, queues and ring sizes from what driver, device and tunables allow.

use abi::iflib::{
    Config, Details, InterruptMode, MAX_RX_FRAGMENTS, MAX_SET_RINGS, Plan, QueueSet, RingSizes,
};
use abi::net::{MAX_INTERRUPT_GAP, STANDARD_MTU};
use device::InterruptKind;
use kern::sysctl::tunable;
use net::{Abilities, CLUSTER_SIZE, Capabilities, ETHER_HEADER_SIZE, FCS_SIZE, VLAN_TAG_SIZE};

/// A ring's slots must fit the 16 bits of an RX fragment.
const MAX_SLOTS: u32 = 32768;
const MAX_QUEUES: u32 = 64;

/// Why there is no plan.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The driver's description makes no sense.
    Config(String),
    /// A tunable asks for what the driver cannot do.
    Tunable(String),
}

/// `prefix` is that of the tunables, as in `dev.em.0.iflib`.
pub(crate) fn choose(
    config: &Config,
    details: Option<&Details>,
    prefix: &str,
    vectors: impl Fn(InterruptKind) -> u32,
) -> Result<Plan, Refusal> {
    validate(config).map_err(Refusal::Config)?;
    // As in FreeBSD, 0 leaves the choice to the framework.
    let setting = |name| tunable(&format!("{prefix}.{name}")).filter(|&value| value != 0);
    let pick = |name, sizes: RingSizes| match setting(name) {
        None => Ok(sizes.default),
        Some(value) => u32::try_from(value)
            .ok()
            .filter(|&value| allows(sizes, value))
            .ok_or_else(|| {
                let RingSizes {
                    min, max, multiple, ..
                } = sizes;
                Refusal::Tunable(format!(
                    "{prefix}.{name} is {value}; use a multiple of {multiple} from {min} to {max}"
                ))
            }),
    };

    let counts = RingSizes {
        min: 1,
        max: config.max_queues,
        default: config.default_queues,
        multiple: 1,
    };
    let limit = details.map_or(MAX_QUEUES, |details| details.queue_limit.max(1));
    let queues = pick("override_nqs", counts)?.min(limit);
    let (no_msix, no_msi) = (
        setting("disable_msix").is_some(),
        setting("disable_msi").is_some(),
    );
    let msix = vectors(InterruptKind::Msix);
    let (interrupts, queues) = if config.msix && !no_msix && msix >= 2 {
        (InterruptMode::MSIX, queues.min(msix - 1))
    } else if config.msi && !no_msi && vectors(InterruptKind::Msi) >= 1 {
        (InterruptMode::MSI, 1)
    } else {
        (InterruptMode::INTX, 1)
    };
    let slots = |name, sizes, set: Option<&QueueSet>| match (pick(name, sizes)?, set) {
        (slots, None) => Ok(slots),
        (slots, Some(_)) if setting(name).is_some() && !slots.is_power_of_two() => {
            Err(Refusal::Tunable(format!(
                "{prefix}.{name} is {slots}; use a power of two from {} to {}",
                sizes.min, sizes.max
            )))
        }
        (_, Some(set)) => validate_set(set, sizes).map_err(Refusal::Config),
    };
    let tx_slots = slots("override_ntxds", config.tx_sizes, details.map(|it| &it.tx))?;
    let rx_slots = slots("override_nrxds", config.rx_sizes, details.map(|it| &it.rx))?;
    Ok(Plan {
        interrupts,
        queues,
        tx_slots,
        rx_slots,
    })
}

/// The most segments of memory that a packet may have, if its chip takes `declared`.
pub(crate) fn segments(declared: u32, config: &Config, plan: &Plan) -> u32 {
    declared.min(plan.tx_slots - 1 - config.tx_extra_descriptors)
}

/// What the driver declares, less what does not fit its rings.
pub(crate) fn abilities(config: &Config, plan: &Plan) -> Abilities {
    const CLUSTER: u32 = CLUSTER_SIZE as u32;
    const FRAMING: u32 = (ETHER_HEADER_SIZE + VLAN_TAG_SIZE + FCS_SIZE) as u32;
    let sendable = |declared| {
        segments(declared, config, plan) / CLUSTER.div_ceil(config.tx_max_segment_size) * CLUSTER
    };
    let receivable = (plan.rx_slots - 1).min(MAX_RX_FRAGMENTS as u32) * CLUSTER;
    let longest = receivable.min(sendable(config.tx_max_segments));
    Abilities {
        mac: config.mac,
        capabilities: config.capabilities | Capabilities::LRO,
        max_mtu: config
            .max_mtu
            .min(longest.saturating_sub(FRAMING))
            .max(STANDARD_MTU),
        tso_max_size: config.tso_max_size.min(sendable(config.tso_max_segments)),
        media: config.media,
        queues: plan.queues,
        interrupt_gap: config.interrupt_gap,
    }
}

fn allows(sizes: RingSizes, size: u32) -> bool {
    (sizes.min..=sizes.max).contains(&size) && size.is_multiple_of(sizes.multiple)
}

/// Returns the slots of its first ring with buffers.
fn validate_set(set: &QueueSet, sizes: RingSizes) -> Result<u32, String> {
    let (count, first, buffered) = (set.count, set.first_buffered, set.buffered);
    if count as usize > MAX_SET_RINGS || buffered == 0 || first.saturating_add(buffered) > count {
        return Err(format!(
            "a queue has {count} rings, of which {buffered} from number {first} on have buffers; \
             it needs one with buffers, and at most {MAX_SET_RINGS}"
        ));
    }
    for (index, ring) in set.rings().iter().enumerate() {
        let (slots, bytes) = (ring.slots, ring.bytes);
        let needed = u64::from(slots) * u64::from(ring.descriptor_size.max(1));
        if slots == 0 || u64::from(bytes) < needed {
            return Err(format!(
                "ring {index} of a queue has {bytes} bytes for {slots} descriptors"
            ));
        }
    }
    let slots = set.buffered_rings()[0].slots;
    let is_usable = |ring: &abi::iflib::RingSpec| (2..=MAX_SLOTS).contains(&ring.slots);
    match allows(sizes, slots) && set.buffered_rings().iter().all(is_usable) {
        true => Ok(slots),
        false => Err(format!(
            "a queue's rings {:?} are not within {sizes:?}",
            set.rings()
        )),
    }
}

fn validate(config: &Config) -> Result<(), String> {
    for (name, sizes) in [("tx_sizes", config.tx_sizes), ("rx_sizes", config.rx_sizes)] {
        let legal = [sizes.min, sizes.default, sizes.max]
            .into_iter()
            .all(|size| allows(sizes, size));
        if !legal || sizes.min < 2 || sizes.max > MAX_SLOTS {
            return Err(format!(
                "{name} needs 2 <= min <= default <= max <= {MAX_SLOTS}, each a multiple of `multiple`: {sizes:?}"
            ));
        }
    }
    let problem = if !(1..=config.max_queues).contains(&config.default_queues)
        || config.max_queues > MAX_QUEUES
    {
        &format!("it needs 1 <= default_queues <= max_queues <= {MAX_QUEUES}")
    } else if !(24..=64).contains(&config.address_bits) {
        "address_bits must be from 24 to 64"
    } else if config.tx_max_segments == 0 || config.tx_max_segment_size == 0 {
        "tx_max_segments and tx_max_segment_size must not be 0"
    } else if config.tx_extra_descriptors > config.tx_sizes.min - 2 {
        "tx_extra_descriptors leaves no room for a frame in the smallest ring"
    } else if config
        .capabilities
        .intersects(Capabilities::TSO4 | Capabilities::TSO6)
        && (config.tso_max_size == 0 || config.tso_max_segments == 0)
    {
        "TSO needs tso_max_size and tso_max_segments"
    } else if config.interrupt_gap > MAX_INTERRUPT_GAP {
        &format!("interrupt_gap must be at most {MAX_INTERRUPT_GAP}")
    } else if config.mac[0] & 1 != 0 || config.mac == [0; 6] {
        "mac must be a unicast address"
    } else {
        return Ok(());
    };
    Err(problem.to_owned())
}
