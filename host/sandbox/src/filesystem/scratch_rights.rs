//! How much of scratch space one instance may use.
//!
//! Scratch space may hold a copy of any file that the gate allows, and a script that will be run later with all of the
//! agent's rights. So a plugin that holds less than that gets only the paths that its arguments name.

use access::Authority;
use gate::{Access, Place, Refusal, WsPath};

#[derive(Clone)]
pub struct ScratchRights {
    read: Reach,
    write: Reach,
}

/// These paths, what they hold, and the folders that lead to them.
#[derive(Clone)]
struct Reach(Vec<WsPath>);

impl ScratchRights {
    pub fn whole(is_read_only: bool) -> Self {
        let everything = Reach(vec![WsPath::default()]);
        Self { write: if is_read_only { Reach(Vec::new()) } else { everything.clone() }, read: everything }
    }

    /// Narrows the rights for a plugin with this authority, whose arguments name `handed`.
    pub fn for_plugin(&self, authority: &Authority, handed: &[WsPath]) -> Self {
        let narrow = |reach: &Reach, access| match authority.covers_everything(access) {
            true => reach.clone(),
            false => Reach(handed.iter().filter(|path| reach.holds(path)).cloned().collect()),
        };
        Self { read: narrow(&self.read, Access::Read), write: narrow(&self.write, Access::Write) }
    }

    pub fn check(&self, access: Access, path: &WsPath) -> Result<(), Refusal> {
        let reach = if access == Access::Write { &self.write } else { &self.read };
        if reach.holds(path) || reach.0.iter().any(|held| held.below(path).is_some()) {
            return Ok(());
        }
        let reason = match self.read.holds(path) {
            true => "it may only read there, since it is read-only or wasn't given that path",
            false => {
                "a plugin that doesn't hold the whole workspace gets only the scratch paths that its arguments name"
            }
        };
        Err(Refusal::new(format!("{access} {}", Place::Scratch(path.clone())), reason))
    }
}

impl Reach {
    fn holds(&self, path: &WsPath) -> bool {
        self.0.iter().any(|held| held == path || path.below(held).is_some())
    }
}
