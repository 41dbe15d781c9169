//! Fetches the files of an admitted message, and loads those of its reply.

use std::time::Duration;

use agent::{Attachments, Conversation, LeftOut};
use anyhow::Result;
use base::file_names;
use config::Rate;
use errors::Failure;
use record::state::{Incoming, MessageId};
use sandbox::{Attachment, OutgoingFile};

use super::ChatService;

/// Each download takes an instance and a connection, and an email's takes a login too.
pub const DOWNLOADS_AT_ONCE: usize = 4;
/// An upload holds its files in memory, in the host and in the connector.
pub const UPLOADS_AT_ONCE: usize = 2;
/// A person is waiting, so a failing service is tried only briefly.
const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
/// Listing more than can be taken lets the model be told of the rest.
const MAX_LISTED: usize = 100;
/// A thread's files are listed with each of its messages, and nobody wants to hear of the same one each time.
const NOTICE_RATE: Rate = Rate { count: 1, period: Duration::from_secs(24 * 3600) };

impl ChatService {
    pub(super) async fn fetch_files(
        &self,
        incoming: &Incoming,
        conversation: &Conversation<'_>,
    ) -> Result<Attachments> {
        let connector = incoming.space.connector.as_deref().unwrap_or_default();
        let mut attachments = conversation.attachments(connector);
        // A schedule's run has the address of the message that asked for it, and none of that message's files.
        let Some(address) = incoming.address.as_ref().filter(|_| incoming.schedule.is_none()) else {
            return Ok(attachments);
        };
        let listed =
            self.retry(incoming, FETCH_TIMEOUT, |it| async move { it.list_attachments(address).await }).await?;
        let listed = listed.unwrap_or_else(|failure| {
            attachments.leave_out(address, "any files", &format!("they can't be listed: {failure}"));
            Vec::new()
        });
        for Attachment { id, name, size, source } in listed.iter().take(MAX_LISTED) {
            let download = async {
                let attempt = |connector: std::sync::Arc<sandbox::Connector>| async move {
                    let _permit = self.downloads.acquire().await;
                    connector.download(source).await.map_err(|failure| match failure.is_limit_exceeded() {
                        true => Failure::rejected(failure),
                        false => failure,
                    })
                };
                self.retry(incoming, FETCH_TIMEOUT, attempt).await.map_err(Failure::failed)?
            };
            let id = record::version_of(format!("{connector} {id}").as_bytes());
            self.cut_off
                .run_until_cancelled(attachments.add(&id, name, *size, download))
                .await
                .ok_or(super::Stopping)??;
        }
        // A download that stopping cut short is made again at the next start, and mustn't count as failed.
        anyhow::ensure!(attachments.left_out().is_empty() || !self.stopping.is_cancelled(), super::Stopping);
        for LeftOut { name, reason, .. } in attachments.left_out() {
            tracing::warn!(connector, file = name, reason, "left out an attachment");
        }
        Ok(attachments)
    }

    /// What to tell the sender about the files that were left out. The model is told too, but may not pass it on.
    pub(super) fn notices_about(&self, attachments: &Attachments, incoming: &Incoming) -> String {
        let is_new = |file: &&LeftOut| {
            let key = serde_json::json!([incoming.sender, incoming.space.id, incoming.thread, file.id]);
            self.file_notices.take(&key.to_string(), NOTICE_RATE).is_ok()
        };
        let notice = |LeftOut { name, reason, .. }: &LeftOut| {
            format!("\n\nI couldn't take in `{name}`: {}.", notes::plain(reason))
        };
        attachments.left_out().iter().filter(is_new).map(notice).collect()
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
