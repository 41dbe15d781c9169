//! WebSocket clients, for connectors whose grant lists `websocket` under `uses`.

use crate::bindings::connector::openstation::plugin::websocket as host;
use crate::{Error, Result};

/// One WebSocket message.
pub enum Frame {
    /// UTF-8 text.
    Text(String),
    /// Bytes.
    Binary(Vec<u8>),
}

/// An open connection, which the host keeps alive. Dropping it closes it.
pub struct Socket(host::Socket);

impl Socket {
    /// Connects to a `wss://` or `ws://` URL at a granted host.
    pub fn connect(url: &str) -> Result<Self> {
        host::Socket::connect(url).map(Self).map_err(Error::from_failure)
    }

    /// Sends one message.
    pub fn send(&self, frame: Frame) -> Result<()> {
        let frame = match frame {
            Frame::Text(text) => host::Frame::Text(text),
            Frame::Binary(bytes) => host::Frame::Binary(bytes),
        };
        self.0.send(&frame).map_err(Error::from_failure)
    }

    /// Waits for the next message. `None` means that the server has closed.
    pub fn receive(&self) -> Result<Option<Frame>> {
        let received = self.0.receive().map_err(Error::from_failure)?;
        Ok(received.map(|frame| match frame {
            host::Frame::Text(text) => Frame::Text(text),
            host::Frame::Binary(bytes) => Frame::Binary(bytes),
        }))
    }
}
