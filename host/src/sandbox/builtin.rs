//! The components embedded in the binary. `cargo xtask` builds them into `host/builtin/`.

pub struct Embedded {
    pub compressed: &'static [u8],
    pub digest: &'static str,
}

pub struct Builtin {
    pub name: &'static str,
    pub manifest: &'static str,
    pub component: Embedded,
}

macro_rules! embedded {
    ($name:literal) => {
        Embedded {
            compressed: include_bytes!(concat!("../../builtin/", $name, ".wasm.zst")),
            digest: env!(concat!("SHA256_OF_", $name)),
        }
    };
}

macro_rules! plugins {
    ($($name:literal),*) => {
        &[$(Builtin {
            name: $name,
            manifest: include_str!(concat!("../../builtin/", $name, ".yaml")),
            component: embedded!($name),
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

pub static PYTHON: Embedded = embedded!("python");
