//! What a driver may be called.

/// Malloc types and zones of the stack's own, which no module may share.
pub const RESERVED_NAMES: [&str; 9] = [
    "LRO",
    "bounce",
    "busdma",
    "dmamem",
    "iflib",
    "ifnet",
    "mbuf",
    "mbuf_cluster",
    "ring",
];

/// The longest name, in bytes.
pub const MAX_NAME: usize = 32;

/// Whether a name has a legal length, and only letters, digits, `_` and `-`.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_plain)
}
