//! Third parties' plugins, from components that are already built. `peers/authoring.rs` builds its own.

mod adding;
mod broken;
mod cases;
mod commands;
mod compatibility;
mod declaring;
mod foreign;
mod holding;
mod projects;
mod python;
mod signing;
mod updating;

use crate::support::{Workspace, fixture};

const LOCK: &str = ".openstation/plugins.lock";

impl Workspace {
    /// A built project in the home, beside the workspaces, which commands can call `./FOLDER`.
    pub fn project(&self, folder: &str, component: &str, manifest: &str) -> &Self {
        self.write(&format!("../../{folder}/plugin.wasm"), fixture(component))
            .write(&format!("../../{folder}/plugin.yaml"), manifest)
    }

    fn pinned_files(&self) -> Vec<std::path::PathBuf> {
        let entries = self.path(".openstation/plugins").read_dir().into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some()).collect()
    }
}

/// `new` is as long as `old`, so the component stays valid.
pub fn patched(mut wasm: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let places: Vec<_> = memchr::memmem::find_iter(&wasm, old).collect();
    assert!(!places.is_empty(), "{old} isn't there");
    places.into_iter().for_each(|at| wasm[at..at + old.len()].copy_from_slice(new.as_bytes()));
    wasm
}
