//! Where an absolute path leads, for a shell or a script. The gate and the sandbox both ask here, so that the path that
//! a rule is matched against is the path that is opened.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::{Anchors, BadPath, OKF, WsPath};

/// The path of a conversation's scratch space.
pub const SCRATCH: &str = "/tmp";
/// The folder in scratch space that holds the files of messages.
pub const ATTACHMENTS: &str = "attachments";

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Place {
    Workspace(WsPath),
    Scratch(WsPath),
    /// A folder on the way to the workspace, by its path from `/`. It exists so that paths resolve, and looks empty.
    AboveRoot(WsPath),
}

impl Default for Place {
    fn default() -> Self {
        Self::Workspace(WsPath::default())
    }
}

impl Place {
    /// Whether any gate could let a tool write there.
    pub fn may_be_written(&self) -> bool {
        match self {
            Self::Workspace(path) => path.parts().next() == Some(OKF),
            Self::Scratch(_) => true,
            Self::AboveRoot(_) => false,
        }
    }

    pub fn is_workspace_root(&self) -> bool {
        matches!(self, Self::Workspace(path) if path.is_root())
    }
}

/// Gives a workspace path from the root, and any other from `/`.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workspace(path) => path.fmt(formatter),
            Self::Scratch(path) if path.is_root() => formatter.write_str(SCRATCH),
            Self::Scratch(path) => write!(formatter, "{SCRATCH}/{path}"),
            Self::AboveRoot(path) => write!(formatter, "/{path}"),
        }
    }
}

impl Anchors {
    /// Resolves `text` as a program whose current folder is `folder` would mean it.
    pub fn locate(&self, folder: &Place, text: &str) -> Result<Place, BadPath> {
        match folder {
            _ if text.starts_with('/') => self.locate_absolute(Path::new(text)),
            Place::Workspace(folder) => folder.join(text).map(Place::Workspace),
            _ => self.locate_absolute(&Path::new(&folder.to_string()).join(text)),
        }
    }

    /// Like `locate`, but removes each `..` first, as a shell that knows the workspace as `root` does. A path can then
    /// leave the workspace and come back.
    pub(crate) fn locate_as_shell(&self, root: &str, folder: &Place, text: &str) -> Result<Place, BadPath> {
        let mut path = PathBuf::new();
        for part in Path::new(root).join(folder.to_string()).join(text).components() {
            if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
        }
        self.locate_absolute(&path)
    }

    /// The workspace is at its real path, and also at `/` wherever nothing else is, so that `/okf/a.md` is a note.
    fn locate_absolute(&self, path: &Path) -> Result<Place, BadPath> {
        let below = |top: &str| path.strip_prefix(top).ok().and_then(Path::to_str);
        if let Some(inside) = self.roots.iter().find_map(|root| below(root)) {
            return WsPath::parse(inside).map(Place::Workspace);
        }
        let (top, place): (_, fn(WsPath) -> Place) =
            if path.starts_with(SCRATCH) { (SCRATCH, Place::Scratch) } else { ("/", Place::Workspace) };
        let inside = WsPath::parse(below(top).ok_or(BadPath::Outside)?)?;
        let roots = || self.roots.iter().map(Path::new);
        match inside.parts().next() {
            Some(first) if roots().any(|root| root.starts_with(Path::new(top).join(first))) => {
                let is_above = roots().any(|root| root.starts_with(path));
                WsPath::parse(below("/").filter(|_| is_above).ok_or(BadPath::Outside)?).map(Place::AboveRoot)
            }
            _ => Ok(place(inside.clone())),
        }
    }
}
