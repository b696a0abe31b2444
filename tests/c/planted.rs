//! Faults that are planted in C are named, each with its line.

use rstest::rstest;

use crate::bench::{BRIEFLY, finding, new_driver, run_at, run_extras, site_of};
use crate::support::{ROOT, assert_contains, text};

/// A fault of `extra/planted.c` marks its line with its number.
fn expect(compiler: &str, build: &str, fault: u32, check: &str, message: &str) {
    let words = format!("--build {build} --set hw.extra.fault={fault}");
    let ran = run_extras(compiler, &words).exits(1);
    let found = finding(&ran, check);
    let site = site_of(ROOT, "tests/c/extra/planted.c", &format!("/* {fault} */"));
    assert_eq!(found["site"], site);
    assert_contains(text(&found["message"]), message);
}

#[rstest]
#[case::leak(1, "leak/malloc", "of type devbuf (13 bytes)")]
#[case::write_in_the_padding(2, "memory/overflow", "byte 1 past the end of a 13-byte block")]
#[case::local(5, "memory/overflow", "local variable is read")]
#[case::global(6, "memory/overflow", "13-byte variable table is read")]
#[case::index_in_a_struct(7, "memory/overflow", "index 13 is outside")]
#[case::reversal(9, "lock/order-cycle", "\"first\"")]
fn with_both_compilers(
    #[values("gcc", "clang")] compiler: &str,
    #[case] fault: u32,
    #[case] check: &str,
    #[case] message: &str,
) {
    expect(compiler, "diag", fault, check, message);
}

#[rstest]
#[case::read_before_the_start(3, "memory/overflow", "byte 1 before the start")]
#[case::freed_block(4, "memory/use-after-free", "is read after it was freed")]
#[case::freed_mbuf(8, "memory/use-after-free", "is read after it was freed")]
#[case::waits_under_a_mutex(10, "lock/sleep-while-held", "M_WAITOK")]
#[case::freed_callout(11, "lifetime/freed-while-armed", "callout \"nothing\"")]
#[case::kassert(12, "assert/kassert", "13 is odd")]
#[case::copy(
    13,
    "memory/overflow",
    "byte 1 past the end of a 13-byte block of type devbuf is written"
)]
#[case::drain_under_a_mutex(14, "lock/sleep-while-held", "drains")]
#[case::stop_without_the_lock(15, "lock/assertion", "must be held here")]
#[case::freed_block_without_a_guard_page(16, "memory/use-after-free", "byte 3 of a 13-byte block")]
fn in_diag(#[case] fault: u32, #[case] check: &str, #[case] message: &str) {
    expect("gcc", "diag", fault, check, message);
}

#[rstest]
#[case::leak(1, "leak/malloc", "13 bytes")]
#[case::null(17, "crash/segfault", "null pointer")]
#[case::armed_callout(18, "leak/callout", "still armed")]
#[case::lock_without_an_init(19, "lock/assertion", "before its init")]
#[case::sysctl(20, "leak/sysctl", "hw.forgotten")]
#[case::failed_load(21, "driver/attach-failed", "there is no licence")]
fn in_standard(#[case] fault: u32, #[case] check: &str, #[case] message: &str) {
    expect("gcc", "standard", fault, check, message);
}

#[test]
fn a_missed_sync_and_a_read_past_a_ring_are_named() {
    let desk = new_driver("--c --classic");
    let run = || run_at(&desk, "gcc", &format!("{BRIEFLY} --build diag")).exits(1);
    let sync = "bus_dmamap_sync(ring->buffer_tag, slot->map, BUS_DMASYNC_POSTREAD);";
    desk.edit("rx.c", sync, "/* no sync */;");
    let unload = "bus_dmamap_unload(ring->buffer_tag, slot->map);";
    let site = site_of(&desk.here, "rx.c", unload);
    assert_eq!(finding(&run(), "dma/missing-sync")["site"], site);

    let read = "(void)ring->rx[SLOTS].status;";
    desk.edit("rx.c", "/* no sync */;", read);
    let ran = run();
    let found = finding(&ran, "memory/overflow");
    assert_eq!(found["site"], site_of(&desk.here, "rx.c", read));
    assert_contains(text(&found["message"]), "past the end of the 2048 bytes");
}

#[test]
fn a_bad_register_write_is_cited_past_the_drivers_own_accessor() {
    let desk = new_driver("--c");
    let accessor = "static void nic_write_reg(struct nic *nic, int offset, uint32_t value)\n\
                    {\n\tWRITE(nic, offset, value);\n}\n";
    let (include, last) = ("#include <dev/pci/pcivar.h>\n", "WRITE(nic, TCTL, TCTL_EN");
    desk.edit("nic.c", include, &format!("{include}{accessor}"));
    // FCTTV has 16 bits.
    let write = "nic_write_reg(nic, 0x170, 1 << 20);";
    desk.edit("nic.c", last, &format!("{write}\n{last}"));
    let ran = run_at(&desk, "gcc", &format!("{BRIEFLY} --build standard")).exits(1);
    let site = site_of(&desk.here, "nic.c", write);
    assert_eq!(finding(&ran, "chip/reserved-bits")["site"], site);
}
