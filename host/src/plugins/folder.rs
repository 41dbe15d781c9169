//! Reads a plugin from a project's folder, and tells whether its built file is out of date.
//!
//! Nothing here runs a toolchain. The folder may be a stranger's, and a build would run their code outside the sandbox.

use std::path::{Path, PathBuf};

use agent::plugins::is_python_project;
use anyhow::{Context, Result, anyhow, bail, ensure};
use config::{
    GitIgnored, PLUGIN_PY, PLUGIN_YAML, PluginManifest, lookalike, own_entries, read_component, read_python_files,
};
use record::version_of;
use sandbox::sections::{self, Sections, attach};
use sandbox::{Summary, ToolSource};
use wit_parser::{PackageMetadata, Resolve};

use super::project::{Language, kit_files};
use super::{Artifact, requirements};

/// At the top of a project, only these count as source. Logs, keys and notes are often there too.
const SOURCE_EXTENSIONS: [&str; 12] =
    ["cjs", "cts", "js", "json", "jsx", "mjs", "mts", "rs", "toml", "ts", "tsx", "wit"];
const FOLDERS_WITHOUT_SOURCE: [&str; 2] = ["docs", "tests"];

/// Puts together the folder's code and its current `plugin.yaml`.
pub async fn assemble(folder: &Path) -> Result<Artifact> {
    let (manifest, text) = PluginManifest::load(folder)?;
    let file = folder.join(&manifest.component);
    let built = read_component(&file);
    let summary = built.as_ref().ok().and_then(|wasm| Summary::of(wasm).ok());
    let code = match &built {
        _ if is_python_project(folder, summary.as_ref()) => pack_python(folder, &manifest).await?,
        Ok(wasm) => wasm.clone(),
        Err(_) if let Some(name) = lookalike(&folder.join(PLUGIN_PY)) => {
            bail!("{} has no {PLUGIN_PY}; rename {name}", folder.display())
        }
        Err(_) if Language::of(folder).is_none() && !file.exists() => bail!(no_code(folder)),
        Err(cause) => bail!("{}: {cause}", file.display()),
    };
    let wasm = complete(code, folder, &text).with_context(|| file.display().to_string())?;

    // The built file is preferred if it differs only by having a signature.
    let is_the_same = |built: &Vec<u8>| {
        *built == wasm
            || Sections::read(built).and_then(|it| it.split_signature()).is_ok_and(|(signed, _)| signed == wasm)
    };
    let artifact = match built.ok().filter(is_the_same) {
        Some(built) => Artifact::new(built),
        None => Artifact::new(wasm).map(|artifact| Artifact { unbuilt_file: Some(file.clone()), ..artifact }),
    };
    artifact.with_context(|| file.display().to_string())
}

pub fn no_code(folder: &Path) -> String {
    format!("{} has no plugin.py, plugin.js, Cargo.toml or built file; start one with `plugin new`", folder.display())
}

pub async fn pack_python(folder: &Path, manifest: &PluginManifest) -> Result<Vec<u8>> {
    requirements::install(folder).await?;
    Ok(sections::pack_python(&read_python_files(folder, manifest)?))
}

/// Adds what makes one file the whole plugin: the manifest and, if its functions are the tools, their WIT comments.
pub fn complete(mut wasm: Vec<u8>, folder: &Path, manifest: &str) -> Result<Vec<u8>> {
    let (wit, sections) = (folder.join("wit"), Sections::read(&wasm).map_err(anyhow::Error::msg)?);
    if wit.is_dir()
        && sections.last(sections::WIT_COMMENTS).is_none()
        && Summary::of(&wasm).is_ok_and(|summary| summary.tools == ToolSource::Functions)
    {
        let mut resolve = Resolve::default();
        let (package, _) = resolve.push_dir(&wit).map_err(|cause| anyhow!("{}: {cause:#}", wit.display()))?;
        let comments = PackageMetadata::extract(&resolve, package).encode()?;
        wasm = attach(wasm, sections::WIT_COMMENTS, &comments).map_err(anyhow::Error::msg)?;
    }
    attach(wasm, sections::MANIFEST, manifest.as_bytes()).map_err(anyhow::Error::msg)
}

/// Returns the built file's path, if it is safe to replace. A stranger's `plugin.yaml` could name any file.
pub fn file_to_write(folder: &Path, manifest: &PluginManifest) -> Result<PathBuf> {
    let (file, root) = (folder.join(&manifest.component), folder.canonicalize()?);
    let is_inside = file.ancestors().find_map(|it| it.canonicalize().ok()).is_some_and(|real| real.starts_with(root));
    let climbs = manifest.component.components().any(|part| part == std::path::Component::ParentDir);
    ensure!(
        is_inside && !climbs && file.extension().is_some_and(|extension| extension == "wasm"),
        "{}: component: {} isn't a .wasm file inside this folder, so it wasn't written; leave the key out",
        folder.join(PLUGIN_YAML).display(),
        manifest.component.display()
    );
    Ok(file)
}

/// Fails if the built file comes from another `plugin.yaml`, or from other source files, than the folder has now. With
/// `needs_proof`, it also fails if the folder has source files and the built file doesn't say what it came from.
pub fn check_up_to_date(path: &Path, needs_proof: bool) -> Result<()> {
    let Ok((manifest, text)) = PluginManifest::load(path) else { return Ok(()) };
    let file = path.join(&manifest.component);
    // Whatever is wrong with the file is reported when it is read.
    let Ok(built) = read_component(&file) else { return Ok(()) };
    let (Ok(sections), Ok(summary)) = (Sections::read(&built), Summary::of(&built)) else { return Ok(()) };
    let changed = match sections.last(sections::SOURCES) {
        _ if is_python_project(path, Some(&summary)) => return Ok(()),
        _ if sections.last(sections::MANIFEST).is_some_and(|embedded| embedded != text.as_bytes()) => {
            format!("{PLUGIN_YAML} has")
        }
        _ if Language::of(path).is_none() => return Ok(()),
        Some(digest) if digest != source_digest(path)?.as_bytes() => "the code has".into(),
        None if needs_proof => "the code may have".into(),
        _ => return Ok(()),
    };
    bail!("{} is out of date, as {changed} changed since it was built; run `plugin build`", file.display())
}

/// It is the same in every checkout, whether or not that has the kit.
pub fn source_digest(folder: &Path) -> Result<String> {
    let (mut listing, kit, mut ignored) = (String::new(), kit_files(folder), GitIgnored::new(folder));
    for entry in own_entries(folder) {
        let entry = entry?;
        let path = entry.path().strip_prefix(folder)?;
        let extension = path.extension().unwrap_or_default();
        let is_source = match entry.depth() {
            1 => SOURCE_EXTENSIONS.iter().any(|source| extension == *source),
            _ => extension != "wasm" && !FOLDERS_WITHOUT_SOURCE.iter().any(|other| path.starts_with(other)),
        };
        let is_kit = kit.iter().any(|(own, _)| path == Path::new(own));
        if is_source && !is_kit && entry.path().is_file() && !ignored.contains(path) {
            let mut content = read_component(entry.path()).with_context(|| entry.path().display().to_string())?;
            content.retain(|byte| *byte != b'\r');
            listing += &format!("{} {}\n", version_of(&content), path.display());
        }
    }
    Ok(version_of(listing.as_bytes()))
}
