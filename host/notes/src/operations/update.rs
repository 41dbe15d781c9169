//! Changes an existing note.

use access::Need;
use anyhow::{Result, bail, ensure};
use config::MAX_READ_BYTES;
use errors::Failure;
use formats::Document;
use formats::frontmatter::line_end;
use formats::okf::is_note;
use formats::template::is_template;
use gate::{Kind, Refusal};
use record::rules::{Accepted, rule_failure};
use record::{rules, version_of};
use schemars::JsonSchema;
use serde::Deserialize;

use super::compose::FieldChanges;
use super::kept_files::{KeptFiles, with_paragraph};
use super::write::Written;
use super::{compose, read, related};
use crate::id::address_of;
use crate::{NotebookCall, Operation, SideEffect};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub notebook: String,
    pub id: String,
    /// The `etag` read, for `body` and `fields`.
    pub base_etag: Option<String>,
    /// Without frontmatter.
    pub body: Option<String>,
    pub append: Option<String>,
    pub fields: Option<FieldChanges>,
    pub replace: Option<Replacement>,
    pub files: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub old_string: String,
    pub new_string: String,
    pub replace_all: Option<bool>,
}

enum Edit {
    Body(String),
    Append(String),
    Fields(Box<FieldChanges>),
    Replace(Replacement),
}

impl Operation for Update {
    type Output = Written;

    fn run(self, call: &NotebookCall<'_>) -> Result<Written> {
        let files = self.files.unwrap_or_default();
        let edit = match (self.body, self.append, self.fields, self.replace) {
            (None, None, None, None) if !files.is_empty() => Edit::Append(String::new()),
            (Some(body), None, None, None) => Edit::Body(body),
            (None, Some(addition), None, None) => Edit::Append(addition),
            (None, None, Some(fields), None) => Edit::Fields(fields.into()),
            (None, None, None, Some(replacement)) => Edit::Replace(replacement),
            _ => bail!(Failure::invalid("give exactly one of body, append, fields and replace")),
        };
        let view = call.view;
        let (path, before) = call.fetch(&self.notebook, &self.id)?;
        ensure!(is_note(&path), Failure::invalid(format!("{path} is a folder's index or log, not a note")));
        ensure!(!call.staging.is_staged(&path), Failure::invalid(format!("this call has changed {path} already")));
        let settings = call.check_writable(&path, Kind::File)?;

        let (base, advice) = (version_of(&before), "merge your change into the current version, and try again");
        match (&edit, &self.base_etag) {
            (Edit::Append(_), _) | (Edit::Replace(_), None) => {}
            (_, None) => bail!(read::missing_etag()),
            (_, Some(etag)) => {
                ensure!(etag.trim().eq_ignore_ascii_case(&base), read::conflict(call, &path, &before, advice)?)
            }
        }
        let text = str::from_utf8(&before)
            .map_err(|_| rule_failure("utf8", format!("{path} is not UTF-8; a person must save it as UTF-8")))?;
        let document = Document::split(text);
        if let Err(cause) = document.fields()
            && !is_template(&path, text)
        {
            bail!(rule_failure("yaml", format!("{path}: {cause}; a person must fix that first")));
        }
        let head = &text[..text.len() - document.body.len()];

        let (mut kept, mut appended) = (KeptFiles::new(call, &path), None);
        let mut content = match edit {
            Edit::Append(addition) => {
                let addition = kept.relink(&addition)?;
                let addition = with_paragraph(&addition, &kept.missing_links(&files, &[text, &addition].join("\n\n"))?);
                let is_linked_already = addition.trim().is_empty() && !files.is_empty();
                let addition = if is_linked_already { String::new() } else { text_to_append(text, &addition)? };
                rules::appended(&path, &before, appended.insert(addition).as_bytes())
            }
            Edit::Body(body) => {
                let body = kept.relink(&body)?;
                let gap = if document.frontmatter.is_some() { line_end(text) } else { "" };
                [head, gap, &compose::body(&body, line_end(text))].concat().into()
            }
            Edit::Replace(mut replacement) => {
                replacement.new_string = kept.relink(&replacement.new_string)?;
                [head, &replace(call, document.body, &replacement, line_end(text))?].concat().into()
            }
            Edit::Fields(fields) => {
                let mut text = compose::with_fields(text, &fields)?;
                if fields.sources.is_some() {
                    let (head, body) = text.split_at(text.len() - Document::split(&text).body.len());
                    text = kept.relink(head)? + body;
                }
                if let Some(ids) = &fields.links {
                    text = related::with_links(call, &text, &path, ids)?;
                }
                if let Some(name) = &fields.superseded_by {
                    let successor = related::find_successor(call, address_of(&path).0, name)?;
                    text = related::with_successor(&text, &path, &successor)?;
                }
                text.into()
            }
        };
        if appended.is_none() && !files.is_empty() {
            let edited = String::from_utf8_lossy(&content).into_owned();
            let file_links = kept.missing_links(&files, &edited)?;
            if !file_links.is_empty() {
                content = rules::appended(&path, &content, text_to_append(&edited, &file_links)?.as_bytes());
            }
        }
        // Nothing is written if nothing changed, so that the note stays verified.
        if content == before {
            return kept.stage(Written::new(call, &path, &Accepted { content, warnings: Vec::new() }));
        }
        let accepted = rules::accept(&settings, &path, Some(&before), content, &call.generated(), &view.user)?;
        let written = kept.stage(Written::new(call, &path, &accepted))?;
        call.staging.stage(match appended {
            Some(addition) => SideEffect::Append { path, before, addition: addition.into() },
            None => SideEffect::Put { path, base: Some(base), content: accepted.content },
        })?;
        Ok(written)
    }
}

fn replace(call: &NotebookCall<'_>, body: &str, replacement: &Replacement, line_end: &str) -> Result<String> {
    // A caller who may only write could otherwise learn the note's text by seeing which guesses match.
    let user = &call.view.user;
    ensure!(user.has(Need::Read), Refusal::new("use `replace`", user.explain_missing_right(Need::Read)));
    let [old, new] = [&replacement.old_string, &replacement.new_string].map(|text| text.replace("\r\n", "\n"));
    let new = new.replace('\n', line_end);
    ensure!(!old.is_empty(), Failure::invalid("old_string is empty; to add text, use append"));
    // The caller was shown the body without carriage returns, which only some of its lines may have.
    let shown = body.replace("\r\n", "\n");
    let count = shown.matches(&old).count();
    if count == 0 {
        bail!(Failure::invalid("old_string isn't in the note's body; read it again, and copy the text exactly"));
    }
    if count > 1 && replacement.replace_all != Some(true) {
        bail!(Failure::invalid(format!("old_string occurs {count} times; give more of the text, or set replace_all")));
    }
    if count * new.len() > MAX_READ_BYTES as usize {
        bail!(rule_failure("size", "the note would be too large; split it".into()));
    }
    let hidden = Vec::from_iter(body.match_indices("\r\n").enumerate().map(|(count, (at, _))| at - count));
    let in_body = |offset| offset + hidden.partition_point(|at| *at < offset);
    let (mut edited, mut copied) = (String::new(), 0);
    for (at, _) in shown.match_indices(&old) {
        edited.extend([&body[copied..in_body(at)], &new]);
        copied = in_body(at + old.len());
    }
    Ok(edited + &body[copied..])
}

/// The addition becomes a paragraph of its own, unless it continues a list or a table.
fn text_to_append(note: &str, addition: &str) -> Result<String> {
    ensure!(!addition.trim().is_empty(), Failure::invalid("append is empty; give the text to add"));
    let addition = compose::body(addition, "\n");
    let last_line = note.lines().next_back().unwrap_or_default();
    let is_item = |line: &str| ["- ", "* ", "|"].iter().any(|start| line.starts_with(start));
    let missing_line_end = if note.is_empty() || note.ends_with('\n') { "" } else { "\n" };
    let gap = if last_line.trim().is_empty() || (is_item(last_line) && is_item(&addition)) { "" } else { "\n" };
    Ok([missing_line_end, gap, &addition].concat())
}
