//! Scenarios of your own. Each runs in both builds, under every check, and ends with an unmount.

use nicbench_test::{Bench, Fault, Step};
use rstest::rstest;

#[rstest]
fn a_frame_passes_each_way(#[values(60, 61, 1514)] len: usize) {
    Bench::new().test(|nic| {
        nic.mount()?;
        nic.up()?;
        let (inbound, outbound) = (nic.frame_in(len), nic.frame_out(len));
        nic.pass_in([inbound]);
        nic.pass_out(0, [outbound]);
        Ok(())
    });
}

#[rstest]
fn a_reset_that_never_ends_fails_only_that_mount() {
    Bench::new().test(|nic| {
        nic.inject(Fault::Failing(Step::Reset));
        let refusal = nic.mount().expect_err("the chip is stuck");
        assert!(refusal.message.contains("ETIMEDOUT"), "{refusal}");

        nic.heal();
        nic.mount()?;
        nic.up()?;
        nic.pass_traffic(32);
        Ok(())
    });
}
