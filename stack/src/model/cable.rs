//! The frames that are on their way to a model, each with its time of arrival.

use std::collections::VecDeque;
use std::time::Duration;

use control::Bytes;
use models::{Damage, Nanos};

/// The FCS, the preamble and the gap between frames, in bytes.
const OVERHEAD: u64 = 24;

/// A pause is counted in these.
const QUANTUM_BITS: u64 = 512;

/// The time that a frame asks for, if it is a pause frame.
pub fn pause_quanta(frame: &[u8]) -> Option<u16> {
    match frame {
        [0x01, 0x80, 0xc2, 0, 0, 0x01, _, _, _, _, _, _, rest @ ..] => {
            let time = rest.strip_prefix(&[0x88, 0x08, 0, 0x01])?;
            time.first_chunk().copied().map(u16::from_be_bytes)
        }
        _ => None,
    }
}

pub struct Cable {
    megabits: u64,
    queued: VecDeque<(Nanos, Bytes, Option<Damage>)>,
    /// Frames that arrive in turn, the next one first.
    flood: VecDeque<Bytes>,
    flood_due: Nanos,
    flood_gap: Nanos,
    obeys_pauses: bool,
    paused_until: Nanos,
}

impl Cable {
    pub fn new(megabits: u32) -> Self {
        Self {
            megabits: megabits.into(),
            queued: VecDeque::new(),
            flood: VecDeque::new(),
            flood_due: 0,
            flood_gap: 0,
            obeys_pauses: false,
            paused_until: 0,
        }
    }

    fn time_on_wire(&self, frame: &[u8]) -> Nanos {
        (frame.len() as u64 + OVERHEAD) * 8000 / self.megabits
    }

    pub fn send(&mut self, frames: Vec<Bytes>, damage: Option<Damage>, now: Nanos) {
        for frame in frames {
            self.enqueue(frame, damage, now);
        }
    }

    fn enqueue(&mut self, frame: Bytes, damage: Option<Damage>, now: Nanos) {
        let free = self
            .queued
            .back()
            .map_or(self.paused_until, |(due, ..)| *due);
        let due = free.max(now) + self.time_on_wire(&frame);
        self.queued.push_back((due, frame, damage));
    }

    pub fn obey_pauses(&mut self, obeys: bool, now: Nanos) {
        self.pause(0, now);
        self.obeys_pauses = obeys;
    }

    /// The chip asks for a pause, or with no quanta ends one. A model asks only once a frame is
    /// whole, which is later than a chip does, so not even the frame under way still arrives.
    pub fn pause(&mut self, quanta: u16, now: Nanos) {
        if !self.obeys_pauses || quanta == 0 && self.paused_until <= now {
            return;
        }
        self.paused_until = now + u64::from(quanta) * QUANTUM_BITS * 1000 / self.megabits;
        for (_, frame, damage) in std::mem::take(&mut self.queued) {
            self.enqueue(frame, damage, now);
        }
    }

    pub fn flood(&mut self, frames: Vec<Bytes>, gap: Duration, now: Nanos) {
        let fastest = frames
            .iter()
            .map(|frame| self.time_on_wire(frame))
            .max()
            .unwrap_or(0);
        self.flood_gap = fastest.max(gap.as_nanos() as Nanos);
        self.flood_due = now + self.flood_gap;
        self.flood = frames.into();
    }

    pub fn next_arrival(&self) -> Option<Nanos> {
        let flood = self.flood.front().map(|_| self.flood_due);
        self.queued
            .front()
            .map(|(due, ..)| *due)
            .into_iter()
            .chain(flood)
            .min()
    }

    /// Takes the frame that [`Cable::next_arrival`] announced.
    pub fn deliver(&mut self, to: impl FnOnce(&[u8], Option<Damage>)) {
        let next = self.next_arrival();
        if let Some((_, frame, damage)) = self.queued.pop_front_if(|(due, ..)| Some(*due) == next) {
            to(&frame, damage);
        } else if let Some(frame) = self.flood.pop_front() {
            to(&frame, None);
            self.flood.push_back(frame);
            self.flood_due += self.flood_gap;
        }
    }
}
