//! The bindings that are generated from `wit/`, with conversions to and from the host's own types.

use errors::Failure;
use mcp::{Annotations, ToolInfo, ToolOutput};
use serde_json::Value;

pub mod tool {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "tool",
        imports: { "openstation:plugin/files": trappable, default: async | trappable },
        exports: { default: async },
    });
}

pub mod executor {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "executor",
        imports: { default: async | trappable },
        exports: { default: async },
        with: {
            "openstation:plugin/types": super::types,
            "openstation:plugin/settings": super::settings,
            "openstation:plugin/state": super::state,
            "openstation:plugin/progress": super::progress,
            "openstation:plugin/pictures": super::pictures,
        },
    });
}

pub mod connector {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "connector",
        imports: { default: async | trappable },
        exports: { default: async },
        with: {
            "openstation:plugin/types": super::types,
            "openstation:plugin/settings": super::settings,
            "openstation:plugin/state": super::state,
            "openstation:plugin/progress": super::progress,
            "openstation:plugin/websocket.socket": crate::websocket::Socket,
            "openstation:plugin/mail.mailbox": crate::mail::Mailbox,
        },
    });
}

pub mod file_carrier {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "file-carrier",
        imports: { default: trappable },
        exports: { default: async },
        with: {
            "openstation:plugin/types": super::types,
            "openstation:plugin/chat": super::chat,
        },
    });
}

pub mod decoder {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "decoder",
        exports: { default: async },
        with: { "openstation:plugin/types": super::types },
    });
}

pub mod shell {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "shell",
        exports: { default: async },
    });
}

pub mod membership {
    wasmtime::component::bindgen!({
        path: "wit/membership",
        world: "membership",
        exports: { default: async },
    });
}

pub mod webhook {
    wasmtime::component::bindgen!({
        path: "wit/webhook",
        world: "webhook",
        exports: { default: async },
    });
}

pub mod cost {
    wasmtime::component::bindgen!({
        path: "wit/cost",
        world: "cost",
        imports: { default: trappable },
    });
}

pub use connector::openstation::plugin::{chat, inbox, mail, websocket};
pub use cost::openstation::cost::billing;
pub use executor::exports::openstation::plugin::runner;
pub use executor::openstation::plugin::{claude_code, turn};
pub use file_carrier::exports::openstation::plugin::attachments;
pub use file_carrier::openstation::plugin::downloads;
pub use shell::exports::openstation::plugin::command_lines;
pub use tool::openstation::plugin::{
    commands, decoding, files, notebooks, pictures, progress, reply, settings, skills, state, types,
};

impl From<types::ToolInfo> for ToolInfo {
    fn from(info: types::ToolInfo) -> Self {
        let parse = |json: String| serde_json::from_str(&json).unwrap_or_default();
        let annotations = Annotations {
            read_only_hint: info.hints.contains(types::Hints::READ_ONLY),
            destructive_hint: info.hints.contains(types::Hints::DESTRUCTIVE),
            idempotent_hint: info.hints.contains(types::Hints::IDEMPOTENT),
            open_world_hint: info.hints.contains(types::Hints::OPEN_WORLD),
        };
        Self {
            name: info.name,
            description: info.description,
            input_schema: parse(info.input_schema),
            output_schema: info.output_schema.map(parse),
            annotations,
        }
    }
}

impl From<&ToolInfo> for types::ToolInfo {
    fn from(info: &ToolInfo) -> Self {
        let hints = [
            (info.annotations.read_only_hint, types::Hints::READ_ONLY),
            (info.annotations.destructive_hint, types::Hints::DESTRUCTIVE),
            (info.annotations.idempotent_hint, types::Hints::IDEMPOTENT),
            (info.annotations.open_world_hint, types::Hints::OPEN_WORLD),
        ];
        Self {
            name: info.name.clone(),
            description: info.description.clone(),
            input_schema: info.input_schema.to_string(),
            output_schema: info.output_schema.as_ref().map(Value::to_string),
            hints: hints
                .into_iter()
                .filter(|(is_set, _)| *is_set)
                .fold(types::Hints::empty(), |all, (_, hint)| all | hint),
        }
    }
}

impl From<ToolOutput> for types::ToolOutput {
    fn from(output: ToolOutput) -> Self {
        Self { text: output.text(), structured: output.structured.map(|value| value.to_string()) }
    }
}

impl From<types::Failure> for Failure {
    fn from(failure: types::Failure) -> Self {
        let details = failure
            .details
            .filter(|json| json.len() <= super::limits::MAX_OUTPUT_BYTES)
            .and_then(|json| serde_json::from_str(&json).ok());
        Self { code: failure.code, message: failure.message, details }.truncated()
    }
}

impl From<Failure> for types::Failure {
    fn from(failure: Failure) -> Self {
        Self { code: failure.code, message: failure.message, details: failure.details.map(|value| value.to_string()) }
    }
}
