//! Receive-side scaling.

use control::port::Capabilities;

use super::flows::{self, JUMBO_PAYLOAD, Kind, check};
use super::toeplitz::{Ends, PUBLISHED_KEY};
use crate::bench::Step;
use crate::scenarios::Trial;
use crate::scenarios::traffic::largest_mtu;
use crate::scenarios::trial::skip;
use crate::scenarios::tuning::{Tuning, fewest_rx_slots};

/// So many flows land on the right one of two queues by chance once in 65,536 times.
const FLOWS: usize = 16;

/// Mounts with as many queues as the driver has, up to `most`, and with the smallest rings.
pub fn mount_with_all_queues(trial: &mut Trial<'_, '_>, most: u32) -> Step<()> {
    trial.mount(Tuning::default())?;
    let interface = trial.interface();
    trial.mount(Tuning {
        queues: Some(interface.max_queues.min(most)),
        tx_slots: Some(interface.tx.min_slots),
        rx_slots: Some(fewest_rx_slots(interface.rx)),
        ..Tuning::default()
    })
}

fn mount(trial: &mut Trial<'_, '_>, most_queues: u32) -> Step<()> {
    mount_with_all_queues(trial, most_queues)?;
    trial.need(Capabilities::RSS)?;
    if trial.interface().queues < 2 {
        return skip("RSS needs two queues, and the driver has one here");
    }
    trial.switch(Capabilities::LRO, false)
}

fn random_flows(trial: &mut Trial<'_, '_>, ipv6: bool) -> Vec<Ends> {
    Vec::from_iter((0..FLOWS).map(|_| Ends::random(ipv6, &mut trial.random)))
}

pub fn hash(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount(trial, 4)?;
    let jumbo_mtu = JUMBO_PAYLOAD as u32 + 100;
    let takes_jumbos = largest_mtu(trial) >= jumbo_mtu;
    trial.configure(|settings| {
        settings.rss_key = PUBLISHED_KEY;
        if takes_jumbos {
            settings.mtu = jumbo_mtu;
        }
    })?;
    trial.up()?;
    let versions = [("IPv4", false), ("IPv6", true)];
    for (version, ipv6) in versions {
        let flows = Vec::from_iter(Ends::published().filter(|ends| ends.from.is_ipv6() == ipv6));
        for (name, kind) in [("with ports", Kind::Tcp), ("without ports", Kind::Other)] {
            let name = format!("the published vectors for {version}, {name}");
            trial.case(&name, |trial| check(trial, kind, &flows))?;
        }
    }

    let mut key = PUBLISHED_KEY;
    trial.random.fill(&mut key);
    trial.configure(|settings| settings.rss_key = key)?;
    for (version, ipv6) in versions {
        for (name, kind) in [
            ("TCP", Kind::Tcp),
            ("UDP", Kind::Udp),
            ("another protocol", Kind::Other),
            ("a fragment", Kind::Fragment),
            ("TCP behind options", Kind::Options),
            ("TCP in a VLAN", Kind::Tagged),
            ("TCP in a jumbo frame", Kind::Jumbo),
        ] {
            trial.case(&format!("a random key, {version}, {name}"), |trial| {
                if kind == Kind::Jumbo && !takes_jumbos {
                    return skip("the driver or the peer has no jumbo frames");
                }
                let flows = random_flows(trial, ipv6);
                check(trial, kind, &flows)
            })?;
        }
    }
    // Intel's chips report a hash in the place of a checksum, and one register switches both.
    trial.case("without checksum offload", |trial| {
        let checksums = Capabilities::RX_CHECKSUM | Capabilities::RX_CHECKSUM_IPV6;
        trial.configure(|settings| settings.capabilities -= checksums)?;
        let flows = random_flows(trial, false);
        check(trial, Kind::Tcp, &flows)
    })
}

/// One flow for each entry of the table.
fn flows_for_each_entry(trial: &mut Trial<'_, '_>) -> Vec<Ends> {
    let settings = *trial.settings();
    let mut flows = vec![None; settings.rss_table.len()];
    let mut missing = flows.len();
    while missing > 0 {
        let ends = Ends::random(false, &mut trial.random);
        let entry = ends.hash(&settings.rss_key, true) as usize % flows.len();
        missing -= usize::from(flows[entry].replace(ends).is_none());
    }
    flows.into_iter().flatten().collect()
}

fn shuffle_table(trial: &mut Trial<'_, '_>) -> Step<()> {
    let mut table = trial.settings().rss_table;
    trial.random.shuffle(&mut table);
    trial.configure(|settings| settings.rss_table = table)
}

pub fn table(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount(trial, u32::MAX)?;
    let flows = flows_for_each_entry(trial);
    let some = Vec::from_iter(flows.iter().copied().step_by(5));
    trial.case("a table set before the first up", |trial| {
        shuffle_table(trial)?;
        trial.up()?;
        check(trial, Kind::Tcp, &flows)
    })?;
    trial.case("each entry moved to the next queue", |trial| {
        let queues = trial.interface().queues as u8;
        trial.configure(|settings| {
            settings.rss_table = settings.rss_table.map(|queue| (queue + 1) % queues);
        })?;
        check(trial, Kind::Tcp, &flows)
    })?;
    trial.case("a down and up", |trial| {
        trial.set_up(false)?;
        trial.up()?;
        check(trial, Kind::Tcp, &some)
    })?;
    trial.case("a suspend", |trial| {
        trial.suspend_and_resume()?;
        check(trial, Kind::Tcp, &some)
    })?;
    trial.case("RSS off", |trial| {
        trial.switch(Capabilities::RSS, false)?;
        flows::expect_unspread(trial, &some)
    })?;
    trial.case("RSS on again, with the last queue alone", |trial| {
        let last = trial.interface().queues as u8 - 1;
        trial.configure(|settings| {
            settings.capabilities |= Capabilities::RSS;
            settings.rss_table.fill(last);
        })?;
        check(trial, Kind::Tcp, &some)
    })?;
    if trial.interface().queues > 3 {
        // A driver that masks entries with the count less one is right only for powers of two.
        trial.case("three queues", |trial| {
            mount(trial, 3)?;
            trial.up()?;
            check(trial, Kind::Tcp, &some)
        })?;
    }
    Ok(())
}
