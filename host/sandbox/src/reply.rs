//! The `reply` interface, by which a tool sends a file with the turn's reply.

use anyhow::{Result, bail, ensure};
use base::secrets;
use config::Interface;
use errors::Failure;
use record::rules::MAX_FILE_BYTES;
use record::state::MAX_REPLY_FILES;

use crate::bindings::reply;
use crate::common_imports::HostResult;
use crate::guest::Guest;

/// A file for the reply, as it was when it was attached.
pub struct ReplyFile {
    pub path: String,
    pub bytes: Vec<u8>,
}

impl reply::Host for Guest {
    async fn attach(&mut self, path: String) -> HostResult<()> {
        self.to_host_result(tokio::task::block_in_place(|| self.attach_file(path)))
    }
}

impl Guest {
    fn attach_file(&self, path: String) -> Result<()> {
        self.tool_context_for(Interface::Reply)?;
        let Some(mounts) = self.task.mounts() else { bail!(Interface::Reply.refusal()) };
        let bytes = mounts.read_file(&path)?;
        ensure!(!bytes.is_empty(), Failure::invalid(format!("{path} is empty, and chat services refuse such a file")));
        // A tool's text is redacted, but a file can't be changed without breaking it.
        if let Some(finding) = secrets::find_held(&bytes).first() {
            bail!(Failure::forbidden(format!("{path} holds {}, so it can't be sent", finding.kind)));
        }
        let mut files = self.call.reply_files.lock();
        let total = bytes.len() + files.iter().map(|file| file.bytes.len()).sum::<usize>();
        ensure!(
            files.len() < MAX_REPLY_FILES as usize && total <= MAX_FILE_BYTES,
            Failure::limit_exceeded(format!(
                "a reply can carry {MAX_REPLY_FILES} files, and {} MB in all",
                MAX_FILE_BYTES >> 20
            ))
        );
        files.push(ReplyFile { path, bytes });
        Ok(())
    }
}
