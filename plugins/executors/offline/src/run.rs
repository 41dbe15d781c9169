//! Handles a message that starts with "run", by running the tool or script that it names.

use openstation_sdk::executor::{Request, call_tool};
use openstation_sdk::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

pub fn run(what: &str, request: &Request) -> Result<String> {
    let (name, arguments) = what.split_once(char::is_whitespace).unwrap_or((what, "{}"));
    if arguments.trim_start().starts_with('{') && request.tools.iter().any(|tool| tool.name == name) {
        let arguments: Value = serde_json::from_str(arguments)
            .map_err(|error| Error::invalid(format!("the arguments for {name} aren't JSON: {error}")))?;
        return Ok(call_tool(name, &arguments)?.text);
    }
    if name == "python3" {
        return bash(what);
    }

    let commands = commands(request)?;
    let allows_any = request.context["commands"].as_array().is_some_and(|rules| rules.contains(&json!("*")));
    let words = words(what);
    let mut named: Vec<_> = commands.iter().filter(|command| is_named(command, &words)).collect();
    // "run stats report" means stats_report.py, though it names stats.py too.
    let longest = named.iter().map(|command| name_of(command).len()).max();
    named.retain(|command| Some(name_of(command).len()) == longest);
    match named[..] {
        // A whole command line, such as `cat tools/stats.py`, may hold a script's name too.
        _ if allows_any && what.contains(['|', '/', '>', ';', '$']) => bash(what),
        [command] => bash(command),
        [] if allows_any => bash(what),
        [] if commands.is_empty() => Ok("The gate allows no script. To call a tool, say: run NAME {JSON}".into()),
        [] => Ok(choices("That names no script that I may run. These are allowed:", commands.iter())),
        _ => Ok(choices("That could be any of these:", named.into_iter())),
    }
}

fn bash(command: &str) -> Result<String> {
    Ok(call_tool("Bash", &json!({"command": command}))?.text)
}

/// Returns the commands that the gate allows by name, plus the scripts in `tools/` if a rule has a wildcard.
fn commands(request: &Request) -> Result<Vec<String>> {
    let allowed = Vec::<String>::deserialize(&request.context["commands"])?;
    let (mut commands, patterns): (Vec<_>, Vec<_>) = allowed
        .iter()
        .map(|rule| rule.trim_end_matches('*').trim_end().to_owned())
        .partition(|command| command.contains(".py") && !command.contains('*'));
    if !patterns.is_empty()
        && let Ok(listing) = call_tool("Glob", &json!({"pattern": "tools/*.py"}))
    {
        commands
            .extend(listing.text.lines().filter(|line| line.ends_with(".py")).map(|path| format!("python3 {path}")));
    }
    commands.sort();
    commands.dedup();
    Ok(commands)
}

/// The words of a script's file name.
fn name_of(command: &str) -> Vec<String> {
    let script = command.split(".py").next().unwrap_or_default();
    words(script.rsplit(['/', ' ']).next().unwrap_or_default())
}

fn is_named(command: &str, said: &[String]) -> bool {
    name_of(command).iter().all(|word| said.contains(word))
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn choices<'a>(heading: &str, commands: impl Iterator<Item = &'a String>) -> String {
    commands.fold(heading.into(), |reply, command| format!("{reply}\n- run {command}"))
}
