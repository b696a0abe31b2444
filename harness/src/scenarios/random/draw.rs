//! Makes a sequence from a seed, and from what the driver declares.

use control::port::Interface;
use fastrand::Rng;

use super::action::{Action, Role, Sequence, Verb};
use super::verbs::VERBS;

/// A step after which little can be judged, the step that mends that, and the chance in 100 that
/// it comes next. Those that are due come in this order.
const MENDS: [(&str, &str, u8); 7] = [
    ("unmount", "mount", 70),
    ("suspend", "resume", 55),
    ("mount", "up", 60),
    ("down", "up", 40),
    ("cable out", "cable in", 35),
    ("enable loopback", "disable loopback", 30),
    ("enable keep-fcs", "disable keep-fcs", 25),
];

/// Every sequence ends by trying all that its steps may have spoilt.
const FINALE: [&str; 9] = [
    "send",
    "receive",
    "send-ip",
    "tso",
    "receive-ip",
    "check-filters",
    "check-flows",
    "check-link",
    "check-counters",
];

/// In microseconds.
const LONGEST_REAL_SLEEP: u32 = 50_000;

struct Drawing<'a> {
    random: &'a mut Rng,
    limits: &'a Interface,
    actions: Vec<Action>,
    /// For each of [`MENDS`], whether it is due.
    due: [bool; MENDS.len()],
    is_flooding: bool,
}

/// About `length` steps, and the finale.
pub fn sequence(random: &mut Rng, limits: &Interface, length: usize, is_virtual: bool) -> Sequence {
    let schedule = random.u64(1..1_000_000);
    // Each sequence has a taste of its own: with fewer kinds of step, it tries those in more orders.
    let verbs = VERBS
        .iter()
        .filter(|it| limits.capabilities.contains(it.needs));
    let mut urn = Vec::new();
    for verb in verbs.clone() {
        let taste = match verb.role {
            Role::Judge => [0, 1, 1, 1, 2],
            _ => [0, 0, 1, 2, 4],
        };
        let count = verb.weight * taste[random.usize(..taste.len())];
        urn.extend(std::iter::repeat_n(verb, count as usize));
    }
    let mut drawing = Drawing {
        random,
        limits,
        actions: Vec::new(),
        due: Default::default(),
        is_flooding: false,
    };
    drawing.add_line("mount");
    while drawing.actions.len() < length && !urn.is_empty() {
        if !drawing.mend(false) {
            let verb = urn[drawing.random.usize(..urn.len())];
            // A flood meets an operation only once there is a link to carry it.
            if drawing.is_flooding && verb.role == Role::Control && drawing.random.bool() {
                drawing.add_line("await-link");
            }
            drawing.add(verb, None);
        }
    }
    while drawing.mend(true) {}
    for verb in verbs.filter(|verb| FINALE.contains(&verb.name)) {
        drawing.add(verb, None);
    }
    let mut actions = drawing.actions;
    for action in actions
        .iter_mut()
        .filter(|it| it.verb.name == "sleep" && !is_virtual)
    {
        action.values[0] = action.values[0].min(LONGEST_REAL_SLEEP);
    }
    Sequence { schedule, actions }
}

impl Drawing<'_> {
    /// Perhaps adds a step that is due. Returns whether it did.
    fn mend(&mut self, surely: bool) -> bool {
        for (index, (_, mend, chance)) in MENDS.into_iter().enumerate() {
            if self.due[index] && (surely || self.random.u8(..100) < chance) {
                self.add_line(mend);
                return true;
            } else if self.due[index] && self.is_away() {
                break;
            }
        }
        false
    }

    /// Whether the driver is unmounted or suspended, and so takes no orders.
    fn is_away(&self) -> bool {
        self.due[0] || self.due[1]
    }

    /// Adds a verb with the word that is written after it, if any.
    fn add_line(&mut self, line: &str) {
        let action: Action = line.parse().expect("a test draws sequences");
        self.add(action.verb, line.contains(' ').then_some(action.values[0]));
    }

    fn add(&mut self, verb: &'static Verb, first: Option<u32>) {
        let values = Action::fields(verb).map(|field| {
            let range = field.range();
            match field.draw {
                Some(draw) => draw(self.random, self.limits).clamp(*range.start(), *range.end()),
                None => self.random.u32(range),
            }
        });
        let mut values = Vec::from_iter(values);
        values[0] = first.unwrap_or(values[0]);
        let action = Action { verb, values };

        let line = format!("{action} ");
        let is = |words: &str| line.starts_with(&format!("{words} "));
        let is_heard = !self.is_away() || verb.role == Role::World || is("resume") || is("unmount");
        for (due, (cause, mend, _)) in self.due.iter_mut().zip(MENDS).filter(|_| is_heard) {
            let is_reset = is("mount") && cause != "cable out";
            *due = is(cause) || *due && !is(mend) && !is_reset;
        }
        self.is_flooding =
            line.starts_with("flood-") || self.is_flooding && verb.role != Role::Judge;
        self.actions.push(action);
    }
}
