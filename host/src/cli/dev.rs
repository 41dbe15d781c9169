//! The `dev` command: a chat with an agent in the terminal.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use agent::{Agent, Backend, BackgroundRecovery, Conversation, Executor, LiveConfig, Observer, Prompt, Sender, Turn};
use anyhow::{Context, Result, anyhow, bail};
use config::{CLI, is_workspace};
use errors::{Failure, with_fix};
use notes::Freshness;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::approval::Prompter;
use super::caller::{CallerArgs, RoleArg};
use super::dev_files;
use super::input::Input;
use super::scaffold::Template;
use super::sent_files::SavingFiles;
use super::terminal::Screen;
use super::{exit_code, init, on_signals, reminders, terminal};

const COMMANDS: [&str; 5] = ["/undo", "/new", "/help", "/quit", "/exit"];

const HELP: &str = "/undo           take back the last turn that changed a note or a schedule
/new            start a new conversation
/attach PATH    send a file with your next message; for a document or a picture, you can write @PATH in the message
/person [ID]    speak as someone else, or as yourself again
/space [SPACE]  speak in another space, such as slack:dm, or in the terminal's again
/help           show this
/quit           leave (or Ctrl-D)
Ctrl-C cancels a turn. Anything else goes to the agent.";

#[derive(clap::Args)]
pub struct Args {
    /// Create the workspace first, if it doesn't exist
    #[arg(long)]
    init: bool,

    #[command(flatten)]
    role: RoleArg,

    #[command(flatten)]
    caller: CallerArgs,

    /// Use this executor instead of the one that the agent is configured with
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
}

struct Chat {
    live_config: Arc<LiveConfig>,
    caller: CallerArgs,
    agent_name: Option<String>,
    executor_name: Option<String>,
    screen: Arc<Screen>,
    observer: Arc<dyn Observer>,
    /// Cancelled by SIGTERM or SIGHUP, so that the turn is committed and its processes end before the program exits.
    told_to_stop: CancellationToken,
    /// The agent that took the last message, and the heading printed for it. A heading is printed only when it changes.
    last: Option<(Arc<Agent>, String)>,
    /// The files that `/attach` has chosen for the next message.
    to_attach: Vec<PathBuf>,
    can_ask: bool,
}

pub async fn run(path: &Path, agent_name: Option<String>, args: Args) -> Result<ExitCode> {
    if args.init && !is_workspace(path) {
        init::create(path, Template::Notes)?;
        terminal::inform(format!("Created a workspace in {}", path.display()));
    }
    let backend = Backend::open(path, Freshness::Watch)?;
    let mut input = Input::open(backend.state.folder().join("dev-history"))?;
    let screen = Arc::new(Screen::default());
    let observer: Arc<dyn Observer> =
        if input.can_answer() { Arc::new(Prompter(screen.clone())) } else { screen.clone() };
    let observer: Arc<dyn Observer> = Arc::new(SavingFiles { observer, folder: backend.state.folder().join("sent") });
    let live_config = LiveConfig::open(&backend, args.role.role, &observer).await?;
    let mut chat = Chat {
        live_config,
        caller: args.caller,
        agent_name,
        executor_name: args.executor,
        screen,
        observer,
        told_to_stop: on_signals([SignalKind::terminate(), SignalKind::hangup()])?,
        last: None,
        to_attach: Vec::new(),
        can_ask: input.can_answer(),
    };
    chat.greet(input.is_interactive()).await?;
    let _recovery = BackgroundRecovery::start(&backend, None)?;

    let mut all_went_well = true;
    loop {
        let next_line = reminders::show_during(chat.last.as_ref().map(|(agent, _)| &**agent), &mut input);
        let Some(read) = chat.told_to_stop.run_until_cancelled(next_line).await else { break };
        let Some(line) = read? else { break };
        let outcome = match line.trim() {
            "" => continue,
            "/quit" | "/exit" | "quit" | "exit" => break,
            line => chat.respond(line).await,
        };
        if let Err(error) = outcome {
            terminal::error(with_fix(&error));
            all_went_well = false;
        }
    }
    Ok(exit_code((all_went_well || input.is_interactive()) && !chat.told_to_stop.is_cancelled()))
}

impl Chat {
    /// Admits and routes the caller under the current configuration, and announces what changed since the last message.
    async fn admit(&mut self) -> Result<(Arc<Agent>, Executor)> {
        self.live_config.refresh().await.map_err(Failure::invalid_config)?;
        let agent = self.live_config.admit(&self.caller.caller(CLI, self.agent_name.clone()))?;
        let executor = Executor::choose(&agent, self.executor_name.as_deref(), &self.observer).await?;

        let place = &agent.placement;
        let mut heading = format!("Agent: {}, as {}. Executor: {}", agent.name, place.profile.name, executor.summary);
        if self.caller.person.is_some() || self.caller.space.is_some() || place.person.is_some() {
            let who = agent.person();
            let (role, space, gate) = (&place.role, &place.space, &place.gate.name);
            heading +=
                &format!("\nYou are {who} in {space}, with the role {role}.\nGate: {gate}. Routed to {}", place.agent);
        }
        let previous = self.last.replace((agent.clone(), heading.clone()));
        if previous.as_ref().is_none_or(|(_, announced)| *announced != heading) {
            terminal::inform(heading);
        }
        let old_agent = previous.map(|(agent, _)| agent);
        for warning in agent.warnings() {
            let was_shown = old_agent.iter().flat_map(|old| old.warnings()).any(|shown| shown == warning);
            if !was_shown {
                terminal::warn(warning);
            }
        }
        let key = |agent: &Agent| agent.conversation_key(&thread(agent));
        if old_agent.is_some_and(|old| key(&old) != key(&agent)) {
            terminal::inform(
                "The gate or profile changed, so the conversation so far is set aside. `git revert` undoes its commits.",
            );
        }
        Ok((agent, executor))
    }

    async fn greet(&mut self, is_interactive: bool) -> Result<()> {
        let (agent, _) = self.admit().await?;
        Turn::start(&agent.principal, None, &self.observer).recover()?;
        if is_interactive {
            match Conversation::resume(&agent, &thread(&agent), &self.observer)?.count_turns()? {
                0 => terminal::inform("Tell it something to keep, or ask it a question. /help lists the commands."),
                turns => {
                    terminal::inform(format!("Resuming the conversation (turns so far: {turns}). /new starts another."))
                }
            }
        }
        Ok(())
    }

    async fn respond(&mut self, line: &str) -> Result<()> {
        let (first_word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let argument = Some(rest.trim()).filter(|rest| !rest.is_empty());
        let mistake = |cause| anyhow!("{first_word}: {cause}");
        match first_word {
            "/person" => self.caller.person = argument.map(str::parse).transpose().map_err(mistake)?,
            "/space" => self.caller.space = argument.map(str::parse).transpose().map_err(mistake)?,
            "/attach" => {
                let (file, message) = dev_files::chosen(argument.context("/attach: give a file's path")?)?;
                self.to_attach.push(file);
                if !message.is_empty() {
                    return self.take_turn(message).await;
                }
                terminal::inform("It will go with your next message.");
                return Ok(());
            }
            _ if argument.is_some() && COMMANDS.contains(&first_word) => bail!("{first_word} takes no arguments"),
            "/help" => return Ok(terminal::print(HELP)?),
            _ => return self.take_turn(line).await,
        }
        self.last = None;
        self.admit().await.map(drop)
    }

    async fn take_turn(&mut self, line: &str) -> Result<()> {
        let (agent, executor) = self.admit().await?;
        let thread = thread(&agent);
        let conversation = Conversation::resume(&agent, &thread, &self.observer)?;
        let is_command = line.strip_prefix('/').is_some_and(|word| word.chars().all(char::is_alphabetic));
        let outcome = match line {
            "/new" => Conversation::start(&agent, &thread, &self.observer)
                .map(|_| terminal::inform("Started a new conversation.")),
            "/undo" => conversation.undo().map(drop),
            _ if is_command => bail!("there is no command {line}; /help lists them"),
            message => {
                let (mut files, mut attachments) = (std::mem::take(&mut self.to_attach), conversation.attachments(CLI));
                let root = self.live_config.backend.workspace.root();
                files.extend(dev_files::named_in(message, root, &agent, self.can_ask)?);
                dev_files::attach(&files, &mut attachments).await?;
                let prompt = Prompt::typed(message).with_files(&attachments);
                // `ctrl_c()` won't do, because it installs its handler only when polled. An approval prompt that opened
                // first would restore the default handler on closing, and Ctrl-C would then end the chat.
                let mut interrupts = signal(SignalKind::interrupt())?;
                let cancelled = self.told_to_stop.run_until_cancelled(interrupts.recv());
                let reply = conversation.reply_to(&prompt, &executor, cancelled).await;
                if reply.as_ref().is_ok_and(|reply| reply.trim().is_empty()) {
                    terminal::inform("The agent gave no answer.");
                }
                reply.map(drop).map_err(Into::into)
            }
        };
        self.screen.end_line();
        outcome
    }
}

/// Returns the name of the caller's thread. Each person that the operator acts as has a separate conversation.
fn thread(agent: &Agent) -> String {
    match (&agent.placement.person, &agent.caller.sender) {
        (Some(id), _) => id.clone(),
        (None, Sender::Operator(_)) => String::new(),
        (None, stranger) => stranger.to_string(),
    }
}
