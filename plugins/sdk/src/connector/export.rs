//! Adapts a `Connector` to the generated exports.

use std::marker::PhantomData;

use serde_json::Value;

use super::{Attachment, Attachments, Connector, Download, OutgoingFile, Place, Post, Purpose, SpaceKind};
use crate::Error;
use crate::bindings::connector::exports::openstation::plugin::service;
use crate::bindings::connector::openstation::plugin::chat;
use crate::bindings::file_carrier::exports::openstation::plugin::attachments;
use crate::bindings::imports::types::Failure;

#[doc(hidden)]
pub struct Exported<C>(PhantomData<C>);

impl<C: Connector> service::Guest for Exported<C> {
    fn check() -> Result<String, Failure> {
        C::check().map_err(Error::into_failure)
    }

    fn listen() -> Result<(), Failure> {
        C::listen().map_err(Error::into_failure)
    }

    fn look_up(space: String) -> Result<chat::Place, Failure> {
        C::look_up(&space).map(place).map_err(Error::into_failure)
    }

    fn read_thread(address: String) -> Result<Option<String>, Failure> {
        C::read_thread(parse(&address)).map_err(Error::into_failure)
    }

    fn show_typing(address: String) -> bool {
        C::show_typing(parse(&address))
    }

    fn split(markdown: String) -> Vec<String> {
        C::split(&markdown)
    }

    fn send(post: chat::Post) -> Result<(), Failure> {
        C::send(parse_post(post)).map_err(Error::into_failure)
    }
}

impl<C: Attachments> attachments::Guest for Exported<C> {
    fn list_attachments(address: String) -> Result<Vec<attachments::Attachment>, Failure> {
        let export = |Attachment { id, name, size, source }| attachments::Attachment {
            id,
            name,
            size,
            source: source.to_string(),
        };
        Ok(C::list_attachments(parse(&address)).map_err(Error::into_failure)?.into_iter().map(export).collect())
    }

    fn download(source: String) -> Result<(), Failure> {
        C::download(parse(&source), &mut Download(())).map_err(Error::into_failure)
    }

    fn send_with_files(post: chat::Post, files: Vec<OutgoingFile>) -> Result<(), Failure> {
        C::send_with_files(parse_post(post), files).map_err(Error::into_failure)
    }
}

fn parse_post(chat::Post { key, space, address, part, purpose }: chat::Post) -> Post {
    let purpose = match purpose {
        chat::Purpose::Reply => Purpose::Reply,
        chat::Purpose::TurnedAway => Purpose::TurnedAway,
        chat::Purpose::Question(id) => Purpose::Question(id),
    };
    Post { key, space, address: address.as_deref().map(parse).unwrap_or_default(), part, purpose }
}

fn parse(address: &str) -> Value {
    serde_json::from_str(address).unwrap_or_default()
}

pub fn place(Place { kind, name }: Place) -> chat::Place {
    let kind = match kind {
        SpaceKind::Dm => chat::SpaceKind::Dm,
        SpaceKind::Channel => chat::SpaceKind::Channel,
        SpaceKind::Group => chat::SpaceKind::Group,
    };
    chat::Place { kind, name }
}

/// Exports a type that implements [`Connector`](crate::connector::Connector) as this plugin's connector.
#[macro_export]
macro_rules! export_connector {
    ($connector:ty) => {
        const _: () = {
            use $crate::__private as sdk;

            type Plugin = sdk::Exported<$connector>;

    sdk::connector::__export_connector_world!(Plugin with_types_in sdk::connector);
        };
    };
}

/// Exports a connector's [`Attachments`](crate::connector::Attachments), beside [`export_connector!`].
#[macro_export]
macro_rules! export_attachments {
    ($connector:ty) => {
        const _: () = {
            use $crate::__private as sdk;

            type Plugin = sdk::Exported<$connector>;

    sdk::file_carrier::__export_file_carrier_world!(Plugin with_types_in sdk::file_carrier);
        };
    };
}

/// Exports a `fn(handle: &str) -> Result<bool>` that says whether a sender is a full member of the organisation.
///
/// While there is no roster, the host admits the senders for whom the function returns `true`. The plugin's grant must
/// include `uses: [membership]`.
#[macro_export]
macro_rules! export_membership {
    ($is_member:path) => {
        const _: () = {
            use $crate::__private as sdk;

            struct Members;

            impl sdk::membership::exports::openstation::membership::members::Guest for Members {
                fn is_member(handle: String) -> ::core::result::Result<bool, String> {
                    $is_member(&handle).map_err(|error: $crate::Error| error.message)
                }
            }

    sdk::membership::__export_membership_world!(Members with_types_in sdk::membership);
        };
    };
}
