//! A driver and its chip in one. The chip acts only when it is told to.
//!
//! A descriptor is an address's halves, a length and flags. A write-back erases the address, and on
//! TX only a frame's last descriptor gets one, which is the hardest case for the ring walk.

use std::sync::{Arc, Mutex, MutexGuard};

use abi::iflib::{Causes, Config, Driver, Method, Plan, RingSizes, RxFragment, RxPacket, TxPacket};
use abi::net::{Filters, Link, Mac, Media, Settings, Statistics, TxOffload};
use abi::{Errno, Handle, Slice, dma};
use busdma::testing::FakeDevice;

const DONE: u32 = 1;
pub const END: u32 = 2;
pub const DAMAGED: u32 = 4;

pub const UP: Link = Link {
    megabits: 1000,
    full_duplex: true,
    ..Link::DOWN
};

const SIZES: RingSizes = RingSizes {
    min: 8,
    max: 4096,
    default: 16,
    multiple: 8,
};

pub const CONFIG: Config = Config {
    mac: [2, 0, 0, 0, 0, 1],
    capabilities: abi::net::Capabilities::empty(),
    max_queues: 4,
    default_queues: 2,
    msi: true,
    msix: true,
    tx_sizes: SIZES,
    rx_sizes: SIZES,
    address_bits: 64,
    tx_max_segments: 4,
    tx_max_segment_size: 2048,
    tx_extra_descriptors: 1,
    max_mtu: 9000,
    tso_max_size: 0,
    tso_max_segments: 0,
    media: Media::AUTO,
    unicast_filters: 0,
    multicast_filters: 0,
    interrupt_gap: 0,
    tso_keeps_length: false,
    uncounted: abi::net::CounterSet::empty(),
};

pub struct Ring {
    memory: usize,
    slots: usize,
    pub head: usize,
    pub tail: usize,
}

impl Ring {
    fn new(ring: &dma::Ring) -> Self {
        Self {
            memory: ring.memory.expose_provenance(),
            slots: ring.size / 16,
            head: 0,
            tail: 0,
        }
    }

    /// A slot's descriptor. Slots past the end lie in the rest of the ring's page.
    pub fn raw(&mut self, slot: usize) -> &mut [u32; 4] {
        assert!(slot < self.slots.next_multiple_of(256));
        // SAFETY: the ring's pages last until `queues_free`, and one thread runs at a time.
        unsafe { &mut *std::ptr::with_exposed_provenance_mut(self.memory + 16 * slot) }
    }

    pub fn at(&mut self, slot: usize) -> &mut [u32; 4] {
        self.raw(slot % self.slots)
    }

    /// Steps over the next descriptor that the chip owns, and gives its address.
    fn fetch(&mut self) -> Option<(u64, &mut [u32; 4])> {
        let slot = Some(self.head).filter(|&head| head != self.tail)?;
        self.head = (slot + 1) % self.slots;
        let words = self.at(slot);
        Some((u64::from(words[1]) << 32 | u64::from(words[0]), words))
    }
}

type Hook = Box<dyn FnOnce(&Fake) + Send>;

#[derive(Default)]
pub struct State {
    pub config: Config,
    pub tx: Vec<Ring>,
    pub rx: Vec<Ring>,
    pub link: Link,
    pub causes: u32,
    unmasked: bool,
    /// The calls that set the driver up or take it down.
    pub calls: Vec<&'static str>,
    /// A method that fails, or gives a wild count, once.
    pub failing: Option<&'static str>,
    /// Runs once, as the last thing that a method does.
    pub hook: Option<(&'static str, Hook)>,
    /// Frames of this length cannot be sent.
    pub refused_len: u32,
    /// What addresses are XORed with in descriptors.
    pub disguise: u64,
    /// What the running chip was given.
    pub settings: Option<Settings>,
    pub groups: Option<Vec<Mac>>,
    /// The work on the last packet, and its segments of memory.
    pub last_packet: (TxOffload, usize),
    pub statistics: Statistics,
}

pub struct Fake {
    pub device: Arc<FakeDevice>,
    pub state: Mutex<State>,
}

impl Fake {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Every cause goes to vector 0, which serves the first queue pair.
    pub fn interrupt(&self, causes: Causes) {
        let state = &mut *self.state();
        state.causes |= causes.bits();
        if state.unmasked && state.causes != 0 {
            self.device.raise(0);
        }
    }

    /// Sends the next frame of the first queue.
    pub fn send(&self) -> Option<Vec<u8>> {
        let (mut frame, mut state) = (Vec::new(), self.state());
        let disguise = state.disguise;
        loop {
            let (address, words) = state.tx[0].fetch()?;
            frame.extend(
                self.device
                    .read(address ^ disguise, words[2] as usize)
                    .unwrap(),
            );
            if words[3] & END != 0 {
                *words = [0, 0, 0, DONE | END];
                drop(state);
                self.interrupt(Causes::QUEUES);
                return Some(frame);
            }
        }
    }

    /// Fills the next buffer of the first queue, if there is one.
    pub fn receive(&self, bytes: &[u8], flags: u32) -> bool {
        let mut state = self.state();
        let disguise = state.disguise;
        let Some((address, words)) = state.rx[0].fetch() else {
            return false;
        };
        assert!(self.device.write(address ^ disguise, bytes));
        *words = [0, 0, bytes.len() as u32, DONE | flags];
        drop(state);
        self.interrupt(Causes::QUEUES);
        true
    }
}

/// Runs a method's body and its hook. Gives nothing if it is the one to fail.
fn method<R>(softc: Handle, name: &'static str, body: impl FnOnce(&mut State) -> R) -> Option<R> {
    // SAFETY: the port and the softc are both the `Fake`, which outlives its interface.
    let fake = unsafe { &*softc.cast::<Fake>() };
    let mut state = fake.state();
    let fails = state.failing.take_if(|it| *it == name).is_some();
    let result = (!fails).then(|| body(&mut state));
    let hook = state.hook.take_if(|(it, _)| *it == name);
    drop(state);
    if let Some((_, hook)) = hook {
        hook(fake);
    }
    result
}

fn step(softc: Handle, name: &'static str, body: impl FnOnce(&mut State)) -> Errno {
    method(softc, "", |state| state.calls.push(name));
    method(softc, name, body).ok_or(Errno::EIO).into()
}

/// Where the tests take a method to be.
pub extern "C" fn locate(method: Method) -> usize {
    0x100 + 16 * method.0 as usize
}

unsafe extern "C" fn attach_pre(port: Handle, config: *mut Config, softc: *mut Handle) -> Errno {
    // SAFETY: the framework passes room for both.
    step(port, "attach_pre", |state| unsafe {
        (*config, *softc) = (state.config, port)
    })
}

unsafe extern "C" fn queues_alloc(
    softc: Handle,
    _: *const Plan,
    tx: Slice<dma::Ring>,
    rx: Slice<dma::Ring>,
) -> Errno {
    // SAFETY: the lists are lent for the call.
    let [tx, rx] = [tx, rx].map(|rings| unsafe { rings.get() }.iter().map(Ring::new).collect());
    step(softc, "queues_alloc", |state| {
        (state.tx, state.rx) = (tx, rx)
    })
}

extern "C" fn attach_post(softc: Handle) -> Errno {
    step(softc, "attach_post", |_| ())
}

extern "C" fn detach(softc: Handle) {
    let _ = step(softc, "detach", |_| ());
}

extern "C" fn queues_free(softc: Handle) {
    let _ = step(softc, "queues_free", |state| {
        (state.tx, state.rx) = Default::default()
    });
}

extern "C" fn release(softc: Handle) {
    let _ = step(softc, "release", |_| ());
}

unsafe extern "C" fn init(softc: Handle, settings: *const Settings) -> Errno {
    // SAFETY: the settings are lent for the call.
    let settings = unsafe { *settings };
    step(softc, "init", |state| state.settings = Some(settings))
}

extern "C" fn stop(softc: Handle) {
    let _ = step(softc, "stop", |state| {
        (state.settings, state.groups) = (None, None);
        for ring in state.tx.iter_mut().chain(&mut state.rx) {
            (ring.head, ring.tail) = (0, 0);
        }
    });
}

extern "C" fn link(softc: Handle) -> Link {
    method(softc, "link", |state| state.link).unwrap_or_default()
}

unsafe extern "C" fn set_filters(softc: Handle, filters: *const Filters) {
    // SAFETY: the filters and their lists are lent for the call.
    let groups = unsafe { (*filters).multicast.get() }.to_vec();
    method(softc, "set_filters", |state| state.groups = Some(groups));
}

unsafe extern "C" fn statistics(softc: Handle, totals: *mut Statistics) {
    // SAFETY: the framework passes room for them.
    method(softc, "statistics", |state| unsafe {
        *totals = state.statistics
    });
}

extern "C" fn suspend(softc: Handle) -> Errno {
    step(softc, "suspend", |_| ())
}

extern "C" fn resume(softc: Handle) -> Errno {
    step(softc, "resume", |_| ())
}

extern "C" fn tick(softc: Handle) {
    method(softc, "tick", |_| ());
}

extern "C" fn interrupt_filter(softc: Handle, _: u32) -> Causes {
    let causes = method(softc, "interrupt_filter", |state| {
        std::mem::take(&mut state.causes)
    });
    Causes::from_bits_retain(causes.unwrap_or(0))
}

extern "C" fn interrupt_rearm(softc: Handle, _: u32) {
    method(softc, "interrupt_rearm", |_| ());
}

extern "C" fn interrupts_enable(softc: Handle) {
    method(softc, "interrupts_enable", |state| state.unmasked = true);
}

extern "C" fn interrupts_disable(softc: Handle) {
    method(softc, "interrupts_disable", |state| state.unmasked = false);
}

unsafe extern "C" fn tx_encap(
    softc: Handle,
    queue: u32,
    slot: u32,
    packets: *mut TxPacket,
    count: u32,
) -> u32 {
    // SAFETY: the framework lends `count` packets.
    let packets = unsafe { std::slice::from_raw_parts_mut(packets, count as usize) };
    let encap = |state: &mut State| {
        let (ring, mut slot) = (&mut state.tx[queue as usize], slot as usize);
        let sendable = packets.iter().position(|it| it.len == state.refused_len);
        let packets = &mut packets[..sendable.unwrap_or(count as usize)];
        for packet in &mut *packets {
            // SAFETY: the segments are lent with their packet.
            for segment in unsafe { packet.segments.get() } {
                let address = segment.address ^ state.disguise;
                *ring.at(slot) = [address as u32, (address >> 32) as u32, segment.len, 0];
                slot += 1;
            }
            ring.at(slot - 1)[3] = END;
            // SAFETY: as above.
            state.last_packet = (packet.offload, unsafe { packet.segments.get() }.len());
            packet.next_slot = (slot % ring.slots) as u32;
        }
        packets.len() as u32
    };
    method(softc, "tx_encap", encap).unwrap_or(u32::MAX)
}

extern "C" fn tx_flush(softc: Handle, queue: u32, slot: u32) {
    method(softc, "tx_flush", |state| {
        state.tx[queue as usize].tail = slot as usize
    });
}

extern "C" fn tx_completed(softc: Handle, queue: u32, slot: u32, in_flight: u32) -> u32 {
    let count = |state: &mut State| {
        let ring = &mut state.tx[queue as usize];
        let flags = (1..=in_flight).map(|nth| (nth, ring.at((slot + nth - 1) as usize)[3]));
        let ends = flags.filter(|(_, flags)| flags & END != 0);
        let done = ends.take_while(|(_, flags)| flags & DONE != 0).last();
        done.map_or(0, |(nth, _)| nth)
    };
    method(softc, "tx_completed", count).unwrap_or(u32::MAX)
}

unsafe extern "C" fn rx_receive(
    softc: Handle,
    queue: u32,
    first: u32,
    posted: u32,
    packets: *mut RxPacket,
    room: u32,
) -> u32 {
    // SAFETY: the framework lends `room` records.
    let packets = unsafe { std::slice::from_raw_parts_mut(packets, room as usize) };
    let receive = |state: &mut State| {
        let (ring, mut frames, mut fragments) = (&mut state.rx[queue as usize], 0, 0);
        for slot in first as usize..(first + posted) as usize {
            let [_, _, len, flags] = *ring.at(slot);
            let Some(packet) = packets.get_mut(frames).filter(|_| flags & DONE != 0) else {
                break;
            };
            packet.fragments[fragments] = RxFragment {
                slot: (slot % ring.slots) as u16,
                len: len as u16,
                list: 0,
            };
            fragments += 1;
            if flags & END != 0 {
                packet.fragment_count = std::mem::take(&mut fragments) as u16;
                packet.damaged = flags & DAMAGED != 0;
                frames += 1;
            }
        }
        frames as u32
    };
    method(softc, "rx_receive", receive).unwrap_or(u32::MAX)
}

unsafe extern "C" fn rx_refill(
    softc: Handle,
    queue: u32,
    _: u32,
    slot: u32,
    buffers: Slice<u64>,
    _: Slice<u16>,
) {
    method(softc, "rx_refill", |state| {
        // SAFETY: the addresses are lent for the call.
        for (address, slot) in unsafe { buffers.get() }.iter().zip(slot as usize..) {
            let address = address ^ state.disguise;
            *state.rx[queue as usize].at(slot) = [address as u32, (address >> 32) as u32, 0, 0];
        }
    });
}

extern "C" fn rx_flush(softc: Handle, queue: u32, _: u32, slot: u32) {
    method(softc, "rx_flush", |state| {
        state.rx[queue as usize].tail = slot as usize
    });
}

pub static TABLE: Driver = Driver {
    size: size_of::<Driver>(),
    tx_descriptor_size: 16,
    rx_descriptor_size: 16,
    locate,
    attach_pre,
    queues_alloc,
    attach_post,
    detach,
    queues_free,
    release,
    init,
    stop,
    link,
    tick,
    set_filters,
    statistics,
    suspend,
    resume,
    interrupt_filter,
    interrupt_rearm,
    interrupts_enable,
    interrupts_disable,
    tx_encap,
    tx_flush,
    tx_completed,
    rx_receive,
    rx_refill,
    rx_flush,
    extras: std::ptr::null(),
    plain: std::ptr::null(),
};
