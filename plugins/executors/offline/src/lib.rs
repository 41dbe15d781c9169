//! An executor with no model. `docs/reference/executors.md` states its rules.

mod answer;
mod file;
mod remind;
mod run;

use openstation_sdk::executor::{self, Request};
use openstation_sdk::{Result, export_executor};

/// A message that starts with one of these words is treated as a question, even without a question mark.
const ASKING_WORDS: &[&str] = &[
    "what", "who", "whom", "whose", "which", "when", "where", "why", "how", "is", "are", "was", "were", "did", "does",
    "find", "search", "show",
];

fn respond(request: Request) -> Result<()> {
    let prompt = request.prompt.rsplit_once("\n\n<attached-").map_or(&*request.prompt, |(prompt, _)| prompt);
    let (message, quoted) = split_off_quote(prompt);
    let (message, first_file) = (message.trim(), request.context["attachments"][0].as_str());
    let (first_word, rest) = message.split_once(char::is_whitespace).unwrap_or((message, ""));
    let first_word = first_word.to_lowercase();
    let stem = first_word.split(['\'', '’']).next().unwrap_or_default();

    let has_no_text = message.is_empty() || file::asks_to_file(message);

    // An explicit request to file wins, so that "when X fails, retry. Note that." is kept.
    let words = Vec::from_iter(message.split_whitespace());
    let reply = match file::without_instruction(message) {
        Some(text) => file::file(text, &request)?,
        None if has_no_text && let Some(quoted) = quoted => file::file(quoted, &request)?,
        None if has_no_text && let Some(path) = first_file => {
            file::file(path.rsplit('/').next().unwrap_or(path), &request)?
        }
        None if has_no_text => "Say what to file in the same message, as in \"note: …\".".into(),
        None if let Some(rest) = remind::after_request(&words) => remind::remind(rest)?,
        None if first_word == "run" => run::run(rest.trim(), &request)?,
        None if message.ends_with(['?', '？']) || ASKING_WORDS.contains(&stem) => answer::answer(message)?,
        None => file::file(message, &request)?,
    };
    executor::say(reply.trim_end());
    executor::say("\n\n(Offline: no model is in use.)");
    Ok(())
}

/// Splits a prompt into the person's own words and the quoted thread or mail that the host appended.
fn split_off_quote(prompt: &str) -> (&str, Option<&str>) {
    let Some((message, block)) = prompt.split_once("\n\n<quoted-") else { return (prompt, None) };
    let inside = block.split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n'));
    (message, inside.map(|(quoted, _)| quoted))
}

export_executor!(respond);
