//! Collects where the text from outside came from that one call, and its conversation before it, has been given.

use std::fmt;

use base::secrets;
use base::text::single_spaced;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

/// One source is enough to expose a conversation. The rest only tell a person more, so few are kept.
const MAX_SOURCES: usize = 20;
const MAX_ORIGINS_NAMED: usize = 5;
const MAX_ORIGIN_CHARS: usize = 200;

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
pub struct Source {
    /// Where the text first came in: a page's address, `plugin:NAME`, `message:CONNECTOR` or `actor:NAME`.
    pub origin: String,
    /// The file, comment or stored value that has held it since, if it didn't come straight from its origin.
    pub holder: Option<String>,
}

impl Source {
    /// A page's address is kept without its query, which often holds a credential.
    pub fn page(url: &Url) -> Self {
        Self::new(&format!("{}{}", url.origin().ascii_serialization(), url.path()), None)
    }

    pub fn plugin(name: &str) -> Self {
        Self::new(&format!("plugin:{name}"), None)
    }

    /// What a message on this connector quoted or forwarded.
    pub fn message(connector: &str) -> Self {
        Self::new(&format!("message:{connector}"), None)
    }

    fn new(origin: &str, holder: Option<String>) -> Self {
        Self { origin: format!("{:.MAX_ORIGIN_CHARS$}", single_spaced(&secrets::redact(origin))), holder }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.origin)?;
        self.holder.iter().try_for_each(|holder| write!(formatter, " (in {holder})"))
    }
}

#[derive(Default)]
pub struct Exposure {
    /// An outside actor's own words are text from outside to everyone else, though not to the actor.
    actor: Option<String>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Those that came straight from their origin are first, and within each kind the newest is.
    sources: Vec<Source>,
    holders_read: usize,
}

impl Exposure {
    pub fn new(sources: Vec<Source>, actor: Option<&str>) -> Self {
        Self { actor: actor.map(|name| format!("actor:{name}")), seen: Mutex::new(Seen { sources, holders_read: 0 }) }
    }

    pub fn add(&self, source: Source) {
        let sources = &mut self.seen.lock().sources;
        if source.holder.is_some() && sources.iter().any(|known| known.origin == source.origin) {
            return;
        }
        sources.retain(|known| known.origin != source.origin);
        sources.insert(0, source);
        sources.sort_by_key(|source| source.holder.is_some());
        sources.truncate(MAX_SOURCES);
    }

    /// Records that `holder` was read. `origins` is its mark, which is empty if it has no text from outside.
    pub fn add_held(&self, holder: impl fmt::Display, origins: &[String]) {
        for origin in origins.iter().take(MAX_ORIGINS_NAMED).rev() {
            self.add(Source::new(origin, Some(holder.to_string())));
        }
        self.seen.lock().holders_read += usize::from(!origins.is_empty());
    }

    /// Whether this call has itself read something that is marked.
    pub fn has_read_marked_text(&self) -> bool {
        self.seen.lock().holders_read > 0
    }

    /// Whether so much that is marked has been read that looking for more marks would change nothing.
    pub fn is_saturated(&self) -> bool {
        self.seen.lock().holders_read >= MAX_SOURCES
    }

    pub fn sources(&self) -> Vec<Source> {
        self.seen.lock().sources.clone()
    }

    /// The mark for whatever is written now. It is empty if nothing came from outside.
    pub fn origins(&self) -> Vec<String> {
        let read = self.sources().into_iter().map(|source| source.origin).filter(|it| Some(it) != self.actor.as_ref());
        self.actor.iter().cloned().chain(read).take(MAX_ORIGINS_NAMED).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_of_many_marked_notes_does_not_push_out_the_page_that_was_fetched() {
        let exposure = Exposure::default();
        exposure.add(Source::page(&"https://example.com/a?token=1#b".parse().unwrap()));
        (0..100).for_each(|number| exposure.add_held("okf/a.md", &[format!("plugin:{number}")]));
        assert_eq!(exposure.origins()[..2], ["https://example.com/a", "plugin:99"]);
        assert_eq!(exposure.sources().len(), MAX_SOURCES);
    }
}
