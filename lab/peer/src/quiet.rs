//! Makes an interface pass frames as they are and say nothing of its own, and undoes that.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use crate::{Interface, MAX_MTU, cannot};

/// Features that merge, change or withhold frames, by the start of their names.
const OFFLOADS: [&str; 9] = [
    "rx-gro",
    "rx-lro",
    "rx-fcs",
    "rx-all",
    "rx-vlan-",
    "rx-checksum",
    "tx-vlan-",
    "tx-checksum-",
    "loopback",
];

/// With one of these on, a frame that was sent right would arrive wrong.
const FATAL: [&str; 5] = ["rx-gro", "rx-gro-hw", "rx-lro", "rx-fcs", "loopback"];

const PAUSE: &str = "pause";

type Undo = Box<dyn FnOnce(&Interface) -> io::Result<()> + Send>;

/// An interface that is silenced and up. Dropping this puts it back as it was.
pub(crate) struct Quiet {
    interface: Arc<Interface>,
    was_up: bool,
    changes: Vec<(&'static str, Undo)>,
}

impl Quiet {
    pub fn new(interface: Arc<Interface>) -> io::Result<Self> {
        let mut quiet = Self {
            was_up: interface.flag(libc::IFF_UP)?,
            interface,
            changes: Vec::new(),
        };
        // Drivers reset a running port for most of these, and each time the link takes seconds.
        quiet.set_up(false)?;
        quiet.stop_ipv6().map_err(cannot("turn IPv6 off"))?;
        quiet.stop_arp().map_err(cannot("turn ARP off"))?;
        quiet.stop_offloads().map_err(cannot("turn offloads off"))?;
        quiet.stop_pause();
        quiet.use_one_queue();
        quiet.raise_mtu()?;
        quiet.set_up(true)?;
        Ok(quiet)
    }

    pub fn set_up(&self, up: bool) -> io::Result<()> {
        let action = if up { "bring it up" } else { "take it down" };
        let set = self.interface.set_flag(libc::IFF_UP, up);
        set.map_err(cannot(action))
    }

    /// Undoes all that can be undone, and gives the first failure.
    pub fn restore(&mut self) -> io::Result<()> {
        let mut outcome = Ok(());
        if !self.changes.is_empty() {
            outcome = self.set_up(false);
        }
        // Pause goes first. ixgbe refuses to negotiate it on a 10G link, which a later reset may bring up.
        self.changes.sort_by_key(|&(what, _)| what == PAUSE);
        while let Some((what, undo)) = self.changes.pop() {
            let undone = undo(&self.interface).map_err(cannot(&format!("restore {what}")));
            outcome = outcome.and(undone);
        }
        outcome.and(self.set_up(self.was_up))
    }

    fn remember(
        &mut self,
        what: &'static str,
        undo: impl FnOnce(&Interface) -> io::Result<()> + Send + 'static,
    ) {
        self.changes.push((what, Box::new(undo)));
    }

    fn stop_ipv6(&mut self) -> io::Result<()> {
        let switch = |interface: &Interface| -> io::Result<PathBuf> {
            Ok(format!("/proc/sys/net/ipv6/conf/{}/disable_ipv6", interface.name()?).into())
        };
        // A kernel without IPv6 has no such file.
        if fs::read(switch(&self.interface)?).is_ok_and(|disabled| disabled == b"0\n") {
            fs::write(switch(&self.interface)?, "1")?;
            self.remember("IPv6", move |interface| fs::write(switch(interface)?, "0"));
        }
        Ok(())
    }

    /// Linux answers for each of its addresses on every interface.
    fn stop_arp(&mut self) -> io::Result<()> {
        let before = self.interface.flag(libc::IFF_NOARP)?;
        self.interface.set_flag(libc::IFF_NOARP, true)?;
        self.remember("ARP", move |interface| {
            interface.set_flag(libc::IFF_NOARP, before)
        });
        Ok(())
    }

    fn stop_offloads(&mut self) -> io::Result<()> {
        let before = self.interface.features()?;
        let mut features = before.clone();
        for feature in &mut features {
            feature.wanted &= !OFFLOADS.iter().any(|start| feature.name.starts_with(start));
        }
        self.interface.set_features(&features)?;
        self.remember("the offloads", move |interface| {
            interface.set_features(&before)
        });
        let mut after = self.interface.features()?.into_iter();
        match after.find(|feature| feature.active && FATAL.contains(&feature.name.as_str())) {
            Some(stuck) => Err(io::Error::other(format!("{} stays on", stuck.name))),
            None => Ok(()),
        }
    }

    /// Not every driver has these settings.
    fn stop_pause(&mut self) {
        if let Ok(before) = self.interface.pause()
            && before != [0; 3]
        {
            // A driver may take the setting and still report a failure.
            let _ = self.interface.set_pause([0; 3]);
            if self.interface.pause().is_ok_and(|now| now != before) {
                self.remember(PAUSE, move |interface| interface.set_pause(before));
            }
        }
    }

    /// Frames keep their order only within a queue.
    fn use_one_queue(&mut self) {
        let Ok(before @ [rx, tx, other, combined]) = self.interface.channels() else {
            return;
        };
        let one = [rx.min(1), tx.min(1), other, combined.min(1)];
        if one != before && self.interface.set_channels(one).is_ok() {
            self.remember("the queues", move |interface| {
                interface.set_channels(before)
            });
        }
    }

    /// Bisects to the largest MTU that the driver takes.
    fn raise_mtu(&mut self) -> io::Result<()> {
        let before = self.interface.mtu()?;
        let (mut taken, mut refused, mut next) = (before, MAX_MTU + 1, MAX_MTU);
        while taken + 1 < refused {
            match self.interface.set_mtu(next) {
                Ok(()) => taken = next,
                Err(_) => refused = next,
            }
            next = taken.midpoint(refused);
        }
        self.remember("the MTU", move |interface| interface.set_mtu(before));
        Ok(())
    }
}

impl Drop for Quiet {
    fn drop(&mut self) {
        // Whoever wants to hear of a failure calls it first.
        let _ = self.restore();
    }
}
