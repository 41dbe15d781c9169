//! Speeds up `grep -r`. bashkit tries a pattern on each line, which is several times slower than looking once through a
//! whole file. So a plain search first finds the files that hold the pattern's literal text, and `grep` gets only those.

use std::path::Path;
use std::sync::Arc;

use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait, normalize_path};
use globset::{Glob, GlobSet};
use openstation_sdk::files;
use regex::bytes::{Regex, RegexBuilder};

use crate::shell::Shell;

pub const GREP: &str = "grep";
/// The options under which a file that doesn't match adds nothing to the output.
const PLAIN_OPTIONS: &str = "rRlnhHiIwxoEFs";
/// A file that is kept is read twice. Once this many are, and they are most of those seen, filtering doesn't pay.
const MAX_COMMON_MATCHES: usize = 64;

/// The filter makes any other `grep` slower to start, so it is used only for a line that may have a recursive one.
pub fn may_help(line: &str) -> bool {
    let is_recursive = |word: &str| word.starts_with('-') && word.contains(['r', 'R']);
    line.split(GREP)
        .skip(1)
        .any(|rest| rest.split(['|', ';']).take(1).flat_map(str::split_whitespace).any(is_recursive))
}

pub struct FilteredGrep(pub Arc<Shell>);

#[async_trait]
impl Builtin for FilteredGrep {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let narrowed = narrow(context.args, context.cwd);
        self.0.run_alone(GREP, narrowed.as_deref().unwrap_or(context.args), &context).await
    }
}

/// Returns arguments that give the same output, with files in place of folders. Returns `None` if the search isn't
/// plain, or anything can't be read, so that `grep` itself deals with it.
fn narrow(arguments: &[String], current_folder: &Path) -> Option<Vec<String>> {
    let (mut letters, mut included, mut operands) = (String::new(), Vec::new(), Vec::new());
    for word in arguments {
        match (word.strip_prefix("--include="), word.strip_prefix('-')) {
            (Some(glob), _) if !glob.contains(['{', '/']) => included.push(Glob::new(glob).ok()?),
            (_, Some(more)) if !more.is_empty() && more.chars().all(|it| PLAIN_OPTIONS.contains(it)) => letters += more,
            (_, Some(_)) => return None,
            _ => operands.push(word.as_str()),
        }
    }
    let (pattern, folders) = operands.split_first().filter(|_| letters.contains(['r', 'R']))?;
    let literals = if letters.contains('F') { vec![*pattern] } else { required_literals(pattern)? };
    let any_literal =
        Vec::from_iter(literals.into_iter().flat_map(|text| text.split('\n')).map(regex::escape)).join("|");
    let mut filter = Filter {
        regex: RegexBuilder::new(&any_literal).case_insensitive(letters.contains('i')).build().ok()?,
        included: GlobSet::new(included).ok()?,
        kept: Vec::new(),
        left_out: 0,
    };
    if folders.is_empty() {
        filter.visit(current_folder, "")?;
    }
    for folder in folders {
        if folder.is_empty() {
            return None;
        }
        filter.visit(&normalize_path(&current_folder.join(folder)), &format!("{}/", folder.trim_end_matches('/')))?;
    }
    // With no file at all, `grep` would search the current folder.
    let start = [format!("-H{letters}"), "--".into(), pattern.to_string(), "/dev/null".into()];
    Some([&start[..], &filter.kept].concat())
}

/// For each of a pattern's alternatives, a text that every match must hold.
fn required_literals(pattern: &str) -> Option<Vec<&str>> {
    let longest = |alternative| {
        let alternative = str::trim_end_matches(alternative, '\\');
        if alternative.contains(['\\', '(', ')', '[', '{', '\n']) {
            return None;
        }
        // The character before a `*` or a `?` may be absent.
        let pieces = alternative.split_inclusive(['.', '^', '$', '*', '?', '+']).map(|piece| {
            match piece.strip_suffix(['*', '?']) {
                Some(start) => start.strip_suffix(|_| true).unwrap_or_default(),
                None => piece.strip_suffix('+').map_or(piece.trim_end_matches(['.', '^', '$']), |_| ""),
            }
        });
        pieces.max_by_key(|piece| piece.len())
    };
    pattern.split('|').map(longest).collect()
}

struct Filter {
    regex: Regex,
    included: GlobSet,
    /// The names that `grep` would print.
    kept: Vec<String>,
    left_out: usize,
}

impl Filter {
    /// Takes a folder's files before its subfolders, as bashkit does.
    fn visit(&mut self, folder: &Path, shown_as: &str) -> Option<()> {
        let entries = files::list_folder(folder).ok()?;
        for (name, _) in entries.iter().filter(|(_, metadata)| !metadata.is_folder) {
            if !self.included.is_empty() && !self.included.is_match(name) {
                continue;
            }
            match self.regex.is_match(&files::read(&folder.join(name), u64::MAX).ok()?) {
                true => self.kept.push(format!("{shown_as}{name}")),
                false => self.left_out += 1,
            }
            if self.kept.len() > self.left_out.max(MAX_COMMON_MATCHES) || name == "-" {
                return None;
            }
        }
        let mut folders = entries.iter().filter(|(_, metadata)| metadata.is_folder);
        folders.try_for_each(|(name, _)| self.visit(&folder.join(name), &format!("{shown_as}{name}/")))
    }
}
