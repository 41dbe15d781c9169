//! Slack: events arrive over Socket Mode, and replies go through the Web API.

mod api;
mod blocks;
mod buttons;
mod content;
mod events;
mod files;
mod members;
mod mrkdwn;
mod space;
mod thread;
mod transfer;

use chat_files::Sender;
use openstation_sdk::connector::{Attachment, Attachments, Connector, Download, OutgoingFile, Place, Post, Purpose};
use openstation_sdk::{Result, export_attachments, export_connector, export_membership};
use serde_json::{Value, json};

struct Slack;

impl Connector for Slack {
    fn check() -> Result<String> {
        let bot = api::Bot::identify()?;
        events::check_socket()?;
        Ok(bot.to_string())
    }

    fn listen() -> Result<()> {
        events::listen()
    }

    fn look_up(space: &str) -> Result<Place> {
        space::look_up(space)
    }

    fn read_thread(address: Value) -> Result<Option<String>> {
        thread::read(&address)
    }

    fn split(markdown: &str) -> Vec<String> {
        mrkdwn::render(markdown)
    }

    fn send(post: Post) -> Result<()> {
        chat_files::send::<Self>(&post)
    }
}

impl Attachments for Slack {
    fn list_attachments(address: Value) -> Result<Vec<Attachment>> {
        files::list(&address)
    }

    fn download(source: Value, file: &mut Download) -> Result<()> {
        transfer::download(source.as_str().unwrap_or_default(), file)
    }

    fn send_with_files(post: Post, files: Vec<OutgoingFile>) -> Result<()> {
        chat_files::send_with_files::<Self>(post, &files)
    }
}

impl Sender for Slack {
    fn send_part(post: &Post) -> Result<String> {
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
        Ok(api::call("chat.postMessage", message)?["channel"].as_str().unwrap_or(&post.space).into())
    }

    fn upload(post: &Post, file: &OutgoingFile) -> Result<()> {
        transfer::upload(post, file)
    }
}

export_connector!(Slack);
export_attachments!(Slack);
export_membership!(members::is_full_member);
