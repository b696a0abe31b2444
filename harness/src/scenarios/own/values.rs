//! Between a test's values, which are frozen, and the bench's own, which are not.

use control::device_fault::{Fault, HardwareStep};
use control::port::{Capabilities, Checksums, Filters, Outgoing, Packet, Settings, Status};
use serde_json::{Value, json};

use crate::testkit::{self, Capability, Setting, Step};

const SWITCHES: [(Capability, Capabilities); 13] = [
    (Capability::RxChecksum, Capabilities::RX_CHECKSUM),
    (Capability::RxChecksumIpv6, Capabilities::RX_CHECKSUM_IPV6),
    (Capability::TxChecksum, Capabilities::TX_CHECKSUM),
    (Capability::TxChecksumIpv6, Capabilities::TX_CHECKSUM_IPV6),
    (Capability::Tso4, Capabilities::TSO4),
    (Capability::Tso6, Capabilities::TSO6),
    (Capability::Lro, Capabilities::LRO),
    (Capability::Rss, Capabilities::RSS),
    (Capability::VlanStrip, Capabilities::VLAN_STRIP),
    (Capability::VlanInsert, Capabilities::VLAN_INSERT),
    (Capability::VlanFilter, Capabilities::VLAN_FILTER),
    (Capability::KeepFcs, Capabilities::KEEP_FCS),
    (Capability::Loopback, Capabilities::LOOPBACK),
];

fn flag(capability: Capability) -> Capabilities {
    let found = SWITCHES.iter().filter(|(it, _)| *it == capability);
    found.map(|(_, flag)| *flag).collect()
}

fn switches(flags: Capabilities) -> Vec<Capability> {
    let set = SWITCHES.iter().filter(|(_, flag)| flags.contains(*flag));
    set.map(|(capability, _)| *capability).collect()
}

pub fn apply(setting: Setting, settings: &mut Settings, filters: &mut Filters) {
    match setting {
        Setting::Mtu(mtu) => settings.mtu = mtu,
        Setting::Address(mac) => settings.mac = mac,
        Setting::Enable(capability) => settings.capabilities |= flag(capability),
        Setting::Disable(capability) => settings.capabilities -= flag(capability),
        Setting::InterruptGap(gap) => {
            settings.interrupt_gap = gap.as_micros().try_into().unwrap_or(u32::MAX);
        }
        Setting::Promiscuous(on) => filters.promiscuous = on,
        Setting::AllMulticast(on) => filters.all_multicast = on,
        Setting::Unicast(addresses) => filters.unicast = addresses,
        Setting::Multicast(groups) => filters.multicast = groups,
        Setting::Vlans(ids) => filters.vlans = ids,
    }
}

pub fn fault(fault: testkit::Fault) -> Fault {
    let step = match fault {
        testkit::Fault::Removal => return Fault::Removal,
        testkit::Fault::LostInterrupts(count) => return Fault::LostInterrupts(count),
        testkit::Fault::SpuriousInterrupts => return Fault::SpuriousInterrupts,
        testkit::Fault::HungTransmitter => return Fault::HungTransmitter,
        testkit::Fault::Failing(Step::PhyAccess) => HardwareStep::PhyTimeout,
        testkit::Fault::Failing(Step::NvmRead) => HardwareStep::NvmTimeout,
        testkit::Fault::Failing(Step::NvmChecksum) => HardwareStep::NvmChecksum,
        testkit::Fault::Failing(Step::Reset) => HardwareStep::Reset,
        testkit::Fault::Failing(Step::QueueEnable) => HardwareStep::QueueEnable,
        testkit::Fault::Failing(Step::QueueDisable) => HardwareStep::QueueDisable,
    };
    Fault::Step(step, true)
}

pub fn interface(status: Status) -> testkit::Interface {
    let (interface, settings) = (status.interface, status.settings);
    testkit::Interface {
        name: interface.name,
        sysctl_prefix: interface.sysctl_prefix,
        address: settings.mac,
        mtu: settings.mtu,
        max_mtu: interface.max_mtu,
        queues: interface.queues,
        tx_slots: interface.tx.slots,
        rx_slots: interface.rx.slots,
        declared: switches(interface.capabilities),
        enabled: switches(settings.capabilities),
        is_up: status.up,
        link_megabits: status.link.is_up().then_some(status.link.megabits),
        input_errors: status.counters.input_errors,
        output_errors: status.counters.output_errors,
    }
}

pub fn outgoing(packet: testkit::Outgoing) -> Outgoing {
    Outgoing {
        fragments: packet.fragments,
        checksums: packet.checksums,
        mss: packet.mss,
        vlan: packet.vlan,
        ..Outgoing::from(control::Bytes::from(packet.bytes))
    }
}

pub fn packets(packets: Vec<Packet>) -> Value {
    let convert = |packet: Packet| {
        let verdict = |good, bad| {
            let flags = packet.checksums;
            flags.intersects(good | bad).then(|| !flags.contains(bad))
        };
        json!(testkit::Packet {
            queue: packet.queue.into(),
            vlan: packet.vlan,
            hash: packet.hash,
            ip_checksum: verdict(Checksums::IP_GOOD, Checksums::IP_BAD),
            l4_checksum: verdict(Checksums::L4_GOOD, Checksums::L4_BAD),
            bytes: packet.bytes.into_vec(),
        })
    };
    packets.into_iter().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_can_name_every_switch() {
        let named = Capabilities::from_iter(SWITCHES.map(|(_, flag)| flag));
        assert_eq!(named, Capabilities::SWITCHES);
    }
}
