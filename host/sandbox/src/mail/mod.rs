//! The `mail` interface: IMAP and SMTP, to servers that a grant names exactly. The host speaks both protocols, so the
//! plugin never sees the password.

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

use crate::bindings::mail;
use crate::bindings::mail::Position;
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};
use crate::http::{Scrubber, UNGRANTED};

/// The time limit for each step of either protocol.
const TIMEOUT: Duration = Duration::from_secs(60);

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
        // A wildcard grant isn't enough here, so there is no need to check for a private address.
        let is_granted = authority.covers_url(&url) && authority.names_host_exactly(&url);
        if !matches!(self.task, Task::Connector(_)) || !is_granted {
            bail!(Refusal::new(format!("reach {origin}"), UNGRANTED));
        }
        ensure!(self.sandbox.fake_network.get().is_none(), "a test can't reach a mail server");
        let secret = authority.secrets.iter().find(|secret| secret.slot == Slot::Login && secret.is_for(&url));
        *self.call.last_secret.lock() = secret.map(|secret| secret.variable.clone());
        let security = match &origin.scheme[protocol.len()..] {
            "s" => Security::Tls,
            "" => Security::StartTls,
            _ => Security::None,
        };
        let password: Option<String> = match secret {
            Some(secret) => Some(secret.value().map_err(Failure::invalid)?.into()),
            None => None,
        };
        Ok(Server { host: origin.host.trim_matches(['[', ']']).into(), port: origin.port, security, user, password })
    }

    fn scrubber(&self) -> Scrubber {
        Scrubber::new(&self.plugin.authority.secrets)
    }

    /// Like `to_host_result`, but masks secrets in the error, because a server may quote what it was sent.
    fn to_scrubbed_result<T>(&self, result: Result<T>) -> HostResult<T> {
        let scrub = |mut failure: super::bindings::types::Failure| {
            failure.message = self.scrubber().scrub_text(&failure.message);
            failure
        };
        Ok(self.to_host_result(result)?.map_err(scrub))
    }
}

async fn with_timeout<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.ok().context("the mail server didn't answer in time")?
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
        let sent = async { with_timeout(smtp::send(server?, &sender, &recipients, &message)).await }.await;
        self.to_scrubbed_result(sent)
    }
}

impl mail::HostMailbox for Guest {
    async fn open(&mut self, url: String, user: String, folder: String) -> HostResult<Resource<Mailbox>> {
        let server = self.mail_server(&url, "imap", user);
        let opened = async { with_timeout(Mailbox::open(server?, &folder)).await }.await;
        let handle = opened.and_then(|mailbox| Ok(self.table.push(mailbox)?));
        self.to_scrubbed_result(handle)
    }

    async fn position(&mut self, mailbox: Resource<Mailbox>) -> wasmtime::Result<Position> {
        Ok(self.table.get(&mailbox)?.position)
    }

    async fn uids_from(&mut self, mailbox: Resource<Mailbox>, first: u32) -> HostResult<Vec<u32>> {
        let uids = with_timeout(self.table.get_mut(&mailbox)?.uids_from(first)).await;
        self.to_scrubbed_result(uids)
    }

    async fn fetch(&mut self, mailbox: Resource<Mailbox>, uid: u32) -> HostResult<Option<Vec<u8>>> {
        let fetched = with_timeout(self.table.get_mut(&mailbox)?.fetch(uid)).await;
        self.to_scrubbed_result(fetched.map(|raw| raw.map(|raw| self.scrubber().scrub_bytes(raw))))
    }

    async fn wait(&mut self, mailbox: Resource<Mailbox>) -> HostResult<()> {
        let woken = self.table.get_mut(&mailbox)?.wait().await;
        self.to_scrubbed_result(woken)
    }

    async fn drop(&mut self, mailbox: Resource<Mailbox>) -> wasmtime::Result<()> {
        Ok(self.table.delete(mailbox).map(drop)?)
    }
}
