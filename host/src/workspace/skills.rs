//! `.claude/skills/<name>/SKILL.md`, as one gate sees them.

use super::{Document, Files, MAX_CONFIG_BYTES};
use crate::gate::{Access, Gate, Kind, WsPath};

pub struct Skill {
    /// Its folder's name, which is what rules match.
    pub name: String,
    /// The `name` in its frontmatter.
    pub alias: Option<String>,
    pub description: String,
    pub folder: WsPath,
    pub body: String,
}

/// The skills that an agent under `gate` may load. One that it may not leaves no trace.
pub fn available_skills(files: &Files, gate: &Gate) -> Vec<Skill> {
    let folders = WsPath::parse(".claude/skills").ok().and_then(|path| files.list(&path).ok());
    folders.into_iter().flatten().filter_map(|(folder, _)| load(files, gate, folder)).collect()
}

fn load(files: &Files, gate: &Gate, folder: WsPath) -> Option<Skill> {
    let file = folder.join("SKILL.md").ok()?;
    gate.check_skill(folder.name()).ok()?;
    gate.check_path("Skill", Access::Load, &file, Kind::File).ok()?;

    let text = String::from_utf8_lossy(&files.read(&file, MAX_CONFIG_BYTES).ok()?).replace("\r\n", "\n");
    let document = Document::split(&text);
    let fields = document.loose_fields();
    let is_on = |value: String| ["true", "yes", "on"].contains(&value.to_lowercase().as_str());
    let alias = fields.text("name");
    if fields.text("disable-model-invocation").is_some_and(is_on)
        || alias.as_ref().is_some_and(|it| gate.restricts_skill(it))
    {
        return None;
    }
    let body = document.body.trim();
    Some(Skill {
        name: folder.name().into(),
        alias,
        description: fields.text("description").unwrap_or_else(|| body.lines().next().unwrap_or_default().into()),
        body: body.into(),
        folder,
    })
}
