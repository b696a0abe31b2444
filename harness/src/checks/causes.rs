//! One fault often breaks several rules. The cause is the finding, and what follows is its notes.

use control::evidence::Violation;

use crate::explain::matches;

type Checks = &'static [&'static str];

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
    (REFUSED_DMA, &[WRONG_FRAMES, STUCK_QUEUE]),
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
    let roots = roots(&violations, |cause, effect| {
        explains(&cause.check, &effect.check)
    });
    let with_notes = |cause: usize| {
        let effects = (0..roots.len()).filter(|&it| it != cause && roots[it] == cause);
        let note = |effect: usize| format!("as a result: {}", violations[effect].message);
        let mut notes = Vec::from_iter(effects.map(note));
        notes.dedup();
        (violations[cause].clone(), notes)
    };
    (0..roots.len())
        .filter(|&it| roots[it] == it)
        .map(with_notes)
        .collect()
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
