//! Buffers, input and interrupts for a driver that owns its rings.

use std::ptr::{self, NonNull};

use abi::classic::{Handler, Incoming, Services};
use abi::iflib::InterruptMode;
use abi::{Errno, Handle};
use device::InterruptKind;
use kern::fail_point::spare;
use net::lro::Lro;
use net::{CLUSTER_SIZE, Capabilities, Mbuf, buffers, software};

use super::{Port, object, object_mut};

pub(super) static SERVICES: Services = Services {
    size: size_of::<Services>(),
    buffer_alloc,
    buffer_free,
    buffer_take_over,
    input,
    messages_alloc,
    messages_release,
    interrupt_setup,
    interrupt_teardown,
};

extern "C" fn buffer_alloc(size: usize) -> *mut u8 {
    let buffer = buffers::zone(size).and_then(|zone| zone.lend().ok());
    buffer.map_or(ptr::null_mut(), NonNull::as_ptr)
}

unsafe extern "C" fn buffer_free(buffer: *mut u8, size: usize) {
    if let Some(buffer) = NonNull::new(buffer) {
        // A size that no zone has is reported as a free to the wrong one.
        // SAFETY: the module gives the buffer up.
        unsafe { buffers::zone(size).unwrap_or(&buffers::MBUFS).free(buffer) };
    }
}

extern "C" fn buffer_take_over(mbuf: *mut u8) {
    if let Some(mbuf) = NonNull::new(mbuf) {
        buffers::MBUFS.lend_on(mbuf);
    }
}

unsafe extern "C" fn input(port: Handle, lro: Handle, frame: *const Incoming) {
    // SAFETY: the handle is a live port, and the frame is lent for the call.
    let (ifnet, frame) = unsafe { (&object::<Port>(port).ifnet, &*frame) };
    // SAFETY: as above.
    let parts = unsafe { frame.fragments.get().iter().map(|part| part.bytes.get()) };
    let copy = || {
        let mut packet = Mbuf::from_parts(parts.flat_map(|part| part.chunks(CLUSTER_SIZE)), 0)?;
        let judged = frame
            .has_sum
            .then(|| software::judge_sum(&packet, frame.sum));
        let header = packet.header_mut();
        header.checksums = frame.checksums | judged.unwrap_or_default();
        (header.vlan, header.has_vlan) = (frame.vlan, frame.has_vlan);
        header.queue = frame.queue;
        // FreeBSD has one switch for taking tags out and for putting them in.
        let both = Capabilities::VLAN_STRIP | Capabilities::VLAN_INSERT;
        if frame.has_vlan && ifnet.settings().capabilities & both == Capabilities::VLAN_INSERT {
            packet.restore_tag()?;
        }
        Ok::<_, Errno>(packet)
    };
    match spare(copy) {
        Ok(packet) if lro.is_null() => ifnet.input(packet),
        // SAFETY: the handle is a live block, which the driver's lock guards.
        Ok(packet) => unsafe { object_mut::<Lro>(lro) }.receive(packet),
        Err(errno) => kern::log!(WARNING, "{}: a frame is dropped: {errno}", ifnet.name()),
    }
}

unsafe extern "C" fn messages_alloc(port: Handle, mode: InterruptMode, count: *mut u32) -> Errno {
    let kind = match mode {
        InterruptMode::MSI => InterruptKind::Msi,
        InterruptMode::MSIX => InterruptKind::Msix,
        _ => return Errno::EINVAL,
    };
    // SAFETY: the handle is a live port, and the count is lent for the call.
    unsafe {
        let reserved = object::<Port>(port).interrupts.reserve(kind, *count);
        reserved.map(|reserved| count.write(reserved)).into()
    }
}

unsafe extern "C" fn messages_release(port: Handle) -> Errno {
    // SAFETY: the handle is a live port.
    unsafe { object::<Port>(port) }.interrupts.release().into()
}

unsafe extern "C" fn interrupt_setup(port: Handle, vector: u32, handler: Handler) -> Errno {
    // SAFETY: the handle is a live port, and the handler may run until its teardown.
    unsafe { object::<Port>(port).interrupts.set_up(vector, handler) }.into()
}

unsafe extern "C" fn interrupt_teardown(port: Handle, vector: u32) -> Errno {
    // SAFETY: the handle is a live port.
    unsafe { object::<Port>(port) }
        .interrupts
        .tear_down(vector)
        .into()
}
