use access::Need;
use anyhow::{Context, Result};
use base::suggest::nearest;
use config::MAX_READ_BYTES;
use errors::Failure;
use files::if_present;
use gate::{Access, Kind, WsPath};
use record::rules::Violation;
use record::stamp::Verification;
use record::version_of;
use serde_json::{Value, json};

use crate::arguments::Read;
use crate::cuts::Cuts;
use crate::links::Target;
use crate::note::Note;
use crate::{NotebookCall, Operation, SideEffect, id, links, tools};

const MAX_LINKS: usize = 200;

impl Operation for Read {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.read(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn read(&self, read: Read) -> Result<Value> {
        let (path, bytes) = self.fetch(&read.notebook, &read.id)?;
        let result = self.present(&path, &bytes)?;
        self.staging.stage(SideEffect::Read(path, version_of(&bytes)))?;
        Ok(result)
    }

    pub(super) fn present(&self, path: &WsPath, bytes: &[u8]) -> Result<Value> {
        let note = Note::parse(path, bytes);
        let is_visible = |path: &WsPath| self.view.can_read(path, Kind::File);
        let targets = links::targets(path, &note.body);
        let (outgoing, mut incoming) = self.with_index(|index| {
            let mut outgoing = indexmap::IndexSet::new();
            for target in &targets {
                // A link to a note that isn't written yet is a link too.
                let unwritten = if let Target::Path(paths) = target { paths.clone() } else { Vec::new() };
                outgoing.extend(index.resolve(target)?.into_iter().chain(unwritten).find(is_visible));
            }
            Ok((outgoing, index.linking_to(path)?))
        })?;

        let (mut outgoing, mut cuts) = (Vec::from_iter(outgoing), Cuts::default());
        incoming.retain(is_visible);
        cuts.list("links.outgoing", &mut outgoing, MAX_LINKS);
        cuts.list("links.incoming", &mut incoming, MAX_LINKS);

        let (summary, (notebook, id)) = (&note.summary, id::address_of(path));
        let warnings = note.problem.clone().map(|problem| Violation { level: "warning", ..problem });
        Ok(cuts.add_to(json!({
            "notebook": notebook,
            "id": id,
            "path": path.as_str(),
            "etag": version_of(bytes),
            "type": summary.kind,
            "title": self.marker.line(&summary.title),
            "status": summary.status,
            "stale": summary.is_stale(),
            "verification": summary.verification,
            "generated": summary.frontmatter["generated"],
            "frontmatter": summary.frontmatter,
            "notice": self.marker.notice(),
            "body": self.marker.block(&note.body),
            "links": {
                "outgoing": Value::from_iter(outgoing.iter().map(id::address)),
                "incoming": Value::from_iter(incoming.iter().map(id::address)),
            },
            "warnings": Vec::from_iter(warnings.into_iter().chain(changed_since(summary.verification))),
        })))
    }

    /// A note's path and bytes, or an error that suggests the note that was probably meant.
    pub(super) fn fetch(&self, notebook: &str, id: &str) -> Result<(WsPath, Vec<u8>)> {
        let path = id::path_of(notebook, id)?;
        if !self.view.hides(notebook) {
            self.view.check(Access::Read, &path, Kind::File)?;
            let read = if_present(self.view.files.read(&path, MAX_READ_BYTES))
                .with_context(|| format!("can't read {path}"))?;
            if let Some(bytes) = read {
                return Ok((path, bytes));
            }
        }
        let folder = self.existing_notebook(notebook)?;
        let may_suggest = self.view.user.has(Need::Read);
        let others = if may_suggest { self.with_index(|index| index.notes_in(&folder))? } else { Vec::new() };
        let ids: Vec<_> = others
            .iter()
            .filter(|path| self.view.can_read(path, Kind::File))
            .map(|path| id::address_of(path).1)
            .collect();
        let wanted = id::address_of(&path).1;
        let search = if self.view.user.is_person() { "`search`" } else { tools::SEARCH.name };
        let advice = nearest(&wanted, ids.iter().map(String::as_str))
            .map_or(format!("look for it with {search}"), |near| format!("did you mean `{near}`?"));
        Err(Failure::not_found(format!("{folder} has no note `{wanted}`; {advice}")).into())
    }
}

pub fn changed_since(verification: Verification) -> Option<Violation> {
    let message = "it has changed since it was verified, so its `verified` mark is for other text";
    (verification == Verification::ChangedSince).then(|| Violation::warning("changed-since-verified", message.into()))
}
