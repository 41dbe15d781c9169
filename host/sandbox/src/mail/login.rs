//! Checks that a connector may reach a mail server, and supplies the password or token for it.

use anyhow::{Result, bail, ensure};
use config::{Origin, Slot};
use errors::Failure;
use gate::Refusal;
use serde_json::json;
use url::Url;

use super::oauth::SignIn;
use crate::guest::{Guest, Task};
use crate::http::UNGRANTED;

/// Unlike a wrong password, a refused token can't lock the account, so it is tried again sooner.
const RETRY_SECONDS: u64 = 120;

#[derive(Clone, Copy)]
pub enum Security {
    Tls,
    StartTls,
    None,
}

#[derive(Clone)]
pub enum Credential {
    None,
    Password(String),
    /// An OAuth access token, which is sent with XOAUTH2.
    Token(String),
}

#[derive(Clone)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub user: String,
    pub credential: Credential,
}

impl Server {
    /// The message that logs in with a token.
    pub fn xoauth2(&self, token: &str) -> String {
        format!("user={}\x01auth=Bearer {token}\x01\x01", self.user)
    }
}

/// A server that the plugin may reach.
pub struct Login {
    server: Server,
    origin: Origin,
    sign_in: Option<SignIn>,
}

impl Guest {
    pub(super) fn mail_login(&self, url: &str, protocol: &str, user: String) -> Result<Login> {
        let origin = Origin::parse_mail(url, protocol).map_err(Failure::invalid)?;
        let (url, authority) = (Url::parse(url)?, &self.plugin.authority);
        // A wildcard grant isn't enough here, so there is no need to check for a private address.
        let is_granted = authority.covers_url(&url) && authority.names_host_exactly(&url);
        if !matches!(self.task, Task::Connector(_)) || !is_granted {
            bail!(Refusal::new(format!("reach {origin}"), UNGRANTED));
        }
        ensure!(self.sandbox.fake_network.get().is_none(), "a test can't reach a mail server");
        // Control characters separate the user from the secret in a login.
        ensure!(!user.contains(char::is_control), Failure::invalid("the user's name holds a control character"));

        let secret = authority.secrets.iter().find(|secret| secret.slot == Slot::Login && secret.is_for(&url));
        let sign_in = secret.and(SignIn::of(&self.sandbox, &self.plugin));
        let password = secret.filter(|_| sign_in.is_none());
        *self.call.last_secret.lock() = password.map(|secret| secret.variable.clone());
        let credential = match password {
            Some(secret) => Credential::Password(secret.value().map_err(Failure::invalid)?.into()),
            None => Credential::None,
        };
        let security = match &origin.scheme[protocol.len()..] {
            "s" => Security::Tls,
            "" => Security::StartTls,
            _ => Security::None,
        };
        let server =
            Server { host: origin.host.trim_matches(['[', ']']).into(), port: origin.port, security, user, credential };
        Ok(Login { server, origin, sign_in })
    }
}

impl Login {
    /// Runs `work`, which logs in. If the server refuses a token that hasn't expired, `work` runs again with a new one.
    pub async fn attempt<T, F: Future<Output = Result<T>>>(self, work: impl Fn(Server) -> F) -> Result<T> {
        let Some(sign_in) = &self.sign_in else { return work(self.server).await };
        let mut refused = None;
        loop {
            let is_second_try = refused.is_some();
            let token = sign_in.access_token(&self.origin, refused).await?;
            let outcome =
                work(Server { credential: Credential::Token(token.value.clone()), ..self.server.clone() }).await;
            match outcome.as_ref().err().and_then(|error| error.downcast_ref::<Failure>()) {
                Some(failure) if failure.code == "unauthorized" && (token.is_new || is_second_try) => {
                    let (user, command) = (&self.server.user, sign_in.command());
                    let advice = format!("check that the mailbox allows it, or run {command} and sign in as {user}");
                    bail!(
                        Failure::unauthorized(format!("{failure}; {advice}"))
                            .with_details(json!({"retryAfter": RETRY_SECONDS}))
                    );
                }
                Some(failure) if failure.code == "unauthorized" => refused = Some(token.value),
                _ => return outcome,
            }
        }
    }
}
