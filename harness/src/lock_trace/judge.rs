//! Replays a trace, and checks every step against what its thread holds.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use control::evidence::split_frame;
use control::lock_trace::{self, Action, Record, Step};
use lock_order::Orders;

use super::format::{self, Ending, Entry, Rejection, Unreadable};
use crate::report::Place;

/// More distinct problems than this say nothing more.
const MAX_PROBLEMS: usize = 100;
const MAX_ORDERS: usize = 50_000;
const MAX_HELD: usize = 4096;

/// A lock is ordered after this many of the innermost held ones. Those lead on to the others.
const ORDERED_AFTER: usize = 8;

/// A rule that a trace shows broken.
#[derive(Debug)]
pub struct Problem {
    pub check: &'static str,
    pub message: String,
    pub places: Vec<Place>,
    pub notes: Vec<String>,
}

/// All that a trace shows.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The stack and its device, then its modules.
    pub subjects: Vec<String>,
    /// Each once, however often it happened.
    pub problems: Vec<Problem>,
    /// Whether there were more problems than those.
    pub more_problems: bool,
    /// The locks of threads that were still at work when the trace ended, which is no problem.
    pub held_at_end: Vec<String>,
    /// `None` if the file was cut off.
    pub ending: Option<Ending>,
    pub steps: u64,
    pub locks: usize,
    pub threads: usize,
    pub orders: usize,
}

/// An order holds between names, so that it is remembered from one mount to the next. Locks that
/// share a name are ordered one by one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Name(usize),
    Lock(usize),
}

/// The first time that one lock was wanted under another.
#[derive(Clone, Copy)]
struct Nesting {
    outer: Step,
    inner: Step,
}

struct Lock {
    facts: lock_trace::Lock,
    /// The same for all locks of one name.
    name: usize,
    holder: Option<usize>,
}

struct Thread {
    name: String,
    /// Outermost first.
    held: Vec<Hold>,
}

#[derive(Clone, Copy)]
struct Hold {
    lock: usize,
    taken: Step,
    /// Whether its thread has finished a piece of work since.
    outlived_work: bool,
}

#[derive(Default)]
struct Judge {
    threads: Vec<Thread>,
    locks: Vec<Lock>,
    names: BTreeMap<(bool, String), usize>,
    /// The sites of each chain of calls. There is always one.
    calls: Vec<Vec<String>>,
    orders: Orders<Node, Nesting>,
    verdict: Verdict,
}

/// Reads a trace as far as it goes. `list`, if given, is told of each step in a line.
pub fn judge(file: impl Read, list: Option<&dyn Fn(String)>) -> Result<Verdict, Unreadable> {
    let mut judge = Judge::default();
    let ending = format::read(file, |entry| judge.take_in(entry, list))?;
    Ok(judge.conclude(ending))
}

impl Judge {
    fn take_in(&mut self, entry: Entry, list: Option<&dyn Fn(String)>) -> Result<(), Rejection> {
        const UNKNOWN: Rejection = Rejection::Corrupt("an entry names what none has described");
        let known = |number: u32, count: usize| (number as usize) < count;
        match entry {
            Entry::Subject(subject) if !self.verdict.subjects.contains(&subject) => {
                self.verdict.subjects.push(subject);
            }
            Entry::Sites(sites) if !sites.is_empty() => {
                *self.calls.last_mut().ok_or(UNKNOWN)? = sites;
            }
            Entry::Subject(_) | Entry::Sites(_) | Entry::End(_) => {}
            Entry::Record(Record::Thread(name)) => {
                let held = Vec::new();
                self.threads.push(Thread { name, held });
            }
            Entry::Record(Record::Calls(frames)) => {
                let (image, offset) = split_frame(frames.first().copied().unwrap_or(0));
                self.calls.push(vec![format!("image {image}+{offset:#x}")]);
            }
            Entry::Record(Record::Lock(facts)) if known(facts.made, self.calls.len()) => {
                let (key, next) = ((facts.of_driver, facts.name.clone()), self.names.len());
                self.locks.push(Lock {
                    facts,
                    name: *self.names.entry(key).or_insert(next),
                    holder: None,
                });
            }
            Entry::Record(Record::Step(step))
                if known(step.thread, self.threads.len())
                    && known(step.calls, self.calls.len())
                    && step.lock.is_none_or(|lock| known(lock, self.locks.len())) =>
            {
                self.verdict.steps += 1;
                list.inspect(|list| list(self.line(step)));
                self.step(step)?;
            }
            Entry::Record(_) => return Err(UNKNOWN),
        }
        Ok(())
    }

    fn step(&mut self, step: Step) -> Result<(), Rejection> {
        let thread = step.thread as usize;
        let lock = match (step.action, step.lock.map(|lock| lock as usize)) {
            (Action::Rests, _) => {
                let held = self.threads[thread].held.iter_mut();
                held.for_each(|hold| hold.outlived_work = true);
                return Ok(());
            }
            (Action::MustHoldNoOther, allowed) => {
                let mut held = self.threads[thread].held.iter();
                if let Some(other) = held.find(|hold| Some(hold.lock) != allowed) {
                    let what = "is held where other locks are forbidden";
                    self.blame("lock/assertion", other.lock, what, step);
                }
                return Ok(());
            }
            (_, lock) => lock.ok_or(Rejection::Corrupt("a step lacks its lock"))?,
        };
        let holder = self.locks[lock].holder;
        let (check, what) = match (step.action, holder == Some(thread)) {
            (Action::Waits | Action::Takes, true) => (
                "lock/recursion",
                "is taken by the thread that already holds it",
            ),
            (Action::Waits, false) => return self.want(lock, step),
            (Action::Takes, false) => return self.take(lock, step),
            (Action::Releases, true) => {
                self.release(lock);
                return Ok(());
            }
            (Action::Releases, false) => (
                "lock/bad-release",
                "is released by a thread that does not hold it",
            ),
            (Action::Destroys, _) if holder.is_some() => {
                ("lock/destroyed-while-held", "is destroyed while it is held")
            }
            (Action::MustHold, false) => ("lock/assertion", "must be held here, and is not"),
            (Action::MustNotHold, true) => ("lock/assertion", "must not be held here"),
            _ => return Ok(()),
        };
        self.blame(check, lock, what, step);
        if step.action == Action::Destroys {
            self.release(lock);
        }
        Ok(())
    }

    fn take(&mut self, lock: usize, taken: Step) -> Result<(), Rejection> {
        self.want(lock, taken)?;
        let thread = taken.thread as usize;
        if self.locks[lock].holder.replace(thread).is_some() {
            return Err(Rejection::Corrupt("two threads hold one lock"));
        }
        let held = &mut self.threads[thread].held;
        if held.len() == MAX_HELD {
            return Err(Rejection::TooLarge(MAX_HELD, "locks held by one thread"));
        }
        held.push(Hold {
            lock,
            taken,
            outlived_work: false,
        });
        Ok(())
    }

    fn release(&mut self, lock: usize) {
        if let Some(thread) = self.locks[lock].holder.take() {
            self.threads[thread].held.retain(|hold| hold.lock != lock);
        }
    }

    /// Checks ranks and orders. A wait counts, or a real deadlock would lack its last order.
    fn want(&mut self, lock: usize, inner: Step) -> Result<(), Rejection> {
        let thread = inner.thread as usize;
        let rank = |lock: usize| {
            let facts = &self.locks[lock].facts;
            facts.rank.map(|rank| (facts.of_driver, rank))
        };
        let mut held = self.threads[thread].held.iter().rev();
        if rank(lock).is_some()
            && let Some(&outer) = held.find(|hold| rank(hold.lock) >= rank(lock))
        {
            self.report_rank(outer, lock, inner);
        }

        for depth in (0..self.threads[thread].held.len())
            .rev()
            .take(ORDERED_AFTER)
        {
            let hold = self.threads[thread].held[depth];
            let names = [hold.lock, lock].map(|lock| self.locks[lock].name);
            let [from, to] = if names[0] == names[1] {
                [hold.lock, lock].map(Node::Lock)
            } else {
                names.map(Node::Name)
            };
            let outer = hold.taken;
            let cycle = self.orders.learn(from, to, || Nesting { outer, inner });
            cycle.inspect(|cycle| self.report_cycle(cycle));
        }
        if self.orders.count() > MAX_ORDERS {
            return Err(Rejection::TooLarge(MAX_ORDERS, "orders between locks"));
        }
        Ok(())
    }

    fn report_rank(&mut self, outer: Hold, lock: usize, inner: Step) {
        let ranked = |lock: usize| {
            let facts = &self.locks[lock].facts;
            let whose = if facts.of_driver { "" } else { "the stack's " };
            let rank = facts.rank.unwrap_or_default();
            format!("{:?} ({whose}rank {rank})", facts.name)
        };
        let message = format!(
            "lock {} is taken under {}",
            ranked(lock),
            ranked(outer.lock)
        );
        let outer = outer.taken;
        let places = self.nesting_places(Nesting { outer, inner });
        let rule = "ranks must rise as locks are taken, and the stack's come before a driver's";
        let notes = vec![rule.into(), self.when(inner)];
        self.report("lock/rank", message, places, notes);
    }

    fn report_cycle(&mut self, cycle: &[Nesting]) {
        let (mut path, mut places, mut notes) = (self.name(cycle[0].outer), Vec::new(), Vec::new());
        for &nesting in cycle {
            let [outer, inner] = [nesting.outer, nesting.inner].map(|step| self.name(step));
            path += &format!(" -> {inner}");
            places.extend(self.nesting_places(nesting));
            notes.push(format!("{outer} -> {inner} {}", self.when(nesting.inner)));
        }
        let message = format!("locks are taken in a cycle, which can deadlock: {path}");
        self.report("lock/order-cycle", message, places, notes);
    }

    /// Reports a step's misuse of one lock.
    fn blame(&mut self, check: &'static str, lock: usize, what: &str, step: Step) {
        let Lock { facts, holder, .. } = &self.locks[lock];
        let mut places = self.places(step.calls, "here".into());
        let mut held = holder.iter().flat_map(|&thread| &self.threads[thread].held);
        if let Some(hold) = held.find(|hold| hold.lock == lock && hold.taken != step) {
            places.extend(self.places(hold.taken.calls, "it was taken here".into()));
        }
        let made = self.places(facts.made, "the lock was made here".into());
        places.extend(made.into_iter().take(1));
        let message = format!("lock {:?} {what}", facts.name);
        self.report(check, message, places, vec![self.when(step)]);
    }

    fn report(
        &mut self,
        check: &'static str,
        message: String,
        places: Vec<Place>,
        notes: Vec<String>,
    ) {
        let problems = &mut self.verdict.problems;
        let same =
            |known: &Problem| known.message == message && known.places[0].site == places[0].site;
        if problems.iter().any(same) {
            return;
        }
        if problems.len() == MAX_PROBLEMS {
            self.verdict.more_problems = true;
            return;
        }
        problems.push(Problem {
            check,
            message,
            places,
            notes,
        });
    }

    fn nesting_places(&self, Nesting { outer, inner }: Nesting) -> Vec<Place> {
        let mut places = self.places(inner.calls, format!("{} is taken here", self.name(inner)));
        let label = format!("under {}, taken here", self.name(outer));
        places.extend(self.places(outer.calls, label));
        places
    }

    fn places(&self, calls: u32, label: String) -> Vec<Place> {
        let labels = std::iter::once(label).chain(std::iter::repeat("  called from here".into()));
        let sites = self.calls[calls as usize].iter().cloned().zip(labels);
        sites.map(|(site, label)| Place { site, label }).collect()
    }

    fn name(&self, step: Step) -> String {
        let name = |lock: u32| format!("{:?}", self.locks[lock as usize].facts.name);
        step.lock.map_or("-".into(), name)
    }

    fn when(&self, step: Step) -> String {
        let (thread, time) = (
            &self.threads[step.thread as usize],
            Duration::from_nanos(step.time),
        );
        format!("in thread {:?}, first at {time:?}", thread.name)
    }

    fn line(&self, step: Step) -> String {
        format!(
            "{:15.9} {:?} {:?} {} {}",
            Duration::from_nanos(step.time).as_secs_f64(),
            self.threads[step.thread as usize].name,
            step.action,
            self.name(step),
            self.calls[step.calls as usize][0]
        )
    }

    fn conclude(mut self, ending: Option<Ending>) -> Verdict {
        let held = self.threads.iter().flat_map(|thread| &thread.held);
        for hold in Vec::from_iter(held.copied()) {
            if hold.outlived_work {
                let what = "is still held, though the work that took it has ended";
                self.blame("lock/still-held", hold.lock, what, hold.taken);
            } else {
                self.verdict.held_at_end.push(format!(
                    "{} by thread {:?}, taken at {}",
                    self.name(hold.taken),
                    self.threads[hold.taken.thread as usize].name,
                    self.calls[hold.taken.calls as usize][0]
                ));
            }
        }
        Verdict {
            ending,
            locks: self.locks.len(),
            threads: self.threads.len(),
            orders: self.orders.count(),
            ..self.verdict
        }
    }
}
