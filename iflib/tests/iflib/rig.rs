//! An interface over the fake driver.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use abi::iflib::Config;
use busdma::Domain;
use busdma::testing::FakeDevice;
use iflib::{Attachment, Interface, Methods};
use kern::{Errno, Monitor, sysctl, time};
use net::{Ifnet, Mbuf};

use crate::fake::{CONFIG, Fake, State, TABLE, UP};

pub struct Rig {
    /// Declared first, so that it goes before its driver.
    pub interface: Option<Interface>,
    pub fake: Arc<Fake>,
    pub domain: Arc<Domain>,
    pub ifnet: Arc<Ifnet>,
    above: Arc<Monitor<Vec<Mbuf>>>,
}

impl Rig {
    pub fn new(msi_vectors: u32, msix_vectors: u32) -> Self {
        let device = Arc::new(FakeDevice::with_vectors(msi_vectors, msix_vectors));
        let mut state = State::default();
        (state.config, state.link) = (CONFIG, UP);
        let above = Arc::<Monitor<Vec<Mbuf>>>::default();
        let inbox = above.clone();
        let input = move |packet| inbox.peek(|packets| packets.push(packet));
        Self {
            interface: None,
            domain: Domain::new(device.clone()),
            fake: Arc::new(Fake {
                device,
                state: Mutex::new(state),
            }),
            ifnet: Ifnet::new("fake0".into(), Arc::new(input)).unwrap(),
            above,
        }
    }

    /// One queue pair, attached and up.
    pub fn running() -> Self {
        Self::running_with(CONFIG)
    }

    pub fn running_with(config: Config) -> Self {
        let mut rig = Self::new(1, 0);
        rig.fake.state().config = config;
        rig.attach().unwrap();
        rig.ifnet.set_up(true).unwrap();
        rig
    }

    pub fn attach(&mut self) -> Result<(), Errno> {
        self.attach_with(&TABLE)
    }

    pub fn attach_with(&mut self, table: &'static abi::iflib::Driver) -> Result<(), Errno> {
        self.interface = Some(Interface::attach(&Attachment {
            // SAFETY: the fake keeps the contract, and is part of this program.
            methods: unsafe { Methods::new(table) },
            port: Arc::as_ptr(&self.fake).cast_mut().cast(),
            device: &*self.fake.device,
            domain: &self.domain,
            ifnet: &self.ifnet,
            sysctl_prefix: "dev.fake.0",
            watcher: None,
        })?);
        Ok(())
    }

    pub fn transmit(&self, frames: &[Vec<u8>], fragment: usize) -> Result<(), Errno> {
        let chains = frames
            .iter()
            .map(|it| Mbuf::from_fragments(it, fragment).unwrap());
        self.ifnet.transmit(0, chains)
    }

    /// What went up, once the interrupt thread has had its turn.
    pub fn received(&self) -> Vec<Mbuf> {
        settle();
        self.above.peek(std::mem::take)
    }
}

/// Lets every other thread finish what it can, in virtual time.
pub fn settle() {
    time::sleep(Duration::from_millis(1));
}

pub fn tune(name: &str, value: i64) {
    sysctl::set(&format!("dev.fake.0.iflib.{name}"), Some(value)).unwrap();
}
