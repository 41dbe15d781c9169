//! Takes the files that came with a message into its conversation's scratch space.

use std::fs::File;

use access::Source;
use anyhow::Result;
use base::text::size;
use base::{file_names, secrets};
use errors::Failure;
use gate::{ATTACHMENTS, SCRATCH};
use indexmap::IndexMap;
use record::rules::MAX_FILE_BYTES;
use record::state::{MAX_ATTACHED_BYTES, StoredAttachment, StoredScratch};

const MAX_FILES: usize = 20;
/// Any more that are left out for one reason are only counted.
const MAX_NAMED: usize = 5;
const MAX_REASON_CHARS: usize = 300;

/// The files of one message, and what became of each.
pub struct Attachments {
    scratch: StoredScratch,
    pub(crate) source: Source,
    stored: Vec<StoredAttachment>,
    left_out: Vec<LeftOut>,
    /// Whether there may be files that nobody could list.
    pub is_incomplete: bool,
}

pub struct LeftOut {
    pub id: String,
    /// Its safe name.
    pub name: String,
    /// A clause, such as "it is over the limit of 25 MB".
    pub reason: String,
}

impl LeftOut {
    /// Groups files by their reason. Each group's names are joined, each in a Markdown code span.
    pub fn by_reason<'a>(files: impl IntoIterator<Item = &'a Self>) -> Vec<(String, &'a str)> {
        let mut groups = IndexMap::<&str, Vec<&str>>::new();
        files.into_iter().for_each(|file| groups.entry(&file.reason).or_default().push(&file.name));
        let join = |names: Vec<&str>| {
            let named = Vec::from_iter(names.iter().take(MAX_NAMED).map(|name| format!("`{name}`"))).join(", ");
            if names.len() > MAX_NAMED { format!("{named} and {} more", names.len() - MAX_NAMED) } else { named }
        };
        groups.into_iter().take(MAX_FILES).map(|(reason, names)| (join(names), reason)).collect()
    }
}

impl Attachments {
    pub(crate) fn new(scratch: StoredScratch, connector: &str) -> Self {
        Self {
            scratch,
            source: Source::message(connector),
            stored: Vec::new(),
            left_out: Vec::new(),
            is_incomplete: false,
        }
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
            match self.check_room(known.size) {
                _ if self.stored.iter().any(|stored| stored.path == known.path) => {}
                Ok(()) => self.stored.push(known),
                Err(failure) => self.leave_out(id, &name, &failure.message),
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
                let place = (ATTACHMENTS, file_names::numbered(&name));
                let stored = self.scratch.add_attachment(id, place, file, &self.source.origin, &spared)?;
                self.stored.push(stored);
            }
            Err(failure) => self.leave_out(id, &name, &failure.message),
        }
        Ok(())
    }

    /// Whether the conversation has this file from an earlier message.
    pub fn has(&self, id: &str) -> Result<bool> {
        Ok(self.scratch.find_attachment(id)?.is_some())
    }

    fn leave_out(&mut self, id: &str, name: &str, reason: &str) {
        let reason = base::text::single_spaced(&secrets::redact(reason));
        let reason = format!("{:.MAX_REASON_CHARS$}", reason.trim_end_matches('.'));
        self.left_out.push(LeftOut { id: id.into(), name: name.into(), reason });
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
        let left_out = LeftOut::by_reason(&self.left_out).into_iter().map(|it| format!("Left out: {}: {}", it.0, it.1));
        let unlisted = self.is_incomplete.then(|| "(If there are any files, they couldn't be listed.)".into());
        stored.chain(left_out).chain(unlisted).collect()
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
