//! The `mail` interface: IMAP and SMTP, to servers that a grant names exactly. The host speaks both protocols, so the
//! plugin never sees the password or the token.

mod imap;
mod login;
mod oauth;
mod smtp;
mod tls_errors;

use std::time::Duration;

use anyhow::{Context, Result};
use config::{Secret, Slot};
pub use imap::Mailbox;
pub use oauth::PendingMailSignIn;
use oauth::SignIn;
use wasmtime::component::Resource;

use crate::bindings::mail::{self, Part, Position};
use crate::common_imports::HostResult;
use crate::guest::Guest;
use crate::http::Scrubber;

/// The time limit for each step of either protocol.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The most that one call fetches.
const MAX_FETCH_BYTES: u32 = 4 << 20;
/// A long message gets more time to be sent, at this rate.
const SLOW_LINE_BYTES_PER_SECOND: u64 = 128 << 10;
/// No encoding of a secret that the scrubber knows is more than this many times as long as the secret.
const MAX_SPELLING_GROWTH: usize = 8;

impl Guest {
    /// Returns a scrubber for the plugin's secrets and tokens, and a length that no secret in a mail can exceed.
    fn scrubber(&self) -> (Scrubber, u32) {
        let tokens = SignIn::of(&self.sandbox, &self.plugin).map(|sign_in| sign_in.secrets()).unwrap_or_default();
        let tokens = Vec::from_iter(tokens.into_iter().map(|token| Secret {
            webhook: None,
            variable: String::new(),
            origin: None,
            base_path: String::new(),
            path: None,
            slot: Slot::Login,
            value: Some(token),
        }));
        let secrets = self.plugin.authority.secrets.iter().chain(&tokens);
        let longest = secrets.clone().flat_map(|secret| &secret.value).map(String::len).max().unwrap_or(0);
        (Scrubber::new(secrets), (longest * MAX_SPELLING_GROWTH).clamp(1, MAX_FETCH_BYTES as usize) as u32)
    }

    /// Like `to_host_result`, but masks secrets in the error, because a server may quote what it was sent.
    fn to_scrubbed_result<T>(&self, result: Result<T>) -> HostResult<T> {
        let scrub = |mut failure: super::bindings::types::Failure| {
            failure.message = self.scrubber().0.scrub_text(&failure.message);
            // This finds a token that was replaced a moment ago.
            base::secrets::redact_held(&mut failure.message);
            failure
        };
        Ok(self.to_host_result(result)?.map_err(scrub))
    }
}

async fn with_timeout<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    within(TIMEOUT, work).await
}

async fn within<T>(time: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(time, work).await.ok().context("the mail server didn't answer in time")?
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
        let login = self.mail_login(&url, "smtp", user);
        let time = TIMEOUT + Duration::from_secs(message.len() as u64 / SLOW_LINE_BYTES_PER_SECOND);
        let send = |server| within(time, smtp::send(server, &sender, &recipients, &message));
        let sent = async { login?.attempt(send).await }.await;
        self.to_scrubbed_result(sent)
    }
}

impl mail::HostMailbox for Guest {
    async fn open(&mut self, url: String, user: String, folder: String) -> HostResult<Resource<Mailbox>> {
        let login = self.mail_login(&url, "imap", user);
        let opened = async { login?.attempt(|server| with_timeout(Mailbox::open(server, &folder))).await }.await;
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
        self.fetch_section(mailbox, uid, String::new(), 0, MAX_FETCH_BYTES).await
    }

    async fn parts(&mut self, mailbox: Resource<Mailbox>, uid: u32) -> HostResult<Option<Vec<Part>>> {
        let (scrubber, _) = self.scrubber();
        let parts = with_timeout(self.table.get_mut(&mailbox)?.parts(uid, &scrubber)).await;
        self.to_scrubbed_result(parts)
    }

    async fn fetch_section(
        &mut self,
        mailbox: Resource<Mailbox>,
        uid: u32,
        section: String,
        offset: u32,
        length: u32,
    ) -> HostResult<Option<Vec<u8>>> {
        // More is fetched on both sides, or a plugin could read a secret in pieces that the scrubber doesn't recognise.
        let (scrubber, margin) = self.scrubber();
        let (before, length) = (margin.min(offset), length.min(MAX_FETCH_BYTES));
        let fetch = self.table.get_mut(&mailbox)?.fetch(uid, &section, offset - before, before + length + margin);
        let cut = |wider: Vec<u8>| {
            let mut bytes = scrubber.scrub_bytes(wider);
            bytes.truncate((before + length) as usize);
            bytes.drain(..bytes.len().min(before as usize));
            bytes
        };
        let fetched = with_timeout(fetch).await.map(|bytes| bytes.map(cut));
        self.to_scrubbed_result(fetched)
    }

    async fn wait(&mut self, mailbox: Resource<Mailbox>) -> HostResult<()> {
        let woken = self.table.get_mut(&mailbox)?.wait().await;
        self.to_scrubbed_result(woken)
    }

    async fn drop(&mut self, mailbox: Resource<Mailbox>) -> wasmtime::Result<()> {
        Ok(self.table.delete(mailbox).map(drop)?)
    }
}
