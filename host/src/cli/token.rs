//! The `token` commands, which manage the tokens that outside agents (actors) identify themselves with.

use std::path::Path;
use std::process::ExitCode;

use access::{Need, NotebookUser};
use anyhow::{Result, ensure};
use config::{Config, Name, SHARING, check_actor_name};
use record::state::State;
use serde_json::json;

use super::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token and print it. It can't be shown again
    Create {
        /// The name of the outside agent that will use the token, such as claude-code
        #[arg(long, value_parser = parse_actor)]
        actor: String,
        /// The machine or client that will hold the token, such as laptop. The label appears in commits
        #[arg(long, value_parser = parse_label)]
        label: String,
    },
    /// List the tokens, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token. A running server stops accepting it at once
    Revoke {
        /// The token's id, from `token list`
        id: String,
    },
}

fn parse_actor(text: &str) -> Result<String, String> {
    check_actor_name(&text.parse::<Name>()?).map(|()| text.to_lowercase())
}

fn parse_label(text: &str) -> Result<String, &'static str> {
    let is_plain = (1..=64).contains(&text.trim().chars().count()) && !text.contains(char::is_control);
    is_plain.then(|| text.trim().into()).ok_or("give up to 64 characters on one line")
}

pub fn run(path: &Path, command: Command) -> Result<ExitCode> {
    let workspace = agent::open_workspace(path)?;
    let state = State::open(&workspace)?;
    match command {
        Command::Create { actor, label } => {
            let user = NotebookUser::of_actor(&actor, &Config::load(&workspace)?.sharing);
            let (id, secret) = state.tokens().create(&actor, &label)?;
            terminal::print(format!("id: {id}\nactor: {actor}\ntoken: {secret}"))?;
            let needs =
                [(Need::Read, "read"), (Need::Write, "write"), (Need::Delete, "delete"), (Need::Comments, "comment")];
            let held: Vec<_> = needs.into_iter().filter(|(need, _)| user.has(*need)).map(|(_, verb)| verb).collect();
            let held = if held.is_empty() { "do nothing yet".into() } else { held.join(", ") };
            terminal::inform(format!(
                "It won't be shown again. This actor may {held}; `actors` in {SHARING} changes that."
            ));
        }
        Command::List { json } => {
            let columns = [
                ("ID", "id"),
                ("ACTOR", "actor"),
                ("LABEL", "label"),
                ("CREATED", "created"),
                ("LAST USED", "last_used"),
                ("REVOKED", "revoked"),
            ];
            terminal::print_list(&json!(state.tokens().list()?), json, columns)?;
        }
        Command::Revoke { id } => {
            // The error doesn't repeat the id, in case the user passed the secret token by mistake.
            ensure!(state.tokens().revoke(id.trim())?, "there is no token with that id; `token list` gives the ids");
            terminal::print(format!("revoked {id}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
