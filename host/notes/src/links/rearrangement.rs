//! Works out what moving or deleting files does to the links between notes, before any file is changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, ensure};
use errors::Failure;
use formats::Document;
use formats::okf::notebook_of;
use gate::{Kind, WsPath, fold};

use super::resolve::Route;
use super::{Found, Link, Reference, Resolver, Style, as_text, find, key_of, may_have_links, spell};
use crate::index::Index;
use crate::index::links::Lookup;

/// Some files' moves and deletions.
#[derive(Default)]
pub struct Rearrangement {
    /// Each file's new path, or `None` if it is deleted.
    departures: BTreeMap<WsPath, Option<WsPath>>,
    /// The old and the new path of a folder that moves as a whole.
    pub folder: Option<(WsPath, WsPath)>,
    /// The new paths, by their folded form and by their name's key.
    arrivals: BTreeMap<(Lookup, String), Vec<WsPath>>,
}

impl Rearrangement {
    pub fn move_file(&mut self, from: WsPath, to: WsPath) {
        for key in [(Lookup::Path, fold(to.as_str())), (Lookup::Name, key_of(to.name()))] {
            self.arrivals.entry(key).or_default().push(to.clone());
        }
        self.departures.insert(from, Some(to));
    }

    pub fn remove_file(&mut self, path: WsPath) {
        self.departures.insert(path, None);
    }

    pub fn takes_away(&self, file: &WsPath) -> bool {
        self.departures.contains_key(file)
    }

    /// Where a file will be, unless it is deleted.
    pub fn destination<'a>(&'a self, file: &'a WsPath) -> Option<&'a WsPath> {
        self.departures.get(file).map_or(Some(file), Option::as_ref)
    }

    /// Where a path will be if it is in the folder that moves, whether or not anything is there.
    fn carried(&self, path: &WsPath) -> WsPath {
        let inside = |(from, to): &(WsPath, WsPath)| to.join(if path == from { "" } else { path.below(from)? }).ok();
        self.folder.as_ref().and_then(inside).unwrap_or_else(|| path.clone())
    }

    /// Turns what the index found into what it will find afterwards.
    pub(super) fn apply_to(&self, lookup: Lookup, key: &str, paths: &mut Vec<WsPath>) {
        if lookup == Lookup::Alias {
            *paths = paths.iter().filter_map(|path| self.destination(path)).cloned().collect();
        } else {
            paths.retain(|path| !self.takes_away(path));
            paths.extend(self.arrivals.get(&(lookup, key.into())).into_iter().flatten().cloned());
            paths.sort();
        }
    }

    pub(super) fn arrival_below(&self, folded_folder: &str) -> Option<&WsPath> {
        let [start, end] = ['/', '0'].map(|next| (Lookup::Path, format!("{folded_folder}{next}")));
        self.arrivals.range(start..end).next()?.1.first()
    }
}

/// What a rearrangement does to one link.
enum Effect {
    None,
    /// It must now lead here, preferably by the same route.
    Redirected(Found),
    /// It leads to nothing that we know, from a note that moves. This target names the same place.
    Rebased(String),
    Broken,
}

/// A file's content with its links rewritten.
pub struct Relinked {
    pub content: Vec<u8>,
    pub rewritten: usize,
    /// The links that couldn't be kept.
    pub broken: Vec<Broken>,
}

pub struct Broken {
    /// The link as it is written.
    pub written: String,
    /// Another file of the same name, if the link will lead to that.
    pub new_target: Option<WsPath>,
}

pub struct LinkEffects<'a> {
    rearrangement: &'a Rearrangement,
    /// These two see every file. Otherwise a link to a hidden note could be taken for a link to one of the same name.
    before: Resolver<'a>,
    after: Resolver<'a>,
    /// A link to what the caller can't read is treated as dead, so that no new spelling reveals a hidden path.
    can_read: &'a dyn Fn(&WsPath, Kind) -> bool,
}

impl<'a> LinkEffects<'a> {
    pub fn new(
        index: &'a Index,
        rearrangement: &'a Rearrangement,
        can_read: &'a dyn Fn(&WsPath, Kind) -> bool,
    ) -> Self {
        let resolver = || Resolver::new(index, &|_| true);
        Self { rearrangement, before: resolver(), after: resolver().after(rearrangement), can_read }
    }

    /// The readable files in which a link may be affected, by their old paths. Only the index is read.
    pub fn sources(&self) -> Result<BTreeSet<WsPath>> {
        let (index, mut keys, mut sources) = (self.before.index, HashSet::new(), BTreeSet::new());
        for (from, to) in &self.rearrangement.departures {
            // A new name counts too, since it can draw away a link to another file of that name.
            keys.extend(from.parts().chain(to.iter().flat_map(WsPath::parts)).map(key_of));
            keys.extend(index.aliases_of(from)?);
            sources.extend((to.is_some() && may_have_links(from)).then(|| from.clone()));
        }
        for key in keys {
            for (source, reference) in index.links_with(&key)? {
                if !sources.contains(&source) && !matches!(self.effect_on(&source, &reference)?, Effect::None) {
                    sources.insert(source);
                }
            }
        }
        sources.retain(|source| (self.can_read)(source, Kind::File));
        Ok(sources)
    }

    /// The links that will no longer lead where they did, if `content` isn't rewritten.
    pub fn broken_in(&self, source: &WsPath, content: &[u8]) -> Result<Vec<Broken>> {
        let (text, mut broken) = (as_text(content), Vec::new());
        for link in find(source, &text) {
            if matches!(self.effect_on(source, &link.reference)?, Effect::Redirected(_) | Effect::Broken) {
                broken.push(self.broken(source, &text, &link)?);
            }
        }
        Ok(broken)
    }

    /// Rewrites the links in `content` so that each leads where it did, and keeps every other byte.
    pub fn relink(&self, source: &WsPath, content: &[u8]) -> Result<Relinked> {
        let (text, holder) = (as_text(content), self.rearrangement.destination(source).unwrap_or(source));
        let mut relinked = Relinked { content: Vec::new(), rewritten: 0, broken: Vec::new() };
        let (mut expected, mut copied) = (Vec::new(), 0);
        for link in find(source, &text) {
            let (target, is_alias) = match self.effect_on(source, &link.reference)? {
                Effect::None => (Some(link.reference.target.clone()), false),
                Effect::Rebased(target) => (Some(target), false),
                Effect::Redirected(found) => {
                    let target = self.new_target(holder, &link, &found)?;
                    ensure!(target.is_some() || link.reference.style != Style::Wiki, unwritable(source));
                    (target, found.route == Route::ByAlias)
                }
                Effect::Broken => (None, false),
            };
            match &target {
                None => relinked.broken.push(self.broken(source, &text, &link)?),
                Some(target) if *target != link.reference.target => {
                    let target = (link.span.clone(), spell::escaped(&link, &text, target));
                    let label = is_alias.then(|| spell::alias_as_label(&link, &text)).flatten();
                    for (span, new) in [target].into_iter().chain(label) {
                        relinked.content.extend(content[copied..span.start].iter().chain(new.as_bytes()));
                        copied = span.end;
                    }
                    relinked.rewritten += 1;
                }
                Some(_) => {}
            }
            expected.push(target.unwrap_or(link.reference.target));
        }
        relinked.content.extend(&content[copied..]);
        ensure!(relinked.rewritten == 0 || reads_back(source, &text, &relinked.content, &expected), unwritable(source));
        Ok(relinked)
    }

    fn broken(&self, source: &WsPath, text: &str, link: &Link) -> Result<Broken> {
        let found = self.after.resolve(self.rearrangement.destination(source).unwrap_or(source), &link.reference)?;
        let new_target = found.map(|found| found.path).filter(|path| (self.can_read)(path, Kind::File));
        Ok(Broken { written: text[link.whole.clone()].into(), new_target })
    }

    fn effect_on(&self, source: &WsPath, reference: &Reference) -> Result<Effect> {
        let Some(holder) = self.rearrangement.destination(source) else { return Ok(Effect::None) };
        let is_readable = |it: &Found| (self.can_read)(&it.path, if it.is_folder { Kind::Folder } else { Kind::File });
        let Some(found) = self.before.resolve(source, reference)?.filter(is_readable) else {
            let rebased = (holder != source)
                .then(|| spell::rebased(reference, source, holder, |it| self.rearrangement.carried(it)));
            return Ok(rebased.flatten().map_or(Effect::None, Effect::Rebased));
        };
        let old_path = found.path.clone();
        let path = match found.is_folder {
            true => Some(self.rearrangement.carried(&found.path)),
            false => self.rearrangement.destination(&found.path).cloned(),
        };
        // A bundle that moves as a whole takes its root along.
        let has_moved_root = reference.target.starts_with('/') && self.rearrangement.carried(source) != *source;
        let is_as_good = |before, now| has_moved_root || is_as_good(reference, before, now);
        Ok(match (path.map(|path| Found { path, ..found }), self.after.resolve(holder, reference)?) {
            // Once both are in one notebook, a path from `okf/` would be dead if that is opened as a vault.
            (Some(wanted), Some(Found { route: Route::FromOkf, .. }))
                if reference.style == Style::Wiki
                    && notebook_of(holder) == notebook_of(&wanted.path)
                    && (holder != source || wanted.path != old_path) =>
            {
                Effect::Redirected(wanted)
            }
            (Some(wanted), Some(now)) if now.path == wanted.path && is_as_good(wanted.route, now.route) => Effect::None,
            (Some(wanted), _) => Effect::Redirected(wanted),
            (None, _) => Effect::Broken,
        })
    }

    /// The first way to name `wanted`, in the link's own style, that will lead there.
    fn new_target(&self, holder: &WsPath, link: &Link, wanted: &Found) -> Result<Option<String>> {
        let is_name_unique = self.after.has_unique_name(&wanted.path, |other| (self.can_read)(other, Kind::File))?;
        for target in spell::targets(&link.reference, holder, wanted, is_name_unique) {
            let reference = Reference { style: link.reference.style, target };
            let found = self.after.resolve(holder, &reference)?;
            if found.is_some_and(|found| found.path == wanted.path && found.route != Route::ByAlias) {
                return Ok(Some(reference.target));
            }
        }
        Ok(None)
    }
}

/// Whether a link that reaches its file by the route `now` still works for everyone that it worked for. GitHub
/// doesn't look for a file by its name, and Obsidian doesn't follow an alias.
fn is_as_good(reference: &Reference, before: Route, now: Route) -> bool {
    let is_obsidians = |route| [Route::FromNotebook, Route::ByName].contains(&route);
    before == now
        || (reference.style == Style::Wiki && now != Route::ByAlias)
        || (reference.style == Style::Url && is_obsidians(before) && !reference.target.starts_with('/'))
}

/// Whether the rewritten file has just the links that were meant. A name can hold characters that end a link, or that
/// mean something in Markdown or YAML.
fn reads_back(path: &WsPath, before: &str, after: &[u8], targets: &[String]) -> bool {
    let after = as_text(after);
    let [old, new] = [before, &after].map(Document::split);
    let [old_yaml, new_yaml] = [&old, &new].map(|document| document.frontmatter.as_ref().map(|block| block.yaml));
    find(path, &after).iter().map(|link| &link.reference.target).eq(targets)
        && (old_yaml == new_yaml || new.fields().is_ok() || old.fields().is_err())
}

fn unwritable(source: &WsPath) -> Failure {
    Failure::invalid(format!(
        "a link in {source} can't be written with the new name; leave out such marks as # | ^ [ ] ` < >"
    ))
}
