//! Terminal output. All printing goes through here, so that text from a model, a note or a plugin can't send control
//! sequences to the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use agent::{Observer, Update};
use config::FileEdit;
use parking_lot::Mutex;
use record::Outcome;
use record::state::Event;
use serde::Serialize;
use serde_json::Value;

use super::describe::describe;

const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";

/// Escapes control characters, and characters that reorder text, in JSON's `\uXXXX` form.
fn escape_controls(text: &str) -> String {
    let is_harmful = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut clean = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match is_harmful(character) {
            true => clean += &format!("\\u{:04x}", character as u32),
            false => clean.push(character),
        }
    }
    clean
}

/// Prints one line of a command's result to standard output.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_controls(&text.to_string()))
}

pub fn error(text: impl Display) {
    print_to_stderr(RED, &format!("error: {text}"));
}

pub fn warn(text: impl Display) {
    print_to_stderr(YELLOW, &format!("warning: {text}"));
}

pub fn inform(text: impl Display) {
    print_to_stderr(DIM, &text.to_string());
}

pub fn highlight(text: impl Display) {
    print_to_stderr(YELLOW, &text.to_string());
}

/// Returns the line that [`highlight`] prints.
pub fn highlighted(text: &str) -> String {
    as_line(YELLOW, text)
}

pub fn show_diff(diff: &str) {
    for line in diff.lines() {
        let colour = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => DIM,
        };
        print_to_stderr(colour, line);
    }
}

pub fn end_bracketed_paste() {
    let _ = writeln!(io::stdout(), "\x1b[?2004l");
}

/// Formats a JSON value as a table cell.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => String::new(),
        Value::Bool(true) => "yes".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Prints a table. Each column is padded to its widest cell, up to 40 characters.
pub fn print_table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> io::Result<()> {
    let dashed = |cell: String| if cell.is_empty() { "-".into() } else { cell.replace('\n', " ") };
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).map(|row| row.map(dashed)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:0$}", width.min(40))).collect();
        print(cells.join("  ").trim_end())
    })
}

/// Prints the notices, commits and warnings that a change led to, and then `done`, which says what was changed.
pub fn print_outcome(done: impl Display, outcome: &Outcome) -> io::Result<()> {
    outcome.notices.iter().map(describe).for_each(highlight);
    outcome.commits.iter().for_each(|commit| inform(format!("committed {:.7} {}", commit.id, commit.subject)));
    outcome.warnings.iter().for_each(warn);
    print(done)
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(serde_json::to_string(value)?)
}

/// Prints an array of objects as JSON or as a table. Each column is a heading and the key that it shows.
pub fn print_list<const N: usize>(items: &Value, as_json: bool, columns: [(&str, &str); N]) -> io::Result<()> {
    let rows = items.as_array().into_iter().flatten().map(|item| columns.map(|(_, key)| cell(&item[key])));
    if as_json { print(items) } else { print_table(columns.map(|(head, _)| head), rows) }
}

/// Prints what became of each file.
pub fn print_changes(files: Vec<(String, FileEdit)>) -> io::Result<()> {
    for (file, edit) in files {
        let verb = match edit {
            FileEdit::Created => "created",
            FileEdit::Changed => "changed",
            FileEdit::Deleted => "deleted",
        };
        print(format!("{verb} {file}"))?;
    }
    Ok(())
}

fn print_to_stderr(colour: &str, text: &str) {
    let _ = io::stderr().write_all(as_line(colour, text).as_bytes());
}

fn as_line(colour: &str, text: &str) -> String {
    let text = escape_controls(text);
    let is_coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if is_coloured { format!("\x1b[{colour}m{text}\x1b[0m\n") } else { text + "\n" }
}

/// Shows a turn as it happens: the reply on standard output, and tool calls and other events on standard error.
#[derive(Default)]
pub struct Screen {
    is_mid_line: Mutex<bool>,
}

impl Screen {
    pub fn end_line(&self) {
        if std::mem::take(&mut *self.is_mid_line.lock()) {
            let _ = print("");
        }
    }
}

impl Observer for Screen {
    fn show(&self, update: Update<'_>) {
        let (colour, line) = match update {
            Update::Text("") => return,
            Update::Text(text) => {
                *self.is_mid_line.lock() = !text.ends_with('\n');
                let mut stdout = io::stdout();
                let _ = stdout.write_all(escape_controls(text).as_bytes()).and_then(|()| stdout.flush());
                return;
            }
            Update::Retracted => (DIM, "the text above is taken back".into()),
            Update::Progress(message) => (DIM, message.into()),
            Update::Event(event) => match event {
                Event::ToolCall { .. } | Event::Rewritten { .. } | Event::Exposed { .. } => (DIM, describe(event)),
                Event::Refusal { .. }
                | Event::ToolFailed { .. }
                | Event::NotCommitted { .. }
                | Event::Discarded { .. } => (YELLOW, describe(event)),
                Event::Commit { .. }
                | Event::Undone { .. }
                | Event::ScheduleUndone { .. }
                | Event::Reapplied { .. } => (GREEN, describe(event)),
                _ => return,
            },
        };
        self.end_line();
        print_to_stderr(colour, &format!("  {line}"));
    }
}
