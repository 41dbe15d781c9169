//! The commands for plugin authors, which need no workspace: `new`, `build`, `test`, `sign` and `push`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use agent::Observer;
use agent::plugins::check_plugin_name;
use anyhow::{Context, Result, bail, ensure};
use config::{ConfigError, Name, PLUGIN_YAML, PluginKind, PluginManifest};

use crate::cli::terminal::Screen;
use crate::cli::{exit_code, terminal};
use crate::plugins::build::replace;
use crate::plugins::cases::Verdict;
use crate::plugins::project::{Language, Template};
use crate::plugins::{self, Artifact, Scratch, Source, cases, folder, project, registry, signature, tags, words};

#[derive(clap::Args)]
pub struct New {
    /// The name of the plugin and of its new folder
    name: Name,
    /// The kind of plugin to create
    #[arg(long, default_value = "tool")]
    kind: Template,
    /// The language to write it in. Connectors and executors have templates only in Rust
    #[arg(long, default_value = "rust")]
    lang: Language,
}

#[derive(clap::Args)]
pub struct Test {
    /// The folder that holds plugin.yaml. In that folder, it can be left out
    folder: Option<String>,
    /// Run only the cases whose names contain this text
    filter: Option<String>,
}

#[derive(clap::Args)]
pub struct Sign {
    /// A project's folder, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// The private key, or the public key of one that ssh-agent holds
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Push {
    /// A project's folder, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// Where to publish it, such as ghcr.io/team/name:1.0. Without a tag, the plugin's version is used
    reference: String,
    /// Replace a different file that was published as the same version
    #[arg(long)]
    force: bool,
}

pub fn new(New { name, kind, lang }: New) -> Result<()> {
    check_plugin_name(&name, kind.kind()).map_err(|problem| ConfigError::in_file(&name, problem))?;
    project::create(Path::new(&*name), &name, kind, lang)?;
    terminal::print(format!("created {name}/"))?;
    let build = (lang != Language::Python).then(|| format!("build {name}"));
    let call = matches!(kind, Template::Tool).then(|| format!(r#"call {name} count '{{"path": "okf/index.md"}}'"#));
    let steps = build.into_iter().chain(call).chain([format!("test {name}")]);
    terminal::inform(format!("Next:{}", String::from_iter(steps.map(|step| format!("\n  openstation plugin {step}")))));
    Ok(())
}

pub async fn build(folder: &Path) -> Result<()> {
    let file = plugins::build::build(folder).await?;
    let (artifact, _) = load_and_check(folder).await?;
    Ok(terminal::print(format!("built {} ({} KiB)", file.display(), artifact.wasm.len().div_ceil(1024)))?)
}

pub async fn test(Test { folder, filter }: Test) -> Result<ExitCode> {
    let is_project = |folder: &str| Path::new(folder).join(PLUGIN_YAML).exists();
    let (folder, filter) = match (folder, filter) {
        (Some(word), None) if !is_project(&word) && is_project(".") => (".".into(), word),
        (folder, filter) => (PathBuf::from(folder.unwrap_or(".".into())), filter.unwrap_or_default()),
    };
    let (cases, skipped): (Vec<_>, Vec<_>) =
        cases::load(&folder)?.into_iter().partition(|case| case.name.to_lowercase().contains(&filter.to_lowercase()));
    if cases.is_empty() {
        let names = Vec::from_iter(skipped.iter().map(|case| format!("{:?}", case.name))).join(", ");
        bail!(ConfigError::in_file(cases::TESTS_YAML, format!("no case has {filter:?} in its name; they are {names}")));
    }
    let (artifact, name) = load_and_check(&folder).await?;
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
    let skipped = if skipped.is_empty() { String::new() } else { format!(", {} filtered out", skipped.len()) };
    terminal::print(format!("{} passed, {failed} failed{skipped}", cases.len() - failed))?;
    Ok(exit_code(failed == 0))
}

pub async fn sign(Sign { plugin, key }: Sign) -> Result<()> {
    let (artifact, _) = load_and_check(&plugin).await?;
    let file =
        if plugin.is_dir() { folder::file_to_write(&plugin, &PluginManifest::load(&plugin)?.0)? } else { plugin };
    let signed = Artifact::new(signature::sign(&artifact.wasm, &key)?)?;
    replace(&file, &signed.wasm)?;
    let (signer, digest) = (signed.signer.unwrap_or_default(), signed.summary.digest);
    Ok(terminal::print(format!("signed {}\nsigner: {signer}\nsha256: {digest}", file.display()))?)
}

pub async fn push(Push { plugin, reference, force }: Push) -> Result<()> {
    registry::reference(&reference).map_err(ConfigError::new)?;
    let (artifact, _) = load_and_check(&plugin).await?;
    let reference = tags::check_release(&reference, &artifact, force).await?;
    let (digest, signer) = (artifact.summary.digest.clone(), artifact.signer.clone());
    registry::push(&reference, artifact).await.with_context(|| format!("can't push to {reference}"))?;
    let signer = signer.unwrap_or("none; `plugin sign` signs it".into());
    Ok(terminal::print(format!("pushed {reference}\nsigner: {signer}\nsha256: {digest}"))?)
}

/// Reads a project. A Python project's packed file is written again if it differs, so that what ships is what was tried.
pub async fn read_and_repack(path: &Path) -> Result<(Artifact, Name)> {
    folder::check_up_to_date(path, true)?;
    let artifact = Artifact::read(path).await?;
    if let Some(file) = artifact.unbuilt_file.as_ref().filter(|file| file.exists()) {
        if Language::of(path) == Some(Language::Python) {
            if Artifact::read(file).await.is_ok_and(|old| old.signer.is_some()) {
                terminal::inform(format!("The project has changed, so {} loses its old signature.", file.display()));
            }
            replace(&folder::file_to_write(path, &artifact.manifest())?, &artifact.wasm)?;
        } else {
            terminal::inform(format!("{} lacks its {PLUGIN_YAML} until you run `plugin build`", file.display()));
        }
    }
    let name = artifact.name(&Source::Path(path.canonicalize()?))?;
    Ok((artifact, name))
}

/// Reads a plugin, checks that it loads, and warns about each tool that agents wouldn't be offered.
async fn load_and_check(path: &Path) -> Result<(Artifact, Name)> {
    let (artifact, name) = read_and_repack(path).await?;
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let scratch = Scratch::load_artifact(&artifact, &name, &observer).await?;
    let warnings = scratch.tool_warnings();
    ensure!(
        artifact.summary.kind != PluginKind::Tool || !scratch.tools().is_empty() || !warnings.is_empty(),
        "{name} has no tools{}",
        words::why_no_tools(&artifact, &scratch)
    );
    warnings.iter().for_each(terminal::warn);
    Ok((artifact, name))
}
