//! The email connector, which reads one IMAP folder and replies over SMTP.
//!
//! `watch` finds each new mail. `incoming` checks its headers, `content` reads its parts, and `message` makes of both
//! what the host gets. `files` downloads its files later, and `outgoing` writes the reply.

mod authentication;
mod calendar;
mod content;
mod decode;
mod files;
mod html;
mod incoming;
mod message;
mod outgoing;
mod quoting;
mod subject;
mod visibility;
mod watch;

use openstation_sdk::connector::{Attachment, Attachments, Connector, Download, OutgoingFile, Post, Purpose};
use openstation_sdk::mail::{self, Mailbox};
use openstation_sdk::{Error, Result, export_attachments, export_connector};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    address: String,
    aliases: Vec<String>,
    user: String,
    imap_url: String,
    smtp_url: String,
    authserv_id: String,
    folder: String,
    replies_per_hour: usize,
}

impl Account {
    fn load() -> Result<Self> {
        let mut account: Self = openstation_sdk::settings()?;
        for (is_missing, variable, meaning) in [
            (!account.address.contains('@'), "EMAIL_ADDRESS", "the agent's own address"),
            (account.imap_url.is_empty(), "EMAIL_IMAP_URL", "a URL like imaps://imap.example.com"),
            (account.smtp_url.is_empty(), "EMAIL_SMTP_URL", "a URL like smtps://smtp.example.com"),
            (
                account.authserv_id.is_empty(),
                "EMAIL_AUTHSERV_ID",
                "the host name, or its last parts, that starts your provider's Authentication-Results header",
            ),
        ] {
            if is_missing {
                return Err(Error::invalid(format!("set {variable} to {meaning}")));
            }
        }
        if account.user.is_empty() {
            account.user = account.address.clone();
        }
        Ok(account)
    }

    fn is_own(&self, address: &str) -> bool {
        self.aliases.iter().chain([&self.address]).any(|own| own.eq_ignore_ascii_case(address))
    }

    fn open(&self) -> Result<Mailbox> {
        Mailbox::open(&self.imap_url, &self.user, &self.folder)
    }

    fn submit(&self, recipients: &[String], message: &[u8]) -> Result<()> {
        mail::send(&self.smtp_url, &self.user, &self.address, recipients, message)
    }
}

struct Email;

impl Connector for Email {
    fn check() -> Result<String> {
        let account = Account::load()?;
        account.open()?;
        account.submit(&[], &[])?;
        Ok(account.address)
    }

    fn listen() -> Result<()> {
        watch::watch(&Account::load()?)
    }

    fn send(post: Post) -> Result<()> {
        Self::send_with_files(post, Vec::new())
    }
}

impl Attachments for Email {
    fn list_attachments(address: Value) -> Result<Vec<Attachment>> {
        let message::Address { mail, files, .. } = serde_json::from_value(address)?;
        Ok(files.into_iter().map(|file| file.into_attachment(mail)).collect())
    }

    fn download(source: Value, file: &mut Download) -> Result<()> {
        files::download(&Account::load()?, &serde_json::from_value(source)?, file)
    }

    fn send_with_files(post: Post, files: Vec<OutgoingFile>) -> Result<()> {
        match post.purpose {
            // An answer would tell a spammer that the address is read.
            Purpose::TurnedAway => Ok(()),
            Purpose::Question(_) => Err(Error::new("unsupported", "email has no buttons")),
            Purpose::Reply => {
                let account = Account::load()?;
                account.submit(std::slice::from_ref(&post.space), &outgoing::compose(&account, &post, &files)?)
            }
        }
    }
}

export_connector!(Email);
export_attachments!(Email);
