//! Debian's unmodified e1000, e1000e and ixgbe modules judge the models, from a QEMU guest.
//!
//! Every stage must also leave no kernel warning, gap, DMA fault or bad frame, and no finding of
//! the chip's monitor but those that the drivers' source shows to be true. With
//! `$NICBENCH_TRACE_DIR` set, the accesses of one load, up, link, down and unload are kept there.

mod linux;

use std::net::IpAddr;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use linux::bench::Bench;
use linux::cable::JUMBO_MTU;
use linux::peer::{GUEST_V4, GUEST_V6, PEER_V4, PEER_V6, PORT};
use linux::receiver;
use models::Kind;
use rstest::rstest;

const RELOADS: usize = 10;
const VLAN: u16 = 1234;
const PCI_DEVICE: &str = "/sys/bus/pci/devices/0000:01:00.0";
/// The most that a ping carries in one frame.
const MAX_PING: usize = 1472;

static PAYLOAD: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut payload = vec![0; 2 << 20];
    fastrand::Rng::with_seed(1).fill(&mut payload);
    payload
});

/// One way to load a driver.
struct Variant {
    /// The kind of interrupt that must result, as sysfs names it.
    interrupt: &'static str,
    parameters: &'static str,
    /// Whether the kernel grants MSI and MSI-X.
    messages: bool,
    expected_warnings: &'static [&'static str],
}

const fn variant(interrupt: &'static str, parameters: &'static str) -> Variant {
    Variant {
        interrupt,
        parameters,
        messages: true,
        expected_warnings: &[],
    }
}

/// ixgbe has no parameter for this, so it is refused its messages, and says so.
const IXGBE_INTX: Variant = Variant {
    messages: false,
    expected_warnings: &[
        "Failed to allocate MSI-X interrupts",
        "Disabling SR-IOV support",
        "Disabling RSS support",
        "Failed to allocate MSI interrupt",
    ],
    ..variant("intx", "")
};

#[rstest]
#[case::e1000(Kind::I82540, "e1000", 1, &[variant("intx", "")])]
#[case::e1000e(Kind::I82574, "e1000e", 1, &[variant("msix", ""), variant("msi", "IntMode=1"), variant("intx", "IntMode=0")])]
#[case::ixgbe(Kind::I82599, "ixgbe", 2, &[variant("msix", ""), IXGBE_INTX])]
fn linux_drives_the_model(
    #[case] kind: Kind,
    #[case] driver: &str,
    #[case] queues: u8,
    #[case] variants: &[Variant],
) -> Result<()> {
    // ixgbe makes a queue for each processor.
    let mut bench = Bench::start(kind, driver, queues, &PAYLOAD)?;
    let finished = run_stages(
        &mut bench,
        &Driver {
            kind,
            name: driver,
            queues,
        },
        variants,
    );
    ensure!(
        bench.problems().is_empty(),
        "{driver} on the {kind}:\n{}",
        bench.problems().join("\n")
    );
    finished
}

/// Stops at the first stage that leaves the guest in no state for the next.
fn run_stages(bench: &mut Bench, driver: &Driver, variants: &[Variant]) -> Result<()> {
    let mut stage = |name: &str, steps: &dyn Fn(&mut Bench) -> Result<()>| {
        let record = bench.stage(name, steps);
        record
            .completed
            .then_some(record.trace)
            .with_context(|| format!("{name} failed"))
    };
    stage("boot", &|bench| {
        bench.shell("dmesg -c >/dev/null").map(drop)
    })?;
    let trace = stage("first load", &|bench| {
        driver.load(bench, &variants[0])?;
        driver.unload(bench)
    })?;
    if let Some(folder) = env::var_os("NICBENCH_TRACE_DIR") {
        let path = Path::new(&folder).join(format!("linux-{}.trace", driver.kind));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&path, trace))
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    stage("pings", &|bench| {
        driver.load(bench, &variants[0])?;
        ping(bench, (0..=MAX_PING).step_by(23))
    })?;
    stage("TCP over IPv4", &|bench| {
        transfer(bench, PEER_V4.into(), 0)?;
        check_offloads(bench)
    })?;
    stage("TCP over IPv6", &|bench| {
        transfer(bench, PEER_V6.into(), driver.queues - 1)?;
        check_queues(bench, driver.queues)
    })?;
    stage("cable pull", &pull_cable)?;
    stage("self-test", &self_test)?;
    stage("suspend", &suspend)?;
    for (reload, variant) in (1..=RELOADS).zip(variants.iter().cycle()) {
        stage(
            &format!("reload {reload} ({})", variant.interrupt),
            &|bench| {
                driver.unload(bench)?;
                driver.load(bench, variant)?;
                ping(bench, [0, 56, MAX_PING])
            },
        )?;
    }
    stage("bus reset", &|bench| {
        driver.unload(bench)?;
        bench.shell(&format!(
            "echo bus >{PCI_DEVICE}/reset_method && echo 1 >{PCI_DEVICE}/reset"
        ))?;
        driver.load(bench, &variants[0])?;
        ping(bench, [56])
    })?;
    stage("address filters", &receiver::filter_addresses)?;
    if driver.kind != Kind::I82540 {
        stage("RSS", &|bench| receiver::spread_flows(bench, driver.queues))?;
    }
    stage("jumbo frames", &jumbo_frames)?;
    stage("VLANs", &|bench| vlans(bench, driver.name))?;
    stage("power off", &Bench::power_off).map(drop)
}

struct Driver<'a> {
    kind: Kind,
    name: &'a str,
    queues: u8,
}

impl Driver<'_> {
    /// Loads the module, brings the interface up, and waits for the link.
    fn load(&self, bench: &mut Bench, variant: &Variant) -> Result<()> {
        bench.expected_warnings = variant.expected_warnings;
        bench.shell(&format!(
            "echo {} >{PCI_DEVICE}/msi_bus",
            u8::from(variant.messages)
        ))?;
        bench.shell(&format!(
            "insmod /lib/modules/{}.ko {}",
            self.name, variant.parameters
        ))?;
        bench.shell(&format!(
            "ip address add {GUEST_V4}/24 dev eth0 && ip link set eth0 up"
        ))?;
        bench.shell(&format!(
            "eventually link_is up && ip address add {GUEST_V6}/64 dev eth0"
        ))?;
        let link = bench.shell("cat /sys/class/net/eth0/speed /sys/class/net/eth0/duplex")?;
        ensure!(
            link == format!("{}\nfull", self.kind.megabits_per_second()),
            "the link is {link:?}"
        );
        let interrupts = bench.shell(&format!(
            "cat {PCI_DEVICE}/msi_irqs/* 2>/dev/null || echo intx"
        ))?;
        ensure!(
            interrupts.lines().all(|kind| kind == variant.interrupt),
            "the driver uses {interrupts:?}, not {}",
            variant.interrupt
        );
        Ok(())
    }

    fn unload(&self, bench: &mut Bench) -> Result<()> {
        bench
            .shell(&format!("ip link set eth0 down && rmmod {}", self.name))
            .map(drop)
    }
}

/// The guest pings the peer, and must then answer one ping of each size.
fn ping(bench: &mut Bench, sizes: impl IntoIterator<Item = usize>) -> Result<()> {
    bench.shell(&format!("ping -c 1 -W 120 {PEER_V4}"))?;
    for size in sizes {
        let expected = bench.peer.ping(&PAYLOAD[..size])?;
        let answer = bench
            .wait(|bench| Ok(bench.peer.take_ping_answer()))
            .with_context(|| format!("no answer to a ping of {size} bytes"))?;
        ensure!(
            answer == expected,
            "a ping of {size} bytes came back changed"
        );
    }
    Ok(())
}

/// Carries the payload each way. One segment to the guest is damaged, so the copy differs if the
/// chip vouches for a checksum that it did not check.
fn transfer(bench: &mut Bench, peer: IpAddr, processor: u8) -> Result<()> {
    // A connection follows whichever processor sends, and interrupt handlers send too.
    let mask = 1 << processor;
    bench.shell(&format!(
        "for irq in $(ls {PCI_DEVICE}/msi_irqs 2>/dev/null); do \
         echo {mask:x} >/proc/irq/$irq/smp_affinity; done"
    ))?;
    let connect = format!("taskset {mask:x} nc -w 120 {peer} {PORT}");
    let received = |bench: &mut Bench| {
        bench
            .wait(|bench| Ok(bench.peer.take_received()))
            .context("the connection did not close")
    };
    bench.peer.listen(&PAYLOAD)?;
    bench.peer.cable.corrupt_next = true;
    bench.shell(&format!(
        "{connect} -e dd of=/tmp/copy bs=64k && cmp /payload /tmp/copy"
    ))?;
    received(bench)?;
    ensure!(!bench.peer.cable.corrupt_next, "no segment was damaged");

    bench.peer.listen(&[])?;
    bench.shell(&format!("{connect} -e cat /payload"))?;
    let copy = received(bench)?;
    ensure!(
        copy == *PAYLOAD,
        "the peer's copy differs, and has {} bytes",
        copy.len()
    );
    Ok(())
}

/// Shows that the transfer used the chip's offloads, and that the chip counted no error.
fn check_offloads(bench: &mut Bench) -> Result<()> {
    let features = bench.shell("ethtool -k eth0")?;
    for feature in [
        "tx-checksumming",
        "scatter-gather",
        "tcp-segmentation-offload",
    ] {
        ensure!(
            features.contains(&format!("\n{feature}: on")),
            "{feature} is off"
        );
    }
    let segments: usize = bench.shell("snmp Tcp OutSegs")?.parse()?;
    let packets: usize = bench.shell("snmp Ip OutRequests")?.parse()?;
    ensure!(
        segments > packets,
        "{packets} packets made only {segments} segments, so TSO was idle"
    );
    let errors = bench.shell("cat /sys/class/net/eth0/statistics/[rt]x_errors")?;
    ensure!(errors == "0\n0", "the RX and TX errors are {errors:?}");
    Ok(())
}

/// Shows that each of several queues carried a transfer, which was pinned to its processor. The
/// flow director brings a connection's frames to the queue that sends them.
fn check_queues(bench: &mut Bench, queues: u8) -> Result<()> {
    if queues == 1 {
        return Ok(());
    }
    let statistics = bench.shell("ethtool -S eth0")?;
    for name in
        (0..queues).flat_map(|queue| ["rx", "tx"].map(|way| format!("{way}_queue_{queue}_bytes: ")))
    {
        let mut lines = statistics.lines();
        let bytes = lines.find_map(|line| line.trim().strip_prefix(&name));
        let bytes: usize = bytes.with_context(|| format!("no {name}"))?.parse()?;
        ensure!(bytes > PAYLOAD.len() / 2, "only {name}{bytes}");
    }
    Ok(())
}

/// The pings end around the edges of buffers of 2, 3 and 4 KiB, with and without their FCS.
fn jumbo_frames(bench: &mut Bench) -> Result<()> {
    const PING_HEADERS: usize = 42;
    bench.peer.cable.mtu = JUMBO_MTU;
    // While it is up, Linux would go on sending through the restart, and the driver would warn.
    bench.shell(&format!(
        "ip link set eth0 down && ip link set eth0 mtu {JUMBO_MTU} up"
    ))?;
    recover(bench)?;
    let edges = [2048, 3072, 4096, 6144, 8192].into_iter();
    let lengths = edges
        .flat_map(|edge| edge - 4..=edge + 1)
        .chain([1515, JUMBO_MTU + 14]);
    ping(bench, lengths.map(|len| len - PING_HEADERS))?;
    transfer_in_jumbo_frames(bench)
}

fn transfer_in_jumbo_frames(bench: &mut Bench) -> Result<()> {
    bench.peer.cable.longest = 0;
    transfer(bench, PEER_V4.into(), 0)?;
    let longest = bench.peer.cable.longest;
    ensure!(
        longest == JUMBO_MTU + 14,
        "the longest segment had {longest} bytes"
    );
    Ok(())
}

/// The guest's address moves into a VLAN. Frames are still jumbo, so tags meet TSO and split frames.
fn vlans(bench: &mut Bench, driver: &str) -> Result<()> {
    let features = bench.shell("ethtool -k eth0")?;
    for feature in ["rx-vlan-offload", "tx-vlan-offload", "rx-vlan-filter"] {
        ensure!(
            features.contains(&format!("\n{feature}: on")),
            "{feature} is off"
        );
    }
    bench.peer.cable.vlan = Some(VLAN);
    bench.shell(&format!(
        "ip address del {GUEST_V4}/24 dev eth0 && vconfig add eth0 {VLAN} && \
         ip address add {GUEST_V4}/24 dev eth0.{VLAN} && ip link set eth0.{VLAN} up"
    ))?;
    recover(bench)?;
    ping(bench, [0, MAX_PING, JUMBO_MTU - 28])?;
    transfer_in_jumbo_frames(bench)?;
    receiver::filter_vlans(bench, driver, VLAN)
}

/// A driver may take two seconds to notice, and resets the chip with a warning if anything was
/// sent meanwhile. So IPv6 and ARP, which speak unasked, are silenced first.
fn pull_cable(bench: &mut Bench) -> Result<()> {
    bench.shell("echo 1 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6 && ip neigh flush dev eth0")?;
    bench.server.set_cable(false);
    bench.shell("eventually link_is down")?;
    bench.server.set_cable(true);
    bench.shell("eventually link_is up")?;
    ping(bench, [56])
}

fn self_test(bench: &mut Bench) -> Result<()> {
    let verdict = bench.shell("ethtool -t eth0 offline")?;
    eprintln!("{verdict}");
    ensure!(verdict.starts_with("The test result is PASS"), "{verdict}");
    recover(bench)
}

/// The kernel's test mode suspends every device down to D3, and resumes them without sleeping.
fn suspend(bench: &mut Bench) -> Result<()> {
    // The end of "Restarting tasks ... done." ranks as a warning if another line comes between.
    bench.expected_warnings = &["] done."];
    bench.shell(
        "echo 0 >/sys/module/suspend/parameters/pm_test_delay && \
         echo platform >/sys/power/pm_test && echo freeze >/sys/power/state",
    )?;
    recover(bench)
}

/// After a quick restart, `link_is up` may still tell of the link before. The carrier is
/// never late, and keeps the pings out of a link that the driver has yet to set up again.
fn recover(bench: &mut Bench) -> Result<()> {
    bench.shell(&format!(
        "eventually grep -q 1 /sys/class/net/eth0/carrier && \
         eventually link_is up && eventually ping -c 1 -W 1 {PEER_V4}"
    ))?;
    ping(bench, [56])
}
