//! The `comment` commands, which manage comment threads on notes.

use anyhow::Result;
use notes::arguments::{Comments, ThreadState};
use notes::curator::Curator;
use serde_json::Value;

use super::terminal;
use super::terminal::cell;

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
            curator.run(ThreadState { thread_id: thread, state: "resolved".into() })?;
            format!("resolved thread {thread}")
        }
        Command::Delete { thread } => {
            curator.delete_thread(thread)?;
            format!("deleted thread {thread}")
        }
        Command::List { notebook, id, state, json } => {
            let wanted = Comments { notebook, id, state: Some(state), limit: Some(200) };
            let threads = curator.run(wanted)?["threads"].take();
            match threads.as_array().map_or(&[][..], Vec::as_slice) {
                _ if json => terminal::print(&threads)?,
                [] => terminal::inform("No thread matches that."),
                threads => threads.iter().try_for_each(show)?,
            }
            return Ok(());
        }
    };
    Ok(terminal::print(done)?)
}

fn show(thread: &Value) -> std::io::Result<()> {
    let [number, state, notebook, id, quote] =
        ["thread_id", "state", "notebook", "id", "quote"].map(|key| cell(&thread[key]));
    terminal::print(format!(
        "thread {number} ({state}) on {notebook} {id}{}",
        if quote.is_empty() { quote } else { format!("\n  > {quote}") }
    ))?;
    // A comment's later lines are indented further, so that they can't look like someone else's comment.
    let mut comments = thread["comments"].as_array().into_iter().flatten();
    comments.try_for_each(|it| {
        terminal::print(format!("  {}: {}", cell(&it["author"]), cell(&it["body"]).replace('\n', "\n      ")))
    })
}
