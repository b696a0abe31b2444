//! The rules that the harness judges from outside the stack.

pub mod causes;
pub mod death;
pub mod leaks;
pub mod memory;
pub mod merges;
pub mod segments;
pub mod symptoms;
pub mod traffic;
pub mod verdicts;

/// As in "1 frame" and "2 frames".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
