//! MCP's OAuth sign-in, and the tokens that it leaves.

use std::collections::HashMap;
use std::fs::File;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use base::addresses::is_public;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
    WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;

const TOKENS: &str = "tokens";
const CHALLENGE: &str = "challenge";

/// Keeps one server's sign-in, for every process of the workspace.
pub trait SignInStore: Send + Sync {
    fn get(&self, part: &str) -> Result<Option<String>>;

    fn set(&self, part: &str, value: &str) -> Result<()>;

    /// A refresh token may work only once, so one process at a time refreshes, while it holds this file's lock.
    fn lock_file(&self) -> Result<File>;
}

#[derive(Clone)]
pub struct OAuthClient {
    pub store: Arc<dyn SignInStore>,
    /// A client that was registered by hand. Without it, each sign-in registers one.
    pub id: Option<String>,
    pub secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SignedIn {
    credentials: StoredCredentials,
    /// The secret that came with registering, if there was one.
    client_secret: Option<String>,
}

/// A sign-in that waits for a person to open `link` in a browser.
pub struct PendingSignIn {
    pub link: Url,
    manager: AuthorizationManager,
    listener: TcpListener,
}

impl OAuthClient {
    /// Returns what adds and refreshes the tokens, or `None` if nobody has signed in to the server's current issuer.
    pub(super) async fn resume(&self, url: &Url) -> Result<Option<AuthorizationManager>, AuthError> {
        let Some(SignedIn { credentials, client_secret }) = load(&*self.store).map_err(store_error)? else {
            return Ok(None);
        };
        let mut manager = manager_for(url).await?;
        manager.set_credential_store(Tokens { store: self.store.clone(), client_secret: client_secret.clone() });
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        let mut config = OAuthClientConfig::new(credentials.client_id, url.as_str());
        config.client_secret = client_secret.or(self.secret.clone());
        manager.configure_client(config).map(|()| Some(manager))
    }

    /// The challenge says where to sign in and with what scope. Without it, a later sign-in looks in the usual places.
    pub(super) fn remember_challenge(&self, challenge: &str) {
        let _ = self.store.set(CHALLENGE, challenge);
    }

    pub async fn begin_sign_in(&self, url: &Url, port: Option<u16>) -> Result<PendingSignIn> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
        let listener = listener.context("can't listen for the browser on the callback port")?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);

        let (mut manager, challenge) = (manager_for(url).await?, self.store.get(CHALLENGE)?);
        manager.set_metadata(manager.resolve_metadata_from_challenge(challenge.as_deref()).await?.metadata);
        let wanted = challenge.and_then(|challenge| WWWAuthenticateParams::parse(&challenge, url).scope);
        let mut scopes = manager.select_scopes(wanted.as_deref(), &[]);
        // A challenge may name only what is missing, and the rights that other tools use must not be lost.
        let granted = load(&*self.store)?.map(|old| old.credentials.granted_scopes).unwrap_or_default();
        scopes.extend(Vec::from_iter(granted.into_iter().filter(|scope| !scopes.contains(scope))));
        let scopes = Vec::from_iter(scopes.iter().map(String::as_str));

        let mut client_secret = None;
        if let Some(id) = &self.id {
            let mut config = OAuthClientConfig::new(id, redirect);
            config.client_secret = self.secret.clone();
            manager.configure_client(config)?;
        } else {
            let advice = "the server didn't register a client; give a token with --secret, or a client of your own with --client-id";
            client_secret =
                manager.register_client("OpenStation", &redirect, &scopes).await.context(advice)?.client_secret;
        }
        manager.set_credential_store(Tokens { store: self.store.clone(), client_secret });
        Ok(PendingSignIn { link: manager.get_authorization_url(&scopes).await?.parse()?, manager, listener })
    }
}

impl PendingSignIn {
    /// Waits for the browser to come back, and stores the tokens.
    pub async fn finish(self) -> Result<()> {
        let state = self.link.query_pairs().find(|(key, _)| key == "state").context("the link has no state")?.1;
        let ((sender, mut receiver), done, expected) = (mpsc::channel(1), CancellationToken::new(), state.to_string());
        let callback = async move |RawQuery(query): RawQuery| {
            let query = query.unwrap_or_default();
            let fields: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            // Any web page can send a request here, and mustn't be able to end the sign-in.
            match fields.get("state") == Some(&expected) && sender.try_send(fields).is_ok() {
                true => "You can close this page, and go back to the terminal.",
                false => "This isn't the sign-in that OpenStation is waiting for.",
            }
        };
        let server = axum::serve(self.listener, Router::new().route("/callback", get(callback)));
        tokio::spawn(server.with_graceful_shutdown(done.clone().cancelled_owned()).into_future());
        let _stop = done.drop_guard();

        let fields = receiver.recv().await.context("the browser didn't come back")?;
        let field = |key: &str| fields.get(key).map(String::as_str);
        let Some(code) = field("code") else {
            bail!("the server answered: {:.300}", field("error_description").or(field("error")).unwrap_or("no code"))
        };
        self.manager.exchange_code_for_token_with_issuer(code, &state, field("iss")).await?;
        Ok(())
    }
}

/// A server names the addresses that signing in goes to. They may be private only if the server's own is.
async fn manager_for(url: &Url) -> Result<AuthorizationManager, AuthError> {
    let addresses = tokio::task::block_in_place(|| url.socket_addrs(|| None)).unwrap_or_default();
    if addresses.iter().all(|address| is_public(address.ip())) {
        AuthorizationManager::new(url.clone()).await
    } else {
        AuthorizationManager::new_allowing_private_addresses(url.clone()).await
    }
}

struct Tokens {
    store: Arc<dyn SignInStore>,
    client_secret: Option<String>,
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(load(&*self.store).map_err(store_error)?.map(|stored| stored.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let signed_in = SignedIn { credentials, client_secret: self.client_secret.clone() };
        hold_secrets(&signed_in);
        self.store.set(TOKENS, &json!(signed_in).to_string()).map_err(store_error)
    }

    /// The library asks for this when the issuer seems to have changed, which a passing fault can cause too. It won't
    /// use the tokens with another issuer, so they are kept.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = self.store.lock_file().map_err(store_error)?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(store_error)?)))
    }
}

fn load(store: &dyn SignInStore) -> Result<Option<SignedIn>> {
    Ok(store.get(TOKENS)?.and_then(|json| serde_json::from_str(&json).ok()).inspect(hold_secrets))
}

/// Has the secrets blanked wherever a server repeats them.
fn hold_secrets(SignedIn { credentials, client_secret }: &SignedIn) {
    let tokens = json!(credentials.token_response);
    for secret in [tokens["access_token"].as_str(), tokens["refresh_token"].as_str(), client_secret.as_deref()] {
        secret.into_iter().for_each(|secret| base::secrets::hold("an MCP server's token", secret));
    }
}

fn store_error(cause: impl std::fmt::Display) -> AuthError {
    AuthError::CredentialStoreError(format!("{cause:#}"))
}
