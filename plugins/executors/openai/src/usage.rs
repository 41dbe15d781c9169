//! A reply's `usage`, which the two APIs give under different names.

use openstation_sdk::executor::Usage;
use serde_json::Value;
use tool_loop::Incoming;

/// `input` and `output` are the keys of the two counts.
pub fn read(usage: &Value, [input, output]: [&str; 2], incoming: &mut Incoming) {
    let Some(total_input) = usage[input].as_u64() else { return };
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let details = &usage[format!("{input}_details")];
    let (cache_read, cache_write) = (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    incoming.usage = Some(Usage {
        input: total_input.saturating_sub(cache_read).saturating_sub(cache_write),
        // Gemini charges for reasoning, and counts it only in the total.
        output: count(&usage[output]).max(count(&usage["total_tokens"]).saturating_sub(total_input)),
        cache_read,
        cache_write,
    });
    // With the operator's own key for the provider, OpenRouter's `cost` is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    incoming.cost = usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or(0.0));
}
