//! GitHub calls the webhook for each new comment, and the reply is another comment. The host checks each request's
//! signature, and adds the token to ours, so neither secret comes here.

use openstation_sdk::connector::{
    self, Connector, Message, Post, Purpose, SpaceKind, Webhook, WebhookRequest, WebhookResponse,
};
use openstation_sdk::{Error, Result, export_connector, export_webhook, http, settings};
use serde::Deserialize;
use serde_json::{Value, json};

/// A reply starts with this, which GitHub doesn't show, so that it never starts with the mention.
const REPLY_MARK: &str = "<!-- a reply -->\n";
/// GitHub takes 65,536 characters in a comment.
const MAX_PART_CHARS: usize = 60_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    api_url: String,
    mention: String,
    answer_in_public: bool,
}

/// Other kinds of event lack some of these.
#[derive(Deserialize)]
struct Event {
    action: Option<String>,
    repository: Option<Repository>,
    issue: Option<Issue>,
    comment: Option<Comment>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    private: bool,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: String,
    user: User,
}

#[derive(Deserialize)]
struct User {
    id: u64,
}

struct GitHub;

impl Webhook for GitHub {
    fn receive(request: WebhookRequest) -> Result<WebhookResponse> {
        let Settings { mention, answer_in_public, .. } = settings()?;
        if let Event { action, repository: Some(repository), issue: Some(issue), comment: Some(comment) } =
            request.json()?
            && action.as_deref() == Some("created")
            && (repository.private || answer_in_public)
            && let Some((first_word, text)) = comment.body.trim().split_once(char::is_whitespace)
            && first_word.eq_ignore_ascii_case(&mention)
        {
            connector::deliver(Message {
                id: comment.id.to_string(),
                // A login can be given up and taken by someone else, but an id can't.
                sender: comment.user.id.to_string(),
                space: repository.full_name,
                place: Some(SpaceKind::Channel.into()),
                thread: issue.number.to_string(),
                text: text.trim().into(),
                address: issue.number.into(),
                ..Message::default()
            })?;
        }
        Ok(WebhookResponse::Empty)
    }
}

impl Connector for GitHub {
    fn check() -> Result<String> {
        let user: Value = send(http::Request::get(&api("user")?))?.json()?;
        Ok(format!("it comments as {}", user["login"]))
    }

    fn split(markdown: &str) -> Vec<String> {
        Vec::from_iter(markdown.chars()).chunks(MAX_PART_CHARS).map(String::from_iter).collect()
    }

    fn send(post: Post) -> Result<()> {
        match (post.purpose, post.address.as_u64()) {
            (Purpose::TurnedAway, _) => Ok(()),
            (Purpose::Question(_), _) => Err(Error::new("unsupported", "a comment has no buttons")),
            (Purpose::Reply, None) => Err(Error::new("rejected", "it can only reply, since a comment needs an issue")),
            (Purpose::Reply, Some(issue)) => {
                let request = http::Request::post(&api(&format!("repos/{}/issues/{issue}/comments", post.space))?);
                send(request.json(&json!({"body": format!("{REPLY_MARK}{}", post.part)}))?).map(drop)
            }
        }
    }
}

fn api(path: &str) -> Result<String> {
    Ok(format!("{}/{path}", settings::<Settings>()?.api_url.trim_end_matches('/')))
}

fn send(request: http::Request) -> Result<http::Response> {
    let response = request.header("user-agent", "openstation-github").send()?;
    let error = |code| Error::new(code, format!("GitHub answered {}", response.status()));
    let is_rate_limited = response.header("x-ratelimit-remaining").as_deref() == Some("0");
    match (response.status(), response.header("retry-after").and_then(|seconds| seconds.parse().ok())) {
        (200..300, _) => Ok(response),
        (401, _) => Err(error("unauthorized")),
        (_, Some(seconds)) => Err(error("failed").retry_after(seconds)),
        (status, _) if status == 429 || status >= 500 || is_rate_limited => Err(error("failed")),
        _ => Err(error("rejected")),
    }
}

export_connector!(GitHub);
export_webhook!(GitHub);
