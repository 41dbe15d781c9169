use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::cli::terminal::{self, Screen};
use crate::mcp::ToolInfo;
use crate::plugins::{Artifact, Scratch, Source, words};
use crate::sandbox::{Outline, is_builtin};
use crate::turn::Observer;
use crate::workspace::{Config, PluginManifest, Workspace};

#[derive(clap::Args)]
pub struct Args {
    /// A folder, a .wasm file, an HTTPS URL, an OCI reference, or an installed plugin's name
    #[arg(default_value = ".")]
    source: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(workspace: &Path, args: Args) -> Result<()> {
    let installed = installed_at(workspace, &args.source).filter(|_| !Path::new(&args.source).exists());
    let source = Source::parse(
        installed.as_ref().unwrap_or(&args.source),
        if installed.is_some() { workspace } else { Path::new("") },
    )?;
    let (artifact, observer): (_, Arc<dyn Observer>) = (source.fetch(None).await?, Arc::new(Screen::default()));
    let name = match artifact.name(&source) {
        Ok(name) if installed.is_none() && !is_builtin(&name) => name.to_string(),
        _ => installed.map_or("plugin".into(), |_| args.source),
    };
    let scratch = Scratch::examine(&artifact, &name, &observer).await?;
    let (manifest, outline) = (artifact.manifest(), Outline::read(&artifact.wasm).map_err(anyhow::Error::msg)?);
    let PluginManifest { kind, description, settings, mut requests, .. } = manifest;
    requests.secrets.iter_mut().for_each(|secret| secret.env = None);
    if args.json {
        scratch.flaws().iter().for_each(terminal::warn);
        return Ok(terminal::print(json!({
            "name": name, "kind": kind, "description": description, "sha256": artifact.summary.digest,
            "tools": scratch.tools(), "imports": outline.imports, "exports": outline.exports,
            "settings": settings, "requests": requests,
        }))?);
    }
    let mut lines = introduce(&artifact, &scratch);
    lines.extend(section("It exports", outline.exports.iter().map(ToString::to_string).collect()));
    let imports = Vec::from_iter(words::imports(&outline.imports)).join(", ");
    lines.extend(section("Its code imports, which grants nothing", vec![imports]));
    lines.extend(section("Settings", settings.iter().map(|(key, value)| format!("{key}: {value}")).collect()));
    let asked = section("It asks to", words::capabilities(&requests, &settings));
    lines.extend(if asked.is_empty() { vec!["It asks for no files, network or secrets.".into()] } else { asked });
    Ok(lines.iter().try_for_each(terminal::print)?)
}

fn installed_at(workspace: &Path, name: &str) -> Option<String> {
    let config = Config::load(&Workspace::open(workspace).ok()?).ok()?;
    let linked = config.manifest.plugins.get(name)?.path.as_ref().map(|path| path.display().to_string());
    linked.or(config.lock.plugins.get(name).map(|pin| pin.file(name)))
}

pub fn introduce(artifact: &Artifact, scratch: &Scratch) -> Vec<String> {
    let PluginManifest { kind, description, .. } = artifact.manifest();
    scratch.flaws().iter().for_each(terminal::warn);
    let heading = [
        one_line(format!("{}, a plugin for the {kind} world. {description:.200}", scratch.name).trim_end()),
        format!("sha256: {}", artifact.summary.digest),
        words::role(kind).into(),
    ];
    let tool = |tool: ToolInfo| {
        let mark = if tool.annotations.read_only_hint { " (read-only)" } else { "" };
        format!("{}{mark}: {:.120}", tool.name, tool.description.lines().next().unwrap_or_default())
    };
    heading.into_iter().chain(section("Tools", scratch.tools().into_iter().map(tool).collect())).collect()
}

/// Nothing if there are no items.
pub fn section(heading: &str, items: Vec<String>) -> Vec<String> {
    let heading = (!items.is_empty()).then(|| format!("{heading}:"));
    heading.into_iter().chain(items.iter().map(|item| format!("  - {}", one_line(item)))).collect()
}

/// A plugin's own words mustn't pass for further lines of ours.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
