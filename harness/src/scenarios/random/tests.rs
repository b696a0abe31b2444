use control::Build;
use control::port::{Capabilities, Interface, Media, RingShape};
use fastrand::Rng;
use rstest::rstest;

use super::action::{Action, Sequence};
use super::draw::Dealer;
use super::file::Replay;
use super::shrink::{Verdict, shrink};
use super::verbs::VERBS;
use crate::live::tunables::Value;

const FIXTURE: &str = include_str!("../../../../tests/fixtures/version-1.replay");

fn limits(capabilities: Capabilities) -> Interface {
    let ring = RingShape {
        min_slots: 64,
        max_slots: 4096,
        multiple: 8,
        set: None,
        ..RingShape::default()
    };
    Interface {
        capabilities,
        media: Media::G1_FULL,
        max_mtu: 9000,
        rx_buffer_size: 2048,
        tx: ring,
        rx: ring,
        ..Interface::default()
    }
}

fn drawn(seed: u64, length: usize) -> Sequence {
    Dealer::new(seed, limits(Capabilities::all()), true).sequence(length)
}

fn lines(sequence: &Sequence) -> Vec<String> {
    sequence.actions.iter().map(Action::to_string).collect()
}

/// Any step that can be written, with values at the ends of their ranges too.
fn any_action(random: &mut Rng) -> Action {
    let verb = &VERBS[random.usize(..VERBS.len())];
    let values = Action::fields(verb).map(|field| {
        let (range, any) = (field.range(), random.u32(field.range()));
        [*range.start(), *range.end(), field.plain, any][random.usize(..4)]
    });
    let values = values.collect();
    Action { verb, values }
}

fn any_replay(seed: u64) -> Replay {
    let mut random = Rng::with_seed(seed);
    let mut actions = Vec::from_iter((0..30).map(|_| any_action(&mut random)));
    actions.push("mount".parse().unwrap());
    let settings = [
        ("hw.x.y".into(), Value::Number(random.i64(..))),
        (
            "debug.fail_point.mbuf".into(),
            Value::FailPoint("2*off->return".into()),
        ),
    ];
    Replay {
        driver: random.bool().then(|| "./my driver".into()),
        build: random
            .choice([None, Some(Build::Diag), Some(Build::Standard)])
            .unwrap(),
        target: random.bool().then(|| "model:82574".into()),
        settings: settings[..random.usize(..=2)].into(),
        sequence: Sequence {
            schedule: random.u64(..),
            actions,
        },
    }
}

#[test]
fn what_is_printed_reads_back_the_same() {
    for replay in (0..200).map(any_replay) {
        assert_eq!(Replay::parse(&replay.to_string()), Ok(replay));
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_at_one_of_its_lines() {
    for seed in 0..500 {
        let (mut random, mut bytes) = (Rng::with_seed(seed), FIXTURE.as_bytes().to_vec());
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = [random.u8(..), b'=', b' ', b'\n', b'9'][random.usize(..5)];
        }
        let text = userfile::decode(&bytes);
        match Replay::parse(&text) {
            Ok(replay) => assert_eq!(
                Replay::parse(&replay.to_string()).unwrap().sequence,
                replay.sequence
            ),
            Err((line, _)) => assert!((1..=text.lines().count()).contains(&line)),
        }
    }
}

#[test]
fn the_fixture_has_every_step_and_every_option() {
    for verb in VERBS {
        let has = |option: &str| {
            let is_own = |line: &&str| line.split(' ').next() == Some(verb.name);
            FIXTURE
                .lines()
                .filter(is_own)
                .any(|line| line.contains(option))
        };
        let mut options = verb.fields.iter().filter(|field| !field.name.is_empty());
        let is_whole =
            has("") && options.all(|it| it.name == "keep" || has(&format!(" {}=", it.name)));
        assert!(
            is_whole,
            "{}: a new step or option needs a new version, and its fixture",
            verb.name
        );
    }
}

#[rstest]
#[case::bom_and_crlf(format!("\u{feff}{}", FIXTURE.replace('\n', "\r\n")))]
#[case::upper_case(FIXTURE.to_uppercase())]
#[case::spaced(FIXTURE.replace(' ', " \t").replace('=', " = ").replace('\n', "  # why\n\n  "))]
#[case::units(FIXTURE.replace("400us", "400µs").replace("gap=1ms", "gap=1000us"))]
fn files_as_people_write_them_mean_the_same(#[case] text: String) {
    let (typed, plain) = (
        Replay::parse(&userfile::decode(text.as_bytes())).unwrap(),
        Replay::parse(FIXTURE).unwrap(),
    );
    assert_eq!(
        (typed.sequence, typed.settings, typed.build),
        (plain.sequence, plain.settings, plain.build)
    );
}

#[rstest]
#[case("sned 3", "no step \"sned\"; did you mean `send`?")]
#[case("xyzzy", "the steps are mount, unmount")]
#[case("mtu", "`mtu` lacks its value; add a whole number from 68 to 65535")]
#[case("mtu 9,000", "`mtu` cannot be \"9,000\"; use a whole number from 68")]
#[case("send 0", "from 1 to 4000")]
#[case("send 1 2", "does not take \"2\"; its options are size=, queue=")]
#[case("send 1 sise=9", "does not take \"sise=9\"")]
#[case("send 1 size=70 size=80", "`size` is given twice")]
#[case("sleep 5", "a time from 1us to 60s, with its unit")]
#[case("sleep 2h", "a time from 1us to 60s")]
#[case("cable off", "use one of out, in")]
#[case("build diag", "move it above the first step")]
fn a_wrong_step_is_named_with_its_fix(#[case] step: &str, #[case] told: &str) {
    let (line, why) =
        Replay::parse(&format!("nicbench replay 1\n\nmount\n{step}\nup")).unwrap_err();
    assert!(line == 4 && why.contains(told), "{line}: {why}");
}

#[rstest]
#[case("", 1, "one begins with `nicbench replay 1`")]
#[case("# hi\nmount", 2, "it is not a replay file")]
#[case("nicbench replay 0\nmount", 1, "it is not a replay file")]
#[case(
    "nicbench replay 2\nteleport",
    1,
    "it has version 2, and this nicbench reads up to version 1"
)]
#[case("nicbench replay 1\nup", 2, "no step mounts the driver")]
#[case("nicbench replay 1\nbuild fast", 2, "use standard, diag or both")]
#[case("nicbench replay 1\nschedule 1\nschedule 2", 3, "given twice")]
#[case("nicbench replay 1\ndriver", 2, "lacks its value")]
#[case("nicbench replay 1\nset a.b", 2, "NAME=VALUE")]
#[case(
    "nicbench replay 1\nset HW.pci.allow_nvm_writes=1",
    2,
    "--allow-nvm-writes"
)]
#[case(&format!("nicbench replay 1\n{}", "mount\n".repeat(10_001)), 10_002, "at most 10000 steps")]
fn a_wrong_head_is_named_with_its_fix(#[case] text: &str, #[case] at: usize, #[case] told: &str) {
    let (line, why) = Replay::parse(text).unwrap_err();
    assert!(line == at && why.contains(told), "{line}: {why}");
}

#[test]
fn every_step_is_drawn_but_only_for_a_driver_that_declares_what_it_needs() {
    let all = Vec::from_iter((0..60).flat_map(|seed| drawn(seed, 60).actions));
    for verb in VERBS.iter().filter(|verb| verb.weight > 0) {
        assert!(
            all.iter().any(|it| it.verb.name == verb.name),
            "{}",
            verb.name
        );
    }
    for seed in 0..60 {
        let bare = Dealer::new(seed, limits(Capabilities::LRO), true).sequence(60);
        for line in lines(&bare) {
            assert!(
                line.parse::<Action>().unwrap().verb.needs.is_empty(),
                "{line}"
            );
            assert!(
                !line.starts_with("enable") || line.starts_with("enable lro"),
                "{line}"
            );
        }
    }
}

/// A driver that loses frames of over 3000 bytes once it has been suspended with an MTU above 4000.
fn judge(sequence: &Sequence) -> Verdict {
    let (mut mtu, mut is_spoilt) = (1500, false);
    for (number, action) in (1..).zip(&sequence.actions) {
        match action.verb.name {
            "mtu" => mtu = action.values[0],
            "suspend" => is_spoilt |= mtu > 4000,
            "receive" if is_spoilt && action.values[1] > 3000 => return Verdict::Fails(number),
            _ => {}
        }
    }
    Verdict::Differs
}

fn failing() -> impl Iterator<Item = Sequence> {
    let all = (0..).map(|seed| drawn(seed, 100));
    all.filter(|it| matches!(judge(it), Verdict::Fails(_)))
        .take(10)
}

const SHRUNK: [&str; 3] = ["mtu", "suspend", "receive"];

#[test]
fn a_failure_shrinks_to_its_steps_and_their_plainest_values() {
    for sequence in failing() {
        let mut attempts = 0;
        let shrunk = shrink(sequence, true, |it| {
            attempts += 1;
            judge(it)
        });
        assert_eq!(
            Vec::from_iter(shrunk.actions.iter().map(|it| it.verb.name)),
            SHRUNK
        );
        let [[mtu], [count]] = [0, 2].map(|index| shrunk.actions[index].get());
        let [_, size, seed] = shrunk.actions[2].get();
        assert!(mtu <= 4100 && size <= 3100, "{shrunk:?}");
        assert_eq!((count, seed, shrunk.schedule), (1, 0, 1));
        assert!(attempts < 120, "{attempts}");
    }
}

#[test]
fn a_race_that_stops_showing_is_sought_under_other_schedules() {
    // Which schedules show it changes with every step that goes.
    let race =
        |it: &Sequence| match Rng::with_seed(it.schedule << 8 | it.actions.len() as u64).u8(..2) {
            0 => judge(it),
            _ => Verdict::Differs,
        };
    let length = |has_schedules| {
        let shrunk = failing().filter(|it| matches!(race(it), Verdict::Fails(_)));
        let lengths = shrunk.map(|it| shrink(it, has_schedules, race).actions.len());
        lengths.max().unwrap()
    };
    assert_eq!(length(true), SHRUNK.len());
    assert!(length(false) > SHRUNK.len());
}

#[test]
fn shrinking_that_is_cut_short_keeps_a_sequence_that_fails() {
    for (allowed, sequence) in (0..).step_by(3).zip(failing()) {
        let mut attempts = 0..allowed;
        let shrunk = shrink(sequence, true, |it| {
            attempts.next().map_or(Verdict::Enough, |_: u32| judge(it))
        });
        assert!(matches!(judge(&shrunk), Verdict::Fails(_)));
    }
}
