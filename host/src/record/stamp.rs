//! Sets the frontmatter that is the host's to set, and leaves every other byte as it was.

use serde_yaml::{Mapping, Value};

use super::Generated;
use crate::workspace::{Document, Fields};

const HOST_KEYS: [&str; 3] = ["status", "generated", "verified"];

pub struct Stamped {
    pub text: String,
    pub fields: Fields,
}

/// `previous` is the frontmatter of the note being replaced. The error says what to fix.
pub fn stamp(text: &str, previous: Option<&Fields>, generated: &Generated) -> Result<Stamped, String> {
    let document = Document::split(text);
    let given = document.fields()?;
    // Other readers would merge in what this hides, `verified` included.
    if given.0.contains_key("<<") {
        return Err("the frontmatter has a `<<` merge key; write the keys out".into());
    }
    let was_deprecated =
        previous.and_then(|fields| fields.text("status")).is_some_and(|it| it.eq_ignore_ascii_case("deprecated"));
    let newline = line_end(text);

    // JSON strings are YAML strings too.
    let [by, at] = [&generated.by, &generated.at].map(|text| serde_json::Value::from(text.as_str()));
    let mut ours = vec![
        ("status", if was_deprecated { "deprecated" } else { "draft" }.to_owned()),
        ("generated", format!("{{ by: {by}, at: {at} }}")),
    ];
    if !given.0.contains_key("type") {
        ours.insert(
            0,
            ("type", given.text("type").map_or("Note".into(), |kind| serde_json::Value::from(kind).to_string())),
        );
    }
    let line = |(key, value): &(&str, String)| format!("{key}: {value}{newline}");

    let mut yaml = String::new();
    let mut unplaced = ours.clone();
    for (key, entry) in document.frontmatter.iter().flat_map(|block| block.entries()) {
        match unplaced.iter().position(|(name, _)| Some(*name) == key) {
            Some(position) => {
                let replacement = line(&unplaced.remove(position));
                yaml += if says_the_same(entry, &replacement) { entry } else { &replacement };
            }
            None if key.is_some_and(is_host_key) => {}
            None => yaml += entry,
        }
    }
    yaml.extend(unplaced.iter().map(line));

    let fence = format!("---{newline}");
    let (opening, closing) =
        document.frontmatter.as_ref().map_or((&*fence, &*fence), |block| (block.opening, block.closing));
    let text = [document.bom, opening, &yaml, closing, document.body].concat();

    // The edit went by lines, so have the parser confirm that it did just what was meant.
    let mut expected: Mapping = given.0.into_iter().filter(|(key, _)| !key.as_str().is_some_and(is_host_key)).collect();
    expected.extend(parse(&ours.iter().map(line).collect::<String>()).unwrap_or_default());
    match Document::split(&text).fields() {
        Ok(fields) if fields.0 == expected => Ok(Stamped { text, fields }),
        _ => Err("the frontmatter can't be edited safely; write it as plain `key: value` lines".into()),
    }
}

pub fn is_host_key(key: &str) -> bool {
    HOST_KEYS.iter().any(|name| name.eq_ignore_ascii_case(key))
}

/// How the first line of `text` ends.
pub fn line_end(text: &str) -> &'static str {
    if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}

fn says_the_same(a: &str, b: &str) -> bool {
    parse(a).is_some_and(|a| Some(a) == parse(b))
}

fn parse(yaml: &str) -> Option<Mapping> {
    crate::workspace::yaml::parse::<Value>(yaml).ok()?.as_mapping().cloned()
}
