//! The tool loop, on Anthropic's Messages API. The host adds the key to each request.

mod api;
mod stream;
mod transcript;

use openstation_sdk::executor::{self, Request};
use openstation_sdk::{Error, Result, export_executor};

use api::Client;
use transcript::{Transcript, tool_calls, tool_result};

fn run(request: Request) -> Result<()> {
    let client = Client::new(&request)?;
    let mut transcript = Transcript::resume(client.preamble(), &request);
    transcript.save()?;

    for _ in 0..request.max_steps {
        let reply = client.complete(&mut transcript)?;
        if reply.stop_reason == "refusal" {
            transcript.withdraw();
            transcript.save()?;
        }
        if let Some(reason) = unusable(&reply.stop_reason) {
            return Err(Error::failed(reason));
        }
        let calls: Vec<_> = tool_calls(&reply.content).cloned().collect();
        transcript.push_reply(reply.content);
        transcript.save()?;

        match reply.stop_reason.as_str() {
            "pause_turn" => continue,
            // A call in this reply may be cut off, so none is run.
            "max_tokens" => {
                executor::say("\n\n(The reply reached the model's output limit and stops here.)");
                return Ok(());
            }
            _ if calls.is_empty() => return Ok(()),
            _ => {}
        }
        for call in calls {
            let outcome = match call["input"].is_object() && !reply.malformed.contains(&call["id"]) {
                true => executor::call_tool(call["name"].as_str().unwrap_or_default(), &call["input"]),
                false => Err(Error::invalid("the arguments were not a JSON object; make the call again")),
            };
            transcript.push_result(match outcome {
                Ok(output) => tool_result(&call, &output.text, false),
                Err(error) => tool_result(&call, &error.message, true),
            });
            transcript.save()?;
        }
    }
    executor::say(&format!(
        "I stopped at this turn's step limit ({}). Say \"continue\" and I'll go on.",
        request.max_steps
    ));
    Ok(())
}

/// Why a reply must be thrown away, if it must.
fn unusable(stop_reason: &str) -> Option<&'static str> {
    match stop_reason {
        "refusal" => Some("the model declined to answer; reword the message"),
        "schema_enforcement_failed" => Some("the model's tool call was unusable, so nothing was run; try again"),
        "model_context_window_exceeded" => Some("the conversation no longer fits the model; start a new one"),
        _ => None,
    }
}

export_executor!(run);
