//! Describes a plugin for `inspect` and `add`. The operator sees everything that a model will be told about its tools.

use std::path::PathBuf;

use base::text::single_spaced;
use config::{PluginManifest, Settings};
use mcp::ToolInfo;
use serde_json::Value;

use crate::cli::terminal;
use crate::plugins::{Artifact, Scratch, words};

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

pub fn describe_plugin(artifact: &Artifact, scratch: &Scratch) -> Vec<String> {
    let manifest = artifact.manifest();
    let (kind, description) = (manifest.kind, &manifest.description);
    scratch.tool_warnings().iter().for_each(terminal::warn);
    let mut lines = vec![one_line(&format!("{}, a plugin for the {kind} world. {description}", scratch.name))];
    lines.extend(
        claims(&manifest).into_iter().filter_map(|(label, text)| Some(one_line(&format!("{label}: {}", text?)))),
    );
    lines.push(format!("sha256: {}", artifact.summary.digest));
    let unbuilt =
        |file: &PathBuf| format!("  That is the digest of {} once `plugin build` has written it.", file.display());
    lines.extend(artifact.unbuilt_file.as_ref().map(unbuilt));
    lines.push(format!("signer: {}", artifact.signer.as_deref().unwrap_or("none, so nothing shows who made it")));
    lines.push(words::kind_of_plugin(kind));
    let tools = scratch.tools();
    lines.extend((!tools.is_empty()).then(|| "Tools:".into()));
    lines.extend(tools.iter().flat_map(|tool| describe_plugin_tool(tool, scratch)));
    lines
}

/// What a plugin says about itself, with a label for each part.
pub fn claims(manifest: &PluginManifest) -> [(&'static str, Option<String>); 4] {
    [
        ("version", manifest.version.as_ref().map(ToString::to_string)),
        ("authors", Some(manifest.authors.join(", ")).filter(|names| !names.is_empty())),
        ("licence", manifest.license.clone()),
        ("homepage", manifest.homepage.clone()),
    ]
}

pub fn describe_plugin_tool(tool: &ToolInfo, scratch: &Scratch) -> Vec<String> {
    describe_tool(
        tool,
        tool.annotations.read_only_hint.then_some("read-only").into_iter().chain(scratch.declarations(tool)),
    )
}

/// Lists each setting, with its value among `values`.
pub fn describe_settings(manifest: &PluginManifest, values: &Settings) -> Vec<String> {
    let describe = |(key, value): (&String, &Value)| {
        let setting = manifest.settings.get(key).cloned().unwrap_or_default();
        let notes =
            setting.value_type.map(|it| it.in_words()).into_iter().chain(setting.required.then_some("required"));
        let notes = Some(Vec::from_iter(notes).join(", ")).filter(|notes| !notes.is_empty());
        let value = show_setting(value);
        format!(
            "{key}: {value} {} {}",
            notes.map(|notes| format!("({notes})")).unwrap_or_default(),
            setting.description
        )
    };
    section("Settings", values.iter().map(describe).collect())
}

pub fn show_setting(value: &Value) -> String {
    if value.is_null() { "not set".into() } else { value.to_string() }
}

/// Formats a heading and a list of items, or returns no lines if there are no items.
pub fn section(heading: &str, items: Vec<String>) -> Vec<String> {
    let heading = (!items.is_empty()).then(|| format!("{heading}:"));
    heading.into_iter().chain(items.iter().map(|item| format!("  - {}", one_line(item)))).collect()
}

pub fn describe_tool<'a>(tool: &ToolInfo, marks: impl Iterator<Item = &'a str>) -> Vec<String> {
    let marks = Vec::from_iter(marks);
    let mark = if marks.is_empty() { String::new() } else { format!(" ({})", marks.join(", ")) };
    let mut lines = vec![format!("  - {}", one_line(&format!("{}{mark}: {}", tool.name, tool.description)))];
    describe_schema("argument", &tool.input_schema, &mut lines);
    tool.output_schema.iter().for_each(|schema| describe_schema("output", schema, &mut lines));
    lines
}

/// Adds a line for each property and each piece of text in a schema. Even a name or a default value can carry
/// instructions for the model.
fn describe_schema(place: &str, schema: &Value, lines: &mut Vec<String>) {
    match schema {
        Value::String(text) => lines.push(format!("      {}", one_line(&format!("{place}: {text}")))),
        Value::Array(items) => items.iter().for_each(|item| describe_schema(place, item, lines)),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                let is_type = |value: &Value| value.as_str().is_some_and(|name| TYPES.contains(&name));
                let is_property =
                    |name: &Value| name.as_str().is_some_and(|name| schema["properties"].get(name).is_some());
                match (&**keyword, value) {
                    ("type", Value::Array(names)) if names.iter().all(is_type) => {}
                    ("type", name) if is_type(name) => {}
                    ("required", Value::Array(names)) if names.iter().all(is_property) => {}
                    ("additionalProperties", Value::Bool(_))
                    | ("minimum" | "maximum" | "minItems" | "maxItems" | "minLength" | "maxLength", Value::Number(_)) =>
                        {}
                    ("description" | "items", inner) => describe_schema(place, inner, lines),
                    ("properties", Value::Object(properties)) => {
                        properties.iter().for_each(|(name, it)| describe_named(&format!("{place} {name}"), it, lines));
                    }
                    _ => describe_named(&format!("{place}, {keyword}"), value, lines),
                }
            }
        }
        _ => {}
    }
}

/// Like `describe_schema`, but adds a line with the name even if the schema contains no text.
fn describe_named(place: &str, schema: &Value, lines: &mut Vec<String>) {
    let count = lines.len();
    describe_schema(place, schema, lines);
    if lines.len() == count {
        let value = if schema.is_object() { String::new() } else { format!(": {schema}") };
        lines.push(format!("      {}", one_line(&format!("{place}{value}"))));
    }
}

/// Puts a plugin's text on one line and escapes invisible characters, so that the text can't imitate the host's output
/// or hide anything.
fn one_line(text: &str) -> String {
    let is_invisible = |c: char| matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
    let spell = |c: char| if is_invisible(c) { c.escape_unicode().collect() } else { String::from(c) };
    single_spaced(text).chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_word_of_a_schema_is_shown() {
        let schema = serde_json::json!({
            "type": "object", "required": ["path", "ONE"], "TWO": 1, "$defs": {"a": {"title": "THREE"}},
            "properties": {
                "path": {"type": "string", "description": "A file.\n\nFOUR\u{e0041}", "default": {"type": "FIVE"}},
                "SIX": {"anyOf": [{"enum": ["SEVEN"]}, {"type": "null"}]},
                "EIGHT": {"type": "integer"},
            },
        });
        let mut lines = Vec::new();
        super::describe_schema("argument", &schema, &mut lines);
        assert!(lines.contains(&"      argument path: A file. FOUR\\u{e0041}".into()), "{lines:#?}");
        for word in ["ONE", "TWO", "THREE", "FIVE", "SIX", "SEVEN", "EIGHT"] {
            assert!(lines.concat().contains(word), "{word} in {lines:#?}");
        }
    }
}
