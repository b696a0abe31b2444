//! Makes sequences from a seed, and from what the driver declares.

use std::collections::BTreeMap;

use control::port::{Capabilities, Interface};
use fastrand::Rng;

use super::action::{Action, Role, Sequence, Verb};
use super::verbs::{SWITCHES, VERBS};

/// A step after which little can be judged, the step that mends that, and the chance in 100 that
/// it comes next. Those that are due come in this order.
const MENDS: [(&str, &str, u8); 7] = [
    ("unmount", "mount", 70),
    ("suspend", "resume", 60),
    ("mount", "up", 60),
    ("down", "up", 50),
    ("cable out", "cable in", 40),
    ("enable loopback", "disable loopback", 25),
    ("enable keep-fcs", "disable keep-fcs", 25),
];

/// After the first so many of those, no frame passes.
const CLOSING: usize = 5;

/// A step that judges, and the words of those whose effects it shows. It follows them sooner or later.
#[rustfmt::skip]
const PROOFS: [(&str, &[&str]); 11] = [
    ("send", &["mtu", "loopback", "post-out", "flood-out", "hang-transmitter"]),
    ("receive", &["mtu", "keep-fcs", "post-in", "flood-in", "run-dry"]),
    ("send-ip", &["tx-checksum", "tx-checksum-ipv6", "vlan-insert", "vlan-strip", "down"]),
    ("tso", &["tso4", "tso6"]),
    ("receive-ip", &["rx-checksum", "rx-checksum-ipv6", "vlan-strip", "lro"]),
    ("check-filters", &["address", "promiscuous", "all-multicast", "unicast", "multicast", "vlans", "vlan-filter", "resume"]),
    ("check-flows", &["rss"]),
    ("check-link", &["media", "flow-control", "cable", "resume"]),
    ("check-counters", &["damaged", "resume"]),
    ("check-moderation", &["moderation"]),
    ("check-pause", &["flow-control"]),
];

/// The chance in 100 that one of the proofs that are due comes next.
const PROOF_CHANCE: u8 = 25;

/// What a mount starts with. The switches are added.
#[rustfmt::skip]
const AT_FIRST: [&str; 10] = [
    "interrupts served", "mtu 1500", "address factory", "media auto", "flow-control both",
    "promiscuous off", "all-multicast off", "unicast 0", "multicast 0", "vlans 0",
];

/// Among every four sequences, each kind of step has each of these shares once. With fewer kinds, a
/// sequence tries those in more orders, and yet no kind is left out for long.
const TASTES: [usize; 4] = [0, 1, 1, 3];

/// In microseconds.
const LONGEST_REAL_SLEEP: u32 = 50_000;

pub struct Dealer {
    random: Rng,
    limits: Interface,
    is_virtual: bool,
    /// The steps that the next sequences are to be drawn from.
    decks: Vec<Vec<&'static Verb>>,
}

impl Dealer {
    pub fn new(seed: u64, limits: Interface, is_virtual: bool) -> Self {
        Self {
            random: Rng::with_seed(seed),
            limits,
            is_virtual,
            decks: Vec::new(),
        }
    }

    fn next_deck(&mut self) -> Vec<&'static Verb> {
        if self.decks.is_empty() {
            self.decks = vec![Vec::new(); TASTES.len()];
            let declared = self.limits.capabilities;
            for verb in VERBS.iter().filter(|it| declared.contains(it.needs)) {
                let mut tastes = TASTES;
                self.random.shuffle(&mut tastes);
                for (deck, taste) in self.decks.iter_mut().zip(tastes) {
                    deck.extend(std::iter::repeat_n(verb, verb.weight as usize * taste));
                }
            }
        }
        self.decks.pop().expect("there are several")
    }

    /// `length` steps, and then those that try all that they may have spoilt.
    pub fn sequence(&mut self, length: usize) -> Sequence {
        let (schedule, deck) = (self.random.u64(1..1_000_000), self.next_deck());
        let mut drawing = Drawing {
            random: &mut self.random,
            limits: &self.limits,
            actions: Vec::new(),
            mends: Default::default(),
            proofs: Default::default(),
            in_force: BTreeMap::new(),
            is_flooding: false,
        };
        drawing.add_line("mount");
        while drawing.actions.len() < length && !deck.is_empty() {
            if !drawing.prove(false) && !drawing.mend(false) {
                let verb = deck[drawing.random.usize(..deck.len())];
                // A flood meets an operation only once there is a link to carry it.
                if drawing.is_flooding && verb.role == Role::Control && drawing.random.bool() {
                    drawing.add_line("await-link");
                }
                drawing.add(verb, None);
            }
        }
        while drawing.mend(true) {}
        // After this reading the counts of the last steps are known exactly.
        drawing.add_line("check-counters");
        drawing.proofs.fill(true);
        while drawing.prove(true) {}

        let mut actions = drawing.actions;
        for action in &mut actions {
            if action.verb.name == "sleep" && !self.is_virtual {
                action.values[0] = action.values[0].min(LONGEST_REAL_SLEEP);
            }
        }
        Sequence { schedule, actions }
    }
}

/// A sequence so far, and a rough idea of the state that it leads to.
struct Drawing<'a> {
    random: &'a mut Rng,
    limits: &'a Interface,
    actions: Vec<Action>,
    /// Which of [`MENDS`] and of [`PROOFS`] are due.
    mends: [bool; MENDS.len()],
    proofs: [bool; PROOFS.len()],
    /// For each setting, the step that would change nothing.
    in_force: BTreeMap<String, String>,
    is_flooding: bool,
}

/// What a step sets, and the step's first two words.
fn setting_of(line: &str) -> (String, String) {
    let words = Vec::from_iter(line.split(' ').take(2));
    let is_a_switch = matches!(words[0], "enable" | "disable");
    (words[usize::from(is_a_switch)].into(), words.join(" "))
}

fn parse(line: &str) -> Action {
    line.parse().expect("a test draws sequences")
}

impl Drawing<'_> {
    /// Perhaps adds a step that is due. Returns whether it did.
    fn mend(&mut self, surely: bool) -> bool {
        for (index, (_, mend, chance)) in MENDS.into_iter().enumerate() {
            if self.mends[index] && (surely || self.random.u8(..100) < chance) {
                self.add_line(mend);
                return true;
            } else if self.mends[index] && self.is_away() {
                break;
            }
        }
        false
    }

    /// The same for a proof, unless frames are known not to pass.
    fn prove(&mut self, surely: bool) -> bool {
        let due = Vec::from_iter((0..PROOFS.len()).filter(|&index| self.proofs[index]));
        let is_closed = self.mends[..CLOSING].contains(&true);
        let index = match surely {
            true => due.first().copied(),
            false if is_closed || self.random.u8(..100) >= PROOF_CHANCE => None,
            false => self.random.choice(due),
        };
        let Some(index) = index else {
            return false;
        };
        self.proofs[index] = false;
        self.add_line(PROOFS[index].0);
        true
    }

    /// Whether the driver is unmounted or suspended, and so takes no orders.
    fn is_away(&self) -> bool {
        self.mends[0] || self.mends[1]
    }

    /// Adds a verb with the word that is written after it, if any, unless the driver lacks its needs.
    fn add_line(&mut self, line: &str) {
        let verb = VERBS
            .iter()
            .find(|verb| line.split(' ').next() == Some(verb.name));
        let verb = verb.expect("a test draws sequences");
        if self.limits.capabilities.contains(verb.needs) {
            self.add(verb, line.contains(' ').then(|| parse(line).values[0]));
        }
    }

    fn draw(&mut self, verb: &'static Verb) -> Action {
        let values = Action::fields(verb).map(|field| {
            let range = field.range();
            match field.draw {
                Some(draw) => draw(self.random, self.limits).clamp(*range.start(), *range.end()),
                None => self.random.u32(range),
            }
        });
        let values = values.collect();
        Action { verb, values }
    }

    fn add(&mut self, verb: &'static Verb, first: Option<u32>) {
        let mut action = self.draw(verb);
        // A step that changes nothing is worth a try only now and then.
        for _ in 0..3 {
            let (setting, value) = setting_of(&action.to_string());
            if self.in_force.get(&setting) == Some(&value) {
                action = self.draw(verb);
            }
        }
        action.values[0] = first.unwrap_or(action.values[0]);
        let line = action.to_string();
        if !self.is_away() || verb.role == Role::World || matches!(verb.name, "resume" | "unmount")
        {
            self.note(verb, &line);
        }
        self.actions.push(action);
    }

    fn note(&mut self, verb: &Verb, line: &str) {
        let (setting, value) = setting_of(line);
        let is = |words: &str| words == verb.name || words == value;
        for (due, (cause, mend, _)) in self.mends.iter_mut().zip(MENDS) {
            let is_reset = is("mount") && cause != "cable out";
            *due = is(cause) || *due && !is(mend) && !is_reset;
        }
        for (due, (_, causes)) in self.proofs.iter_mut().zip(PROOFS) {
            *due |= causes.contains(&&setting[..]);
        }
        self.is_flooding =
            line.starts_with("flood-") || self.is_flooding && verb.role != Role::Judge;

        if is("mount") {
            let switches = (0..).zip(SWITCHES).map(|(index, switch)| {
                let is_off = Capabilities::OFF_AT_FIRST.contains(switch);
                let mut action = parse(if is_off { "disable lro" } else { "enable lro" });
                action.values[0] = index;
                action.to_string()
            });
            let lines = switches.chain(AT_FIRST.map(String::from));
            self.in_force.extend(lines.map(|line| setting_of(&line)));
        } else if verb.role != Role::Judge {
            self.in_force.insert(setting, value);
        }
    }
}
