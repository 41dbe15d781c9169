//! Loads the skills in `.claude/skills/<name>/SKILL.md`, and filters them by a gate.

use config::MAX_CONFIG_BYTES;
use files::Files;
use formats::Document;
use gate::{Access, Gate, Kind, Refusal, RefusalKind, Tool, WsPath};

pub struct Skill {
    /// Its folder's name, which is what rules match.
    pub name: String,
    /// The `name` in its frontmatter.
    pub alias: Option<String>,
    pub description: String,
    pub folder: WsPath,
    pub body: String,
    file: WsPath,
}

impl Skill {
    /// Returns the gate's verdicts on the skill's name, its file and its alias. The alias needs no allow rule, but a
    /// deny or ask rule for it applies.
    pub fn verdicts(&self, gate: &Gate) -> impl Iterator<Item = Result<(), Refusal>> {
        let by_alias = self.alias.as_ref().map(|alias| gate.check_skill(alias).map(drop));
        let by_alias = by_alias
            .filter(|verdict| verdict.as_ref().is_err_and(|refusal| refusal.kind != RefusalKind::NoMatchingRule));
        let by_file = gate.check_path(&Tool::default(), Access::Load, &self.file, Kind::File).map(drop);
        [gate.check_skill(&self.name).map(drop), by_file].into_iter().chain(by_alias)
    }
}

/// Lists the skills that an agent may load under `gate`, with or without approval. Other skills are left out entirely.
///
/// `needs_no_allow` is true if a hook or a person has allowed the call, so that a skill with no matching rule is listed
/// too.
pub fn available_skills(files: &Files, gate: &Gate, needs_no_allow: bool) -> Vec<Skill> {
    let folders = WsPath::parse(".claude/skills").ok().and_then(|path| files.list(&path).ok());
    let may_be_lifted =
        |refusal: Refusal| refusal.needs_approval() || (needs_no_allow && refusal.kind == RefusalKind::NoMatchingRule);
    let skills = folders.into_iter().flatten().filter_map(|(folder, _)| load(files, folder));
    skills.filter(|skill| skill.verdicts(gate).filter_map(Result::err).all(may_be_lifted)).collect()
}

fn load(files: &Files, folder: WsPath) -> Option<Skill> {
    let file = folder.join("SKILL.md").ok()?;
    let text = String::from_utf8_lossy(&files.read(&file, MAX_CONFIG_BYTES).ok()?).replace("\r\n", "\n");
    let document = Document::split(&text);
    let fields = document.loose_fields();
    let is_on = |value: String| ["true", "yes", "on"].contains(&value.to_lowercase().as_str());
    if fields.text("disable-model-invocation").is_some_and(is_on) {
        return None;
    }
    let body = document.body.trim();
    Some(Skill {
        name: folder.name().into(),
        alias: fields.text("name"),
        description: fields.text("description").unwrap_or_else(|| body.lines().next().unwrap_or_default().into()),
        body: body.into(),
        folder,
        file,
    })
}
