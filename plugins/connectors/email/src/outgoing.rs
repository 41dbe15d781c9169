use mail_builder::MessageBuilder;
use mail_builder::headers::content_type::ContentType;
use mail_builder::headers::raw::Raw;
use openstation_sdk::Result;
use openstation_sdk::connector::{OutgoingFile, Post};
use pulldown_cmark::{Event, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use crate::{Account, subject};

const MAX_SUBJECT_CHARS: usize = 70;

/// What a reply takes from the mail that it answers.
#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub subject: String,
    pub parent: Option<String>,
    pub references: Vec<String>,
}

pub fn compose(account: &Account, post: &Post, files: &[OutgoingFile]) -> Result<Vec<u8>> {
    let (thread, text) = (Option::<Thread>::deserialize(&post.address)?, plain(&post.part));
    let subject = match &thread {
        Some(thread) if thread.subject.to_lowercase().starts_with("re:") => thread.subject.clone(),
        Some(thread) => format!("Re: {}", thread.subject),
        None => text.lines().next().unwrap_or_default().chars().take(MAX_SUBJECT_CHARS).collect(),
    };
    let subject = subject.replace(char::is_control, " ");
    let domain = account.address.rsplit('@').next().unwrap_or_default();
    let mut mail = MessageBuilder::new()
        .from(account.address.as_str())
        .to(post.space.as_str())
        .subject(subject.as_str())
        // The id is the same on every attempt, so that mail programs show a duplicate only once.
        .message_id(format!("{}{}@{domain}", subject::mark(&subject), post.key))
        .header("Auto-Submitted", Raw::new(if thread.is_some() { "auto-replied" } else { "auto-generated" }))
        .header("X-Auto-Response-Suppress", Raw::new("All"))
        .text_body(text)
        .html_body(html(&post.part));
    if let Some(Thread { parent: Some(parent), references, .. }) = thread {
        mail = mail.in_reply_to(parent).references(references);
    }
    for file in files {
        mail = mail.attachment(media_type(file), file.name.replace(char::is_control, " "), &file.bytes[..]);
    }
    // A buffer that had to grow would briefly need twice the memory.
    let size: usize = files.iter().map(|file| file.bytes.len() / 57 * 78).sum();
    let mut written = Vec::with_capacity(size + 4 * post.part.len() + (16 << 10));
    mail.write_to(&mut written)?;
    Ok(written)
}

/// A file goes in base64, which keeps every byte but which a mail or a multipart may not use.
fn media_type(file: &OutgoingFile) -> ContentType<'_> {
    let name = file.media_type.split(';').next().unwrap_or_default();
    let is_plain = name.contains('/') && name.chars().all(|c| c.is_ascii_alphanumeric() || "/.+-".contains(c));
    match name.split('/').next() {
        Some("text") if is_plain && str::from_utf8(&file.bytes).is_ok() => {
            ContentType::new(name).attribute("charset", "utf-8")
        }
        Some(kind) if is_plain && !["message", "multipart"].contains(&kind) => ContentType::new(name),
        _ => ContentType::new("application/octet-stream"),
    }
}

fn plain(markdown: &str) -> String {
    let render_span = |span: chat_text::Span| match span.style.link {
        Some(url) if url != span.text => format!("{} <{url}>", span.text),
        _ => span.text,
    };
    chat_text::parse(markdown).into_iter().map(render_span).collect()
}

/// Renders Markdown as HTML. The model's own HTML is escaped. Images become links, because loading an image would
/// contact a server that the model chose.
fn html(markdown: &str) -> String {
    let mut closings = Vec::new();
    let events = chat_text::parser(markdown).into_offset_iter().map(|(event, range)| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::SoftBreak => Event::HardBreak,
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let (opening, closing) = if markdown[range].starts_with('<') {
                (Event::Text("<".into()), Event::Text(">".into()))
            } else if chat_text::is_safe_link(&dest_url) {
                (Event::Start(Tag::Link { link_type, dest_url, title, id }), Event::End(TagEnd::Link))
            } else {
                (Event::Text("".into()), Event::Text(format!(" ({dest_url})").into()))
            };
            closings.push(closing);
            opening
        }
        Event::End(TagEnd::Link | TagEnd::Image) => closings.pop().unwrap_or(Event::Text("".into())),
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
