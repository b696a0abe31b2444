//! Fuzz targets, for `ci/fuzz`. Each takes any bytes, and panics if the product breaks a rule.

mod chip;
mod frames;
mod input;
mod targets;

pub use targets::TARGETS;

/// One subject of the fuzzer.
pub struct Target {
    /// What a user types.
    pub name: &'static str,
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Tries an input, and returns whether the product did real work on it.
    pub run: fn(&[u8]) -> bool,
}

#[cfg(test)]
mod tests {
    /// A seed that is refused at the door would leave the fuzzer outside.
    #[test]
    fn every_seed_reaches_the_product() {
        for target in super::TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{} has no seed", target.name);
            for (number, seed) in seeds.iter().enumerate() {
                assert!((target.run)(seed), "seed {number} of {}", target.name);
            }
            assert!(!(target.run)(&[]), "{} takes nothing for work", target.name);
        }
    }
}
