//! Where `dev` gets its lines: an editor with history, or a pipe.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};

use super::terminal;

/// Well past the longest message that a turn takes, which gives the error.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Held while a line is edited: the editor panics if another is open.
pub static KEYBOARD: Mutex<()> = Mutex::new(());

pub enum Input {
    Editor { editor: Arc<Mutex<DefaultEditor>>, history: PathBuf, usual_mode: Termios },
    Pipe(BufReader<Stdin>),
}

impl Input {
    pub fn open(history: PathBuf) -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self::Pipe(BufReader::new(tokio::io::stdin())));
        }
        let mut editor = DefaultEditor::new()?;
        // There is none the first time.
        let _ = editor.load_history(&history);
        Ok(Self::Editor { editor: Arc::new(Mutex::new(editor)), history, usual_mode: tcgetattr(io::stdin())? })
    }

    pub fn is_interactive(&self) -> bool {
        matches!(self, Self::Editor { .. })
    }

    /// A question must be seen to be answered.
    pub fn can_answer(&self) -> bool {
        self.is_interactive() && io::stderr().is_terminal()
    }

    /// `None` at the end of input.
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
    /// An editor that was given up on can't put the terminal back itself.
    fn drop(&mut self) {
        if let Self::Editor { usual_mode, .. } = self
            && KEYBOARD.is_locked()
        {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, usual_mode);
            terminal::end_bracketed_paste();
        }
    }
}

/// On a thread of its own, so that the wait can be given up.
fn read_line(editor: Arc<Mutex<DefaultEditor>>) -> tokio::task::JoinHandle<Result<String, ReadlineError>> {
    tokio::task::spawn_blocking(move || {
        let _keyboard = KEYBOARD.lock();
        editor.lock().readline("you> ")
    })
}
