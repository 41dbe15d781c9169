//! The `plugin call` command, which runs one of a project's tools in a workspace that is then thrown away.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use agent::Observer;
use anyhow::{Context, Result, bail, ensure};
use base::suggest::did_you_mean;
use config::{Capabilities, ConfigError, PluginKind, Settings};
use gate::OKF;
use walkdir::WalkDir;

use super::author::read_and_repack;
use super::offer::Flags;
use super::secret_flags;
use crate::cli::terminal;
use crate::cli::tool::{self, Report};
use crate::plugins::{Conditions, Scratch, words};

#[derive(clap::Args)]
#[command(override_usage = "openstation plugin call [OPTIONS] [PROJECT] <TOOL> [JSON]")]
pub struct Args {
    /// The project's folder or .wasm file, unless it is the current folder; the tool's name; and its arguments, as a JSON
    /// object or `-` for standard input
    #[arg(value_name = "WORD", required = true, num_args = 1..=3)]
    words: Vec<String>,
    /// Set one of the plugin's settings. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// The environment variable that holds a secret for the plugin, as VARIABLE[,HOST]. Without it, none is sent
    #[arg(long = "secret", value_name = "VARIABLE")]
    secrets: Vec<String>,
    /// Give it a copy of this folder as okf/
    #[arg(long, value_name = "FOLDER")]
    notes: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let is_arguments = |word: &str| word == "-" || word.contains(['{', ':', '=', '[']);
    let (project, tool, arguments) = match Vec::from_iter(args.words.iter().map(String::as_str))[..] {
        [project, tool, arguments] => (project, tool, arguments),
        [tool, arguments] if is_arguments(arguments) => (".", tool, arguments),
        [project, tool] => (project, tool, "{}"),
        ref words => (".", words.first().copied().unwrap_or_default(), "{}"),
    };
    let arguments = tool::parse_arguments(arguments)?;
    let (artifact, name) = read_and_repack(Path::new(project)).await?;
    let (manifest, prefix) = (artifact.manifest(), gate::rule_text::tool_prefix(&name));
    let tool = tool.trim_start_matches(&prefix);
    ensure!(
        manifest.kind == PluginKind::Tool,
        "{name} is a {}, so it has no tools; try it with `plugin test`",
        manifest.kind
    );

    let (flags, mut settings) = (Flags { settings: args.settings, ..Flags::default() }, Settings::new());
    flags.change_settings(&name, Some(&manifest.settings), &mut settings)?;
    manifest.settings.check_required(&settings, |key| format!("pass --set {key}=…")).map_err(ConfigError::new)?;
    let in_force = manifest.settings.filled_in(&settings);
    let variables = secret_flags::assign(&args.secrets, &manifest.requests.secrets, &[], &in_force)?;
    let network = Capabilities { hosts: manifest.requests.hosts.clone(), ..Capabilities::default() };
    words::capabilities(&network, &in_force).iter().for_each(|line| terminal::inform(format!("It may {line}.")));

    let report = Arc::new(Report::default());
    let observer: Arc<dyn Observer> = report.clone();
    let conditions =
        Conditions { settings, safe: vec![tool.into()], secret_variables: Some(variables), ..Conditions::default() };
    let scratch = Scratch::open(&artifact, &name, &conditions, &observer).await?;
    scratch.tool_warnings().iter().for_each(terminal::warn);
    if let Some(notes) = &args.notes {
        copy_notes(notes, &scratch.live_config.backend.workspace.root().join(OKF))?;
    }
    let tools = scratch.tools_without_prefix();
    let names = tools.iter().map(|tool| tool.name.as_str());
    if !names.clone().any(|name| name == tool) {
        bail!(ConfigError::new(format!("{name} has no tool `{tool}`{}", did_you_mean(tool, names))));
    }
    tool::call(&*scratch.agent()?, &format!("{prefix}{tool}"), arguments, &report, args.json).await
}

fn copy_notes(from: &Path, to: &Path) -> Result<()> {
    ensure!(from.is_dir(), "--notes: there is no folder {}", from.display());
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || entry.file_name() == ".notebook.yaml"
            || !entry.file_name().to_string_lossy().starts_with('.')
    };
    for entry in WalkDir::new(from).into_iter().filter_entry(is_visible) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() || entry.depth() == 0 {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target).with_context(|| entry.path().display().to_string())?;
        }
    }
    Ok(())
}
