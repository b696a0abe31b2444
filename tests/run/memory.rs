//! Faults of memory and DMA that only diag finds, each with all the lines that it is about.

use rstest::rstest;

use crate::support::faulty::{self, assert_found};
use crate::support::{assert_contains, list, modules, text};

#[rstest]
#[case(
    "read-after-free",
    "memory/use-after-free",
    "byte 7 of a 100-byte block of type faulty is read"
)]
#[case(
    "read-past-end",
    "memory/overflow",
    "byte 1 past the end of a 100-byte block"
)]
#[case("write-before-start", "memory/overflow", "was underrun")]
#[case(
    "ring-after-free",
    "memory/use-after-free",
    "byte 4 of a 4096-byte block of type dmamem is written"
)]
#[case(
    "unset-pointer",
    "crash/segfault",
    "from freed or uninitialised memory"
)]
#[case("double-free", "memory/invalid-free", "was freed before")]
#[case("sync-after-free", "memory/use-after-free", "a sync copies")]
#[case("touch-owned-buffer", "dma/cpu-access", "looked at a buffer")]
#[case("load-too-much", "dma/bad-load", "1 bytes beyond the end")]
#[case(
    "no-write-barrier",
    "dma/missing-barrier",
    "no write barrier since slot"
)]
#[case(
    "no-read-barrier",
    "dma/missing-barrier",
    "slot 0 of faulty0's RX ring 0"
)]
#[case("wild-refill", "dma/iommu-fault", "write IOVA 0xdead0000")]
fn a_finding_cites_the_use_the_free_and_the_allocation(
    #[case] fault: &str,
    #[case] check: &str,
    #[case] message: &str,
) {
    let words = "--on model:82574 --build diag --scenario cycles --cycles 1";
    let ran = faulty::run(fault, words).exits(1);
    let result = &ran.results()[0];
    assert_found(result, fault, check);
    let finding = &result["findings"][0];
    assert_contains(text(&finding["message"]), message);
    for what in ["allocated", "freed"] {
        for line in modules::marked_lines(faulty::FOLDER, &format!("// {what}: "), fault) {
            let mut places = list(&finding["places"]).iter();
            let place = places.find(|place| place["site"] == line);
            assert_contains(text(&place.expect(what)["label"]), what);
        }
    }
}

#[test]
fn a_wild_address_cites_its_line_in_diag_and_its_method_in_standard() {
    let ran = faulty::run(
        "wild-buffer",
        "--on model:82574 --scenario cycles --cycles 1",
    )
    .exits(1);
    let [method, line] = faulty::sites("wild-buffer").try_into().unwrap();
    for result in ran.results() {
        assert_found(result, "wild-buffer", "dma/iommu-fault");
        let finding = &result["findings"][0];
        assert_contains(text(&finding["message"]), "read IOVA 0xdead0000");
        assert_eq!(
            text(&finding["site"]),
            if result["build"] == "diag" {
                &line
            } else {
                &method
            }
        );
    }
}

#[test]
fn a_run_without_diag_says_what_it_did_not_check() {
    let words = "--on model:82574 --build standard --scenario cycles --cycles 1";
    let ran = faulty::run("no-write-barrier", words).exits(0);
    assert_contains(&ran.stdout, "only the diag build checks barriers");
}
