//! Reports and baselines: read, compared, merged, and shown in each form.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::input::{encode, steps, tagged, with_file};

const REPORT: &[u8] = include_bytes!("../../../tests/run/report-format-1.json");
const BASELINE: &[u8] = include_bytes!("../../../tests/run/baseline-format-1.json");

/// The fixture, with each key that it lacks.
static FULL: LazyLock<Value> = LazyLock::new(|| {
    let mut report: Value = serde_json::from_slice(REPORT).expect("the fixture is JSON");
    let result = &mut report["results"][0];
    let mut finding = result["findings"][0].clone();
    finding["replay"] = json!({"file": "logs/a.replay", "options": "", "steps": ["mount"]});
    finding["reason"] = "why".into();
    for key in ["warnings", "allowed", "known"] {
        result[key] = json!([finding]);
    }
    let site = finding["site"].as_str().expect("the finding has a site");
    result["excerpts"] = json!({site: {"first_line": 1, "lines": ["a", "b"], "function": "f"}});
    result["skipped_cases"] = json!([{"case": "a", "reason": "not run"}]);
    result["ended_early"] = false.into();
    result["setup"] = json!({"virtual": true, "unchecked": ["DMA"], "machine": "a"});
    result["locks"] =
        json!({"a": {"holds": 2, "held": 9, "longest": 5, "site": site, "waits": 1, "waited": 3}});
    let cycle = |n| json!({"cycle": n, "mounted": {"LRO": 64}, "unmounted": {"LRO": 8}});
    result["memory"]["by_cycle"] = json!([cycle(1), cycle(2)]);
    for key in ["also_skipped", "ended_in", "monitor"] {
        result[key] = Value::Null;
    }
    report["targets"] = json!(["model:82574"]);
    report
});

/// Most changes to JSON's bytes only spoil its syntax, so these change its values.
#[derive(Serialize, Deserialize)]
enum Edit {
    Number(i64),
    Extreme(u8),
    Text(String),
    /// A text so many times.
    LongText(char, u16),
    Word(u8),
    Flag(bool),
    Null,
    Empty,
    /// Of a list: its first item once more.
    Grow,
    CopyOf(u16),
    /// The whole report becomes the Kth of N partitions.
    Partition(u8, u8),
    /// What has been made so far becomes the older of two reports.
    Keep,
}

const WORDS: [&str; 14] = [
    "pass",
    "fail",
    "skip",
    "error",
    "diag",
    "random",
    "none",
    "qemu:e1000",
    "lab:a",
    "regression/skip",
    "regression/memory",
    "traffic/lost",
    "crash/segfault",
    "logs/a.log",
];

pub fn seeds() -> Vec<Vec<u8>> {
    let edits = [
        (0, Edit::Keep),
        (1, Edit::Number(1)),
        (0, Edit::Partition(1, 2)),
    ];
    vec![
        REPORT.into(),
        BASELINE.into(),
        tagged(0, encode::<(u16, _)>(&edits)),
        tagged(1, encode::<(u16, _)>(&edits)),
    ]
}

pub fn run(input: &[u8]) -> bool {
    let (mut old, mut new) = (FULL.clone(), FULL.clone());
    let (merges, edits) = match input {
        [tag @ (0 | 1), edits @ ..] => (*tag == 1, edits),
        _ => return compare(input, REPORT) | compare(BASELINE, input),
    };
    for (place, edit) in steps(edits).take(64) {
        match edit {
            Edit::Keep => old = new.clone(),
            edit => apply(&mut new, place, edit),
        }
    }
    let [old, new] = [old, new].map(|json| json.to_string());
    if merges {
        merge([&old, &new]);
    }
    compare(old.as_bytes(), new.as_bytes())
}

fn compare(old: &[u8], new: &[u8]) -> bool {
    with_file(old, |old| {
        with_file(new, |new| harness::fuzz::report(old, new))
    })
}

fn merge(reports: [&str; 2]) {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let paths = ["old", "new"].map(|name| folder.path().join(name));
    for (path, report) in paths.iter().zip(reports) {
        fs::write(path, report).expect("the folder can be written");
    }
    for count in 1..=2 {
        let last: &[PathBuf] = &paths[2 - count..];
        harness::fuzz::merge(last, &folder.path().join("out"));
    }
}

fn apply(report: &mut Value, place: u16, edit: Edit) {
    let mut pointers = Vec::new();
    list(report, String::new(), &mut pointers);
    let pointer = |number: u16| &pointers[usize::from(number) % pointers.len()];
    let value = |number| report.pointer(pointer(number)).expect("it was listed");
    let extremes = [
        json!(u64::MAX),
        json!(i64::MAX),
        json!(i64::MIN),
        json!(u32::MAX),
        json!(f64::MAX),
        json!(1e19),
        json!(-0.5),
    ];
    let new = match (edit, value(place)) {
        (Edit::Number(number), _) => number.into(),
        (Edit::Extreme(which), _) => extremes[usize::from(which) % extremes.len()].clone(),
        (Edit::Text(text), _) => text.into(),
        (Edit::LongText(letter, times), _) => {
            letter.to_string().repeat(usize::from(times) + 99).into()
        }
        (Edit::Word(which), _) => WORDS[usize::from(which) % WORDS.len()].into(),
        (Edit::Flag(flag), _) => flag.into(),
        (Edit::Null, _) => Value::Null,
        (Edit::Empty, Value::Array(_)) => json!([]),
        (Edit::Empty, _) => json!({}),
        (Edit::Grow, Value::Array(items)) if pointers.len() < 2000 => {
            items.iter().chain(items.first()).cloned().collect()
        }
        (Edit::CopyOf(other), _) if pointers.len() < 2000 => value(other).clone(),
        (Edit::Partition(index, count), _) => {
            let results = report["results"].as_array().map_or(0, Vec::len);
            report["partition"] = json!({
                "index": index, "count": count, "plan": "", "targets": ["model:82574"],
                "positions": Vec::from_iter(0..results), "unread": ["hw.a"],
            });
            return;
        }
        _ => return,
    };
    *report.pointer_mut(pointer(place)).expect("it was listed") = new;
}

/// The JSON pointer of all that a value holds.
fn list(value: &Value, pointer: String, all: &mut Vec<String>) {
    let mut visit = |key: &str, inner| {
        let pointer = format!("{pointer}/{}", key.replace('/', "~1"));
        all.push(pointer.clone());
        list(inner, pointer, all);
    };
    match value {
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(at, it)| visit(&format!("{at}"), it)),
        Value::Object(fields) => fields.iter().for_each(|(key, it)| visit(key, it)),
        _ => {}
    }
}
