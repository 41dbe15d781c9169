//! Asks the provider's token server for tokens.

use std::time::Duration;

use errors::Failure;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use oauth2::basic::{BasicClient, BasicErrorResponse, BasicTokenResponse};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, TokenResponse, TokenUrl,
};

use super::{SignIn, now};

const REQUEST_TIME: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: usize = 256 << 10;
/// How long a token is taken to last if the server doesn't say.
const USUAL_LIFE: Duration = Duration::from_secs(3600);

type Client = BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

pub struct Issued {
    pub access: String,
    pub expires_at: u64,
    pub refresh: Option<String>,
}

pub enum TokenError {
    /// The code or the refresh token is no good, for this reason.
    GrantRefused(String),
    Other(Failure),
}

impl SignIn {
    pub(super) fn oauth_client(&self) -> Client {
        let client = BasicClient::new(ClientId::new(self.client.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(self.client.authorize_url.clone()))
            .set_token_uri(TokenUrl::from_url(self.client.token_url.clone()))
            .set_auth_type(AuthType::RequestBody);
        match &self.client.client_secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
            None => client,
        }
    }

    pub(super) async fn exchange(
        &self,
        code: &str,
        verifier: PkceCodeVerifier,
        callback: RedirectUrl,
    ) -> Result<Issued, TokenError> {
        let client = self.oauth_client().set_redirect_uri(callback);
        let request = client.exchange_code(AuthorizationCode::new(code.into())).set_pkce_verifier(verifier);
        self.read(request.request_async(&self.transport()?).await)
    }

    pub(super) async fn refresh(&self, token: &str) -> Result<Issued, TokenError> {
        let (client, token) = (self.oauth_client(), RefreshToken::new(token.into()));
        self.read(client.exchange_refresh_token(&token).request_async(&self.transport()?).await)
    }

    /// The client follows no redirect, so a token goes to no other address.
    fn transport(
        &self,
    ) -> Result<impl Fn(HttpRequest) -> BoxFuture<'static, Result<HttpResponse, Failure>> + use<>, TokenError> {
        let client = self.sandbox.clients.get(&self.client.token_url, true);
        let client = client.map_err(|error| TokenError::Other(Failure::failed(error)))?;
        Ok(move |request| send(client.clone(), request).map(|sent| sent.map_err(Failure::from)).boxed())
    }

    fn read(
        &self,
        response: Result<BasicTokenResponse, RequestTokenError<Failure, BasicErrorResponse>>,
    ) -> Result<Issued, TokenError> {
        let (server, prefix) = (self.client.token_url.origin().ascii_serialization(), &self.client.prefix);
        let refusal = match response {
            Ok(tokens) => {
                return Ok(Issued {
                    access: tokens.access_token().secret().clone(),
                    expires_at: now().saturating_add(tokens.expires_in().unwrap_or(USUAL_LIFE).as_secs()),
                    refresh: tokens.refresh_token().map(|token| token.secret().clone()),
                });
            }
            Err(RequestTokenError::ServerResponse(refusal)) => refusal,
            Err(RequestTokenError::Request(cause)) => {
                return Err(TokenError::Other(Failure::failed(format!("{server} gave no token: {cause}"))));
            }
            // The parser's message is left out, because it can quote a token.
            Err(_) => {
                let problem = format!("{server} didn't answer as a token server does; check {prefix}_TOKEN_URL");
                return Err(TokenError::Other(Failure::failed(problem)));
            }
        };
        let code: &str = refusal.error().as_ref();
        let mut reason = refusal.error_description().map_or(code, String::as_str).to_owned();
        base::secrets::redact_held(&mut reason);
        // Microsoft adds ids and a time, which would make each refusal look like a new problem.
        let reason = format!("{:.400}", reason.split("Trace ID").next().unwrap_or_default().trim())
            .replace(char::is_control, " ");
        Err(match code {
            "invalid_grant" | "interaction_required" | "consent_required" => TokenError::GrantRefused(reason),
            _ => TokenError::Other(Failure::unauthorized(format!(
                "{server} refused the app ({reason}); check {prefix}_CLIENT_ID and {prefix}_CLIENT_SECRET"
            ))),
        })
    }
}

async fn send(client: reqwest::Client, request: HttpRequest) -> anyhow::Result<HttpResponse> {
    let mut request = reqwest::Request::try_from(request)?;
    *request.timeout_mut() = Some(REQUEST_TIME);
    let mut response = client.execute(request).await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    anyhow::ensure!(!status.is_server_error() && status != 429, "it answered {status}");
    let mut answer = HttpResponse::default();
    (*answer.status_mut(), *answer.headers_mut()) = (status, response.headers().clone());
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        answer.body_mut().extend(chunk);
        anyhow::ensure!(answer.body().len() <= MAX_RESPONSE_BYTES, "its answer is too long");
    }
    Ok(answer)
}
