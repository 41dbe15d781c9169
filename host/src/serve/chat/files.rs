//! Fetches the files of an admitted message, and loads those of its reply.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use agent::{Attachments, LeftOut};
use anyhow::{Result, ensure};
use base::file_names;
use config::Rate;
use errors::Failure;
use record::state::{Incoming, MessageId};
use record::version_of;
use sandbox::{Attachment, Connector, OutgoingFile};

use super::outbox::PERMANENT_FAILURES;
use super::{ChatService, Stopping};

/// Each download takes an instance and a connection, and an email's takes a login too.
pub const DOWNLOADS_AT_ONCE: usize = 4;
/// An upload holds its files in memory, in the host and in the connector.
pub const UPLOADS_AT_ONCE: usize = 2;
/// A person is waiting, so a failing service is tried only briefly.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(20);
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// No service allows a message this many, so only a faulty connector lists more.
const MAX_LISTED: usize = 10_000;
const UNREACHABLE: &str = "the service didn't hand it over; send it again later";
/// A thread's files are listed with each of its messages, and nobody wants to hear of the same one each time.
const NOTICE_RATE: Rate = Rate { count: 1, period: Duration::from_secs(24 * 3600) };

impl ChatService {
    /// Lists a message's files, each under an id of the host's own. Returns `None` if the service can't say.
    pub(super) async fn list_files(&self, incoming: &Incoming) -> Result<Option<Vec<Attachment>>, Stopping> {
        // A schedule's run has the address of the message that asked for it, and none of that message's files.
        let Some(address) = incoming.address.as_ref().filter(|_| incoming.schedule.is_none()) else {
            return Ok(Some(Vec::new()));
        };
        let connector = incoming.space.connector.as_deref().unwrap_or_default();
        let listed = self.retry(incoming, LIST_TIMEOUT, |it| async move { it.list_attachments(address).await }).await?;
        let listed = listed.inspect_err(|failure| tracing::warn!(error = failure.message, "files can't be listed"));
        let with_own_id =
            |file: Attachment| Attachment { id: version_of(format!("{connector} {}", file.id).as_bytes()), ..file };
        Ok(listed.ok().map(|files| files.into_iter().take(MAX_LISTED).map(with_own_id).collect()))
    }

    /// Adds the listed files to `attachments`. Once the service has failed, the rest aren't tried.
    pub(super) async fn fetch_files(
        &self,
        incoming: &Incoming,
        listed: &[Attachment],
        attachments: &mut Attachments,
    ) -> Result<()> {
        let (connector, mut has_failed) = (incoming.space.connector.as_deref(), false);
        for Attachment { id, name, size, source } in listed {
            let download = async {
                let outcome = if has_failed { None } else { self.download(incoming, source).await };
                has_failed = outcome.is_none();
                outcome.unwrap_or(Err(Failure::failed(UNREACHABLE)))
            };
            self.cut_off.run_until_cancelled(attachments.add(id, name, *size, download)).await.ok_or(Stopping)??;
        }
        // A download that stopping cut short is made again at the next start, and mustn't count as failed.
        ensure!(!(has_failed && self.stopping.is_cancelled()), Stopping);
        for (files, reason) in LeftOut::by_reason(attachments.left_out()) {
            tracing::warn!(connector, files, reason, "left out attachments");
        }
        Ok(())
    }

    /// Returns `None` if the service kept failing. Such an error is only logged, since it may hold a signed address.
    async fn download(&self, incoming: &Incoming, source: &String) -> Option<Result<File, Failure>> {
        let attempt = |connector: Arc<Connector>| async move {
            let _permit = self.downloads.acquire().await;
            let downloaded = connector.download(source).await;
            downloaded.map_err(|failure| if failure.is_limit_exceeded() { Failure::rejected(failure) } else { failure })
        };
        match self.retry(incoming, DOWNLOAD_TIMEOUT, attempt).await.ok()? {
            Err(failure) if !PERMANENT_FAILURES.contains(&&*failure.code) => {
                tracing::warn!(error = failure.message, "a file can't be downloaded");
                None
            }
            outcome => Some(outcome),
        }
    }

    /// What to tell the sender about the files that were left out. The model is told too, but may not pass it on.
    pub(super) fn notices_about(&self, attachments: &Attachments, incoming: &Incoming) -> String {
        let is_new = |file: &&LeftOut| {
            let key = serde_json::json!([incoming.sender, incoming.space.id, incoming.thread, file.id]);
            self.file_notices.take(&key.to_string(), NOTICE_RATE).is_ok()
        };
        let groups = LeftOut::by_reason(attachments.left_out().iter().filter(is_new));
        groups
            .iter()
            .map(|(names, reason)| format!("\n\nI couldn't take in {names}: {}.", notes::plain(reason)))
            .collect()
    }

    pub(super) fn reply_files(&self, id: MessageId, paths: &[String]) -> Result<Vec<OutgoingFile>> {
        let load = |path: &String| {
            let name = file_names::safe(path);
            let media_type = mime_guess::from_path(&name).first_or_octet_stream().to_string();
            Ok(OutgoingFile { name, media_type, bytes: self.state().messages().reply_file(id, path)? })
        };
        paths.iter().map(load).collect()
    }
}
