//! Adapts a `Connector` to the generated exports.

use std::marker::PhantomData;

use serde_json::Value;

use super::{Connector, Place, Post, Purpose, SpaceKind};
use crate::Error;
use crate::bindings::connector::exports::openstation::plugin::service;
use crate::bindings::connector::openstation::plugin::chat;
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

    fn send(chat::Post { key, space, address, part, purpose }: chat::Post) -> Result<(), Failure> {
        let purpose = match purpose {
            chat::Purpose::Reply => Purpose::Reply,
            chat::Purpose::TurnedAway => Purpose::TurnedAway,
            chat::Purpose::Question(id) => Purpose::Question(id),
        };
        let address = address.as_deref().map(parse).unwrap_or_default();
        C::send(Post { key, space, address, part, purpose }).map_err(Error::into_failure)
    }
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
