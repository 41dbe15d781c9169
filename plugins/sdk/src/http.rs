//! A blocking HTTP client for the servers in the plugin's grant. The host adds secrets to requests, and doesn't follow
//! redirects.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, IncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use crate::{Error, Result};

/// A request being put together.
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
    timeout: Option<Duration>,
}

impl Request {
    /// Starts a request, as in `Request::new("GET", "https://example.com/")`.
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new(), timeout: None }
    }

    /// Starts a `GET` request.
    pub fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    /// Starts a `POST` request.
    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    /// Adds a query parameter, escaping its name and value.
    pub fn query(mut self, name: &str, value: impl Display) -> Self {
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        self.url += &format!("{}={}", escape(name), escape(&value.to_string()));
        self
    }

    /// Sets the body to `value` as JSON, and the content type to match.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(value)?))
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Makes the request fail if the server sends nothing for this long. The default is 300 seconds.
    pub fn timeout(mut self, silence: Duration) -> Self {
        self.timeout = Some(silence);
        self
    }

    /// Sends the request and waits for the response's headers. An HTTP error status is still `Ok`.
    ///
    /// The error's code is `forbidden` for a host that isn't granted, and `network` when the
    /// exchange itself failed.
    pub fn send(self) -> Result<Response> {
        let request = self.head().ok_or_else(|| {
            Error::invalid(format!("`{} {}` or one of its headers is not valid HTTP", self.method, self.url))
        })?;
        let body = request.body().expect("the body is taken once");
        let options = RequestOptions::new();
        let timeout = self.timeout.and_then(|time| time.as_nanos().try_into().ok());
        let _ = options.set_first_byte_timeout(timeout);
        let _ = options.set_between_bytes_timeout(timeout);
        let pending = outgoing_handler::handle(request, Some(options)).map_err(|code| self.failure(code))?;

        // A write fails only if the request has already failed, in which case the response reports the cause.
        let stream = body.write().expect("the stream is taken once");
        let written = write_all(&stream, &self.body);
        drop(stream);
        if written.is_ok() {
            let _ = OutgoingBody::finish(body, None);
        }

        pending.subscribe().block();
        let outcome = pending.get().and_then(|taken| taken.ok()).expect("the response is ready");
        Ok(Response::new(outcome.map_err(|code| self.failure(code))?))
    }

    fn head(&self) -> Option<OutgoingRequest> {
        let (scheme, rest) = match self.url.split_once("://")? {
            ("http", rest) => (Scheme::Http, rest),
            ("https", rest) => (Scheme::Https, rest),
            _ => return None,
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let request = OutgoingRequest::new(Fields::from_list(&self.headers).ok()?);
        request.set_method(&Method::Other(self.method.clone())).ok()?;
        request.set_scheme(Some(&scheme)).ok()?;
        request.set_authority(Some(authority)).ok()?;
        request.set_path_with_query(Some(&format!("/{}", path.strip_prefix('/').unwrap_or(path)))).ok()?;
        Some(request)
    }

    fn failure(&self, code: ErrorCode) -> Error {
        let url = &self.url;
        match code {
            ErrorCode::HttpRequestDenied => Error::new("forbidden", format!("the host refused a request to {url}")),
            other => Error::new("network", format!("{url}: {}", describe(other))),
        }
    }
}

/// Escapes text for use as one segment of a path, or as one name or value in a query.
pub fn escape(text: &str) -> String {
    // A `+` means a space only in a query. A real one has been escaped by now.
    String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())).replace('+', "%20")
}

/// Writes as much at a time as the host will take, since `blocking_write_and_flush` takes only 4,096 bytes.
fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    let ready = stream.subscribe();
    while !bytes.is_empty() {
        ready.block();
        let room = usize::try_from(stream.check_write()?).unwrap_or(usize::MAX);
        let (chunk, rest) = bytes.split_at(room.min(bytes.len()));
        stream.write(chunk)?;
        bytes = rest;
    }
    stream.blocking_flush()
}

fn describe(code: ErrorCode) -> String {
    match code {
        ErrorCode::InternalError(Some(cause)) => cause,
        ErrorCode::HttpResponseTimeout => "the server didn't answer in time".into(),
        ErrorCode::HttpRequestBodySize(_) => "the request is larger than the host allows".into(),
        ErrorCode::HttpRequestUriInvalid => "the address isn't valid".into(),
        _ => "the connection failed".into(),
    }
}

/// A response, whose body is read as it arrives.
pub struct Response {
    // The fields must be dropped in this order, because each is a child resource of the next.
    stream: InputStream,
    _body: IncomingBody,
    head: IncomingResponse,
}

impl Response {
    fn new(head: IncomingResponse) -> Self {
        let body = head.consume().expect("the body is taken once");
        Self { stream: body.stream().expect("the stream is taken once"), _body: body, head }
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.head.status()
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<String> {
        let value = self.head.headers().get(name).into_iter().next()?;
        String::from_utf8(value).ok()
    }

    /// The whole body.
    pub fn text(mut self) -> Result<String> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).map_err(body_read_error)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Deserializes the whole body, whatever the status.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let status = self.status();
        crate::parse_json(self.text()?.as_bytes()).map_err(|cause| {
            Error::failed(format!("the response, with the status {status}, isn't the JSON expected: {cause}"))
        })
    }

    /// The `data` of each server-sent event in the body.
    pub fn events(self) -> impl Iterator<Item = Result<String>> {
        let mut lines = BufReader::new(self).lines();
        std::iter::from_fn(move || {
            let mut data = Vec::new();
            loop {
                let line = match lines.next()? {
                    Ok(line) => line,
                    Err(error) => return Some(Err(body_read_error(error))),
                };
                if let Some(value) = line.strip_prefix("data:") {
                    data.push(value.strip_prefix(' ').unwrap_or(value).to_owned());
                } else if line.is_empty() && !data.is_empty() {
                    return Some(Ok(data.join("\n")));
                }
            }
        })
    }
}

fn body_read_error(error: io::Error) -> Error {
    Error::new("network", format!("the response broke off: {error}"))
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.blocking_read(buffer.len() as u64) {
            Ok(bytes) => bytes.as_slice().read(buffer),
            Err(StreamError::Closed) => Ok(0),
            // WASI describes this failure only in a form that is meant for debugging.
            Err(StreamError::LastOperationFailed(_)) => Err(io::Error::other("the server hung up or went silent")),
        }
    }
}
