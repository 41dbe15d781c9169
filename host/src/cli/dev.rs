use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::input::Input;
use super::terminal::{self, Screen};
use super::{RoleArg, exit_code, init, operator};
use crate::notebooks::Freshness;
use crate::state::Conversation;
use crate::turn::{Agent, Executor, Observer, Selection, Station, Turn};
use crate::workspace::{ConfigError, Template, is_workspace};

const SPACE: &str = "cli";

const COMMANDS: [&str; 5] = ["/undo", "/new", "/help", "/quit", "/exit"];

const HELP: &str = "/undo   take back the last turn that changed a note
/new    start a new conversation
/help   show this
/quit   leave (or Ctrl-D)
Ctrl-C cancels a turn. Anything else goes to the agent.";

#[derive(clap::Args)]
pub struct Args {
    /// Create the workspace first, if it isn't there
    #[arg(long)]
    init: bool,

    #[command(flatten)]
    role: RoleArg,

    /// Use this executor instead of the agent's
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
}

/// What a turn runs under. It is loaded again before each one.
struct Setup {
    agent: Arc<Agent>,
    executor: Executor,
}

struct Chat {
    station: Arc<Station>,
    selection: Selection,
    executor_name: Option<String>,
    screen: Arc<Screen>,
    observer: Arc<dyn Observer>,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    if args.init && !is_workspace(path) {
        init::create(path, Template::Notes)?;
        terminal::inform(format!("Created a workspace in {}", path.display()));
    }
    let screen = Arc::new(Screen::default());
    let chat = Chat {
        station: Station::open(path, Freshness::Watch)?,
        selection: Selection { agent, role: args.role.role },
        executor_name: args.executor,
        observer: screen.clone(),
        screen,
    };
    let mut setup = chat.load().await?;
    let mut input = Input::open(chat.station.state.folder().join("dev-history"))?;
    chat.greet(&setup, input.is_interactive())?;

    let mut all_went_well = true;
    while let Some(line) = input.next_line().await? {
        let outcome = match line.trim() {
            "" => continue,
            "/quit" | "/exit" | "quit" | "exit" => break,
            line => {
                setup = chat.reload(setup).await;
                chat.respond(&setup, line).await
            }
        };
        if let Err(error) = outcome {
            terminal::error(format!("{error:#}"));
            all_went_well = false;
        }
    }
    Ok(exit_code(all_went_well || input.is_interactive()))
}

impl Chat {
    async fn load(&self) -> Result<Setup, ConfigError> {
        let agent = Agent::load(&self.station, &self.selection, &self.observer).await?;
        let executor = Executor::choose(&self.station, &agent, self.executor_name.as_deref(), &self.observer).await?;
        Ok(Setup { agent: Arc::new(agent), executor })
    }

    /// A mistake made while the chat is open leaves the last good set-up in force.
    async fn reload(&self, old: Setup) -> Setup {
        let new = match self.load().await {
            Ok(new) => new,
            Err(problem) => {
                terminal::warn(format!("{problem}\nThe last good configuration stays in force."));
                return old;
            }
        };
        new.agent.warnings.iter().filter(|warning| !old.agent.warnings.contains(warning)).for_each(terminal::warn);
        if new.executor.summary != old.executor.summary {
            terminal::inform(format!("Executor: {}", new.executor.summary));
        }
        if key(&new) != key(&old) {
            terminal::inform(
                "The gate or profile changed, so the conversation so far is set aside. `git revert` undoes its commits.",
            );
        }
        new
    }

    fn greet(&self, setup: &Setup, is_interactive: bool) -> Result<()> {
        let agent = &setup.agent;
        terminal::inform(format!(
            "Agent: {}, as {}. Executor: {}",
            agent.name, agent.profile_name, setup.executor.summary
        ));
        agent.warnings.iter().for_each(terminal::warn);
        self.turn(setup, None).recover()?;
        if is_interactive {
            match self.station.state.count_turns(self.station.state.conversation(&key(setup))?)? {
                0 => terminal::inform("Tell it something to keep, or ask it a question. /help lists the commands."),
                turns => {
                    terminal::inform(format!("Resuming the conversation (turns so far: {turns}). /new starts another."))
                }
            }
        }
        Ok(())
    }

    async fn respond(&self, setup: &Setup, line: &str) -> Result<()> {
        let state = &self.station.state;
        let conversation = state.conversation(&key(setup))?;
        let turn = self.turn(setup, Some(conversation));
        let (first_word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_command = line.strip_prefix('/').is_some_and(|word| word.chars().all(char::is_alphabetic));
        let outcome = match line {
            "/help" => Ok(terminal::print(HELP)?),
            "/new" => state.start_conversation(&key(setup)).map(|_| terminal::inform("Started a new conversation.")),
            "/undo" => turn.undo(conversation),
            _ if !rest.is_empty() && COMMANDS.contains(&first_word) => bail!("{first_word} takes no arguments"),
            _ if is_command => bail!("there is no command {line}; /help lists them"),
            prompt => turn.converse(&setup.executor, SPACE, prompt, tokio::signal::ctrl_c()).await.map_err(Into::into),
        };
        self.screen.end_line();
        turn.finish();
        outcome
    }

    fn turn(&self, setup: &Setup, conversation: Option<Conversation>) -> Arc<Turn> {
        Turn::start(&self.station, &setup.agent, &operator(SPACE), conversation, &self.observer)
    }
}

fn key(setup: &Setup) -> String {
    setup.agent.conversation_key(SPACE, "")
}
