//! Scenarios of a user's own, through the `nicbench-test` crate.

mod support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use etherparse::{PacketBuilder, SlicedPacket, TransportSlice};
use nicbench_test::{Bench, Build, Capability, Fault, Nic, Outgoing, Refusal, Setting, Step};
use rstest::rstest;
use support::{PROGRAM, assert_contains, faulty};

type Scenario = fn(&mut Nic) -> Result<(), Refusal>;

fn em() -> Bench {
    let bench = Bench::new().program(PROGRAM).driver("em");
    bench.on("model:82574").build(Build::Diag)
}

fn with_fault(fault: &str) -> Bench {
    let setting = faulty::setting(fault);
    let (name, number) = setting.split_once('=').unwrap();
    em().driver(faulty::diag()).set(name, number)
}

fn start(nic: &mut Nic) -> Result<(), Refusal> {
    nic.mount()?;
    nic.up()
}

fn work(nic: &mut Nic) -> Result<(), Refusal> {
    start(nic)?;
    nic.pass_traffic(64);
    Ok(())
}

/// What a test that must fail panics with.
fn failure(bench: &Bench, scenario: Scenario) -> String {
    let panic = catch_unwind(AssertUnwindSafe(|| bench.test(scenario)));
    *panic.expect_err("the test passed").downcast().unwrap()
}

#[test]
fn a_scenario_runs_in_both_builds_on_each_model_of_its_driver() {
    let mut runs = 0;
    let bench = Bench::new().program(PROGRAM).driver("em").on("model");
    bench.test(|nic| {
        work(nic)?;
        runs += 1;
        Ok(())
    });
    assert_eq!(runs, 4);
}

#[test]
fn settings_and_tunables_reach_the_driver() {
    em().test(|nic| {
        nic.set("dev.em.0.iflib.override_nrxds", 64);
        nic.set("dev.em.0.iflib.override_nqs", 2);
        start(nic)?;
        nic.configure(Setting::Mtu(9000))?;
        let interface = nic.interface();
        assert_eq!((interface.rx_slots, interface.mtu), (64, 9000));
        assert_eq!(interface.link_megabits, Some(1000));
        assert_eq!(nic.sysctl("no.such.name"), None);
        let jumbo = nic.frame_in(9014);
        assert_eq!(nic.pass_in([&jumbo])[0].bytes, jumbo);
        let jumbo = nic.frame_out(9014);
        nic.pass_out(1, [jumbo]);

        let mut strangers = nic.frame_in(60);
        strangers[5] ^= 1;
        nic.deliver([&strangers]);
        assert_eq!(nic.received(), []);
        nic.configure(Setting::Promiscuous(true))?;
        nic.suspend()?;
        nic.resume()?;
        nic.pass_in([&strangers]);

        let refusal = nic.configure(Setting::Mtu(interface.max_mtu + 1));
        assert_contains(&refusal.unwrap_err().message, "MTU");
        Ok(())
    });
}

#[test]
fn offloads_are_asked_for_and_reported() {
    em().test(|nic| {
        start(nic)?;
        let own = nic.interface().address;
        let tcp = |from, to, payload: &[u8]| {
            let ip = PacketBuilder::ethernet2(from, to).ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64);
            let mut frame = Vec::new();
            ip.tcp(1, 2, 3, 4).write(&mut frame, payload).unwrap();
            frame
        };
        let packet = Outgoing::new(tcp(own, [2; 6], &[7; 2500]));
        nic.transmit(packet.segment(1000).vlan(5).fragments(&[700]))?;
        let mut segments = nic.sent();
        let payload = |frame: &Vec<u8>| match SlicedPacket::from_ethernet(frame).unwrap().transport
        {
            Some(TransportSlice::Tcp(tcp)) => tcp.payload().len(),
            other => panic!("{other:?}"),
        };
        assert!(segments.iter().map(payload).eq([1000, 1000, 500]));

        nic.configure(Setting::Disable(Capability::Lro))?;
        assert!(!nic.interface().enabled.contains(&Capability::Lro));
        segments[0][..6].copy_from_slice(&own);
        segments[1] = segments[0].clone();
        *segments[1].last_mut().unwrap() ^= 1;
        nic.deliver(&segments[..2]);
        let seen = nic
            .received()
            .into_iter()
            .map(|it| (it.vlan, it.l4_checksum));
        assert_eq!(
            Vec::from_iter(seen),
            [(Some(5), Some(true)), (Some(5), Some(false))]
        );
        Ok(())
    });
}

#[test]
fn a_sound_driver_is_not_blamed_for_faults() {
    em().test(|nic| {
        nic.fail_point("dma_ring", "1*off->return");
        assert_contains(&nic.mount().unwrap_err().message, "ENOMEM");
        nic.heal();
        nic.inject(Fault::Failing(Step::NvmChecksum));
        assert_contains(&nic.mount().unwrap_err().site.unwrap(), "drivers/em/src/");
        nic.heal();

        work(nic)?;
        nic.plug(false);
        assert_eq!(nic.interface().link_megabits, None);
        nic.down()?;
        nic.up()?;
        nic.plug(true);
        nic.inject(Fault::HungTransmitter);
        let frame = nic.frame_out(60);
        nic.transmit(Outgoing::new(frame))?;
        assert!(nic.sent().is_empty());
        nic.sleep(Duration::from_secs(10));
        assert!(nic.log().iter().any(|line| line.contains("watchdog")));
        nic.heal();
        nic.down()?;
        nic.up()?;
        nic.pass_traffic(8);
        nic.inject(Fault::Removal);
        Ok(())
    });
}

#[rstest]
#[case("leak-malloc", "leak/malloc")]
#[case("free-live-ring", "dma/freed-while-owned")]
#[case("required-bits", "chip/required-bits")]
#[case("kassert", "assert/kassert")]
fn the_standing_checks_fail_a_test_that_asks_for_none(#[case] fault: &str, #[case] check: &str) {
    let text = failure(&with_fault(fault), work);
    assert_contains(&text, &format!("error[{check}]"));
    assert_contains(&text, &faulty::sites(fault)[0]);
    assert_contains(&text, "seen with faulty diag on model:82574");
}

#[test]
fn a_finding_cannot_be_caught_but_can_be_allowed() {
    let text = failure(&with_fault("fcs-left-on"), |nic| {
        let _ = catch_unwind(AssertUnwindSafe(|| work(nic)));
        Ok(())
    });
    assert_contains(&text, "error[traffic/corrupt]");
    assert_contains(&text, "the test ended in its call at tests/own.rs:");
    with_fault("leak-malloc").allow("leak", "known").test(work);
}

#[rstest]
#[case::refused(with_fault("fail-init"), work as Scenario, "was refused: bringing the interface up failed")]
#[case::own_assertion(em(), (|nic| panic!("{:?}", nic.mount())) as Scenario, "Ok(())")]
#[case::skip(with_fault("none"), (|nic| start(nic).and(nic.suspend())) as Scenario, "cannot run: on model:82574, the driver does not declare SUSPEND")]
#[case::other_chip(Bench::new().program(PROGRAM).driver("em").on("model:82599"), work as Scenario, "em does not drive")]
#[case::misspelt(em().set("hw.em.nonsense", 1), work as Scenario, "no driver or stack read hw.em.nonsense")]
#[case::no_program(em().program("/no/nicbench"), work as Scenario, "set NICBENCH to its path")]
#[case::not_mounted(em(), (|nic| nic.up()) as Scenario, "call `mount` first")]
#[case::down(em(), (|nic| nic.mount().map(|()| nic.pass_traffic(1))) as Scenario, "call `up` first")]
#[case::too_long(em(), (|nic| start(nic).map(|()| nic.pass_out(0, [[2; 1515]]))) as Scenario, "at an MTU of 1500")]
#[case::too_short(em(), (|nic| start(nic).map(|()| nic.deliver([[2; 13]]))) as Scenario, "not 13")]
#[case::no_frames(em(), (|nic| start(nic).map(|()| nic.pass_traffic(0))) as Scenario, "not 0")]
fn what_is_no_finding_is_no_pass_either(
    #[case] bench: Bench,
    #[case] scenario: Scenario,
    #[case] expected: &str,
) {
    let text = failure(&bench, scenario);
    assert_contains(&text, expected);
    assert!(!text.contains("error["), "{text}");
}
