//! Reads one IMAP folder, and waits for new mail in it.

mod connect;
mod errors;
mod nesting;
mod sections;

use std::time::Duration;

use ::errors::Failure;
use anyhow::{Context, Result, bail};
use async_imap::Session;
use async_imap::error::Error;
use async_imap::types::{Fetch, UnsolicitedResponse};
use connect::Stream;
use errors::{Unreadable, explain};
use futures_util::TryStreamExt;

use super::login::Server;
use super::{Part, Position, with_timeout};
use crate::http::Scrubber;

const ID: &str = concat!("ID (\"name\" \"OpenStation\" \"version\" \"", env!("CARGO_PKG_VERSION"), "\")");
/// How long one IDLE command lasts. Servers allow 29 minutes, but routers drop a quiet connection sooner.
const IDLE_TIME: Duration = Duration::from_secs(240);
/// How often a server without IDLE is polled.
const POLL_TIME: Duration = Duration::from_secs(30);

pub struct Mailbox {
    /// This is `None` after a wait has failed.
    session: Option<Session<Stream>>,
    can_idle: bool,
    pub position: Position,
}

impl Mailbox {
    pub(super) async fn open(server: Server, folder: &str) -> Result<Self> {
        let label = format!("IMAP at {}:{}", server.host, server.port);
        let mut session = connect::log_in(&server, &label).await?;
        let capabilities = session.capabilities().await.map_err(explain).context(label.clone())?;
        // Some servers, such as NetEase's, open no folder for a client that hasn't named itself.
        if capabilities.has_str("ID") {
            match session.run_command_and_check_ok(ID).await {
                Ok(()) | Err(Error::No(_) | Error::Bad(_)) => {}
                Err(error) => return Err(explain(error).context(label)),
            }
        }
        let can_idle = capabilities.has_str("IDLE");
        let opened = session.examine(folder).await.map_err(explain).context(format!("{label} can't open {folder}"))?;
        let (uid_validity, uid_next) =
            opened.uid_validity.zip(opened.uid_next).context(format!("{label} gave no uids for {folder}"))?;
        Ok(Self { session: Some(session), can_idle, position: Position { uid_validity, uid_next } })
    }

    pub async fn uids_from(&mut self, first: u32) -> Result<Vec<u32>> {
        let found = self.session()?.uid_search(format!("UID {}:*", first.max(1))).await.map_err(explain)?;
        // A range that ends in `*` always includes the newest message, even if its uid is below `first`.
        let mut uids: Vec<_> = found.into_iter().filter(|uid| *uid >= first).collect();
        uids.sort_unstable();
        Ok(uids)
    }

    pub async fn parts(&mut self, uid: u32, scrubber: &Scrubber) -> Result<Option<Vec<Part>>> {
        let unsupported = || Failure::unsupported(Unreadable);
        let fetched = match self.fetch_items(uid, "BODYSTRUCTURE").await {
            Err(error) if error.is::<Unreadable>() => bail!(unsupported()),
            Ok(fetched) if fetched.is_empty() => return Ok(None),
            outcome => outcome?,
        };
        // The library skips an item that it can't parse.
        let structure = fetched.iter().find_map(Fetch::bodystructure).ok_or_else(unsupported)?;
        Ok(Some(sections::list(structure, scrubber)))
    }

    pub async fn fetch(&mut self, uid: u32, section: &str, offset: u32, length: u32) -> Result<Option<Vec<u8>>> {
        let path = sections::parse(section)?;
        let fetched = self.fetch_items(uid, &format!("BODY.PEEK[{section}]<{offset}.{length}>")).await?;
        Ok(fetched.iter().find_map(|it| path.as_ref().map_or(it.body(), |path| it.section(path))).map(Into::into))
    }

    async fn fetch_items(&mut self, uid: u32, item: &str) -> Result<Vec<Fetch>> {
        let answers = self.session()?.uid_fetch(uid.to_string(), item).await.map_err(explain)?;
        answers.try_filter(|it| std::future::ready(it.uid == Some(uid))).try_collect().await.map_err(explain)
    }

    pub async fn wait(&mut self) -> Result<()> {
        // Mail that was announced during another command isn't announced again.
        let unsolicited = self.session()?.unsolicited_responses.clone();
        let has_new_mail = || {
            std::iter::from_fn(|| unsolicited.try_recv().ok()).any(|it| matches!(it, UnsolicitedResponse::Exists(_)))
        };
        if has_new_mail() {
            return Ok(());
        }
        let can_idle = self.can_idle;
        let Some(session) = self.session.take_if(|_| can_idle) else {
            tokio::time::sleep(POLL_TIME).await;
            return with_timeout(async { self.session()?.noop().await.map_err(explain) }).await;
        };
        let mut idle = session.idle();
        with_timeout(async { idle.init().await.map_err(explain) }).await?;
        if !has_new_mail() {
            let (woken, _keep_waiting) = idle.wait();
            // Reaching the timeout is normal, so only an error from the wait itself is passed on.
            if let Ok(result) = tokio::time::timeout(IDLE_TIME, woken).await {
                result.map_err(explain)?;
            }
        }
        self.session = Some(with_timeout(async { idle.done().await.map_err(explain) }).await?);
        Ok(())
    }

    fn session(&mut self) -> Result<&mut Session<Stream>> {
        self.session.as_mut().context("the connection to the mail server is lost")
    }
}
