use access::Need;
use anyhow::{Result, bail, ensure};
use config::MAX_READ_BYTES;
use errors::Failure;
use formats::Document;
use formats::frontmatter::line_end;
use formats::okf::is_note;
use gate::{Access, Kind, Refusal, WsPath};
use record::rules::broken;
use record::{rules, version_of};
use serde_json::{Value, json};

use crate::arguments::{Replacement, Update};
use crate::{NotebookCall, Operation, SideEffect, compose, tools};

impl Operation for Update {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.update(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn update(&self, update: Update) -> Result<Value> {
        let view = self.view;
        let forms = [update.body.is_some(), update.fields.is_some(), update.append.is_some(), update.replace.is_some()];
        let count = forms.iter().filter(|is_given| **is_given).count();
        ensure!(count == 1, Failure::invalid("give exactly one of body, append, fields and replace"));
        let (path, before) = self.fetch(&update.notebook, &update.id)?;
        ensure!(is_note(&path), Failure::invalid(format!("{path} is a folder's index or log, not a note")));
        ensure!(!self.staging.is_staged(&path), Failure::invalid(format!("this call has changed {path} already")));
        view.check(Access::Write, &path, Kind::File)?;
        let settings = rules::check_place(&view.files, &path, Kind::File, &view.user)?;

        let base = version_of(&before);
        match &update.base_etag {
            None if forms[..2].contains(&true) => {
                bail!(Failure::invalid(format!("base_etag is needed; take it from {}", tools::READ.name)))
            }
            Some(etag) if update.append.is_none() && !etag.trim().eq_ignore_ascii_case(&base) => {
                bail!(self.conflict(&path, &before)?)
            }
            _ => {}
        }
        let text = str::from_utf8(&before)
            .map_err(|_| broken("utf8", format!("{path} is not UTF-8; a person must save it as UTF-8")))?;
        let document = Document::split(text);
        document.fields().map_err(|cause| broken("yaml", format!("{path}: {cause}; a person must fix that first")))?;
        let head = &text[..text.len() - document.body.len()];

        let addition = update.append.as_deref().map(|addition| joined(text, addition)).transpose()?;
        let content = match (&addition, &update.body, &update.replace, &update.fields) {
            (Some(addition), ..) => rules::appended(&path, &before, addition.as_bytes()),
            (_, Some(body), ..) => {
                let gap = if document.frontmatter.is_some() { line_end(text) } else { "" };
                [head, gap, &compose::body(body, line_end(text))].concat().into()
            }
            (_, _, Some(replacement), _) => {
                (head.to_owned() + &self.replaced(document.body, replacement, line_end(text))?).into()
            }
            (.., Some(fields)) => {
                let text = compose::with_fields(text, fields)?;
                let linked =
                    fields.links.as_ref().map(|ids| self.with_links(&text, &update.notebook, &path.parent(), ids));
                linked.transpose()?.unwrap_or(text).into()
            }
            _ => before.clone(),
        };
        // Saying the same again mustn't cost a note its verification.
        if content == before {
            return Ok(self.receipt(&path, &rules::Accepted { content, warnings: Vec::new() }));
        }
        let accepted = rules::accept(&settings, &path, Some(&before), content, self.generated, &view.user)?;
        let result = self.receipt(&path, &accepted);
        let effect = match addition {
            Some(addition) => SideEffect::Append { path, before, addition: addition.into() },
            None => SideEffect::Put { path, base: Some(base), content: accepted.content },
        };
        self.staging.stage(effect)?;
        Ok(result)
    }

    fn conflict(&self, path: &WsPath, bytes: &[u8]) -> Result<Failure> {
        let current = if self.view.user.has(Need::Read) {
            self.fit(self.present(path, bytes)?)
        } else {
            json!({"etag": version_of(bytes)})
        };
        let message =
            format!("{path} has changed since it was read; merge your change into the current version, and try again");
        Ok(Failure::conflict(message).with_details(json!({"current": current})))
    }

    fn replaced(&self, body: &str, replacement: &Replacement, line_end: &str) -> Result<String> {
        // Whether it finds a text tells what the note says.
        let user = &self.view.user;
        ensure!(user.has(Need::Read), Refusal::new("use `replace`", user.lack(Need::Read)));
        let [old, new] = [&replacement.old_string, &replacement.new_string]
            .map(|text| text.replace("\r\n", "\n").replace('\n', line_end));
        ensure!(!old.is_empty(), Failure::invalid("old_string is empty; to add text, use append"));
        match body.matches(&old).count() {
            0 => {
                bail!(Failure::invalid("old_string isn't in the note's body; read it again, and copy the text exactly"))
            }
            count @ 2.. if replacement.replace_all != Some(true) => {
                bail!(Failure::invalid(format!(
                    "old_string occurs {count} times; give more of the text, or set replace_all"
                )))
            }
            count if count * new.len() > MAX_READ_BYTES as usize => {
                bail!(broken("size", "the note would be too large; split it".into()))
            }
            _ => Ok(body.replace(&old, &new)),
        }
    }
}

/// The bytes to append: a paragraph of its own, unless it carries on a list or a table.
fn joined(note: &str, addition: &str) -> Result<String> {
    ensure!(!addition.trim().is_empty(), Failure::invalid("append is empty; give the text to add"));
    let (addition, last_line) = (compose::body(addition, "\n"), note.lines().next_back().unwrap_or_default());
    let is_item = |line: &str| ["- ", "* ", "|"].iter().any(|start| line.starts_with(start));
    let unfinished = if note.is_empty() || note.ends_with('\n') { "" } else { "\n" };
    let gap = if last_line.trim().is_empty() || (is_item(last_line) && is_item(&addition)) { "" } else { "\n" };
    Ok([unfinished, gap, &addition].concat())
}
