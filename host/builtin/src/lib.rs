//! The components that the binary embeds. `cargo xtask` builds them from `plugins/` into this crate's folder.
//!
//! - [`PLUGINS`] are the built-in tools, executors and connectors, each with its `plugin.yaml`.
//! - [`PYTHON`] is the interpreter, and [`DECODER`] opens pictures and PDFs.

/// A compiled component.
pub struct Embedded {
    pub compressed: &'static [u8],
    pub digest: &'static str,
    /// The component's tools as JSON, for one so large that compiling it just to list them would delay every start.
    pub tools: Option<&'static str>,
}

pub struct Builtin {
    pub name: &'static str,
    pub manifest: &'static str,
    pub component: Embedded,
}

macro_rules! embedded {
    ($name:literal) => {
        Embedded {
            compressed: include_bytes!(concat!("../", $name, ".wasm.zst")),
            digest: env!(concat!("SHA256_OF_", $name)),
            tools: None,
        }
    };
    ($name:literal, $tools:literal) => {
        Embedded { tools: Some(include_str!(concat!("../", $tools))), ..embedded!($name) }
    };
}

macro_rules! plugins {
    ($($name:literal $(: $tools:literal)?),*) => {
        &[$(Builtin {
            name: $name,
            manifest: include_str!(concat!("../", $name, ".yaml")),
            component: embedded!($name $(, $tools)?),
        }),*]
    };
}

pub static PLUGINS: &[Builtin] = plugins![
    "files",
    "search",
    "skill",
    "bash": "bash.tools.json",
    "web": "web.tools.json",
    "anthropic",
    "claude-cli",
    "openai",
    "offline",
    "slack",
    "telegram",
    "email"
];

/// The interpreter that runs scripts and hooks.
pub static PYTHON: Embedded = embedded!("python");

/// The component that opens pictures and PDFs.
pub static DECODER: Embedded = embedded!("decoder");
