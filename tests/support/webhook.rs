//! Sends requests to a webhook, as a service would.

use std::io::{Read, Write};
use std::net::TcpStream;

use aws_lc_rs::hmac;

use super::{Chat, Workspace};

pub const SECRET: &str = "dummy-webhook-secret-1";

/// The header with which GitHub and WhatsApp sign a body.
pub fn signed(secret: &str, body: &str) -> String {
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
    format!("X-Hub-Signature-256: sha256={}\r\n", hex::encode(signature))
}

pub struct Receiver {
    pub serve: Chat,
    pub address: String,
}

impl Receiver {
    pub fn start(workspace: &Workspace) -> Self {
        let mut serve = workspace.start_serving();
        let address = serve.until("listening on http://").rsplit("http://").next().unwrap().trim().into();
        Self { serve, address }
    }

    /// Returns the status and the whole response. `headers` are whole lines.
    pub fn request(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        response(self.begin(line, &format!("{headers}content-length: {}\r\n", body.len()), body))
    }

    /// Sends a request whose headers say how long its body is, and doesn't wait for the answer.
    pub fn begin(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        // A refusal may close the connection before the body is sent.
        let _ =
            write!(stream, "{line} HTTP/1.1\r\nhost: hooks.example.com\r\nconnection: close\r\n{headers}\r\n{body}");
        stream
    }
}

/// The status is 0 if the connection was cut.
pub fn response(mut stream: TcpStream) -> (u16, String) {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    let text = String::from_utf8(bytes).unwrap();
    (text.split(' ').nth(1).map_or(0, |status| status.parse().unwrap()), text)
}

impl Workspace {
    /// How many messages have been stored, whether or not they have been answered.
    pub fn stored_messages(&self) -> u32 {
        self.count_messages("*")
    }

    pub fn unanswered_messages(&self) -> u32 {
        self.count_messages("letter")
    }

    fn count_messages(&self, column: &str) -> u32 {
        let state = rusqlite::Connection::open(self.path("var/state.db")).unwrap();
        state.query_row(&format!("SELECT count({column}) FROM messages"), [], |row| row.get(0)).unwrap()
    }
}
