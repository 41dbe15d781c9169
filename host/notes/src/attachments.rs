//! Reads attachments for the index.

use std::time::Instant;

use anyhow::Result;
use gate::WsPath;
use record::rules::MAX_FILE_BYTES;

use crate::Notebooks;
use crate::index::Index;
use crate::text::attachments::{Content, Format};

/// Opens PDFs. One may be built to exploit whatever parses it, so the host never does.
pub trait PdfReader: Send + Sync {
    /// Returns each page's text. The inner error is a fault of the file, and the outer one is worth another try.
    fn pages(&self, bytes: &[u8]) -> Result<Result<Vec<String>, String>>;
}

impl Notebooks {
    /// Reads the new attachments that are `wanted`, and stops soon after `deadline`. Returns whether all were read.
    pub(crate) fn read_attachments(
        &self,
        index: &Index,
        mut wanted: impl FnMut(&WsPath) -> bool,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let mut is_complete = true;
        for unread in index.unread_attachments()?.iter().filter(|unread| wanted(&unread.path)) {
            // One is read at a time, which bounds the memory, and keeps two searches from reading the same one.
            let turn = match deadline {
                Some(deadline) if Instant::now() < deadline => self.reading.try_lock_until(deadline),
                Some(_) => None,
                None => Some(self.reading.lock()),
            };
            let Some(turn) = turn else { return Ok(false) };
            if index.position_in(unread)?.is_some() {
                is_complete &= self.time_indexing(|| match self.content_of(&unread.path) {
                    Ok(content) => index.add_attachment(unread, &content, deadline),
                    Err(_) => Ok(false),
                })?;
            }
            parking_lot::MutexGuard::unlock_fair(turn);
        }
        Ok(is_complete)
    }

    fn content_of(&self, path: &WsPath) -> Result<Content> {
        let bytes = match self.workspace.files()?.read(path, MAX_FILE_BYTES as u64) {
            Ok(bytes) => bytes,
            Err(cause) => return Ok(Content::unreadable(cause)),
        };
        Ok(match Format::of(path) {
            Some(Format::Pdf) => self.pdf_reader.pages(&bytes)?.map_or_else(Content::unreadable, Content::of_pages),
            Some(Format::Table) => Content::of_table(&bytes),
            Some(Format::Plain) | None => Content::of_plain(&bytes),
        })
    }
}
