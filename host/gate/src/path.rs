//! Paths inside a workspace. Each is normalized once, so that the path that is checked is the path that is opened.

use std::fmt;

use unicode_normalization::UnicodeNormalization;

const MAX_BYTES: usize = 1024;
const MAX_DEPTH: usize = 64;

/// The one folder that agents may change.
pub const OKF: &str = "okf";

/// A path from the workspace root, with no empty, `.` or `..` part. The root itself is empty.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct WsPath(String);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadPath {
    #[error("it is outside the workspace; give a path from the workspace root")]
    Outside,
    #[error("it is longer than {MAX_BYTES} bytes, or more than {MAX_DEPTH} folders deep")]
    TooLong,
    #[error("it holds a NUL character")]
    Nul,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    File,
    Folder,
}

impl WsPath {
    pub fn parse(text: &str) -> Result<Self, BadPath> {
        Self::default().join(text)
    }

    pub fn okf() -> Self {
        Self(OKF.into())
    }

    /// `..` is resolved by text alone, which is sound because no link is ever followed.
    pub fn join(&self, relative: &str) -> Result<Self, BadPath> {
        if relative.len() > 4 * MAX_BYTES {
            return Err(BadPath::TooLong);
        }
        if relative.starts_with('/') {
            return Err(BadPath::Outside);
        }
        if relative.contains('\0') {
            return Err(BadPath::Nul);
        }
        let mut parts: Vec<_> = self.parts().collect();
        for part in relative.split('/') {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop().ok_or(BadPath::Outside)?,
                _ => parts.push(part),
            }
        }
        let path = parts.join("/");
        if path.len() > MAX_BYTES || parts.len() > MAX_DEPTH { Err(BadPath::TooLong) } else { Ok(Self(path)) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }

    /// The last part; empty for the root.
    pub fn name(&self) -> &str {
        self.parts().next_back().unwrap_or_default()
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(parent, _)| parent).into())
    }

    /// The rest of this path, if it lies strictly below `folder`.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        match folder.is_root() {
            true => Some(self.as_str()).filter(|rest| !rest.is_empty()),
            false => self.0.strip_prefix(&folder.0)?.strip_prefix('/'),
        }
    }

    /// The rest of this path, if it lies strictly below `okf/`.
    pub fn in_okf(&self) -> Option<&str> {
        self.0.strip_prefix(OKF)?.strip_prefix('/')
    }
}

impl fmt::Display for WsPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.is_root() { "." } else { &self.0 })
    }
}

/// Folds case and Unicode form, so that names which some filesystem treats as the same compare equal.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // HFS+ skips these when it compares names.
    let is_visible = |c: &char| !matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    // Lower case comes first too, since `ẞ` only becomes `SS` by way of `ß`.
    let lowered = text.chars().filter(is_visible).nfd().flat_map(char::to_lowercase);
    lowered.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}
