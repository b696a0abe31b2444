//! Segments that arrive together, and what the stack makes of them.

use std::time::Duration;

use control::port::{Capabilities, Method};

use crate::bench::Step;
use crate::checks::merges::Merges;
use crate::frames::datagram::{Datagram, Ip, TCP};
use crate::scenarios::exchange::PATIENCE;
use crate::scenarios::offload::receiver;
use crate::scenarios::trial::{Trial, skip};
use crate::scenarios::tuning::Tuning;

/// How long a burst is given to reach the ring, in milliseconds, at each try.
const WAITS: [u64; 6] = [2, 5, 20, 80, 300, 1000];

/// Mounts with LRO on, and with every flow on the first queue, since a chip hashes fragments apart.
pub fn start(trial: &mut Trial) -> Step<()> {
    trial.mount(Tuning {
        queues: Some(1),
        ..Tuning::default()
    })?;
    trial.switch(Capabilities::LRO, true)?;
    if trial.declares(Capabilities::RSS) {
        trial.configure(|settings| settings.rss_table.fill(0))?;
    }
    trial.up()
}

/// Consecutive segments of a new flow, with payloads of these lengths.
pub fn stream(trial: &mut Trial, ip: Ip, lengths: &[usize]) -> Vec<Datagram> {
    let mut next = Datagram::new(trial.inbound(), ip, TCP, 0, &mut trial.random);
    let segment = |&len: &usize| {
        let mut payload = vec![0; len];
        trial.random.fill(&mut payload);
        let segment = Datagram {
            payload,
            ..next.clone()
        };
        next.sequence = next.sequence.wrapping_add(len as u32);
        next.id += ip.pick(1, 0);
        segment
    };
    lengths.iter().map(segment).collect()
}

/// Runs a case in which these segments must come up as at most `most` packets.
///
/// A wrong merge fails at once. Too many packets may only mean that a frame was late, so the
/// burst is sent again, and given more time.
pub fn case(trial: &mut Trial, name: &str, segments: &[Datagram], most: usize) -> Step<()> {
    trial.case(name, |trial| {
        let (slots, buffer) = (
            trial.interface().rx.slots,
            trial.interface().rx_buffer_size as usize,
        );
        let buffers = |it: &Datagram| (it.headers_len() + it.payload.len() + 4).div_ceil(buffer);
        let needed = segments.iter().map(buffers).sum::<usize>();
        if needed >= slots as usize {
            return skip(format!("the RX ring cannot hold {needed} buffers"));
        }
        let mut verdict = Ok(());
        for wait in WAITS {
            verdict = pass(trial, segments, Duration::from_millis(wait))?.judge_count(most);
            if verdict.is_ok() {
                break;
            }
        }
        let first = segments[0].frame();
        verdict.map_err(|broken| {
            trial
                .session
                .blame(trial.port, Method::RX_RECEIVE, &first, broken)
        })
    })
}

pub fn pass<'a>(trial: &mut Trial, segments: &'a [Datagram], wait: Duration) -> Step<Merges<'a>> {
    let (mut merges, method) = (Merges::new(receiver(trial), segments), Method::RX_RECEIVE);
    trial.with_interrupts_held(|trial| {
        trial.deliver(segments.iter().map(Datagram::frame).collect())?;
        trial.sleep(wait)
    })?;
    while let Some((number, due)) = merges.next_due() {
        let packets = trial.received(PATIENCE)?;
        if packets.is_empty() {
            let message = format!("segment {number} was never passed up");
            return trial.fail_on(&due.frame(), "traffic/lost", method, message);
        }
        for packet in packets {
            let count = merges.arrive(&packet).map_err(|broken| {
                trial
                    .session
                    .blame(trial.port, method, &packet.bytes, broken)
            })?;
            trial.session.measured.frames.received += count as u64;
            trial.session.measured.frames.merged += count as u64 - 1;
        }
    }
    Ok(merges)
}
