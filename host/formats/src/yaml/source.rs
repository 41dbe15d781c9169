//! Reads a configuration file and collects its mistakes, continuing after each one.

use std::collections::HashSet;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::tree::{Content, Node, child_place};
use super::{check_cost, explain, intended_name};

/// The limit exists because each deserialization error costs another pass over the file.
const MAX_PROBLEMS: usize = 50;

pub struct Source {
    file: &'static str,
    text: String,
    root: Node,
    /// Each message, with its line number for sorting.
    problems: Vec<(usize, String)>,
    /// The places that were removed as faulty. They aren't reported again as missing.
    pruned: HashSet<String>,
}

impl Source {
    /// Deserializes `text`, reporting and removing each faulty part until the rest is valid. The value is `None` if
    /// that never succeeds.
    pub fn read<T: DeserializeOwned>(file: &'static str, text: String) -> (Self, Option<T>) {
        let parsed = check_cost(&text).and_then(|()| Node::parse(&text).map_err(|error| explain(&text, &error)));
        let mut source = Self { file, text, root: Node::default(), problems: Vec::new(), pruned: HashSet::new() };
        let value = match parsed {
            Ok(root) => {
                source.root = root;
                source.deserialize()
            }
            Err(problem) => {
                source.add("", None, problem);
                None
            }
        };
        (source, value)
    }

    /// Records a problem at `path`, which is keys and list indexes joined by dots.
    pub fn report(&mut self, path: impl AsRef<str>, problem: impl Display) {
        if !self.is_full() {
            let (place, offset) = self.locate(path.as_ref().split('.'));
            if !self.pruned.contains(&place) {
                self.add(&place, offset, problem);
            }
        }
    }

    /// Whether the value at `path` has already been reported and removed.
    pub fn is_reported(&self, path: impl AsRef<str>) -> bool {
        self.pruned.contains(&self.locate(path.as_ref().split('.')).0)
    }

    pub fn is_full(&self) -> bool {
        self.problems.len() > MAX_PROBLEMS
    }

    pub fn into_problems(mut self) -> Vec<String> {
        let more = self.is_full().then(|| format!("{}: there may be more; fix these first", self.file));
        self.problems.sort_by_key(|(line, _)| *line);
        self.problems.into_iter().map(|(_, problem)| problem).chain(more).collect()
    }

    fn deserialize<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut duplicates = Vec::new();
        self.root.remove_duplicates("", &mut duplicates);
        for (place, offset) in duplicates.into_iter().take(MAX_PROBLEMS + 1) {
            self.add(&place, offset, "duplicate entry; keep one of the two");
        }
        while !self.is_full() {
            let error = match serde_path_to_error::deserialize(self.root.to_value()) {
                Ok(value) => return Some(value),
                Err(error) => error,
            };
            let step = |segment: &Segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                _ => None,
            };
            let path: Vec<_> = error.path().iter().map_while(step).collect();
            let (place, offset) = self.locate(path.iter().map(String::as_str));
            let message = error.inner().to_string();
            let missing = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
            if !missing.is_some_and(|key| self.pruned.contains(&child_place(&place, key, false))) {
                self.add(&place, offset, explain("", error.inner()));
            }
            self.prune(&path, intended_name(&message).filter(|_| message.starts_with("unknown field")))?;
            self.pruned.insert(place);
        }
        None
    }

    /// Removes the faulty node at `path`. A misspelt key is renamed to `intended` instead, so that its contents are
    /// checked too.
    fn prune(&mut self, path: &[String], intended: Option<&str>) -> Option<()> {
        let (last, ancestors) = path.split_last()?;
        let parent = ancestors.iter().try_fold(&mut self.root, |node, step| {
            let position = node.position(step)?;
            node.children_mut()?.get_mut(position)
        })?;
        let position = parent.position(last)?;
        let intended = intended.filter(|key| parent.position(key).is_none());
        let children = parent.children_mut()?;
        match intended {
            Some(key) => children[position].key = key.into(),
            None => _ = children.remove(position),
        }
        Some(())
    }

    /// Returns the place for messages, with its original list indexes, and the offset of the deepest node on the path
    /// that has an offset.
    fn locate<'a>(&self, path: impl Iterator<Item = &'a str>) -> (String, Option<usize>) {
        let (mut node, mut place, mut offset) = (Some(&self.root), String::new(), None);
        for step in path.filter(|step| !step.is_empty()) {
            let is_index = node.is_some_and(|node| matches!(node.content, Content::List(_)));
            node = node.and_then(|node| node.children().get(node.position(step)?));
            place = child_place(&place, node.map_or(step, |node| &node.key), is_index);
            offset = node.and_then(|node| node.offset).or(offset);
        }
        (place, offset)
    }

    fn add(&mut self, place: &str, offset: Option<usize>, problem: impl Display) {
        let line = offset.map(|offset| 1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count());
        let file = line.map_or(self.file.into(), |line| format!("{}:{line}", self.file));
        let place = if place.is_empty() { String::new() } else { format!(" {place}:") };
        self.problems.push((line.unwrap_or(0), format!("{file}:{place} {problem}")));
    }
}
