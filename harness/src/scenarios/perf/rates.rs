//! How many frames pass in a second, when as many are offered as can be.

use std::time::{Duration, Instant};

use control::Bytes;
use control::load::{BURST, Sample, Work};
use control::port::Method;

use super::Meter;
use crate::bench::Step;
use crate::frames::datagram::{Datagram, Ip, UDP};
use crate::frames::{Route, fields};
use crate::report::perf::{Rate, Reading};
use crate::scenarios::trial::skip;

/// Enough for RSS to give each queue about the same share.
const FLOWS_FOR_A_QUEUE: usize = 64;

/// Ethernet, IPv4 and UDP.
const HEADERS: usize = 42;

/// The FCS, the preamble and the gap between frames, in bytes.
const OVERHEAD: u32 = 24;

/// A warm-up takes this share of the time that is measured.
const WARM_UP: f64 = 0.2;

/// A model is looked at after this many turns of its threads.
const TURNS: u32 = 32;

/// The stack's counts, and the peer's with its time.
struct Mark {
    sample: Sample,
    arrivals: Option<(u64, Instant)>,
}

pub(super) fn send(meter: &mut Meter<'_, '_, '_>) -> Step<Reading> {
    let frames = meter.frames(meter.trial.outbound(), 1);
    let marks = meter.run(Work::Send(frames[0].clone()), &[])?;
    meter.check_sent(&frames)?;
    meter.rate(&marks, true)
}

pub(super) fn receive(meter: &mut Meter<'_, '_, '_>) -> Step<Reading> {
    let frames = meter.flows()?;
    let marks = meter.run(Work::Receive, &frames)?;
    let rate = meter.rate(&marks, false)?;
    check_spread(&marks[1].sample).map(|()| rate)
}

pub(super) fn forward(meter: &mut Meter<'_, '_, '_>) -> Step<Reading> {
    let frames = meter.flows()?;
    let marks = meter.run(Work::Forward, &frames)?;
    meter.check_sent(&frames)?;
    let rate = meter.rate(&marks, true)?;
    check_spread(&marks[1].sample).map(|()| rate)
}

/// A rate is not that of several queues unless each had its part.
fn check_spread(sample: &Sample) -> Step<()> {
    match sample.received.iter().position(|&count| count == 0) {
        Some(idle) => skip(format!(
            "no frame reached queue {idle}, so RSS does not spread them"
        )),
        None => Ok(()),
    }
}

impl Meter<'_, '_, '_> {
    /// Each of another flow.
    fn frames(&mut self, route: Route, count: usize) -> Vec<Bytes> {
        let (len, random) = (self.case.size as usize - HEADERS, &mut self.trial.random);
        let frame = |_| Datagram::new(route, Ip::V4, UDP, len, random).frame();
        (0..count).map(frame).collect()
    }

    /// Frames for the peer to send, some of which are first seen to arrive intact.
    fn flows(&mut self) -> Step<Vec<Bytes>> {
        self.trial
            .need_peer_to("send by itself", |peer| peer.is_independent)?;
        let count = FLOWS_FOR_A_QUEUE * self.case.queues as usize;
        let frames = self.frames(self.trial.inbound(), count);
        self.trial.pass_in(&frames[..BURST])?;
        Ok(frames)
    }

    /// Runs a load while the peer floods the port. Gives marks from after the warm-up, and from the end.
    fn run(&mut self, work: Work, flood: &[Bytes]) -> Step<[Mark; 2]> {
        let megabits = self.trial.status()?.link.megabits.max(1);
        let bits = (self.case.size + OVERHEAD) * 8 * BURST as u32 * self.case.queues;
        // At line rate, each turn then has one burst to pass.
        let period = Duration::from_micros(bits.into()) / megabits;
        self.start(work, period)?;
        self.trial.flood_in(flood.to_vec(), Duration::ZERO)?;
        let first = self.mark_after(Duration::ZERO, self.plan.time.mul_f64(WARM_UP), period)?;
        let last = self.mark_after(first.sample.cpu, self.plan.time, period)?;
        self.trial.flood_in(Vec::new(), Duration::ZERO)?;
        self.stop()?;
        self.trial.received_by_now()?;
        Ok([first, last])
    }

    /// Lets real time pass or, on a model, CPU time from `cpu` on.
    fn mark_after(&mut self, cpu: Duration, time: Duration, period: Duration) -> Step<Mark> {
        let is_on_a_model = self.is_on_a_model();
        loop {
            self.trial
                .sleep(if is_on_a_model { period * TURNS } else { time })?;
            let sample = self.sample()?;
            let arrivals = self.trial.session.bench.wires[0].arrivals();
            if !is_on_a_model || sample.cpu >= cpu + time {
                let arrivals = arrivals.map(|count| (count, Instant::now()));
                return Ok(Mark { sample, arrivals });
            }
        }
    }

    /// The peer has kept the first thousands that it got. Each must be one of these.
    fn check_sent(&mut self, frames: &[Bytes]) -> Step<()> {
        let sent = self.trial.sent_by_now()?;
        let Some(wrong) = sent.iter().find(|frame| !frames.contains(frame)) else {
            return Ok(());
        };
        let likeness = |it: &&Bytes| it.iter().zip(wrong.iter()).filter(|(a, b)| a == b).count();
        let meant = frames.iter().max_by_key(likeness).expect("there are some");
        let message = format!(
            "a frame sent by {} under load is corrupt: {}",
            self.trial.interface().name,
            fields::difference(meant, wrong)
        );
        self.trial
            .fail_on(wrong, "traffic/corrupt", Method::TX_ENCAP, message)
    }

    /// Of the frames that were sent, or else of those received.
    fn rate(&mut self, [first, last]: &[Mark; 2], is_sent: bool) -> Step<Reading> {
        let more =
            |count: fn(&Sample) -> u64| count(&last.sample).saturating_sub(count(&first.sample));
        let cpu = last.sample.cpu - first.sample.cpu;
        let time = match self.is_on_a_model() {
            true => cpu,
            false => last.sample.elapsed - first.sample.elapsed,
        };
        let (sent, received) = (more(|it| it.sent), more(|it| it.received.iter().sum()));
        // An emulator finishes the descriptors of frames that it has to drop.
        let (frames, counted_in) = match first.arrivals.zip(last.arrivals) {
            Some((first, last)) if is_sent => (last.0 - first.0, last.1 - first.1),
            _ => (if is_sent { sent } else { received }, time),
        };
        if frames == 0 {
            let (verb, method) = match is_sent {
                true => ("sent", Method::TX_COMPLETED),
                false => ("received", Method::RX_RECEIVE),
            };
            let message = format!("{} {verb} nothing under load", self.trial.interface().name);
            return self.trial.fail("traffic/lost", method, message);
        }
        let per_second = frames as f64 / counted_in.as_secs_f64();
        let for_a_frame = |total: f64| total / time.as_secs_f64() / per_second;
        Ok(Reading::Rate(Rate {
            frames_per_second: per_second.round() as u64,
            cpu_nanos: for_a_frame(cpu.as_nanos() as f64).round() as u64,
            interrupts_per_million: for_a_frame(1e6 * more(|it| it.interrupts) as f64).round()
                as u64,
        }))
    }
}
