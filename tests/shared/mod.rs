//! The shared notebooks: outside actors over real HTTP, and the person's commands.

mod actors;
mod adopting;
mod comments;
mod editing;
mod finding;
mod proposals;
mod server;
mod sync;
mod verifying;

use serde_json::{Value, json};

/// The arguments that name a note in `issues`, and then these.
fn on(id: &str, mut more: Value) -> Value {
    (more["notebook"], more["id"]) = (json!("issues"), json!(id));
    more
}

/// One key of each item.
fn each(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
