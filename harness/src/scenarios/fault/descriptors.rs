//! Write-backs that make no sense. Frames may be dropped, but no byte may be made up.

use std::time::Duration;

use control::Bytes;
use control::device_fault::{Fault, Nonsense, When};
use control::port::Method;

use super::patient::{Patient, Stage, has_findings};
use crate::bench::{Halt, Step};
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::traffic::frames_of;
use crate::scenarios::traffic::pressure::let_arrive;

/// More descriptors than the framework takes for one frame.
const ENDLESS: u32 = 70;

/// The sound frames that follow the spoilt ones.
const AFTERWARDS: usize = 2;

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    trial.need_peer_to("send while the port takes nothing", |peer| {
        peer.is_independent
    })?;
    let mut patient = Patient::new(trial)?;
    patient.prove(trial)?;
    let ring = trial.interface().rx;
    let beyond = u16::try_from(trial.interface().rx_buffer_size + 64).unwrap_or(u16::MAX);
    for (kind, count) in [
        (Nonsense::Length(0), 1),
        (Nonsense::Length(1), 1),
        (Nonsense::Length(beyond), 1),
        (Nonsense::Length(u16::MAX), 2),
        (Nonsense::Errors, 1),
        (Nonsense::AllOnes, 1),
        (Nonsense::Late, 3),
        (Nonsense::NoEnd, 1),
        (Nonsense::NoEnd, ring.slots - 1),
    ] {
        try_one(&mut patient, trial, kind, count)?;
    }
    patient.reach(trial, Stage::Unmounted)?;
    patient.tuning.rx_slots = Some(ring.at_least(128));
    patient.prove(trial)?;
    let count = ENDLESS.min(trial.interface().rx.slots - 1);
    try_one(&mut patient, trial, Nonsense::NoEnd, count)
}

fn try_one(
    patient: &mut Patient,
    trial: &mut Trial<'_, '_>,
    kind: Nonsense,
    count: u32,
) -> Step<()> {
    if has_findings(trial)? {
        return Ok(());
    }
    trial.case(&format!("{kind} in {count}"), |trial| {
        let lengths = (0..count as usize + AFTERWARDS).map(|index| MIN_FRAME + 40 + index % 50);
        let frames = frames_of(trial, trial.inbound(), lengths);
        let (spoilt, sound) = frames.split_at(count as usize);
        trial.with_interrupts_held(|trial| {
            trial.deliver(spoilt.to_vec())?;
            let_arrive(trial, spoilt.iter().map(|frame| frame.len()).sum())?;
            trial.inject(Fault::Nonsense(kind, count), When::Now)
        })?;
        let_arrive(trial, 0)?;
        trial.heal()?;
        trial.deliver(sound.to_vec())?;
        let_arrive(trial, 0)?;
        let mut packets = trial.received(Duration::ZERO)?;
        let is_stalled = match trial.received_by_now() {
            Ok(rest) => {
                packets.extend(rest);
                false
            }
            Err(Halt::Broke(symptom)) if symptom.check == "traffic/lost" => true,
            Err(halt) => return Err(halt),
        };

        let (name, mut unused) = (trial.interface().name.clone(), &frames[..]);
        for packet in &packets {
            if !is_made_of(&packet.bytes, &mut unused) {
                let message = format!(
                    "{name} passes up {} bytes that did not arrive so, or not that often",
                    packet.bytes.len()
                );
                return trial.fail_on(
                    &packet.bytes,
                    "fault/invented-bytes",
                    Method::RX_RECEIVE,
                    message,
                );
            }
            // DPDK's drivers count on the chip not to store such frames.
            if kind == Nonsense::Errors && spoilt.contains(&packet.bytes) {
                let message = format!("{name} passes up a frame whose descriptor has error bits");
                trial.warn("fault/error-ignored", Method::RX_RECEIVE, message)?;
            }
        }
        // Linux's ixgbe waits for a length that is not 0, and FreeBSD's for an EOP.
        if is_stalled {
            let message = format!("{name} receives nothing more until it is restarted");
            trial.warn("fault/no-recovery", Method::RX_RECEIVE, message)?;
            patient.reach(trial, Stage::Down)?;
            patient.prove(trial)?;
        }
        // A lap of the ring shows a slot that was skipped or kept.
        let lap = vec![MIN_FRAME; trial.interface().rx.slots as usize];
        let frames = frames_of(trial, trial.inbound(), lap);
        trial.pass_in(&frames).map(drop)
    })
}

/// Whether a packet is some of these frames joined in their order, of which the last may be cut
/// short. It uses them up, with those that it passes over.
fn is_made_of(mut packet: &[u8], unused: &mut &[Bytes]) -> bool {
    while !packet.is_empty() {
        let starts_alike = |frame: &Bytes| packet.starts_with(frame) || frame.starts_with(packet);
        let Some(index) = unused.iter().position(starts_alike) else {
            return false;
        };
        packet = &packet[unused[index].len().min(packet.len())..];
        *unused = &unused[index + 1..];
    }
    true
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Bytes, is_made_of};

    #[rstest]
    #[case::whole(&["abc", "fg"], true)]
    #[case::joined_and_cut(&["abcdef"], true)]
    #[case::one_byte_more(&["dex"], false)]
    #[case::twice(&["de", "de"], false)]
    #[case::out_of_order(&["deabc"], false)]
    fn packets_are_made_of_frames(#[case] packets: &[&str], #[case] expected: bool) {
        let frames = ["abc", "de", "fg"].map(|text| Bytes::from(text.as_bytes()));
        let mut unused = &frames[..];
        let mut packets = packets.iter();
        assert_eq!(
            packets.all(|packet| is_made_of(packet.as_bytes(), &mut unused)),
            expected
        );
    }
}
