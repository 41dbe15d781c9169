//! The `comment` commands, which manage comment threads on notes.

use anyhow::Result;
use notes::curator::Curator;
use notes::operations::{ListThreads, ShownThread};

use super::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open a comment thread on a note
    Add {
        /// The notebook that holds the note, such as issues
        notebook: String,
        /// The note's path in the notebook, such as /retry-policy
        id: String,
        /// The comment. If it mentions actors with @name, the other actors don't see the thread
        text: String,
        /// The passage of the note that the comment is about
        #[arg(long, default_value = "", hide_default_value = true)]
        quote: String,
    },
    /// Show comment threads, newest first
    List {
        /// Show only the threads in this notebook
        notebook: Option<String>,
        /// Show only the threads on this note, such as /retry-policy
        id: Option<String>,
        /// Which threads to show
        #[arg(long, default_value = "open", value_parser = ["open", "resolved", "all"])]
        state: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Reply in a thread, and reopen it if it was resolved
    Reply {
        /// The thread's number, from `comment list`
        thread: i64,
        /// The reply
        text: String,
    },
    /// Mark a thread as resolved
    Resolve {
        /// The thread's number, from `comment list`
        thread: i64,
    },
    /// Delete a thread and its replies
    Delete {
        /// The thread's number, from `comment list`
        thread: i64,
    },
}

pub fn run(curator: &Curator<'_>, command: Command) -> Result<()> {
    let done = match command {
        Command::Add { notebook, id, text, quote } => {
            format!("opened thread {}", curator.open_thread(&notebook, &id, &quote, &text)?)
        }
        Command::Reply { thread, text } => {
            curator.reply(thread, text)?;
            format!("replied in thread {thread}")
        }
        Command::Resolve { thread } => {
            curator.resolve(thread, String::new())?;
            format!("resolved thread {thread}")
        }
        Command::Delete { thread } => {
            curator.delete_thread(thread)?;
            format!("deleted thread {thread}")
        }
        Command::List { notebook, id, state, json } => {
            let threads = curator.run(ListThreads { notebook, id, state: Some(state), limit: None })?.threads;
            if json {
                terminal::print_json(&threads)?;
            } else if threads.is_empty() {
                terminal::inform("No thread matches that.");
            } else {
                threads.iter().try_for_each(show)?;
            }
            return Ok(());
        }
    };
    Ok(terminal::print(done)?)
}

fn show(ShownThread { thread_id, note, quote, state, resolved_by, comments }: &ShownThread) -> std::io::Result<()> {
    let by = resolved_by.as_ref().map(|name| format!(" by {name}")).unwrap_or_default();
    terminal::print(format!("thread {thread_id} ({state}{by}) on {} {}", note.notebook, note.id))?;
    if !quote.is_empty() {
        terminal::print(format!("  > {quote}"))?;
    }
    for comment in comments {
        // A comment's later lines are indented further, so that they can't look like someone else's comment.
        terminal::print(format!("  {}: {}", comment.author, comment.body.replace('\n', "\n      ")))?;
    }
    Ok(())
}
