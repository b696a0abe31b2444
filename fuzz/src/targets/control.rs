//! Control messages in each direction, and the journal that a driver can write over.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use agent::lab::{Call, Launch, Reply, Role, VfioCall};
use control::agent::{Death, Order, Report};
use control::evidence::{LastWord, Origin, Violation};
use control::journal;
use control::stack::{Device, Request};
use harness::fuzz::receive;
use serde::Serialize;

use crate::input::{encode, file_of, steps, tagged};

const JOURNAL: u8 = 7;

pub fn seeds() -> Vec<Vec<u8>> {
    let start = Order::Start {
        stack: "stack-diag".into(),
        devices: vec![Device::Vfio("0000:01:00.0".into())],
    };
    let set = Request::Set("hw.em.eee".into(), Some(1));
    let violation = Violation::new("leak/malloc", "8 bytes").at("here", Origin::Calls(vec![7]));
    let death = Death {
        status: "signal 6".into(),
        last_words: vec![LastWord::Fatal(violation)],
        output: String::new(),
    };
    let launch = Launch {
        role: Role::Vfio("01:00.0".parse().expect("it is an address")),
        silence: Some(Duration::from_secs(30)),
    };
    let overwrites = encode(&[(0u32, vec![200u8]), (600, vec![9, 0, 1])]);
    vec![
        framed(0, &start),
        framed(0, &Order::Ask(set.clone())),
        framed(1, &Report::Died(death)),
        framed(2, &Call::Vfio(VfioCall::Stack(start))),
        framed(4, &launch),
        // The first of a tool's commands holds a request.
        framed(5, &(0u8, set)),
        tagged(JOURNAL, overwrites),
    ]
}

fn framed(tag: u8, message: &impl Serialize) -> Vec<u8> {
    tagged(tag, encode(&[message]))
}

pub fn run(input: &[u8]) -> bool {
    let Some((&tag, body)) = input.split_first() else {
        return false;
    };
    // The fuzzer would seldom keep a length in step with its message.
    let stream = match tag & 8 {
        0 => [&(body.len() as u32).to_le_bytes(), body].concat(),
        _ => body.into(),
    };
    match tag % 8 {
        0 => receive::<Order>(&stream).is_some(),
        1 => receive(&stream).map(harness::fuzz::tell).is_some(),
        2 => receive::<Call>(&stream).is_some(),
        3 => receive::<Reply>(&stream).is_some(),
        4 => receive::<Launch>(&stream).is_some(),
        5 | 6 => harness::fuzz::live_message(&stream),
        _ => read_journal(body),
    }
}

fn read_journal(overwrites: &[u8]) -> bool {
    let file = file_of(&[]);
    file.set_len(journal::SIZE as u64).expect("there is memory");
    let writer = journal::Writer::new(&file).expect("it has the size");
    writer.line(Duration::ZERO, 6, "em0: link is up");
    writer.event(Duration::ZERO, 1, "tail %d, status %x", [1; 4]);
    for (at, bytes) in steps::<(u32, Vec<u8>)>(overwrites) {
        let at = at as usize % journal::SIZE;
        let bytes = &bytes[..bytes.len().min(journal::SIZE - at)];
        file.write_all_at(bytes, at as u64)
            .expect("it has the size");
    }
    writer.line(Duration::ZERO, 6, "em0: link is down");
    journal::read_log_since(&file, 1).expect("any journal can be read");
    let (history, _) = journal::read(&file).expect("any journal can be read");
    let has_lines = !history.lines.is_empty();
    harness::fuzz::tell(Report::History(history));
    has_lines
}
