//! Lists a line's commands and redirects without running it, with the parser that would run it.
//!
//! This only informs `gates explain`. When the line runs, the host judges what really happens.

use std::path::Path;

use bashkit::Bash;
use openstation_sdk::commands::Step;

use crate::programs::real_name;

type Word = Option<String>;

const MAX_NESTING: usize = 16;
/// The commands whose operands are all files that they read.
const READERS: &str = "base64 cat cksum cmp column comm cut diff du file head less ls md5sum nl od paste rev sha1sum \
                       sha256sum sort stat strings tac tail tree uniq wc xxd";

pub fn describe(line: &str) -> Result<Vec<Step>, String> {
    let mut outline = Outline { steps: Vec::new(), folder: ".".into() };
    outline.add_line(line, 0)?;
    Ok(outline.steps)
}

struct Outline {
    steps: Vec<Step>,
    folder: String,
}

impl Outline {
    fn add_line(&mut self, line: &str, nesting: usize) -> Result<(), String> {
        let analysis = Bash::new().analyze(line).map_err(|error| error.to_string())?;
        if analysis.truncated {
            return Err("it has too many commands to explain".into());
        }
        let is_function = |name: &Word| name.as_ref().is_some_and(|name| analysis.functions.contains(name));
        for command in analysis.commands.iter().filter(|it| !it.is_assignment_only() && !is_function(&it.name)) {
            self.add_command(&[std::slice::from_ref(&command.name), &command.args].concat(), nesting)?;
        }
        let is_device = |path: &Word| path.as_ref().is_some_and(|path| path.starts_with("/dev/"));
        for redirect in analysis.redirects.iter().filter(|redirect| !is_device(&redirect.path)) {
            let file = vec![redirect.path.clone()];
            let (read, written) = if redirect.mode.is_write() { (Vec::new(), file) } else { (file, Vec::new()) };
            self.steps.push(Step { words: Vec::new(), folder: self.folder.clone(), read, written });
        }
        Ok(())
    }

    fn add_command(&mut self, words: &[Word], nesting: usize) -> Result<(), String> {
        let Some((name, arguments)) = words.split_first() else { return Ok(()) };
        if nesting > MAX_NESTING {
            return Err("its commands are nested too deeply to explain".into());
        }
        let name = name.as_deref().map(real_name);
        let (read, written) = named_files(name.unwrap_or_default(), arguments);
        let words = [&[name.map(String::from)], arguments].concat();
        self.steps.push(Step { words, folder: self.folder.clone(), read, written });

        let after = |option: &str| arguments.iter().position(|word| is(word, option)).map(|at| &arguments[at + 1..]);
        match name.unwrap_or_default() {
            "cd" if let [Some(folder)] = arguments => {
                self.folder = Path::new(&self.folder).join(folder).to_string_lossy().into();
                Ok(())
            }
            "eval" => self.add_code(arguments, nesting),
            "bash" | "sh" => self.add_code(after("-c").and_then(|rest| rest.get(..1)).unwrap_or(&[None]), nesting),
            "find" if let Some(rest) = after("-exec").or(after("-execdir")) => {
                let command = rest.iter().take_while(|word| !is(word, ";") && !is(word, "+"));
                self.add_command(&Vec::from_iter(command.map(without_placeholder)), nesting + 1)
            }
            runner @ ("xargs" | "env" | "timeout" | "nice" | "nohup" | "command" | "exec") => {
                let is_setting = |word: &str| word.starts_with(|c: char| !c.is_alphabetic()) || word.contains('=');
                let command = arguments.iter().skip_while(|word| word.as_deref().is_some_and(is_setting));
                let mut command = Vec::from_iter(command.map(without_placeholder));
                if runner == "xargs" && command.first().is_some_and(Option::is_some) && !command.contains(&None) {
                    command.push(None);
                }
                self.add_command(&command, nesting + 1)
            }
            _ => Ok(()),
        }
    }

    fn add_code(&mut self, words: &[Word], nesting: usize) -> Result<(), String> {
        match words.iter().cloned().collect::<Option<Vec<_>>>() {
            Some(words) => self.add_line(&words.join(" "), nesting + 1),
            None => self.add_command(&[None], nesting),
        }
    }
}

fn is(word: &Word, text: &str) -> bool {
    word.as_deref() == Some(text)
}

fn without_placeholder(word: &Word) -> Word {
    word.clone().filter(|word| !word.contains("{}"))
}

/// The files that a command would read, and those that it would change, as far as its arguments show.
fn named_files(name: &str, arguments: &[Word]) -> (Vec<Word>, Vec<Word>) {
    let is_operand = |word: &&Word| !word.as_ref().is_some_and(|it| it.starts_with('-') || it.parse::<u64>().is_ok());
    let mut operands = Vec::from_iter(arguments.iter().filter(is_operand).cloned());
    let has_option = |start: &str| arguments.iter().flatten().any(|word| word.starts_with(start));
    let after_first = || operands.iter().skip(1).cloned().collect();
    match name {
        "rm" | "rmdir" | "mkdir" | "mv" | "tee" | "touch" | "truncate" | "unlink" => (Vec::new(), operands),
        "cp" => {
            let target = Vec::from_iter(operands.pop());
            (operands, target)
        }
        "sed" if has_option("-i") || has_option("--in-place") => (Vec::new(), after_first()),
        "find" if has_option("-delete") => (Vec::new(), vec![None]),
        "awk" | "grep" | "jq" | "rg" | "sed" => (after_first(), Vec::new()),
        _ if READERS.split(' ').any(|reader| reader == name) => (operands, Vec::new()),
        _ => Default::default(),
    }
}
