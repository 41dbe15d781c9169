//! A YAML tree that records where each node is in the source, and lets faulty nodes be removed.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};
use serde_yaml::Value;

#[derive(Default)]
pub struct Node {
    /// The node's key, or its original index in a list.
    pub key: String,
    /// The byte offset of the node's key or text in the source. The parser gives none for numbers or escaped strings.
    pub offset: Option<usize>,
    pub content: Content,
}

pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<Node>),
}

impl Default for Content {
    fn default() -> Self {
        Self::Scalar(Value::Null)
    }
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, serde_yaml::Error> {
        Builder(text).deserialize(serde_yaml::Deserializer::from_str(text))
    }

    pub fn children(&self) -> &[Node] {
        match &self.content {
            Content::List(children) | Content::Map(children) => children,
            Content::Scalar(_) => &[],
        }
    }

    pub fn children_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.content {
            Content::List(children) | Content::Map(children) => Some(children),
            Content::Scalar(_) => None,
        }
    }

    /// The current index of the child that `step` names. `step` is a key or a list index.
    pub fn position(&self, step: &str) -> Option<usize> {
        match &self.content {
            Content::List(items) => step.parse().ok().filter(|index| *index < items.len()),
            _ => self.children().iter().position(|child| child.key == step),
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(entries) => {
                Value::Mapping(entries.iter().map(|entry| (entry.key.as_str().into(), entry.to_value())).collect())
            }
        }
    }

    /// Removes each entry whose key is a duplicate, at any depth, and adds its place and offset to `found`.
    pub fn remove_duplicates(&mut self, place: &str, found: &mut Vec<(String, Option<usize>)>) {
        let is_list = matches!(self.content, Content::List(_));
        let mut seen = HashSet::new();
        let Some(children) = self.children_mut() else { return };
        children.retain_mut(|child| {
            let place = child_place(place, &child.key, is_list);
            child.remove_duplicates(&place, found);
            let is_first = seen.insert(child.key.clone());
            if !is_first {
                found.push((place, child.offset));
            }
            is_first
        });
    }
}

/// Appends a key or index to a place. A place is a path in the form that messages use, such as `members[2].role`.
pub fn child_place(place: &str, key: &str, is_index: bool) -> String {
    match place {
        _ if is_index => format!("{place}[{key}]"),
        "" => key.into(),
        _ => format!("{place}.{key}"),
    }
}

#[derive(Clone, Copy)]
struct Builder<'de>(&'de str);

impl<'de> Builder<'de> {
    /// Returns the source text of the value after a key, if it looks like `+15551234567` or `0x1F`. YAML would read
    /// that as a number and lose how it was written.
    fn number_as_written(self, key_offset: Option<usize>) -> Option<&'de str> {
        let (_, after_key) = self.0[key_offset?..].split_once(':')?;
        let typed = after_key.trim_start().split([' ', '\n', ',', '}']).next()?;
        (typed.starts_with('+') || ["0x", "0o", "0b"].iter().any(|start| typed.starts_with(start))).then_some(typed)
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'de> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

fn scalar<E>(value: impl Into<Value>) -> Result<Node, E> {
    Ok(Node { content: Content::Scalar(value.into()), ..Node::default() })
}

macro_rules! scalars {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E: de::Error>(self, value: $kind) -> Result<Node, E> { scalar(value) })*
    };
}

impl<'de> Visitor<'de> for Builder<'de> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node::default())
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        let offset = text.as_ptr().addr().checked_sub(self.0.as_ptr().addr()).filter(|at| *at <= self.0.len());
        scalar(text).map(|node| Node { offset, ..node })
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(self)? {
            items.push(Node { key: items.len().to_string(), ..item });
        }
        Ok(Node { content: Content::List(items), ..Node::default() })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        let (mut entries, mut inherited) = (Vec::new(), Vec::new());
        while let Some((key, value)) = source.next_entry_seed(self, self)? {
            let text = match key.to_value() {
                Value::String(text) => text,
                other => serde_yaml::to_string(&other).unwrap_or_default().trim().into(),
            };
            match value.content {
                Content::Map(defaults) if text == "<<" => inherited.extend(defaults),
                Content::Scalar(Value::Number(_)) if let Some(typed) = self.number_as_written(key.offset) => {
                    entries.push(Node { key: text, offset: key.offset, content: Content::Scalar(typed.into()) });
                }
                content => entries.push(Node { key: text, offset: key.offset, content }),
            }
        }
        let own: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
        entries.extend(inherited.into_iter().filter(|entry| !own.contains(&entry.key)));
        Ok(Node {
            offset: entries.first().and_then(|entry| entry.offset),
            content: Content::Map(entries),
            key: String::new(),
        })
    }
}
