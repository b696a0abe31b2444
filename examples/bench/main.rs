//! The program behind `ci/bench`: `bench NICBENCH FOLDER [KEY...]`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/linux/guest.rs"]
mod guest;
mod instructions;
mod memory;
mod ours;
mod peers;
mod ratios;

use std::env;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde_json::Map;

use crate::ratios::{Bench, RATIOS};

fn main() -> Result<ExitCode> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [program, folder, wanted @ ..] = &arguments[..] else {
        bail!("run this through ci/bench");
    };
    let keys = RATIOS.map(|ratio| ratio.key);
    for key in wanted {
        ensure!(
            keys.contains(&&**key),
            "there is no ratio {key:?}; choose from {}",
            keys.join(", ")
        );
    }
    let mut bench = Bench::new(program.into(), folder.into());
    let (mut stored, mut details, mut misses) = (Map::new(), Map::new(), 0);
    println!(
        "{:<23} {:>7} {:>8} {:>6}  {:<5} measured",
        "key", "ratio", "must", "aim", "meets"
    );
    let chosen = |key: &str| wanted.is_empty() || wanted.iter().any(|it| it == key);
    for ratio in RATIOS.iter().filter(|ratio| chosen(ratio.key)) {
        let (value, detail) = ratio.worst((ratio.measure)(&mut bench)?);
        let meets = match (
            ratio.meets(value, ratio.must),
            ratio.meets(value, ratio.aim),
        ) {
            (_, true) => "aim",
            (true, false) => "must",
            (false, false) => "MISS",
        };
        misses += usize::from(!ratio.meets(value, ratio.must));
        let must = format!(
            "{} {}",
            if ratio.is_a_floor() { ">=" } else { "<=" },
            ratio.must
        );
        println!(
            "{:<23} {value:>7.4} {must:>8} {:>6}  {meets:<5} {detail}",
            ratio.key, ratio.aim
        );
        stored.insert(ratio.key.into(), value.into());
        details.insert(ratio.key.into(), detail.into());
    }
    stored.insert("measured".into(), details.into());
    let json = serde_json::to_string_pretty(&stored)?;
    fs::write(Path::new(folder).join("bench.json"), json + "\n")?;
    Ok(ExitCode::from(u8::from(misses > 0)))
}
