//! Builds a plugin project with its language's toolchain. The toolchain runs outside the sandbox, like any build.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use config::{PluginManifest, read_component};
use sandbox::sections::{self, attach};
use serde_json::Value;

use super::folder::{complete, file_to_write, no_code, pack_python, source_digest};
use super::project::{Language, write_missing_kit_files};

const TARGET: &str = "wasm32-wasip2";
const GET_RUST: &str = "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh";
const GET_JS: &str = "npm install --global @bytecodealliance/jco@1.42.0";

/// Builds the project, and returns the path of the plugin's file, which has `plugin.yaml` embedded in it. For a
/// component from any other toolchain, that embedding is all there is to do.
pub async fn build(folder: &Path) -> Result<PathBuf> {
    let (manifest, text) = PluginManifest::load(folder)?;
    let language = Language::of(folder);
    // Whoever runs a project's toolchain already trusts it with their files.
    let runs_toolchain = matches!(language, Some(Language::Rust | Language::Js));
    let file = if runs_toolchain { folder.join(&manifest.component) } else { file_to_write(folder, &manifest)? };
    let code = match language {
        Some(Language::Python) => pack_python(folder, &manifest).await?,
        Some(language) => compile(folder, language)?,
        None if file.exists() => read_component(&file).with_context(|| file.display().to_string())?,
        None => bail!(no_code(folder)),
    };
    replace(&file, &complete(code, folder, &text).context("what was built can't be used")?)?;
    Ok(file)
}

fn compile(folder: &Path, language: Language) -> Result<Vec<u8>> {
    write_missing_kit_files(folder)?;
    // This comes first, so that an edit during the build makes the result out of date.
    let sources = source_digest(folder)?;
    let scratch = tempfile::tempdir()?;
    let output = if language == Language::Rust { build_rust(folder)? } else { build_js(folder, scratch.path())? };
    let wasm = read_component(&output).map_err(|cause| cause.to_string());
    wasm.and_then(|wasm| attach(wasm, sections::SOURCES, sources.as_bytes()))
        .map_err(|cause| anyhow!("what was built can't be used: {cause}"))
}

fn build_js(folder: &Path, scratch: &Path) -> Result<PathBuf> {
    let arguments = "componentize vendor/entry.js --bundle --bundle-config vendor/bundle.config.mjs \
                     --wit wit -n plugin --disable fetch-event -o";
    let (mut jco, output) = (Command::new("jco"), scratch.join("plugin.wasm"));
    jco.current_dir(folder).args(arguments.split(' ')).arg(&output);
    run(jco, GET_JS).map(|_| output)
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
