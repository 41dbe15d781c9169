//! For a service with two routes: `GET /messages?after=ID` lists what people have said, and `POST /replies` answers.

use std::time::Duration;

use openstation_sdk::connector::{self, Connector, Message, Post, SpaceKind};
use openstation_sdk::{Error, Result, export_connector, http, settings, state};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Settings {
    url: String,
}

#[derive(Deserialize)]
struct Said {
    id: u64,
    user: String,
    room: String,
    text: String,
}

struct Relay;

impl Connector for Relay {
    fn check() -> Result<String> {
        Ok(format!("{} messages are waiting", unread()?.len()))
    }

    fn listen() -> Result<()> {
        loop {
            for Said { id, user, room, text } in unread()? {
                let (id, place) = (id.to_string(), Some(SpaceKind::Channel.into()));
                connector::deliver(Message {
                    id: id.clone(),
                    sender: user,
                    space: room,
                    place,
                    text,
                    ..Message::default()
                })?;
                // Only now, so that a crash repeats a message, which the host drops, and never skips one.
                state::set("after", id.as_bytes())?;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn send(post: Post) -> Result<()> {
        if let connector::Purpose::Question(_) = post.purpose {
            return Err(Error::new("unsupported", "this service has no buttons"));
        }
        request("POST", "replies", &json!({"room": post.space, "text": post.part}).to_string()).map(drop)
    }
}

fn unread() -> Result<Vec<Said>> {
    let after = state::get("after")?.unwrap_or(b"0".into());
    Ok(serde_json::from_str(&request("GET", &format!("messages?after={}", String::from_utf8_lossy(&after)), "")?)?)
}

fn request(method: &str, path: &str, body: &str) -> Result<String> {
    let url = format!("{}/{path}", settings::<Settings>()?.url.trim_end_matches('/'));
    let response = http::Request::new(method, &url).header("content-type", "application/json").body(body).send()?;
    let code = match response.status() {
        200..300 => return response.text(),
        401 => "unauthorized",
        429 | 500.. => "failed",
        _ => "rejected",
    };
    Err(Error::new(code, format!("{url} answered {}", response.status())))
}

export_connector!(Relay);
