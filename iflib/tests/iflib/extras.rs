//! A driver in FreeBSD's manner: a completion queue, two free lists, and wishes of its own.

use std::sync::{Mutex, MutexGuard};

use abi::iflib::{
    Causes, Details, Driver, Extras, QueueSet, Requests, RingSpec, RxFragment, RxPacket, TxFixes,
};
use abi::net::{Capabilities, Checksums, Media};
use abi::{Errno, Handle, Slice};
use kern::thread::run_seeded;
use net::Mbuf;
use net::offload::{self, Wishes};
use rstest::rstest;

use crate::admission::tcp;
use crate::fake::TABLE;
use crate::rig::{Rig, settle, tune};
use crate::{ABLE, reported};

#[derive(Default)]
struct Script {
    details: Details,
    requests: Requests,
    /// The list, id and address of each buffer that the chip has.
    posted: Vec<(u8, u16, u64)>,
    /// The fragments of the next frame, and its padding.
    arrived: Option<(Vec<RxFragment>, u8)>,
}

static SCRIPT: std::sync::LazyLock<Mutex<Script>> = std::sync::LazyLock::new(Mutex::default);

fn script() -> MutexGuard<'static, Script> {
    SCRIPT.lock().unwrap()
}

unsafe extern "C" fn details(_: Handle, details: *mut Details) {
    // SAFETY: the framework passes room for them.
    unsafe { *details = script().details }
}

unsafe extern "C" fn limits(_: Handle, media: *mut Media, max_mtu: *mut u32) {
    // SAFETY: the framework passes room for both.
    unsafe { (*media, *max_mtu) = (Media::G1_FULL, 4000) }
}

extern "C" fn served_queue(_: Handle, vector: u32) -> u32 {
    vector
}

extern "C" fn take_requests(_: Handle) -> Requests {
    std::mem::take(&mut script().requests)
}

extern "C" fn watchdog(_: Handle) {}

unsafe extern "C" fn rx_refill(
    _: Handle,
    _: u32,
    list: u32,
    _: u32,
    buffers: Slice<u64>,
    ids: Slice<u16>,
) {
    // SAFETY: both are lent for the call.
    let pairs = unsafe { ids.get().iter().zip(buffers.get()) };
    (script().posted).extend(pairs.map(|(&id, &address)| (list as u8, id, address)));
}

unsafe extern "C" fn rx_receive(
    _: Handle,
    _: u32,
    _: u32,
    _: u32,
    packets: *mut RxPacket,
    _: u32,
) -> u32 {
    let Some((fragments, padding)) = script().arrived.take() else {
        return 0;
    };
    // SAFETY: the framework lends at least one record.
    let packet = unsafe { &mut *packets };
    packet.fragments[..fragments.len()].copy_from_slice(&fragments);
    (packet.fragment_count, packet.padding) = (fragments.len() as u16, padding);
    packet.checksums = Checksums::L4_GOOD;
    1
}

static DRIVER: Driver = Driver {
    rx_refill,
    rx_receive,
    extras: &Extras {
        details,
        limits,
        served_queue,
        take_requests,
        watchdog,
    },
    ..TABLE
};

fn usual() -> Details {
    let mut rx = QueueSet {
        count: 3,
        first_buffered: 1,
        buffered: 2,
        ..QueueSet::default()
    };
    for (ring, slots) in rx.rings.iter_mut().zip([32, 16, 8]) {
        *ring = RingSpec {
            slots,
            descriptor_size: 16,
            bytes: 16 * slots,
        };
    }
    Details {
        tx: QueueSet::plain(16, 16),
        rx,
        queue_limit: 1,
        ..Details::default()
    }
}

fn attach(details: Details) -> Result<Rig, Errno> {
    script().details = details;
    let mut rig = Rig::new(1, 4);
    rig.fake.state().config = ABLE;
    rig.attach_with(&DRIVER)?;
    rig.ifnet.set_up(true)?;
    Ok(rig)
}

/// Has the chip fill buffers, each named by its list and id.
fn fill(rig: &Rig, parts: &[(u8, u16, &[u8])], padding: u8) {
    let script = &mut *script();
    let fragment = |&(list, slot, bytes): &(u8, u16, &[u8])| {
        for (.., address) in script
            .posted
            .extract_if(.., |it| (it.0, it.1) == (list, slot))
        {
            assert!(rig.fake.device.write(address, bytes));
        }
        let len = bytes.len() as u16;
        RxFragment { slot, len, list }
    };
    let fragments = parts.iter().map(fragment).collect();
    script.arrived = Some((fragments, padding));
}

#[test]
fn buffers_come_back_from_any_list_in_any_order() {
    run_seeded(1, || {
        let rig = attach(usual()).unwrap();
        let layout = *rig.interface.as_ref().unwrap().layout();
        assert_eq!((layout.plan.queues, layout.abilities.max_mtu), (1, 4000));
        assert_eq!(rig.fake.state().rx.len(), 3);
        // More than a lap of both lists, while the first buffer of each stays out.
        for round in 0..40 {
            let newest = |list| script().posted.iter().rfind(|it| it.0 == list).unwrap().1;
            let (head, body) = ([round; 62], [!round; 100]);
            fill(&rig, &[(0, newest(0), &head), (1, newest(1), &body)], 2);
            rig.fake.interrupt(Causes::QUEUES);
            assert_eq!(rig.received_bytes(), [[&head[2..], &body].concat()]);
            let out = std::collections::BTreeSet::from_iter(
                script().posted.iter().map(|it| (it.0, it.1)),
            );
            assert_eq!(out.len(), 15 + 7);
        }
        drop(rig);
        assert_eq!(reported(), [""; 0]);
    });
}

#[rstest]
#[case::the_empty_slot(0, 15)]
#[case::past_the_ring(1, 8)]
#[case::no_such_list(2, 0)]
#[should_panic = "is not posted"]
fn a_buffer_that_is_not_posted_stops_the_stack(#[case] list: u8, #[case] id: u16) {
    run_seeded(1, move || {
        let rig = std::mem::ManuallyDrop::new(attach(usual()).unwrap());
        fill(&rig, &[(list, id, &[0; 60])], 0);
        rig.fake.interrupt(Causes::QUEUES);
        settle();
    });
}

#[rstest]
#[case::no_ring_with_buffers(|it: &mut Details| it.rx.buffered = 0)]
#[case::too_many_lists(|it: &mut Details| it.rx.buffered = 3)]
#[case::too_many_rings(|it: &mut Details| it.rx.count = 9)]
#[case::too_few_bytes(|it: &mut Details| it.tx.rings[0].bytes = 255)]
#[case::too_few_slots(|it: &mut Details| it.rx.rings[2].slots = 1)]
fn a_senseless_queue_is_refused(#[case] spoil: fn(&mut Details)) {
    run_seeded(1, move || {
        let mut details = usual();
        spoil(&mut details);
        assert_eq!(attach(details).err(), Some(Errno::EINVAL));
        assert_eq!(reported(), ["driver/bad-config"]);
    });
}

#[test]
fn a_ring_size_must_be_a_power_of_two() {
    run_seeded(1, || {
        tune("override_ntxds", 24);
        assert_eq!(attach(usual()).err(), Some(Errno::EINVAL));
        let message = &kern::violation::take()[0].message;
        assert!(message.ends_with("is 24; use a power of two from 8 to 4096"));
    });
}

#[test]
fn requests_are_served_after_the_link() {
    run_seeded(1, || {
        let rig = attach(usual()).unwrap();
        let ask = |requests| {
            rig.take_calls();
            script().requests = requests;
            rig.ifnet.request_link_check();
            (rig.received_bytes().len(), rig.take_calls())
        };
        fill(&rig, &[(0, 0, &[1; 60])], 0);
        assert_eq!(ask(Requests::empty()), (0, vec![]));
        assert_eq!(ask(Requests::QUEUES), (1, vec![]));
        assert_eq!(ask(Requests::RESET), (0, vec!["stop", "init"]));
    });
}

#[test]
fn verdicts_are_dropped_for_the_ip_version_that_is_switched_off() {
    run_seeded(1, || {
        let rig = attach(usual()).unwrap();
        script().posted.clear();
        rig.configure(|it| it.capabilities = Capabilities::RX_CHECKSUM_IPV6)
            .unwrap();
        let verdicts = [(0, false), (1, true)].map(|(id, ipv6)| {
            fill(&rig, &[(0, id, &tcp(ipv6, 0, 10))], 0);
            rig.fake.interrupt(Causes::QUEUES);
            rig.received()[0].header().checksums
        });
        assert_eq!(verdicts, [Checksums::empty(), Checksums::L4_GOOD]);
    });
}

#[test]
fn filters_are_known_by_the_time_of_init() {
    run_seeded(1, || {
        let (rig, multicast) = (attach(usual()).unwrap(), vec![[1; 6]]);
        rig.ifnet.set_up(false).unwrap();
        let filters = net::Filters {
            multicast,
            ..Default::default()
        };
        rig.ifnet.set_filters(filters).unwrap();
        let check = |fake: &crate::fake::Fake| assert_eq!(fake.state().groups, Some(vec![[1; 6]]));
        rig.fake.state().hook = Some(("init", Box::new(check)));
        rig.ifnet.set_up(true).unwrap();
        assert!(rig.fake.state().hook.is_none());
    });
}

/// What the chip gets of a packet.
fn sent_as(details: Details, frame: &[u8], mss: Option<u16>) -> Vec<u8> {
    let (rig, mut packet) = (attach(details).unwrap(), Mbuf::from_bytes(frame).unwrap());
    let wishes = Wishes {
        checksums: true,
        mss,
        vlan: None,
    };
    offload::prepare(&mut packet, wishes).unwrap();
    rig.ifnet.transmit(0, [packet]).unwrap();
    rig.sent().remove(0)
}

#[rstest]
#[case(TxFixes::empty(), false, 0)]
#[case(TxFixes::TSO_WHOLE_LENGTH, false, 3040)]
#[case(TxFixes::all(), false, 540)]
#[case(TxFixes::all(), true, 3020)]
fn a_packet_to_segment_has_the_length_that_the_driver_wants(
    #[case] tx_fixes: TxFixes,
    #[case] ipv6: bool,
    #[case] length: u16,
) {
    run_seeded(1, move || {
        let sent = sent_as(
            Details {
                tx_fixes,
                ..usual()
            },
            &tcp(ipv6, 0, 3000),
            Some(500),
        );
        assert_eq!(
            sent[if ipv6 { 18 } else { 16 }..][..2],
            length.to_be_bytes()
        );
    });
}

#[test]
fn the_framework_can_sum_the_ip_header_and_pad() {
    run_seeded(1, || {
        let details = Details {
            tx_fixes: TxFixes::IP_CHECKSUM,
            tx_min_frame: 60,
            ..usual()
        };
        let frame = tcp(false, 0, 1);
        let sent = sent_as(details, &frame, None);
        assert_eq!((&sent[..34], &sent[55..]), (&frame[..34], &[0; 5][..]));
    });
}
