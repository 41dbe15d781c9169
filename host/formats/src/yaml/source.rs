//! A configuration file, read so that one mistake doesn't hide the next.

use std::collections::HashSet;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::tree::{Content, Node, extend};
use super::{check_cost, explain, meant};

/// Each mistake in a file's shape costs another pass over it.
const MAX_PROBLEMS: usize = 50;

pub struct Source {
    file: &'static str,
    text: String,
    root: Node,
    /// With their lines, to sort by.
    problems: Vec<(usize, String)>,
    /// Places that were taken out, whose absence is no further news.
    pruned: HashSet<String>,
}

impl Source {
    /// Gives what is left once each faulty part is reported and taken out, unless nothing can be read.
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

    /// `path` is keys and list indexes, joined by dots.
    pub fn report(&mut self, path: impl AsRef<str>, problem: impl Display) {
        if !self.is_full() {
            let (place, offset) = self.locate(path.as_ref().split('.'));
            if !self.pruned.contains(&place) {
                self.add(&place, offset, problem);
            }
        }
    }

    /// Whether what was at `path` has been taken out as faulty.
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
        let mut repeats = Vec::new();
        self.root.take_repeats("", &mut repeats);
        for (place, offset) in repeats.into_iter().take(MAX_PROBLEMS + 1) {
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
            if !missing.is_some_and(|key| self.pruned.contains(&extend(&place, key, false))) {
                self.add(&place, offset, explain("", error.inner()));
            }
            self.prune(&path, meant(&message).filter(|_| message.starts_with("unknown field")))?;
            self.pruned.insert(place);
        }
        None
    }

    /// A misspelt key is given the name that was meant, so that what it holds is checked too.
    fn prune(&mut self, path: &[String], meant: Option<&str>) -> Option<()> {
        let (last, ancestors) = path.split_last()?;
        let parent = ancestors.iter().try_fold(&mut self.root, |node, step| {
            let position = node.position(step)?;
            node.children_mut()?.get_mut(position)
        })?;
        let (position, meant) = (parent.position(last)?, meant.filter(|key| parent.position(key).is_none()));
        let children = parent.children_mut()?;
        match meant {
            Some(key) => children[position].key = key.into(),
            None => _ = children.remove(position),
        }
        Some(())
    }

    /// The place as it was written, and the offset of the nearest part that has one.
    fn locate<'a>(&self, path: impl Iterator<Item = &'a str>) -> (String, Option<usize>) {
        let (mut node, mut place, mut offset) = (Some(&self.root), String::new(), None);
        for step in path.filter(|step| !step.is_empty()) {
            let is_index = node.is_some_and(|node| matches!(node.content, Content::List(_)));
            node = node.and_then(|node| node.children().get(node.position(step)?));
            place = extend(&place, node.map_or(step, |node| &node.key), is_index);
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
