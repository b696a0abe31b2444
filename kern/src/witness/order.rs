//! Classes of locks and of work, and the orders that are learned between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use lock_order::Orders;
use parking_lot::Mutex;

use super::{Hold, label};
use crate::census::{Kind, Resource};
use crate::{DIAG, Violation, image};

/// Beyond these, no more is learned.
const MAX_CLASSES: usize = 8191;
const MAX_ORDERS: usize = 50_000;

/// More of a name would crowd a finding.
const MAX_NAME: usize = 40;

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Known {
    /// By kind, module and name. So an order lasts from one mount to the next, but not to a
    /// module that was built anew.
    classes: BTreeMap<(Kind, Option<u16>, String), usize>,
    names: Vec<String>,
    /// Between classes.
    orders: Orders<usize, Nesting>,
    /// Between the members of one class, by their serial numbers.
    among_peers: Orders<u64, Nesting>,
    /// Each check, with the pairs of classes that it has reported.
    reported: BTreeSet<(&'static str, usize, usize)>,
}

/// A lock, task, callout or thread, as the rules see it.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    pub(crate) kind: Kind,
    pub(super) serial: u64,
    /// Only in diag, and within the limit.
    class: Option<usize>,
    pub(crate) is_of_driver: bool,
    /// Whether a thread that holds or runs it may sleep.
    pub(crate) may_sleep: bool,
    pub(crate) rank: Option<u16>,
}

/// The first time that one thing was wanted under another.
#[derive(Clone)]
struct Nesting {
    outer: Hold,
    inner: Hold,
    is_wait: bool,
}

impl Identity {
    /// One of the stack's own, which allows sleeping.
    pub(crate) fn new(kind: Kind, resource: &Resource) -> Self {
        let class = || {
            let module = image::innermost_module(resource.origin().frames());
            KNOWN.lock().class((kind, module, resource.name()))
        };
        Self {
            kind,
            serial: resource.serial(),
            class: DIAG.then(class).flatten(),
            is_of_driver: false,
            may_sleep: true,
            rank: None,
        }
    }

    /// Notes that it is gone.
    pub(crate) fn retire(self) {
        if DIAG {
            KNOWN.lock().among_peers.forget(self.serial);
        }
    }

    /// As in `lock "x"`.
    pub(super) fn describe(self) -> String {
        KNOWN.lock().describe(self)
    }

    /// The stack's come before a driver's.
    fn standing(self) -> Option<(bool, u16)> {
        self.rank.map(|rank| (self.is_of_driver, rank))
    }
}

/// As in `lock "x"`.
pub(super) fn titled(kind: Kind, name: &str) -> String {
    let name = &name[..name.floor_char_boundary(MAX_NAME)];
    format!("{} {name:?}", kind.name())
}

/// Learns from what a thread wants while it holds these.
pub(super) fn check(holds: &[Hold], inner: Hold, is_wait: bool) {
    // The other holds lead to the innermost, by orders that are known already.
    let Some(&outer) = holds.last() else { return };
    let (Some(from), Some(to)) = (outer.what.class, inner.what.class) else {
        return;
    };
    let nesting = |outer| Nesting {
        outer,
        inner,
        is_wait,
    };
    let known = &mut *KNOWN.lock();
    let outranks = |hold: &&Hold| hold.what.standing() >= inner.what.standing();
    if let Some(&higher) = inner.what.rank.and(holds.iter().rfind(outranks)) {
        // The cycle that this may close would say the same.
        return known.report_rank(&nesting(higher));
    }
    if known.orders.count() + known.among_peers.count() >= MAX_ORDERS {
        return known.give_up(MAX_ORDERS, "orders");
    }
    let cycle = match (outer.what.serial, inner.what.serial) {
        _ if from != to => known.orders.learn(from, to, || nesting(outer)),
        // Work that waits for itself is a deadlock at once.
        (first, second) if first == second => None,
        (first, second) => {
            if inner.is_lock() && inner.what.rank.and(outer.what.rank).is_none() {
                known.warn_of_peers(&nesting(outer));
            }
            known.among_peers.learn(first, second, || nesting(outer))
        }
    };
    if let Some(cycle) = cycle {
        known.report_cycle(cycle);
    }
}

impl Known {
    fn class(&mut self, key: (Kind, Option<u16>, String)) -> Option<usize> {
        if let Some(&class) = self.classes.get(&key) {
            return Some(class);
        }
        if self.names.len() == MAX_CLASSES {
            self.give_up(MAX_CLASSES, "names");
            return None;
        }
        self.names.push(titled(key.0, &key.2));
        self.classes.insert(key, self.names.len() - 1);
        Some(self.names.len() - 1)
    }

    fn give_up(&mut self, limit: usize, things: &'static str) {
        if self.reported.insert((things, 0, 0)) {
            let message = format!("lock order is checked for {limit} {things}, and there are more");
            Violation::new("lock/limit", message)
                .here("reached here")
                .as_warning()
                .report();
        }
    }

    fn describe(&self, what: Identity) -> String {
        let unnamed = || format!("a {}", what.kind.name());
        what.class.map_or_else(unnamed, |it| self.names[it].clone())
    }

    fn is_news(&mut self, check: &'static str, nesting: &Nesting) -> bool {
        let [from, to] = [nesting.outer, nesting.inner].map(|hold| hold.what.class.unwrap_or(0));
        self.reported.insert((check, from, to))
    }

    /// Adds both places of a nesting. The outer comes first, being in the code that nests the two,
    /// unless that is only the framework's.
    fn cite(&self, mut violation: Violation, nesting: &Nesting) -> Violation {
        let Nesting { outer, inner, .. } = nesting;
        let [held, wanted] = [outer, inner].map(|hold| self.describe(hold.what));
        let deed = match (nesting.is_wait, inner.is_lock()) {
            (true, _) => format!("{wanted} is waited for here, under {held}"),
            (_, true) if outer.is_lock() => format!("{wanted} is taken here, under {held}"),
            (_, true) => format!("{held} takes {wanted} here"),
            _ => return violation,
        };
        let mut places = vec![(deed, inner.taken)];
        if outer.is_lock() {
            let is_second = nesting.is_wait || inner.what.is_of_driver && !outer.what.is_of_driver;
            let place = (format!("{held} is held from here"), outer.taken);
            places.insert(is_second.into(), place);
        }
        for (text, place) in places {
            violation = violation.at(label(text), place);
        }
        violation
    }

    fn report_cycle(&self, mut cycle: Vec<Nesting>) {
        // Any order in it may be the wrong one. The likeliest is a wait, then the driver's newest.
        let is_of_driver = |it: &Nesting| it.outer.what.is_of_driver || it.inner.what.is_of_driver;
        let wait = cycle.iter().position(|it| it.is_wait);
        let first = wait.or_else(|| cycle.iter().position(is_of_driver));
        cycle.rotate_left(first.unwrap_or(0));
        let steps = std::iter::once(cycle[0].outer).chain(cycle.iter().map(|it| it.inner));
        let path = Vec::from_iter(steps.map(|hold| self.describe(hold.what))).join(" -> ");
        let message =
            format!("these are taken or waited for in a cycle, which can deadlock: {path}");
        let violation = Violation::new("lock/order-cycle", message);
        let cite = |violation, nesting| self.cite(violation, nesting);
        cycle.iter().fold(violation, cite).report();
    }

    fn report_rank(&mut self, nesting: &Nesting) {
        if self.is_news("lock/rank", nesting) {
            let [outer, inner] = [nesting.outer, nesting.inner].map(|Hold { what, .. }| {
                let whose = if what.is_of_driver {
                    ""
                } else {
                    "the stack's "
                };
                let rank = what.rank.unwrap_or_default();
                format!("{} ({whose}rank {rank})", self.describe(what))
            });
            let violation = Violation::new("lock/rank", format!("{inner} is taken under {outer}"));
            self.cite(violation, nesting).report();
        }
    }

    fn warn_of_peers(&mut self, nesting: &Nesting) {
        if self.is_news("lock/same-class", nesting) {
            let name = self.describe(nesting.inner.what);
            let message = format!("{name} is taken under another of its name, and has no rank");
            let violation = Violation::new("lock/same-class", message).as_warning();
            self.cite(violation, nesting).report();
        }
    }
}
