//! Writes the starter files of a new workspace, which are examples embedded in the binary.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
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

const ENV_PATTERNS: [&str; 4] = [".env", ".env*", "*.env", "**/.env"];

// The manifest comes last in each list, because it is what marks a folder as a workspace.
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
    let files = if template == Template::Notes { NOTES } else { TOOLS_ONLY };
    files.iter().map(report).collect()
}

/// Adds `.env` to the workspace's `.gitignore`, unless it is already ignored there. Returns whether it was added.
pub fn ignore_env_file(root: &Path) -> Result<bool> {
    let file = root.join(".gitignore");
    let add = || {
        ensure!(!file.is_symlink(), "it is a symbolic link, which git doesn't read; replace it with a copy");
        let mut file = File::options().read(true).append(true).create(true).open(&file)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        // As in git, the last line that matches the file decides.
        let matches_env_file =
            |line: &&str| ENV_PATTERNS.contains(&line.trim_start_matches('!').trim_start_matches('/'));
        let last = text.trim_start_matches('\u{feff}').lines().map(str::trim_end).rfind(matches_env_file);
        if last.is_some_and(|line| !line.starts_with('!')) {
            return Ok(false);
        }
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let start = if text.is_empty() || text.ends_with('\n') { "" } else { line_end };
        Ok(write!(file, "{start}/.env{line_end}").map(|()| true)?)
    };
    add().with_context(|| format!("can't add .env to {}", file.display()))
}
