//! The components embedded in the binary. `cargo xtask` builds them into `host/builtin/`.

pub struct Builtin {
    pub name: &'static str,
    pub manifest: &'static str,
    pub compressed: &'static [u8],
}

macro_rules! plugins {
    ($($name:literal),*) => {
        &[$(Builtin {
            name: $name,
            manifest: include_str!(concat!("../../builtin/", $name, ".yaml")),
            compressed: include_bytes!(concat!("../../builtin/", $name, ".wasm.zst")),
        }),*]
    };
}

pub static PLUGINS: &[Builtin] = plugins![
    "files",
    "search",
    "skill",
    "bash",
    "notebooks",
    "anthropic",
    "claude-cli",
    "openai",
    "offline",
    "slack",
    "telegram",
    "email"
];

pub static PYTHON: &[u8] = include_bytes!("../../builtin/python.wasm.zst");
