//! Tests over a fake device. Each needs a process of its own, as kern's counts are global.

// Tests lend raw buffers, as drivers do.
#![allow(unsafe_code)]

#[cfg(feature = "diag")]
mod barriers;
#[cfg(feature = "diag")]
mod ledger;
mod maps;
mod posted;
mod rings;
mod shared;
mod tags;

use std::ptr::NonNull;
use std::sync::Arc;

use kern::malloc::MallocType;
use kern::zone::Zone;
use kern::{Errno, Violation, census, malloc, violation};
use rstest::fixture;

use crate::testing::FakeDevice;
use crate::{Access, Domain, Limits, Map, Ring, Segment, Tag};

const M_TEST: MallocType = MallocType::new("test");
const BELOW_4_GIB: Limits = Limits {
    low_address: u32::MAX as u64,
    ..Limits::NONE
};

struct Bus {
    device: Arc<FakeDevice>,
    domain: Arc<Domain>,
}

#[fixture]
fn bus() -> Bus {
    let device = Arc::<FakeDevice>::default();
    let domain = Domain::new(device.clone());
    Bus { device, domain }
}

impl Bus {
    fn tag(&self, limits: Limits) -> Tag {
        Tag::new(&self.domain, limits).unwrap()
    }

    fn map(&self, limits: Limits) -> Map {
        Map::new(&self.tag(limits)).unwrap()
    }

    fn ring(&self, limits: Limits, size: usize) -> Result<Ring, Errno> {
        Ring::new(&self.tag(limits), M_TEST, "the ring", size)
    }

    fn gather(&self, segments: &[Segment]) -> Vec<u8> {
        let read = |it: &Segment| self.device.read(it.address, it.len as usize).unwrap();
        segments.iter().flat_map(read).collect()
    }

    fn scatter(&self, segments: &[Segment], mut bytes: &[u8]) {
        for segment in segments {
            let part = bytes.split_off(..segment.len as usize).unwrap();
            assert!(self.device.write(segment.address, part));
        }
    }

    fn assert_all_returned(&self) {
        assert_eq!(self.domain.walk(), []);
        self.domain.trim();
        assert_eq!(self.device.mappings(), 0);
        assert_eq!(census::counts(), [].into());
        assert!(malloc::usage().values().all(|usage| usage.count == 0));
    }
}

/// Standard lends a packet buffer as it is, and bounces the heap.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Zone,
    Heap,
}

/// Memory that is never freed, and so can always be lent.
#[derive(Clone, Copy)]
struct Buffer(NonNull<[u8]>);

impl Buffer {
    fn new(source: Source, bytes: &[u8]) -> Self {
        static ZONE: Zone = Zone::new("test", 16384);
        let start = match source {
            Source::Zone => ZONE.allocate().unwrap(),
            Source::Heap => NonNull::from(vec![0_u8; bytes.len()].leak()).cast(),
        };
        // SAFETY: the memory is new, and no test's buffer is longer than a zone's item.
        unsafe { start.as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        Self(NonNull::slice_from_raw_parts(start, bytes.len()))
    }

    fn skip(self, bytes: usize) -> Self {
        let len = self.0.len().checked_sub(bytes).unwrap();
        // SAFETY: the offset is within the buffer.
        let start = unsafe { self.0.cast::<u8>().add(bytes) };
        Self(NonNull::slice_from_raw_parts(start, len))
    }

    #[cfg(feature = "diag")]
    fn spoil(self, at: usize) {
        // SAFETY: `skip` checks the offset.
        unsafe { self.skip(at + 1).0.cast::<u8>().sub(1).write(0xee) };
    }

    fn bytes(self) -> Vec<u8> {
        // SAFETY: it is initialised, and the fake device writes only when a test tells it to.
        unsafe { self.0.as_ref() }.to_vec()
    }
}

fn load(map: &mut Map, buffers: &[Buffer], access: Access) -> Result<Vec<Segment>, Errno> {
    let mut segments = Vec::new();
    // SAFETY: a `Buffer` is never freed, and lends no lasting reference.
    let loaded = unsafe { map.load(buffers.iter().map(|it| it.0), access, &mut segments) };
    assert_eq!(segments.is_empty(), loaded.is_err());
    loaded.map(|()| segments)
}

/// Writes a descriptor of 16 bytes as kpi does.
#[cfg(feature = "diag")]
fn write_slot(bus: &Bus, ring: &Ring, slot: usize, address: u64) {
    let bytes = u128::from(address).to_le_bytes();
    assert!(
        bus.device
            .write(ring.bus_address() + 16 * slot as u64, &bytes)
    );
    ring.wrote(16 * slot, &bytes);
}

fn reported() -> Vec<&'static str> {
    violation::take().iter().map(|it| it.check).collect()
}

fn only_report() -> Violation {
    let [only] = violation::take().try_into().expect("one finding");
    only
}
