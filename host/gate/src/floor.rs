//! What no rule, role or grant lifts, judged by name. `workspace::files` also judges it by inode.

use crate::path::{Kind, OKF, WsPath, fold};

/// Fixed paths that are never read or listed. So are every `.git` and the root's `.env.*`.
pub const PRIVATE: [&str; 6] = ["var", ".git", ".env", ".mcp.json", "opencode.json", ".claude/settings.local.json"];

pub fn is_env_variant(root_name: &str) -> bool {
    fold(root_name).starts_with(".env.")
}

pub fn bars_reading(folded: &str) -> Option<&'static str> {
    let is_within = |top: &str| folded.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if is_within("var") {
        Some("var/ is the platform's own state")
    } else if folded.split('/').any(|part| part == ".git") {
        Some(".git is never open to agents")
    } else if is_env_variant(folded) || PRIVATE.into_iter().any(is_within) {
        Some("this file holds credentials")
    } else {
        None
    }
}

pub fn bars_writing(path: &WsPath, kind: Kind) -> Option<&'static str> {
    let is_inside = path.in_okf().is_some() || (kind == Kind::Folder && path.as_str() == OKF);
    (!is_inside).then_some("nothing outside okf/ is writable")
}
