//! The part of a sign-in that a person does in a browser: the authorization code flow, with PKCE.

use anyhow::{Context, Result, anyhow, bail};
use config::{MailOAuth, Slot};
use oauth2::{CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope};
use url::Url;

use super::token_server::{Issued, TokenError};
use super::{SignIn, Tokens};
use crate::Connector;

/// A sign-in that waits for a person to open `link`.
pub struct PendingMailSignIn {
    pub link: Url,
    /// The mail servers that will get the tokens.
    pub servers: Vec<String>,
    /// The `state` that the browser brings back.
    pub state: String,
    sign_in: SignIn,
    verifier: PkceCodeVerifier,
    callback: RedirectUrl,
}

impl Connector {
    /// Starts a sign-in that returns to `port` on this machine.
    pub fn begin_mail_sign_in(&self, port: u16) -> Result<PendingMailSignIn> {
        let (plugin, name) = (&self.plugin, self.plugin.name());
        let sign_in = SignIn::of(&self.sandbox, plugin).with_context(|| {
            let prefix = MailOAuth::prefix(name);
            format!("{name} isn't set up to sign in; put {prefix}_PROVIDER and {prefix}_CLIENT_ID in .env")
        })?;
        let logins = plugin.authority.secrets.iter().filter(|secret| secret.slot == Slot::Login);
        let servers = Vec::from_iter(logins.filter_map(|secret| Some(secret.origin.as_ref()?.to_string())));
        if servers.is_empty() {
            bail!(
                "{name} has no mail server to sign in to; set its servers' addresses, and grant it a `login` for each"
            );
        }

        let provider = sign_in.client.provider;
        let callback =
            RedirectUrl::new(format!("http://{}:{port}", provider.map_or("127.0.0.1", |it| it.callback_host)))?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = sign_in.oauth_client().set_redirect_uri(callback.clone());
        let (mut link, state) = client
            .authorize_url(CsrfToken::new_random)
            .add_scope(Scope::new(sign_in.client.scope.clone()))
            .set_pkce_challenge(challenge)
            .url();
        link.query_pairs_mut().extend_pairs(provider.map_or(&[][..], |provider| provider.link_parameters));
        Ok(PendingMailSignIn { link, servers, state: state.into_secret(), sign_in, verifier, callback })
    }
}

impl PendingMailSignIn {
    /// Exchanges the code that the browser brought back for tokens, and stores them.
    pub async fn finish(self, code: &str) -> Result<()> {
        let Self { sign_in, servers, verifier, callback, .. } = self;
        let Issued { access, expires_at, refresh } =
            sign_in.exchange(code, verifier, callback).await.map_err(|error| match error {
                TokenError::GrantRefused(reason) => anyhow!("the code was refused ({reason}); run this again"),
                TokenError::Other(failure) => failure.into(),
            })?;
        let MailOAuth { prefix, client_id, token_url, .. } = &sign_in.client;
        let refresh = refresh.with_context(|| {
            format!("no refresh token came, so the sign-in wouldn't last; add offline_access to {prefix}_SCOPE")
        })?;
        let _lock = sign_in.lock().await?;
        sign_in.save(&Tokens { client_id: client_id.clone(), servers, access, expires_at, refresh, refusal: None })?;
        sign_in.sandbox.state.sign_ins().forget(&sign_in.connector, Some(token_url.as_str()))
    }
}
