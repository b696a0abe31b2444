//! The harness's aims at calls, in the kernel's terms and back.

use control::fault::{Aim, Aimed, Call};
use kern::fail_point;

use crate::{evidence, faults};

pub fn aim(aim: Aim, is_lasting: bool) {
    let taken = |Call { point, callers }| fail_point::Call { point, callers };
    let aim = match aim {
        Aim::Nth(nth) => fail_point::Aim::Nth(nth),
        Aim::NthLike(call, nth) => fail_point::Aim::NthLike(taken(call), nth),
        Aim::FirstUnlike(calls) => {
            fail_point::Aim::FirstUnlike(calls.into_iter().map(taken).collect())
        }
    };
    fail_point::on_failure(faults::announce);
    fail_point::aim(aim, is_lasting);
}

pub fn disarm() -> Aimed {
    let aimed = fail_point::disarm();
    let calls = aimed.calls.into_iter();
    Aimed {
        failed: aimed.failed.map(told),
        went_on: aimed.went_on.as_ref().map(evidence::calls),
        calls: calls.map(|(call, count)| (told(call), count)).collect(),
    }
}

fn told(fail_point::Call { point, callers }: fail_point::Call) -> Call {
    Call { point, callers }
}
