//! Matches one command, after expansion, against the text of a `Bash(…)` rule.

use std::fmt;

use crate::command::{plain_wildcard_match, split, wildcard_match};
use crate::{Anchors, BadPath, PYTHON, Place, fold};

/// Joins words for an allow rule. No word holds it, so a space inside a word can't pass for the end of one.
const WORD_BREAK: &str = "\0";
/// Stands for a path that leaves the workspace, so that only a rule for any path covers it.
const OUTSIDE: &str = "\u{1}";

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

    /// The words, with each one that `is_path` picks rewritten as a path from the workspace root. `otherwise` gives
    /// what stands for a path that leaves the workspace, even if only for a step.
    fn resolved(
        &self,
        anchors: &Anchors,
        is_path: impl Fn(usize, &str) -> bool,
        otherwise: impl Fn(&str) -> String,
    ) -> Vec<String> {
        let resolve =
            |(index, word): (usize, &String)| match is_path(index, word).then(|| anchors.locate(&self.folder, word)) {
                Some(Ok(place)) => place.to_string(),
                Some(Err(BadPath::Outside)) => otherwise(word),
                _ => word.replace('\0', r"\0"),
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
                let is_path = |index, word: &str| {
                    let is_from_root = command.folder.is_workspace_root() && !word.starts_with('/');
                    (Some(index) == script && !is_from_root) || (resolves_dots && word.split('/').any(|it| it == ".."))
                };
                command.resolved(anchors, is_path, |_| OUTSIDE.into())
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
        // A shell may know the current folder by any of these names, and `..` leads elsewhere from each.
        let roots = || anchors.roots.iter().map(String::as_str).chain(["/"]);
        let canonical = forms.iter().flat_map(|form| roots().map(|root| form.canonical(anchors, root)));
        canonical.chain([fold(&self.words.join(" "))]).collect()
    }

    fn canonical(&self, anchors: &Anchors, root: &str) -> String {
        let is_path = |index, word: &str| index > 0 && !word.is_empty() && !word.starts_with('-');
        let as_shell_would = |word: &str| {
            let place = anchors.locate_as_shell(root, &self.folder, word);
            place.map_or_else(|_| word.into(), |place| place.to_string())
        };
        let mut words = self.resolved(anchors, is_path, as_shell_would);
        if let Some(program) = words.first_mut() {
            *program = name_of_program(program).into();
        }
        fold(&words.join(" "))
    }
}

/// Drops a program's folder, unless a wildcard would then match programs in every folder.
fn name_of_program(word: &str) -> &str {
    word.rsplit('/').next().filter(|name| !name.contains('*')).unwrap_or(word)
}

/// Whether a deny or an ask rule might match a command that runs this file by its path.
pub(crate) fn may_restrict_running(rule: &str, file: &Place, anchors: &Anchors) -> bool {
    let program = words_of_rule(rule).into_iter().next().unwrap_or_default();
    let (pattern, path) = (name_of_program(&program), fold(&file.to_string()));
    if !pattern.contains('/') {
        return plain_wildcard_match(pattern, path.rsplit('/').next().unwrap_or_default());
    }
    let located = folded(anchors).locate(&Place::default(), pattern);
    located.is_ok_and(|pattern| plain_wildcard_match(&pattern.to_string(), &path))
}

/// An absolute path in a deny or an ask rule is folded, so it matches only a folded root.
fn folded(anchors: &Anchors) -> Anchors {
    Anchors { roots: anchors.roots.iter().map(|root| fold(root)).collect(), home: None }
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
    let words = Command::at_root(words_of_rule(rule));
    let forms = [rule.to_owned(), words.words.join(" "), words.canonical(&folded(anchors), "/")];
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
