//! The floor: restrictions that no rule, role or grant can override.
//!
//! This module checks paths by name. The `files` crate also checks them by inode.

use crate::path::{Kind, OKF, WsPath, fold};

/// Paths that are never read or listed. The same goes for `.git` at any depth, and for `.env.*` in the root.
pub const PRIVATE: [&str; 6] = ["var", ".git", ".env", ".mcp.json", "opencode.json", ".claude/settings.local.json"];

/// The folder that holds the marks of files which have text from outside, and no frontmatter to say so in.
pub const OUTSIDE_MARKS: &str = "okf/.outside";

pub fn is_env_variant(root_name: &str) -> bool {
    fold(root_name).starts_with(".env.")
}

/// Returns the reason if the floor forbids reading this path. `folded` is the output of `fold`.
pub fn why_unreadable(folded: &str) -> Option<&'static str> {
    let is_within = |top: &str| folded.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if is_within("var") {
        Some("var/ is the platform's own state")
    } else if folded.split('/').any(|part| part == ".git") {
        Some(".git is never open to agents")
    } else if is_within(OUTSIDE_MARKS) {
        Some("only the host reads its marks")
    } else if is_env_variant(folded) || PRIVATE.into_iter().any(is_within) {
        Some("this file holds credentials")
    } else {
        None
    }
}

/// Returns the reason if the floor forbids writing this path.
pub fn why_unwritable(path: &WsPath, kind: Kind) -> Option<&'static str> {
    let is_inside = path.in_okf().is_some() || (kind == Kind::Folder && path.as_str() == OKF);
    (!is_inside).then_some("nothing outside okf/ is writable")
}
