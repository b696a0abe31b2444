//! Locks, heap and maps, used against their rules.

use alloc::alloc::{Layout, alloc, dealloc};
use alloc::boxed::Box;
use core::hint::black_box;
use core::mem::forget;
use core::time::Duration;

use kpi::dma::{Limits, Map, Segment, SyncOp, Tag};
use kpi::lock::Mutex;
use kpi::{Port, Result};

use crate::{Fault, chosen};

const BLOCK: Layout = Layout::new::<[u8; 100]>();

pub fn plant(port: &Port) -> Result<()> {
    locks()?;
    heap();
    maps(&Tag::new(port, Limits::NONE)?)
}

fn locks() -> Result<()> {
    let lock = Mutex::new("faulty lock", ())?;
    match chosen() {
        // fault: lock-assertion
        Fault::LockAssertion => lock.assert_held(),
        Fault::LockRecursion => {
            let _outer = lock.lock();
            // fault: lock-recursion
            let _inner = lock.lock();
        }
        Fault::DoubleUnlock => {
            let guard = lock.lock();
            drop(unsafe { core::ptr::read(&guard) });
            // fault: double-unlock
            drop(guard);
            // Or the compiler merges this release with the others, into a call that has no line.
            black_box(2);
        }
        Fault::DestroyHeldLock => {
            forget(lock.lock());
            // fault: destroy-held-lock
            drop(lock);
        }
        Fault::SleepUnderLock => {
            let _guard = lock.lock();
            // fault: sleep-under-lock
            kpi::time::sleep(Duration::from_millis(1));
        }
        _ => {}
    }
    Ok(())
}

fn heap() {
    match chosen() {
        Fault::HeapOverflow => unsafe {
            let block = black_box(alloc(BLOCK));
            // fault: heap-overflow
            block.add(BLOCK.size()).write_volatile(1);
            dealloc(block, BLOCK);
        },
        Fault::DoubleFree => unsafe {
            // allocated: double-free
            let block = alloc(BLOCK);
            // freed: double-free
            dealloc(black_box(block), BLOCK);
            // fault: double-free
            dealloc(black_box(block), BLOCK);
            black_box(());
        },
        _ => {}
    }
}

fn maps(tag: &Tag) -> Result<()> {
    let load = |buffer| -> Result<Map> {
        let mut map = tag.create_map()?;
        map.load(buffer, &mut [Segment::default()])?;
        Ok(map)
    };
    let loaded = || load(Box::new([0; 64]));
    match chosen() {
        // fault: bad-sync
        Fault::BadSync => loaded()?.sync(SyncOp::PREREAD | SyncOp::POSTREAD),
        // fault: missing-sync
        Fault::MissingSync => loaded()?.sync(SyncOp::POSTREAD),
        // fault: sync-unloaded
        Fault::SyncUnloaded => tag.create_map()?.sync(SyncOp::PREWRITE),
        Fault::OverlappingMaps => {
            let mut first = loaded()?;
            let buffer: *mut [u8] = first.buffer().expect("it is loaded");
            let mut second = load(unsafe { Box::from_raw(buffer) })?;
            first.sync(SyncOp::PREREAD);
            // fault: overlapping-maps
            second.sync(SyncOp::PREREAD);
            forget(second.unload());
        }
        _ => {}
    }
    Ok(())
}
