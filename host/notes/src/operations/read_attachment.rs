//! Reads an attachment's text in the shape of a note, so that every result of a search can be read in the same way.

use anyhow::{Result, ensure};
use errors::Failure;
use gate::{Kind, WsPath};
use record::rules::Violation;
use record::{outside, version_of};
use serde_json::Value;

use super::read::{FullNote, Links, MAX_LINKS};
use super::subject::{content_of, kind_at};
use crate::id::{self, Address};
use crate::text::attachments::Format;
use crate::text::{Place, Text};
use crate::truncation::Truncations;
use crate::{NotebookCall, Summary};

/// A whole book would fill a model's context.
const MAX_BODY_BYTES: usize = 100_000;

/// The attachment that an id names, if the caller may read it and no note has that id. An id may end in `#` and the
/// page, row or line to start near.
pub fn find(call: &NotebookCall<'_>, notebook: &str, id: &str) -> Option<(WsPath, usize)> {
    let with_start =
        id.rsplit_once('#').and_then(|(file, start)| Some((file, start.trim_start_matches("page=").parse().ok()?)));
    let (file, start) = with_start.unwrap_or((id, 1));
    let path = id::literal_path_of(notebook, file).ok().filter(|path| Format::of(path).is_some())?;
    let path = call.view.stored_spelling(path);
    let is_a_note = call.path_of(notebook, id).is_ok_and(|note| kind_at(call, &note).is_some());
    (kind_at(call, &path) == Some(Kind::File) && !is_a_note).then_some((path, start))
}

pub fn show(call: &NotebookCall<'_>, path: &WsPath, start: usize) -> Result<FullNote> {
    let bytes = content_of(call, path)?;
    let (texts, problems) = call.with_index(|index| {
        let is_read = call.read_attachments(index, |unread| unread == path)?;
        ensure!(is_read, Failure::failed(format!("{path} hasn't been read yet; try again soon")));
        Ok((index.texts_of(path)?, index.attachment_problems()?))
    })?;
    // The marks that were observed are those of `bytes`, so no other text may be shown.
    ensure!(
        content_of(call, path)? == bytes,
        Failure::conflict(format!("{path} changed while it was read; try again"))
    );
    let problem = problems.into_iter().find(|(other, _)| other == path.as_str());
    let with_page = |Text { place, body, .. }| match place {
        Some(page @ Place::Page(_)) => format!("[{page}]\n{body}\n\n"),
        _ => body,
    };
    let first = texts.partition_point(|text| text.place.is_none_or(|place| place.number() <= start.max(1)));
    let first = texts.iter().position(|text| text.place == texts[first.saturating_sub(1)].place).unwrap_or(0);
    let (whole, mut truncations) =
        (String::from_iter(texts.into_iter().skip(first).map(with_page)), Truncations::default());
    let body = call.marker.block(truncations.text("body", &whole, MAX_BODY_BYTES));
    let more = (whole.len() > MAX_BODY_BYTES)
        .then(|| "to start at a later page, row or line, end the id with it, as in #40".into());
    let mut incoming = Vec::from_iter(call.with_links(|resolver| resolver.backlinks(path))?.iter().map(Address::of));
    truncations.list("links.incoming", &mut incoming, MAX_LINKS);

    let summary = Summary::of_attachment(path);
    Ok(FullNote {
        address: Address::of(path),
        path: path.to_string(),
        etag: version_of(&bytes),
        kind: summary.kind,
        title: call.marker.line(&summary.title),
        status: summary.status,
        superseded_by: None,
        stale: false,
        verification: summary.verification,
        outside: outside::origins_of(&call.view.files, path, &bytes),
        generated: Value::Null,
        frontmatter: summary.frontmatter,
        notice: call.marker.notice(),
        body,
        links: Links { outgoing: Vec::new(), incoming },
        warnings: problem
            .map(|(_, problem)| problem)
            .into_iter()
            .chain(more)
            .map(|it| Violation::warning("attachments", it))
            .collect(),
        truncations,
    })
}
