//! Text that terminals, browsers and CI runners would obey, wherever a driver can put text.
//!
//! `hw.faulty.markup=1` names things with it and leaks them, and 2 also puts it in an assertion.

use alloc::format;
use core::mem::forget;

use kpi::etap::{self, Mark};
use kpi::lock::Mutex;
use kpi::sysctl::{Sysctl, tunable};
use kpi::{Result, kassert, ktr};

/// It fits in a lock's name.
const MARKUP: &str = "\n::error::<img>]]>\x1b[2J\u{9b}\r##[group]\u{202e}\u{ffff}%0A\n```\n";

pub fn plant() -> Result<()> {
    let Some(level) = tunable("hw.faulty.markup") else {
        return Ok(());
    };
    kpi::info!("{MARKUP}");
    ktr!("\n::error::<img>\x1b[2J##[group]");
    let lock = Mutex::new(MARKUP, ())?;
    drop(lock.lock());
    forget((lock, Sysctl::read_only(&format!("dev.{MARKUP}"), 1)));
    let _ = etap::probe(MARKUP, Mark::BEGIN, &[]);
    kassert!(level < 2, "{MARKUP}"); // </code></pre><img>
    Ok(())
}
