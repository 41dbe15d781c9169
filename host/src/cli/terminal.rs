//! All printing goes through here, so that text from a model, a note or a plugin can't drive the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use parking_lot::Mutex;

use super::describe::describe;
use crate::state::Event;
use crate::turn::{Observer, Update};

const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";

/// Spells out control characters, and those that reorder text, as JSON would.
fn harmless(text: &str) -> String {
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

/// One line of a command's result.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless(&text.to_string()))
}

pub fn error(text: impl Display) {
    aside(RED, &format!("error: {text}"));
}

pub fn warn(text: impl Display) {
    aside(YELLOW, &format!("warning: {text}"));
}

pub fn inform(text: impl Display) {
    aside(DIM, &text.to_string());
}

fn aside(colour: &str, text: &str) {
    let text = harmless(text);
    let is_coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let line = if is_coloured { format!("\x1b[{colour}m{text}\x1b[0m\n") } else { text + "\n" };
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Shows a turn as it happens: the reply on standard output, and the work around it on standard error.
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
                let _ = stdout.write_all(harmless(text).as_bytes()).and_then(|()| stdout.flush());
                return;
            }
            Update::Retracted => (DIM, "the text above was cut off, and will be said again".into()),
            Update::Progress(message) => (DIM, message.into()),
            Update::Event(event) => match event {
                Event::ToolCall { .. } => (DIM, describe(event)),
                Event::Refusal { .. } | Event::ToolFailed { .. } | Event::NotCommitted { .. } => {
                    (YELLOW, describe(event))
                }
                Event::Commit { .. } | Event::Undone { .. } => (GREEN, describe(event)),
                _ => return,
            },
        };
        self.end_line();
        aside(colour, &format!("  {line}"));
    }
}
