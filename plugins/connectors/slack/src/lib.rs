//! Slack: events arrive over Socket Mode, and replies go through the Web API.

mod api;
mod buttons;
mod events;
mod members;
mod mrkdwn;
mod space;

use openstation_sdk::connector::{Connector, Place, Post, Purpose};
use openstation_sdk::{Result, export_connector, export_membership};
use serde_json::{Value, json};

struct Slack;

impl Connector for Slack {
    fn check() -> Result<String> {
        let bot = api::Bot::identify()?;
        api::socket_url()?;
        Ok(bot.to_string())
    }

    fn listen() -> Result<()> {
        events::listen()
    }

    fn look_up(space: &str) -> Result<Place> {
        space::look_up(space)
    }

    fn read_thread(address: Value) -> Result<Option<String>> {
        space::read_thread(&address)
    }

    fn split(markdown: &str) -> Vec<String> {
        mrkdwn::render(markdown)
    }

    fn send(post: Post) -> Result<()> {
        let mut message = json!({
            "channel": post.space,
            "thread_ts": post.address["thread"],
            "text": post.part,
            "unfurl_links": false,
            "unfurl_media": false,
        });
        if let Purpose::Question(id) = &post.purpose {
            message["blocks"] = buttons::blocks(&post.part, id);
        }
        api::call("chat.postMessage", message).map(drop)
    }
}

export_connector!(Slack);
export_membership!(members::is_full_member);
