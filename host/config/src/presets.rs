//! Ready-made sets of types for new notebooks: `core`, and each file in `.openstation/presets/`.

use formats::yaml;
use gate::WsPath;
use serde::Deserialize;

use crate::Workspace;
use crate::notebook::NoteType;
use crate::sharing::parse_span;

pub const MAX_TYPES: usize = 12;
const MAX_TEXT_CHARS: usize = 300;
const MAX_FIELDS: usize = 32;

const CORE: &str = "
name: core
description: The record of a team's work.
types:
  - {name: Project, dir: projects, description: 'An effort under way: its aim, and where it stands.'}
  - {name: Decision, dir: decisions, description: 'A choice that was made, and why.'}
  - {name: Playbook, dir: playbooks, description: The steps for a task that comes up again.}
  - {name: Term, dir: terms, description: What a word means here.}
";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// The default is the file's name.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub types: Vec<NoteType>,
}

/// Loads `core` and the workspace's presets. A preset replaces an earlier one with the same name.
pub fn load(workspace: &Workspace, problems: &mut Vec<String>) -> Vec<Preset> {
    let folder = WsPath::parse(".openstation/presets").ok().zip(workspace.files().ok());
    let files = folder.and_then(|(folder, files)| files.list(&folder).ok()).unwrap_or_default();
    let mut presets = vec![yaml::parse::<Preset>(CORE).expect("the core preset is valid")];
    for (path, _) in files {
        let Some(stem) = path.name().strip_suffix(".yaml").or(path.name().strip_suffix(".yml")) else { continue };
        let text = workspace.config_text(path.as_str(), "").map_err(|error| error.to_string());
        let parse = |text: String| yaml::parse::<Preset>(&text).and_then(|it| check_types(&it.types).map(|()| it));
        match text.and_then(|text| parse(text).map_err(|cause| format!("{path}: {cause}"))) {
            Ok(preset) => {
                let name = if preset.name.is_empty() { stem.into() } else { preset.name.clone() };
                presets.retain(|earlier| earlier.name != name);
                presets.push(Preset { name, ..preset });
            }
            Err(problem) => problems.push(problem),
        }
    }
    presets
}

pub fn check_types(types: &[NoteType]) -> Result<(), String> {
    if !(1..=MAX_TYPES).contains(&types.len()) {
        return Err(format!("types: give from 1 to {MAX_TYPES}"));
    }
    types.iter().enumerate().try_for_each(|(index, kind)| {
        let mut keys = kind.fields.iter().chain(&kind.required).flatten();
        let is_word = |text: &str, extra: &str| {
            text.starts_with(char::is_alphanumeric)
                && text.len() <= 64
                && text.chars().all(|c| c.is_alphanumeric() || extra.contains(c))
        };
        let problem = match kind {
            _ if !is_word(&kind.name, " -_") => "its name must be up to 64 letters, digits, spaces, `-` and `_`".into(),
            _ if types[..index].iter().any(|other| other.name.to_lowercase() == kind.name.to_lowercase()) => {
                "it is listed twice".into()
            }
            _ if kind.description.chars().count() > MAX_TEXT_CHARS => {
                format!("its description is over {MAX_TEXT_CHARS} characters")
            }
            NoteType { dir: Some(dir), .. } if !dir.is_empty() && !is_word(dir, "-_") => {
                "`dir` must be one plain folder name".into()
            }
            NoteType { stale_after: Some(span), .. } if span.len() > 32 || parse_span(span).is_none() => {
                "`stale_after` must be like 180d".into()
            }
            _ if keys.clone().count() > MAX_FIELDS || !keys.all(|key| is_word(key, "-_")) => {
                format!("`fields` and `required` take up to {MAX_FIELDS} plain keys")
            }
            _ => return Ok(()),
        };
        Err(format!("the type {:?}: {problem}", &kind.name[..kind.name.floor_char_boundary(64)]))
    })
}
