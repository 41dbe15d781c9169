//! The `websocket` interface. The handshake is an HTTP request, and is checked like any other.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use config::Interface;
use errors::Failure;
use futures_util::{SinkExt, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use http::{HeaderValue, Method};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role, WebSocketConfig};
use url::Url;
use wasmtime::component::Resource;
use wasmtime_wasi_http::Error as HttpError;

use crate::bindings::websocket;
use crate::bindings::websocket::Frame;
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};
use crate::http::{Network, Scrubber};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Socket {
    stream: WebSocketStream<reqwest::Upgraded>,
    scrubber: Scrubber,
}

impl Socket {
    /// Opens a WebSocket. Errors name only the URL's origin, because the rest often contains a credential.
    async fn connect(network: Network, url: &str, scrubber: Scrubber) -> Result<Self> {
        let http_url = url.strip_prefix("ws").and_then(|rest| Url::parse(&format!("http{rest}")).ok());
        let url = http_url.ok_or(Failure::invalid("a WebSocket's URL starts with wss:// or ws://"))?;
        let origin = url.origin().ascii_serialization();
        let advice = network.proxy_advice(&url);
        let explain = |error| match error {
            HttpError::HttpRequestDenied => Failure::forbidden(format!("the host refused a WebSocket to {origin}")),
            HttpError::InternalError(Some(cause)) => Failure::failed(format!("{origin}: {cause}{advice}")),
            _ => Failure::failed(format!("{origin} didn't answer{advice}")),
        };
        network.check_host(&url).map_err(explain)?;

        let (key, mut request) = (generate_key(), reqwest::Request::new(Method::GET, url));
        for (name, value) in
            [(CONNECTION, "Upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, "13"), (SEC_WEBSOCKET_KEY, &key)]
        {
            request.headers_mut().insert(name, HeaderValue::from_str(value)?);
        }
        let response = network.execute(request, IDLE_TIMEOUT).await.map_err(explain)?;
        let accepted = response.headers().get(SEC_WEBSOCKET_ACCEPT);
        let is_accepted = accepted.is_some_and(|accepted| *accepted == derive_accept_key(key.as_bytes()));
        ensure!(is_accepted, "{origin} answered {} instead of opening a WebSocket", response.status());
        let connection = response.upgrade().await.map_err(reqwest::Error::without_url)?;
        let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES));
        Ok(Self { stream: WebSocketStream::from_raw_socket(connection, Role::Client, Some(config)).await, scrubber })
    }

    async fn send(&mut self, message: Message) -> Result<()> {
        Ok(timeout(IDLE_TIMEOUT, self.stream.send(message)).await.context("the WebSocket takes nothing more")??)
    }

    async fn receive(&mut self) -> Result<Option<Frame>> {
        let mut has_pinged = false;
        loop {
            let Ok(next) = timeout(IDLE_TIMEOUT, self.stream.next()).await else {
                ensure!(!has_pinged, "the WebSocket has gone silent");
                has_pinged = true;
                self.send(Message::Ping(Default::default())).await?;
                continue;
            };
            match next {
                Some(Ok(Message::Text(text))) => return Ok(Some(Frame::Text(self.scrubber.scrub_text(&text)))),
                Some(Ok(Message::Binary(bytes))) => return Ok(Some(Frame::Binary(self.scrubber.scrub_bytes(bytes)))),
                Some(Ok(Message::Close(_))) | None => return Ok(None),
                Some(Ok(_)) => has_pinged = false,
                Some(Err(error)) => bail!("the WebSocket broke off: {error}"),
            }
        }
    }
}

impl websocket::Host for Guest {}

impl websocket::HostSocket for Guest {
    async fn connect(&mut self, url: String) -> HostResult<Resource<Socket>> {
        let authority = &self.plugin.authority;
        let is_granted = matches!(self.task, Task::Connector(_)) && authority.may_use(Interface::Websocket);
        let socket = if is_granted {
            Socket::connect(self.network.clone(), &url, Scrubber::new(&authority.secrets)).await
        } else {
            Err(anyhow!(Interface::Websocket.refusal()))
        };
        let handle = socket.and_then(|socket| Ok(self.table.push(socket)?));
        self.to_host_result(handle)
    }

    async fn send(&mut self, socket: Resource<Socket>, frame: Frame) -> HostResult<()> {
        let message = match frame {
            Frame::Text(text) => Message::text(text),
            Frame::Binary(bytes) => Message::binary(bytes),
        };
        let sent = self.table.get_mut(&socket)?.send(message).await;
        self.to_host_result(sent)
    }

    async fn receive(&mut self, socket: Resource<Socket>) -> HostResult<Option<Frame>> {
        let frame = self.table.get_mut(&socket)?.receive().await;
        self.to_host_result(frame)
    }

    async fn drop(&mut self, socket: Resource<Socket>) -> wasmtime::Result<()> {
        // A server that is told stops sending to this socket at once, rather than when it times out.
        let _ = timeout(CLOSE_TIMEOUT, self.table.delete(socket)?.stream.close(None)).await;
        Ok(())
    }
}
