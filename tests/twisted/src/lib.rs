//! The shipped em driver with one thing twisted, for the scenario families to find.
//!
//! `--set hw.twisted.twist=N` chooses, by the [`number`] of a name. With none it is em itself.

#![no_std]
#![allow(unsafe_code)]

extern crate alloc;

mod board;
mod driver;
mod failures;
mod fault;
mod filter;
mod growth;
mod lifetimes;
mod link;
mod lro;
mod modes;
mod number;
mod offload;
mod random;
mod stats;
mod traffic;

use core::sync::atomic::{AtomicUsize, Ordering};

use kpi::iflib::{Causes, Config, RxPacket, Settings, TxPacket};
use kpi::net::{Filters, Link, Statistics};
use kpi::{Bar, Port, Result, error};

use crate::driver::{RxDescriptors, TxDescriptors};
use crate::number::number;

kpi::driver!(driver::Twisted);

/// What a twist may change, on its way into em or out of it.
#[allow(unused_variables)]
trait Twist: Sync {
    fn before_attach(&self, registers: &Bar) -> Result<()> {
        Ok(())
    }
    fn config(&self, config: &mut Config) {}
    fn after_attach(&self, port: &Port, registers: &Bar) -> Result<()> {
        Ok(())
    }
    fn before_init(&self, settings: &mut Settings) {}
    /// Returns whether the start fails.
    fn fails_init(&self, settings: &Settings) -> bool {
        false
    }
    fn after_init(&self, registers: &Bar, settings: &Settings) {}
    fn before_stop(&self, registers: &Bar) {}
    /// Returns whether em is to be told.
    fn before_filters(&self, filters: &mut Filters<'_>) -> bool {
        true
    }
    fn after_filters(&self, registers: &Bar, filters: &Filters<'_>) {}
    fn link(&self, link: &mut Link) {}
    fn tick(&self, registers: &Bar) {}
    fn skips_tick(&self) -> bool {
        false
    }
    fn statistics(&self, totals: &mut Statistics) {}
    fn before_suspend(&self, registers: &Bar) -> Result<()> {
        Ok(())
    }
    fn before_resume(&self, registers: &Bar) -> Result<()> {
        Ok(())
    }
    fn after_resume(&self, registers: &Bar) {}
    fn after_detach(&self) {}
    /// Returns whether em is to unmask the vector.
    fn before_rearm(&self, registers: &Bar, vector: usize) -> bool {
        true
    }
    fn tx_tail(&self, ring: &TxDescriptors, slot: &mut usize) {}
    fn refill(&self, address: &mut u64) {}
    /// How many descriptors from `slot` on em may look at.
    fn posted(&self, ring: &RxDescriptors, slot: usize, posted: &mut usize) {}
    fn before_filter(&self, registers: &Bar) {}
    fn causes(&self, causes: &mut Causes) {}
    fn before_encap(&self, packet: &mut TxPacket<'_>) {}
    /// The packet's descriptors are those from `slot` to before `next`.
    fn after_encap(&self, ring: &TxDescriptors, slot: usize, next: usize, packet: &TxPacket<'_>) {}
    fn before_receive(&self, ring: &RxDescriptors, slot: usize) {}
    fn after_receive(&self, ring: &RxDescriptors, slot: usize, packet: &mut RxPacket) {}
}

/// Twists, each with its name.
type Twists = &'static [(&'static str, &'static dyn Twist)];

struct Straight;

impl Twist for Straight {}

fn all() -> impl Iterator<Item = &'static (&'static str, &'static dyn Twist)> {
    const NONE: Twists = &[("none", &Straight)];
    [
        NONE,
        traffic::ALL,
        modes::ALL,
        growth::ALL,
        failures::ALL,
        lifetimes::ALL,
        offload::ALL,
        filter::ALL,
        lro::ALL,
        link::ALL,
        stats::ALL,
        fault::ALL,
        board::ALL,
        random::ALL,
    ]
    .into_iter()
    .flatten()
}

static CHOSEN: AtomicUsize = AtomicUsize::new(0);

fn choose_twist() -> Result<()> {
    let wanted = kpi::sysctl::tunable("hw.twisted.twist").unwrap_or(number("none"));
    let index = all().position(|(name, _)| number(name) == wanted);
    CHOSEN.store(
        index.ok_or_else(|| error!(EINVAL, "hw.twisted.twist: there is no twist {wanted}"))?,
        Ordering::Relaxed,
    );
    Ok(())
}

fn twist() -> &'static dyn Twist {
    all()
        .nth(CHOSEN.load(Ordering::Relaxed))
        .expect("it was found")
        .1
}
