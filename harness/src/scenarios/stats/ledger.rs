//! The peer's own count of one port's frames, and the oracle that holds the driver's against it.

use std::time::Duration;

use control::Bytes;
use control::port::{Capabilities, Method, Outgoing, Packet, Statistics};

use super::counters::{COUNTERS, Counter, Way, count};
use crate::bench::Step;
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::trial::skip;

/// A counter may be this late, many times over: some chips copy theirs to memory once a second.
const GRACE: Duration = Duration::from_millis(50);
const GRACES: u32 = 40;

/// What a marker is to the counters.
const MARKER: [u8; MIN_FRAME] = [0; MIN_FRAME];

/// The least and the most that each counter can be. They differ by the frames of unknown fate.
pub struct Ledger {
    least: Statistics,
    most: Statistics,
    /// What the driver reported when the ledger was opened, and last.
    first: Statistics,
    last: Statistics,
    has_lost_bytes: bool,
}

/// Skips unless the mounted driver's counters can be judged.
pub fn need_counters(trial: &Trial<'_, '_>) -> Step<()> {
    trial.need(Capabilities::STATISTICS)?;
    trial.need_peer_to("count frames through a loopback", |peer| {
        peer.is_independent
    })
}

impl Ledger {
    /// Brings the interface up. What the wire had kept for it is counted before the ledger starts.
    pub fn open(trial: &mut Trial<'_, '_>) -> Step<Self> {
        need_counters(trial)?;
        trial.up()?;
        let mut first = trial.statistics()?;
        // The up has passed a marker each way.
        for _ in 0..GRACES {
            if first.rx.frames > 0 && first.tx.frames > 0 {
                break;
            }
            trial.sleep(GRACE)?;
            first = trial.statistics()?;
        }
        Ok(Self::starting_at(first))
    }

    pub fn starting_at(first: Statistics) -> Self {
        Self {
            least: first,
            most: first,
            first,
            last: first,
            has_lost_bytes: false,
        }
    }

    /// Enters what must be counted.
    pub fn enter(&mut self, change: impl Fn(&mut Statistics)) {
        change(&mut self.least);
        change(&mut self.most);
    }

    /// Enters what may be counted.
    pub fn allow(&mut self, change: impl Fn(&mut Statistics)) {
        change(&mut self.most);
    }

    /// Enters a frame whose bytes the device may lose.
    pub fn enter_but_for_bytes(&mut self, way: Way, frame: &[u8]) {
        let bytes = way.of(&mut self.least).bytes;
        self.enter(|totals| count(way.of(totals), frame));
        way.of(&mut self.least).bytes = bytes;
    }

    pub fn enter_frames<'a>(&mut self, way: Way, frames: impl IntoIterator<Item = &'a Bytes>) {
        for frame in frames {
            self.enter(|totals| count(way.of(totals), frame));
        }
    }

    /// Has frames arrive that must be passed up unchanged.
    pub fn pass_in(&mut self, trial: &mut Trial<'_, '_>, frames: &[Bytes]) -> Step<()> {
        self.enter_frames(Way::In, frames);
        trial.pass_in(frames).map(drop)
    }

    /// Sends frames that must come out unchanged.
    pub fn pass_out(
        &mut self,
        trial: &mut Trial<'_, '_>,
        queue: u32,
        frames: &[Bytes],
    ) -> Step<()> {
        self.enter_frames(Way::Out, frames);
        trial.pass_out(
            queue,
            &Vec::from_iter(frames.iter().cloned().map(Outgoing::from)),
        )
    }

    /// Has frames arrive, and gives what is passed up. The caller enters them.
    pub fn offer(&mut self, trial: &mut Trial<'_, '_>, frames: &[Bytes]) -> Step<Vec<Packet>> {
        let mut packets = Vec::new();
        for window in trial.windows_in(frames, |frame| frame.len()) {
            trial.deliver(window.to_vec())?;
            packets.extend(self.received_by_now(trial)?);
        }
        Ok(packets)
    }

    pub fn received_by_now(&mut self, trial: &mut Trial<'_, '_>) -> Step<Vec<Packet>> {
        self.with_markers(trial, [1, 0], Trial::received_by_now)
    }

    /// Enters whatever the peer has been sent by now.
    pub fn enter_sent(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        let queues = trial.interface().queues;
        let frames = self.with_markers(trial, [0, queues], Trial::sent_by_now)?;
        let frames = [frames, trial.take_pauses()].concat();
        self.enter_frames(Way::Out, &frames);
        Ok(())
    }

    /// Does something that ends by waiting once until frames pass.
    pub fn settling<'s, 'a>(
        &mut self,
        trial: &mut Trial<'s, 'a>,
        action: impl FnOnce(&mut Trial<'s, 'a>) -> Step<()>,
    ) -> Step<()> {
        self.with_markers(trial, [1, trial.interface().queues], action)
    }

    /// Enters the markers of an action: so many surely arrive, in and out. The others were sent
    /// because one was late, which may have been lost or missed.
    fn with_markers<'s, 'a, T>(
        &mut self,
        trial: &mut Trial<'s, 'a>,
        sure: [u32; 2],
        action: impl FnOnce(&mut Trial<'s, 'a>) -> Step<T>,
    ) -> Step<T> {
        let before = trial.markers_sent();
        let outcome = action(trial)?;
        let Some(others) = (trial.markers_sent() - before).checked_sub((sure[0] + sure[1]).into())
        else {
            // It changed nothing, so it did not wait.
            return Ok(outcome);
        };
        for (way, sure) in [Way::In, Way::Out].into_iter().zip(sure) {
            let add = |totals: &mut Statistics| count(way.of(totals), &MARKER);
            (0..sure).for_each(|_| self.enter(add));
            (0..others)
                .filter(|_| sure > 0)
                .for_each(|_| self.allow(add));
        }
        self.allow(|totals| totals.missed += others);
        Ok(outcome)
    }

    /// Reads the counters, of which none may have gone down.
    pub fn read(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        let now = trial.statistics()?;
        let before = std::mem::replace(&mut self.last, now);
        for Counter { name, values } in &COUNTERS {
            let (before, now) = (values(&before), values(&now));
            if before.iter().zip(&now).any(|(before, now)| now < before) {
                let message = format!(
                    "{}'s {name} goes back from {} to {}",
                    trial.interface().name,
                    show(before),
                    show(now)
                );
                return trial.fail("stats/backwards", Method::STATISTICS, message);
            }
        }
        Ok(())
    }

    /// Each counter must agree with the ledger. Each is a case, as an emulator may spoil just one.
    pub fn check(&mut self, trial: &mut Trial<'_, '_>) -> Step<()> {
        self.read(trial)?;
        COUNTERS.iter().try_for_each(|counter| {
            trial.case(counter.name, |trial| self.check_one(trial, counter))
        })
    }

    fn check_one(&mut self, trial: &mut Trial<'_, '_>, counter: &Counter) -> Step<()> {
        if counter.is_among(trial.interface().uncounted) {
            return skip("the driver declares that the chip has no such counter");
        }
        let first = (counter.values)(&self.first);
        let gain = |totals: &Statistics| {
            let values = (counter.values)(totals).into_iter().zip(&first);
            Vec::from_iter(values.map(|(now, first)| now - first))
        };
        let exceeds = |one: &[u64], other: &[u64]| one.iter().zip(other).any(|(a, b)| a > b);
        let (least, most) = (gain(&self.least), gain(&self.most));
        for _ in 0..GRACES {
            if !exceeds(&least, &gain(&self.last)) {
                break;
            }
            trial.sleep(GRACE)?;
            self.read(trial)?;
        }
        let seen = gain(&self.last);
        if !exceeds(&least, &seen) && !exceeds(&seen, &most) {
            return Ok(());
        }
        if !trial.wire().is_in_virtual_time && self.forgive_lost_bytes(counter) {
            return skip(format!(
                "{} bytes were not counted, as can happen once when frames pass between the reads of a counter's two halves",
                least[0] - seen[0]
            ));
        }
        let expected = match least == most {
            true => show(least),
            false => format!("{} to {}", show(least), show(most)),
        };
        let name = &trial.interface().name;
        let message = format!(
            "{name} has counted {} since it first came up, and the peer {expected}",
            show(seen)
        );
        trial.fail("stats/miscount", Method::STATISTICS, message)
    }

    /// A device may clear a counter of bytes at the read of its high half, with the frames that
    /// came since that of its low half. A tick is unlikely to meet a frame so, and never does twice.
    fn forgive_lost_bytes(&mut self, counter: &Counter) -> bool {
        let (least, seen) = match counter.name {
            "rx.bytes" => (&mut self.least.rx.bytes, self.last.rx.bytes),
            "tx.bytes" => (&mut self.least.tx.bytes, self.last.tx.bytes),
            _ => return false,
        };
        let forgives = seen + MIN_FRAME as u64 <= *least && !self.has_lost_bytes;
        if forgives {
            (*least, self.has_lost_bytes) = (seen, true);
        }
        forgives
    }
}

fn show(values: Vec<u64>) -> String {
    match values[..] {
        [value] => value.to_string(),
        _ => format!("{values:?}"),
    }
}
