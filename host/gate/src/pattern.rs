//! Path patterns in Claude Code's gitignore-like syntax, compiled to glob sets.

use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::{Captures, Regex};

use crate::path::{BadPath, Kind, WsPath, fold};

const MAX_BYTES: usize = 4096;

/// Where `//absolute` and `~/` patterns are measured from.
#[derive(Default, Clone)]
pub struct Anchors {
    /// Each absolute spelling of the workspace root.
    pub roots: Vec<String>,
    pub home: Option<String>,
}

impl Anchors {
    /// A path as a person or a model gives it: from the root, or absolute.
    pub fn resolve(&self, text: &str) -> Result<WsPath, BadPath> {
        let inside = self.roots.iter().find_map(|root| Path::new(text).strip_prefix(root).ok()?.to_str());
        WsPath::parse(inside.unwrap_or(text))
    }
}

/// Where a pattern could be read two ways, a grant takes the narrower and a restriction the wider.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Grant,
    Restriction,
}

/// One pattern, as globs from the workspace root. With none, it matches nothing in the workspace.
#[derive(Clone, Debug)]
pub struct Pattern {
    globs: Vec<String>,
    folders_only: bool,
    /// For a restriction that folding would narrow: `[!a-z]` would miss `A`, and `?` would miss `ß`, which becomes `ss`.
    unfolded: Option<Box<Self>>,
}

impl Pattern {
    /// The error says what is wrong and what to write instead.
    pub fn parse(text: &str, reading: Reading, anchors: &Anchors) -> Result<Self, String> {
        // No path is nearly so long, and globset panics on a glob that is too large to compile.
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes; write a shorter one"));
        }
        if text.starts_with('!') {
            return Err("`!` exceptions aren't supported; list what the rule should cover".into());
        }
        if text.split_once('{').is_some_and(|(_, rest)| rest.contains(',')) {
            return Err("`{a,b}` isn't supported; write one rule for each".into());
        }
        if text.split('\\').skip(1).any(|rest| !rest.starts_with(['[', ']', '?', '(', ')', ' ', '#', '!'])) {
            return Err("`\\` doesn't separate folders; write `/`".into());
        }
        let text = text.replace('{', "[{]").replace('}', "[}]");
        if reading == Reading::Grant {
            return Self::spelled(&text, str::to_owned, reading, anchors);
        }
        let (has_choice, text) = (text.contains(['?', '[']), widen(&text));
        // `[a-Z]` is a range only once it is folded.
        let unfolded = has_choice.then(|| Self::spelled(&text, str::to_owned, reading, anchors).ok()).flatten();
        Ok(Self { unfolded: unfolded.map(Box::new), ..Self::spelled(&text, fold, reading, anchors)? })
    }

    /// To be matched against paths that `spell` has been applied to.
    fn spelled(text: &str, spell: fn(&str) -> String, reading: Reading, anchors: &Anchors) -> Result<Self, String> {
        let text = spell(text);
        let stem = text.trim_end_matches("/**").trim_end_matches('/');
        let names_contents = stem.len() < text.len();
        let parts = |path: &str| -> Vec<String> {
            path.split('/').filter(|part| !matches!(*part, "" | ".")).map(str::to_owned).collect()
        };

        let absolute = match text.strip_prefix('~') {
            Some(rest) if rest.starts_with('/') => {
                Some(spell(anchors.home.as_deref().unwrap_or_default()) + &stem[1..])
            }
            _ => text.starts_with("//").then(|| stem.to_owned()),
        };
        let globs: Vec<String> = match (absolute, parts(stem)) {
            (Some(absolute), _) => {
                anchors.roots.iter().flat_map(|root| below_root(&parts(&absolute), &parts(&spell(root)))).collect()
            }
            (None, climbing) if climbing.iter().any(|part| part == "..") => {
                let roots =
                    anchors.roots.iter().filter(|_| reading == Reading::Restriction).map(|root| parts(&spell(root)));
                roots.flat_map(|root| below_root(&[&root[..], &climbing].concat(), &root)).collect()
            }
            (None, parts) if parts.is_empty() => vec!["**".into()],
            (None, parts) => {
                let is_anchored =
                    parts.len() > 1 || text.starts_with('/') || (names_contents && reading == Reading::Grant);
                vec![if is_anchored { parts.join("/") } else { format!("**/{}", parts[0]) }]
            }
        };
        for glob in &globs {
            compile(glob).map_err(|error| error.kind().to_string())?;
        }
        let grants_contents = names_contents && reading == Reading::Grant && !globs.iter().any(|glob| glob == "**");
        Ok(Self { globs, folders_only: text.ends_with('/') || grants_contents, unfolded: None })
    }

    fn all_globs(&self) -> impl Iterator<Item = &String> {
        self.globs.iter().chain(self.unfolded.iter().flat_map(|unfolded| &unfolded.globs))
    }

    /// The files that it spells out with no wildcard. A bare name is the root's.
    pub fn literal_files(&self) -> impl Iterator<Item = WsPath> {
        let globs =
            self.globs.iter().filter(|_| !self.folders_only).map(|glob| glob.strip_prefix("**/").unwrap_or(glob));
        globs.filter(|glob| !glob.contains(['*', '?', '['])).filter_map(|glob| WsPath::parse(glob).ok())
    }

    pub fn is_outside_workspace(&self) -> bool {
        self.all_globs().next().is_none()
    }

    /// Whether it could match something in this top-level folder.
    pub fn reaches_into(&self, folder: &str) -> bool {
        self.all_globs().any(|glob| matches_part(glob.split('/').next().unwrap_or_default(), folder))
    }
}

/// globset matches bytes, and a restriction sees folded names. This gives each `?` and `[…]` the
/// characters that it would miss for either reason.
fn widen(pattern: &str) -> String {
    static CHOICE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\.|\?|\[[!^]?\]?(\[:[a-z]+:\]|[^\]])*\]").expect("it is valid"));
    if pattern.is_ascii() && !pattern.contains('[') {
        return pattern.into();
    }
    let widened = CHOICE.replace_all(pattern, |found: &Captures| {
        let choice = &found[0];
        if choice.starts_with('\\') || choice.contains('/') {
            return choice.to_owned();
        }
        let is_open = choice == "?" || choice.starts_with("[!") || choice.starts_with("[^");
        let mut options = vec![choice.to_owned()];
        if (is_open && !pattern.is_ascii()) || (!choice.is_ascii() && choice.contains('-')) {
            // A leading byte, and one to three that continue it.
            options.extend((1..=3).map(|count| "[!\x01-\x7f]".to_owned() + &"[\x7f-\u{80}]".repeat(count)));
        }
        if !is_open && let Ok(glob) = compile(choice) {
            let matcher = glob.compile_matcher();
            let ascii = ('\x01'..='\x7f').filter(|c| *c != '/' && matcher.is_match(c.to_string()));
            options.extend(ascii.chain(choice.chars().filter(|c| !c.is_ascii())).map(|c| format!("\\{c}")));
        }
        if options.len() == 1 { choice.to_owned() } else { format!("{{{}}}", options.join(",")) }
    });
    widened.into()
}

/// What is left of an absolute pattern once the root's own parts are matched.
fn below_root(written: &[String], root: &[String]) -> Vec<String> {
    let mut pattern = Vec::new();
    for part in written {
        if part == ".." { _ = pattern.pop() } else { pattern.push(part.as_str()) }
    }
    let is_any_depth = |at: usize| pattern.get(at).is_some_and(|part| *part == "**");
    let mut positions = std::collections::BTreeSet::from([0]);
    for name in root {
        for at in 0..pattern.len() {
            if positions.contains(&at) && is_any_depth(at) {
                positions.insert(at + 1);
            }
        }
        let step = |at: usize| match pattern.get(at) {
            Some(part) if !is_any_depth(at) => matches_part(part, name).then_some(at + 1),
            _ => Some(at),
        };
        positions = positions.into_iter().filter_map(step).collect();
    }
    positions.into_iter().map(|at| if at == pattern.len() { "**".into() } else { pattern[at..].join("/") }).collect()
}

fn matches_part(glob: &str, name: &str) -> bool {
    glob == name
        || (glob.contains(['*', '?', '[']) && compile(glob).is_ok_and(|glob| glob.compile_matcher().is_match(name)))
}

fn compile(glob: &str) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build()
}

/// How one compiled glob relates to its pattern.
#[derive(Clone, Copy, PartialEq)]
enum GlobKind {
    Itself,
    ItselfIfFolder,
    /// A folder above what the pattern matches.
    OnTheWay,
}

/// Many patterns, each with a value, matched together. A match on a folder covers all below it.
pub struct PatternSet<T> {
    globs: GlobSet,
    entries: Vec<(GlobKind, T)>,
    /// The last folder asked about, and the globs that match it or one above it. Walks tend to stay in one.
    last_folder: Mutex<(String, Vec<usize>)>,
}

impl<T: Clone> PatternSet<T> {
    /// A granting set also matches the folders that lead to what it grants.
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a Pattern, T)>, reading: Reading) -> Result<Self, globset::Error> {
        let mut globs = GlobSetBuilder::new();
        let mut entries = Vec::new();
        for (pattern, value) in patterns {
            for glob in &pattern.globs {
                globs.add(compile(glob)?);
                entries.push((
                    if pattern.folders_only { GlobKind::ItselfIfFolder } else { GlobKind::Itself },
                    value.clone(),
                ));
                let ways = glob.match_indices('/').filter(|_| reading == Reading::Grant);
                for way in ways.filter_map(|(end, _)| compile(&glob[..end]).ok()) {
                    globs.add(way);
                    entries.push((GlobKind::OnTheWay, value.clone()));
                }
            }
        }
        Ok(Self { globs: globs.build()?, entries, last_folder: Mutex::default() })
    }

    /// The value of a pattern that matches `path` and passes `accept`.
    pub fn find(&self, path: &str, kind: Kind, accept: impl Fn(&T) -> bool) -> Option<&T> {
        if self.entries.is_empty() {
            return None;
        }
        let first = |matched: &[usize], is_ancestor: bool| {
            matched.iter().map(|&index| &self.entries[index]).find_map(|(glob_kind, value)| {
                let fits = match glob_kind {
                    GlobKind::Itself => true,
                    GlobKind::ItselfIfFolder => is_ancestor || kind == Kind::Folder,
                    GlobKind::OnTheWay => !is_ancestor && kind == Kind::Folder,
                };
                (fits && accept(value)).then_some(value)
            })
        };
        let above = path.rfind('/').and_then(|slash| {
            let (folder, mut last) = (&path[..=slash], self.last_folder.lock().unwrap_or_else(PoisonError::into_inner));
            if last.0 != folder {
                let matched = folder.match_indices('/').flat_map(|(end, _)| self.globs.matches(&folder[..end]));
                *last = (folder.into(), matched.collect());
            }
            first(&last.1, true)
        });
        above.or_else(|| first(&self.globs.matches(path), false))
    }
}

/// Denies or asks. Each covers a path that it matches with letter case folded, or as both are written.
pub struct Restrictions<T> {
    folded: PatternSet<T>,
    unfolded: PatternSet<T>,
}

impl<T: Clone> Restrictions<T> {
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a Pattern, T)> + Clone) -> Result<Self, globset::Error> {
        let unfolded = patterns.clone().filter_map(|(pattern, value)| Some((pattern.unfolded.as_deref()?, value)));
        Ok(Self {
            folded: PatternSet::new(patterns, Reading::Restriction)?,
            unfolded: PatternSet::new(unfolded, Reading::Restriction)?,
        })
    }

    pub fn find(&self, path: &str, folded: &str, kind: Kind, accept: impl Fn(&T) -> bool) -> Option<&T> {
        [(&self.folded, folded), (&self.unfolded, path)].into_iter().find_map(|(set, path)| {
            // globset's `?` is one byte, so a wider character gets a second try as one.
            let narrowed = || set.find(&path.replace(|c: char| !c.is_ascii(), "\x1a"), kind, &accept);
            set.find(path, kind, &accept).or_else(|| if path.is_ascii() { None } else { narrowed() })
        })
    }
}

/// The paths that a list of patterns grants.
pub struct PathGrant(PatternSet<()>);

impl PathGrant {
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let parse = |text: &String| {
            Pattern::parse(text, Reading::Grant, &Anchors::default()).map_err(|cause| format!("`{text}`: {cause}"))
        };
        let patterns = patterns.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        let set = PatternSet::new(patterns.iter().map(|pattern| (pattern, ())), Reading::Grant);
        set.map(Self).map_err(|error| error.to_string())
    }

    pub fn covers(&self, path: &WsPath, kind: Kind) -> bool {
        if path.is_root() { !self.0.entries.is_empty() } else { self.0.find(path.as_str(), kind, |()| true).is_some() }
    }
}
