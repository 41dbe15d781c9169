//! Splits command lines without a shell, and matches them against `Bash(...)` rules.

use crate::{Anchors, PYTHON, fold};

const MAX_BYTES: usize = 64 * 1024;
const UNFINISHED: &str = "the command has an unclosed quote or ends in a backslash";

/// Splits a line into words as a shell would. Fails on syntax that needs a real shell, such as a pipe or a variable.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    scan(line).map(|(words, _)| words)
}

pub fn without_comment(line: &str) -> &str {
    scan(line).map_or(line, |(_, command)| command)
}

/// Returns the line's words, and the line without its comment. One scanner produces both, because two scanners could
/// disagree about what is in quotes.
fn scan(line: &str) -> Result<(Vec<String>, &str), String> {
    if line.len() > MAX_BYTES {
        return Err(format!("the command is longer than {MAX_BYTES} bytes"));
    }
    if line.contains('\0') {
        return Err(needs_shell('\0'));
    }
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    // Rules judge the trimmed line, so that is what must run.
    let mut line = line.trim();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => word.get_or_insert_default().push(character),
            (_, '\\') => match characters.next().ok_or(UNFINISHED)? {
                '\n' => {}
                next if quote.is_none() || "$`\"\\".contains(next) => word.get_or_insert_default().push(next),
                next => word.get_or_insert_default().extend(['\\', next]),
            },
            (_, '$' | '`') | (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '\n') => {
                return Err(needs_shell(character));
            }
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t') => words.extend(word.take()),
            // A comment ends with its line, whatever quotes it holds.
            (None, '#') if word.is_none() && characters.as_str().contains('\n') => return Err(needs_shell('\n')),
            (None, '#') if word.is_none() => {
                line = line[..line.len() - characters.as_str().len() - 1].trim_end_matches([' ', '\t']);
                break;
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    match quote {
        Some(_) => Err(UNFINISHED.into()),
        None if words.is_empty() => Err("the command is empty".into()),
        None => Ok((words, line)),
    }
}

fn needs_shell(operator: char) -> String {
    format!(
        "{operator:?} needs a shell, and there is none; run one command, and put the character in single quotes to pass it as text"
    )
}

/// Normalizes a command's quoting, spacing, case and script path, so that a different spelling can't avoid a deny rule.
pub fn canonical(words: &[String], anchors: &Anchors) -> String {
    // A deny rule is already case-folded, so an absolute script path in it matches only a folded root.
    let folded = || Anchors { roots: anchors.roots.iter().map(|root| fold(root)).collect(), home: None };
    let resolve = |word: &str| anchors.resolve(word).or_else(|_| folded().resolve(&fold(word)));
    let normalize = |(position, word): (usize, &String)| match position {
        0 => word.rsplit('/').next().unwrap_or_default().to_owned(),
        1 => resolve(word).map_or_else(|_| word.clone(), |path| path.to_string()),
        _ => word.clone(),
    };
    fold(&words.iter().enumerate().map(normalize).collect::<Vec<_>>().join(" "))
}

/// Whether an allow rule that matches a line's text still matches once the line's paths are resolved.
///
/// Without this check, `python3 tools/*` would cover `python3 tools/../okf/x.py`, and `python3 */a.py` would cover
/// `python3 x.py ./a.py`.
pub fn resolved_paths_match(rule: &str, line: &str, anchors: &Anchors) -> bool {
    // A rule may not parse as a command, as when `*` stands for a closing quote. It is then split on whitespace.
    let rule = split(rule).unwrap_or_else(|_| rule.split_whitespace().map(str::to_owned).collect());
    let Ok(words) = split(line) else { return false };
    let resolve = |word: &String| anchors.resolve(word).map_or_else(|_| word.clone(), |path| path.to_string());
    let has_dot_dot = |word: &String| word.split('/').any(|part| part == "..");
    let resolve_dot_dots = |words: &[String]| {
        Vec::from_iter(words.iter().map(|word| if has_dot_dot(word) { resolve(word) } else { word.clone() })).join(" ")
    };
    let script_matches = match (&words[..], &rule[..]) {
        ([program, script, ..], [_, wanted, ..]) if program == PYTHON => {
            plain_wildcard_match(&resolve(wanted), &resolve(script))
                || (!has_dot_dot(script) && plain_wildcard_match(wanted, script))
        }
        _ => true,
    };
    script_matches
        && (!words.iter().any(has_dot_dot) || wildcard_match(&resolve_dot_dots(&rule), &resolve_dot_dots(&words)))
}

/// Whether `text` matches `pattern`, in which `*` is any text. A final ` *` may also match nothing.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    plain_wildcard_match(pattern, text)
        || pattern.strip_suffix(" *").is_some_and(|bare| plain_wildcard_match(bare, text))
}

/// Like `wildcard_match`, but a final ` *` has no special meaning.
fn plain_wildcard_match(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

/// Whether an allow rule's command line could start with this program.
pub fn could_run(rule: &str, program: &str) -> bool {
    let named = rule.split([' ', ':']).next().unwrap_or_default();
    named.split_once('*').map_or(named == program, |(start, _)| program.starts_with(start))
}
