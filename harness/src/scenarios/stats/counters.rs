//! What the ABI says that a frame adds to the counters.

use control::port::{CounterSet, Statistics, Traffic};

use crate::frames::{BROADCAST, MIN_FRAME, pause};

pub const FCS: usize = 4;

/// The longest frame of each class of size but the last, with its FCS.
pub const SIZE_LIMITS: [usize; 5] = [64, 127, 255, 511, 1023];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    In,
    Out,
}

impl Way {
    pub fn of(self, totals: &mut Statistics) -> &mut Traffic {
        match self {
            Self::In => &mut totals.rx,
            Self::Out => &mut totals.tx,
        }
    }
}

/// A counter, or a few that are judged as one.
pub struct Counter {
    /// Its field in the ABI.
    pub name: &'static str,
    pub values: fn(&Statistics) -> Vec<u64>,
}

impl Counter {
    pub fn is_among(&self, set: CounterSet) -> bool {
        let flag = CounterSet::from_name(&self.name.replace('.', "_").to_uppercase());
        set.contains(flag.expect("each counter has a flag"))
    }
}

macro_rules! counters {
    ($($($field:ident).+),*) => {
        [$(Counter {
            name: stringify!($($field).+),
            values: |totals| Values::values(totals.$($field).+),
        }),*]
    };
}

trait Values {
    fn values(self) -> Vec<u64>;
}

impl Values for u64 {
    fn values(self) -> Vec<u64> {
        vec![self]
    }
}

impl Values for [u64; 6] {
    fn values(self) -> Vec<u64> {
        self.into()
    }
}

#[rustfmt::skip]
pub const COUNTERS: [Counter; 18] = counters![
    crc_errors, runts, giants, missed,
    rx.frames, rx.bytes, rx.broadcast, rx.multicast, rx.by_size, rx.xoff, rx.xon,
    tx.frames, tx.bytes, tx.broadcast, tx.multicast, tx.by_size, tx.xoff, tx.xon
];

/// Counts a sound frame, which is as on the wire but for its FCS.
pub fn count(traffic: &mut Traffic, frame: &[u8]) {
    if let Some(quanta) = pause::quanta(frame) {
        match quanta {
            0 => traffic.xon += 1,
            _ => traffic.xoff += 1,
        }
        return;
    }
    let len = frame.len().max(MIN_FRAME) + FCS;
    traffic.frames += 1;
    traffic.bytes += len as u64;
    traffic.by_size[SIZE_LIMITS.partition_point(|&limit| limit < len)] += 1;
    match frame {
        _ if frame.starts_with(&BROADCAST) => traffic.broadcast += 1,
        [first, ..] if first & 1 != 0 => traffic.multicast += 1,
        _ => {}
    }
}
