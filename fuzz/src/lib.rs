//! What the fuzzers of the gate share.

use gate::{Anchors, Effect, Gate, RuleContext, Rules, WrittenRule};

/// It has capitals, as on macOS, since restrictions fold them.
pub const ROOT: &str = "/Users/Sam/ws";

pub fn anchors() -> Anchors {
    Anchors { roots: vec![ROOT.into()], home: Some("/Users/Sam".into()) }
}

pub fn context() -> RuleContext {
    RuleContext { anchors: anchors(), note_tools: Vec::new() }
}

/// `None` if these rules would stop the load.
pub fn gate_of(rules: &[(Effect, &str)]) -> Option<Gate> {
    let written = rules.iter().map(|&(effect, text)| WrittenRule {
        effect,
        text: text.into(),
        file: "gate".into(),
        origin: None,
    });
    Gate::new("gate", &Rules::parse(written.collect(), &context()).ok()?, &anchors()).ok()
}
