//! Sets a reminder, from "remind me WHEN to TEXT" or "remind me to TEXT WHEN".

use openstation_sdk::Result;
use openstation_sdk::executor::call_tool;
use serde_json::json;

const LEAD_INS: [&str; 3] = ["to", "that", "about"];
/// A time at the end of the message starts with one of these.
const TIME_WORDS: [&str; 8] = ["on", "at", "in", "every", "tomorrow", "today", "tonight", "next"];
/// Each reading of the message costs a call.
const MAX_READINGS: usize = 5;

/// Returns the words after "remind me", if the message starts with that and isn't a question about the notes.
pub fn after_request<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let start = words.iter().take(3).position(|word| word.eq_ignore_ascii_case("remind"))?;
    let is_polite = |word: &&str| ["please", "can", "could", "you"].contains(&&*word.to_lowercase());
    let [me, rest @ ..] = &words[start + 1..] else { return None };
    let is_question = rest.first().is_some_and(|word| crate::ASKING_WORDS.contains(&&*word.to_lowercase()));
    (words[..start].iter().all(is_polite) && me.eq_ignore_ascii_case("me") && !is_question).then_some(rest)
}

pub fn remind(words: &[&str]) -> Result<String> {
    let is_among = |list: &[&str], word: &str| list.iter().any(|it| it.eq_ignore_ascii_case(word));
    let readings: Vec<_> = match words.iter().position(|word| is_among(&LEAD_INS, word)) {
        Some(0) => {
            let starts = (2..words.len()).filter(|at| is_among(&TIME_WORDS, words[*at]));
            starts.map(|at| (&words[at..], &words[1..at])).take(MAX_READINGS).collect()
        }
        Some(at) => vec![(&words[..at], &words[at + 1..])],
        None => Vec::new(),
    };
    let mut problem = None;
    for (when, text) in readings {
        match create(when.join(" ").to_lowercase().trim_end_matches(['.', '!', ',', '?']), &text.join(" ")) {
            Err(error) if error.code == "invalid" => problem = problem.or(Some(error.message)),
            outcome => return outcome,
        }
    }
    let problem = problem.map(|problem| format!(" ({problem})")).unwrap_or_default();
    Ok(format!("No reminder is set{problem}. Write it like \"remind me on Friday at 9:00 to send the invoice\"."))
}

fn create(when: &str, text: &str) -> Result<String> {
    let (every, at) = match when.strip_prefix("every ") {
        Some(repeat) => repeat.split_once(" at ").map_or((Some(repeat), None), |(days, time)| (Some(days), Some(time))),
        None => (None, Some(when)),
    };
    let made = call_tool("schedule_create", &json!({"text": text, "at": at, "every": every}))?;
    let made = made.structured.unwrap_or_default();
    let [next, more] = ["next", "tell_them"].map(|key| made[key].as_str().unwrap_or_default());
    let repeats = every.and(made["repeats"].as_str()).map(|repeats| format!(", then {repeats}")).unwrap_or_default();
    Ok(format!("I'll remind you on {next}{repeats}. {more}"))
}
