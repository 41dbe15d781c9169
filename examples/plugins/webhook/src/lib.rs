//! GitHub calls the webhook for each new comment, and the reply is another comment. The host checks each request's
//! signature, and adds the token to ours, so neither secret comes here.

use openstation_sdk::connector::{
    self, Connector, Message, Post, Purpose, SpaceKind, Webhook, WebhookRequest, WebhookResponse,
};
use openstation_sdk::{Error, Result, export_connector, export_webhook, http, settings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
    created_at: String,
    user: User,
}

#[derive(Deserialize)]
struct User {
    id: u64,
}

/// What a reply needs to know about the comment that it answers.
#[derive(Serialize, Deserialize)]
struct Address {
    issue: u64,
    asked_at: String,
}

struct GitHub;

impl Webhook for GitHub {
    fn receive(request: WebhookRequest) -> Result<WebhookResponse> {
        if request.header("content-type").is_some_and(|content_type| content_type.contains("form")) {
            return Err(Error::invalid(
                "in the webhook's settings on GitHub, choose the content type application/json",
            ));
        }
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
                address: json!(Address { issue: issue.number, asked_at: comment.created_at }),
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
        match (&post.purpose, Address::deserialize(&post.address)) {
            (Purpose::TurnedAway, _) => Ok(()),
            (Purpose::Question(_), _) => Err(Error::new("unsupported", "a comment has no buttons")),
            (Purpose::Reply, Err(_)) => {
                Err(Error::new("rejected", "it can only reply, since a comment needs an issue"))
            }
            (Purpose::Reply, Ok(address)) => reply(&post, &address),
        }
    }
}

/// After a crash, the host may send a part again. So each reply starts with its key, where GitHub doesn't show it, and
/// one that is there already isn't posted. That also keeps a reply from starting with the mention.
fn reply(post: &Post, Address { issue, asked_at }: &Address) -> Result<()> {
    let url = api(&format!("repos/{}/issues/{issue}/comments", post.space))?;
    let mark = format!("<!-- {} -->\n", http::escape(&post.key));
    let later: Vec<Value> = send(http::Request::get(&url).query("since", asked_at).query("per_page", 100))?.json()?;
    if !later.iter().filter_map(|comment| comment["body"].as_str()).any(|body| body.starts_with(&mark)) {
        send(http::Request::post(&url).json(&json!({"body": mark + &post.part}))?)?;
    }
    Ok(())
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
