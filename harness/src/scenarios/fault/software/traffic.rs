//! The sweeps of the data path. There a failure may cost frames, which must then be counted.

use control::evidence::Violation;
use control::fault::Call;
use control::port::{Counters, Method};

use super::operations::unusual_mtu;
use super::proof::{Survivors, is_refusal};
use super::sweep::{Operation, Sweep};
use crate::bench::{Halt, Step};
use crate::frames::MIN_FRAME;
use crate::scenarios::Trial;
use crate::scenarios::traffic::fragments::in_pieces;
use crate::scenarios::traffic::pressure::let_arrive;
use crate::scenarios::traffic::{frames_of, longest, whole};
use crate::scenarios::tuning::Tuning;

pub fn refill(trial: &mut Trial) -> Step<()> {
    sweep(trial, Method::RX_RECEIVE)
}

pub fn transmit(trial: &mut Trial) -> Step<()> {
    sweep(trial, Method::TX_ENCAP)
}

fn sweep(trial: &mut Trial, method: Method) -> Step<()> {
    let mut sweep = Sweep::new(trial)?;
    let mut burst = Burst {
        is_inbound: method == Method::RX_RECEIVE,
        method,
        survivors: Survivors::new(method),
        before: Counters::default(),
        was_refused: false,
    };
    sweep.run(trial, &mut burst)
}

/// A few frames one way: short ones, and ones of several buffers.
struct Burst {
    is_inbound: bool,
    method: Method,
    survivors: Survivors,
    before: Counters,
    was_refused: bool,
}

impl Operation for Burst {
    fn prepare(&mut self, trial: &mut Trial, tuning: Tuning) -> Step<()> {
        trial.mount(tuning)?;
        let mtu = unusual_mtu(trial);
        trial.configure(|settings| settings.mtu = mtu)?;
        trial.up()?;
        self.survivors = Survivors::new(self.method);
        self.before = trial.status()?.counters;
        Ok(())
    }

    fn perform(&mut self, trial: &mut Trial) -> Step<()> {
        let lengths = [MIN_FRAME, longest(trial), MIN_FRAME, longest(trial)];
        if self.is_inbound {
            let frames = frames_of(trial, trial.inbound(), lengths);
            self.survivors.expect(&frames);
            trial.deliver(frames)?;
            return let_arrive(trial, lengths.iter().sum());
        }
        let too_many = trial.interface().tx_max_segments as usize + 1;
        let mut packets = whole(&frames_of(trial, trial.outbound(), lengths));
        packets.push(in_pieces(trial, too_many));
        let frames = Vec::from_iter(packets.iter().map(|packet| packet.bytes.clone()));
        self.survivors.expect(&frames);
        let taken = trial.transmit(0, packets);
        self.was_refused = is_refusal(&taken);
        if self.was_refused { Ok(()) } else { taken }
    }

    fn check_success(&mut self, trial: &mut Trial, call: Option<&Call>) -> Step<()> {
        let frames = match self.is_inbound {
            true => Vec::from_iter(trial.received_by_now()?.into_iter().map(|it| it.bytes)),
            false => trial.sent_by_now()?,
        };
        for frame in frames {
            self.survivors.arrive(trial, &frame)?;
        }
        let (now, lost) = (trial.status()?.counters, self.survivors.lost());
        let counted = match self.is_inbound {
            true => now.input_errors - self.before.input_errors,
            false => now.output_errors - self.before.output_errors,
        };
        // A driver that copies a frame for itself has no way to count one that it must drop.
        let is_drivers = call.is_some_and(|call| call.origin().involves_module());
        if lost <= counted || self.was_refused || self.is_inbound && is_drivers {
            return Ok(());
        }
        let message = format!("the frames that are lost number {lost}, and the errors {counted}");
        Err(Halt::Broke(Violation::new("traffic/lost", message)))
    }
}
