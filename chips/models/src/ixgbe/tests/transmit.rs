use rstest::rstest;

use super::*;
use crate::offload::tests::tso_case;

impl Rig {
    /// Loads context 1 for TCP with a 20-byte header, and gives the options that use it.
    fn load_context(&mut self, ipv6: bool, mss: u32, tag: u32) -> u32 {
        let (ip_len, family) = if ipv6 {
            (40, 0)
        } else {
            (20, txd_ctx::TUCMD_IPV4)
        };
        self.push(&TxContext {
            vlan_macip_lens: ip_len | 14 << txd_ctx::MACLEN_SHIFT | tag << txd_ctx::VLAN_SHIFT,
            seqnum_seed: 0,
            type_tucmd_mlhl: txd_cmd::DEXT | txd_cmd::DTYP_CTXT | txd_ctx::TUCMD_L4T_TCP | family,
            mss_l4len_idx: mss << txd_ctx::MSS_SHIFT
                | 20 << txd_ctx::L4LEN_SHIFT
                | 1 << txd_ctx::IDX_SHIFT,
        });
        1 << txd_olinfo::IDX_SHIFT | txd_olinfo::CC
    }
}

#[rstest]
fn scattered_frames_leave_whole_as_the_ring_wraps(mut running: Rig) {
    for len in (60..1514).step_by(97) {
        let last = running.post(&frame(len), 100, 0, paylen(len));
        assert!(running.bus.frames.is_empty() && !running.is_done(last));
        assert_eq!(running.take_sent(), [frame(len)]);
        assert!(running.is_done(last));
    }
    assert_eq!(running.read(tdh(0)), running.tx_next);
    assert_eq!(running.chip.next_event(), None);
}

#[rstest]
fn buffers_are_read_after_the_doorbell(mut running: Rig) {
    running.post_plain(&frame(60));
    running.poke(TX_DATA + 59, &[0xEE_u8]);
    assert_eq!(running.take_sent()[0][59], 0xEE);
}

#[rstest]
#[case(hlreg0::TXPADEN, 42)]
#[case(0, 60)]
fn short_frames_are_padded_on_request(mut running: Rig, #[case] off: u32, #[case] len: u32) {
    running.clear(HLREG0, off);
    running.post_plain(&frame(42));
    assert_eq!(running.take_sent()[0].len(), len as usize);
    let counters = [GPTC, PTC64, qptc(0), GOTCL, GOTCL, GOTCH, GOTCL, GPTC];
    let expected = [1, 1, 1, len + 4, len + 4, 0, 0, 0];
    assert_eq!(counters.map(|at| running.read(at)), expected);
}

#[rstest]
fn segments_match_an_independent_builder(mut running: Rig, #[values(false, true)] ipv6: bool) {
    let (packet, mut segments) = tso_case(ipv6, 30_000, 1448);
    let options = running.load_context(ipv6, 1448, 0x2005) | txd_olinfo::IXSM | txd_olinfo::TXSM;
    let command = txd_cmd::TSE | txd_cmd::VLE;
    running.post(&packet, 4096, command, options | paylen(30_000));
    for segment in &mut segments {
        segment.splice(12..12, [0x81, 0x00, 0x20, 0x05]);
    }
    assert_eq!(running.take_sent(), segments);
}

#[rstest]
fn checksums_are_inserted(mut running: Rig) {
    let (mut packet, expected) = tso_case(false, 100, 1448);
    // Without segmentation the driver's seed includes the length.
    let seed = u16::from_be_bytes([packet[50], packet[51]]) + 120;
    packet[50..52].copy_from_slice(&seed.to_be_bytes());
    let options = running.load_context(false, 0, 0) | txd_olinfo::IXSM | txd_olinfo::TXSM;
    running.post(&packet, 33, 0, options | paylen(packet.len()));
    assert_eq!(running.take_sent(), expected);
}

#[rstest]
#[case::wrong_length(100, 0, 99)]
#[case::too_many_descriptors(2, 0, 100)]
#[case::no_mss(100, txd_cmd::TSE, 46)]
fn a_contradictory_request_sends_nothing(
    mut running: Rig,
    #[case] chunk: usize,
    #[case] command: u32,
    #[case] declared: usize,
) {
    let options = running.load_context(false, 0, 0) | paylen(declared);
    let last = running.post(&frame(100), chunk, command, options);
    assert!(running.take_sent().is_empty() && running.is_done(last));
}

#[rstest]
#[case(0, false)]
#[case(1, true)]
fn a_threshold_reports_every_descriptor(mut running: Rig, #[case] level: u32, #[case] all: bool) {
    running.set(txdctl(0), level << txdctl::WTHRESH_SHIFT);
    running.post(&frame(100), 50, 0, paylen(100));
    running.run(SETTLE);
    assert_eq!(running.is_done(TX_RING), all);
}

#[rstest]
fn the_head_can_be_written_back_instead(mut running: Rig) {
    running.write(tdwbal(0), 0x800 | tdwbal::HEAD_WB_ENABLE);
    let last = running.post(&frame(150), 50, 0, paylen(150));
    running.run(SETTLE);
    assert_eq!((running.peek(0x800), running.is_done(last)), (3_u32, false));
}

#[rstest]
#[case::no_link(ESDP, esdp::SDP3)]
#[case::no_dma(DMATXCTL, dmatxctl::TE)]
#[case::no_arbiter(RTTDCS, rttdcs::ARBDIS)]
#[case::no_security_block(SECTXCTRL, sectxctrl::TX_DIS)]
#[case::no_queue(txdctl(0), txdctl::ENABLE)]
#[case::no_mastering(CTRL, ctrl::GIO_DIS)]
fn a_stalled_queue_resumes(mut running: Rig, #[case] offset: u32, #[case] bit: u32) {
    let good = running.read(offset);
    running.write(offset, good ^ bit);
    running.run(SETTLE);
    running.post_plain(&frame(60));
    assert_eq!(running.chip.next_event(), None);
    running.write(offset, good);
    running.run(300 * MILLISECOND);
    assert_eq!(running.take_sent(), [frame(60)]);
}

#[rstest]
fn no_dma_follows_a_master_disable(#[values(1, 2, 3, 4, 5, 6)] seed: u64) {
    let mut rig = Rig::started(seed);
    rig.post_plain(&frame(60));
    rig.write(CTRL, ctrl::GIO_DIS);
    assert_eq!(rig.read(STATUS), status::GIO);
    while rig.read(STATUS) != 0 {
        rig.receive(&frame(60));
        rig.run(10 * MICROSECOND);
    }
    // Any DMA would now be refused.
    rig.bus.memory.clear();
    rig.receive(&frame(60));
    rig.run(SETTLE);
    assert_eq!(rig.bus.refused, []);
}

#[rstest]
fn an_unreadable_ring_stops_after_one_fault(mut running: Rig) {
    running.write(tdbah(0), 1);
    running.post_plain(&frame(60));
    assert!(running.take_sent().is_empty());
    assert_eq!(running.bus.refused.drain(..).count(), 1);
    assert_eq!(running.chip.next_event(), None);
}

#[rstest]
fn loopback_works_on_a_forced_link(mut running: Rig) {
    running.chip.set_cable(&mut running.bus, false);
    running.set(HLREG0, hlreg0::LPBK);
    running.set(AUTOC, autoc::FLU);
    running.post_plain(&frame(1024));
    assert_eq!(running.collect_frames(0), [frame(1024)]);
    assert!(running.bus.frames.is_empty());
}

#[rstest]
fn the_partner_can_pause_the_transmitter(mut running: Rig) {
    let pause = |quanta: u8| {
        let mut frame = frame_to([0x01, 0x80, 0xC2, 0, 0, 1], 60);
        frame[12..18].copy_from_slice(&[0x88, 0x08, 0, 1, quanta, quanta]);
        frame
    };
    running.write(MFLCN, mflcn::RFCE | mflcn::DPF);
    running.post_plain(&frame(60));
    running.receive(&pause(0xFF));
    assert!(running.take_sent().is_empty());
    running.receive(&pause(0));
    running.run(200 * MICROSECOND);
    assert_eq!(running.bus.frames, [frame(60)]);
    assert_eq!([LXOFFRXCNT, LXONRXCNT].map(|at| running.read(at)), [1, 1]);
}

#[rstest]
#[case::appended(txd_cmd::IFCS, &[], true)]
#[case::its_own(0, &crate::offload::fcs(&frame(70)), true)]
#[case::missing(0, &[], false)]
fn a_legacy_descriptor_is_sent_if_its_fcs_is_right(
    mut running: Rig,
    #[case] command: u32,
    #[case] fcs: &[u8],
    #[case] arrives: bool,
) {
    let data = [&frame(70), fcs].concat();
    running.poke(TX_DATA, &data[..]);
    let descriptor = running.push(&TxData {
        buffer_addr: TX_DATA as u64,
        cmd_type_len: command | txd_cmd::EOP | txd_cmd::RS | data.len() as u32,
        olinfo_status: 0,
    });
    running.write(tdt(0), 1);
    assert_eq!(
        running.take_sent(),
        Vec::from_iter(arrives.then(|| frame(70)))
    );
    assert!(running.is_done(descriptor));
}
