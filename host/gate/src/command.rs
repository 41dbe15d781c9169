//! Command lines: split without a shell, and matched against `Bash(...)` rules.

use crate::{Anchors, PYTHON, fold};

const MAX_BYTES: usize = 64 * 1024;
const UNFINISHED: &str = "the command has an unclosed quote or ends in a backslash";

/// Splits a line into words as a shell would, refusing whatever needs a shell to mean anything.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    scan(line).map(|(words, _)| words)
}

pub fn without_comment(line: &str) -> &str {
    scan(line).map_or(line, |(_, command)| command)
}

/// The words, and the text that they came from. It is one scanner, since two could disagree on what is in quotes.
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

/// The command with its quoting, spacing, case and script path evened out, so that no respelling
/// slips past a deny.
pub fn canonical(words: &[String], anchors: &Anchors) -> String {
    // A deny arrives folded, so its script is no longer under the root as that is spelt.
    let folded = || Anchors { roots: anchors.roots.iter().map(|root| fold(root)).collect(), home: None };
    let resolve = |word: &str| anchors.resolve(word).or_else(|_| folded().resolve(&fold(word)));
    let spell = |(position, word): (usize, &String)| match position {
        0 => word.rsplit('/').next().unwrap_or_default().to_owned(),
        1 => resolve(word).map_or_else(|_| word.clone(), |path| path.to_string()),
        _ => word.clone(),
    };
    fold(&words.iter().enumerate().map(spell).collect::<Vec<_>>().join(" "))
}

/// Whether an allow rule that matches a line's text also matches the paths that the line means. Otherwise
/// `python3 tools/*` would cover `python3 tools/../okf/x.py`, and `python3 */a.py` would cover `python3 x.py ./a.py`.
pub fn paths_fit(rule: &str, line: &str, anchors: &Anchors) -> bool {
    // A rule that isn't a whole command, as with `*` for a closing quote, is taken a word at a time.
    let rule = split(rule).unwrap_or_else(|_| rule.split_whitespace().map(str::to_owned).collect());
    let Ok(words) = split(line) else { return false };
    let resolve = |word: &String| anchors.resolve(word).map_or_else(|_| word.clone(), |path| path.to_string());
    let climbs = |word: &String| word.split('/').any(|part| part == "..");
    let evened = |words: &[String]| {
        Vec::from_iter(words.iter().map(|word| if climbs(word) { resolve(word) } else { word.clone() })).join(" ")
    };
    let script_fits = match (&words[..], &rule[..]) {
        ([program, script, ..], [_, wanted, ..]) if program == PYTHON => {
            fits(&resolve(wanted), &resolve(script)) || (!climbs(script) && fits(wanted, script))
        }
        _ => true,
    };
    script_fits && (!words.iter().any(climbs) || wildcard_match(&evened(&rule), &evened(&words)))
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
