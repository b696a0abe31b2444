//! newbus and iflib, through changes to the scaffold.

use crate::bench::{BRIEFLY, finding, new_driver, run_at, site_of};
use crate::desk::Desk;
use crate::support::{ROOT, assert_contains, text};

/// Runs the standard twin on the 82540.
fn run(desk: &Desk, scenario: &str) -> crate::support::Ran {
    let words = format!("--on model:82540 --build standard --scenario {scenario}");
    run_at(desk, "gcc", &words)
}

#[test]
fn the_bus_works_and_its_misuse_is_named() {
    let desk = new_driver("--c");
    std::fs::copy(
        format!("{ROOT}/tests/c/newbus/bus.c"),
        desk.here.join("bus.c"),
    )
    .unwrap();
    let call =
        "void try_bus(device_t, struct resource *); try_bus(iflib_get_dev(ctx), nic->registers);";
    desk.edit(
        "nic.c",
        "iflib_set_mac(ctx, address);",
        &format!("iflib_set_mac(ctx, address); {call}"),
    );
    let run = |fault| {
        let words = format!("{BRIEFLY} --build standard --set hw.bus.fault={fault}");
        run_at(&desk, "gcc", &words)
    };
    run(0).exits(0);
    for (fault, check, message) in [
        (1, "leak/bar", "BAR 2"),
        (
            2,
            "crash/panic",
            "4 bytes at offset 0x20000 lie outside BAR 0",
        ),
        (3, "crash/panic", "of BAR 2 is used after its release"),
        (4, "crash/panic", "demo0 does not hold this resource"),
    ] {
        let ran = run(fault).exits(1);
        let found = finding(&ran, check);
        assert_eq!(
            found["site"],
            site_of(&desk.here, "bus.c", &format!("/* {fault} */"))
        );
        assert_contains(text(&found["message"]), message);
    }
}

/// The chip is asked for TCP's and UDP's sums only, as FreeBSD's em does.
#[test]
fn a_driver_is_told_where_the_headers_are() {
    let desk = new_driver("--c");
    let declare = "IFCAP_VLAN_MTU | IFCAP_TXCSUM; shared->isc_tx_csum_flags = CSUM_TCP | CSUM_UDP;";
    desk.edit("nic.c", "IFCAP_VLAN_MTU;", declare);
    let ask = "nic->tx[slot].status = 0;
        if (packet->ipi_csum_flags & (CSUM_TCP | CSUM_UDP)) {
            uint32_t start = packet->ipi_ehdrlen + packet->ipi_ip_hlen;
            nic->tx[slot].command |= 1 << 26 | (start + (packet->ipi_ipproto == 6 ? 16 : 6)) << 16;
            nic->tx[slot].status = start << 8;
        }";
    desk.edit("txrx.c", "nic->tx[slot].status = 0;", ask);
    let ran = run(&desk, "offload/contexts").exits(0);
    assert_eq!(ran.verdicts(), ["demo standard model:82540 pass"]);
}

/// FreeBSD's igb takes the longest tagged frames only then.
#[test]
fn a_port_that_filters_no_tags_is_a_trunk() {
    let desk = new_driver("--c");
    let demand =
        r#"if (!if_vlantrunkinuse(iflib_get_ifp(ctx))) panic("no trunk"); if_foreach_llmaddr("#;
    desk.edit("nic.c", "if_foreach_llmaddr(", demand);
    run_at(&desk, "gcc", BRIEFLY).exits(0);
}

/// FreeBSD's ixgbe strips no tag before it has heard of a VLAN.
#[test]
fn a_driver_that_strips_only_for_vlans_is_given_one() {
    let desk = new_driver("--c");
    desk.edit(
        "nic.h",
        "bool is_mid_frame;",
        "bool is_mid_frame; int vlans;",
    );
    desk.edit(
        "nic.c",
        "IFCAP_VLAN_MTU;",
        "IFCAP_VLAN_MTU | IFCAP_VLAN_HWTAGGING;",
    );
    let counting =
        "static void add(if_ctx_t c, uint16_t id) { ((struct nic *)iflib_get_softc(c))->vlans++; }
        static void drop(if_ctx_t c, uint16_t id) { ((struct nic *)iflib_get_softc(c))->vlans--; }
        static device_method_t nic_iflib_methods[] = {
        DEVMETHOD(ifdi_vlan_register, add), DEVMETHOD(ifdi_vlan_unregister, drop),";
    desk.edit(
        "nic.c",
        "static device_method_t nic_iflib_methods[] = {",
        counting,
    );
    let check = "if (nic->vlans != 1) panic(\"%d VLANs\", nic->vlans); nic_multi_set(ctx);";
    desk.edit("nic.c", "nic_multi_set(ctx);", check);
    run(&desk, "cycles --cycles 3").exits(0);
}

#[test]
fn a_list_of_too_many_fragments_is_the_drivers_fault() {
    let desk = new_driver("--c");
    let overrun = "for (packet->iri_nfrags = 0; packet->iri_nfrags < 100; packet->iri_nfrags++)
        packet->iri_frags[packet->iri_nfrags].irf_len = 1;";
    desk.edit("txrx.c", "packet->iri_nfrags = 1;", overrun);
    let ran = run(&desk, "cycles --cycles 1").exits(1);
    let found = finding(&ran, "ring/rx-receive");
    assert_contains(text(&found["message"]), "fill 100 descriptors");
    assert_contains(text(&found["site"]), "txrx.c:");
}
