//! Interrupts, as one eventfd for each vector.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::retry_on_intr;
use vfio_bindings::bindings::vfio::{
    VFIO_PCI_INTX_IRQ_INDEX, VFIO_PCI_MSI_IRQ_INDEX, VFIO_PCI_MSIX_IRQ_INDEX,
};

use super::function::Function;
use super::ioctl;
use crate::{InterruptKind, Interrupts};

fn index(kind: InterruptKind) -> u32 {
    match kind {
        InterruptKind::Intx => VFIO_PCI_INTX_IRQ_INDEX,
        InterruptKind::Msi => VFIO_PCI_MSI_IRQ_INDEX,
        InterruptKind::Msix => VFIO_PCI_MSIX_IRQ_INDEX,
    }
}

pub(super) fn offered(function: &Function, kind: InterruptKind) -> u32 {
    function
        .device
        .get_irq_info(index(kind))
        .map_or(0, |info| info.count)
}

pub(super) fn enable(
    function: &Arc<Function>,
    kind: InterruptKind,
    vectors: u32,
) -> io::Result<Box<dyn Interrupts>> {
    let offered = offered(function, kind);
    if !(1..=offered).contains(&vectors) {
        return Err(io::Error::new(
            ErrorKind::InvalidInput,
            format!("it offers {offered}"),
        ));
    }
    let events = (0..vectors).map(|_| eventfd(0, EventfdFlags::CLOEXEC));
    let events = events.collect::<Result<Vec<_>, _>>()?;
    if function.interrupts_enabled.swap(true, Ordering::SeqCst) {
        return Err(io::Error::new(
            ErrorKind::ResourceBusy,
            "its interrupts are enabled already",
        ));
    }
    if let Err(cause) = ioctl::set_triggers(&function.device, index(kind), &events) {
        function.interrupts_enabled.store(false, Ordering::SeqCst);
        return Err(cause);
    }
    let function = Arc::clone(function);
    Ok(Box::new(Vectors {
        function,
        kind,
        events,
        closed: AtomicBool::new(false),
    }))
}

struct Vectors {
    function: Arc<Function>,
    kind: InterruptKind,
    events: Vec<OwnedFd>,
    closed: AtomicBool,
}

impl Interrupts for Vectors {
    fn wait(&self, vector: u32) -> bool {
        let is_open = || !self.closed.load(Ordering::SeqCst);
        let event = &self.events[vector as usize];
        is_open() && retry_on_intr(|| rustix::io::read(event, &mut [0; 8])).is_ok() && is_open()
    }

    fn unmask(&self) {
        if self.kind == InterruptKind::Intx
            && let Err(cause) = self.function.device.unmask_irq(index(self.kind))
        {
            tracing::warn!(%cause, "cannot unmask INTx");
        }
    }

    fn raise(&self, vector: u32) {
        // This fails only on a full counter, which wakes the waiter as well.
        let _ = rustix::io::write(&self.events[vector as usize], &1u64.to_ne_bytes());
    }

    fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        (0..self.events.len() as u32).for_each(|vector| self.raise(vector));
    }
}

impl Drop for Vectors {
    fn drop(&mut self) {
        if let Err(cause) = self.function.device.disable_irq(index(self.kind)) {
            tracing::warn!(%cause, kind = %self.kind, "cannot disable interrupts");
        }
        self.function
            .interrupts_enabled
            .store(false, Ordering::SeqCst);
    }
}
