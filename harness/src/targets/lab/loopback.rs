//! A plug, or the chip's own loopback, made to look like a peer.
//!
//! The port sends what its peer would, and takes every frame. What comes back from the port's own
//! address was "sent", and the rest was "received". This stands between scenario and stack, and answers
//! the wire's requests as a model's stack does. What would upset the pretence is a skip.

use std::time::{Duration, Instant};

use control::Bytes;
use control::agent::{Order, Report};
use control::port::{Capabilities, Filters, Mac, Outgoing, Packet, PortRequest, WireRequest};
use control::stack::{Answer, Refusal, Reply, Request};

use super::vfio_wire::{status, take_all};
use crate::bench::{AgentLink, Control, Halt, Step, ask};

/// The most packets kept for each direction. Only a flood that no one reads makes more.
const MAX_WAITING: usize = 16_384;

/// These would change the frames that were sent on their way back, or end the loop.
const OURS: Capabilities = Capabilities::LRO
    .union(Capabilities::KEEP_FCS)
    .union(Capabilities::VLAN_FILTER)
    .union(Capabilities::LOOPBACK);

struct Loopback {
    stack: Control,
    /// LOOPBACK, or nothing for a plug.
    switch: Capabilities,
    mac: Mac,
    sent: Vec<Bytes>,
    received: Vec<Packet>,
}

/// `links` makes links to the port's agent.
pub fn link(links: impl Fn() -> AgentLink, in_phy: bool) -> AgentLink {
    let mut agent = links();
    let mut loopback = Loopback {
        stack: Control::new(links()),
        switch: Capabilities::LOOPBACK,
        mac: Mac::default(),
        sent: Vec::new(),
        received: Vec::new(),
    };
    loopback.switch.set(Capabilities::LOOPBACK, in_phy);
    Box::new(move |order| {
        let Order::Ask(request) = order else {
            return agent(order);
        };
        let result = match loopback.answer(request) {
            Ok(reply) => Ok(reply),
            Err(Halt::Refused(refusal)) => Err(refusal),
            Err(Halt::Died(death)) => return Ok(Report::Died(death)),
            Err(Halt::Skip(reason)) => return Ok(Report::Unable(reason)),
            Err(halt) => return Err(halt.into_error()),
        };
        let violations = std::mem::take(&mut loopback.stack.violations);
        let injected = loopback.stack.injected.take();
        Ok(Report::Answer(Answer {
            result,
            violations,
            injected,
        }))
    })
}

fn unable<T>(what: &str) -> Step<T> {
    Err(Halt::Skip(format!("a loopback cannot {what}")))
}

impl Loopback {
    fn answer(&mut self, request: Request) -> Step<Reply> {
        match request {
            Request::Mount(_) => self.mount(request),
            Request::Port(0, request) => self.on_port(request),
            Request::Status => {
                let mut statuses = ask!(self.stack, Request::Status => Status)?;
                for status in &mut statuses {
                    status.settings.capabilities -= OURS;
                    status.filters = Filters::default();
                }
                Ok(Reply::Status(statuses))
            }
            _ => self.stack.ask(request),
        }
    }

    fn mount(&mut self, request: Request) -> Step<Reply> {
        let mounted = self.stack.ask(request)?;
        let status = status(&mut self.stack)?;
        let lacking = (self.switch | Capabilities::FILTERS) - status.interface.capabilities;
        if let Some((name, _)) = lacking.iter_names().next() {
            self.stack.tell(Request::Unmount)?;
            return unable(&format!(
                "serve a driver that does not declare {name}; give the port a peer"
            ));
        }
        let mut settings = status.settings;
        settings.capabilities -= OURS;
        self.on_port(PortRequest::Configure(settings.into()))?;
        take_all(&mut self.stack)?;
        (self.sent, self.received) = Default::default();
        Ok(mounted)
    }

    fn on_port(&mut self, request: PortRequest) -> Step<Reply> {
        match request {
            PortRequest::Configure(mut settings) => {
                if let Some((name, _)) = (settings.capabilities & OURS).iter_names().next() {
                    return unable(&format!("serve with {name} switched on"));
                } else if !settings.media.is_empty() {
                    return unable("negotiate a medium");
                }
                settings.capabilities |= self.switch;
                let mac = settings.mac;
                let configured = self.stack.ask(PortRequest::Configure(settings).on(0));
                configured.inspect(|_| self.mac = mac)
            }
            PortRequest::SetFilters(_) => unable("try filters"),
            PortRequest::Statistics => unable("tell the directions' counts apart"),
            PortRequest::Receive(patience) => {
                self.collect(patience, |this| !this.received.is_empty())?;
                Ok(Reply::Packets(std::mem::take(&mut self.received)))
            }
            PortRequest::Wire(WireRequest::Receive(patience)) => {
                self.collect(patience, |this| !this.sent.is_empty())?;
                Ok(Reply::Frames(std::mem::take(&mut self.sent)))
            }
            PortRequest::Wire(WireRequest::Send(frames)) => {
                let packets = frames.into_iter().map(Outgoing::from).collect();
                self.as_peer(PortRequest::Transmit(0, packets))
            }
            PortRequest::Wire(WireRequest::Flood(frames, gap)) => {
                let pause = gap * frames.len() as u32;
                self.as_peer(PortRequest::Flood(frames, pause))
            }
            PortRequest::Wire(_) => unable("damage frames or pull the cable"),
            _ => self.stack.ask(request.on(0)),
        }
    }

    /// A port that is down or unmounted loses its peer's frames.
    fn as_peer(&mut self, request: PortRequest) -> Step<Reply> {
        match self.stack.ask(request.on(0)) {
            Err(Halt::Refused(Refusal::Invalid(why))) => unable(&format!("send that frame: {why}")),
            Err(Halt::Refused(_)) => Ok(Reply::Done),
            other => other,
        }
    }

    /// Sorts what has come back, until there is enough or the time is up.
    fn collect(&mut self, patience: Duration, enough: impl Fn(&Self) -> bool) -> Step<()> {
        let start = Instant::now();
        loop {
            let left = match enough(self) {
                true => Duration::ZERO,
                false => patience.saturating_sub(start.elapsed()),
            };
            let packets = ask!(self.stack, PortRequest::Receive(left).on(0) => Packets)?;
            let is_over = packets.is_empty() || left.is_zero();
            for packet in packets {
                match packet.bytes.get(6..12) == Some(&self.mac) {
                    true => self.sent.push(as_on_the_wire(packet)),
                    false => self.received.push(packet),
                }
            }
            self.sent.truncate(MAX_WAITING);
            self.received.truncate(MAX_WAITING);
            if is_over || enough(self) {
                return Ok(());
            }
        }
    }
}

fn as_on_the_wire(
    Packet {
        mut bytes, vlan, ..
    }: Packet,
) -> Bytes {
    if let Some(tag) = vlan {
        bytes.splice(12..12, [[0x81, 0x00], tag.to_be_bytes()].concat());
    }
    bytes
}
