//! The route at which services call connectors. A request is checked, and its messages stored, before it is answered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agent::{LiveConfig, RateLimiter};
use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use config::Rate;
use errors::with_fix;
use futures_util::StreamExt;
use http::StatusCode;
use http::header::{CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use parking_lot::Mutex;
use sandbox::{Connector, Proof, Signed, WebhookRefusal, WebhookResponse};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::chat::ChatService;

pub const ROUTE: &str = "/webhooks";
const MAX_BODY_BYTES: usize = 4 << 20;
/// A signature can be checked only once the body is in memory, so anyone can make the host hold this much.
const MAX_HELD_BYTES: usize = 64 << 20;
/// This much of each body isn't counted, so that strangers' large bodies can't keep out ordinary ones. A connection's own
/// buffer can be larger.
const UNCOUNTED_BYTES: usize = 256 << 10;
const BUSY_WAIT: Duration = Duration::from_secs(60);
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const LOGGED_REFUSALS: Rate = Rate { count: 10, period: Duration::from_secs(60) };

struct Webhooks {
    live_config: Arc<LiveConfig>,
    chat: Arc<ChatService>,
    held_bytes: Semaphore,
    /// Each connector takes one request at a time. That keeps messages in order, and stops a replay from racing its
    /// original.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    rates: RateLimiter,
    log_rates: RateLimiter,
}

/// Why a request had no effect. `reason` is for the operator, and the sender learns only the status.
struct Refusal {
    status: StatusCode,
    reason: String,
    retry_after: Option<Duration>,
}

fn refuse(status: StatusCode, reason: impl Into<String>) -> Refusal {
    Refusal { status, reason: reason.into(), retry_after: None }
}

impl From<WebhookRefusal> for Refusal {
    fn from(refusal: WebhookRefusal) -> Self {
        match refusal {
            WebhookRefusal::Method => refuse(StatusCode::METHOD_NOT_ALLOWED, "it has no secret for that method"),
            WebhookRefusal::Unproven(reason) => refuse(StatusCode::UNAUTHORIZED, reason),
        }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        refuse(StatusCode::SERVICE_UNAVAILABLE, with_fix(&error))
    }
}

pub fn routes(live_config: Arc<LiveConfig>, chat: Arc<ChatService>) -> Router {
    let webhooks = Webhooks {
        live_config,
        chat,
        held_bytes: Semaphore::new(MAX_HELD_BYTES),
        turns: Mutex::default(),
        rates: RateLimiter::default(),
        log_rates: RateLimiter::default(),
    };
    let paths = ["", "/"].map(|end| format!("{ROUTE}/{{name}}{end}"));
    paths.iter().fold(Router::new(), |routes, path| routes.route(path, any(answer))).with_state(Arc::new(webhooks))
}

async fn answer(State(webhooks): State<Arc<Webhooks>>, Path(name): Path<String>, request: Request) -> Response {
    let Some(connector) = webhooks.chat.connector(&name).ok().filter(|connector| connector.has_webhook()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (content_type, body) = match webhooks.take(&name, &connector, request).await {
        Ok(WebhookResponse::Empty) => return StatusCode::OK.into_response(),
        Ok(WebhookResponse::Text(text)) => ("text/plain; charset=utf-8", text),
        Ok(WebhookResponse::Json(json)) => ("application/json", json),
        Err(Refusal { status, reason, retry_after }) => {
            // Counting each status apart keeps strangers from drowning out a real failure.
            if webhooks.log_rates.take(&format!("{name} {status}"), LOGGED_REFUSALS).is_ok() {
                tracing::warn!(connector = name, status = status.as_u16(), reason, "a webhook request wasn't taken");
            }
            let body =
                if status.is_success() { "already received" } else { status.canonical_reason().unwrap_or_default() };
            return (status, retry_after.map(|wait| [(RETRY_AFTER, wait.as_secs() + 1)]), body).into_response();
        }
    };
    ([(CONTENT_TYPE, content_type), (X_CONTENT_TYPE_OPTIONS, "nosniff")], body).into_response()
}

impl Webhooks {
    async fn take(&self, name: &str, connector: &Connector, request: Request) -> Result<WebhookResponse, Refusal> {
        let (head, body) = request.into_parts();
        let proof = Proof::begin(connector.plugin.authority.webhook_secrets(), &head)?;
        let read = timeout(BODY_TIMEOUT, self.read(body)).await;
        let (body, _held) = read.map_err(|_| refuse(StatusCode::REQUEST_TIMEOUT, "its body came too slowly"))??;
        let signed = proof.finish(&body)?;

        self.check_new(name, signed.as_ref())?;
        // Only authentic, new requests are counted, so that a stranger can't use up the service's share.
        if let Err(wait) = self.rates.take(name, self.live_config.setup().config.manifest.serve.rate_per_webhook) {
            let refusal = refuse(StatusCode::TOO_MANY_REQUESTS, "it is over serve.ratePerWebhook");
            return Err(Refusal { retry_after: Some(wait), ..refusal });
        }
        let turn = self.turns.lock().entry(name.into()).or_default().clone();
        let _turn = turn.lock().await;
        self.check_new(name, signed.as_ref())?;
        let response = self.receive(name, connector, &head, &body).await?;
        // A crash just before this lets the service's retry through, and its messages are then known by their ids.
        if let Some(Signed { digest, expires }) = &signed {
            self.live_config.backend.state.webhook_requests().add(name, digest, *expires)?;
        }
        Ok(response)
    }

    /// A replay looks just like a retry after a lost answer. Any status but 200 would have the service keep retrying.
    fn check_new(&self, name: &str, signed: Option<&Signed>) -> Result<(), Refusal> {
        match signed {
            Some(signed) if self.live_config.backend.state.webhook_requests().contains(name, &signed.digest)? => {
                Err(refuse(StatusCode::OK, "it repeats one that was already taken"))
            }
            _ => Ok(()),
        }
    }

    async fn receive(
        &self,
        name: &str,
        connector: &Connector,
        head: &Parts,
        body: &[u8],
    ) -> Result<WebhookResponse, Refusal> {
        connector.receive(head, body, self.chat.webhook_inbox(name)).await.map_err(|failure| match &*failure.code {
            "invalid" | "rejected" => refuse(StatusCode::BAD_REQUEST, failure.message),
            "busy" => {
                Refusal { retry_after: Some(BUSY_WAIT), ..refuse(StatusCode::TOO_MANY_REQUESTS, failure.message) }
            }
            _ => refuse(StatusCode::SERVICE_UNAVAILABLE, failure.message),
        })
    }

    /// Bytes count against `held_bytes` only as they arrive, so a request that merely promises many takes no room.
    async fn read(&self, body: Body) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), Refusal> {
        let too_large = || refuse(StatusCode::PAYLOAD_TOO_LARGE, format!("it is over {} MiB", MAX_BODY_BYTES >> 20));
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), None::<SemaphorePermit<'_>>);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| refuse(StatusCode::BAD_REQUEST, "its body broke off"))?;
            if bytes.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            let counted = (bytes.len() + chunk.len()).saturating_sub(UNCOUNTED_BYTES.max(bytes.len()));
            let room = self.held_bytes.try_acquire_many(counted as u32);
            let room = room.map_err(|_| refuse(StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting"))?;
            match &mut held {
                Some(held) => held.merge(room),
                None => held = Some(room),
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, held))
    }
}
