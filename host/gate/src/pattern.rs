//! Path patterns in Claude Code's gitignore-like syntax, compiled to glob sets.

use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::{Captures, Regex};

use crate::path::{BadPath, Kind, WsPath, fold};

const MAX_BYTES: usize = 4096;

/// The folders that `//absolute` and `~/` patterns are resolved against.
#[derive(Default, Clone)]
pub struct Anchors {
    /// Each absolute spelling of the workspace root.
    pub roots: Vec<String>,
    pub home: Option<String>,
}

impl Anchors {
    /// Parses a path from a person or a model, which may be absolute or relative to the workspace root.
    pub fn resolve(&self, text: &str) -> Result<WsPath, BadPath> {
        let inside = self.roots.iter().find_map(|root| Path::new(text).strip_prefix(root).ok()?.to_str());
        WsPath::parse(inside.unwrap_or(text))
    }
}

/// What a pattern is for. Where a pattern is ambiguous, a grant takes the narrower meaning and a restriction the wider.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Grant,
    Restriction,
}

/// One pattern, as globs relative to the workspace root. `globs` is empty if it matches nothing in the workspace.
#[derive(Clone, Debug)]
pub struct Pattern {
    globs: Vec<String>,
    folders_only: bool,
    /// The same restriction without case folding, kept where folding would make it match less. Folded, `[!a-z]` would
    /// miss `A`, and `?` would miss `ß`, which becomes `ss`.
    unfolded: Option<Box<Self>>,
}

impl Pattern {
    /// The error says what is wrong and what to write instead.
    pub fn parse(text: &str, purpose: Purpose, anchors: &Anchors) -> Result<Self, String> {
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
        if purpose == Purpose::Grant {
            return Self::build(&text, str::to_owned, purpose, anchors);
        }
        let has_choice = text.contains(['?', '[']);
        let text = widen(&text);
        // An error is ignored here, because `[a-Z]` is a valid range only once it is folded.
        let unfolded = if has_choice { Self::build(&text, str::to_owned, purpose, anchors).ok() } else { None };
        let folded = Self::build(&text, fold, purpose, anchors)?;
        Ok(Self { unfolded: unfolded.map(Box::new), ..folded })
    }

    /// Builds a pattern that matches paths to which `normalize` has been applied.
    fn build(text: &str, normalize: fn(&str) -> String, purpose: Purpose, anchors: &Anchors) -> Result<Self, String> {
        let text = normalize(text);
        let stem = text.trim_end_matches("/**").trim_end_matches('/');
        let names_contents = stem.len() < text.len();
        let parts = |path: &str| -> Vec<String> {
            path.split('/').filter(|part| !matches!(*part, "" | ".")).map(str::to_owned).collect()
        };

        let absolute = match text.strip_prefix('~') {
            Some(rest) if rest.starts_with('/') => {
                Some(normalize(anchors.home.as_deref().unwrap_or_default()) + &stem[1..])
            }
            _ => text.starts_with("//").then(|| stem.to_owned()),
        };
        let globs: Vec<String> = match (absolute, parts(stem)) {
            (Some(absolute), _) => {
                anchors.roots.iter().flat_map(|root| below_root(&parts(&absolute), &parts(&normalize(root)))).collect()
            }
            // A pattern with `..` can restrict, but never grants anything.
            (None, relative) if relative.iter().any(|part| part == "..") => {
                let roots = anchors.roots.iter().filter(|_| purpose == Purpose::Restriction);
                let roots = roots.map(|root| parts(&normalize(root)));
                roots.flat_map(|root| below_root(&[&root[..], &relative].concat(), &root)).collect()
            }
            (None, parts) if parts.is_empty() => vec!["**".into()],
            (None, parts) => {
                let is_anchored =
                    parts.len() > 1 || text.starts_with('/') || (names_contents && purpose == Purpose::Grant);
                vec![if is_anchored { parts.join("/") } else { format!("**/{}", parts[0]) }]
            }
        };
        for glob in &globs {
            compile(glob).map_err(|error| error.kind().to_string())?;
        }
        let grants_contents = names_contents && purpose == Purpose::Grant && !globs.iter().any(|glob| glob == "**");
        Ok(Self { globs, folders_only: text.ends_with('/') || grants_contents, unfolded: None })
    }

    fn all_globs(&self) -> impl Iterator<Item = &String> {
        self.globs.iter().chain(self.unfolded.iter().flat_map(|unfolded| &unfolded.globs))
    }

    /// The files that the pattern names without a wildcard. A bare file name means the file in the root.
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

/// Extends each `?` and `[…]` in a restriction with the characters that it would otherwise miss. It would miss them
/// because globset matches bytes, and because a restriction is matched against folded names.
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
        let matches_most_characters = choice == "?" || choice.starts_with("[!") || choice.starts_with("[^");
        let mut options = vec![choice.to_owned()];
        if (matches_most_characters && !pattern.is_ascii()) || (!choice.is_ascii() && choice.contains('-')) {
            // Match one multi-byte UTF-8 character: a leading byte, then one to three continuation bytes.
            options.extend((1..=3).map(|count| "[!\x01-\x7f]".to_owned() + &"[\x7f-\u{80}]".repeat(count)));
        }
        if !matches_most_characters && let Ok(glob) = compile(choice) {
            let matcher = glob.compile_matcher();
            let ascii = ('\x01'..='\x7f').filter(|c| *c != '/' && matcher.is_match(c.to_string()));
            options.extend(ascii.chain(choice.chars().filter(|c| !c.is_ascii())).map(|c| format!("\\{c}")));
        }
        if options.len() == 1 { choice.to_owned() } else { format!("{{{}}}", options.join(",")) }
    });
    widened.into()
}

/// Rewrites an absolute pattern as globs relative to `root`. A `**` can match the root in several ways, so there may be
/// several globs.
fn below_root(written: &[String], root: &[String]) -> Vec<String> {
    let mut pattern = Vec::new();
    for part in written {
        if part == ".." { _ = pattern.pop() } else { pattern.push(part.as_str()) }
    }
    let is_any_depth = |at: usize| pattern.get(at).is_some_and(|part| *part == "**");
    // The indexes in `pattern` that can be reached after matching the parts of the root so far.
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
    /// The glob matches a folder that leads to what the pattern matches.
    LeadsToMatch,
}

/// Many patterns, each with a value, matched together. A match on a folder covers all below it.
pub struct PatternSet<T> {
    globs: GlobSet,
    entries: Vec<(GlobKind, T)>,
    /// Caches the last folder that was looked up, with the globs that match it or an ancestor. A directory walk tends
    /// to look up many paths in one folder.
    last_folder: Mutex<(String, Vec<usize>)>,
}

impl<T: Clone> PatternSet<T> {
    /// For `Purpose::Grant`, the set also matches the folders that lead to each granted path.
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a Pattern, T)>, purpose: Purpose) -> Result<Self, globset::Error> {
        let mut globs = GlobSetBuilder::new();
        let mut entries = Vec::new();
        for (pattern, value) in patterns {
            for glob in &pattern.globs {
                globs.add(compile(glob)?);
                let kind = if pattern.folders_only { GlobKind::ItselfIfFolder } else { GlobKind::Itself };
                entries.push((kind, value.clone()));
                if purpose == Purpose::Grant {
                    for ancestor in glob.match_indices('/').filter_map(|(end, _)| compile(&glob[..end]).ok()) {
                        globs.add(ancestor);
                        entries.push((GlobKind::LeadsToMatch, value.clone()));
                    }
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
                    GlobKind::LeadsToMatch => !is_ancestor && kind == Kind::Folder,
                };
                (fits && accept(value)).then_some(value)
            })
        };
        let above = path.rfind('/').and_then(|slash| {
            let folder = &path[..=slash];
            let mut last = self.last_folder.lock().unwrap_or_else(PoisonError::into_inner);
            if last.0 != folder {
                let matched = folder.match_indices('/').flat_map(|(end, _)| self.globs.matches(&folder[..end]));
                *last = (folder.into(), matched.collect());
            }
            first(&last.1, true)
        });
        above.or_else(|| first(&self.globs.matches(path), false))
    }
}

/// A set of deny or ask patterns. Each covers a path that it matches either with case folded or exactly as written.
pub struct Restrictions<T> {
    folded: PatternSet<T>,
    unfolded: PatternSet<T>,
}

impl<T: Clone> Restrictions<T> {
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a Pattern, T)> + Clone) -> Result<Self, globset::Error> {
        let unfolded = patterns.clone().filter_map(|(pattern, value)| Some((pattern.unfolded.as_deref()?, value)));
        Ok(Self {
            folded: PatternSet::new(patterns, Purpose::Restriction)?,
            unfolded: PatternSet::new(unfolded, Purpose::Restriction)?,
        })
    }

    pub fn find(&self, path: &str, folded: &str, kind: Kind, accept: impl Fn(&T) -> bool) -> Option<&T> {
        [(&self.folded, folded), (&self.unfolded, path)].into_iter().find_map(|(set, path)| {
            // globset's `?` matches one byte, so try again with each multi-byte character replaced by a single byte.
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
            Pattern::parse(text, Purpose::Grant, &Anchors::default()).map_err(|cause| format!("`{text}`: {cause}"))
        };
        let patterns = patterns.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        let set = PatternSet::new(patterns.iter().map(|pattern| (pattern, ())), Purpose::Grant);
        set.map(Self).map_err(|error| error.to_string())
    }

    pub fn covers(&self, path: &WsPath, kind: Kind) -> bool {
        if path.is_root() { !self.0.entries.is_empty() } else { self.0.find(path.as_str(), kind, |()| true).is_some() }
    }
}
