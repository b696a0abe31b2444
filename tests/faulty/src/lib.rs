//! A small driver for the 82540EM and 82574L that plants one fault, for the bench to find.
//!
//! `--set hw.faulty.fault=N` chooses from the list in `faults.rs`. With none chosen it is correct,
//! as far as the models and QEMU can tell. It is not meant for silicon.

#![no_std]
// Its faults are unsound on purpose.
#![allow(unsafe_code)]

extern crate alloc;
extern crate std;

mod chip;
mod deaths;
mod faults;
mod leaks;
mod lifecycle;
mod locks;
mod markup;
mod memory;
mod misuse;
mod nvm;
mod queues;

use core::sync::atomic::{AtomicUsize, Ordering};

use faults::{FAULTS, Fault};
use kpi::{Result, error};

kpi::driver!(lifecycle::Faulty);

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

fn choose_fault() -> Result<()> {
    let number = kpi::sysctl::tunable("hw.faulty.fault").unwrap_or(0) as usize;
    let Some((_, name)) = FAULTS.get(number) else {
        return Err(error!(EINVAL, "there is no fault {number}"));
    };
    kpi::info!("faulty: the fault is {name}");
    CHOSEN.store(number, Ordering::Relaxed);
    Ok(())
}

fn chosen() -> Fault {
    FAULTS[CHOSEN.load(Ordering::Relaxed)].0
}

fn planted(fault: Fault) -> bool {
    chosen() == fault
}
