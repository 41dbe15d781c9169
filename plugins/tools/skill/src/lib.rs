//! `Skill`: a skill's instructions, with its placeholders filled in.

use openstation_sdk::{Result, export_tools, skills, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// A name from the skill list.
    skill: String,
    /// Text for the skill to work on.
    #[serde(default)]
    args: String,
}

/// Loads a skill's instructions. Load one before doing the work that its description covers.
#[tool(name = "Skill", read_only)]
fn skill(arguments: Arguments) -> Result<String> {
    let skill = skills::load(&arguments.skill)?;
    let body = fill(&skill.body, &skill.folder, &arguments.args);
    Ok(format!("This skill's folder is {}.\n\n{body}", skill.folder))
}

/// Fills in the placeholders in a single pass, so that a `$` in the arguments is never expanded.
fn fill(body: &str, folder: &str, arguments: &str) -> String {
    let mut pieces = body.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_digits = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let position = piece[..piece.len() - after_digits.len()].parse().ok();
        if let Some(rest) = piece.strip_prefix("ARGUMENTS") {
            filled.extend([arguments, rest]);
        } else if let Some(rest) = piece.strip_prefix("{CLAUDE_SKILL_DIR}") {
            filled.extend([folder, rest]);
        } else if let Some(word) = position.and_then(|position| arguments.split_whitespace().nth(position)) {
            filled.extend([word, after_digits]);
        } else {
            filled.extend(["$", piece]);
        }
    }
    filled
}

export_tools!(skill);
