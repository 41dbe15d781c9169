//! A client of outside MCP servers, over streamable HTTP.
//!
//! It offers a server nothing: no sampling, no roots and no questions to a person. Nothing here times out, so the
//! caller must limit each wait.

mod error;
mod result;
mod sign_in;

use std::sync::Arc;

pub use error::ClientError;
use errors::Failure;
use http::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpClientTransportConfig};
use serde_json::Value;
pub use sign_in::{OAuthClient, PendingSignIn, SignInStore};
use url::Url;

use crate::{Annotations, ToolInfo, ToolOutput};

/// The limit for one message from a server. It leaves room for the largest result, as text and as structure.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_PAGES_OF_TOOLS: usize = 20;
const OLDER_VERSION: ProtocolVersion = ProtocolVersion::LATEST_WITH_INITIALIZE;

pub struct Endpoint {
    pub url: Url,
    pub credential: Credential,
}

pub enum Credential {
    Bearer(String),
    Header(HeaderName, HeaderValue),
    /// A query parameter's name and value.
    Query(String, String),
    /// The tokens from a sign-in, if there has been one.
    OAuth(OAuthClient),
}

pub struct Session {
    service: RunningService<RoleClient, ClientConfig>,
    endpoint: Arc<Endpoint>,
}

impl Session {
    pub async fn open(endpoint: &Arc<Endpoint>) -> Result<Self, ClientError> {
        let http = http_client(&endpoint.url).map_err(|error| endpoint.explain(&error))?;
        // A request that met an expired session might still have been carried out, so it is never sent again.
        let mut config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
            .reinit_on_expired_session(false)
            .max_json_response_size(MAX_MESSAGE_BYTES)
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_error_response_size(300);
        match &endpoint.credential {
            Credential::Bearer(token) => Self::start(endpoint, http, config.auth_header(token)).await,
            Credential::Header(name, value) => {
                Self::start(endpoint, http, config.custom_headers([(name.clone(), value.clone())].into())).await
            }
            Credential::Query(key, token) => {
                config.uri = endpoint.url.clone().query_pairs_mut().append_pair(key, token).finish().as_str().into();
                Self::start(endpoint, http, config).await
            }
            Credential::OAuth(client) => {
                match client.resume(&endpoint.url).await.map_err(|it| endpoint.explain(&it))? {
                    Some(manager) => Self::start(endpoint, AuthClient::new(http, manager), config).await,
                    None => Self::start(endpoint, http, config).await,
                }
            }
        }
    }

    async fn start(
        endpoint: &Arc<Endpoint>,
        http: impl StreamableHttpClient + Sync,
        config: StreamableHttpClientTransportConfig,
    ) -> Result<Self, ClientError> {
        let start = async |lifecycle| {
            let identity = Implementation::new("openstation", env!("CARGO_PKG_VERSION"));
            let client = ClientConfig::new(ClientCapabilities::default(), identity);
            let transport = StreamableHttpClientTransport::with_client(http.clone(), config.clone());
            let started = client.with_protocol_version(OLDER_VERSION).serve_with_lifecycle(transport, lifecycle).await;
            started.map_err(|error| endpoint.explain_start(&error))
        };
        let (preferred_versions, legacy_version) = (vec![ProtocolVersion::LATEST], Some(OLDER_VERSION));
        let service = match start(ClientLifecycleMode::Auto { preferred_versions, legacy_version }).await {
            // An older server may answer the newer greeting with anything at all.
            Err(ClientError::Other(_)) => start(ClientLifecycleMode::Initialize).await?,
            started => started?,
        };
        Ok(Self { service, endpoint: endpoint.clone() })
    }

    pub async fn list_tools(&self) -> Result<Vec<ToolInfo>, ClientError> {
        let listed = self.service.list_all_tools_with_max_pages(MAX_PAGES_OF_TOOLS).await;
        Ok(listed.map_err(|error| self.endpoint.explain(&error))?.items.into_iter().map(describe).collect())
    }

    /// The inner error is the tool's own.
    pub async fn call(&self, tool: &str, arguments: &Value) -> Result<Result<ToolOutput, Failure>, ClientError> {
        let request = CallToolRequestParams::new(tool.to_owned());
        let request = request.with_arguments(arguments.as_object().cloned().unwrap_or_default());
        match self.service.call_tool_once(request).await {
            Ok(CallToolResponse::Complete(result)) => Ok(result::convert(result)),
            Ok(_) => {
                Ok(Err(Failure::failed("the server wants more input or time for this call, which isn't supported")))
            }
            Err(rmcp::ServiceError::McpError(error)) => Ok(Err(Failure::failed(error.message))),
            Err(error) => Err(self.endpoint.explain(&error)),
        }
    }

    /// Tells the server that the session is over. Dropping a session does so too, if the process lives long enough.
    pub async fn close(self) {
        let _ = self.service.cancel().await;
    }
}

fn http_client(url: &Url) -> reqwest::Result<reqwest::Client> {
    // Servers often redirect to add or drop a final slash. Any other origin must get neither the token nor the call.
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() == 1 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let builder = reqwest::Client::builder().redirect(redirects);
    // Plain HTTP needs no root certificates, which are slow to load. It avoids proxies, which would see the token.
    if url.scheme() == "http" { builder.tls_certs_only([]).no_proxy().build() } else { builder.build() }
}

/// Keeps only what a model or the host uses. A hint that is left out has the cautious value that MCP gives it.
fn describe(tool: Tool) -> ToolInfo {
    let hints = tool.annotations.unwrap_or_default();
    let read_only_hint = hints.read_only_hint.unwrap_or(false);
    ToolInfo {
        name: tool.name.into(),
        description: tool.description.unwrap_or_default().into(),
        input_schema: Value::Object(Arc::unwrap_or_clone(tool.input_schema)),
        output_schema: None,
        annotations: Annotations {
            read_only_hint,
            destructive_hint: hints.destructive_hint.unwrap_or(!read_only_hint),
            idempotent_hint: hints.idempotent_hint.unwrap_or(false),
            open_world_hint: hints.open_world_hint.unwrap_or(true),
        },
    }
}
