//! A connector's OAuth sign-in to its mail servers. The host keeps the tokens and renews them.
//!
//! `browser` gets the first tokens, and `token_server` makes the requests.

mod browser;
mod token_server;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
pub use browser::PendingMailSignIn;
use config::{MailOAuth, Origin};
use errors::Failure;
use serde::{Deserialize, Serialize};
use serde_json::json;
use token_server::{Issued, TokenError};

use crate::{Plugin, Sandbox};

/// The row of `sign_ins`, beside the connector's name and the token server's address.
const PART: &str = "mail";
/// An access token is renewed this long before it expires, so that it outlasts a login.
const MARGIN_SECONDS: u64 = 120;
/// How long a refused refresh token isn't tried again. A refusal can pass, as when a policy is lifted.
const REFUSAL_SECONDS: u64 = 600;
/// Looking for a new sign-in takes no request, so `serve` can do it often.
const RETRY_SECONDS: u64 = 3;

#[derive(Serialize, Deserialize)]
struct Tokens {
    client_id: String,
    /// The servers that the person was shown when they signed in. No other gets a token.
    servers: Vec<String>,
    access: String,
    expires_at: u64,
    refresh: String,
    /// When the token server last refused `refresh`, and what it said.
    refusal: Option<(u64, String)>,
}

#[derive(Clone)]
pub(super) struct SignIn {
    sandbox: Arc<Sandbox>,
    connector: String,
    client: MailOAuth,
}

pub(super) struct AccessToken {
    pub value: String,
    /// Whether it was issued just now, so that a newer one would fare no better.
    pub is_new: bool,
}

impl SignIn {
    pub fn of(sandbox: &Arc<Sandbox>, plugin: &Plugin) -> Option<Self> {
        Some(Self { client: plugin.mail_oauth.clone()?, sandbox: sandbox.clone(), connector: plugin.name().into() })
    }

    pub fn command(&self) -> String {
        format!("`plugin login {}`", self.connector)
    }

    /// Returns a token for `server`. It is renewed if it has expired, or if it is the one that was `refused`.
    pub async fn access_token(&self, server: &Origin, refused: Option<String>) -> Result<AccessToken> {
        let (sign_in, server) = (self.clone(), server.to_string());
        // The task outlives a cancelled call, or the refresh token that replaces the old one could be lost.
        tokio::spawn(async move { sign_in.renew_if_needed(&server, refused).await }).await?
    }

    /// The tokens that are stored now, for masking.
    pub fn secrets(&self) -> Vec<String> {
        self.load().ok().flatten().map(|tokens| vec![tokens.access, tokens.refresh]).unwrap_or_default()
    }

    async fn renew_if_needed(&self, server: &str, refused: Option<String>) -> Result<AccessToken> {
        let _lock = self.lock().await?;
        let mut tokens = self.load()?.ok_or_else(|| self.needs_sign_in("nobody has signed in to the mailbox"))?;
        ensure!(
            tokens.servers.iter().any(|known| known == server),
            self.needs_sign_in(&format!("the sign-in is for {}, not {server}", tokens.servers.join(" and ")))
        );
        let has_ended =
            |reason: &str| self.needs_sign_in(&format!("the sign-in has expired or was revoked ({reason})"));
        if let Some((_, reason)) = tokens.refusal.as_ref().filter(|(at, _)| now().abs_diff(*at) < REFUSAL_SECONDS) {
            bail!(has_ended(reason));
        }
        if now() + MARGIN_SECONDS < tokens.expires_at && refused.as_ref() != Some(&tokens.access) {
            return Ok(AccessToken { value: tokens.access, is_new: false });
        }
        match self.refresh(&tokens.refresh).await {
            Ok(Issued { access, expires_at, refresh }) => {
                // Microsoft gives a new refresh token each time, and Google gives none.
                let refresh = refresh.unwrap_or(tokens.refresh);
                self.save(&Tokens { access: access.clone(), expires_at, refresh, refusal: None, ..tokens })?;
                Ok(AccessToken { value: access, is_new: true })
            }
            Err(TokenError::GrantRefused(reason)) => {
                let failure = has_ended(&reason);
                (tokens.refusal, tokens.expires_at) = (Some((now(), reason)), 0);
                self.save(&tokens)?;
                bail!(failure)
            }
            Err(TokenError::Other(failure)) => bail!(failure),
        }
    }

    fn needs_sign_in(&self, cause: &str) -> Failure {
        Failure::unauthorized(format!("{cause}; run {}", self.command()))
            .with_details(json!({"retryAfter": RETRY_SECONDS}))
    }

    /// A refresh token may work only once, so one task of one process changes the tokens at a time.
    async fn lock(&self) -> Result<std::fs::File> {
        let file = self.sandbox.state.lock_file(&format!("sign-in-{}.lock", self.connector))?;
        tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?.context("can't lock the sign-in")
    }

    fn load(&self) -> Result<Option<Tokens>> {
        let stored = self.sandbox.state.sign_ins().get(&self.connector, self.client.token_url.as_str(), PART)?;
        let tokens = stored.and_then(|json| serde_json::from_str::<Tokens>(&json).ok());
        Ok(tokens.filter(|tokens| tokens.client_id == self.client.client_id).inspect(|tokens| self.hold(tokens)))
    }

    fn save(&self, tokens: &Tokens) -> Result<()> {
        self.hold(tokens);
        let json = serde_json::to_string(tokens)?;
        self.sandbox.state.sign_ins().set(&self.connector, self.client.token_url.as_str(), PART, &json)
    }

    fn hold(&self, tokens: &Tokens) {
        base::secrets::hold_renewed(&format!("{}'s access token", self.connector), &tokens.access);
        base::secrets::hold_renewed(&format!("{}'s refresh token", self.connector), &tokens.refresh);
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
