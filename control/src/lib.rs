//! The messages between harness, agent and stack.
//!
//! The harness sends [`agent::Order`]s to an agent, which relays [`stack::Request`]s to the stack
//! that it supervises. All three come from one build, so the encoding has no version.

pub mod agent;
pub mod census;
pub mod debug;
pub mod device_fault;
pub mod etap;
pub mod evidence;
pub mod fault;
pub mod framing;
pub mod journal;
pub mod load;
pub mod lock_trace;
mod memfd;
pub mod names;
pub mod port;
pub mod stack;

pub use conditions;
pub use memfd::memory_file;

/// An Ethernet frame without its FCS, or the contents of a file.
pub type Bytes = serde_bytes::ByteBuf;

/// Which twin of the stack and its modules.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Build {
    /// Built for speed.
    Standard,
    /// Built with every check.
    Diag,
}

impl Build {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Standard, Self::Diag];

    /// What a user types.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Diag => "diag",
        }
    }

    /// The file name of this build's stack.
    pub fn stack_name(self) -> String {
        format!("stack{}", self.suffix())
    }

    /// The file name of a driver's module for this build.
    pub fn module_name(self, driver: &str) -> String {
        format!("devs-{driver}{}.so", self.suffix())
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Standard => "",
            Self::Diag => "-diag",
        }
    }
}

impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
