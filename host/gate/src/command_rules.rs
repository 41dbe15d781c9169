//! Matches one command, after expansion, against the text of a `Bash(…)` rule.

use std::fmt;

use crate::command::{plain_wildcard_match, split, wildcard_match};
use crate::{Anchors, PYTHON, Place, fold};

/// Joins words for an allow rule. No word holds it, so a space inside a word can't pass for the end of one.
const WORD_BREAK: &str = "\0";

#[derive(Clone, Default, PartialEq, Debug)]
pub struct Command {
    pub words: Vec<String>,
    pub folder: Place,
}

/// What a command is judged for.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum CommandUse {
    /// A shell would carry it out itself. That needs no allow rule.
    InShell,
    /// It would start Python or an installed program.
    AsProgram,
    /// It would change `okf/`.
    Writing,
}

impl Command {
    pub fn at_root(words: Vec<String>) -> Self {
        Self { words, folder: Place::default() }
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// The script that it names, if it is Python.
    pub fn script(&self) -> Option<&str> {
        self.script_index().map(|index| self.words[index].as_str())
    }

    fn script_index(&self) -> Option<usize> {
        script_index(&self.words).filter(|_| self.program() == PYTHON)
    }

    /// The words, with each one that `is_path` picks rewritten as a path from the workspace root.
    fn resolved(&self, anchors: &Anchors, is_path: impl Fn(usize, &str) -> bool) -> Vec<String> {
        let resolve = |(index, word): (usize, &String)| {
            let place = is_path(index, word).then(|| anchors.locate(&self.folder, word).ok()).flatten();
            place.map_or_else(|| word.replace('\0', r"\0"), |place| place.to_string())
        };
        self.words.iter().enumerate().map(resolve).collect()
    }

    /// Whether an allow rule with this text covers the command.
    ///
    /// The rule must match both before and after `..` is resolved. Otherwise `python3 tools/*` would cover
    /// `python3 tools/../okf/x.py`.
    pub(crate) fn is_allowed_by(&self, rule: &str, anchors: &Anchors) -> bool {
        let rule = Self::at_root(words_of_rule(rule));
        let rule_script = script_index(&rule.words).filter(|_| self.program() == PYTHON);
        [false, true].into_iter().all(|resolves_dots| {
            let [wanted, given] = [(&rule, rule_script), (self, self.script_index())].map(|(command, script)| {
                command.resolved(anchors, |index, word| {
                    let is_from_root = command.folder.is_workspace_root() && !word.starts_with('/');
                    (Some(index) == script && !is_from_root) || (resolves_dots && word.split('/').any(|it| it == ".."))
                })
            });
            // A `*` in the script's name mustn't reach into the arguments, as `*/a.py` would in `x.py ./a.py`.
            let script_matches = rule_script.filter(|index| wanted[*index] != "*").is_none_or(|index| {
                self.script_index() == Some(index) && plain_wildcard_match(&wanted[index], &given[index])
            });
            let (wanted, given) = (wanted.join(WORD_BREAK), given.join(WORD_BREAK));
            let without_arguments = wanted.strip_suffix('*').and_then(|start| start.strip_suffix(WORD_BREAK));
            script_matches
                && [&*wanted].into_iter().chain(without_arguments).any(|wanted| plain_wildcard_match(wanted, &given))
        })
    }

    /// The ways to spell the command that a deny or an ask rule may match. They differ in how paths are written, and
    /// are case-folded, so that respelling a command doesn't avoid the rule.
    pub(crate) fn spellings(&self, anchors: &Anchors) -> Vec<String> {
        let mut forms = vec![self.clone(), Self::at_root(self.words.clone())];
        if let Some(index) = self.script_index() {
            forms.push(Self { words: [&self.words[..1], &self.words[index..]].concat(), ..self.clone() });
        }
        forms.dedup();
        forms.iter().map(|form| form.canonical(anchors)).chain([fold(&self.words.join(" "))]).collect()
    }

    fn canonical(&self, anchors: &Anchors) -> String {
        let mut words = self.resolved(anchors, |index, word| index > 0 && !word.is_empty() && !word.starts_with('-'));
        if let Some(program) = words.first_mut() {
            *program = program.rsplit('/').next().unwrap_or_default().into();
        }
        fold(&words.join(" "))
    }
}

/// Gives the command as someone could type it.
impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%*[]".contains(c);
        let quote = |word: &String| match !word.is_empty() && word.chars().all(is_plain) {
            true => word.clone(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        };
        formatter.write_str(&Vec::from_iter(self.words.iter().map(quote)).join(" "))
    }
}

/// Whether a deny or an ask rule, whose text is case-folded already, matches one of a command's `spellings`.
pub(crate) fn restricts(rule: &str, spellings: &[String], anchors: &Anchors) -> bool {
    // An absolute path in the rule is folded too, so it matches only a folded root.
    let anchors = Anchors { roots: anchors.roots.iter().map(|root| fold(root)).collect(), home: None };
    let words = Command::at_root(words_of_rule(rule));
    let forms = [rule.to_owned(), words.words.join(" "), words.canonical(&anchors)];
    forms.iter().any(|form| spellings.iter().any(|spelling| wildcard_match(form, spelling)))
}

/// Whether an allow rule covers a program whatever its arguments. Any other rule's paths are meant from the root.
pub(crate) fn covers_any_arguments(rule: &str) -> bool {
    match &words_of_rule(rule)[..] {
        [program] => program.ends_with('*'),
        [_, arguments] => arguments == "*",
        _ => false,
    }
}

/// A rule may not parse as a command, as when `*` stands for a closing quote. It is then split on whitespace.
fn words_of_rule(rule: &str) -> Vec<String> {
    split(rule).unwrap_or_else(|_| rule.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into()).collect())
}

/// Finds the script among the interpreter's arguments. There is none after `-c`, `-m` or `-`.
fn script_index(words: &[String]) -> Option<usize> {
    let mut index = 1;
    while let Some(letters) = words.get(index)?.strip_prefix('-') {
        index += match letters.find(['c', 'm', 'W', 'X']).map(|at| &letters[at..]) {
            _ if letters == "-" => return words.get(index + 1).map(|_| index + 1),
            _ if letters.is_empty() || letters.starts_with('-') => return None,
            Some(option) if option.starts_with(['c', 'm']) => return None,
            Some("W" | "X") => 2,
            _ => 1,
        };
    }
    Some(index)
}
