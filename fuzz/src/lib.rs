//! The host has no library, so its parsers are compiled here, under the names that they have there.

pub use notebook_api;

#[path = "../../host/src/gate/mod.rs"]
pub mod gate;
#[path = "../../host/src/suggest.rs"]
mod suggest;

#[path = "../../host/src/record"]
pub mod record {
    pub mod frontmatter;
}

#[path = "../../host/src/workspace"]
pub mod workspace {
    mod document;
    pub mod yaml;

    pub use document::{Document, Fields, Frontmatter};
}

use gate::{Anchors, Effect, Gate, Rules, Written};

/// It has capitals, as on macOS, since restrictions fold them.
pub const ROOT: &str = "/Users/Sam/ws";

pub fn anchors() -> Anchors {
    Anchors { roots: vec![ROOT.into()], home: Some("/Users/Sam".into()) }
}

/// `None` if these rules would stop the load.
pub fn gate_of(rules: &[(Effect, &str)]) -> Option<Gate> {
    let written =
        rules.iter().map(|&(effect, text)| Written { effect, text: text.into(), file: "gate".into(), origin: None });
    Gate::new("gate", &Rules::parse(written.collect(), &anchors()).ok()?, &anchors()).ok()
}
