//! Sorts the MCP library's errors by what a person can do about them.

use std::error::Error;

use rmcp::service::ClientInitializeError;
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::{Credential, Endpoint, MAX_MESSAGE_BYTES};

const WRONG_ADDRESS: &str =
    "check the address, which usually ends in /mcp. The older transport, at /sse, isn't supported";
const MAX_DETAIL_CHARS: usize = 400;

pub enum ClientError {
    /// The server wants a sign-in, or one with more rights than the last.
    NeedsSignIn,
    RefusedToken,
    /// No connection was made. The text is the system's.
    Unreachable(String),
    /// The text may quote the server.
    Other(String),
}

impl Endpoint {
    pub(super) fn explain_start(&self, error: &ClientInitializeError) -> ClientError {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => self.explain_start(fallback),
            ClientInitializeError::TransportError { error, .. } => self.explain(error),
            ClientInitializeError::ExpectedInitResponse(_) | ClientInitializeError::ExpectedInitResult(_) => {
                ClientError::Other(format!("its answer isn't MCP; {WRONG_ADDRESS}"))
            }
            other => self.explain(other),
        }
    }

    pub(super) fn explain(&self, error: &(dyn Error + 'static)) -> ClientError {
        let transport = causes(error).find_map(|cause| cause.downcast_ref::<StreamableHttpError<reqwest::Error>>());
        match transport {
            Some(error) if let Some(challenge) = error.auth_challenge() => self.refused(Some(challenge)),
            Some(StreamableHttpError::Auth(AuthError::AuthorizationRequired)) => self.refused(None),
            // The library has no variants for the next three.
            Some(StreamableHttpError::Auth(AuthError::TokenRefreshFailed(text))) if text.contains("invalid_client") => {
                self.refused(None)
            }
            Some(StreamableHttpError::UnexpectedServerResponse(text))
                if ["HTTP 404", "HTTP 405"].iter().any(|it| text.starts_with(it)) =>
            {
                ClientError::Other(format!("{text:.8} from {}; {WRONG_ADDRESS}", self.url.path()))
            }
            Some(StreamableHttpError::UnexpectedServerResponse(text)) if text.starts_with("HTTP 401") => {
                self.refused(None)
            }
            Some(StreamableHttpError::Client(error)) if error.is_connect() => {
                ClientError::Unreachable(root_cause(error))
            }
            Some(StreamableHttpError::Client(error)) => ClientError::Other(root_cause(error)),
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => {
                ClientError::Other(format!("its answer is over {} MiB", MAX_MESSAGE_BYTES >> 20))
            }
            Some(StreamableHttpError::UnexpectedContentType(_) | StreamableHttpError::Deserialize(_)) => {
                ClientError::Other(format!("its answer isn't MCP; {WRONG_ADDRESS}"))
            }
            _ if causes(error).filter_map(|it| it.downcast_ref()).any(reqwest::Error::is_connect) => {
                ClientError::Unreachable(root_cause(error))
            }
            _ => ClientError::Other(root_cause(error)),
        }
    }

    fn refused(&self, challenge: Option<&str>) -> ClientError {
        match &self.credential {
            Credential::OAuth(client) => {
                challenge.into_iter().for_each(|challenge| client.remember_challenge(challenge));
                ClientError::NeedsSignIn
            }
            _ => ClientError::RefusedToken,
        }
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The outer errors name the library's types, and the whole address, which may hold a key.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let cause = base::text::single_spaced(&causes(error).last().unwrap_or(error).to_string());
    format!("{cause:.MAX_DETAIL_CHARS$}")
}
