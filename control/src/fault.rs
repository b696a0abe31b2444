//! Making one of the stack's calls fail on purpose.

use serde::{Deserialize, Serialize};

use crate::evidence::Origin;

/// A call that can fail. Calls are alike if they have the same callers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The name of its fail point.
    pub point: String,
    /// As in [`Origin::Calls`].
    pub callers: Vec<u64>,
}

impl Call {
    /// Where it was made.
    pub fn origin(&self) -> Origin {
        Origin::Calls(self.callers.clone())
    }
}

/// Which call is to fail, on any thread. Numbers count from 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aim {
    /// This one of all.
    Nth(u64),
    /// This one of those that are like a call.
    NthLike(Call, u64),
    /// The first that is like none of these.
    FirstUnlike(Vec<Call>),
}

/// What happened while an aim was taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aimed {
    /// The call that was hit.
    pub failed: Option<Call>,
    /// Where the framework then took an attach or a start to have succeeded.
    pub went_on: Option<Origin>,
    /// How often each call was made, up to the one that was hit.
    pub calls: Vec<(Call, u64)>,
}
