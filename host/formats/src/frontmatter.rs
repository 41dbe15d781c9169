//! Changes some of a note's frontmatter, and leaves every other byte as it was.

use serde_json::{Value, json};
use serde_yaml::Mapping;

use crate::{Document, Fields, Frontmatter, yaml};

/// Some YAML reader takes each of these words for something other than text.
pub const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub struct Edited {
    pub text: String,
    pub fields: Fields,
}

/// Sets each key in `changes` to the given YAML text, or removes it for `None`. Existing keys are matched in any letter
/// case. The error says what to fix.
pub fn edit(text: &str, changes: &[(&str, Option<String>)]) -> Result<Edited, String> {
    let document = Document::split(text);
    let given = document.fields()?;
    // Other YAML readers expand a merge key, so it could set a field such as `verified` without this code seeing it.
    if given.0.contains_key("<<") || changes.iter().any(|(key, value)| *key == "<<" && value.is_some()) {
        return Err("the frontmatter has a `<<` merge key; write the keys out".into());
    }
    if let Some(block) = &document.frontmatter {
        check_plain(block)?;
    }
    let newline = line_end(text);
    let is_changed = |key: &str| changes.iter().any(|(name, _)| name.eq_ignore_ascii_case(key));
    let line = |key, value: &String| {
        let gap = if value.starts_with(['\r', '\n']) { "" } else { " " };
        format!("{}:{gap}{value}{newline}", quote_key_if_needed(key))
    };
    let lines = Vec::from_iter(changes.iter().filter_map(|(key, value)| Some((*key, line(key, value.as_ref()?)))));

    let (mut yaml, mut unplaced) = (String::new(), lines.clone());
    for (key, entry) in document.frontmatter.iter().flat_map(|block| block.entries()) {
        // A key in quotes may hold escapes, which only the parser can read.
        let quoted = if entry.starts_with(['"', '\'']) { parse(entry) } else { None };
        let key = quoted.as_ref().and_then(|entry| entry.keys().next()?.as_str()).or(key);
        match unplaced.iter().position(|(name, _)| Some(*name) == key) {
            Some(position) => {
                let (_, replacement) = unplaced.remove(position);
                // Keep the author's formatting if the value hasn't changed.
                let is_unchanged = parse(entry).is_some_and(|old| Some(old) == parse(&replacement));
                yaml += if is_unchanged { entry } else { &replacement };
            }
            None if key.is_some_and(is_changed) => {}
            None => yaml += entry,
        }
    }
    yaml.extend(unplaced.into_iter().map(|(_, line)| line));

    let fence = format!("---{newline}");
    let (opening, closing) =
        document.frontmatter.as_ref().map_or((&*fence, &*fence), |block| (block.opening, block.closing));
    let text = [document.bom, opening, &yaml, closing, document.body].concat();

    // The edit worked on lines of text, so parse the result to confirm that only the intended fields changed.
    let mut expected: Mapping = given.0.into_iter().filter(|(key, _)| !key.as_str().is_some_and(is_changed)).collect();
    expected.extend(parse(&String::from_iter(lines.into_iter().map(|(_, line)| line))).unwrap_or_default());
    match Document::split(&text).fields() {
        Ok(fields) if fields.0 == expected => Ok(Edited { text, fields }),
        _ => Err("the frontmatter can't be edited safely; write it as plain `key: value` lines".into()),
    }
}

/// Refuses the spellings in which another YAML reader could find keys that ours doesn't, such as `!!merge x:`.
fn check_plain(block: &Frontmatter<'_>) -> Result<(), String> {
    // Readers disagree on whether these end a line, or are part of a key.
    if block.yaml.replace("\r\n", "").contains(['\r', '\u{85}', '\u{2028}', '\u{2029}', '\u{feff}']) {
        return Err("the frontmatter holds an invisible line break or byte-order mark; retype that line".into());
    }
    let has_unusual_start =
        |entry: &str| entry.starts_with([' ', '\t', '!', '&', '*', '?', '%', '{']) || entry.starts_with("---");
    let is_comment = |entry: &str| entry.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
    if block.entries().into_iter().any(|(key, entry)| key.is_some() && has_unusual_start(entry) && !is_comment(entry)) {
        return Err(
            "the frontmatter has a key with a tag, an anchor or an indent; write plain `key: value` lines".into()
        );
    }
    Ok(())
}

/// Formats a value for frontmatter. It uses JSON, which all YAML readers agree on: `no` stays a string instead of
/// becoming `false`.
pub fn format_value(value: &Value) -> String {
    // JSON allows these characters unescaped, but YAML doesn't.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        _ => c.into(),
    };
    value.to_string().chars().map(escape).collect()
}

fn quote_key_if_needed(key: &str) -> String {
    let is_word = key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let is_keyword = KEYWORDS.contains(&key.to_lowercase().as_str());
    if is_word && !is_keyword { key.into() } else { format_value(&json!(key)) }
}

/// The line ending that the first line of `text` uses.
pub fn line_end(text: &str) -> &'static str {
    if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}

fn parse(text: &str) -> Option<Mapping> {
    yaml::parse::<serde_yaml::Value>(text).ok()?.as_mapping().cloned()
}

#[cfg(test)]
mod tests {
    use super::edit;

    fn set(text: &str, key: &str, value: &str) -> Result<String, String> {
        edit(text, &[(key, Some(value.into()))]).map(|edited| edited.text)
    }

    #[test]
    fn a_key_that_needs_quotes_can_be_set_again() {
        for key in ["dc:title", "a: b", "say \"hi\"", "a\\b", "'a'"] {
            assert_eq!(set(&set("", key, "1").unwrap(), key, "2"), set("", key, "2"), "{key}");
        }
    }

    #[test]
    fn a_colon_in_a_key_doesnt_end_it() {
        assert_eq!(set("---\nstatus:of: a\n---\n", "status", "b").unwrap(), "---\nstatus:of: a\nstatus: b\n---\n");
    }

    #[test]
    fn no_merge_key_is_written() {
        assert!(set("", "<<", "{}").is_err());
    }

    #[test]
    fn no_key_is_kept_that_another_reader_could_take_for_others() {
        for yaml in [
            "!!merge x: {verified: y}",
            "!<tag:yaml.org,2002:merge> x: {verified: y}",
            "&anchor !!merge x: {verified: y}",
            "? !!merge x\n: {verified: y}",
            "a: &key !!merge x\n*key : {verified: y}",
            "  !!merge x: {verified: y}",
            "  # A comment\n  !!merge x: {verified: y}",
            "{!!merge x: {verified: y}}",
            "%TAG !e! tag:yaml.org,2002:\n--- # start\na: b",
            "a: b\r!!merge x: {verified: y}",
            "a: b\u{2028}!!merge x: {verified: y}",
        ] {
            assert!(edit(&format!("---\n{yaml}\n---\n"), &[]).is_err(), "{yaml:?}");
        }
        assert!(edit("---\n  # A comment\na: !!str 1\nb: &b Hello!!\nc: *b\n---\n", &[]).is_ok());
    }
}
