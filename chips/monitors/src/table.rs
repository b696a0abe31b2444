//! The registers that a monitor knows by name, and the bits that each has.

use std::fmt;

use crate::Direction;

/// No register that a monitor knows lies at or beyond this offset.
pub const END: u32 = 0x1_6000;

/// What a register is to the rules that all chips share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    ReadOnly,
    /// A late interrupt may write it at any time.
    Interrupt,
    Ring(Direction, Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    BaseLow = 0,
    BaseHigh = 4,
    Length = 8,
    Head = 0x10,
    Tail = 0x18,
}

/// A register, or an array of them.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub name: &'static str,
    /// The offset of its first element, by which the rules know it.
    pub first: u32,
    element: Option<fn(usize) -> u32>,
    count: usize,
    pub role: Role,
    /// The bits that must not be set, and those of which that is less sure.
    pub reserved: u32,
    pub doubtful: u32,
}

pub const fn one(name: &'static str, offset: u32) -> Row {
    Row {
        name,
        first: offset,
        element: None,
        count: 1,
        role: Role::Plain,
        reserved: 0,
        doubtful: 0,
    }
}

pub fn many(name: &'static str, element: fn(usize) -> u32, count: usize) -> Row {
    Row {
        element: Some(element),
        count,
        ..one(name, element(0))
    }
}

impl Row {
    /// All other bits are reserved.
    pub const fn bits(mut self, defined: u32) -> Self {
        self.reserved = !defined;
        self
    }

    /// Setting these is only a warning.
    pub const fn doubts(mut self, bits: u32) -> Self {
        (self.reserved, self.doubtful) = (self.reserved & !bits, bits);
        self
    }

    pub const fn role(mut self, role: Role) -> Self {
        self.role = role;
        self
    }

    fn offset(&self, index: usize) -> u32 {
        self.element.map_or(self.first, |element| element(index))
    }
}

/// The five registers of each ring, from the functions that give their offsets.
pub fn ring_rows(direction: Direction, offsets: [fn(usize) -> u32; 5], count: usize) -> [Row; 5] {
    use Part::{BaseHigh, BaseLow, Head, Length, Tail};
    let names = match direction {
        Direction::Rx => ["RDBAL", "RDBAH", "RDLEN", "RDH", "RDT"],
        Direction::Tx => ["TDBAL", "TDBAH", "TDLEN", "TDH", "TDT"],
    };
    let parts = [BaseLow, BaseHigh, Length, Head, Tail];
    std::array::from_fn(|at| {
        many(names[at], offsets[at], count).role(Role::Ring(direction, parts[at]))
    })
}

/// One element of a row. It shows as `RCTL` or `RDT[1]`.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub row: &'static Row,
    pub index: usize,
    /// Its own, also when it was reached through an alias.
    pub offset: u32,
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row.count {
            1 => f.write_str(self.row.name),
            _ => write!(f, "{}[{}]", self.row.name, self.index),
        }
    }
}

pub struct Table {
    rows: Vec<Row>,
    /// For each word of the BAR, its row and element.
    words: Vec<Option<(u8, u8)>>,
}

impl Table {
    pub fn new(rows: Vec<Row>) -> Self {
        let mut words = vec![None; END as usize / 4];
        for (number, row) in (0..).zip(&rows) {
            for index in 0..row.count {
                let taken = words[row.offset(index) as usize / 4].replace((number, index as u8));
                assert!(taken.is_none(), "{} overlaps another register", row.name);
            }
        }
        Self { rows, words }
    }

    /// Makes the first `count` elements of an array reachable at other offsets too.
    pub fn alias(mut self, alias: fn(usize) -> u32, home: fn(usize) -> u32, count: usize) -> Self {
        for index in 0..count {
            self.words[alias(index) as usize / 4] = self.words[home(index) as usize / 4];
        }
        self
    }

    pub fn find(&'static self, offset: u32) -> Option<Register> {
        let (row, index) = (*self.words.get(offset as usize / 4)?)?;
        let (row, index) = (&self.rows[usize::from(row)], usize::from(index));
        Some(Register {
            row,
            index,
            offset: row.offset(index),
        })
    }

    /// A register that a rule names.
    pub fn get(&'static self, offset: u32) -> Register {
        self.find(offset).expect("rules name only known registers")
    }
}

/// As in "bit 3" or "bits 31, 15:12".
pub fn name_bits(mut bits: u32) -> String {
    let noun = if bits.count_ones() == 1 {
        "bit"
    } else {
        "bits"
    };
    let mut runs = Vec::new();
    while let Some(high) = bits.checked_ilog2() {
        let low = high + 1 - (bits << (31 - high)).leading_ones();
        runs.push(match high == low {
            true => high.to_string(),
            false => format!("{high}:{low}"),
        });
        bits &= (1 << low) - 1;
    }
    format!("{noun} {}", runs.join(", "))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(1, "bit 0")]
    #[case(0x8000_f000, "bits 31, 15:12")]
    #[case(u32::MAX, "bits 31:0")]
    fn bits_are_named_in_runs(#[case] bits: u32, #[case] name: &str) {
        assert_eq!(super::name_bits(bits), name);
    }
}
