//! nicbench's scenarios, each a test for each build and target.

fn main() -> std::process::ExitCode {
    nicbench_test::Bench::new().suite()
}
