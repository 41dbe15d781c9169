//! Writes a plugin project's files: the author's own, from a template, and the kit (WIT and SDK) that they build with.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use config::{ConfigError, PluginKind};

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    Js,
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
    "cost/cost.wit", "membership/membership.wit"
];
const RUST_KIT: Files = files!["sdk" => "vendor/sdk/":
    "Cargo.toml" + ".in", "macros/Cargo.toml" + ".in", "macros/src/lib.rs", "src/bindings.rs", "src/commands.rs",
    "src/connector/attachments.rs", "src/connector/export.rs", "src/connector/mod.rs", "src/error.rs",
    "src/executor.rs", "src/files.rs", "src/host.rs", "src/http.rs", "src/lib.rs", "src/mail.rs", "src/media.rs",
    "src/tools.rs", "src/websocket.rs"
];
const PYTHON_KIT: Files = files!["kits/python" => "":
    "vendor/entry.py", "vendor/openstation.py", "wit/world.wit", "wit/deps/wasi-http.wit", "wit/deps/wasi-io.wit"
];
const JS_KIT: Files = files!["kits/js" => "":
    "vendor/bundle.config.mjs", "vendor/entry.js", "vendor/openstation.js", "wit/world.wit", "wit/deps/wasi-filesystem.wit"
];

const TOOL: Files = files!["templates" => "": "plugin.yaml", "tests.yaml"];
const RUST_TOOL: Files = files!["templates/rust" => "": "Cargo.toml" + ".in", "src/lib.rs"];
const PYTHON_TOOL: Files = files!["templates/python" => "": "plugin.py"];
const JS_TOOL: Files = files!["templates/js" => "": "plugin.js"];
const CONNECTOR: Files =
    files!["templates/connector" => "": "Cargo.toml" + ".in", "plugin.yaml", "src/lib.rs", "tests.yaml"];
const EXECUTOR: Files =
    files!["templates/executor" => "": "Cargo.toml" + ".in", "plugin.yaml", "src/lib.rs", "tests.yaml"];
const IGNORED: Files = &[(".gitignore", "/plugin.wasm\n/target/\n__pycache__/\nnode_modules/\n")];

impl Language {
    pub fn of(folder: &Path) -> Result<Self> {
        let marks = [("Cargo.toml", Self::Rust), ("plugin.py", Self::Python), ("plugin.js", Self::Js)];
        let found = marks.into_iter().find(|(file, _)| folder.join(file).is_file()).map(|(_, language)| language);
        found.with_context(|| {
            format!("{} has no Cargo.toml, plugin.py or plugin.js; start one with `plugin new`", folder.display())
        })
    }
}

pub fn create(folder: &Path, name: &str, kind: PluginKind, language: Language) -> Result<()> {
    let template = match (kind, language) {
        (PluginKind::Tool, Language::Rust) => [TOOL, RUST_TOOL],
        (PluginKind::Tool, Language::Python) => [TOOL, PYTHON_TOOL],
        (PluginKind::Tool, Language::Js) => [TOOL, JS_TOOL],
        (PluginKind::Connector, Language::Rust) => [CONNECTOR, &[]],
        (PluginKind::Executor, Language::Rust) => [EXECUTOR, &[]],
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
    write_missing_kit_files(folder, language)
}

/// Writes the files of `wit/` and `vendor/` that are missing. To get a newer kit, an author deletes those folders.
pub fn write_missing_kit_files(folder: &Path, language: Language) -> Result<()> {
    let (wit_folder, kit) = match language {
        Language::Rust => ("wit", RUST_KIT),
        Language::Python => ("wit/deps/openstation", PYTHON_KIT),
        Language::Js => ("wit/deps/openstation", JS_KIT),
    };
    let wit = WIT.iter().map(|(path, text)| (format!("{wit_folder}/{path}"), text));
    let all = wit.chain(kit.iter().map(|(path, text)| (path.to_string(), text)));
    for (path, text) in all {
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
