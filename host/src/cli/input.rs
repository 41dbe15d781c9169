//! Reads the lines of input for `dev`, from a line editor with history or from a pipe.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::{DefaultEditor, ExternalPrinter};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};

use super::terminal;

/// This is far above the longest message that a turn accepts, so that the turn usually reports the error.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Held while a line is being edited, because the editor panics if another editor is open.
pub static KEYBOARD: Mutex<()> = Mutex::new(());

pub enum Input {
    Editor { editor: Arc<Mutex<DefaultEditor>>, history: PathBuf, original_mode: Termios },
    Pipe(BufReader<Stdin>),
}

impl Input {
    pub fn open(history: PathBuf) -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self::Pipe(BufReader::new(tokio::io::stdin())));
        }
        let mut editor = DefaultEditor::new()?;
        // The history file doesn't exist on the first run.
        let _ = editor.load_history(&history);
        Ok(Self::Editor { editor: Arc::new(Mutex::new(editor)), history, original_mode: tcgetattr(io::stdin())? })
    }

    pub fn is_interactive(&self) -> bool {
        matches!(self, Self::Editor { .. })
    }

    /// Returns whether the user can answer approval prompts, which needs standard error to be a terminal too.
    pub fn can_answer(&self) -> bool {
        self.is_interactive() && io::stderr().is_terminal()
    }

    /// Returns what prints above the line that is being typed, and then redraws that line. A pipe has none.
    pub fn printer(&self) -> Option<Box<dyn ExternalPrinter + Send>> {
        let Self::Editor { editor, .. } = self else { return None };
        Some(Box::new(editor.lock().create_external_printer().ok()?))
    }

    /// Returns the next line, or `None` at the end of input.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        match self {
            Self::Editor { editor, history, .. } => match read_line(editor.clone()).await? {
                Ok(line) => {
                    let mut editor = editor.lock();
                    editor.add_history_entry(&line)?;
                    let _ = editor.append_history(history);
                    Ok(Some(line))
                }
                Err(ReadlineError::Interrupted) => {
                    terminal::inform("(Ctrl-D or /quit leaves)");
                    Ok(Some(String::new()))
                }
                Err(ReadlineError::Eof) => Ok(None),
                Err(error) => Err(error.into()),
            },
            Self::Pipe(reader) => {
                let (mut reader, mut line) = (reader.take(MAX_LINE_BYTES + 1), Vec::new());
                let count = tokio::select! {
                    count = reader.read_until(b'\n', &mut line) => count?,
                    _ = tokio::signal::ctrl_c() => 0,
                };
                let length = line.strip_suffix(b"\n").unwrap_or(&line).len();
                anyhow::ensure!(length as u64 <= MAX_LINE_BYTES, "a line of input is over {MAX_LINE_BYTES} bytes");
                Ok((count > 0).then(|| String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').into()))
            }
        }
    }
}

impl Drop for Input {
    /// Restores the terminal's mode if a read was abandoned, because the blocked editor can't do so itself.
    fn drop(&mut self) {
        if let Self::Editor { original_mode, .. } = self
            && KEYBOARD.is_locked()
        {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, original_mode);
            terminal::end_bracketed_paste();
        }
    }
}

/// Reads a line on a separate thread, so that the caller can stop waiting for it.
fn read_line(editor: Arc<Mutex<DefaultEditor>>) -> tokio::task::JoinHandle<Result<String, ReadlineError>> {
    tokio::task::spawn_blocking(move || {
        let _keyboard = KEYBOARD.lock();
        editor.lock().readline("you> ")
    })
}
