//! Memory and buffers, touched when they are not the driver's.

use alloc::alloc::{Layout, alloc, dealloc};
use alloc::boxed::Box;
use core::hint::black_box;
use core::mem::{ManuallyDrop, forget};

use kpi::dma::{Limits, Map, Segment, SyncOp, Tag};
use kpi::{Port, Result};

use crate::{Fault, chosen};

const BLOCK: Layout = Layout::new::<[u8; 100]>();

pub fn plant(port: &Port) -> Result<()> {
    let tag = || Tag::new(port, Limits::NONE);
    match chosen() {
        Fault::ReadAfterFree => unsafe {
            // allocated: read-after-free
            let block = black_box(alloc(BLOCK));
            // freed: read-after-free
            dealloc(black_box(block), BLOCK);
            // fault: read-after-free
            black_box(block.add(7).read_volatile());
        },
        Fault::ReadPastEnd => unsafe {
            // allocated: read-past-end
            let block = black_box(alloc(BLOCK));
            // fault: read-past-end
            black_box(block.add(BLOCK.size()).read_volatile());
        },
        Fault::WriteBeforeStart => unsafe {
            // fault: write-before-start
            let block = black_box(alloc(BLOCK));
            block.sub(1).write_volatile(0);
            dealloc(block, BLOCK);
        },
        Fault::UnsetPointer => unsafe {
            let block = black_box(alloc(Layout::new::<*const u8>()));
            // fault: unset-pointer
            black_box(block.cast::<*const u8>().read_volatile().read_volatile());
        },
        Fault::RingAfterFree => {
            // allocated: ring-after-free
            let ring = ManuallyDrop::new(tag()?.alloc_ring::<u32>(8)?);
            // freed: ring-after-free
            drop(ManuallyDrop::into_inner(unsafe { core::ptr::read(&ring) }));
            // fault: ring-after-free
            ring.write(1, 0);
        }
        Fault::TouchOwnedBuffer => {
            let mut map = loaded(&tag()?, Box::new([0; 64]))?;
            map.sync(SyncOp::PREREAD);
            // fault: touch-owned-buffer
            black_box(map.buffer());
            map.sync(SyncOp::POSTREAD);
        }
        Fault::LoadTooMuch => unsafe {
            // allocated: load-too-much
            let block = black_box(alloc(BLOCK));
            let buffer = Box::from_raw(core::ptr::slice_from_raw_parts_mut(block, 101));
            let mut map = tag()?.create_map()?;
            // fault: load-too-much
            black_box(map.load(buffer, &mut [Segment::default()]).is_ok());
        },
        Fault::SyncAfterFree => {
            let mut map = loaded(&tag()?, Box::new([0; 64]))?;
            let buffer: *mut [u8] = map.buffer().expect("it is loaded");
            // freed: sync-after-free
            drop(unsafe { Box::from_raw(buffer) });
            // fault: sync-after-free
            map.sync(SyncOp::PREWRITE);
            forget(map.unload());
        }
        _ => {}
    }
    Ok(())
}

fn loaded(tag: &Tag, buffer: Box<[u8]>) -> Result<Map> {
    let mut map = tag.create_map()?;
    map.load(buffer, &mut [Segment::default()])?;
    Ok(map)
}
