//! An HTTP server on loopback that answers as a test tells it to, and keeps what it was sent.

use std::sync::{Arc, Mutex};

use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

#[derive(Clone, Debug)]
pub struct Request {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// From JSON or from a form.
    pub body: Value,
    pub bytes: bytes::Bytes,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    fn new(head: http::request::Parts, bytes: bytes::Bytes) -> Self {
        let header = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
        };
        let mut request = Self {
            url: head.uri.to_string(),
            headers: head.headers.iter().map(header).collect(),
            body: Value::Null,
            bytes,
        };
        request.body = match request.header("content-type").is_some_and(|kind| kind.contains("form-urlencoded")) {
            true => url::form_urlencoded::parse(&request.bytes).into_owned().collect(),
            false => serde_json::from_slice(&request.bytes).unwrap_or_default(),
        };
        request
    }
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// Sent after `body`.
    pub bytes: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string(), bytes: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

pub struct Server {
    runtime: Option<Runtime>,
    requests: Arc<Mutex<Vec<Request>>>,
    pub port: u16,
    pub url: String,
}

impl Server {
    /// Answers one request at a time.
    pub fn start(answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let (answer, requests) = (Mutex::new(answer), Arc::<Mutex<Vec<Request>>>::default());
        let kept = requests.clone();
        let mut server = Self::parallel(move |request| {
            kept.lock().unwrap().push(request.clone());
            answer.lock().unwrap()(request)
        });
        server.requests = requests;
        server
    }

    /// Answers each request on a thread of its own, and keeps none.
    pub fn parallel(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, answer) = (listener.local_addr().unwrap().port(), Arc::new(answer));
        let handle = async move |head, bytes: bytes::Bytes| {
            let answered = tokio::task::spawn_blocking(move || answer(&Request::new(head, bytes))).await;
            let Response { status, headers, body, bytes } = answered.unwrap_or(Response::new(500, ""));
            let response = http::Response::builder().status(status);
            let response = headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
            response.body(axum::body::Body::from([body.into_bytes(), bytes].concat())).unwrap()
        };
        let routes = axum::Router::new().fallback(handle).layer(axum::extract::DefaultBodyLimit::disable());
        runtime.spawn(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).into_future());
        Self { runtime: Some(runtime), requests: Arc::default(), port, url: format!("http://127.0.0.1:{port}") }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
