//! Asks the person at the terminal to approve a tool call or to confirm a command.

use std::io::IsTerminal;
use std::sync::Arc;

use agent::{Answer, Observer, Question, Update};
use anyhow::ensure;
use async_trait::async_trait;
use rustix::process::{Signal, getpid, kill_process};
use rustix::termios::{QueueSelector, tcflush};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::input::KEYBOARD;
use super::terminal;
use super::terminal::Screen;

/// Shows a turn on the screen, and prompts when a tool call needs approval.
pub struct Prompter(pub Arc<Screen>);

#[async_trait]
impl Observer for Prompter {
    fn show(&self, update: Update<'_>) {
        self.0.show(update);
    }

    async fn ask(&self, question: &Question<'_>) -> Answer {
        self.0.end_line();
        question.diff.iter().for_each(|diff| terminal::show_diff(diff));
        terminal::highlight(format!("Approval needed for: {} {}", question.tool, question.arguments_shown(false)));
        for need in question.needs {
            let link = if need.is_about_sending() { "which is" } else { "by" };
            terminal::highlight(
                format!("  to {}, {link} {}", need.action, need.reasons.join("; ")).replace('\n', "\\n"),
            );
        }
        if question.repeats_effects {
            terminal::highlight("  It has already sent requests or stored state, and will run again from the start.");
        }
        // An open prompt can't be withdrawn, so first let a Ctrl-C pressed during the printing cancel the turn.
        tokio::task::yield_now().await;
        match tokio::task::spawn_blocking(|| read_answer("Allow it, this once? [y/N] ")).await {
            Ok(Ok(true)) => Answer::Yes,
            // The line editor consumed the Ctrl-C, so the signal that cancels the turn has to be sent from here.
            Ok(Err(ReadlineError::Interrupted)) if kill_process(getpid(), Signal::INT).is_ok() => {
                std::future::pending().await
            }
            _ => Answer::No,
        }
    }
}

/// Asks for confirmation in a command that was run without `--yes`, and fails unless the answer is yes. `otherwise` is
/// the error message, which says what was not done.
pub fn confirm(question: &str, otherwise: &str) -> anyhow::Result<()> {
    ensure!(std::io::stdin().is_terminal(), "there is no terminal to ask at, so {otherwise}; pass --yes to agree");
    ensure!(read_answer(&format!("{question} [y/N] ")).unwrap_or(false), "{otherwise}");
    Ok(())
}

/// Asks a question, and returns whether the answer was `y` or `yes`.
pub fn read_answer(question: &str) -> Result<bool, ReadlineError> {
    let _keyboard = KEYBOARD.lock();
    // What was typed before the question appeared isn't an answer to it.
    tcflush(std::io::stdin(), QueueSelector::IFlush).map_err(std::io::Error::from)?;
    let answer = DefaultEditor::new()?.readline(question)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
