//! The files of a new workspace: an example, embedded.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

macro_rules! example_files {
    ($example:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../embedded/", $example, "/", $path)))),*]
    };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Template {
    Notes,
    ToolsOnly,
}

// In each, the manifest comes last, because it is what marks a folder as a workspace.
const TOOLS_ONLY: &[(&str, &str)] = example_files!["tools-only":
    ".claude/agents/sandbox.md",
    ".claude/settings.sandbox.json",
    ".openstation/profiles/member.md",
    ".openstation/openstation.yaml",
];

const NOTES: &[(&str, &str)] = example_files!["notes-agent":
    ".claude/agents/notes.md",
    ".claude/settings.notes.json",
    ".claude/skills/note/SKILL.md",
    ".gitignore",
    ".openstation/profiles/admin.md",
    ".openstation/profiles/member.md",
    "okf/index.md",
    "okf/issues/.notebook.yaml",
    "tools/stats.py",
    ".openstation/openstation.yaml",
];

/// Writes the files that aren't there yet. Returns each path, and whether it was written.
pub fn scaffold(root: &Path, template: Template) -> Result<Vec<(&'static str, bool)>> {
    for folder in [".claude", ".openstation"].map(|name| root.join(name)) {
        let fix = "replace it with a real folder. Nothing was written.";
        ensure!(!folder.is_symlink(), "{} is a symbolic link, and links are never followed; {fix}", folder.display());
    }
    let create = |path: &str, text: &str| {
        let file = root.join(path);
        fs::create_dir_all(file.parent().unwrap_or(root))?;
        match File::create_new(file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            file => file?.write_all(text.as_bytes()).map(|()| true),
        }
    };
    let report = |&(path, text)| {
        let written = create(path, text).with_context(|| format!("can't create {}", root.join(path).display()))?;
        Ok((path, written))
    };
    (if template == Template::Notes { NOTES } else { TOOLS_ONLY }).iter().map(report).collect()
}
