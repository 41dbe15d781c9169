//! Decides whose words a mail's subject is, and whether the model has seen them.

/// What mail programs put before the subject of a reply or a forward, in the languages that they most often do it in.
const PREFIXES: [&str; 20] = [
    "re", "fw", "fwd", "aw", "wg", "sv", "vs", "vb", "tr", "rv", "res", "enc", "antw", "doorst", "odp", "pd", "回复",
    "答复", "转发", "転送",
];

/// Returns the subject without its `Re:` and `Fwd:`.
pub fn bare(mut subject: &str) -> &str {
    while let Some((prefix, rest)) = subject.split_once([':', '：'])
        && is_prefix(&prefix.trim().to_lowercase())
    {
        subject = rest;
    }
    subject.trim()
}

/// Mail filters and programs add to a prefix, as in `[External] Fwd` and `Re[2]`.
fn is_prefix(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphabetic());
    PREFIXES.contains(&text) || (text.contains(['[', '(', '*']) && words.any(|word| PREFIXES.contains(&word)))
}

/// A short digest (FNV-1a) that starts the id of each reply. An answer to that reply then shows whether the subject is
/// still the same.
pub fn mark(subject: &str) -> String {
    let bytes = bare(subject).split_whitespace().flat_map(str::bytes);
    let digest = bytes.fold(0x811c_9dc5_u32, |digest, byte| (digest ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{digest:08x}.")
}
