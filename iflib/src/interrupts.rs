//! A thread for each interrupt vector.

use std::sync::Arc;

use abi::iflib::{InterruptMode, Plan};
use device::{Device, InterruptKind, Interrupts};
use kern::census::{Kind, Resource};
use kern::thread::{self, JoinHandle};
use kern::{Errno, Monitor, Violation, fail_point};

use crate::context::Context;

pub(crate) fn kind(plan: &Plan) -> InterruptKind {
    match plan.interrupts {
        InterruptMode::MSIX => InterruptKind::Msix,
        InterruptMode::MSI => InterruptKind::Msi,
        _ => InterruptKind::Intx,
    }
}

pub(crate) fn vectors(plan: &Plan) -> u32 {
    if plan.interrupts == InterruptMode::MSIX {
        plan.queues + 1
    } else {
        1
    }
}

/// Enabled interrupts. Dropping this ends the threads, and then disables them.
pub(crate) struct Handlers {
    threads: Vec<(JoinHandle, Resource)>,
    source: Arc<dyn Interrupts>,
    is_held: Arc<Monitor<bool>>,
}

impl Handlers {
    pub(crate) fn start(
        device: &dyn Device,
        plan: &Plan,
        context: &Arc<Context>,
    ) -> Result<Self, Errno> {
        fail_point::INTERRUPTS.check()?;
        let source = device
            .enable_interrupts(kind(plan), vectors(plan))
            .map_err(|error| {
                Violation::lab_fault(error).report();
                Errno::ENXIO
            })?;
        let mut handlers = Self {
            threads: Vec::new(),
            source: source.into(),
            is_held: Arc::default(),
        };
        for vector in 0..vectors(plan) {
            let name = format!("{} irq{vector}", context.ifnet.name());
            let (source, context) = (handlers.source.clone(), context.clone());
            let is_held = handlers.is_held.clone();
            let thread = thread::spawn(&name, move || {
                while source.wait(vector) {
                    is_held.wait(|is_held| (!*is_held).then_some(()));
                    context.interrupt(vector as usize);
                    source.unmask();
                }
            })?;
            handlers
                .threads
                .push((thread, Resource::new(Kind::Interrupt, &name)));
        }
        Ok(handlers)
    }

    pub(crate) fn hold(&self, held: bool) {
        self.is_held.update(|is_held| *is_held = held);
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        self.hold(false);
        self.source.close();
    }
}
