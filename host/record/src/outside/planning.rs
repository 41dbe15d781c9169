//! Works out the mark files that a change set needs.

use std::collections::BTreeMap;

use errors::Failure;
use files::Files;
use gate::WsPath;

use super::{in_note, joined, mark_file_for, names, origins_of};
use crate::rules::MAX_FILE_BYTES;
use crate::state::FileChange;
use crate::{Change, Rights};

pub struct NewMarks<'a> {
    files: &'a Files,
    /// Where the text from outside that the author had read came from. It is `None` for a person.
    read: Option<&'a [String]>,
    marks: BTreeMap<WsPath, FileChange>,
}

impl<'a> NewMarks<'a> {
    pub fn new(files: &'a Files, rights: &'a Rights) -> Self {
        let read = if let Rights::Agent { generated, .. } = rights { Some(&generated.outside[..]) } else { None };
        Self { files, read, marks: BTreeMap::new() }
    }

    /// Marks a file as it will be stored. `moved_from` is its old path and content, if it is moved.
    pub fn add_file(
        &mut self,
        change: &Change,
        file: &FileChange,
        moved_from: Option<&(&WsPath, Vec<u8>)>,
    ) -> Result<(), Failure> {
        let FileChange { path, before, after: Some(after) } = file else { return Ok(()) };
        let previous = moved_from.map(|(from, content)| (*from, content)).or(before.as_ref().map(|it| (path, it)));
        let is_only_moved = previous.is_some_and(|(_, content)| content == after);
        let from_author = match (change, self.read) {
            // The host composed this text from the old one, whoever asked.
            (Change::Relink { .. }, _) => &[],
            (Change::Restore { .. }, _) | (_, None) => return Ok(()),
            (_, Some(_)) if is_only_moved => &[],
            (_, Some(read)) => read,
        };
        let inherited = previous.map(|(path, content)| origins_of(self.files, path, content)).unwrap_or_default();
        let origins = joined(from_author, &inherited);
        if !origins.is_empty() && after.len() > MAX_FILE_BYTES {
            let cause =
                format!("a file with text from outside can't be over {MAX_FILE_BYTES} bytes; split or verify it");
            return Err(Failure::limit_exceeded(format!("{path}: {cause}")));
        }
        self.add(mark_file_for(self.files, path, after, &origins));

        let keeps_trusted_name =
            moved_from.is_some_and(|(from, _)| from.name() == path.name() && !names::is_marked(self.files, from));
        // A marked note's own mark covers its name.
        let is_marked_note = !in_note(path, after).is_empty();
        self.add_names(&if keeps_trusted_name || is_marked_note { path.parent() } else { path.clone() });
        Ok(())
    }

    /// Marks each name in `path` that is new.
    pub fn add_names(&mut self, path: &WsPath) {
        let Some(read) = self.read.filter(|read| !read.is_empty()) else { return };
        let mut name = path.clone();
        while name.in_okf().is_some() && self.files.metadata(&name).is_err() {
            self.add(names::mark_file_for(self.files, &name, read));
            name = name.parent();
        }
    }

    fn add(&mut self, mark: Option<FileChange>) {
        self.marks.extend(mark.map(|mark| (mark.path.clone(), mark)));
    }

    pub fn finish(self) -> impl Iterator<Item = FileChange> {
        self.marks.into_values()
    }
}
