//! The commands for plugin authors, which need no workspace: `new`, `build`, `test` and `push`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use agent::Observer;
use agent::plugins::check_plugin_name;
use anyhow::{Context, Result};
use config::{ConfigError, Name, PluginKind};

use crate::cli::terminal::Screen;
use crate::cli::{exit_code, terminal};
use crate::plugins;
use crate::plugins::cases::Verdict;
use crate::plugins::project::Language;
use crate::plugins::{Artifact, Scratch, Source, cases, project, registry};

#[derive(clap::ValueEnum, Clone, Copy)]
enum Kind {
    Tool,
    Connector,
    Executor,
}

#[derive(clap::Args)]
pub struct New {
    /// The name of the plugin and of its new folder
    name: Name,
    /// The kind of plugin to create
    #[arg(long, default_value = "tool")]
    kind: Kind,
    /// The language to write it in. Connectors and executors have templates only in Rust
    #[arg(long, default_value = "rust")]
    lang: Language,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Push {
    /// A project's folder, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// Where to publish it, such as ghcr.io/team/name:1.0
    reference: String,
}

pub fn new(New { name, kind, lang }: New) -> Result<()> {
    let kind = match kind {
        Kind::Tool => PluginKind::Tool,
        Kind::Connector => PluginKind::Connector,
        Kind::Executor => PluginKind::Executor,
    };
    check_plugin_name(&name, kind).map_err(|problem| ConfigError::in_file(&name, problem))?;
    project::create(Path::new(&*name), &name, kind, lang)?;
    terminal::print(format!("created {name}/"))?;
    terminal::inform(format!("Next:\n  openstation plugin build {name}\n  openstation plugin test {name}"));
    Ok(())
}

pub async fn build(folder: &Path) -> Result<()> {
    let file = plugins::build::build(folder)?;
    let (artifact, _) = load_and_check(folder).await?;
    Ok(terminal::print(format!("built {} ({} KiB)", file.display(), artifact.wasm.len() >> 10))?)
}

pub async fn test(folder: &Path) -> Result<ExitCode> {
    let cases = cases::load(folder)?;
    let (artifact, name) = load_and_check(folder).await?;
    let mut failed = 0;
    for case in &cases {
        let broken = |error| Verdict { problems: vec![format!("{error:#}")], remarks: Vec::new() };
        let Verdict { problems, remarks } = case.run(&artifact, &name).await.unwrap_or_else(broken);
        terminal::print(format!("{} {}", if problems.is_empty() { "ok  " } else { "FAIL" }, case.name))?;
        for line in remarks.iter().chain(&problems).flat_map(|detail| detail.lines()) {
            terminal::print(format!("       {line}"))?;
        }
        failed += usize::from(!problems.is_empty());
    }
    terminal::print(format!("{} passed, {failed} failed", cases.len() - failed))?;
    Ok(exit_code(failed == 0))
}

pub async fn push(Push { plugin, reference }: Push) -> Result<()> {
    let reference = registry::reference(&reference).map_err(ConfigError::new)?;
    let (artifact, _) = load_and_check(&plugin).await?;
    let digest = artifact.summary.digest.clone();
    registry::push(&reference, artifact).await.with_context(|| format!("can't push to {reference}"))?;
    Ok(terminal::print(format!("pushed {reference}\nsha256: {digest}"))?)
}

/// Reads a plugin, checks that it loads, and warns about each tool that agents wouldn't be offered.
async fn load_and_check(path: &Path) -> Result<(Artifact, Name)> {
    let artifact = Artifact::read(path)?;
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let name = artifact.name(&Source::Path(path.canonicalize()?))?;
    let tool_warnings = Scratch::load_artifact(&artifact, &name, &observer).await?.tool_warnings();
    tool_warnings.iter().for_each(terminal::warn);
    Ok((artifact, name))
}
