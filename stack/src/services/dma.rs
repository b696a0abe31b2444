//! Tags, maps and rings for a module. Diag trusts neither its handles nor its buffers.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::Arc;

use abi::classic::Fragment;
use abi::dma::{Limits, Segment, Services, SyncOp};
use abi::{Errno, Handle, Slice};
use busdma::{Access, Map, Ring, Tag};
use iflib::Interface;
use kern::malloc::MallocType;
use kern::{DIAG, Violation};

use super::handles::{self, Kind};
use super::{Port, into_handle, object, object_mut};

/// Rings of a driver's own.
const M_DMAMEM: MallocType = MallocType::new("dmamem");

const OWN_RING: &str = "a ring of the driver's own";

pub(super) static SERVICES: Services = Services {
    size: size_of::<Services>(),
    tag_create,
    tag_derive,
    tag_destroy: destroy::<Tag>,
    map_create,
    map_load,
    map_sync,
    map_unload,
    map_destroy: destroy::<Map>,
    ring_alloc,
    ring_address,
    ring_free,
    map_check_tag,
    map_touch,
    ring_wrote,
    ring_read,
    read_barrier,
    write_barrier,
    memory_alloc,
    memory_free,
    map_load_list,
};

/// What a handle that is made by [`hand_out`] points to.
trait Boxed: Send + 'static {
    const KIND: Kind;
}

impl Boxed for Tag {
    const KIND: Kind = Kind::Tag;
}

impl Boxed for Map {
    const KIND: Kind = Kind::Map;
}

/// # Safety
/// `out` can be written.
unsafe fn hand_out<T: Boxed>(object: Result<T, Errno>, out: *mut Handle) -> Errno {
    let handle = object.map(into_handle);
    let handle = handle.inspect(|&handle| handles::made(handle, T::KIND));
    // SAFETY: the caller vouches for `out`.
    handle.map(|handle| unsafe { out.write(handle) }).into()
}

/// # Safety
/// In standard, the handle is that of a live tag.
unsafe fn tag<'a>(handle: Handle) -> Result<&'a Tag, Errno> {
    // SAFETY: diag knows it, and in standard the caller vouches for it.
    let tag = handles::is_live(handle, Kind::Tag).then(|| unsafe { object(handle) });
    tag.ok_or(Errno::EINVAL)
}

/// # Safety
/// No other thread is using the map. In standard, it is live.
unsafe fn map<'a>(handle: Handle) -> Result<&'a mut Map, Errno> {
    // SAFETY: diag knows it, and in standard the caller vouches for it.
    let map = handles::is_live(handle, Kind::Map).then(|| unsafe { object_mut(handle) });
    map.ok_or(Errno::EINVAL)
}

unsafe extern "C" fn destroy<T: Boxed>(handle: Handle) {
    if handles::is_live(handle, T::KIND) {
        // SAFETY: the handle is a live box of a `T`, and this is its last use.
        let mut memory = unsafe { Box::from_raw(handle.cast::<MaybeUninit<T>>()) };
        // SAFETY: as above.
        unsafe { memory.assume_init_drop() };
        handles::destroyed(handle, memory);
    }
}

unsafe extern "C" fn tag_create(port: Handle, limits: *const Limits, out: *mut Handle) -> Errno {
    // SAFETY: the handle is a live port, and the pointers are lent for the call.
    unsafe { hand_out(Tag::new(&object::<Port>(port).nic.domain, *limits), out) }
}

unsafe extern "C" fn tag_derive(parent: Handle, limits: *const Limits, out: *mut Handle) -> Errno {
    // SAFETY: the handle is a live tag, and the pointers are lent for the call.
    unsafe { hand_out(tag(parent).and_then(|parent| parent.derive(*limits)), out) }
}

unsafe extern "C" fn map_create(parent: Handle, out: *mut Handle) -> Errno {
    // SAFETY: the handle is a live tag, and the pointer is lent for the call.
    unsafe { hand_out(tag(parent).and_then(Map::new), out) }
}

unsafe extern "C" fn map_load(
    handle: Handle,
    buffer: *mut u8,
    len: usize,
    out: *mut Segment,
    count: *mut usize,
) -> Errno {
    // SAFETY: the caller's promises are the same.
    unsafe { load(handle, [(buffer, len)].into_iter(), out, count) }.into()
}

unsafe extern "C" fn map_load_list(
    handle: Handle,
    buffers: Slice<Fragment>,
    out: *mut Segment,
    count: *mut usize,
) -> Errno {
    // SAFETY: the handle is a live map.
    match unsafe { map(handle) } {
        Ok(map) => map.make_room(),
        Err(errno) => return errno,
    }
    // SAFETY: the list is lent for the call, and the other promises are the same.
    unsafe {
        load(
            handle,
            buffers.get().iter().map(|it| it.bytes.parts()),
            out,
            count,
        )
    }
    .into()
}

/// # Safety
/// The handle is a live map, the buffers are lent until the unload, and `out` has room for `count`
/// segments.
unsafe fn load(
    handle: Handle,
    buffers: impl ExactSizeIterator<Item = (*mut u8, usize)> + Clone,
    out: *mut Segment,
    count: *mut usize,
) -> Result<(), Errno> {
    let mut segments = Vec::new();
    let slices = buffers.clone().filter_map(|(start, len)| {
        NonNull::new(start).map(|start| NonNull::slice_from_raw_parts(start, len))
    });
    // SAFETY: the caller vouches for all of it.
    unsafe {
        let map = map(handle)?;
        let only = slices.clone().next().filter(|_| buffers.len() == 1);
        match only.and_then(|buffer| map.load_shared(buffer, &mut segments)) {
            Some(loaded) => loaded?,
            None => {
                for (start, len) in buffers.filter(|_| DIAG) {
                    map.check_load(start, len)?;
                }
                map.load(slices, Access::ReadWrite, &mut segments)?;
            }
        }
        if segments.len() > *count {
            map.unload();
            return Err(Errno::EFBIG);
        }
        out.copy_from_nonoverlapping(segments.as_ptr(), segments.len());
        count.write(segments.len());
    }
    Ok(())
}

unsafe extern "C" fn memory_alloc(parent: Handle, memory: *mut *mut u8, out: *mut Handle) -> Errno {
    // SAFETY: the handle is a live tag, and the pointers are lent for the call.
    unsafe {
        let map = tag(parent).and_then(|tag| Map::with_memory(tag, M_DMAMEM, OWN_RING));
        if let Some(start) = map.as_ref().ok().and_then(Map::memory) {
            memory.write(start.as_ptr());
        }
        hand_out(map, out)
    }
}

unsafe extern "C" fn memory_free(memory: *mut u8, handle: Handle) {
    // SAFETY: the handle is a live map, and this is its last use.
    unsafe {
        match map(handle).map(|map| map.memory()) {
            Ok(Some(own)) if own.as_ptr() == memory => destroy::<Map>(handle),
            Ok(_) => {
                let message = "DMA memory is freed with a map that it was not allocated with";
                Violation::new("dma/invalid-handle", message)
                    .here("freed here")
                    .report();
            }
            Err(_) => {}
        }
    }
}

unsafe extern "C" fn map_sync(handle: Handle, op: SyncOp) {
    // SAFETY: the handle is a live map.
    if let Ok(map) = unsafe { map(handle) } {
        map.sync(op);
    }
}

unsafe extern "C" fn map_unload(handle: Handle) {
    // SAFETY: the handle is a live map.
    if let Ok(map) = unsafe { map(handle) } {
        map.unload();
    }
}

unsafe extern "C" fn map_check_tag(handle: Handle, parent: Handle) {
    // SAFETY: the handles are a live map and a live tag.
    if let (Ok(map), Ok(tag)) = unsafe { (map(handle), tag(parent)) } {
        map.check_tag(tag);
    }
}

unsafe extern "C" fn map_touch(handle: Handle) {
    // SAFETY: the handle is a live map.
    if let Ok(map) = unsafe { map(handle) } {
        map.touch();
    }
}

unsafe extern "C" fn ring_alloc(parent: Handle, size: usize, out: *mut abi::dma::Ring) -> Errno {
    let allocate = |tag| Ring::new(tag, M_DMAMEM, OWN_RING, size);
    // SAFETY: the handle is a live tag.
    let ring = unsafe { tag(parent) }.and_then(allocate);
    ring.map(|ring| {
        // The module owns this count until `ring_free`.
        let shared = Interface::share(&ManuallyDrop::new(Arc::new(ring)));
        handles::made(shared.handle, Kind::Ring);
        // SAFETY: the caller passes room for the result.
        unsafe { out.write(shared) };
    })
    .into()
}

/// # Safety
/// The handle is that of a live ring, or in diag of a lately freed one.
unsafe fn ring<'a>(handle: Handle) -> Option<&'a Ring> {
    // SAFETY: the caller vouches for it.
    handles::is_ring(handle).then(|| unsafe { object(handle) })
}

unsafe extern "C" fn ring_address(handle: Handle) -> u64 {
    // SAFETY: the handle is a live ring.
    unsafe { ring(handle) }.map_or(0, Ring::bus_address)
}

unsafe extern "C" fn ring_free(handle: Handle) {
    if handles::is_live(handle, Kind::Ring) {
        // SAFETY: the module gives up the count that `ring_alloc` left it.
        let ring = unsafe { Arc::from_raw(handle.cast::<Ring>()) };
        handles::destroyed(handle, Arc::downgrade(&ring));
    }
}

// A freed ring's pages are out of reach, so these two need not look their handle up.

unsafe extern "C" fn ring_wrote(handle: Handle, offset: usize, bytes: Slice<u8>) {
    // SAFETY: the ring's memory has just been written, and the bytes are lent for the call.
    unsafe { object::<Ring>(handle).wrote(offset, bytes.get()) }
}

unsafe extern "C" fn ring_read(handle: Handle, offset: usize, bytes: Slice<u8>) {
    // SAFETY: the ring's memory has just been read, and the bytes are lent for the call.
    unsafe { object::<Ring>(handle).read(offset, bytes.get()) }
}

extern "C" fn read_barrier() {
    busdma::read_barrier();
}

extern "C" fn write_barrier() {
    busdma::write_barrier();
}

#[cfg(all(test, feature = "diag"))]
#[expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each case breaks a rule that diag enforces"
)]
mod tests {
    use std::ptr::null_mut;

    use busdma::Domain;
    use busdma::testing::FakeDevice;
    use rstest::rstest;

    use super::*;

    /// A tag, a map and a ring of the module's, and a ring of the framework's.
    type Handles = [Handle; 4];

    #[rstest]
    #[case::map_twice(|[_, map, ..]: Handles| unsafe { destroy::<Map>(map); destroy::<Map>(map) }, "a DMA map is used after")]
    #[case::dead_map(|[_, map, ..]: Handles| unsafe { destroy::<Map>(map); map_unload(map) }, "a DMA map is used after")]
    #[case::dead_tag(|[tag, map, ..]: Handles| unsafe { destroy::<Tag>(tag); map_check_tag(map, tag) }, "a DMA tag is used after")]
    #[case::ring_twice(|[_, _, ring, _]: Handles| unsafe { ring_free(ring); ring_free(ring) }, "a DMA ring is used after")]
    #[case::dead_ring(|[_, _, ring, _]: Handles| unsafe { ring_free(ring); ring_address(ring); }, "a DMA ring is used after")]
    #[case::wrong_call(|[_, _, ring, _]: Handles| unsafe { destroy::<Map>(ring) }, "a DMA ring is used as a DMA map")]
    #[case::frameworks(|[.., ring]: Handles| unsafe { ring_address(ring); ring_free(ring) }, "a handle that is not the driver's")]
    #[case::null(|_| unsafe { map_sync(null_mut(), SyncOp::PREREAD) }, "a null handle")]
    fn a_wrong_handle_is_one_finding(#[case] misuse: fn(Handles), #[case] message: &str) {
        let domain = Domain::new(Arc::new(FakeDevice::default()));
        let new_tag = || Tag::new(&domain, Limits::NONE);
        let frameworks = Arc::new(Ring::new(&new_tag().unwrap(), M_DMAMEM, "", 16).unwrap());
        let mut ring = Interface::share(&frameworks);
        let (mut tag, mut map, other) = (null_mut(), null_mut(), ring.handle);
        // SAFETY: each handle is made before it is used, and each result has room.
        let made = unsafe {
            [
                hand_out(new_tag(), &mut tag),
                map_create(tag, &mut map),
                ring_alloc(tag, 16, &mut ring),
            ]
        };
        assert_eq!(made, [Errno::OK; 3]);
        misuse([tag, map, ring.handle, other]);
        let [found] = kern::violation::take().try_into().unwrap();
        assert_eq!(found.check, "dma/invalid-handle");
        assert!(found.message.starts_with(message), "{}", found.message);
    }
}
