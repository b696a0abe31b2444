//! One step of a sequence: a verb, its values and a seed of its own, as one line of text.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use control::port::{Capabilities, Interface};
use userfile::quote;

use super::play::Reference;
use super::verbs::VERBS;
use crate::bench::Step;
use crate::scenarios::Trial;

/// The field that every step has.
pub const SEED: Field = Field::number("seed", 0, u32::MAX, 0, |random, _| random.u32(1..100_000));

/// What a step can do.
pub struct Verb {
    pub name: &'static str,
    /// One with no name comes first, and must be written.
    pub fields: &'static [Field],
    pub role: Role,
    /// What the driver must declare.
    pub needs: Capabilities,
    /// How often it is drawn, against the others.
    pub weight: u32,
    pub act: fn(&mut Trial<'_, '_>, &mut Reference, &Action) -> Step<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It acts on a mounted driver, and leaves frames and floods on their way.
    Control,
    /// The same, with or without a driver.
    World,
    /// It ends the floods, and judges a mounted driver.
    Judge,
}

/// Picks a value that suits a driver.
pub type Draw = fn(&mut fastrand::Rng, &Interface) -> u32;

pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    /// Its value if it is not written, and what it shrinks to.
    pub plain: u32,
    pub draw: Option<Draw>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Number {
        least: u32,
        most: u32,
    },
    /// In microseconds.
    Time {
        least: u32,
        most: u32,
    },
    /// The value is the word's index.
    Word(&'static [&'static str]),
}

impl Field {
    pub const fn number(name: &'static str, least: u32, most: u32, plain: u32, draw: Draw) -> Self {
        Self {
            name,
            kind: Kind::Number { least, most },
            plain,
            draw: Some(draw),
        }
    }

    pub const fn time(name: &'static str, least: u32, most: u32, plain: u32, draw: Draw) -> Self {
        Self {
            kind: Kind::Time { least, most },
            ..Self::number(name, least, most, plain, draw)
        }
    }

    /// Each word is as likely as the next.
    pub const fn word(name: &'static str, words: &'static [&'static str]) -> Self {
        Self {
            name,
            kind: Kind::Word(words),
            plain: 0,
            draw: None,
        }
    }

    pub const fn drawn_by(self, draw: Draw) -> Self {
        Self {
            draw: Some(draw),
            ..self
        }
    }

    pub fn range(&self) -> std::ops::RangeInclusive<u32> {
        match self.kind {
            Kind::Number { least, most } | Kind::Time { least, most } => least..=most,
            Kind::Word(words) => 0..=words.len() as u32 - 1,
        }
    }

    fn show(&self, value: u32) -> String {
        match self.kind {
            Kind::Number { .. } => value.to_string(),
            Kind::Time { .. } if value == 0 => "0us".into(),
            Kind::Time { .. } if value.is_multiple_of(1_000_000) => {
                format!("{}s", value / 1_000_000)
            }
            Kind::Time { .. } if value.is_multiple_of(1000) => format!("{}ms", value / 1000),
            Kind::Time { .. } => format!("{value}us"),
            Kind::Word(words) => words[value as usize].into(),
        }
    }

    /// As in "a whole number from 1 to 64".
    fn choices(&self) -> String {
        let [least, most] = [*self.range().start(), *self.range().end()].map(|it| self.show(it));
        match self.kind {
            Kind::Number { .. } => format!("a whole number from {least} to {most}"),
            Kind::Time { .. } => format!("a time from {least} to {most}, with its unit"),
            Kind::Word(words) => format!("one of {}", words.join(", ")),
        }
    }

    fn read(&self, text: &str) -> Option<u32> {
        let value = match self.kind {
            Kind::Number { .. } => text.parse().ok()?,
            Kind::Time { .. } => {
                let time = humantime::parse_duration(&text.replace(['µ', 'μ'], "u")).ok()?;
                time.as_micros().try_into().ok()?
            }
            Kind::Word(words) => words.iter().position(|word| *word == text)? as u32,
        };
        self.range().contains(&value).then_some(value)
    }
}

#[derive(Clone)]
pub struct Action {
    pub verb: &'static Verb,
    /// One for each of [`Action::fields`].
    pub values: Vec<u32>,
}

impl Action {
    /// The verb's, and last the seed.
    pub fn fields(verb: &'static Verb) -> impl Iterator<Item = &'static Field> {
        verb.fields.iter().chain([&SEED])
    }

    /// The values of the verb's first fields.
    pub fn get<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|index| self.values[index] as usize)
    }

    /// The value of a field that holds a time.
    pub fn time(&self, index: usize) -> Duration {
        Duration::from_micros(self.values[index].into())
    }

    /// All chance within a step comes from this, so no other step can change what it does.
    pub fn random(&self) -> fastrand::Rng {
        let verb = crc32fast::hash(self.verb.name.as_bytes());
        let seed = self.values[self.verb.fields.len()];
        fastrand::Rng::with_seed(u64::from(verb) << 32 | u64::from(seed))
    }
}

impl PartialEq for Action {
    fn eq(&self, other: &Self) -> bool {
        (self.verb.name, &self.values) == (other.verb.name, &other.values)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str(self.verb.name)?;
        for (field, &value) in Self::fields(self.verb).zip(&self.values) {
            if field.name.is_empty() {
                write!(to, " {}", field.show(value))?;
            } else if value != field.plain {
                write!(to, " {}={}", field.name, field.show(value))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, to)
    }
}

fn find_verb(name: &str) -> Result<&'static Verb, String> {
    if let Some(verb) = VERBS.iter().find(|verb| verb.name == name) {
        return Ok(verb);
    }
    let likeness = |verb: &&Verb| strsim::jaro(&control::journal::cut(name, 40), verb.name);
    let nearest = VERBS.iter().filter(|verb| likeness(verb) >= 0.8);
    let hint = match nearest.max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        Some(verb) => format!("did you mean `{}`?", verb.name),
        None => {
            let names = Vec::from_iter(VERBS.iter().map(|verb| verb.name));
            format!("the steps are {}", names.join(", "))
        }
    };
    Err(format!("there is no step {}; {hint}", quote(name)))
}

impl FromStr for Action {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let line = line.to_lowercase().replace('_', "-");
        let line = Vec::from_iter(line.split('=').map(str::trim)).join("=");
        let mut words = line.split_whitespace();
        let verb = find_verb(words.next().unwrap_or_default())?;
        let (name, fields) = (verb.name, Vec::from_iter(Self::fields(verb)));
        let mut given = vec![None; fields.len()];
        for word in words {
            let (key, text) = word.split_once('=').unwrap_or(("", word));
            let index = fields.iter().position(|field| field.name == key);
            let Some(index) = index.filter(|&index| !key.is_empty() || given[index].is_none())
            else {
                let named = fields.iter().filter(|field| !field.name.is_empty());
                let keys = Vec::from_iter(named.map(|field| format!("{}=", field.name)));
                return Err(format!(
                    "`{name}` does not take {}; its options are {}",
                    quote(word),
                    keys.join(", ")
                ));
            };
            let field = fields[index];
            let value = field.read(text).ok_or_else(|| {
                let what = if key.is_empty() { name } else { key };
                format!(
                    "`{what}` cannot be {}; use {}",
                    quote(text),
                    field.choices()
                )
            })?;
            if given[index].replace(value).is_some() {
                return Err(format!("`{key}` is given twice; remove one"));
            }
        }
        let value = |(field, given): (&&Field, Option<u32>)| match given {
            None if field.name.is_empty() => {
                Err(format!("`{name}` lacks its value; add {}", field.choices()))
            }
            _ => Ok(given.unwrap_or(field.plain)),
        };
        let values = fields.iter().zip(given).map(value);
        Ok(Self {
            verb,
            values: values.collect::<Result<_, _>>()?,
        })
    }
}

/// Steps, and on a model the seed of the scheduler and of the chip's delays.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    pub schedule: u64,
    pub actions: Vec<Action>,
}
