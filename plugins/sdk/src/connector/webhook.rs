//! Requests that a service sends to a connector.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::bindings::webhook::exports::openstation::webhook::receiver;
use crate::{Error, Result};

/// What a connector adds if its service calls it. Name the type in [`export_webhook!`](crate::export_webhook), and
/// request a secret with `origin: webhook` in `plugin.yaml`.
pub trait Webhook {
    /// Calls [`deliver`](super::deliver) for each message in a request, which the host has found to be authentic and
    /// new. An `invalid` or `rejected` error gives the status 400, and any other 503.
    fn receive(request: WebhookRequest) -> Result<WebhookResponse>;
}

/// A request from the service.
#[non_exhaustive]
pub struct WebhookRequest {
    /// `POST` or `GET`.
    pub method: String,
    /// The decoded query parameters, in order.
    pub parameters: Vec<(String, String)>,
    /// The names are in lower case. A signature covers only the body, so take a message's id from there.
    pub headers: Vec<(String, String)>,
    /// The body, as it was sent.
    pub body: Vec<u8>,
}

impl WebhookRequest {
    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    /// The first query parameter of this name.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(own, _)| own == name).map(|(_, value)| &**value)
    }

    /// Deserializes the body.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        crate::parse_json(&self.body)
            .map_err(|cause| Error::invalid(format!("the body isn't the JSON expected: {cause}")))
    }
}

/// What the service is answered, with the status 200.
pub enum WebhookResponse {
    /// No body.
    Empty,
    /// Plain text, such as the answer to a challenge.
    Text(String),
    /// A JSON body.
    Json(Value),
}

impl<C: Webhook> receiver::Guest for super::export::Exported<C> {
    fn receive(request: receiver::Request) -> Result<receiver::Response, receiver::Failure> {
        let receiver::Request { method, query, headers, body } = request;
        match C::receive(WebhookRequest { method, parameters: query, headers, body }) {
            Ok(WebhookResponse::Empty) => Ok(receiver::Response::Empty),
            Ok(WebhookResponse::Text(text)) => Ok(receiver::Response::Text(text)),
            Ok(WebhookResponse::Json(value)) => Ok(receiver::Response::Json(value.to_string())),
            Err(Error { code, message, .. }) => Err(receiver::Failure { code, message }),
        }
    }
}

/// Exports a connector's [`Webhook`](crate::connector::Webhook), beside [`export_connector!`].
#[macro_export]
macro_rules! export_webhook {
    ($connector:ty) => {
        const _: () = {
            use $crate::__private as sdk;

            type Plugin = sdk::Exported<$connector>;

    sdk::webhook::__export_webhook_world!(Plugin with_types_in sdk::webhook);
        };
    };
}
