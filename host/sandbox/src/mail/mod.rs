//! IMAP and SMTP, to servers that a grant names exactly. The host speaks both, and keeps the password.

mod imap;
mod smtp;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use config::{Origin, Slot};
use errors::Failure;
use gate::Refusal;
pub use imap::Mailbox;
use url::Url;
use wasmtime::component::Resource;

use crate::basics::HostResult;
use crate::bindings::mail;
use crate::bindings::mail::Position;
use crate::guest::{Guest, Task};
use crate::http::{Scrubber, UNGRANTED};

/// For each step of either protocol.
const PATIENCE: Duration = Duration::from_secs(60);

enum Security {
    Tls,
    StartTls,
    None,
}

struct Server {
    host: String,
    port: u16,
    security: Security,
    user: String,
    password: Option<String>,
}

impl Guest {
    fn mail_server(&self, url: &str, protocol: &str, user: String) -> Result<Server> {
        let origin = Origin::parse_mail(url, protocol).map_err(Failure::invalid)?;
        let (url, authority) = (Url::parse(url)?, &self.plugin.authority);
        // Never by a wildcard, so there is no private address to guard against.
        if !(matches!(self.task, Task::Connector(_))
            && authority.covers_url(&url)
            && authority.names_host_exactly(&url))
        {
            bail!(Refusal::new(format!("reach {origin}"), UNGRANTED));
        }
        ensure!(self.sandbox.canned.get().is_none(), "a test can't reach a mail server");
        let secret = authority.secrets.iter().find(|secret| secret.slot == Slot::Login && secret.is_for(&url));
        *self.call.last_secret.lock() = secret.map(|secret| secret.variable.clone());
        let security = match &origin.scheme[protocol.len()..] {
            "s" => Security::Tls,
            "" => Security::StartTls,
            _ => Security::None,
        };
        let password = secret.map(|secret| secret.value().map(Into::into).map_err(Failure::invalid)).transpose()?;
        Ok(Server { host: origin.host.trim_matches(['[', ']']).into(), port: origin.port, security, user, password })
    }

    fn scrubber(&self) -> Scrubber {
        Scrubber::new(&self.plugin.authority.secrets)
    }

    /// A server's error may quote what it was sent.
    fn answer_scrubbed<T>(&self, result: Result<T>) -> HostResult<T> {
        let scrub = |mut failure: super::bindings::types::Failure| {
            failure.message = self.scrubber().text(&failure.message);
            failure
        };
        Ok(self.answer(result)?.map_err(scrub))
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.ok().context("the mail server didn't answer in time")?
}

impl mail::Host for Guest {
    async fn send(
        &mut self,
        url: String,
        user: String,
        sender: String,
        recipients: Vec<String>,
        message: Vec<u8>,
    ) -> HostResult<()> {
        let server = self.mail_server(&url, "smtp", user);
        let sent = async { in_time(smtp::send(server?, &sender, &recipients, &message)).await }.await;
        self.answer_scrubbed(sent)
    }
}

impl mail::HostMailbox for Guest {
    async fn open(&mut self, url: String, user: String, folder: String) -> HostResult<Resource<Mailbox>> {
        let server = self.mail_server(&url, "imap", user);
        let opened = async { in_time(Mailbox::open(server?, &folder)).await }.await;
        let handle = opened.and_then(|mailbox| Ok(self.table.push(mailbox)?));
        self.answer_scrubbed(handle)
    }

    async fn position(&mut self, mailbox: Resource<Mailbox>) -> wasmtime::Result<Position> {
        Ok(self.table.get(&mailbox)?.position)
    }

    async fn uids_from(&mut self, mailbox: Resource<Mailbox>, first: u32) -> HostResult<Vec<u32>> {
        let uids = in_time(self.table.get_mut(&mailbox)?.uids_from(first)).await;
        self.answer_scrubbed(uids)
    }

    async fn fetch(&mut self, mailbox: Resource<Mailbox>, uid: u32) -> HostResult<Option<Vec<u8>>> {
        let fetched = in_time(self.table.get_mut(&mailbox)?.fetch(uid)).await;
        self.answer_scrubbed(fetched.map(|raw| raw.map(|raw| self.scrubber().whole(raw))))
    }

    async fn wait(&mut self, mailbox: Resource<Mailbox>) -> HostResult<()> {
        let woken = self.table.get_mut(&mailbox)?.wait().await;
        self.answer_scrubbed(woken)
    }

    async fn drop(&mut self, mailbox: Resource<Mailbox>) -> wasmtime::Result<()> {
        Ok(self.table.delete(mailbox).map(drop)?)
    }
}
