//! Compares a test case's outcome with its `expect` section.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use errors::Failure;
use gate::WsPath;
use mcp::ToolOutput;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Scratch;

#[derive(Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, expecting = "keys such as `text`, `json`, `error`, `refused` and `files`")]
pub struct Expected {
    text: Option<String>,
    json: Option<Value>,
    error: Option<String>,
    refused: Option<String>,
    /// The text that each file must contain afterwards, or `null` for a file that must not exist.
    files: BTreeMap<String, Option<String>>,
}

impl Expected {
    /// Returns a description of each way in which the outcome differs from what is expected.
    pub fn compare(
        &self,
        outcome: &Result<ToolOutput, Failure>,
        remarks: &[String],
        scratch: &Scratch,
    ) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        let (said, structured) = match outcome {
            Ok(output) => (output.text(), &output.structured),
            Err(failure) => (failure.message.clone(), &failure.details),
        };
        match (&self.error, outcome) {
            (None, Err(failure)) => return Ok(vec![format!("it failed with {}: {failure}", failure.code)]),
            (Some(code), Err(failure)) if *code != failure.code => {
                problems.push(format!("expected the error {code}, and got {}: {failure}", failure.code))
            }
            (Some(code), Ok(_)) => problems.push(format!("expected the error {code}, and it succeeded: {said:.300}")),
            _ => {}
        }
        if let Some(wanted) = self.text.as_ref().filter(|wanted| !said.contains(*wanted)) {
            problems.push(format!("expected text with {wanted:?}, and got {said:?}"));
        }
        if let Some(wanted) =
            self.json.as_ref().filter(|wanted| !structured.as_ref().is_some_and(|got| includes(got, wanted)))
        {
            problems.push(format!("expected JSON with {wanted}, and got {}", json!(structured)));
        }
        let is_refused = |wanted: &String| {
            remarks.iter().any(|remark| remark.split_once("refused to ").is_some_and(|(_, it)| it.contains(wanted)))
        };
        if let Some(wanted) = self.refused.as_ref().filter(|wanted| !is_refused(wanted)) {
            problems.push(format!("expected a refusal to {wanted}, and there was none"));
        }
        for (path, wanted) in &self.files {
            let file =
                scratch.live_config.backend.workspace.root().join(WsPath::parse(path).context(path.clone())?.as_str());
            match (wanted, std::fs::read(file).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())) {
                (None, None) => {}
                (Some(wanted), Some(content)) if content.contains(wanted) => {}
                (None, Some(_)) => problems.push(format!("expected no {path}, and it is there")),
                (Some(wanted), content) => {
                    problems.push(format!("expected {path} with {wanted:?}, and got {}", json!(content)))
                }
            }
        }
        Ok(problems)
    }
}

/// Returns whether `got` matches `wanted`. An object in `got` may have extra keys.
fn includes(got: &Value, wanted: &Value) -> bool {
    match (got, wanted) {
        (Value::Object(got), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| got.get(key).is_some_and(|it| includes(it, value)))
        }
        (Value::Array(got), Value::Array(wanted)) => {
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(got, wanted)| includes(got, wanted))
        }
        _ => got == wanted,
    }
}
