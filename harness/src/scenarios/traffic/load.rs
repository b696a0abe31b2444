//! Floods in both directions. Their frames may be lost, but never change, and some must pass.

use std::time::Duration;

use control::Bytes;
use control::port::Method;

use super::{frames_of, largest_mtu, longest, mount_smallest};
use crate::bench::Step;
use crate::frames::{MAX_FRAME, MIN_FRAME, fields};
use crate::scenarios::Trial;
use crate::scenarios::exchange::PATIENCE;

/// From one frame to the next, in each direction. An emulated machine keeps up with this.
const STEADY: Duration = Duration::from_micros(400);

/// How often a flood must be seen to move.
const LOOKS: usize = 3;

pub struct Load {
    inbound: Vec<Bytes>,
    outbound: Vec<Bytes>,
}

impl Load {
    /// Nothing else may be on its way.
    pub fn new(trial: &mut Trial<'_, '_>) -> Step<Self> {
        Self::of(trial, &[MIN_FRAME, 300, MAX_FRAME])
    }

    pub fn of(trial: &mut Trial<'_, '_>, lengths: &[usize]) -> Step<Self> {
        trial.need_peer_to("flood on its own", |peer| peer.is_independent)?;
        Ok(Self {
            inbound: frames_of(trial, trial.inbound(), lengths.iter().copied()),
            outbound: frames_of(trial, trial.outbound(), lengths.iter().copied()),
        })
    }

    /// The flood in lasts through an unmount. The flood out needs another start after it.
    pub fn start(&self, trial: &mut Trial<'_, '_>) -> Step<()> {
        self.start_at(trial, STEADY)
    }

    fn start_at(&self, trial: &mut Trial<'_, '_>, gap: Duration) -> Step<()> {
        trial.flood_in(self.inbound.clone(), gap)?;
        trial.flood_out(self.outbound.clone(), gap * self.outbound.len() as u32)
    }

    /// Waits for the link, and for new frames to pass in both directions.
    pub fn watch(&self, trial: &mut Trial<'_, '_>) -> Step<()> {
        trial.await_link(true)?;
        trial.session.doing = "a flood";
        // The first look takes what has passed before.
        for look in 0..=LOOKS {
            let patience = if look == 0 { Duration::ZERO } else { PATIENCE };
            let packets = trial.received(patience)?;
            let is_deaf = packets.is_empty();
            self.judge_received(trial, packets.into_iter().map(|packet| packet.bytes))?;
            if is_deaf && look > 0 {
                return stalled(trial, "receives", Method::RX_RECEIVE);
            }
            let frames = trial.sent(patience)?;
            let is_mute = frames.is_empty();
            self.judge_sent(trial, frames)?;
            if is_mute && look > 0 {
                return stalled(trial, "sends", Method::TX_ENCAP);
            }
            let pause = STEADY.mul_f32(1.0 + trial.random.f32());
            trial.sleep(pause)?;
        }
        Ok(())
    }

    /// Ends the floods, and judges what was still on its way.
    pub fn stop(&self, trial: &mut Trial<'_, '_>) -> Step<()> {
        trial.flood_in(Vec::new(), STEADY)?;
        trial.flood_out(Vec::new(), STEADY)?;
        let packets = trial.received_by_now()?;
        self.judge_received(trial, packets.into_iter().map(|packet| packet.bytes))?;
        let frames = trial.sent_by_now()?;
        self.judge_sent(trial, frames)
    }

    fn judge_received(
        &self,
        trial: &mut Trial<'_, '_>,
        mut frames: impl Iterator<Item = Bytes>,
    ) -> Step<()> {
        frames.try_for_each(|frame| {
            judge(trial, &self.inbound, &frame, "received", Method::RX_RECEIVE)
        })
    }

    fn judge_sent(&self, trial: &mut Trial<'_, '_>, frames: Vec<Bytes>) -> Step<()> {
        frames
            .iter()
            .try_for_each(|frame| judge(trial, &self.outbound, frame, "sent", Method::TX_ENCAP))
    }
}

fn judge(
    trial: &mut Trial<'_, '_>,
    known: &[Bytes],
    frame: &Bytes,
    verb: &str,
    method: Method,
) -> Step<()> {
    if known.contains(frame) {
        return Ok(());
    }
    let alike = |ours: &&Bytes| {
        std::iter::zip(ours.iter(), frame.iter())
            .take_while(|(one, other)| one == other)
            .count()
    };
    let closest = known.iter().max_by_key(alike).expect("a flood has frames");
    let message = format!(
        "a frame of a flood, {verb} by {}, is corrupt: {}",
        trial.interface().name,
        fields::difference(closest, frame)
    );
    trial.fail_on(frame, "traffic/corrupt", method, message)
}

pub fn stalled(trial: &mut Trial<'_, '_>, verb: &str, method: Method) -> Step<()> {
    let message = format!(
        "{} {verb} nothing of a flood for {} s, though it has a link",
        trial.interface().name,
        PATIENCE.as_secs()
    );
    trial.fail("traffic/stalled", method, message)
}

pub fn run(trial: &mut Trial<'_, '_>) -> Step<()> {
    mount_smallest(trial)?;
    let mtu = largest_mtu(trial).min(5000);
    trial.configure(|settings| settings.mtu = mtu)?;
    trial.up()?;
    let load = Load::of(trial, &[MIN_FRAME, longest(trial), 61, 300, MAX_FRAME])?;

    trial.case("a fast flood", |trial| {
        let gap = if trial.wire().is_in_virtual_time {
            4
        } else {
            100
        };
        let small = Load::of(trial, &[MIN_FRAME, 300, 61])?;
        small.start_at(trial, Duration::from_micros(gap))?;
        small.watch(trial)?;
        small.stop(trial)?;
        trial.pass_both_ways(4)
    })?;
    trial.case("restarts", |trial| {
        load.start(trial)?;
        for _ in 0..if trial.wire().is_in_virtual_time {
            4
        } else {
            2
        } {
            load.watch(trial)?;
            trial.set_up(false)?;
            trial.sleep(4 * STEADY)?;
            trial.set_up(true)?;
        }
        load.watch(trial)?;
        load.stop(trial)?;
        trial.pass_both_ways(4)
    })?;
    trial.case("an unmount", |trial| {
        load.start(trial)?;
        load.watch(trial)?;
        trial.unmount()?;
        // A chip that was left running shows itself as frames go on arriving.
        trial.sleep(8 * STEADY)?;
        trial.session.bench.collect_dma_faults()
    })
}
