//! Command lines: split without a shell, and matched against `Bash(...)` rules.

use super::{Anchors, fold};

const MAX_BYTES: usize = 64 * 1024;

/// Splits a line into words as a shell would, refusing whatever needs a shell to mean anything.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    if line.len() > MAX_BYTES {
        return Err(format!("the command is longer than {MAX_BYTES} bytes"));
    }
    if let Some(operator) = shell_operator(line.trim()) {
        return Err(format!(
            "{operator:?} needs a shell, and there is none; run one command, and put the character in single quotes to pass it as text"
        ));
    }
    match shlex::split(line) {
        Some(words) if !words.is_empty() => Ok(words),
        Some(_) => Err("the command is empty".into()),
        None => Err("the command has an unclosed quote or ends in a backslash".into()),
    }
}

fn shell_operator(line: &str) -> Option<char> {
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (_, '\0') => return Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (_, '$' | '`') | (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '\n') => return Some(character),
            (None, '\'' | '"') => quote = Some(character),
            _ => {}
        }
    }
    None
}

/// The command with its quoting, spacing, case and script path evened out, so that no respelling
/// slips past a deny.
pub fn canonical(words: &[String], anchors: &Anchors) -> String {
    let spell = |(position, word): (usize, &String)| match position {
        0 => word.rsplit('/').next().unwrap_or_default().to_owned(),
        1 => anchors.resolve(word).map_or_else(|_| word.clone(), |path| path.to_string()),
        _ => word.clone(),
    };
    fold(&words.iter().enumerate().map(spell).collect::<Vec<_>>().join(" "))
}

/// Whether `text` fits `pattern`, in which `*` is any text. An ending of ` *` may also match nothing.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    fits(pattern, text) || pattern.strip_suffix(" *").is_some_and(|bare| fits(bare, text))
}

fn fits(pattern: &str, text: &str) -> bool {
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
