//! The owner's handle on a served model.

use std::mem;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use models::{Chip, DmaFault, Gap};
use monitors::Finding;
use rustix::event::EventfdFlags;

use crate::Error;
use crate::device::Device;
use crate::host::Reports;
use crate::listener::Listener;
use crate::service::{Errand, Service};

/// A model that listens for a vfio-user client, on a thread of its own.
///
/// It serves one client at a time, and resets the chip when that client goes. Dropping it ends
/// the thread and removes the socket. Each `take_` method keeps the first 1024 reports since it
/// was last called.
pub struct Server {
    errands: Option<Sender<Errand>>,
    doorbell: Arc<OwnedFd>,
    reports: Reports,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Serves `chip` on `socket`, which accepts a client as soon as this returns.
    ///
    /// `wire` is as for [`Self::attach_wire`]. Without one, the chip's frames are lost.
    pub fn start(
        chip: Box<dyn Chip>,
        socket: &Path,
        wire: Option<UnixStream>,
    ) -> Result<Self, Error> {
        Self::start_on(chip, Listener::bind(socket)?, wire)
    }

    pub(crate) fn start_on(
        chip: Box<dyn Chip>,
        listener: Listener,
        wire: Option<UnixStream>,
    ) -> Result<Self, Error> {
        let doorbell =
            rustix::event::eventfd(0, EventfdFlags::CLOEXEC).map_err(std::io::Error::from)?;
        let doorbell = Arc::new(doorbell);
        let reports = Reports::default();
        let mut device = Device::new(chip, reports.clone());
        if let Some(wire) = wire {
            device.host.wire.attach(wire);
        }
        let (sender, errands) = mpsc::channel();
        let service = Service {
            device,
            listener,
            client: None,
            errands,
            doorbell: Arc::clone(&doorbell),
        };
        let last_words = reports.clone();
        let thread = thread::Builder::new().name("serve".into()).spawn(move || {
            if let Err(error) = service.run() {
                last_words.warn(format!("the server stopped: {error}"));
            }
        })?;
        Ok(Self {
            errands: Some(sender),
            doorbell,
            reports,
            thread: Some(thread),
        })
    }

    /// Plugs or pulls the cable, and returns once the chip knows.
    pub fn set_cable(&self, plugged: bool) {
        self.on_thread(move |device| device.set_cable(plugged));
    }

    /// Has a damaged frame arrive, which the wire's stream cannot carry, and returns once it has.
    pub fn send_damaged(&self, frame: Vec<u8>, damage: models::Damage) {
        self.on_thread(move |device| device.receive_damaged(&frame, damage));
    }

    /// Makes `wire` the cable's far end, and closes the one before. The link does not notice.
    ///
    /// Each frame, without its FCS, follows its length in four big-endian bytes. Frames reach the
    /// chip padded to 60 bytes, and no faster than its line rate.
    pub fn attach_wire(&self, wire: UnixStream) {
        self.on_thread(move |device| device.host.wire.attach(wire));
    }

    /// The DMA that was refused.
    pub fn take_dma_faults(&self) -> Vec<DmaFault> {
        mem::take(&mut self.reports.lock().dma_faults)
    }

    /// What the driver used and the model lacks, without repeats.
    pub fn take_gaps(&self) -> Vec<Gap> {
        mem::take(&mut self.reports.lock().gaps)
    }

    /// The rules of the chip's monitor that the driver broke, once for each check and subject.
    pub fn take_findings(&self) -> Vec<Finding> {
        mem::take(&mut self.reports.lock().findings)
    }

    /// What went wrong with the client or the wire, without repeats.
    pub fn take_warnings(&self) -> Vec<String> {
        mem::take(&mut self.reports.lock().warnings)
    }

    /// False once the model has panicked, or the system has failed the server.
    pub fn is_running(&self) -> bool {
        self.thread
            .as_ref()
            .is_some_and(|thread| !thread.is_finished())
    }

    /// Waits until `errand` has run, or the thread has ended.
    fn on_thread(&self, errand: impl FnOnce(&mut Device) + Send + 'static) {
        let (running, finished) = mpsc::channel::<()>();
        if let Some(errands) = &self.errands {
            let _ = errands.send(Box::new(move |device| {
                errand(device);
                drop(running);
            }));
            self.ring();
            let _ = finished.recv();
        }
    }

    fn ring(&self) {
        // An eventfd fails only when its count is about to overflow, and then it is ringing.
        let _ = rustix::io::write(&self.doorbell, &1u64.to_ne_bytes());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.errands = None;
        self.ring();
        if let Some(thread) = self.thread.take() {
            // A panic has printed its message already.
            let _ = thread.join();
        }
    }
}
