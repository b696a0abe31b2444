//! The server's thread: it waits for whichever of the client, the wire, the chip and the owner
//! needs it next.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};

use models::Chip;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use crate::connection::Connection;
use crate::device::Device;
use crate::listener::Listener;
use crate::protocol;

/// Something that the owner wants done on the server's thread.
pub(crate) type Errand = Box<dyn FnOnce(&mut Device) + Send>;

pub(crate) struct Service {
    pub device: Device,
    pub listener: Listener,
    pub client: Option<Connection>,
    /// The service ends when the sender goes.
    pub errands: Receiver<Errand>,
    /// An eventfd that says to look at `errands`.
    pub doorbell: Arc<OwnedFd>,
}

impl Service {
    pub fn run(mut self) -> io::Result<()> {
        loop {
            let [doorbell, listener, client, wire, unmask] = self.wait()?;
            self.device.catch_up();
            if !doorbell.is_empty() && !self.run_errands()? {
                return Ok(());
            }
            if !unmask.is_empty() {
                self.device.host.interrupts.serve_unmask();
            }
            if !client.is_empty() {
                self.serve_client();
            }
            // A client that has hung up is served to its end, and then its successor is let in.
            if !listener.is_empty() && !client.contains(PollFlags::HUP) {
                self.accept()?;
            }
            let host = &mut self.device.host;
            if !wire.is_empty()
                && let Err(error) = host.wire.fill(host.now)
            {
                host.reports.warn(format!("the wire was closed: {error}"));
            }
            host.wire.flush();
        }
    }

    /// Sleeps until there is work, and returns what each source is ready for.
    fn wait(&self) -> io::Result<[PollFlags; 5]> {
        let host = &self.device.host;
        let sources = [
            Some(PollFd::new(&self.doorbell, PollFlags::IN)),
            Some(PollFd::new(&self.listener, PollFlags::IN)),
            self.client.as_ref().map(Connection::poll_fd),
            host.wire.poll_fd(),
            host.interrupts.unmask_poll_fd(),
        ];
        let mut polled: Vec<_> = sources.iter().flatten().cloned().collect();
        let timeout = self
            .device
            .idle_time()
            .and_then(|idle| Timespec::try_from(idle).ok());
        match rustix::event::poll(&mut polled, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        let mut ready = polled.iter().map(PollFd::revents);
        Ok(sources.map(|source| {
            source
                .and_then(|_| ready.next())
                .unwrap_or(PollFlags::empty())
        }))
    }

    /// Returns whether the owner is still there.
    fn run_errands(&mut self) -> io::Result<bool> {
        rustix::io::read(&self.doorbell, &mut [0; 8])?;
        loop {
            match self.errands.try_recv() {
                Ok(errand) => errand(&mut self.device),
                Err(error) => return Ok(error == TryRecvError::Empty),
            }
            self.device.catch_up();
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        match self.listener.accept()? {
            Some(_) if self.client.is_some() => self
                .device
                .host
                .reports
                .warn("a second client was turned away; a model serves one at a time"),
            Some(stream) => self.client = Some(Connection::new(stream)),
            None => {}
        }
        Ok(())
    }

    fn serve_client(&mut self) {
        if let Some(client) = &mut self.client
            && let Err(error) = answer(client, &mut self.device)
        {
            if !matches!(
                error.kind(),
                ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
            ) {
                self.device
                    .host
                    .reports
                    .warn(format!("the client was dropped: {error}"));
            }
            self.device.detach();
            self.client = None;
        }
    }
}

/// Answers one request, if a whole one has come.
fn answer(client: &mut Connection, device: &mut Device) -> io::Result<()> {
    let Some(message) = client.receive()? else {
        return Ok(());
    };
    let header = message.header;
    device.catch_up();
    match protocol::handle(device, message) {
        Ok(body) => client.reply(header, Ok(&body)),
        Err(refusal) => {
            let warning = format!(
                "vfio-user command {} was refused: {}",
                header.command, refusal.reason
            );
            device.host.reports.warn(warning);
            client.reply(header, Err(refusal.errno))
        }
    }
}

/// A served chip with one client and no thread, for a fuzzer.
#[doc(hidden)]
pub struct Stepped(Device, Connection);

impl Stepped {
    pub fn new(chip: Box<dyn Chip>, client: UnixStream, wire: UnixStream) -> Self {
        let mut device = Device::new(chip, Default::default());
        device.host.wire.attach(wire);
        Self(device, Connection::new(client))
    }

    /// Serves each source once, and returns whether the client is kept.
    pub fn step(&mut self) -> bool {
        let Self(device, client) = self;
        device.host.interrupts.serve_unmask();
        let _ = device.host.wire.fill(device.host.now);
        answer(client, device).is_ok()
    }
}
