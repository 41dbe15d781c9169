//! An HTTP server on loopback that answers as a test tells it to, and keeps what it was sent.

use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string() }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

pub struct Server {
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
    pub port: u16,
    pub url: String,
}

impl Server {
    pub fn start(mut answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        rustix::net::sockopt::set_tcp_nodelay(&listener, true).unwrap();
        let server = Arc::new(tiny_http::Server::from_listener(listener, None).unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (incoming, kept) = (server.clone(), requests.clone());
        std::thread::spawn(move || {
            for mut raw in incoming.incoming_requests() {
                let headers =
                    raw.headers().iter().map(|header| (header.field.to_string(), header.value.to_string())).collect();
                let body = serde_json::from_str(&std::io::read_to_string(raw.as_reader()).unwrap_or_default())
                    .unwrap_or_default();
                let request = Request { url: raw.url().into(), headers, body };
                kept.lock().unwrap().push(request.clone());
                let Response { status, headers, body } = answer(&request);
                let mut response = tiny_http::Response::from_data(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                let _ = raw.respond(response);
            }
        });
        Self { server, requests, port, url: format!("http://127.0.0.1:{port}") }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
