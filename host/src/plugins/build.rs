//! Builds a plugin project with its language's toolchain. The toolchain runs outside the sandbox, like any build.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use config::{PluginKind, PluginManifest, read_component};
use sandbox::attach_manifest;
use serde_json::Value;

use super::project::{Language, write_missing_kit_files};

const TARGET: &str = "wasm32-wasip2";
const GET_RUST: &str = "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh";
const GET_PYTHON: &str = "pip install componentize-py==0.25.1";
const GET_JS: &str = "npm install --global @bytecodealliance/jco@1.42.0";

/// Builds the project, and returns the path of the component, which has `plugin.yaml` embedded in it.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let language = Language::of(folder)?;
    let (manifest, text) = PluginManifest::load(folder)?;
    if manifest.kind != PluginKind::Command {
        write_missing_kit_files(folder, language)?;
    }
    let scratch = tempfile::tempdir()?;
    let mut output = scratch.path().join("plugin.wasm");
    let tool = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(folder).args(arguments.split(' ')).arg(&output);
        command
    };
    match language {
        Language::Rust => output = build_rust(folder)?,
        Language::Python => {
            run(tool("componentize-py", "--quiet -d wit -w plugin componentize -p . -p vendor entry -o"), GET_PYTHON)?;
        }
        Language::Js => {
            let bundle = "--bundle --bundle-config vendor/bundle.config.mjs";
            run(
                tool(
                    "jco",
                    &format!("componentize vendor/entry.js {bundle} --wit wit -n plugin --disable fetch-event -o"),
                ),
                GET_JS,
            )?;
        }
    }
    let wasm = read_component(&output).map_err(|cause| cause.to_string()).and_then(|wasm| attach_manifest(wasm, &text));
    let file = folder.join(&manifest.component);
    replace(&file, &wasm.map_err(|cause| anyhow!("what was built can't be used: {cause}"))?)?;
    Ok(file)
}

/// Replaces a file atomically, because a running agent may be about to load it.
pub fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    base::atomic::write(file, bytes, None).with_context(|| format!("can't write {}", file.display()))
}

fn build_rust(folder: &Path) -> Result<PathBuf> {
    let tool = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(folder).args(arguments).args(["--target", TARGET]);
        run(command, GET_RUST)
    };
    let library = tool("rustc", &["--print", "target-libdir"])?;
    ensure!(Path::new(library.trim()).is_dir(), "Rust can't build for {TARGET} yet; run: rustup target add {TARGET}");

    let messages = tool("cargo", &["build", "--release", "--message-format", "json-render-diagnostics"])?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let made =
        messages.filter_map(|message| serde_json::from_value::<Vec<PathBuf>>(message.get("filenames")?.clone()).ok());
    let wasm = made.flatten().rfind(|file| file.extension().is_some_and(|extension| extension == "wasm"));
    wasm.context("cargo made no .wasm file; in Cargo.toml, put `crate-type = [\"cdylib\"]` under [lib]")
}

/// Runs a command, and returns its standard output. `install` says how to install the program if it is missing.
fn run(mut command: Command, install: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("{program} isn't on the PATH; install it with: {install}"),
        _ => anyhow!("can't run {program}: {error}"),
    })?;
    ensure!(output.status.success(), "{program} failed; what it says above is why");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
