//! Named numbers: sysctls, which a running part publishes, and tunables, which are set before it starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;

use crate::census::{Kind, Resource};
use crate::check::{self, Switch};
use crate::{Errno, fail_point};

static NODES: Mutex<BTreeMap<String, Node>> = Mutex::new(BTreeMap::new());
static TUNABLES: Mutex<BTreeMap<String, Tunable>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Node {
    value: Arc<AtomicI64>,
    writable: bool,
    /// If there is one, it keeps the value.
    handler: Option<Arc<dyn Handler>>,
    /// Whether [`catch_up`] is yet to give the handler its tunable.
    is_behind: bool,
}

/// Code that keeps a sysctl's value. It may switch threads.
pub trait Handler: Send + Sync {
    /// Gives the value.
    fn read(&self) -> Result<i64, Errno>;

    /// Takes a new one.
    fn write(&self, value: i64) -> Result<(), Errno>;
}

struct Tunable {
    value: i64,
    read: bool,
}

/// A number that is published until it is dropped.
pub struct Sysctl {
    name: String,
    value: Arc<AtomicI64>,
    _resource: Resource,
}

impl Sysctl {
    /// Publishes a number. A writable one starts from the tunable of its name, if that is set.
    pub fn new(name: &str, value: i64, writable: bool) -> Result<Self, Errno> {
        fail_point::SYSCTL.check()?;
        let value = writable.then(|| tunable(name)).flatten().unwrap_or(value);
        let node = Node {
            value: Arc::new(AtomicI64::new(value)),
            writable,
            handler: None,
            is_behind: false,
        };
        Self::publish(name, node)
    }

    /// Publishes a handler's number. Unless it `is_tuned` already, a writable one gets its tunable
    /// in [`catch_up`], when the code behind it is ready.
    pub fn handled(
        name: &str,
        handler: impl Handler + 'static,
        writable: bool,
        is_tuned: bool,
    ) -> Result<Self, Errno> {
        let node = Node {
            value: Arc::default(),
            writable,
            handler: Some(Arc::new(handler)),
            is_behind: writable && !is_tuned,
        };
        Self::publish(name, node)
    }

    fn publish(name: &str, node: Node) -> Result<Self, Errno> {
        let value = node.value.clone();
        let mut nodes = NODES.lock();
        if nodes.contains_key(name) || Switch::named(name).is_some() {
            return Err(Errno::EEXIST);
        }
        nodes.insert(name.to_owned(), node);
        Ok(Self {
            name: name.to_owned(),
            value,
            _resource: Resource::new(Kind::Sysctl, name),
        })
    }

    /// The present value.
    #[inline]
    pub fn get(&self) -> i64 {
        self.value.load(Ordering::Relaxed)
    }

    /// Changes the value.
    pub fn set(&self, value: i64) {
        self.value.store(value, Ordering::Relaxed);
    }

    /// Adds to the value, as to a counter.
    #[inline]
    pub fn add(&self, amount: i64) {
        self.value.fetch_add(amount, Ordering::Relaxed);
    }
}

impl Drop for Sysctl {
    fn drop(&mut self) {
        NODES.lock().remove(&self.name);
    }
}

/// Every published number, but for those whose handlers refuse.
pub fn all() -> BTreeMap<String, i64> {
    let read = |(name, node): (String, Node)| match node.handler {
        Some(handler) => Some((name, handler.read().ok()?)),
        None => Some((name, node.value.load(Ordering::Relaxed))),
    };
    let nodes = NODES.lock().clone();
    nodes
        .into_iter()
        .filter_map(read)
        .chain(Switch::ALL.map(|switch| (switch.name().to_owned(), switch.level().into())))
        .collect()
}

/// Sets a tunable, and the sysctl of that name if there is one. `None` unsets the tunable.
/// A refusal names the cause, for the user.
pub fn set(name: &str, value: Option<i64>) -> Result<(), String> {
    if let Some(switch) = Switch::named(name) {
        match value {
            None => switch.set_level(check::DEFAULT),
            Some(level @ 0..=3) => switch.set_level(level as u8),
            Some(other) => {
                return Err(format!("{name} cannot be {other}: use {}", check::SETTINGS));
            }
        }
        return Ok(());
    }
    let Some(value) = value else {
        TUNABLES.lock().remove(name);
        return Ok(());
    };
    let node = NODES.lock().get(name).cloned();
    let read = match node {
        Some(node) if !node.writable => return Err(format!("{name} is read-only")),
        Some(node) => {
            node.store(name, value)?;
            true
        }
        None => false,
    };
    TUNABLES
        .lock()
        .insert(name.to_owned(), Tunable { value, read });
    Ok(())
}

/// Gives each new handler the tunable of its name, if that is set, as `sysctl.conf` would.
pub fn catch_up() -> Result<(), String> {
    let take = |(name, node): (&String, &mut Node)| {
        std::mem::take(&mut node.is_behind).then(|| (name.clone(), node.clone()))
    };
    let behind = Vec::from_iter(NODES.lock().iter_mut().filter_map(take));
    let give = |(name, node): (String, Node)| tunable(&name).map(|value| node.store(&name, value));
    behind.into_iter().filter_map(give).collect()
}

impl Node {
    fn store(&self, name: &str, value: i64) -> Result<(), String> {
        self.value.store(value, Ordering::Relaxed);
        let written = self.handler.as_ref().map_or(Ok(()), |it| it.write(value));
        written.map_err(|errno| format!("{name} cannot be {value}: the driver answers {errno}"))
    }
}

/// Reads a tunable.
pub fn tunable(name: &str) -> Option<i64> {
    let mut tunables = TUNABLES.lock();
    let tunable = tunables.get_mut(name)?;
    tunable.read = true;
    Some(tunable.value)
}

/// The tunables that nothing has read. They may be misspelt.
pub fn unread_tunables() -> Vec<String> {
    let tunables = TUNABLES.lock();
    tunables
        .iter()
        .filter(|(_, tunable)| !tunable.read)
        .map(|(name, _)| name.clone())
        .chain(fail_point::unknown())
        .collect()
}

/// Whether a text names a tunable that is set.
pub fn names_a_tunable(text: &str) -> bool {
    TUNABLES
        .lock()
        .keys()
        .any(|name| text.contains(name.as_str()))
}
