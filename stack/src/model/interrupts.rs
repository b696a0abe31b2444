//! A model's interrupts, delivered as VFIO delivers a real function's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use device::{InterruptKind, Interrupts};
use kern::{Monitor, thread};
use models::InterruptMode;

use super::host::Host;

/// The virtual time that taking an interrupt costs, so that a storm lets time pass.
const ENTRY: Duration = Duration::from_micros(2);

#[derive(Default)]
pub struct Lines(Monitor<State>);

#[derive(Default)]
struct State {
    enabled: Option<InterruptKind>,
    closed: bool,
    intx_asserted: bool,
    intx_masked: bool,
    /// Messages that were sent and not yet taken. As with an eventfd, repeats merge.
    pending: BTreeSet<u32>,
}

impl Lines {
    pub fn set_intx(&self, asserted: bool) {
        self.0.update(|state| state.intx_asserted = asserted);
    }

    pub fn send_message(&self, vector: u32) {
        self.0.update(|state| state.pending.insert(vector));
    }
}

pub struct Enabled(Arc<Host>);

impl Enabled {
    /// Gives nothing if some kind is enabled already.
    pub fn new(host: &Arc<Host>, kind: InterruptKind) -> Option<Self> {
        let claimed = host.lines.0.update(|state| {
            let fresh = State {
                enabled: Some(kind),
                intx_asserted: state.intx_asserted,
                ..State::default()
            };
            state.enabled.is_none().then(|| *state = fresh)
        });
        claimed?;
        let mode = match kind {
            InterruptKind::Intx => InterruptMode::Intx,
            InterruptKind::Msi => InterruptMode::Msi,
            InterruptKind::Msix => InterruptMode::Msix,
        };
        host.with_chip(|chip, bus| chip.set_interrupt_mode(bus, mode));
        Some(Self(host.clone()))
    }
}

impl Interrupts for Enabled {
    fn wait(&self, vector: u32) -> bool {
        let fired = self.0.lines.0.wait(|state| {
            if state.closed {
                Some(false)
            } else if state.enabled == Some(InterruptKind::Intx) {
                let fires = state.intx_asserted && !state.intx_masked;
                state.intx_masked |= fires;
                (state.pending.remove(&vector) | fires).then_some(true)
            } else {
                state.pending.remove(&vector).then_some(true)
            }
        });
        thread::spend(ENTRY);
        fired
    }

    fn unmask(&self) {
        self.0.lines.0.peek(|state| state.intx_masked = false);
    }

    fn raise(&self, vector: u32) {
        self.0.lines.send_message(vector);
    }

    fn close(&self) {
        self.0.lines.0.update(|state| state.closed = true);
    }
}

impl Drop for Enabled {
    fn drop(&mut self) {
        self.0
            .with_chip(|chip, bus| chip.set_interrupt_mode(bus, InterruptMode::Intx));
        self.0.lines.0.update(|state| state.enabled = None);
    }
}
