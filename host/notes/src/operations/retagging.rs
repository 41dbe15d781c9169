//! Adds, removes and renames a note's tags, in its frontmatter and in its body.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use base::text::single_spaced;
use formats::{Document, Fields};
use indexmap::IndexMap;
use record::rules::rule_failure;

use crate::tags;

const MAX_TAGS: usize = 100;

pub struct Retagging {
    added: Vec<String>,
    /// By an old tag's key, its new name or `None` if it is removed.
    changed: HashMap<String, Option<String>>,
}

impl Retagging {
    pub fn new(add: &[String], remove: &[String], rename: &BTreeMap<String, String>) -> Result<Self> {
        let failure = |message: String| rule_failure("tags", message);
        ensure!(
            add.len() + remove.len() + rename.len() <= MAX_TAGS,
            failure(format!("one call changes at most {MAX_TAGS} tags"))
        );
        let tidy = |tag: &String| single_spaced(tag.trim().trim_start_matches('#'));
        let added = Vec::from_iter(add.iter().map(tidy));
        ensure!(!added.iter().any(String::is_empty), failure("one of the tags is empty; remove it".into()));

        let mut changed = HashMap::new();
        for (old, new) in rename {
            let new = tidy(new);
            let advice = format!("`{new}` can't be written as a #tag; use letters, digits, `-`, `_` and `/`");
            ensure!(!new.is_empty() && new.chars().all(tags::is_tag_character), failure(advice));
            changed.insert(tags::key_of(old), Some(new));
        }
        changed.extend(remove.iter().map(|old| (tags::key_of(old), None)));
        Ok(Self { added, changed })
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.changed.is_empty()
    }

    /// A `#tag` that is removed loses only its `#`, since it may be a word in a sentence.
    pub fn body(&self, body: &str) -> String {
        let (mut edited, mut copied) = (String::new(), 0);
        for span in tags::inline(body) {
            let tag = &body[span.clone()];
            let new = self.new_name(tag).map_or(tag.into(), |new| format!("#{new}"));
            edited.extend([&body[copied..span.start - "#".len()], &new]);
            copied = span.end;
        }
        edited + &body[copied..]
    }

    /// The change to the frontmatter's `tags`, if it needs one: its new value, or `None` to remove it.
    pub fn entry(
        &self,
        document: &Document<'_>,
        fields: &Fields,
        new_body: &str,
    ) -> Result<Option<Option<String>>, String> {
        let old = tags::listed(fields);
        let inline: HashSet<_> = tags::inline(new_body).into_iter().map(|span| tags::key_of(&new_body[span])).collect();
        let added = self.added.iter().filter(|tag| !inline.contains(&tags::key_of(tag))).cloned();
        let mut new = IndexMap::new();
        for tag in old.iter().filter_map(|tag| self.new_name(tag)).chain(added) {
            new.entry(tags::key_of(&tag)).or_insert(tag);
        }
        let new = Vec::from_iter(new.into_values());
        let mut items = fields.get("tags").and_then(|list| list.as_sequence()).into_iter().flatten();
        if new == old || (self.added.is_empty() && old.iter().all(|tag| self.new_name(tag).as_ref() == Some(tag))) {
            Ok(None)
        } else if items.any(|tag| tag.is_f64()) {
            // YAML has read `1.10` as 1.1, so writing the list again would change that tag.
            Err("a tag reads as a fraction; put quotes around it".into())
        } else {
            Ok(Some((!new.is_empty()).then(|| tags::format_like(document, &new))))
        }
    }

    /// What becomes of a tag, or `None` if it is removed. Both go for the tags nested below the named one too.
    fn new_name(&self, tag: &str) -> Option<String> {
        let changes =
            tags::with_parents(tag).filter_map(|parent| Some((parent, self.changed.get(&tags::key_of(parent))?)));
        match changes.last() {
            Some((parent, new)) => Some(new.clone()? + &tag[parent.len()..]),
            None => Some(tag.into()),
        }
    }
}
