//! The orders in which locks were seen to be taken, and the cycles among them. The diag stack
//! learns them as it runs, and `nicbench locks` from a trace.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

/// Orders between nodes, each with the evidence from when it was first seen.
pub struct Orders<Node, Evidence> {
    after: BTreeMap<Node, BTreeMap<Node, Evidence>>,
    count: usize,
}

impl<Node, Evidence> Default for Orders<Node, Evidence> {
    fn default() -> Self {
        Self {
            after: BTreeMap::new(),
            count: 0,
        }
    }
}

impl<Node: Copy + Ord, Evidence: Clone> Orders<Node, Evidence> {
    /// How many are known.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Learns an order between two nodes. If it is new and closes a cycle, gives the shortest,
    /// starting with itself.
    pub fn learn(
        &mut self,
        outer: Node,
        inner: Node,
        evidence: impl FnOnce() -> Evidence,
    ) -> Option<Vec<Evidence>> {
        let Entry::Vacant(new) = self.after.entry(outer).or_default().entry(inner) else {
            return None;
        };
        new.insert(evidence());
        self.count += 1;

        let (mut reached_from, mut queue) = (BTreeMap::new(), VecDeque::from([inner]));
        while !reached_from.contains_key(&outer) {
            let node = queue.pop_front()?;
            for &next in self.after.get(&node).into_iter().flat_map(BTreeMap::keys) {
                reached_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    node
                });
            }
        }
        let (mut cycle, mut node) = (Vec::new(), outer);
        while node != inner {
            let before = reached_from[&node];
            cycle.push(self.after[&before][&node].clone());
            node = before;
        }
        cycle.push(self.after[&outer][&inner].clone());
        cycle.reverse();
        Some(cycle)
    }

    /// Forgets a node that will never be seen again.
    pub fn forget(&mut self, node: Node) {
        self.count -= self.after.remove(&node).map_or(0, |after| after.len());
        for after in self.after.values_mut() {
            self.count -= usize::from(after.remove(&node).is_some());
        }
    }
}
