//! Reports the links that deleting or moving files leaves leading elsewhere, or nowhere.

use std::fmt;

use access::Need;
use anyhow::Result;
use base::text::single_spaced;
use gate::{Kind, WsPath};
use record::rules::MAX_TEXT_BYTES;
use record::{Change, ChangeSet};
use serde::Serialize;

use crate::NotebookCall;
use crate::id::Address;
use crate::links::{Broken, LinkEffects, Rearrangement};

const MAX_QUOTE_CHARS: usize = 200;

#[derive(Serialize)]
pub struct BrokenLink {
    /// The note that holds the link.
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    /// The link as it is written.
    pub link: String,
    /// Another file of the same name, if the link now leads to that. Validation can't notice such a link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now_leads_to: Option<String>,
}

impl BrokenLink {
    pub(super) fn new(holder: &WsPath, link: &Broken) -> Self {
        let now_leads_to = link.new_target.as_ref().map(WsPath::to_string);
        Self { address: Address::of(holder), path: holder.to_string(), link: quote(&link.written), now_leads_to }
    }
}

impl fmt::Display for BrokenLink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.path, self.link)?;
        self.now_leads_to.iter().try_for_each(|other| write!(formatter, ", which now leads to {other}"))
    }
}

/// A link on one line, and short enough for a message.
pub(super) fn quote(link: &str) -> String {
    format!("{:.MAX_QUOTE_CHARS$}", single_spaced(link))
}

/// The links that `set` breaks. Call this before the set is applied.
pub fn links_broken_by(call: &NotebookCall<'_>, set: &ChangeSet) -> Result<Vec<BrokenLink>> {
    let mut rearrangement = Rearrangement::default();
    let removed = set.changes.iter().filter(|(_, change)| change.is_removal());
    removed.for_each(|(path, _)| rearrangement.remove_file(path.clone()));
    for (to, from) in &set.moves {
        if rearrangement.takes_away(from) {
            rearrangement.move_file(from.clone(), to.clone());
        }
    }
    // The same call may have mended a link.
    let new_content = |path: &WsPath| match set.changes.get(path) {
        Some(Change::Replace { content, .. } | Change::Restore { content, .. }) => content.clone(),
        _ => None,
    };
    broken_by(call, &rearrangement, new_content)
}

/// `new_content` gives a file's content by its new path, if that isn't what is on disk.
pub(super) fn broken_by(
    call: &NotebookCall<'_>,
    rearrangement: &Rearrangement,
    new_content: impl Fn(&WsPath) -> Option<Vec<u8>>,
) -> Result<Vec<BrokenLink>> {
    if !call.view.user.has(Need::Read) {
        return Ok(Vec::new());
    }
    with_link_effects(call, rearrangement, |effects| {
        let mut broken = Vec::new();
        for source in effects.sources()? {
            let holder = rearrangement.destination(&source).unwrap_or(&source);
            let content = new_content(holder).or_else(|| call.view.files.read(&source, MAX_TEXT_BYTES as u64).ok());
            let links = effects.broken_in(&source, &content.unwrap_or_default())?;
            broken.extend(links.iter().map(|link| BrokenLink::new(holder, link)));
        }
        Ok(broken)
    })
}

pub(super) fn with_link_effects<T>(
    call: &NotebookCall<'_>,
    rearrangement: &Rearrangement,
    mut query: impl FnMut(&LinkEffects<'_>) -> Result<T>,
) -> Result<T> {
    let can_read = |path: &WsPath, kind: Kind| call.view.can_read(path, kind);
    call.with_index(|index| query(&LinkEffects::new(index, rearrangement, &can_read)))
}
