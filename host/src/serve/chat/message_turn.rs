//! Runs the turn for one admitted message, or handles a chat command such as `undo`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent::{Agent, Answer, Attachments, Conversation, Executor, Observer, Prompt, Question, Sender, Update};
use anyhow::{Result, ensure};
use async_trait::async_trait;
use errors::Failure;
use record::state::{Incoming, MessageId};
use sandbox::Attachment;

use super::{ChatService, words};

const MAX_QUOTED_BYTES: usize = 32 << 10;
const READ_THREAD_TIMEOUT: Duration = Duration::from_secs(70);
/// Telegram shows the typing indicator for five seconds, so it is renewed a little sooner.
const TYPING_EVERY: Duration = Duration::from_secs(4);

/// The observer of one message's turn. It records when the turn begins to act, and asks for approvals in the chat.
pub struct MessageTurn {
    pub service: Arc<ChatService>,
    pub id: MessageId,
    pub incoming: Incoming,
    pub has_acted: AtomicBool,
}

/// The failure of a turn that has already written the reason to the log.
#[derive(Debug, thiserror::Error)]
#[error("the turn failed")]
pub struct LoggedFailure(pub Failure);

impl MessageTurn {
    pub async fn respond(self: &Arc<Self>, agent: &Agent) -> Result<String> {
        let incoming = &self.incoming;
        let observer: Arc<dyn Observer> = self.clone();
        // Each person in a thread has a separate conversation, so `undo` and `new` don't affect anyone else's.
        let thread = format!("{} {}", agent.caller.sender, incoming.thread);
        let conversation = match (&incoming.schedule, &agent.caller.sender) {
            (Some(schedule), _) => Conversation::start_run(agent, &thread, schedule.id, &observer)?,
            (None, Sender::Schedule(_)) => Conversation::start(agent, &thread, &observer)?,
            (None, _) => Conversation::resume(agent, &thread, &observer)?,
        };
        let mut attachments = conversation.attachments(incoming.space.connector.as_deref().unwrap_or_default());
        let listed = self.service.list_files(incoming).await?;
        attachments.is_incomplete = listed.is_none();
        let listed = listed.unwrap_or_default();
        if let Some(reply) = self.run_command(agent, &thread, &listed, &attachments)? {
            return Ok(reply);
        }
        let converse = async {
            self.service.fetch_files(incoming, &listed, &mut attachments).await?;
            let executor = Executor::choose(agent, None, &observer).await?;
            let prompt = self.prompt().await.with_files(&attachments);
            let reply = conversation.reply_to(&prompt, &executor, self.service.cut_off.cancelled()).await;
            Ok(reply.map_err(LoggedFailure)? + &self.service.notices_about(&attachments, incoming))
        };
        tokio::select! {
            reply = converse => reply,
            Some(never) = self.keep_typing() => match never {},
        }
    }

    /// Returns the reply if the message is a chat command. A schedule's text never is.
    fn run_command(
        self: &Arc<Self>,
        agent: &Agent,
        thread: &str,
        listed: &[Attachment],
        attachments: &Attachments,
    ) -> Result<Option<String>> {
        let (incoming, observer): (_, Arc<dyn Observer>) = (&self.incoming, self.clone());
        if incoming.schedule.is_some() || matches!(agent.caller.sender, Sender::Schedule(_)) {
            return Ok(None);
        }
        let has_new_files = listed.iter().any(|file| !attachments.has(&file.id).unwrap_or(false));
        let reply = match &*incoming.text.trim().trim_start_matches('/').trim_end_matches(['.', '!']).to_lowercase() {
            "" if incoming.quoted.is_none() && listed.is_empty() => words::HELP.into(),
            // A screenshot with the caption "Help!" is a question about it.
            "help" | "start" if !has_new_files => words::HELP.into(),
            "new" => Conversation::start(agent, thread, &observer).map(|_| words::NEW_CONVERSATION.to_owned())?,
            "undo" => super::undo::undo(agent, thread, &observer)?,
            _ => return Ok(None),
        };
        Ok(Some(if has_new_files { format!("{reply}\n\n{}", words::FILES_IGNORED) } else { reply }))
    }

    /// Keeps the typing indicator showing. It returns only if the indicator can't be shown.
    async fn keep_typing(&self) -> Option<std::convert::Infallible> {
        let connector = self.service.connector(self.incoming.space.connector.as_deref()?).ok()?;
        while connector.show_typing(self.incoming.address.as_ref()?).await.ok()? {
            tokio::time::sleep(TYPING_EVERY).await;
        }
        None
    }

    async fn prompt(&self) -> Prompt {
        if let Some(schedule) = &self.incoming.schedule {
            return Prompt::scheduled(schedule);
        }
        let Incoming { text, quoted, address, space, .. } = &self.incoming;
        let thread = async {
            let address = address.as_ref()?;
            let read = self
                .service
                .retry(&self.incoming, READ_THREAD_TIMEOUT, |it| async move { it.read_thread(address).await });
            read.await.unwrap_or_else(|stopping| Err(Failure::failed(stopping))).unwrap_or_else(|failure| {
                tracing::warn!(error = failure.message, "a thread can't be read");
                Some("(The rest of the thread couldn't be read.)".into())
            })
        };
        let others: Vec<_> = thread.await.map(|thread| abridge(&thread)).into_iter().chain(quoted.clone()).collect();
        Prompt::typed(text).quoting(&others.join("\n\n"), space.connector.as_deref().unwrap_or_default())
    }
}

#[async_trait]
impl Observer for MessageTurn {
    fn show(&self, update: Update<'_>) {
        self.service.observer.show(update);
    }

    fn before_acting(&self) -> Result<()> {
        if !self.has_acted.load(Ordering::Relaxed) {
            tokio::task::block_in_place(|| self.service.state().messages().mark_acting(self.id))?;
            self.has_acted.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn ask(&self, question: &Question<'_>) -> Answer {
        self.service.ask(&self.incoming, question).await
    }

    async fn send_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let name = self.incoming.space.connector.as_deref();
        let name = name.ok_or_else(|| Failure::unsupported("this run's reply is posted nowhere"))?;
        ensure!(
            self.service.connector(name)?.carries_files().await?,
            Failure::unsupported(format!("the connector {name} can't send files; put what matters in the reply"))
        );
        self.service.state().messages().add_reply_file(self.id, path, bytes)
    }
}

/// Shortens a long text by leaving out its middle.
pub fn abridge(text: &str) -> String {
    if text.len() <= MAX_QUOTED_BYTES {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(MAX_QUOTED_BYTES / 2), text.ceil_char_boundary(text.len() - MAX_QUOTED_BYTES / 2));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}
