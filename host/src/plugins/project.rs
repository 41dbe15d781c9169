//! Writes a plugin project's files: the author's own, from a template, and the kit (WIT and SDK) that they build with.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use config::{ConfigError, PLUGIN_PY, PluginKind, read_text};

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    Js,
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Template {
    Tool,
    /// A connector that polls its service
    Connector,
    /// A connector that its service calls
    Webhook,
    Executor,
}

/// Each file's path in the project, and its text.
type Files = &'static [(&'static str, &'static str)];

/// Embeds files. A `Cargo.toml` is stored as `Cargo.toml.in`, because `cargo package` leaves out any folder that has a
/// real one.
macro_rules! files {
    ($from:literal => $to:literal: $($path:literal $(+ $suffix:literal)?),*) => {
        &[$((concat!($to, $path), include_str!(concat!("../../embedded/", $from, "/", $path $(, $suffix)?)))),*]
    };
}

const WIT: Files = files!["wit" => "":
    "common.wit", "connector.wit", "executor.wit", "media.wit", "network.wit", "tool.wit", "worlds.wit",
    "cost/cost.wit", "membership/membership.wit", "webhook/webhook.wit"
];
const RUST_KIT: Files = files!["sdk" => "vendor/sdk/":
    "Cargo.toml" + ".in", "macros/Cargo.toml" + ".in", "macros/src/lib.rs", "src/bindings.rs", "src/commands.rs",
    "src/connector/attachments.rs", "src/connector/export.rs", "src/connector/mod.rs",
    "src/connector/webhook.rs", "src/error.rs",
    "src/executor.rs", "src/files.rs", "src/host.rs", "src/http.rs", "src/lib.rs", "src/mail.rs", "src/media.rs",
    "src/tools.rs", "src/websocket.rs"
];
const JS_KIT: Files = files!["kits/js" => "":
    "vendor/bundle.config.mjs", "vendor/entry.js", "vendor/openstation.js", "wit/world.wit", "wit/deps/wasi-filesystem.wit"
];

const TOOL: Files = files!["templates" => "": "plugin.yaml", "tests.yaml"];
const RUST_TOOL: Files = files!["templates/rust" => "": "Cargo.toml" + ".in", "src/lib.rs"];
const PYTHON_TOOL: Files = files!["templates/python" => "": "plugin.py", "requirements.txt"];
const JS_TOOL: Files = files!["templates/js" => "": "plugin.js"];
const CONNECTOR: Files =
    files!["templates/connector" => "": "Cargo.toml" + ".in", "plugin.yaml", "src/lib.rs", "tests.yaml"];
const WEBHOOK: Files =
    files!["templates/webhook" => "": "Cargo.toml" + ".in", "plugin.yaml", "src/lib.rs", "tests.yaml"];
const EXECUTOR: Files =
    files!["templates/executor" => "": "Cargo.toml" + ".in", "plugin.yaml", "src/lib.rs", "tests.yaml"];
const IGNORED: Files = &[(".gitignore", "/plugin.wasm\n/target/\n/.packages/\n__pycache__/\nnode_modules/\n")];

impl Language {
    pub fn of(folder: &Path) -> Option<Self> {
        let marks = [("Cargo.toml", Self::Rust), (PLUGIN_PY, Self::Python), ("plugin.js", Self::Js)];
        marks.into_iter().find(|(file, _)| folder.join(file).is_file()).map(|(_, language)| language)
    }
}

impl Template {
    pub fn kind(self) -> PluginKind {
        match self {
            Self::Tool => PluginKind::Tool,
            Self::Connector | Self::Webhook => PluginKind::Connector,
            Self::Executor => PluginKind::Executor,
        }
    }
}

pub fn create(folder: &Path, name: &str, template: Template, language: Language) -> Result<()> {
    let kind = template.kind();
    let template = match (template, language) {
        (Template::Tool, Language::Rust) => [TOOL, RUST_TOOL],
        (Template::Tool, Language::Python) => [TOOL, PYTHON_TOOL],
        (Template::Tool, Language::Js) => [TOOL, JS_TOOL],
        (Template::Connector, Language::Rust) => [CONNECTOR, &[]],
        (Template::Webhook, Language::Rust) => [WEBHOOK, &[]],
        (Template::Executor, Language::Rust) => [EXECUTOR, &[]],
        _ => bail!(ConfigError::new(format!("the only template for a {kind} is in Rust; pass --lang rust"))),
    };
    let is_free = folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} is there already; choose another name, or remove it", folder.display());
    for (path, text) in template.into_iter().chain([IGNORED]).flatten() {
        let rename = |line: &str| match (*path, line) {
            ("plugin.yaml", _) if line.starts_with("name:") => format!("name: {}\n", serde_json::json!(name)),
            // Add a prefix, because a crate's name can't start with a digit or be the same as a dependency's.
            ("Cargo.toml", _) if line.starts_with("name =") => format!("name = \"plugin-{}\"\n", name.to_lowercase()),
            _ => line.into(),
        };
        write(folder, path, &text.split_inclusive('\n').map(rename).collect::<String>())?;
    }
    write_missing_kit_files(folder)
}

/// The path and the text of each file of the project's kit. A program, or a component with a WIT of its own, has none.
pub fn kit_files(folder: &Path) -> Vec<(String, &'static str)> {
    let uses_sdk = || read_text(&folder.join("Cargo.toml")).is_ok_and(|text| text.contains("vendor/sdk"));
    let (wit_folder, kit) = match Language::of(folder) {
        Some(Language::Rust) if uses_sdk() => ("wit", RUST_KIT),
        Some(Language::Js) => ("wit/deps/openstation", JS_KIT),
        _ => return Vec::new(),
    };
    let wit = WIT.iter().map(|(path, text)| (format!("{wit_folder}/{path}"), *text));
    wit.chain(kit.iter().map(|(path, text)| (path.to_string(), *text))).collect()
}

/// Writes the files of `wit/` and `vendor/` that are missing. To get a newer kit, an author deletes those folders.
pub fn write_missing_kit_files(folder: &Path) -> Result<()> {
    for (path, text) in kit_files(folder) {
        if folder.join(&path).symlink_metadata().is_err() {
            write(folder, &path, text)?;
        }
    }
    Ok(())
}

fn write(folder: &Path, path: &str, text: &str) -> Result<()> {
    let file = folder.join(path);
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, text));
    written.with_context(|| format!("can't write {}", file.display()))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn the_kits_have_every_file_of_the_contract_and_the_sdk() {
        for (folder, kit) in [("wit", super::WIT), ("sdk/src", super::RUST_KIT)] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("embedded").join(folder);
            let entries = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap);
            let files = Vec::from_iter(entries.filter(|entry| entry.file_type().is_file()));
            assert!(files.len() > 5);
            for file in files {
                let path = file.path().strip_prefix(&folder).unwrap();
                assert!(kit.iter().any(|(embedded, _)| Path::new(embedded).ends_with(path)), "{path:?}");
            }
        }
    }
}
