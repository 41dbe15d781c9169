//! Splits a single command into words without a shell, and matches text against wildcards.

const MAX_BYTES: usize = 64 * 1024;
const UNFINISHED: &str = "the command has an unclosed quote or ends in a backslash";

/// Splits a line into words as a shell would. Fails on syntax that needs a real shell, such as a pipe or a variable.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    if line.len() > MAX_BYTES {
        return Err(format!("the command is longer than {MAX_BYTES} bytes"));
    }
    if line.contains('\0') {
        return Err(needs_shell('\0'));
    }
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.trim().chars();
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
            (None, '#') if word.is_none() => break,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    match quote {
        Some(_) => Err(UNFINISHED.into()),
        None if words.is_empty() => Err("the command is empty".into()),
        None => Ok(words),
    }
}

/// Whether a shell would run the line as one command, with its words as they are written.
pub fn is_literal(line: &str) -> bool {
    // `split` refuses a `|` just where a shell would expand one of these.
    split(&line.replace(['*', '?', '[', '{', '~'], "|")).is_ok_and(|words| !words[0].contains('='))
}

/// Whether a rule's text has a pipe, a list or a redirect, and so can match no single command.
pub fn has_operator(rule: &str) -> bool {
    split(rule).is_err() && split(&rule.replace(['|', ';', '&', '<', '>'], "x")).is_ok()
}

fn needs_shell(operator: char) -> String {
    format!(
        "{operator:?} needs a shell, and there is none; run one command, and put the character in single quotes to pass it as text"
    )
}

/// Whether `text` matches `pattern`, in which `*` is any text. A final ` *` may also match nothing.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    plain_wildcard_match(pattern, text)
        || pattern.strip_suffix(" *").is_some_and(|bare| plain_wildcard_match(bare, text))
}

/// Like `wildcard_match`, but a final ` *` has no special meaning.
pub(crate) fn plain_wildcard_match(pattern: &str, text: &str) -> bool {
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
