//! Takes the files that came with a message into its conversation's scratch space.

use std::fs::File;

use access::Source;
use anyhow::Result;
use base::text::size;
use base::{file_names, secrets};
use errors::Failure;
use gate::SCRATCH;
use record::rules::MAX_FILE_BYTES;
use record::state::{MAX_ATTACHED_BYTES, StoredAttachment, StoredScratch};

const FOLDER: &str = "attachments";
const MAX_FILES: usize = 20;
const MAX_REASON_CHARS: usize = 300;

/// The files of one message, and what became of each.
pub struct Attachments {
    scratch: StoredScratch,
    pub(crate) source: Source,
    stored: Vec<StoredAttachment>,
    left_out: Vec<LeftOut>,
}

pub struct LeftOut {
    pub id: String,
    /// Its safe name.
    pub name: String,
    /// A clause, such as "it is over the limit of 25 MB".
    pub reason: String,
}

impl Attachments {
    pub(crate) fn new(scratch: StoredScratch, connector: &str) -> Self {
        Self { scratch, source: Source::message(connector), stored: Vec::new(), left_out: Vec::new() }
    }

    /// Adds one file. `open` isn't run if the conversation has the file already, or if `stated_size` is too large.
    pub async fn add(
        &mut self,
        id: &str,
        name: &str,
        stated_size: Option<u64>,
        open: impl Future<Output = Result<File, Failure>>,
    ) -> Result<()> {
        let name = file_names::safe(&secrets::redact(name));
        if let Some(known) = self.scratch.find_attachment(id)? {
            if self.stored.iter().all(|stored| stored.path != known.path) {
                self.stored.push(known);
            }
            return Ok(());
        }
        let opened = async {
            self.check_room(stated_size.unwrap_or(0))?;
            let file = open.await?;
            self.check_room(file.metadata().map_err(Failure::failed)?.len()).map(|()| file)
        };
        match opened.await {
            Ok(file) => {
                let spared = Vec::from_iter(self.stored.iter().map(|stored| stored.path.as_str()));
                let place = (FOLDER, file_names::numbered(&name));
                let stored = self.scratch.add_attachment(id, place, file, &self.source.origin, &spared)?;
                self.stored.push(stored);
            }
            Err(failure) => self.leave_out(id, &name, &failure.message),
        }
        Ok(())
    }

    pub fn leave_out(&mut self, id: &str, name: &str, reason: &str) {
        let reason = base::text::single_spaced(&secrets::redact(reason));
        let reason = format!("{:.MAX_REASON_CHARS$}", reason.trim_end_matches('.'));
        self.left_out.push(LeftOut { id: id.into(), name: name.into(), reason });
    }

    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.left_out.is_empty()
    }

    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    /// The path of each stored file, as a tool takes it.
    pub fn paths(&self) -> Vec<String> {
        self.stored.iter().map(|stored| format!("{SCRATCH}/{}", stored.path)).collect()
    }

    /// One line for each file, for the model.
    pub(crate) fn lines(&self) -> Vec<String> {
        let stored = self.stored.iter().map(|stored| format!("{SCRATCH}/{} ({})", stored.path, size(stored.size)));
        let left_out = self.left_out.iter().map(|LeftOut { name, reason, .. }| format!("Left out: {name}: {reason}"));
        stored.chain(left_out).collect()
    }

    fn check_room(&self, bytes: u64) -> Result<(), Failure> {
        let total = bytes.saturating_add(self.stored.iter().map(|stored| stored.size).sum());
        let reason = if bytes > MAX_FILE_BYTES as u64 {
            format!("it is {}, over the limit of {} MB", size(bytes), MAX_FILE_BYTES >> 20)
        } else if self.stored.len() >= MAX_FILES || total > MAX_ATTACHED_BYTES {
            let most = MAX_ATTACHED_BYTES >> 20;
            format!("one message can bring {MAX_FILES} files, and {most} MB in all; send it in another")
        } else {
            return Ok(());
        };
        Err(Failure::limit_exceeded(reason))
    }
}
