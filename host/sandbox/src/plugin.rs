//! A plugin that is ready to run: its code, its settings and its authority.

use std::sync::Arc;

use access::Authority;
use config::{Capabilities, MailOAuth, PluginManifest, Settings};

use crate::Code;

#[derive(Clone, Copy, PartialEq)]
pub enum Provenance {
    BuiltIn,
    Pinned,
    /// The plugin is loaded from its author's folder, so what it prints is shown.
    Linked,
}

pub struct Plugin {
    pub manifest: PluginManifest,
    pub provenance: Provenance,
    /// The manifest's default settings, overridden by the workspace's.
    pub settings: Settings,
    pub grant: Capabilities,
    pub authority: Arc<Authority>,
    /// If a connector has this, its mail servers get OAuth tokens in place of the secrets in its `login` slots.
    pub mail_oauth: Option<MailOAuth>,
    pub code: Arc<Code>,
}

impl Plugin {
    pub fn is_builtin(&self) -> bool {
        self.provenance == Provenance::BuiltIn
    }

    /// Returns an executor's `model` setting.
    pub fn model(&self) -> Option<&str> {
        self.settings.get("model")?.as_str()
    }

    pub fn name(&self) -> &str {
        self.code.name()
    }
}
