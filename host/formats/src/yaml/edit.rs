//! Edits a person's YAML file, and leaves their comments, order and line ends as they were.

use std::str::FromStr;

use serde_yaml::Value;
use yaml_edit::{Document, YamlFile, YamlNode};

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    /// An existing item of a list.
    Index(usize),
    /// A new last item of a list.
    End,
}

/// Returns `text` with `value` added at `path`, or `None` if that can't be done without changing anything else.
pub fn insert(text: &str, path: &[Step], value: &Value) -> Option<String> {
    edit(text, |text, expected| {
        let was_empty = expected.is_null();
        insert_in_value(expected, path, value)?;
        if was_empty {
            return Some(text.to_owned() + &serde_yaml::to_string(expected).ok()?);
        }
        let file = YamlFile::from_str(text).ok()?;
        insert_in_syntax(YamlNode::Mapping(file.document()?.as_mapping()?), path, value)?;
        Some(keep_comments_in_place(text, &file.to_string()))
    })
}

/// Removes the entry at the path `keys`, or only `item` from the list there. A list or top-level section that this
/// leaves empty is removed too.
pub fn remove(text: &str, keys: &[&str], item: Option<&str>) -> Option<String> {
    edit(text, |text, expected| {
        let file = YamlFile::from_str(text).ok()?;
        let (key, parents) = keys.split_last()?;
        let map = parents.iter().try_fold(file.document()?.as_mapping()?, |map, key| map.get_mapping(*key))?;
        let values = parents.iter().try_fold(&mut *expected, |value, key| value.get_mut(key))?.as_mapping_mut()?;
        let size = values.len();
        match (item, values.get_mut(key)?) {
            (Some(item), Value::Sequence(items)) if items.len() > 1 => {
                let index = items.iter().position(|value| value == item)?;
                items.remove(index);
                map.get_sequence(*key)?.remove(index)?;
            }
            _ if size == 1 && parents.len() == 1 => {
                expected.as_mapping_mut()?.shift_remove(parents[0]);
                file.document()?.as_mapping()?.remove(parents[0])?;
            }
            _ => {
                values.shift_remove(key);
                map.remove(*key)?;
            }
        }
        Some(file.to_string())
    })
}

/// Removes one item from the list under a top-level key. Removing the only item removes the key too.
pub fn remove_item(text: &str, key: &str, index: usize) -> Option<String> {
    edit(text, |text, expected| {
        let file = YamlFile::from_str(text).ok()?;
        let (map, items) = (file.document()?.as_mapping()?, expected.get_mut(key)?.as_sequence_mut()?);
        if items.len() > 1 {
            map.get_sequence(key)?.remove(index)?;
            items.remove(index);
        } else {
            map.remove(key)?;
            expected.as_mapping_mut()?.shift_remove(key);
        }
        Some(file.to_string())
    })
}

/// Applies `change` and verifies the result. `change` returns the new text, and makes the same edit to the parsed
/// value. The result is `None` unless the new text parses to that value.
fn edit(text: &str, change: impl FnOnce(&str, &mut Value) -> Option<String>) -> Option<String> {
    let (bom, text) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut text = text.replace("\r\n", "\n");
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let mut expected: Value = super::parse(&text).ok()?;
    let edited = change(&text, &mut expected)?;
    let result: Value = super::parse(&edited).ok()?;
    let is_emptied = result.is_null() && expected.as_mapping().is_some_and(|map| map.is_empty());
    (result == expected || is_emptied).then(|| bom.to_owned() + &edited.replace('\n', line_end))
}

/// Moves added lines below the comments that belong to the entry above. `yaml_edit` inserts them right after the last
/// value, ahead of those comments.
fn keep_comments_in_place(old: &str, new: &str) -> String {
    let (old, mut new): (Vec<_>, Vec<_>) = (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let added = new.len().saturating_sub(old.len());
    if added > 0 && new[start + added..] == old[start..] {
        let depth = |line: &str| line.len() - line.trim_start().len();
        let belongs_above = |line: &str| line.trim_start().starts_with('#') && depth(line) > depth(new[start]);
        let following = old[start..].iter().take_while(|line| line.trim().is_empty() || belongs_above(line));
        let comments =
            following.enumerate().filter(|(_, line)| belongs_above(line)).last().map_or(0, |(last, _)| last + 1);
        new[start..start + added + comments].rotate_left(added);
    }
    new.concat()
}

fn insert_in_syntax(node: YamlNode, path: &[Step], value: &Value) -> Option<()> {
    match (node, path) {
        (YamlNode::Sequence(list), [Step::End]) => list.push(to_node(value, list.is_flow_style())?),
        (YamlNode::Sequence(list), [Step::Index(index), rest @ ..]) => {
            insert_in_syntax(list.get(*index)?, rest, value)?
        }
        (YamlNode::Mapping(map), [Step::Key(key), rest @ ..]) => match map.get(*key) {
            Some(child @ (YamlNode::Mapping(_) | YamlNode::Sequence(_))) => insert_in_syntax(child, rest, value)?,
            _ => map.set(*key, to_node(&nest(rest, value), map.is_flow_style())?),
        },
        _ => return None,
    }
    Some(())
}

fn to_node(value: &Value, is_in_brackets: bool) -> Option<YamlNode> {
    let text = if is_in_brackets { serde_json::to_string(value).ok()? } else { serde_yaml::to_string(value).ok()? };
    let document = Document::from_str(text.trim_end()).ok()?;
    let collection = document.as_mapping().map(YamlNode::Mapping).or(document.as_sequence().map(YamlNode::Sequence));
    collection.or(document.as_scalar().map(YamlNode::Scalar))
}

/// Wraps `value` in the keys and lists that lead to it.
pub fn nest(path: &[Step], value: &Value) -> Value {
    path.iter().rfold(value.clone(), |inner, step| match step {
        Step::Key(key) => Value::Mapping([((*key).into(), inner)].into_iter().collect()),
        Step::Index(_) | Step::End => Value::Sequence(vec![inner]),
    })
}

/// Makes the same change to a parsed value that `insert_in_syntax` makes to the text.
fn insert_in_value(document: &mut Value, path: &[Step], value: &Value) -> Option<()> {
    match path {
        [Step::Key(key), Step::Index(index), rest @ ..] => {
            insert_in_value(document.get_mut(key)?.get_mut(index)?, rest, value)?
        }
        _ => merge(document, nest(path, value)),
    }
    Some(())
}

fn merge(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Sequence(old), Value::Sequence(new)) => old.extend(new),
        (Value::Mapping(old), Value::Mapping(new)) => {
            new.into_iter().for_each(|(key, value)| merge(old.entry(key).or_insert(Value::Null), value));
        }
        (old, new) => *old = new,
    }
}
