//! One fault often breaks several rules. The cause is the finding, and what follows is its notes.

use control::evidence::Violation;

use crate::explain::matches;

type Checks = &'static [&'static str];

/// How many of a cause's effects are spelt out.
const MAX_EFFECTS: usize = 8;

/// A DMA that the IOMMU refused, or would.
const REFUSED_DMA: Checks = &[
    "dma/freed-while-owned",
    "dma/iommu-fault",
    "dma/ring-overrun",
    "dma/truncated-address",
];

/// What anything wrong in the data path sets off.
const WRONG_FRAMES: Checks = &[
    "traffic/*",
    "offload/*",
    "filter/*",
    "stats/*",
    "lro/changed",
    "lro/order",
    "lro/*-merged",
];

const STUCK_QUEUE: Checks = &["ring/tx-watchdog"];

/// What a chip that was told the wrong thing sets off, besides those.
const SICK_CHIP: Checks = &["driver/*-failed", "link/*", "fault/*", "chip/poll-limit"];

const BAD_DESCRIPTORS: Checks = &[
    "ring/context",
    "ring/descriptor",
    "ring/geometry",
    "ring/report-gap",
    "ring/short-frame",
    "ring/tail-*",
];

const BAD_MEMORY: Checks = &[
    "lifetime/*",
    "memory/invalid-free",
    "memory/overflow",
    "memory/use-after-free",
];

const SPOILT_BUFFERS: Checks = &[
    "dma/buffer-overrun",
    "dma/cpu-access",
    "dma/missing-barrier",
    "dma/missing-sync",
    "lro/corrupt",
];

/// Causes, and what they lead to. No check leads back to itself.
const LEADS_TO: &[(Checks, &[Checks])] = &[
    (&["driver/bad-config"], &[&["driver/attach-failed"]]),
    (&["hang/deadline", "lock/deadlock"], &[WRONG_FRAMES]),
    (STUCK_QUEUE, &[WRONG_FRAMES]),
    (SPOILT_BUFFERS, &[WRONG_FRAMES]),
    (&["lro/changed"], &[&["traffic/corrupt"]]),
    (
        REFUSED_DMA,
        &[WRONG_FRAMES, STUCK_QUEUE, &["dma/missing-sync"]],
    ),
    (BAD_DESCRIPTORS, &[WRONG_FRAMES, STUCK_QUEUE, REFUSED_DMA]),
    (
        &["chip/init-order"],
        &[WRONG_FRAMES, STUCK_QUEUE, REFUSED_DMA],
    ),
    (&["chip/semaphore-*"], &[SICK_CHIP]),
    (
        &["lock/order-cycle"],
        &[&["lock/deadlock", "hang/deadline"]],
    ),
    (BAD_MEMORY, &[&["crash/*"]]),
    (
        &["leak/*"],
        &[&[
            "memory/growth",
            "memory/lro",
            "memory/rings",
            "memory/rx-buffers",
        ]],
    ),
];

/// Whether breaking one check's rule is known to break another's.
pub fn explains(cause: &str, effect: &str) -> bool {
    let is_among = |check, checks: &Checks| checks.iter().any(|glob| matches(glob, check));
    LEADS_TO.iter().any(|(causes, effects)| {
        is_among(cause, causes) && effects.iter().any(|it| is_among(effect, it))
    })
}

/// Whether an interface that breaks one check's rule with no fault injected must fail another's proof
/// that it works after a fault.
pub fn spoils_proof(cause: &str, effect: &str) -> bool {
    const PROOFS: Checks = &[
        "fault/no-recovery",
        "fault/retry",
        "fault/setting-lost",
        "fault/unreported",
    ];
    let is_symptom = ["traffic", "link"].iter().any(|it| matches(it, cause));
    PROOFS.contains(&effect) && (is_symptom || explains(cause, "traffic/lost"))
}

/// For each of some things, the one that it comes of in the end, which may be itself.
pub fn roots<T>(all: &[T], explains: impl Fn(&T, &T) -> bool) -> Vec<usize> {
    let cause_of = |&effect: &usize| all.iter().position(|it| explains(it, &all[effect]));
    let root = |start| {
        std::iter::successors(Some(start), cause_of)
            .take(all.len())
            .last()
    };
    (0..all.len()).filter_map(root).collect()
}

/// Of violations that were seen together, those that no other explains, each with notes on what
/// it led to. Their order does not decide, since a guest's DMA faults are learnt of late.
pub fn fold(violations: Vec<Violation>) -> Vec<(Violation, Vec<String>)> {
    // A flood can bring thousands of violations, but only a few checks.
    let mut firsts: Vec<usize> = Vec::new();
    let kind_of = |(index, violation): (usize, &Violation)| {
        let is_alike = |&first: &usize| violations[first].check == violation.check;
        firsts.iter().position(is_alike).unwrap_or_else(|| {
            firsts.push(index);
            firsts.len() - 1
        })
    };
    let kinds = Vec::from_iter(violations.iter().enumerate().map(kind_of));
    let roots = roots(&firsts, |&cause, &effect| {
        explains(&violations[cause].check, &violations[effect].check)
    });
    let mut effects = vec![Vec::new(); violations.len()];
    for (violation, &kind) in violations.iter().zip(&kinds) {
        if roots[kind] != kind {
            effects[firsts[roots[kind]]].push(violation.message.clone());
        }
    }
    let all = violations.into_iter().zip(effects).zip(kinds);
    all.filter(|&(_, kind)| roots[kind] == kind)
        .map(|((cause, effects), _)| (cause, notes_on(effects)))
        .collect()
}

fn notes_on(mut effects: Vec<String>) -> Vec<String> {
    effects.dedup();
    let more = effects.len().saturating_sub(MAX_EFFECTS);
    effects.truncate(MAX_EFFECTS);
    effects.extend((more > 0).then(|| format!("{more} more")));
    Vec::from_iter(effects.iter().map(|it| format!("as a result: {it}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_check_leads_back_to_itself() {
        let checks = Vec::from_iter(crate::explain::CHECKS.keys());
        for root in roots(&checks, |cause, effect| explains(cause, effect)) {
            assert!(
                !checks.iter().any(|it| explains(it, checks[root])),
                "{}",
                checks[root]
            );
        }
    }

    #[test]
    fn a_flood_of_effects_is_counted() {
        let effects = (0..50_000).map(|frame| Violation::new("traffic/lost", frame.to_string()));
        let cause = Violation::new("dma/missing-sync", "no sync");
        let [(_, notes)] = &fold(effects.chain([cause]).collect())[..] else {
            panic!("there is one cause");
        };
        assert_eq!(notes[7..], ["as a result: 7", "as a result: 49992 more"]);
    }

    #[test]
    fn a_cause_that_is_learnt_of_late_takes_all_its_effects_and_no_more() {
        let checks = [
            "ring/tx-watchdog",
            "memory/overflow",
            "dma/iommu-fault",
            "traffic/lost",
        ];
        let folded = fold(checks.map(|check| Violation::new(check, check)).into());
        let [(unrelated, none), (cause, notes)] = &folded[..] else {
            panic!("{folded:?}");
        };
        assert_eq!((&unrelated.check[..], none.len()), ("memory/overflow", 0));
        assert_eq!(cause.check, "dma/iommu-fault");
        assert_eq!(
            notes[..],
            ["as a result: ring/tx-watchdog", "as a result: traffic/lost"]
        );
    }
}
