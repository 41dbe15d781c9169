//! An MCP endpoint on loopback for one client. It has its own bearer token, and stops when it is dropped.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::AUTHORIZATION;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Handler, Tools};

/// The limit leaves room for the largest file that a tool can write, after JSON escaping.
const MAX_REQUEST_BYTES: usize = 16 << 20;

pub struct Loopback {
    pub url: String,
    pub token: String,
    _stop: DropGuard,
}

impl Loopback {
    pub async fn serve(tools: Arc<dyn Tools>) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/mcp", listener.local_addr()?);
        let (token, stop) = (base::random::hex(32), CancellationToken::new());

        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .with_cancellation_token(stop.clone())
            .enforce_origin_validation();
        let handler = Handler { tools, calls: Arc::default() };
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);

        // Digests are compared, so that timing tells nothing about the token.
        let expected = Sha256::digest(format!("Bearer {token}"));
        let check_token = move |request: Request, next: Next| async move {
            match request.headers().get(AUTHORIZATION).is_some_and(|given| Sha256::digest(given) == expected) {
                true => next.run(request).await,
                false => StatusCode::UNAUTHORIZED.into_response(),
            }
        };
        let routes = Router::new().route_service("/mcp", service).layer(from_fn(check_token));
        tokio::spawn(
            axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { url, token, _stop: stop.drop_guard() })
    }
}
