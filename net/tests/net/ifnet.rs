use std::sync::{Arc, Weak};
use std::time::Duration;

use kern::{Errno, thread, time};
use net::{Abilities, Filters, Ifnet, Link, Mbuf, Methods, Settings, Statistics};

struct Busy;

impl Methods for Busy {
    fn set_up(&self, _: bool) -> Result<(), Errno> {
        Err(Errno::EBUSY)
    }

    fn transmit(&self, _: usize, _: &mut Vec<Mbuf>) -> Result<(), Errno> {
        Err(Errno::EBUSY)
    }

    fn backlog(&self, _: usize) -> usize {
        0
    }

    fn configure(&self, _: &Settings) -> Result<(), Errno> {
        Err(Errno::EBUSY)
    }

    fn set_filters(&self, _: &Filters) -> Result<(), Errno> {
        Err(Errno::EBUSY)
    }

    fn statistics(&self) -> Result<Statistics, Errno> {
        Err(Errno::EBUSY)
    }

    fn request_link_check(&self) {}
}

fn ifnet() -> Arc<Ifnet> {
    Ifnet::new("test0".into(), Arc::new(drop)).unwrap()
}

#[test]
fn calls_reach_the_driver_only_while_it_is_attached() {
    let (ifnet, driver) = (ifnet(), Arc::new(Busy));
    let answers = || {
        [
            ifnet.set_up(true),
            ifnet.transmit(0, Mbuf::from_bytes(b"frame")),
        ]
    };
    assert_eq!(answers(), [Err(Errno::ENXIO); 2]);
    ifnet.attach(
        Abilities::default(),
        Arc::downgrade(&driver) as Weak<dyn Methods>,
    );
    assert_eq!(answers(), [Err(Errno::EBUSY); 2]);
    ifnet.detach();
    assert_eq!(answers(), [Err(Errno::ENXIO); 2]);
    assert_eq!(crate::buffers_in_use(), 0);
}

#[test]
fn a_wait_for_the_link_ends_with_the_link_or_the_deadline() {
    thread::run_seeded(1, || {
        let (ifnet, second) = (ifnet(), Duration::from_secs(1));
        let driver = ifnet.clone();
        let _driver = thread::spawn("driver", move || {
            time::sleep(3 * second);
            driver.set_link(Link {
                megabits: 1000,
                full_duplex: true,
                ..Link::DOWN
            });
        });
        let wait = |deadline| {
            (
                ifnet.wait_for_link(true, deadline).is_up(),
                time::uptime().as_secs(),
            )
        };
        assert_eq!([wait(second), wait(9 * second)], [(false, 1), (true, 3)]);
    });
}
