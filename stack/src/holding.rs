//! Received packets that the layer above keeps, as a socket that nobody reads does.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};

use kern::Violation;
use net::Mbuf;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Held {
    is_holding: AtomicBool,
    /// Each with the digest that it came with.
    packets: Mutex<Vec<(Mbuf, u64)>>,
}

fn digest(packet: &Mbuf) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&packet.to_vec());
    hasher.finish()
}

impl Held {
    /// Keeps a packet or frees it.
    pub fn offer(&self, packet: Mbuf) {
        if self.is_holding.load(Ordering::Relaxed) {
            let digest = digest(&packet);
            self.packets.lock().push((packet, digest));
        }
    }

    /// Keeps all later packets, or checks and frees those that were kept.
    pub fn set_holding(&self, is_holding: bool) {
        self.is_holding.store(is_holding, Ordering::Relaxed);
        if is_holding {
            return;
        }
        let packets = std::mem::take(&mut *self.packets.lock());
        let has_changed = |(packet, before): &(Mbuf, u64)| digest(packet) != *before;
        if let Some(index) = packets.iter().position(has_changed) {
            let (number, count) = (index + 1, packets.len());
            let message = format!("packet {number} of {count} changed after it was passed up");
            Violation::new("fault/changed-while-held", message).report();
        }
    }
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_that_changes_under_its_owner_is_found() {
        let held = Held::default();
        held.set_holding(true);
        let packets = [(); 3].map(|()| Mbuf::from_bytes(&[1; 60]).unwrap());
        let second = packets[1].buffers().next().unwrap();
        packets.into_iter().for_each(|packet| held.offer(packet));
        // SAFETY: the buffer is held, and nothing refers to it now.
        unsafe { second.cast::<u8>().write(2) };
        held.set_holding(false);
        let [found] = kern::violation::take().try_into().unwrap();
        assert!(found.message.starts_with("packet 2 of 3 changed"));
    }
}
