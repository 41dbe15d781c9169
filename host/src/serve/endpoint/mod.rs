//! The HTTP side of `serve`: the notebooks over MCP, for outside actors with tokens.

mod guard;
mod notebooks;
mod resources;

use std::sync::Arc;

use agent::{LiveConfig, Observer};
use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

pub const AGENT_GUIDE: &str = include_str!("agent-guide.md");

/// Serves until `stop` resolves. It then takes no more requests, and returns once those in progress are answered.
pub async fn serve(
    listener: TcpListener,
    live_config: Arc<LiveConfig>,
    observer: Arc<dyn Observer>,
    other_routes: Router,
    stop: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    // `RequestGuard` checks the host and the body's size instead, because its configuration can be reloaded.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX)
        .disable_allowed_hosts();
    let guard = Arc::new(guard::RequestGuard::new(live_config.clone(), listener.local_addr()?.ip().is_loopback()));
    let state = live_config.backend.state.clone();
    let health = async move || {
        state.ensure_in_place().map(|()| "ok\n").map_err(|it| (StatusCode::SERVICE_UNAVAILABLE, format!("{it}\n")))
    };
    let handler = notebooks::Handler::new(live_config, observer);
    let mcp = StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);
    let guarded = Router::new().route_service("/mcp", mcp).route_layer(from_fn_with_state(guard, guard::admit));
    let routes = guarded.route("/healthz", get(health)).merge(other_routes);
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).with_graceful_shutdown(stop).await
}
